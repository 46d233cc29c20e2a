package solver_test

import (
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// reviewBase reviews a problem's base law.
func reviewBase(t *testing.T, text string, episodes int) *solver.Margins {
	t.Helper()
	must := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	problem, err := envs.Parse("loop.toml", []byte(text), nil)
	must(err)
	on, err := backend.Open("cpu", backend.Options{})
	must(err)
	defer on.Close()
	basis := features.Affine(model.Of(problem))
	law, err := basis.Law(nil, make([]float64, basis.Network().Weights()))
	must(err)
	judged, err := solver.Evaluate(t.Context(), problem, on, feedback.Wrap[policy.Policy](law), solver.Settings{})
	must(err)
	margins, err := solver.Review(t.Context(), problem, on, judged, solver.Settings{Episodes: episodes})
	must(err)
	return margins
}

// wantLimit takes NaN for none.
func wantLimit(t *testing.T, what string, got *float64, want, tolerance float64) {
	t.Helper()
	if got == nil {
		got = new(math.NaN())
	}
	if math.IsNaN(*got) != math.IsNaN(want) || math.Abs(*got-want) > tolerance {
		t.Errorf("%s is %v, want %v", what, *got, want)
	}
}

// linearLoop is x' = A x + b u under u = k x.
type linearLoop struct {
	a    *mat.Dense
	b, k []float64
}

// radius is that of the poles, with a gain and a delay on the action.
func (l linearLoop) radius(gain float64, delay int) (radius float64) {
	n := len(l.b)
	closed := mat.NewDense(n+delay, n+delay, nil)
	closed.Slice(0, n, 0, n).(*mat.Dense).Copy(l.a)
	for i := range n {
		if delay > 0 {
			closed.Set(i, n+delay-1, gain*l.b[i])
			closed.Set(n, i, l.k[i])
		}
		for j := 0; j < n && delay == 0; j++ {
			closed.Set(i, j, l.a.At(i, j)+gain*l.b[i]*l.k[j])
		}
	}
	for i := n + 1; i < n+delay; i++ {
		closed.Set(i, i-1, 1)
	}
	var poles mat.Eigen
	poles.Factorize(closed, mat.EigenNone)
	for _, pole := range poles.Values(nil) {
		radius = max(radius, cmplx.Abs(pole))
	}
	return radius
}

// gainMargin moves the gain from 1 by a factor at a time, and is NaN if the loop stays stable.
func (l linearLoop) gainMargin(factor float64) float64 {
	for gain := 1.0; gain > 1e-3 && gain < 101; gain *= factor {
		if l.radius(gain, 0) >= 1 {
			return gain
		}
	}
	return math.NaN()
}

func (l linearLoop) delayMargin() float64 {
	for delay := range 64 {
		if l.radius(1, delay+1) >= 1 {
			return float64(delay)
		}
	}
	return math.NaN()
}

// randomLoop is a sampled plant of up to three states, stable or not, under a gain that holds it.
func randomLoop(random *rand.Rand) (l linearLoop) {
	n := 1 + random.IntN(3)
	normals := func(count int, size float64) (values []float64) {
		for range count {
			values = append(values, math.Round(1e4*size*random.NormFloat64())/1e4)
		}
		return values
	}
	for l.a == nil || l.radius(1, 0) > 0.95 {
		l = linearLoop{mat.NewDense(n, n, normals(n*n, 0.15)), normals(n, 0.3), normals(n, 1)}
		for i := range n {
			l.a.Set(i, i, l.a.At(i, i)+0.95)
		}
	}
	return l
}

func TestTheMarginsOfLinearLoopsAreThoseOfTheirPoles(t *testing.T) {
	random, list := rand.New(rand.NewPCG(26, 1)), func(values []float64) string { return strings.ReplaceAll(fmt.Sprint(values), " ", ", ") }
	loops := 3
	if os.Getenv("DPGPD_LONG") == "1" {
		loops = 50
	}
	for i := range loops {
		l := randomLoop(random)
		var rows []string
		for row := range slices.Chunk(l.a.RawMatrix().Data, len(l.b)) {
			rows = append(rows, fmt.Sprintf("sum(%s*x)", list(row)))
		}
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			// The policy sees one number, and only what grows for good passes the bound.
			m := reviewBase(t, fmt.Sprintf(`discount = 1
horizon = 2500
state = [{name = "x", size = %d, init = 1, next = "[%s] + %s*u"}]
action = [{name = "u"}]
objective = {minimize = "u^2", over = "average"}
constraint = [{name = "bounded", value = "norm(x)", over = "max", at_most = 500}]
policy = {observe = ["sum(%s*x)"], base = ["obs"]}`, len(l.b), strings.Join(rows, ", "), list(l.b), list(l.k)), 1)
			low, high := l.gainMargin(0.998), l.gainMargin(1.002)
			wantLimit(t, "gain_low", m.Actions[0].GainLow, low, 0.05*low)
			wantLimit(t, "gain_high", m.Actions[0].GainHigh, high, 0.05*high)
			wantLimit(t, "delay", m.Actions[0].Delay, l.delayMargin(), 0)
		})
	}
}

// echo commands what it reads, so its effort is (gain × (level + bias + noise))².
const echo = `discount = 1
horizon = 4
runs_on = false
params = {half = 0.5, level = "2*half", steps = 4, ceiling = 9, unread = 1}
state = [{name = "x", init = "level", next = "x"}]
action = [{name = "u", max = "ceiling"}]
objective = {minimize = "(u - 5)^2", over = "average"}
policy = {base = ["x"]}
`

func TestEachKindOfMarginHasItsClosedForm(t *testing.T) {
	m := reviewBase(t, echo+`constraint = [{name = "effort", value = "u^2", over = "average", at_most = 1.44}, {name = "enough", value = "u", over = "average", at_least = "steps/8"}]`, 4096)
	in, action := m.Inputs[0], m.Actions[0]
	for what, limit := range map[string]struct {
		got        *float64
		from, want float64
	}{
		"noise": {in.Noise, 0, math.Sqrt(0.44)}, "bias_low": {in.BiasLow, 0, -0.5}, "bias_high": {in.BiasHigh, 0, 0.2},
		"gain_low": {action.GainLow, 1, 0.5}, "gain_high": {action.GainHigh, 1, 1.2}, "delay": {action.Delay, 2, 2},
		"half down": {m.Params[0].Low, 0.5, 0.25}, "half up": {m.Params[0].High, 0.5, 0.6}, "level up": {m.Params[1].High, 1, 1.2},
	} {
		wantLimit(t, what, limit.got, limit.want, 0.06*math.Abs(limit.want-limit.from))
	}
	if in.GivesWay["bias_low"] != "enough" || in.GivesWay["noise"] != "effort" || action.GivesWay["delay"] != "enough" {
		t.Errorf("what gives way is %v and %v", in.GivesWay, action.GivesWay)
	}
	if slices.Sort(m.LeftOut); !slices.Equal(m.LeftOut, []string{"ceiling", "steps", "unread"}) {
		t.Errorf("it left out %v", m.LeftOut)
	}
	if ranked := m.Ranked(); len(ranked) != 10 || ranked[0].Share > 0.2 || ranked[9].Kind != "noise" {
		t.Errorf("the ranking is %v", ranked)
	}
}

func TestWithNoBudgetsAMarginIsWhereTheObjectiveWorsensByATenth(t *testing.T) {
	m := reviewBase(t, echo, 64)
	wantLimit(t, "gain_low", m.Actions[0].GainLow, 5-4*math.Sqrt(1.1), 0.01)
	if m.Actions[0].GivesWay["gain_low"] != "objective" {
		t.Errorf("%v gives way", m.Actions[0].GivesWay)
	}
}

func TestABudgetThatIsBrokenAlreadyLeavesNoMargin(t *testing.T) {
	m := reviewBase(t, echo+`constraint = [{name = "effort", value = "u^2", over = "average", at_most = 0.9}]`, 0)
	if ranked := m.Ranked(); m.Broken != "effort" || len(ranked) != 10 || slices.ContainsFunc(ranked, func(m solver.Margin) bool { return m.Limit != m.Nominal }) {
		t.Errorf("%q is broken, with the margins %v", m.Broken, ranked)
	}
}

func TestANoiseIsPinnedAndAChanceFollowsIt(t *testing.T) {
	m := reviewBase(t, `discount = 1
horizon = 1
noise = [{name = "w", draw = "normal(0, 1)"}, {name = "centre", draw = "uniform(1.9, 2.1)", per = "episode"}, {name = "mode", draw = "choice(5)", per = "episode"}]
state = [{name = "x", init = "centre", next = "x"}]
action = [{name = "u", values = [0, 1]}]
objective = {minimize = "u"}
constraint = [{name = "high", value = "x + w > 4", over = "ever", at_most = 0.1}, {name = "late", value = "[0, 0, 0, 1, 3][mode]", at_most = 2}]
policy = {base = [0]}`, 1<<14)
	wantLimit(t, "centre", m.Params[0].High, 4-distuv.UnitNormal.Quantile(0.9), 0.06)
	wantLimit(t, "mode up", m.Params[1].High, 3, 0)
	wantLimit(t, "mode down", m.Params[1].Low, math.NaN(), 0)
	wantLimit(t, "the gain of a listed action", m.Actions[0].GainHigh, math.NaN(), 0)
	if m.Params[0].Value != 2 {
		t.Errorf("centre is at %v", m.Params[0].Value)
	}
}

func TestAReviewsDelayIsTheOneThatAFileStates(t *testing.T) {
	// Each step of delay gives the plant a 1 for a 5, and the stated delay is 0 or 1.
	m := reviewBase(t, `discount = 1
horizon = 10
runs_on = false
noise = [{name = "lag", draw = "choice(2)", per = "episode"}]
state = [{name = "x", init = 0, next = "x"}]
action = [{name = "u", min = 1, max = 9, delay = "lag"}]
objective = {minimize = "u"}
constraint = [{name = "flow", value = "u", over = "average", at_least = 3.5}]
policy = {base = [5]}`, 256)
	if wantLimit(t, "delay", m.Actions[0].Delay, 3, 0); !slices.Equal(m.LeftOut, []string{"lag"}) {
		t.Errorf("it left out %v", m.LeftOut)
	}
}

func TestADiscountHidesNoInstabilityAndAnOperatingPointIsNoDropout(t *testing.T) {
	const hover = `discount = 0.9
state = [{name = "x", init = 1, next = "0.9*x + u - 20"}]
action = [{name = "u"}]
objective = {minimize = "x^2"}
constraint = [{name = "near", value = "x^2", at_most = 40}]
policy = {base = ["20 - 0.3*x"]}`
	m := reviewBase(t, hover, 32)
	wantLimit(t, "delay", m.Actions[0].Delay, linearLoop{mat.NewDense(1, 1, []float64{0.9}), []float64{1}, []float64{-0.3}}.delayMargin(), 0)
	if resting := reviewBase(t, strings.Replace(hover, "init = 1", "init = 0", 1), 32); m.AtRest || !resting.AtRest {
		t.Errorf("at rest from 1: %v, and from 0: %v", m.AtRest, resting.AtRest)
	}
}

func TestAPolicyRemembersWhatItCommandedAndNotWhatArrived(t *testing.T) {
	// Were the gain to reach "last", the action would grow by it at every step.
	m := reviewBase(t, `discount = 1
horizon = 20
state = [{name = "last", init = 1, next = "u"}]
action = [{name = "u"}]
objective = {minimize = "u"}
constraint = [{name = "peak", value = "u", over = "max", at_most = 3}]
policy = {base = ["last"]}`, 32)
	wantLimit(t, "gain_high", m.Actions[0].GainHigh, 3, 0.1)
}

func TestATrainingEndsWithAQuickReview(t *testing.T) {
	problem, on, r := trainGauges(t, gauges, solver.Settings{})
	// The wear is the action, so its gain may rise by as much as the verdict left.
	room, high := 4/float64(r.Constraints[0].Mean)-1, r.Review.Actions[0].GainHigh
	if !r.Review.Quick || high == nil || *high-1 > 1.1*room || *high-1 < room/2.2 || r.Review.EnvSteps > r.EnvSteps/10 {
		t.Errorf("with the room %v, and after %d steps, the review is %+v", room, r.EnvSteps, r.Review.Ranked())
	}
	r.Constraints[0].Name = "another"
	for _, judged := range []*solver.Result{nil, {}, r} {
		if _, err := solver.Review(t.Context(), problem, on, judged, solver.Settings{}); !errors.Is(err, solver.ErrInput) {
			t.Errorf("a result of no such problem gave %v", err)
		}
	}
}

func TestAPeakIsJudgedInALaterStretchOfALongEpisode(t *testing.T) {
	m := reviewBase(t, `discount = 1
horizon = 600
state = [{name = "x", init = 1, next = "1.004*x + u"}]
action = [{name = "u"}]
objective = {minimize = "u^2", over = "average"}
constraint = [{name = "peak", value = "x", over = "max", at_most = 100}]
policy = {base = ["-0.008*x"]}`, 1)
	wantLimit(t, "gain_low", m.Actions[0].GainLow, (1.004-math.Pow(100, 1.0/4800))/0.008, 0.02)
}
