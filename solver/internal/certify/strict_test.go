package certify

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// idle judges the policy that holds its action u at 0, on a problem that has a budget "c" with these keys.
func idle(t *testing.T, episodes int, keys, budget string) *Verdict {
	text := fmt.Sprintf("discount = 1\naction = [{name = 'u'}]\nconstraint = [{name = 'c', %s}]\n%s", budget, keys)
	spec := model.Of(must(envs.Parse("p.toml", []byte(text), nil)))
	return judge(t, spec, episodes, make([]float64, spec.StateSize+1)...)
}

func wantVerdict(t *testing.T, v *Verdict, status Status, doubt Doubt, note string) {
	t.Helper()
	if v.Status != status || v.Signals[1].Doubt != doubt || !strings.Contains(strings.Join(v.Notes, "\n"), note) {
		t.Errorf("got %s with %+v and the notes %q; want %s, the doubt %q, and %q", v.Status, v.Signals[1], v.Notes, status, doubt, note)
	}
}

const (
	once    = "objective.minimize = 'u^2'\n"
	forEver = "objective = {minimize = 'u^2', over = 'average'}\n"
)

// One Runge-Kutta step damps this spring by half, and its equations not at all.
func TestAVerdictIsAboutTheEquations(t *testing.T) {
	const spring = once + "horizon = 20\ndt = 1\nstate = [{name = 'x', init = 'uniform(0.9, 1.1)', rate = '2.4*v'}, {name = 'v', init = 0, rate = 'u - 2.4*x'}]"
	v := idle(t, 4000, spring, "value = 'x^2 + v^2', over = 'final', at_most = 0.5")
	if wantVerdict(t, v, Violated, "", ""); math.Abs(v.Signals[1].Mean-(1+0.04/12)) > 4*v.Signals[1].StdErr {
		t.Errorf("the energy is %+v", v.Signals[1])
	}
}

// A pilot meets none of the stiff episodes, in which explicit steps blow up.
func TestRareEpisodesAreIntegratedAsWell(t *testing.T) {
	const lag = once + "horizon = 3\ndt = 1\nnoise = [{name = 'z', draw = 'uniform(0, 1)', per = 'episode'}]\n" +
		"state = [{name = 'x', init = 0, rate = '(z < 0.001 ? 1e6 : 0.01)*(1 + u - x)'}]"
	v := idle(t, 30_000, lag, "value = 'abs(x - 1) < 0.001', over = 'final', at_most = 0.01")
	if wantVerdict(t, v, Feasible, "", ""); v.Diverged > 0 || v.Signals[1].Low > 0.001 || v.Signals[1].High < 0.001 {
		t.Errorf("%d diverged, and the chance is %+v", v.Diverged, v.Signals[1])
	}
}

func TestWhatCannotBeIntegratedIsBorderline(t *testing.T) {
	const lorenz = once + "horizon = 100\ndt = 1\nstate = [{name = 'x', init = 1, rate = '10*(y - x)'}, {name = 'y', init = 1, rate = 'x*(28 - z) - y + u'}, {name = 'z', init = 20, rate = 'x*y - 8/3*z'}]"
	wantVerdict(t, idle(t, 1, lorenz, "value = 'x', over = 'final', at_most = 100"), Borderline, Integration, "chaotic")
}

// A ball is thrown up to a height of v²/2, and lands within one step.
func TestExtremesLookInsideAStep(t *testing.T) {
	const ball = once + "horizon = 1\ndt = 4\nstate = [{name = 'x', init = 0, rate = 'v'}, {name = 'v', init = 'uniform(1, 2)', rate = 'u - 1'}]"
	for budget, want := range map[string]float64{
		"value = 'x', over = 'max', at_most = 1":                       7.0 / 6,
		"value = '-x', over = 'min', at_least = -1":                    -7.0 / 6,
		"value = '1.125 < x < 1.126', over = 'ever', at_most = 0.01":   0.5,
		"value = 'x > 0.5 and v > 1.5', over = 'ever', at_most = 0.01": 2 - math.Sqrt(3.25),
	} {
		v := idle(t, 20_000, ball, budget)
		if e := v.Signals[1]; v.Status != Violated || math.Abs(e.Mean-want) > 4*e.StdErr {
			t.Errorf("%s: got %+v, want %v", budget, e, want)
		}
	}
}

func TestAComparisonWithNaNDiverges(t *testing.T) {
	v := idle(t, 1000, once+"horizon = 3\nstate = [{name = 'x', init = 'uniform(1, 3)', next = 'x - 1 + u'}]", "value = 'log(x + 1.5) > 9', over = 'ever', at_most = 0.1")
	if v.Status != Violated || math.Abs(float64(v.Diverged)-250) > 60 {
		t.Errorf("it is %s, and %d diverged", v.Status, v.Diverged)
	}
}

func TestBudgetsMustLast(t *testing.T) {
	plant := func(pole, push float64) string {
		return fmt.Sprintf("horizon = 50\nnoise = [{name = 'w', draw = 'normal(0, 0.1)'}]\nstate = [{name = 'x', init = 0, next = '%v*x + %v + u + w'}]\n", pole, push)
	}
	const average, ever = "value = 'x^2', over = 'average', at_most = 4", "value = 'x > 5', over = 'ever', at_most = 0.01"
	for name, c := range map[string]struct {
		keys, budget string
		lasts        bool
	}{
		"a stable loop":         {forEver + plant(0.9, 0), average, true},
		"a stable loop, a wall": {forEver + plant(0.9, 0), ever, true},
		"an unstable loop":      {forEver + plant(1.01, 0), average, false},
		"one that overflows":    {forEver + plant(1.1, 0), "value = 'x^2', over = 'average', at_most = 1e4", false},
		"a drift":               {forEver + plant(1, 0.02), ever, false},
		"a random walk":         {forEver + plant(1, 0), ever, false},
		"one bad stretch":       {forEver + "horizon = 50\nstate = [{name = 'age', init = 0, next = 'age + 1'}, {name = 'x', init = 'uniform(0, 1)', next = '3*(250 < age < 299) + u'}]", average, false},
		"a few that run away":   {forEver + "horizon = 50\nstate = [{name = 'x', init = 'uniform(0, 1)', next = 'x*(x > 0.97 ? 1.0005 : 1) + u'}]", average, false},
		"a task that ends":      {forEver + plant(1, 0.02) + "runs_on = false", ever, true},
		"a total":               {forEver + plant(1, 0.02), "value = 'x', at_most = 50", true},
	} {
		t.Run(name, func(t *testing.T) {
			if v := idle(t, 8000, c.keys, c.budget); c.lasts {
				wantVerdict(t, v, Feasible, "", "")
			} else {
				wantVerdict(t, v, Borderline, Horizon, "runs_on = false")
			}
		})
	}
}

func TestAnOutcomeThatNoEpisodeMetIsCounted(t *testing.T) {
	const damage = once + "horizon = 4\nstate = [{name = 'x', init = 0, next = 'x + u + w + %s'}]\nnoise = [{name = 'w', draw = 'uniform(0, 0.1)'}, {name = 'z', %s}]"
	for _, c := range []struct {
		loss, noise string
		want        float64
	}{
		{"1e8*z", "draw = 'bernoulli(1e-8)'", 4.2},
		{"1e8*(1 - z)", "draw = 'bernoulli(1 - 1e-8)'", 4.2},
		{"1e8*z", "draw = 'bernoulli(1e-8)', per = 'episode'", 4.2},
		{"1e8*(z < 1e-8)", "draw = 'uniform(0, 1)'", 4.2},
		{"1e8*(z >= 3)", "draw = 'poisson(0.004)'", 0.2 + 4e8*distuv.Poisson{Lambda: 0.004}.Survival(2)},
		{"1e9*z*(w > 0.09)", "draw = 'bernoulli(1e-8)'", 4.2},
		{"z", "draw = 'bernoulli(1e-8)'", 0.2},
	} {
		v := idle(t, 4000, fmt.Sprintf(damage, c.loss, c.noise), "value = 'x', over = 'final', at_most = 1")
		if e := v.Signals[1]; math.Abs(e.Mean-c.want) > 4*e.StdErr || !(e.StdErr < 0.1*c.want) || (v.Status == Feasible) != (c.want < 1) {
			t.Errorf("%s with %s: it is %s with %+v, want %v", c.loss, c.noise, v.Status, e, c.want)
		}
	}
	v := idle(t, 4000, fmt.Sprintf(damage, "log(1 - 2*z)", "draw = 'bernoulli(1e-8)'"), "value = 'x', over = 'final', at_most = 1")
	wantVerdict(t, v, Borderline, HeavyTail, "makes it NaN")
}

func TestARareFaultOfASensorIsCounted(t *testing.T) {
	v := idle(t, 4000, once+"horizon = 4\nstate = [{name = 'x', init = 0, next = 'x'}]\nnoise = [{name = 'z', draw = 'uniform(0, 1)'}]\n"+
		"policy = {observe = ['z < 1e-8 ? 1e8 : z'], base = 'obs[0]'}", "value = 'u', at_most = 3")
	if e := v.Signals[1]; v.Status != Violated || math.Abs(e.Mean-6) > 4*e.StdErr {
		t.Errorf("it is %s with %+v", v.Status, e)
	}
}

// Each of these compiles to a choice between its value and NaN.
func TestAValueThatCouldBeNaNIsBoundedAsAnyOther(t *testing.T) {
	const plant = once + "horizon = 4\nstate = [{name = 'x', init = 'uniform(1, 2)', next = 'x + u'}]\nalgebraic = [{name = 'q', zero = 'q*abs(q) - x'}]\n" +
		"noise = [{name = 'b', draw = 'bernoulli(0.1)'}, {name = 'p', draw = 'poisson(x)'}]"
	for _, value := range []string{"b", "p", "q", "x*b + (q > 1.2)"} {
		wantVerdict(t, idle(t, 4000, plant, fmt.Sprintf("value = %q, at_most = 20", value)), Feasible, "", "")
	}
}

func TestAStateThatKeepsToItsThresholdNeverPassesIt(t *testing.T) {
	const plant = once + "horizon = 50\ndt = 1\nnoise = [{name = 'g', draw = 'uniform(1, 2)', per = 'episode'}]\n"
	for states, condition := range map[string]string{
		"[{name = 'x', init = 0.3, rate = 'v'}, {name = 'v', init = 0, rate = '0.01*g + u - v'}]": "x < 0.3",
		"[{name = 'x', init = 'g', rate = 'u - 8*x'}]":                                            "x < 0",
		"[{name = 'x', init = 'g', rate = 'u - 1e6*x'}]":                                          "x < 0",
	} {
		wantVerdict(t, idle(t, 1000, plant+"state = "+states, fmt.Sprintf("value = %q, over = 'ever', at_most = 0.01", condition)), Feasible, "", "")
	}
}
