package solver_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/solver"
)

func normalMatrix(r *rand.Rand, rows, cols int, sd float64) [][]float64 {
	m := make([][]float64, rows)
	for i := range m {
		for range cols {
			m[i] = append(m[i], sd*r.NormFloat64())
		}
	}
	return m
}

func withSpectralRadius(a [][]float64, radius float64) envs.Expr {
	dense := mat.NewDense(len(a), len(a), nil)
	for i, row := range a {
		dense.SetRow(i, row)
	}
	var eigen mat.Eigen
	eigen.Factorize(dense, mat.EigenNone)
	largest := 0.0
	for _, value := range eigen.Values(nil) {
		largest = max(largest, math.Hypot(real(value), imag(value)))
	}
	return envs.Value(a).Mul(radius / largest)
}

// randomLQ states a plant of up to 8 states with up to 3 constraints; two in five are unstable.
// weights blends the constraints into the objective; bounds, if given, are theirs.
func randomLQ(t *testing.T, seed uint64, weights, bounds []float64) (*envs.Problem, int) {
	r := rand.New(rand.NewPCG(seed, 1))
	states, actions, constraints := 2+r.IntN(7), 1+r.IntN(3), 1+r.IntN(3)
	b := envs.New(fmt.Sprint("random", seed), 0.9)
	b.Horizon(120)
	x, u := b.State("x", b.Normal(states, 0, 1)), b.Action("u", actions)
	a := withSpectralRadius(normalMatrix(r, states, states, 1), 0.7+0.5*r.Float64())
	x.Next(a.Dot(x).Add(envs.Value(normalMatrix(r, states, actions, 1)).Dot(u)).Add(b.Noise("w", b.Normal(states, 0, 0.2))))
	cost := func(rows int, effort float64) envs.Expr {
		return envs.Value(normalMatrix(r, rows, states, 0.5)).Dot(x).Square().Sum().Add(u.Square().Sum().Mul(effort))
	}
	objective := cost(states, 0.1).Add(x.Square().Sum().Mul(0.1))
	for i := range constraints {
		value := cost(1, []float64{2, 0.01, 0.3}[i])
		objective = objective.Add(value.Mul(weights[i]))
		b.AtMost(fmt.Sprint("c", i), envs.Sum(value), bounds[i])
	}
	b.Minimize(envs.Sum(objective))
	problem, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return problem, constraints
}

// attainableLQ sets the bounds a little above what one blended policy attains, so that they can be kept.
func attainableLQ(t *testing.T, seed uint64) *envs.Problem {
	r := rand.New(rand.NewPCG(seed, 2))
	blended, constraints := randomLQ(t, seed, []float64{3 * r.Float64(), 3 * r.Float64(), 3 * r.Float64()}, []float64{1e12, 1e12, 1e12})
	attained := trainOnCPU(t, blended, solver.Settings{Method: "riccati"})
	bounds := make([]float64, constraints)
	for i, c := range attained.Constraints {
		bounds[i] = float64(c.Mean) * (1.05 + 0.1*r.Float64())
	}
	problem, _ := randomLQ(t, seed, make([]float64, 3), bounds)
	return problem
}

// matchesRiccati reports whether auto is feasible and within 1%, and whether each clearly active multiplier is within 10%.
func matchesRiccati(t *testing.T, seed uint64) (value, multipliers bool) {
	problem := attainableLQ(t, seed)
	want, got := trainOnCPU(t, problem, solver.Settings{Method: "riccati"}), trainAffine(t, problem, solver.Settings{Seed: &seed})
	gap := float64(got.Objective.Mean/want.Objective.Mean - 1)
	t.Logf("problem %d: %s, %+.2f%%, %d iterations, %.0f million steps", seed, got.Status, 100*gap, got.Iterations, float64(got.EnvSteps)/1e6)
	multipliers = true
	for i, c := range want.Constraints {
		clearlyActive := float64(c.Multiplier)**c.AtMost > 0.05*float64(want.Objective.Mean)
		if λ := got.Constraints[i].Multiplier; clearlyActive && math.Abs(float64(λ/c.Multiplier-1)) > 0.1 {
			multipliers = false
			t.Logf("problem %d: multiplier %d is %.4g, want %.4g", seed, i, λ, c.Multiplier)
		}
	}
	return got.Status == solver.Feasible && math.Abs(gap) <= 0.01, multipliers
}

func TestAutoMatchesRiccatiOnARandomPlant(t *testing.T) {
	testtool.Long(t)
	needVectorPath(t)
	// This one's multipliers move much with the size of the sample.
	if value, multipliers := matchesRiccati(t, 5); !value || !multipliers {
		t.Error("not feasible and within 1% of riccati, with multipliers within 10%")
	}
}

func TestAutoMatchesRiccatiOnFiftyRandomPlants(t *testing.T) {
	testtool.Long(t)
	matched, priced := 0, 0
	for seed := range uint64(50) {
		value, multipliers := matchesRiccati(t, seed)
		if value {
			matched++
		}
		if multipliers { // those of budgets that nearly coincide are ill defined
			priced++
		}
	}
	if t.Logf("%d of 50 matched, and the multipliers of %d", matched, priced); matched < 48 || priced < 45 {
		t.Error("want 48 feasible and within 1% of riccati, and 45 with multipliers within 10%")
	}
}

// scalarValue is the expected discounted sum of x² for x' = pole·x + w, with unit start and noise of sd 0.5.
func scalarValue(pole float64, horizon int) (total float64) {
	for step, variance := 0, 1.0; step < horizon; step, variance = step+1, pole*pole*variance+0.25 {
		total += math.Pow(0.8, float64(step)) * variance
	}
	return total
}

func TestAutoIsRarelyWrongInSayingFeasible(t *testing.T) { countWrongVerdicts(t, 100, 97, 2) }

func TestAutoIsRarelyWrongOnThreeHundredSeeds(t *testing.T) {
	testtool.Long(t)
	countWrongVerdicts(t, 300, 290, 7)
}

func countWrongVerdicts(t *testing.T, seeds uint64, leastFeasible, mostWrong int) {
	const horizon, bound = 20, 0.3
	b := envs.New("scalar", 0.8)
	b.Horizon(horizon)
	x, u := b.State("x", b.Normal(1, 0, 1)), b.Action("u", 1)
	x.Next(x.Mul(0.9).Add(u).Add(b.Noise("w", b.Normal(1, 0, 0.5))))
	b.Minimize(envs.Sum(x.Square()))
	b.AtMost("effort", envs.Sum(u.Square()), bound)
	b.Features("linear")
	problem, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	// Few episodes make the sampling error, and so the chance of a wrong verdict, as large as it gets.
	feasible, wrong := 0, 0
	for seed := range seeds {
		r := trainOnCPU(t, problem, solver.Settings{Seed: &seed, Episodes: 500, MaxSteps: 2e6})
		gain := actionAt(t, r, 1)
		if r.Status == solver.Feasible {
			if feasible++; gain*gain*scalarValue(0.9+gain, horizon) > bound {
				wrong++
			}
		}
	}
	if t.Logf("%d of %d feasible, %d of them wrongly", feasible, seeds, wrong); feasible < leastFeasible || wrong > mostWrong {
		t.Errorf("want at least %d feasible, and at most %d wrongly", leastFeasible, mostWrong)
	}
}
