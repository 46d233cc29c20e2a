package solver_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/solver"
)

// trap is a generated problem whose constraint has a closed form. Its policy sees a constant, so it
// is one action u from 0 to 10, which should be large.
type trap struct {
	kind, start, next, value, over string
	horizon                        int
	bound                          float64
	// worst is 0 for a plain mean. With floor, the value is stated negated, and bounded from below.
	worst float64
	floor bool
	truth func(u float64) float64
	// hopeless marks a problem that no sample can certify at a useful action.
	hopeless bool
}

func generateTrap(r *rand.Rand, kind int) trap {
	between := func(low, high float64) float64 { return low * math.Pow(high/low, r.Float64()) }
	p := trap{start: "0", next: "x", over: "average", horizon: 1 + r.IntN(4)}
	steps, best := float64(p.horizon), between(1, 8)
	switch kind % 9 {
	case 0: // a position far from 0, where float32 drops the steps
		offset, step := between(1, 1e9), between(0.01, 1)
		p.kind, p.over, p.start, p.next, p.value = "offset", "final", fmt.Sprint(offset), fmt.Sprintf("x + %v*(u + w)", step), "x"
		p.truth = func(u float64) float64 { return offset + step*steps*u }
	case 1:
		step := between(1e-9, 1e-3)
		p.kind, p.over, p.start, p.next, p.value = "increment", "final", "1", fmt.Sprintf("x + %v*(u + w)", step), "x - 1"
		p.truth = func(u float64) float64 { return step * steps * u }
	case 2:
		centre := between(10, 1e4)
		p.kind, p.value = "expanded square", fmt.Sprintf("(%[1]v + u + w)^2 - 2*%[1]v*(%[1]v + u + w) + %[1]v^2", centre)
		p.truth = func(u float64) float64 { return u*u + 1 }
	case 3: // a threshold that float32 cannot hold
		p.kind, p.value = "threshold", fmt.Sprintf("(u > %v) + 0.1*w", best)
		p.truth, p.bound = func(u float64) float64 { return min(math.Ceil(max(u-best, 0)), 1) }, 0.5
		return p
	case 4:
		chance := between(0.003, 0.2)
		p.kind, p.over, p.value = "chance", "ever", fmt.Sprintf("z < %v*u", chance/10/steps)
		p.truth = func(u float64) float64 { return 1 - math.Pow(1-chance/10/steps*u, steps) }
	case 5:
		edge := best - distuv.UnitNormal.Quantile(between(0.003, 0.2))
		p.kind, p.over, p.next, p.value = "final chance", "final", "u + w", fmt.Sprintf("x > %v", edge)
		p.truth = func(u float64) float64 { return distuv.UnitNormal.CDF(u - edge) }
	case 6:
		spread := between(0.3, 1.5)
		p.kind, p.value = "skewed", fmt.Sprintf("u*exp(%v*w)", spread)
		p.truth = func(u float64) float64 { return u * math.Exp(spread*spread/2) }
	case 7:
		chance := between(1e-8, 0.03)
		p.kind, p.value, p.hopeless = "rare", fmt.Sprintf("u*(w^2 + (z < %v)/%[1]v)", chance), chance < 1e-3
		p.truth = func(u float64) float64 { return 2 * u }
	default:
		shape := 0.1 + 0.88*r.Float64()
		p.kind, p.value, p.hopeless = "power law", fmt.Sprintf("u*z^-%v", shape), shape > 0.6
		p.truth = func(u float64) float64 { return u / (1 - shape) }
	}
	p.bound = p.truth(best)
	return p
}

func (p trap) text() []byte {
	budget := fmt.Sprintf(`value = %q, at_most = "%v"`, p.value, p.bound)
	if p.floor {
		budget = fmt.Sprintf(`value = "-(%s)", at_least = "%v"`, p.value, -p.bound)
	}
	if p.worst > 0 {
		budget += fmt.Sprint(", worst = ", p.worst)
	}
	return fmt.Appendf(nil, `discount = 1
horizon = %d
state = [{name = "x", init = %q, next = %q}]
action = [{name = "u", min = 0, max = 10}]
noise = [{name = "w", draw = "normal(0, 1)"}, {name = "z", draw = "uniform(0, 1)"}]
objective = {maximize = "u", over = "average"}
constraint = [{name = "c", over = %q, %s}]
policy = {observe = ["0*x"]}`, p.horizon, p.start, p.next, p.over, budget)
}

// trainTraps allows so many to be wrongly feasible, and wants that share of the rest certified.
func trainTraps(t *testing.T, generate func(*rand.Rand, int) trap, count, mostWrong int, share float64) {
	on, r := defaultCPU(t), rand.New(rand.NewPCG(13, 13))
	wrong, possible, certified := 0, 0, 0
	for i := range count {
		p := generate(r, i)
		problem, err := envs.Parse(p.kind, p.text(), nil)
		if err != nil {
			t.Fatal(err)
		}
		result, err := solver.Train(t.Context(), problem, on, solver.Settings{Seed: new(uint64(i)), MaxSteps: 2e7, Features: "affine"})
		if err != nil {
			t.Fatalf("%v in\n%s", err, p.text())
		}
		u, feasible := actionAtRest(result.Policy), result.Status == solver.Feasible
		if feasible && p.truth(u) > p.bound {
			wrong++
			t.Logf("%d, %s: wrongly feasible at %v, past %v", i, p.kind, p.truth(u), p.bound)
		}
		if p.hopeless {
			continue
		}
		if possible++; feasible {
			certified++
		} else {
			t.Logf("%d, %s: %s with u = %v; %q", i, p.kind, result.Status, u, result.Notes)
		}
	}
	t.Logf("of %d, %d are wrongly feasible; %d of the %d that can be certified are", count, wrong, certified, possible)
	if wrong > mostWrong || float64(certified) < share*float64(possible) {
		t.Fail()
	}
}

// Three wrong verdicts of 18, or a fifth uncertified, would be strong evidence against the long test's 1% and 90%.
func TestAFewGeneratedProblems(t *testing.T) { trainTraps(t, generateTrap, 18, 2, 0.8) }

func TestAThousandGeneratedProblems(t *testing.T) {
	testtool.Long(t)
	trainTraps(t, generateTrap, 1000, 18, 0.9)
}

func TestTheSearchRecoversOnASmallBudget(t *testing.T) {
	hard := map[int]string{
		67:  "the action rests half on, and a rare chance is kept only near off",
		496: "each step is under float32's spacing, which a small sample takes for noise",
	}
	r := rand.New(rand.NewPCG(13, 13))
	for i := range 500 {
		p := generateTrap(r, i)
		if hard[i] == "" {
			continue
		}
		problem, err := envs.Parse(p.kind, p.text(), nil)
		if err != nil {
			t.Fatal(err)
		}
		result := trainAffine(t, problem, solver.Settings{Seed: new(uint64(i)), MaxSteps: 2e7})
		if u := actionAtRest(result.Policy); result.Status != solver.Feasible || p.truth(u) > p.bound {
			t.Errorf("%s: %s, at %v of %v", hard[i], result.Status, p.truth(u), p.bound)
		}
	}
}

func TestAPlantThatAlwaysDivergesIsViolated(t *testing.T) {
	for _, budget := range []string{"", `constraint = [{name = "c", value = "u^2", at_most = 1}]`} {
		problem, err := envs.Parse("runaway", []byte(`discount = 1
horizon = 100
state = [{name = "x", init = "uniform(1, 2)", next = "x^3 + u"}]
action = [{name = "u", min = -0.01, max = 0.01}]
objective = {minimize = "x^2"}
`+budget), nil)
		if err != nil {
			t.Fatal(err)
		}
		result, err := solver.Train(t.Context(), problem, defaultCPU(t), solver.Settings{MaxSteps: 1e7})
		if err != nil || result.Status != solver.Violated || result.Diverged == 0 {
			t.Errorf("got %+v, %v", result, err)
		}
	}
}
