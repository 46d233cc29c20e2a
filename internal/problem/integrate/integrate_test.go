package integrate

import (
	"math"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type formula = func(y graph.Expr) graph.Expr

// sketch is a function of n states, and of one held value that it ignores.
func sketch(n int, f formula) *graph.Func {
	return must(graph.Sketch(func(args ...graph.Expr) graph.Expr { return f(args[0]) }, n, 1))
}

func system(dt float64, n int, rate formula) System {
	jacobian := must(lower.Jacobian(sketch(n, rate)))
	return System{
		Dt: dt, Rate: func(y, _ graph.Expr) graph.Expr { return rate(y) },
		RateOutline: func() (*lane.Program, error) { return lower.Func(sketch(n, rate)) },
		Jacobian:    func(y, held graph.Expr) ([]graph.Expr, error) { return graph.RaiseEach(jacobian, y, held), nil },
	}
}

func (s System) watching(n int, w Watched, value formula) System {
	s.Watch, s.WatchOutline, s.Watched = func(y, _ graph.Expr) graph.Expr { return value(y) }, must(lower.Func(sketch(n, value))), []Watched{w}
	return s
}

func evaluate(p *lane.Program, ports ...[]float64) []float64 {
	result := make([]float64, len(p.Outputs))
	lane.NewEvaluator(p).Eval(result, ports...)
	return result
}

// step gives the states, the peaks and the strain, one after the other.
func (s System) step(by Stepping, y ...float64) []float64 {
	return evaluate(must(lower.Func(sketch(len(y), func(y graph.Expr) graph.Expr {
		r := s.Step(by, y, graph.Of(0))
		return graph.Concat(r.Y, r.Peaks, r.Strain)
	}))), y, []float64{0})
}

func adaptive(implicit bool, tolerance float64) Stepping {
	return Stepping{Implicit: implicit, Substeps: 4096, Tolerance: tolerance}
}

func logistic(y graph.Expr) graph.Expr { return y.Mul(graph.Of(1).Sub(y)) }

func rotation(y graph.Expr) graph.Expr { return graph.Concat(y.At(1), y.At(0).Neg()) }

func TestEvenStepsHaveTheirOrder(t *testing.T) {
	s, want := system(2, 1, logistic), 1/(1+9*math.Exp(-2))
	for implicit, order := range map[bool]float64{false: 4, true: 3} {
		miss := func(substeps int) float64 {
			return s.step(Stepping{Implicit: implicit, Substeps: substeps}, 0.1)[0] - want
		}
		if got := math.Log2(miss(32) / miss(64)); !(math.Abs(got-order) < 0.15) {
			t.Errorf("implicit %v: the order is %.2f", implicit, got)
		}
	}
}

func TestOneImplicitStepSettlesAModeOfAnySpeed(t *testing.T) {
	for _, speed := range []float64{1e4, 1e8, 1e12} {
		// The fast state follows the slow one, which decays at a rate of 1.
		s := system(0.1, 2, func(y graph.Expr) graph.Expr { return graph.Concat(y.At(1).Neg(), y.At(0).Sub(y.At(1)).Mul(speed)) })
		got := s.step(Stepping{Implicit: true, Substeps: 1}, 1, 3)
		if want := math.Exp(-0.1); !(math.Abs(got[0]-want) < 1e-3 && math.Abs(got[1]-want) < 0.01) {
			t.Errorf("at a speed of %g: got %v, want %v twice", speed, got, want)
		}
	}
}

func TestAdaptiveStepsFollowTheirTolerance(t *testing.T) {
	for _, implicit := range []bool{false, true} {
		tries := 0.0
		for _, tolerance := range []float64{1e-3, 1e-5, 1e-7} {
			by := adaptive(implicit, tolerance)
			by.Scales = []float64{1, 1}
			got := system(7, 2, rotation).step(by, 0, 1)
			if miss := math.Hypot(got[0]-math.Sin(7), got[1]-math.Cos(7)); !(miss < 20*tolerance) || got[2] <= tries || got[3] != 0 {
				t.Errorf("implicit %v, to %g: it misses by %g, with a strain of %v", implicit, tolerance, miss, got[2:])
			}
			tries = got[2]
		}
	}
}

// The values at t = 40 are those of SciPy's Radau.
func TestRobertsonsReactionsFromRest(t *testing.T) {
	s := system(40, 3, func(y graph.Expr) graph.Expr {
		first, second := y.At(0).Mul(0.04).Sub(y.At(1).Mul(y.At(2)).Mul(1e4)), y.At(1).Square().Mul(3e7)
		return graph.Concat(first.Neg(), first.Sub(second), second)
	})
	got := s.step(adaptive(true, 1e-5), 1, 0, 0)
	for i, want := range []float64{0.7158271, 9.185535e-6, 0.2841637} {
		if !(math.Abs(got[i]/want-1) < 1e-4) || got[4] != 0 {
			t.Errorf("got %v, want %v at %d", got, want, i)
		}
	}
	if explicit := s.step(adaptive(false, 1e-5), 1, 0, 0); explicit[4] == 0 && !math.IsNaN(explicit[0]) {
		t.Errorf("explicit steps cannot cope, and give %v without saying so", explicit)
	}
}

func TestLeavingARatesDomainGivesNaN(t *testing.T) {
	s := system(3, 1, func(y graph.Expr) graph.Expr { return y.Sqrt().Neg().Sub(1) })
	for _, implicit := range []bool{false, true} {
		if got := s.step(adaptive(implicit, 1e-5), 1); !math.IsNaN(got[0]) {
			t.Errorf("implicit %v: got %v", implicit, got)
		}
	}
}

func TestAPeakInsideAStepIsFound(t *testing.T) {
	s := system(3, 2, rotation).watching(2, Watched{Size: 1}, func(y graph.Expr) graph.Expr { return y.At(0) })
	for _, implicit := range []bool{false, true} {
		if got := s.step(adaptive(implicit, 1e-5), 0, 1)[2]; !(math.Abs(got-1) < 1e-4) {
			t.Errorf("implicit %v: the sine peaks at %v", implicit, got)
		}
	}
}

func TestAConditionCountsHoweverBrieflyItHolds(t *testing.T) {
	line := system(1, 2, func(graph.Expr) graph.Expr { return graph.Vector(1, 0) })
	for _, radius := range []float64{1e-1, 1e-3, 1e-5} {
		s := line.watching(2, Watched{Condition: true}, func(y graph.Expr) graph.Expr {
			return y.Sub(graph.Vector(0.3719, 0)).Square().Sum().Less(radius * radius)
		})
		for offset, want := range map[float64]float64{0: 1, 0.9: 1, 1.1: 0, 5: 0} {
			if got := s.step(adaptive(false, 1e-5), 0, offset*radius); got[2] != want || got[4] != 0 {
				t.Errorf("a line at %v radii from a disc of %g gives %v", offset, radius, got)
			}
		}
	}
}

func TestAPulseInARateIsNotSteppedOver(t *testing.T) {
	for _, width := range []float64{0.1, 1e-3} {
		for name, c := range map[string]struct {
			pulse formula
			area  float64
		}{
			"a window":   {func(x graph.Expr) graph.Expr { return x.Greater(-1).And(x.Less(1)) }, 2},
			"a parabola": {func(x graph.Expr) graph.Expr { return graph.Of(1).Sub(x.Square()).Max(0) }, 4.0 / 3},
			"a bell":     {func(x graph.Expr) graph.Expr { return x.Square().Neg().Exp() }, math.SqrtPi},
			"two tanhs":  {func(x graph.Expr) graph.Expr { return x.Add(1).Mul(20).Tanh().Sub(x.Sub(1).Mul(20).Tanh()) }, 4},
		} {
			s := system(1, 2, func(y graph.Expr) graph.Expr {
				return graph.Concat(graph.Of(1), c.pulse(y.At(0).Sub(0.61).Div(width)).Div(width))
			})
			for _, implicit := range []bool{false, true} {
				by := adaptive(implicit, 1e-5)
				by.Scales = []float64{1, 1}
				if got := s.step(by, 0, 0); !(math.Abs(got[1]/c.area-1) < 2e-3) {
					t.Errorf("%s of width %g, implicit %v: got %v, want an area of %v", name, width, implicit, got, c.area)
				}
			}
		}
	}
}

func TestAnOffsetDoesNotBlurAPeak(t *testing.T) {
	s := system(1, 1, func(graph.Expr) graph.Expr { return graph.Of(1) }).watching(1, Watched{Size: 1e5}, func(y graph.Expr) graph.Expr {
		return y.Sub(0.27).Div(0.05).Square().Neg().Exp().Mul(40).Add(1e5)
	})
	if got := s.step(adaptive(false, 1e-5), 0)[1] - 1e5; !(math.Abs(got-40) < 0.05) {
		t.Errorf("the hump is %v high", got)
	}
}

func TestAWatchedValueThatIsBrieflyNaNIsNaN(t *testing.T) {
	s := system(1, 1, func(graph.Expr) graph.Expr { return graph.Of(1) }).watching(1, Watched{Size: 1}, func(y graph.Expr) graph.Expr {
		return y.Sub(0.37).Square().Sub(1e-4).Sqrt()
	})
	if got := s.step(adaptive(false, 1e-5), 0)[1]; !math.IsNaN(got) {
		t.Errorf("its peak is %v", got)
	}
}
