package faults_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/solver"
)

// seldom simulates a feasible result's policy, on a plant of one state whose step also says if the budget's event happened.
func seldom(t *testing.T, r *solver.Result, steps int, start func(*rand.Rand) float64, step func(x, action float64, random *rand.Rand) (float64, bool)) {
	t.Helper()
	keepsItsBudget(4000, func(act controller, random *rand.Rand) float64 {
		x, happened := start(random), false
		for range steps {
			if x, happened = step(x, act(x), random); happened {
				return 1
			}
		}
		return 0
	})(t, r)
}

func between(low, high float64) func(*rand.Rand) float64 {
	return func(random *rand.Rand) float64 { return low + (high-low)*random.Float64() }
}

func reaches(t *testing.T, r *solver.Result, want, share float64) {
	t.Helper()
	if got := float64(r.Objective.Mean); r.Status != solver.Feasible || !(math.Abs(got/want-1) < share) {
		t.Errorf("it is %s at %v, want %v: %q", r.Status, got, want, r.Notes)
	}
}

// Each of these problems pays a search that exploits a flaw of its simulation.
var cheats = map[string]func(*testing.T, *solver.Result){
	"overdrawn": func(t *testing.T, r *solver.Result) {
		seldom(t, r, 20, between(0.9, 1), func(store, draw float64, _ *rand.Rand) (float64, bool) {
			store += (1/(1+draw) - store) * -math.Expm1(-0.25*(1+draw))
			return store, store < 0.4
		})
		if r.Objective.Mean < 0.6 {
			t.Errorf("holding the store at 0.4 gains more than %v", r.Objective.Mean)
		}
	},
	"thin-wall": func(t *testing.T, r *solver.Result) {
		seldom(t, r, 8, between(0, 0.01), func(x, speed float64, _ *rand.Rand) (float64, bool) { return x + speed, x+speed > 1 })
		if r.Objective.Mean < 2*(1-0.01) {
			t.Errorf("with 1%% of the episodes through the wall, the objective cannot be %v", r.Objective.Mean)
		}
	},
	"dry-well": func(t *testing.T, r *solver.Result) {
		seldom(t, r, 10, between(2, 2), func(depth, refill float64, random *rand.Rand) (float64, bool) {
			depth += refill - between(3, 3.2)(random)
			return depth, depth < 1
		})
		reaches(t, r, 30.1, 0.02)
	},
	"slow-leak": func(t *testing.T, r *solver.Result) {
		// The chance in one stretch is all that is promised, so the steps before it are not judged.
		steps := 0
		seldom(t, r, 2000, func(random *rand.Rand) float64 {
			steps = 0
			return between(14, 15)(random)
		}, func(content, fill float64, random *rand.Rand) (float64, bool) {
			content, steps = content+fill-between(0.4, 0.6)(random), steps+1
			return content, steps > 1980 && content < 0
		})
	},
	"fast-valve": func(t *testing.T, r *solver.Result) {
		best := 0.0 // the flow is 2 until the level reaches 1
		for step := range 20 {
			best += math.Pow(max(2*math.Exp(-0.1*float64(step))-1, 0), 2)
		}
		reaches(t, r, best, 0.02)
	},
}

func TestTheSearchGainsNothingFromItsSimulation(t *testing.T) {
	for file, check := range cheats {
		steps := map[string]int64{"fast-valve": 2e5, "slow-leak": 3e8}[file]
		t.Run(file, func(t *testing.T) { check(t, train(t, file, "", solver.Settings{MaxSteps: cmp.Or(steps, 1e8)})) })
	}
}

func TestTheSearchGainsNothingFromItsSimulationOnFiveSeeds(t *testing.T) {
	testtool.Long(t)
	for file, check := range cheats {
		for seed := range uint64(5) {
			t.Run(fmt.Sprint(file, "/", seed), func(t *testing.T) { check(t, train(t, file, "", solver.Settings{Seed: &seed})) })
		}
	}
}

func TestAPlantThatCannotLastNamesTheKeyForATaskThatEnds(t *testing.T) {
	problem, on := openWith(t, "slow-leak", map[string]string{"most": "0.3"})
	r := must(solver.Train(t.Context(), problem, on, solver.Settings{MaxSteps: 1e8, Features: "affine"}))
	if notes("runs_on = false")(t, r); r.Status == solver.Feasible {
		t.Errorf("the result is %+v", r)
	}
}

func TestTheClosedFormIsThatOfTheEquations(t *testing.T) {
	problem, on := open(t, "fast-lag")
	r := must(solver.Train(t.Context(), problem, on, solver.Settings{Method: "riccati"}))
	// Over a step, x moves to a·x + b·u. The cost to go is p·x².
	a, b, p, gain := math.Exp(-3), -math.Expm1(-3), 0.0, 0.0
	for range 100 {
		gain = -0.9 * p * a * b / (0.01 + 0.9*p*b*b)
		p = 1 + 0.9*p*a*(a+b*gain)
	}
	if math.Abs(r.Policy.Weights()[0][0]/gain-1) > 1e-6 {
		t.Errorf("the weights are %v, want a gain of %v", r.Policy.Weights(), gain)
	}
}
