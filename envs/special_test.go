package envs_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// special is a function of u and v, with its slope in u. Both are written apart from the language.
type special struct {
	formula      string
	value, slope func(u, v float64) float64
	tolerance    float64 // of the value, relative, in float64
}

func ofOne(formula string, tolerance float64, value, slope func(u float64) float64) special {
	s := special{formula: formula, value: func(u, _ float64) float64 { return value(u) }, tolerance: tolerance}
	if slope != nil {
		s.slope = func(u, _ float64) float64 { return slope(u) }
	}
	return s
}

func bell(u float64) float64 { return 2 / math.SqrtPi * math.Exp(-u*u) }

// erfinv polishes math.Erfinv, which loses digits next to ±1.
func erfinv(u float64) float64 {
	y := math.Erfinv(math.Abs(u))
	for i := 0; i < 3 && 0.5 < y && y < 7; i++ {
		y += (math.Erfc(y) - (1 - math.Abs(u))) / bell(y)
	}
	return math.Copysign(y, u)
}

// cosh reaches the largest float64, which math.Cosh stops short of.
func cosh(u float64) float64 {
	if math.Abs(u) > 700 {
		return math.Cosh(math.Abs(u)-10) * math.Exp(10)
	}
	return math.Cosh(u)
}

// belowExactQuotients skips what the docs leave out.
func belowExactQuotients(f func(u, v float64) float64) func(u, v float64) float64 {
	return func(u, v float64) float64 {
		if v != 0 && !math.IsInf(u, 0) && math.Abs(u/v) >= 0x1p53 {
			return unpromised
		}
		return f(u, v)
	}
}

const unpromised = -12345.678

func power(exponent float64) special {
	return ofOne(fmt.Sprint("u^", exponent), 1e-12, func(u float64) float64 { return math.Pow(u, exponent) }, nil)
}

var specials = []special{
	ofOne("erf(u)", 1e-14, math.Erf, bell),
	ofOne("erfc(u)", 1e-14, math.Erfc, func(u float64) float64 { return -bell(u) }),
	ofOne("erfinv(u)", 1e-14, erfinv, func(u float64) float64 { return 1 / bell(erfinv(u)) }),
	ofOne("log1p(u)", 1e-14, math.Log1p, func(u float64) float64 { return 1 / (1 + u) }),
	ofOne("expm1(u)", 1e-14, math.Expm1, math.Exp),
	ofOne("asinh(u)", 1e-14, math.Asinh, func(u float64) float64 { return 1 / math.Hypot(u, 1) }),
	ofOne("acosh(u)", 1e-14, math.Acosh, func(u float64) float64 { return 1 / math.Sqrt(u-1) / math.Sqrt(u+1) }),
	ofOne("atanh(u)", 1e-14, math.Atanh, func(u float64) float64 { return 1 / (1 - u) / (1 + u) }),
	ofOne("cbrt(u)", 1e-15, math.Cbrt, func(u float64) float64 { return math.Cbrt(u) / u / 3 }),
	ofOne("trunc(u)", 0, math.Trunc, func(float64) float64 { return 0 }),
	{"fmod(u, v)", belowExactQuotients(math.Mod), func(_, _ float64) float64 { return 1 }, 0},
	{"fmod(v, u)", func(u, v float64) float64 { return belowExactQuotients(math.Mod)(v, u) }, func(u, v float64) float64 { return (math.Mod(v, u) - v) / u }, 0},
	{"remainder(u, v)", belowExactQuotients(math.Remainder), func(_, _ float64) float64 { return 1 }, 0},
	{"copysign(u, v)", math.Copysign, func(u, v float64) float64 { return math.Copysign(u, v) / u }, 0},
	{"hypot(u, v)", math.Hypot, func(u, v float64) float64 { return u / math.Hypot(u, v) }, 1e-15},
	{"atan2(u, v)", func(u, v float64) float64 { return math.Copysign(math.Atan2(u, v), u) }, nil, 1e-14},
	{"u^v", math.Pow, nil, 1e-12},
	power(2), power(-3), power(1.5), power(-0.5), power(64), power(101),
	ofOne("sinh(u)", 1e-14, func(u float64) float64 { return math.Tanh(u) * cosh(u) }, cosh), ofOne("cosh(u)", 1e-14, cosh, nil),
	ofOne("asin(u)", 1e-12, math.Asin, nil), ofOne("atan(u)", 1e-14, math.Atan, nil),
	ofOne("acos(u)", 1e-14, func(u float64) float64 { return 2 * math.Atan(math.Sqrt((1-u)/(1+u))) }, nil),
	ofOne("tan(u)", 1e-12, math.Tan, nil), ofOne("round(u)", 0, math.RoundToEven, nil),
	ofOne("log10(u)", 1e-14, math.Log10, nil), ofOne("log2(u)", 1e-14, func(u float64) float64 { return math.Log(u) / math.Ln2 }, nil),
}

// specialPoints holds pairs of edges, and then random pairs of every size and next to ±1.
func specialPoints() (points [][2]float64) {
	edges := []float64{0, 1e-300, 1e-20, 0.1, 0.5, 1 - 0x1p-53, 1, 1 + 0x1p-52, 2, 2.5, 3, 26, 710.4, 0x1p30, 1e15, 1e300, 1.7e308, math.Inf(1)}
	for _, u := range edges {
		for _, v := range edges {
			points = append(points, [2]float64{u, v}, [2]float64{-u, v}, [2]float64{u, -v}, [2]float64{-u, -v})
		}
	}
	random := rand.New(rand.NewPCG(5, 6))
	draw := func() float64 {
		r := 2*random.Float64() - 1
		size := []float64{r, 6 * r, 27 * r, math.Pow(10, 9*r), math.Pow(10, 300*r), 1 + r*math.Pow(10, -16*random.Float64())}[random.IntN(6)]
		return math.Copysign(size, random.NormFloat64())
	}
	for range 2000 {
		points = append(points, [2]float64{draw(), draw()})
	}
	return append(points, [2]float64{math.NaN(), 1})
}

// valueAndSlope is the scan whose row is a formula and its slope in u, at the params u and v.
func valueAndSlope(t *testing.T, formula string) engine.Scan {
	t.Helper()
	spec := specOf(t, "discount = 1\nhorizon = 1\nstate = [{name = 'u', init = 0, next = '"+formula+"'}]\naction = [{name = 'v'}]\nobjective.minimize = 'v'")
	slope := must(lower.Jacobian(spec.Next))
	return engine.Scan{
		Params: 2,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			ports := []graph.Expr{in.Params.At(0), in.Params.At(1), graph.Vector(), graph.Of(0)}
			return graph.Concat(spec.Next.Call(ports...), graph.Raise(slope, ports...)), graph.Of(0)
		},
		Step:   func(in engine.Inputs) graph.Expr { return in.Carry },
		Finish: func(in engine.Inputs) engine.Row { return engine.Row{Stats: in.Carry} },
	}
}

func TestScalarFunctionsOverTheirWholeDomains(t *testing.T) {
	for _, single := range []bool{false, true} {
		precision, least, tiny, huge := "f64", 0.0, 1e-305, math.MaxFloat64 // subnormal numbers count as 0
		if single {
			precision, least, tiny, huge = "f32", 1e-4, 1e-35, math.MaxFloat32
		}
		on := must(backend.Open("cpu", backend.Options{Precision: precision, Threads: 1}))
		defer on.Close()
		var tasks []engine.Task
		for _, p := range specialPoints() {
			if single {
				p = [2]float64{float64(float32(p[0])), float64(float32(p[1]))}
			}
			if !slices.ContainsFunc(p[:], func(x float64) bool { return x != 0 && math.Abs(x) < tiny }) {
				tasks = append(tasks, engine.Task{Lanes: 1, Rows: true, Params: p[:]})
			}
		}
		near := func(got, want, slack float64) bool {
			return got == want || math.IsNaN(got) && math.IsNaN(want) || math.IsInf(got, 0) && want/huge*math.Copysign(1, got) > 1 ||
				!math.IsInf(want, 0) && math.Abs(got-want) <= slack+tiny
		}
		for _, s := range specials {
			faults, divides := 0, strings.HasPrefix(s.formula, "fmod") || strings.HasPrefix(s.formula, "remainder")
			for i, r := range must(must(rollout.Load(t.Context(), on, valueAndSlope(t, s.formula))).Run(t.Context(), tasks)) {
				u, v := tasks[i].Params[0], tasks[i].Params[1]
				want := s.value(u, v)
				if want == unpromised || faults > 2 || math.IsNaN(u) && want == 1 {
					continue
				}
				slack := max(s.tolerance, least) * math.Abs(want)
				if single && divides { // only the range is kept
					slack = 1.001 * min(math.Abs(u), math.Abs(v))
				}
				if !near(r.Rows[0], want, slack) {
					faults++
					t.Errorf("%s: %s is %v at u = %v, v = %v; want %v", precision, s.formula, r.Rows[0], u, v, want)
				}
				if s.slope == nil || !(math.Abs(want) < huge/4 && math.Abs(u) < huge/4 && math.Abs(v) < huge/4) || single && divides {
					continue
				}
				if want = s.slope(u, v); math.Abs(want) < huge && !near(r.Rows[1], want, max(1e-12, least)*math.Abs(want)) {
					faults++
					t.Errorf("%s: the slope of %s is %v at u = %v, v = %v; want %v", precision, s.formula, r.Rows[1], u, v, want)
				}
			}
		}
	}
}
