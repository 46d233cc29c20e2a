package envs_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// withLag gives small's action a delay, on line 11, and a per-episode noise lag.
func withLag(delay, draw string) string {
	return withAction("delay = '"+delay+"'", "[objective]", "[[noise]]\nname = 'lag'\nper = 'episode'\ndraw = '"+draw+"'\n[objective]")
}

func TestADelayHasTheRangeOfItsFormula(t *testing.T) {
	for _, c := range []struct {
		delay, draw string
		least, most int
	}{
		{"k + 1", "0", 3, 3},
		{"0.3/0.1", "0", 3, 3},
		{"lag", "choice(4)", 0, 3},
		{"lag/0.05", "0.1*choice(3)", 0, 4},
		{"lag", "round(uniform(0, 3))", 0, 3},
		{"round(lag)", "uniform(0.5, 4.5)", 1, 4},
		{"floor(lag)", "uniform(0, 4)", 0, 3},
		{"ceil(lag) - 1", "uniform(0, 3)", 0, 2},
		{"lag ? 5 : k", "bernoulli(1e-6)", 2, 5},
		{"[1, 7, 2][lag]", "choice(3)", 1, 7},
		{"clip(round(lag), 0, 6)", "normal(3, 1)", 0, 6},
		{"min(lag, 4)", "poisson(2)", 0, 4},
	} {
		spec := specOf(t, withLag(c.delay, c.draw))
		if want := []model.Delay{{Least: c.least, Most: c.most}}; !slices.Equal(spec.Delays, want) || len(spec.PolicyInit) != c.most || spec.ObsSize != 1 {
			t.Errorf("%s of %s: the delays are %v, the policy keeps %v and sees %v", c.delay, c.draw, spec.Delays, spec.PolicyStates, spec.Observations)
		}
	}
}

func TestImpossibleDelaysAreRefusedByCauseAndLine(t *testing.T) {
	for _, c := range [][2]string{
		{withLag("1.5", "0"), `:11: action "u", delay: it counts whole steps, and can be 1.5`},
		{withLag("lag", "uniform(0, 3)"), "round it, or draw it as choice(4)"},
		{withLag("-1", "0"), "-1 is out of range"},
		{withLag("lag - 1", "choice(3)"), "it may be negative"},
		{withLag("round(lag)", "normal(3, 1)"), "its greatest value is not known"},
		{withLag("floor(lag)", "exponential(1)"), "its greatest value is not known"},
		{withLag("1e12", "0"), "the limit is 255 steps"},
		{withLag("inf", "0"), `:11: action "u", delay: it counts whole steps`},
		{withLag("10", "0"), "no action would arrive within the horizon of 10 steps"},
		{withLag("x", "0"), `it cannot read the state "x"`},
		{withLag("w > 0", "0"), `it cannot read the per-step noise "w"`},
		{withLag("choice(3)", "0"), "declare a [[noise]]"},
		{withLag("[1, 2]", "0"), "a vector of 2 stands where a scalar belongs"},
		{withAction("delay = 2\nsize = 128", "x + u", "x + sum(u)"), "256 actions would be on their way at once, and there is room for 255"},
		{edit("init = 1", "init = 1\ndelay = 1"), `unknown key "delay"`},
	} {
		_, err := parse(c[0])
		wantRefusal(t, err, c[1])
	}
}

func TestADelayOf0IsNoDelay(t *testing.T) {
	describe := func(text string) string {
		s := specOf(t, text)
		return fmt.Sprintf("%v %v %v %v %x %x %x", s.States, s.PolicyStates, s.Observed, s.Delays, s.Dynamics.AppendKey(nil), s.Scores.AppendKey(nil), s.Inputs.AppendKey(nil))
	}
	if got, want := describe(withAction("delay = 'k - 2'")), describe(small); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

// Each part reads u in its own way: the plant and the scores as it arrives, and the controller as it is sent.
const late = `discount = 1
horizon = 12
dt = 0.5
state = [{name = "x", init = 1, rate = "flow - u[1]"}]
action = [{name = "u", size = 2, min = [0.25, -1], max = ["min(last + 0.5, 2)", 1], delay = "[lag, 1]"}]
noise = [{name = "lag", per = "episode", draw = "choice(4)"}]
algebraic = [{name = "flow", zero = "2*flow - u[0]"}]
objective = {minimize = "x^2 + u[0]"}
constraint = [{name = "lag", value = "lag", over = "average", at_most = 9}]
policy = {features = "linear", base = ["[3 - x, 0.3*x]"], state = [{name = "last", init = 0, next = "u[0]"}]}
`

func TestTheLoopIsThatOfAHandWrittenDelayLine(t *testing.T) {
	// The first action's weights on x, last, and the actions of 1, 2 and 3 steps ago.
	weights := []float64{0.1, -0.2, -0.3, 0.15, -0.05}
	byHand := func(lag int) (total float64) {
		x, last, first, second := 1.0, 0.0, []float64{0.25, 0.25, 0.25}, []float64{0}
		for range 12 {
			u := min(max(3-x+floats.Dot(weights, append([]float64{x, last}, first[:3]...)), 0.25), last+0.5, 2)
			first, second, last = slices.Insert(first, 0, u), slices.Insert(second, 0, min(0.3*x, 1)), u
			total, x = total+x*x+first[lag], x+0.5*(first[lag]/2-second[1])
		}
		return total
	}
	met := map[float64]bool{}
	for row := range slices.Chunk(returns(t, must(parse(late)), 32, weights...).Rows, 3) {
		if met[row[1]] = true; !(math.Abs(row[0]-byHand(int(row[1]))) < 1e-9) {
			t.Errorf("with a lag of %v the objective is %v, want %v", row[1], row[0], byHand(int(row[1])))
		}
	}
	if len(met) != 4 {
		t.Errorf("the lags were %v", met)
	}
}

func TestThePlantWaitsOnTheAllowedValueNearest0(t *testing.T) {
	for keys, want := range map[string]float64{"": 0, "max = -2": -2, "integer = true\nmin = 0.5": 1, "values = [-3, -1, 2]": -1} {
		spec := specOf(t, withAction("delay = 2\n"+keys))
		if start := call(spec.Init.Func, nil, nil); !slices.Equal(start, []float64{1, want, want}) || !slices.Equal(spec.PolicyInit, start[1:]) {
			t.Errorf("%q: the plant starts at %v, and the policy at %v", keys, start, spec.PolicyInit)
		}
	}
}

func TestAnalysesOfActionsSeeThroughADelay(t *testing.T) {
	spec := specOf(t, withAction("min = 0\nmax = 5\ndelay = 2\n[[action]]\nname = 'idle'\ndelay = 1", "u^2", "20*(u > 0)"))
	if gated := spec.Gated().Choices; !gated.At(0).Gated || gated.At(1).Gated || !slices.Equal(spec.ActionsRead(), []bool{true, false}) {
		t.Errorf("the choices are %+v, and the actions read %v", gated, spec.ActionsRead())
	}
}

func TestABuilderTakesADelayAndBuildsAgain(t *testing.T) {
	b := envs.New("late", 0.9)
	x, u := b.State("x", 1), b.Action("u", 1)
	x.Next(x.Add(u))
	b.Minimize(envs.Sum(x.Square()))
	b.FeatureList(func(obs envs.Expr) []envs.Expr { return []envs.Expr{obs} })
	for _, steps := range []int{2, 2, 1, 0} {
		u.Delay(steps)
		spec := model.Of(must(b.Build()))
		if got, want := step(spec, []float64{1, 10, 100}[:1+steps], 5), [][]float64{{6}, {11, 5}, {101, 5, 10}}[steps]; !slices.Equal(got, want) {
			t.Errorf("with a delay of %d, a step gives %v, want %v", steps, got, want)
		}
		if got := must(features.New(spec, "")).Size; got != 1+steps {
			t.Errorf("with a delay of %d, the policy has %d features", steps, got)
		}
	}
}

// The value that the plant waits on is no choice of the policy's, so it must not use up the budget.
func TestTheLogsCoverageIsOfTheActionAsSent(t *testing.T) {
	spec := specOf(t, withAction("delay = 1", "[fit]\nfree = ['k']\nmeasured = {y = 'k*x'}\n[fitted]\nrows = 10\ncovered = {of = ['u'], low = [4], high = [6], outside = 0.02}"))
	for sent, want := range map[float64]float64{5: 0, 7: 1} {
		if got := call(spec.Score, make([]float64, spec.FullSize), []float64{sent}, []float64{0}, []float64{0}); got[1] != 0 || got[2] != want {
			t.Errorf("with %v sent and 0 arriving, the scores are %v", sent, got)
		}
	}
}
