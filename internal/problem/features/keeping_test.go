package features_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// The model has no load, and underLoad adds one. The valve lags behind the action, and the speed is no copy of it.
const heater = `
discount = 1
horizon = 80
state = [
  {name = "y", init = 0, next = "y + 0.2*(u - y)"},
  {name = "before", init = 0, next = "100*u"},
  {name = "valve", init = 0, next = "valve + 0.5*(u - valve)"},
  {name = "speed", init = 0, next = "0.9*speed + u"},
]
action = [{name = "u", min = -4, max = 4}]
objective = {minimize = "e^2", over = "average"}
let = {e = "1 - y", raw = "e + I"}
[policy]
observe = ["e", "before", "valve", "speed"]
`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// heaterUnder takes each state of the policy as "name = next".
func heaterUnder(more, base string, states ...string) *model.Spec {
	text := fmt.Sprintf("%s%s\nbase = [%q]\n", heater, more, base)
	for _, state := range states {
		name, next, _ := strings.Cut(state, " = ")
		text += fmt.Sprintf("[[policy.state]]\nname = %q\ninit = 0\nnext = %q\n", name, next)
	}
	return model.Of(must(envs.Parse("heater.toml", []byte(text), nil)))
}

// affine is the policy with these weights, by the name of what each feature shows.
func affine(spec *model.Spec, weights map[string]float64) *feedback.Law {
	l := must(features.BaseLaw(spec))
	for i, name := range l.FeatureNames {
		l.Weights[i] = weights[strings.TrimSuffix(strings.TrimPrefix(name, "(unsteady "), ")")]
	}
	return l
}

// underLoad runs the heater with a load, and gives each action and the last error.
func underLoad(l *feedback.Law, load func(t int) float64, steps int) (actions []float64, e float64) {
	var y, before, valve, speed float64
	kept := l.Start()
	for t := range steps {
		var u []float64
		u, kept = l.Step([]float64{1 - y, before, valve, speed}, kept)
		y, before, valve, speed = y+0.2*(u[0]-load(t)-y), 100*u[0], valve+0.5*(u[0]-valve), 0.9*speed+u[0]
		actions = append(actions, u[0])
	}
	return actions, 1 - y
}

func offset(l *feedback.Law) float64 {
	_, e := underLoad(l, func(int) float64 { return 0.7 }, 600)
	return math.Abs(e)
}

var spellings = map[string][]string{
	"plain":                  {"e + 0.1*I", "I = I + e"},
	"clipped":                {"raw", "I = clip(I + 0.1*clip(e, -1, 1), -3, 3)"},
	"clamped by the rest":    {"raw", "I = clip(I + 0.1*e, -4 - e, 4 - e)"},
	"conditional on the law": {"raw", "I = abs(raw) < 4 ? I + 0.1*e : I"},
	"conditional on limits":  {"raw", "I = I + 0.1*e*(u < 4 and not (u <= -4))"},
	"conditional on the two": {"raw", "I = abs(u - raw) < 1e-9 ? I + 0.1*e : I"},
	"stored flag":            {"raw", "I = I + 0.1*e*(1 - stopped)", "stopped = abs(u - raw) > 1e-9"},
	"back-calculation":       {"raw", "I = I + 0.1*e + 0.3*(u - raw)"},
	"stored excess":          {"raw", "I = I + 0.1*e + 0.3*excess", "excess = u - raw"},
	"both guards":            {"raw", "I = I + 0.1*e*(u < 4) + 0.3*(u - raw)"},
	"automatic reset":        {"raw", "I = I + 0.1*(u - I)"},
	"velocity":               {"clip(I + e - prior + 0.1*e, -4, 4)", "prior = e", "I = u"},
	"PID":                    {"raw + e - slow", "slow = slow + 0.5*(e - slow)", "I = I + 0.05*(e + slow)"},
	"behind a filter":        {"e + smooth", "smooth = smooth + 0.5*(I - smooth)", "I = I + 0.1*e"},
}

func TestEverySpellingOfAnIntegratorOutlastsALearnedPart(t *testing.T) {
	for name, law := range spellings {
		t.Run(name, func(t *testing.T) {
			stated := heaterUnder("", law[0], law[1:]...)
			kept := must(stated.KeepingIntegrators(false))
			if got := kept.KeptIntegrators(); !slices.Equal(got, []string{"I"}) {
				t.Fatalf("it keeps %v", got)
			}
			saturating := func(t int) float64 { return 9 * math.Sin(float64(t)/20) }
			want, _ := underLoad(affine(stated, nil), saturating, 300)
			if got, _ := underLoad(affine(kept, nil), saturating, 300); !floats.EqualApprox(got, want, 1e-12) || slices.Max(want) < 4 {
				t.Error("with no learned part, the law should act as it did, at its limits too")
			}
			// As stated, the first two weights cancel the integrator, and the last is one that it may add up.
			weights := map[string]float64{"I": -1, "smooth": -1, "1": 0.5}
			if name == "plain" {
				weights["I"] = -0.1
			}
			harmful := affine(stated, weights)
			if offset(harmful) < 0.01 {
				t.Error("the weights do no harm, so the test shows nothing")
			}
			for what, l := range map[string]*feedback.Law{"new": affine(kept, weights), "given": must(features.KeepingIntegrators(stated, harmful, false))} {
				if err := l.Verify(); err != nil || !(offset(l) < 1e-6) {
					t.Errorf("the %s policy leaves an offset of %g (%v)", what, offset(l), err)
				}
				if again, _ := underLoad(must(features.KeepingIntegrators(stated, l, false)), saturating, 50); !slices.Equal(again, first(underLoad(l, saturating, 50))) {
					t.Errorf("the %s policy changes when training starts from it", what)
				}
			}
		})
	}
}

func TestALearnedPartAtALimitWindsNothingUp(t *testing.T) {
	for _, name := range []string{"conditional on limits", "conditional on the two", "back-calculation", "both guards", "velocity"} {
		law := spellings[name]
		l := affine(must(heaterUnder("", law[0], law[1:]...).KeepingIntegrators(false)), map[string]float64{"1": 2, "e": 0.5})
		// The heater cannot carry the first load, and would take hundreds of steps to unwind.
		if _, e := underLoad(l, func(t int) float64 { return float64(4 * (1 - t/1000)) }, 1150); !(math.Abs(e) < 0.01) {
			t.Errorf("%s: the error is still %g", name, e)
		}
	}
}

func first[A, B any](a A, _ B) A { return a }

func TestPastActionsCannotHoldTheActionAgainstTheIntegrator(t *testing.T) {
	stated := heaterUnder("", "raw", "I = clip(I + 0.1*e, -2, 2)", "poured = poured + 0.1*(u - poured)", "used = used + u")
	kept := must(stated.KeepingIntegrators(false))
	if got, want := affine(kept, nil).FeatureNames, []string{"e", "(unsteady before)", "(unsteady valve)", "speed", "(unsteady poured)", "used", "1"}; !slices.Equal(got, want) {
		t.Errorf("the features are %q", got)
	}
	for name, weight := range map[string]float64{"before": -0.007, "valve": -2, "poured": -10} {
		weights := map[string]float64{name: weight}
		if before, now := offset(affine(stated, weights)), offset(affine(kept, weights)); before < 0.1 || !(now < 1e-3) {
			t.Errorf("a weight on %s leaves an offset of %g, and as stated of %g", name, now, before)
		}
	}
}

func TestAKeptPolicyNeedsNoSecondCopyOfItsLimits(t *testing.T) {
	text := strings.Replace(heater, "min = -4", `min = "before/100 - 1"`, 1) + `base = ["raw"]
state = [{name = "I", init = 0, next = "I + 0.1*e"}, {name = "poured", init = 0, next = "poured + 0.1*(u - poured)"}]`
	stated := model.Of(must(envs.Parse("heater.toml", []byte(text), nil)))
	l := affine(must(stated.KeepingIntegrators(false)), nil)
	if got := must(features.KeptTo(stated, l)).States; !slices.Equal(got, l.States) {
		t.Errorf("the states %q became %q", l.States, got)
	}
}

func TestOtherStatesAreLeftAlone(t *testing.T) {
	for name, law := range map[string][]string{
		"unread":         {"e", "I = I + e"},
		"filter":         {"raw", "I = I + 0.01*(e - I)"},
		"rate limiter":   {"raw", "I = I + clip(e - I, -0.1, 0.1)"},
		"last action":    {"I", "I = u"},
		"velocity PD":    {"I + e - prior", "I = u", "prior = e"},
		"counter":        {"e + 0.01*I", "I = I + 1"},
		"peak":           {"raw", "I = max(I, e)"},
		"latch":          {"raw", "I = e > 0.5 ? e : I"},
		"tracker":        {"x + I", "x = x + I + 0.5*(e - x)", "I = I + 0.1*(e - x)"},
		"stock on order": {"3 - I", "I = I + u - e"},
		"unstable":       {"raw", "I = 1.1*I + e"},
	} {
		if stated := heaterUnder("", law[0], law[1:]...); must(stated.KeepingIntegrators(false)) != stated {
			t.Errorf("%s is taken for an integrator", name)
		}
	}
}

func TestAListThatNamesAnIntegratorIsTheUsersChoice(t *testing.T) {
	stated := heaterUnder(`features = ["e", "2*J"]`, "raw + J", "I = I + 0.1*e", "J = J + 0.1*e")
	for listed, want := range map[bool][]string{true: {"I"}, false: {"I", "J"}} {
		if got := must(stated.KeepingIntegrators(listed)).KeptIntegrators(); !slices.Equal(got, want) {
			t.Errorf("with the list in use (%v) it keeps %v", listed, got)
		}
	}
}

func TestNoKindOfFeaturesMovesWithAnIntegrator(t *testing.T) {
	const loops = `
discount = 1
horizon = 50
state = [{name = "y", size = 2, init = 0, next = "y + 0.2*(u - y)"}]
action = [{name = "u", size = 2}]
objective = {minimize = "sum(y^2)", over = "average"}
policy = {base = ["I - y"], state = [{name = "I", size = 2, init = 0, next = "I - [0.1, 0.2]*y"}]}`
	spec := must(must(model.Of(must(envs.Parse("loops.toml", []byte(loops), nil))).KeepingIntegrators(false)).WithClock(50))
	for _, kind := range []string{"linear", "affine", "quadratic", "rbf"} {
		b := must(features.New(spec, kind))
		placement := b.Place([][]float64{{0, 0, 0, 0, 0}, {1, 2, 3, 4, 5}, {2, 1, 9, 9, 9}})
		at := psi(t, b, placement, 1, 2, 0, 0, 7)
		if !slices.Equal(at, psi(t, b, placement, 1, 2, 5, -5, 7)) || !slices.Equal(at[:3], []float64{1, 2, 7}) {
			t.Errorf("the %s features should start with the inputs and the clock, and read no integrator: %v", kind, at)
		}
	}
}
