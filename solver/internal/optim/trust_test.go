package optim

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func plane(level, x, y float64) Quadratic {
	return Quadratic{level, []float64{x, y}, make([]float64, 4)}
}

// dome is height - |u - (x, y)|².
func dome(height, x, y float64) Quadratic {
	return Quadratic{height - x*x - y*y, []float64{2 * x, 2 * y}, []float64{-2, 0, 0, -2}}
}

func times(factor float64, q Quadratic) Quadratic {
	return Quadratic{factor * q.Level, floats.ScaleTo(make([]float64, 2), factor, q.Slope), floats.ScaleTo(make([]float64, 4), factor, q.Bend)}
}

func ones(count int) []float64 { return slices.Repeat([]float64{1}, count) }

// Each answer solves the Karush-Kuhn-Tucker conditions by hand.
func TestProposalsAreOptimal(t *testing.T) {
	for name, c := range map[string]struct {
		models            []Quadratic
		radius            float64
		step, multipliers []float64
	}{
		"a top inside the ball":   {[]Quadratic{dome(0, 1, -2)}, 5, []float64{1, -2}, nil},
		"a slope":                 {[]Quadratic{plane(7, 3, 4)}, 0.5, []float64{0.3, 0.4}, nil},
		"a valley":                {[]Quadratic{times(-1, dome(0, 0.3, 0.4))}, 2, []float64{-1.2, -1.6}, nil},
		"a slack constraint":      {[]Quadratic{dome(0, 1, 1), plane(3, -1, -1)}, 5, []float64{1, 1}, []float64{0}},
		"a wall ahead":            {[]Quadratic{dome(0, 2, 2), plane(1, -1, -1)}, 5, []float64{0.5, 0.5}, []float64{3}},
		"a start past the wall":   {[]Quadratic{dome(0, 0, 0), plane(-2, 1, 1)}, 5, []float64{1, 1}, []float64{2}},
		"a corner":                {[]Quadratic{plane(0, 2, 3), plane(1, -1, 0), plane(1, 0, -2)}, 5, []float64{1, 0.5}, []float64{2, 1.5}},
		"a curved wall":           {[]Quadratic{plane(0, 3, 4), dome(1, 0, 0)}, 5, []float64{0.6, 0.8}, []float64{2.5}},
		"a wall and the ball":     {[]Quadratic{plane(0, 1, 1), plane(0.6, -1, 0)}, 1, []float64{0.6, 0.8}, []float64{0.25}},
		"a constraint that stays": {[]Quadratic{dome(0, 1, 1), plane(0, 0, 0)}, 5, []float64{1, 1}, []float64{0}},
	} {
		t.Run(name, func(t *testing.T) {
			// The objective's units change the multipliers, and nothing else.
			for _, unit := range []float64{1, 1e-9, 1e9} {
				models := slices.Concat([]Quadratic{times(unit, c.models[0])}, c.models[1:])
				p := Propose(models, ones(len(models)), c.radius)
				floats.Scale(1/unit, p.Multipliers)
				near(t, "the step", p.Step, c.step, 1e-5)
				near(t, "the multipliers", p.Multipliers[1:], c.multipliers, 1e-4)
				if length := floats.Norm(p.Step, 2); !p.Reaches || length > c.radius*(1+1e-15) {
					t.Errorf("Reaches is %v, with a step of %v", p.Reaches, length)
				}
			}
		})
	}
}

func TestAWallOutOfReachIsApproached(t *testing.T) {
	p := Propose([]Quadratic{plane(0, 0, 1), plane(-10, 1, 0)}, ones(2), 2)
	toward := 1 - restorationSlack
	near(t, "the step", p.Step, []float64{2 * toward, 2 * math.Sqrt(1-toward*toward)}, 1e-4)
	if p.Reaches {
		t.Error("the step is said to reach the wall")
	}
}

// Of x ≥ 1 and x ≤ -1, the least of ((1 - x)/a)² + ((1 + x)/b)² is at (b² - a²)/(b² + a²).
func TestConstraintsInConflictAreWeighedByTheirScales(t *testing.T) {
	p := Propose([]Quadratic{dome(0, 0.6, 1), plane(-1, 1, 0), plane(-1, -1, 0)}, []float64{1, 1, 2}, 5)
	near(t, "the step", p.Step, []float64{0.6, 1}, 1e-4)
	if p.Reaches {
		t.Error("the step is said to keep both")
	}
}

func TestAViolationThatNothingMovesIsNotReached(t *testing.T) {
	p := Propose([]Quadratic{dome(0, 1, 1), plane(-1, 0, 0)}, ones(2), 5)
	near(t, "the step", p.Step, []float64{1, 1}, 1e-5)
	if p.Reaches {
		t.Error("the step is said to keep it")
	}
}
