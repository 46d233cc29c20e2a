package solver_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

const worstKinds = 10

// worstOfNormal is the mean of a standard normal's greatest share.
func worstOfNormal(share float64) float64 {
	return distuv.UnitNormal.Prob(distuv.UnitNormal.Quantile(share)) / share
}

// generateWorstTrap bounds the mean of a worst share, which is its truth.
func generateWorstTrap(r *rand.Rand, kind int) trap {
	between := func(low, high float64) float64 { return low * math.Pow(high/low, r.Float64()) }
	p := trap{start: "0", next: "x", over: "sum", horizon: 1, worst: between(0.005, 0.5), floor: r.IntN(2) == 0}
	share, best, steps := p.worst, between(1, 8), 2+r.IntN(3)
	times := func(worst float64) func(float64) float64 { return func(u float64) float64 { return u * worst } }
	switch kind % worstKinds {
	case 0: // the mean is 0, whatever the action
		p.kind, p.value, p.horizon = "sum of normals", "u*w", steps
		p.truth = times(math.Sqrt(float64(steps)) * worstOfNormal(share))
	case 1:
		offset, step := between(1, 1e6), between(0.01, 1)
		p.kind, p.over, p.start, p.next, p.value, p.horizon = "offset", "final", fmt.Sprint(offset), fmt.Sprintf("x + %v*(u + w)", step), "x", steps
		p.truth = func(u float64) float64 {
			return offset + step*(float64(steps)*u+math.Sqrt(float64(steps))*worstOfNormal(share))
		}
	case 2:
		p.kind, p.value, p.truth = "uniform", "u*z", times(1-share/2)
	case 3:
		p.kind, p.value, p.truth = "exponential", "-u*log(z)", times(1-math.Log(share))
	case 4:
		spread := between(0.3, 1.2)
		p.kind, p.value = "lognormal", fmt.Sprintf("u*exp(%v*w)", spread)
		p.truth = times(math.Exp(spread*spread/2) * distuv.UnitNormal.CDF(spread+distuv.UnitNormal.Quantile(share)) / share)
	case 5:
		shape := 0.1 + 0.88*r.Float64()
		p.kind, p.value, p.hopeless = "power law", fmt.Sprintf("u*z^-%v", shape), shape > 0.5
		p.truth = times(math.Pow(share, -shape) / (1 - shape))
	case 6: // the share ends within an atom, or near its edge
		first, second := share*between(0.8, 1.9), share*between(0.05, 0.5)
		p.kind, p.value = "atoms", fmt.Sprintf("u*((z < %v) + 2*(z < %v))", first, second)
		p.truth = times((min(first, share) + 2*second) / share)
	case 7: // each loss is far past the level, so it adds its whole size, and takes the place of an ordinary episode
		chance := share * between(1e-7, 0.1)
		p.kind, p.value, p.hopeless = "rare", fmt.Sprintf("u*(z < %v ? %v : 1 - z)", chance, share/chance), chance < 1e-3
		p.truth = times(1 + (share-chance)/share*(1-(share+chance)/2))
	case 8:
		chance := share * between(0.2, 0.9)
		p.kind, p.value = "0 or 1", fmt.Sprintf("z < %v*u", chance/10)
		p.truth = times(chance / 10 / share)
	default:
		p.kind, p.over, p.value, p.horizon = "runs on", "average", "u + w", steps
		p.truth = func(u float64) float64 { return u + worstOfNormal(share)/math.Sqrt(float64(steps)) }
	}
	p.bound = p.truth(best)
	return p
}

// holding is the policy that keeps to one action, on a problem that shows it one number.
func holding(t *testing.T, problem *envs.Problem, action float64) *policy.Policy {
	t.Helper()
	law, err := features.Affine(model.Of(problem)).Law(nil, []float64{0, action})
	if err != nil {
		t.Fatal(err)
	}
	return feedback.Wrap[policy.Policy](law)
}

// The long test is only as good as its closed forms.
func TestEvaluateFindsTheWorstSharesOfGeneratedProblems(t *testing.T) {
	on, r := defaultCPU(t), rand.New(rand.NewPCG(13, 13))
	for i := range 2 * worstKinds {
		p := generateWorstTrap(r, i)
		problem, err := envs.Parse(p.kind, p.text(), nil)
		if err != nil {
			t.Fatal(err)
		}
		result, err := solver.Evaluate(t.Context(), problem, on, holding(t, problem, 3), solver.Settings{Episodes: 1 << 15})
		if err != nil {
			t.Fatal(err)
		}
		c, want := result.Constraints[0], p.truth(3)
		if p.floor {
			want = -want
		}
		if c.Worst != p.worst || c.Chance || !p.hopeless && math.Abs(float64(c.Mean)-want) > 4*float64(c.StdErr) {
			t.Errorf("%s: got %+v, want %v", p.kind, c, want)
		}
	}
}

func TestASimulatorIsAskedForEnoughOfAWorstShare(t *testing.T) {
	problem := oneStep(t, `value = "u + w", worst = 0.005, at_most = 4`)
	result, err := solver.Simulator(func(_ context.Context, _ *policy.Policy, count int, seed int32) (rows [][]float64, _ error) {
		r := rand.New(rand.NewPCG(uint64(seed), 0))
		for range count {
			rows = append(rows, []float64{0, r.NormFloat64()})
		}
		return rows, nil
	}).Evaluate(t.Context(), problem, holding(t, problem, 0), solver.Settings{})
	if err != nil || result.Status != solver.Feasible || math.Abs(float64(result.Constraints[0].Mean)-worstOfNormal(0.005)) > 4*float64(result.Constraints[0].StdErr) {
		t.Errorf("got %+v, %v", result, err)
	}
}

// The simulator's mean is the model's, and its spread twice as wide.
func TestCalibrationClosesTheGapInAWorstShare(t *testing.T) {
	p := plant{constraint: `value = "u + w", worst = 0.1, at_most = 8`, mean: func(u float64) float64 { return u }}
	p.draw = func(mean float64, r *rand.Rand) float64 { return mean + 2*r.NormFloat64() }
	result, best := p.calibrate(t, defaultCPU(t), 0, 50_000), 8-2*worstOfNormal(0.1)
	if u := actionAtRest(result.Policy); result.Status != solver.Feasible || u > best || u < 0.92*best {
		t.Errorf("the action is %g, and the best %g: %+v", u, best, result)
	}
}

func TestThreeHundredGeneratedProblemsWithAWorstShare(t *testing.T) {
	testtool.Long(t)
	trainTraps(t, generateWorstTrap, 300, 0, 0.9)
}
