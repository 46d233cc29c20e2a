// Package recipes_test trains each recipe of docs/modelling.md, and holds its policy to an answer
// worked out apart from the engine.
package recipes_test

import (
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/solver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func train(t *testing.T, path, method string) *solver.Result {
	t.Helper()
	on := must(backend.Open("cpu", backend.Options{}))
	defer on.Close()
	result := must(solver.Train(t.Context(), must(envs.ReadFile(path, nil)), on, solver.Settings{Method: method, Features: "affine", MaxSteps: 2e8}))
	t.Logf("%s: %s, %s, objective %.5g in %.2g steps", result.Method, result.Status, result.Stop, result.Objective.Mean, float64(result.EnvSteps))
	if result.Status != solver.Feasible {
		t.Fatalf("the result is %+v", result)
	}
	return result
}

func act(r *solver.Result, input ...float64) float64 { return must(r.Policy.Act(input))[0] }

func wantNear(t *testing.T, r *solver.Result, best float64) {
	t.Helper()
	if got := float64(r.Objective.Mean); math.Abs(got-best) > 0.03*best {
		t.Errorf("the objective is %v, and the best is %v", got, best)
	}
}

var recipes = map[string]func(*testing.T, *solver.Result){
	// A whole wave takes a power of (1 + (π/2)²)/2 = 1.73, so the budget leaves 7% of it unfollowed.
	// A policy that ignored the wave's slope would lag it, and miss by far more.
	"tracking.toml": func(t *testing.T, r *solver.Result) {
		x, worst := 0.0, 0.0
		for step := range 400 {
			reference, slope := math.Sincos(math.Pi / 20 * float64(step))
			worst = max(worst, math.Abs(x-reference))
			x += (act(r, x-reference, reference, slope) - x) * (1 - math.Exp(-0.1))
		}
		if worst > 0.15 {
			t.Errorf("it misses the reference by up to %v", worst)
		}
	},
	"integral-action.toml": func(t *testing.T, r *solver.Result) {
		for _, leak := range []float64{-1, 0.3, 2} {
			miss, controller := 0.0, r.Policy.Start()
			for range 400 {
				heat := must(controller.Act([]float64{miss}))[0]
				for range 100 {
					miss += 0.0025 * (heat - leak - 0.5*miss)
				}
			}
			if math.Abs(miss) > 1e-4 {
				t.Errorf("a leak of %v leaves an error of %v", leak, miss)
			}
		}
	},
	"rate-limit.toml": func(t *testing.T, r *solver.Result) {
		level, valve, fastest := 1.0, 0.0, 0.0
		for range 80 {
			command := act(r, level, valve)
			valve, fastest = command, max(fastest, math.Abs(command-valve))
			level += 0.2 * valve
		}
		if math.Abs(fastest-0.1) > 1e-12 || math.Abs(level) > 0.02 {
			t.Errorf("the valve moves by up to %v, and the level ends at %v", fastest, level)
		}
	},
	// With its delay line written out as states, the plant has a closed form.
	"delay.toml": func(t *testing.T, r *solver.Result) {
		wantNear(t, r, float64(train(t, "testdata/delay-line.toml", "riccati").Objective.Mean))
	},
	// The best plan covers the same share of the way at each step, and misses by just the bound.
	"terminal-cost.toml": func(t *testing.T, r *solver.Result) {
		wantNear(t, r, math.Pow(math.Sqrt(3)-math.Sqrt(0.01), 2)/20+0.5*0.01)
	},
	// At a steady speed v, the trip takes about 15/v + 1/2 steps of 0.1v² energy each.
	"early-end.toml": func(t *testing.T, r *solver.Result) {
		speed := math.Sqrt(15*15+30) - 15
		wantNear(t, r, 15/speed+0.5)
	},
	// With n offers to come, the best is worth v(n) = (1 + v(n-1)²)/2, and takes an offer above v(n-1).
	"stopping.toml": func(t *testing.T, r *solver.Result) {
		best := 0.0
		for range 10 {
			best = (1 + best*best) / 2
		}
		if wantNear(t, r, best); act(r, 0.7, 0.1) != 0 || act(r, 0.95, 0.1) != 1 || act(r, 0.7, 0.5) != 1 {
			t.Error("it does not grow less choosy as the offers run out")
		}
	},
	// The best rule orders up to one level whenever the stock is at or below another.
	"fixed-cost.toml": func(t *testing.T, r *solver.Result) {
		best := math.Inf(1)
		for low := -3; low < 6; low++ {
			for high := 8; high < 22; high++ {
				best = min(best, costOfOrdering(low, high))
			}
		}
		if wantNear(t, r, best); act(r, 8) != 0 || act(r, -2) < 10 || math.Mod(act(r, -2), 1) != 0 {
			t.Errorf("it orders %v at a stock of 8, and %v at -2", act(r, 8), act(r, -2))
		}
	},
	// A year's bill is normal, and the mean of a normal's worst 5% lies 2.0627 standard deviations out.
	"worst-share.toml": func(t *testing.T, r *solver.Result) {
		tail, controller := 2.0627*3*math.Sqrt(12), r.Policy.Start()
		best, first, second := (120+tail-136)/(tail-12), must(controller.Act([]float64{0}))[0], must(controller.Act([]float64{30}))[0]
		if first < best || first > best+0.02 || second != first {
			t.Errorf("it fixes %v and then %v, and the best is %v", first, second, best)
		}
	},
	"uncertain-parameter.toml": func(t *testing.T, r *solver.Result) {
		const episodes = 4000
		random, overshoots, cost := rand.New(rand.NewPCG(5, 6)), 0.0, 0.0
		for range episodes {
			x, speed, mass, furthest := -1.2+0.4*random.Float64(), 0.0, 0.5+1.5*random.Float64(), -1.0
			for range 50 {
				force := act(r, x, speed)
				cost += (x*x + 0.01*force*force) / 50 / episodes
				x, speed = x+0.1*speed+0.005*force/mass, speed+0.1*force/mass
				furthest = max(furthest, x)
			}
			if furthest > 0.05 {
				overshoots++
			}
		}
		if wantNear(t, r, cost); overshoots/episodes > 0.05+3*math.Sqrt(0.05*0.95/episodes) || cost > 0.25 {
			t.Errorf("it overshoots in %v of %d episodes, at a cost of %v", overshoots, episodes, cost)
		}
	},
}

// costOfOrdering is that of fixed-cost.toml, under the rule that orders up to high at or below low.
func costOfOrdering(low, high int) (cost float64) {
	chances := map[int]float64{0: 1}
	for range 100 {
		next := map[int]float64{}
		for stock, chance := range chances {
			if stock <= low {
				stock, cost = high, cost+20*chance/100
			}
			for demand := range 9 {
				next[stock-demand] += chance / 9
				cost += chance / 9 * float64(max(stock-demand, 5*(demand-stock))) / 100
			}
		}
		chances = next
	}
	return cost
}

func TestEveryRecipeTrains(t *testing.T) {
	paths := must(filepath.Glob("*.toml"))
	if len(paths) != len(recipes) {
		t.Fatalf("the files %v do not match the %d tests", paths, len(recipes))
	}
	for _, path := range paths {
		t.Run(path, func(t *testing.T) { recipes[path](t, train(t, path, "")) })
	}
}

func TestTheGuideLinksToEachRecipe(t *testing.T) {
	guide := string(must(os.ReadFile("../../docs/modelling.md")))
	for path := range recipes {
		if !strings.Contains(guide, "](../examples/recipes/"+path+")") {
			t.Errorf("the guide lacks %s", path)
		}
	}
}
