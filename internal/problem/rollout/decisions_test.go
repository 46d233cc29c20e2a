package rollout_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
)

// deciding has an action for each set of keys, named a, b and so on. Its state is noise, and a has a fixed cost.
func deciding(rest string, actions ...string) *model.Spec {
	text := `discount = 1
horizon = 40
state = [{name = "x", size = 2, init = "normal(0, 2)", next = "w"}]
noise = [{name = "w", size = 2, draw = "normal(0, 2)"}]
objective.minimize = "a != 0"
` + rest
	for i, keys := range actions {
		text += fmt.Sprintf("\n[[action]]\nname = '%c'\n%s", 'a'+i, strings.ReplaceAll(keys, "; ", "\n"))
	}
	return model.Of(must(envs.Parse("p.toml", []byte(text), nil)))
}

const network = "policy = {hidden = [4], memory = 2}"

var everyKind = []string{
	"integer = true; min = 0; max = 5", "values = [0.3, -1, 0.1, 2]", "max = 'x[0]'", "values = [0, 1, 2]",
	"integer = true; min = '-abs(x[1])'; max = 'x[0] + 4'; per = 'episode'", "values = [0.1, 0.3]; per = 'episode'",
}

func randomLaw(spec *model.Spec) (*features.Basis, *feedback.Law) {
	basis, random := must(features.New(spec, "")), rand.New(rand.NewPCG(1, 2))
	weights := make([]float64, basis.Network().Weights())
	for i := range weights {
		weights[i] = 0.4 * random.NormFloat64()
	}
	return basis, must(basis.Law(nil, weights))
}

// steps runs a law as a user does, on the inputs of some episodes, and gives each action to check.
func steps(l *feedback.Law, episodes []rollout.Trajectory, check func(episode, step int, action []float64)) {
	for i, e := range episodes {
		kept := l.Start()
		for step, seen := range e.Seen {
			var action []float64
			action, kept = l.Step(seen[:len(l.Inputs)], kept)
			check(i, step, action)
		}
	}
}

func episodesOf(t *testing.T, loop *rollout.Loop, l *feedback.Law) []rollout.Trajectory {
	return must(loop.Trajectories(t.Context(), engine.Task{Lanes: 8, Params: l.Weights}, loop.Horizon, loop.Horizon))
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-12 }

func TestRolloutsDecideAsTheLawDoes(t *testing.T) {
	for _, rest := range []string{"", network, "policy.features = ['x[0]', 1]"} {
		stated := deciding(rest, everyKind...)
		spec := must(stated.Gated().WithClock(stated.Horizon))
		basis, l := randomLaw(spec)
		for _, loop := range []*rollout.Loop{rollout.New(spec, basis), must(rollout.OfLaw(stated, l))} {
			episodes, used := episodesOf(t, loop, l), 0.0
			steps(l, episodes, func(i, step int, want []float64) {
				got := episodes[i].Actions[step]
				if !slices.EqualFunc(got, want, near) || !slices.Equal(got[4:], episodes[i].Actions[0][4:]) || slices.Contains(strings.Fields(fmt.Sprint(0, got[0], got[4])), "-0") {
					t.Fatalf("with %q, step %d takes %v after %v, want %v", rest, step, got, episodes[i].Actions[0], want)
				}
				used += min(want[0], 1) / float64(len(episodes))
			})
			for _, precision := range []engine.Precision{engine.Float64, engine.Float32} {
				if got := returns(t, loop, precision, len(episodes), l.Weights...).Mean[0]; got != used || used == 0 {
					t.Errorf("with %q in %v, a is used %v times, want %v", rest, precision, got, used)
				}
			}
		}
	}
}

func TestANaNIsNoDecision(t *testing.T) {
	for _, keys := range []string{"values = [0, 1]", "values = [3]", "values = [0, 1, 2]", "integer = true", "min = 0", "per = 'episode'"} {
		spec := deciding("policy.base = 'sqrt(-1 - x[0]^2)'", keys).Gated()
		l := must(features.BaseLaw(spec))
		for i := l.Network().Units(); i < len(l.Weights); i += l.Network().Units() {
			l.Weights[i] = 1 // a gate is shut at x[0] = 1
		}
		if got := returns(t, must(rollout.OfLaw(spec, l)), engine.Float32, 4, l.Weights...).Mean[1]; got != 1 || !math.IsNaN(l.Act([]float64{1, 1})[0]) {
			t.Errorf("with %s, %v of the episodes diverge, and the action is %v", keys, got, l.Act([]float64{1, 1}))
		}
	}
}

func TestThePlantKnowsAListedValueInFloat32(t *testing.T) {
	spec := deciding(`constraint = [{name = "known", value = "(b == 0.1 or b == 0.3) and (c == 0.1 or c == 0.3)", at_least = 0}]`,
		"max = 'x[0]'", "values = [0.1, 0.3]", "values = [0.1, 0.3]; per = 'episode'")
	_, l := randomLaw(spec)
	ports := must(rounding.AtPorts(spec, func(spec *model.Spec) (*rollout.Loop, error) { return rollout.OfLaw(spec, l) }))
	for name, scan := range map[string]engine.Scan{"at the ports": ports, "throughout": must(rollout.OfLaw(spec, l.InFloat32())).Returns()} {
		kernel := must(rollout.Load(t.Context(), open(engine.Float64), scan))
		if got := must(rollout.RunOne(t.Context(), kernel, engine.Task{Lanes: 8, Params: l.Weights})).Mean[1]; got != 40 {
			t.Errorf("%s, it knows them at %v steps of 40", name, got)
		}
	}
}

func TestAMatchedLawKeepsItsScores(t *testing.T) {
	spec := deciding(network, everyKind...).Gated()
	_, l := randomLaw(spec)
	episodes, order := episodesOf(t, must(rollout.OfLaw(spec, l)), l), []string{"d", "f", "a", "e", "c", "b"}
	steps(l.Matched(l.Inputs, order), episodes, func(i, step int, action []float64) {
		for j, name := range order {
			if want := episodes[i].Actions[step][name[0]-'a']; !near(action[j], want) {
				t.Fatalf("at step %d, %s is %v, want %v", step, name, action[j], want)
			}
		}
	})
}

func TestALawFromAnotherProblemIsMadeToChoose(t *testing.T) {
	_, free := randomLaw(deciding(network,
		"min = -0.5; max = 5.5", "min = 'x[1]'; max = 'x[1] + 0.5'", "min = 'x[0] - 0.3'; max = 'x[0] + 0.3'", "values = [0, 1, 2]", "max = 'x[0]'; per = 'episode'", "min = 0.2; max = 0.8").Gated())
	spec := deciding(network, "integer = true", "values = [-1, 0.1, 0.3, 2]", "integer = true", "integer = true", "integer = true; per = 'episode'", "integer = true")
	l := free.Choosing(spec.Choices)
	if err := l.Verify(); err != nil || l.Choosing(spec.Choices) != l || free.Choosing(nil) != free {
		t.Fatal("it is unusable, or changes where it need not", err)
	}
	episodes := episodesOf(t, must(rollout.OfLaw(spec, l)), l)
	steps(l, episodes, func(i, step int, action []float64) {
		for j, value := range action {
			if !spec.Choices[j].Allows(value) || fmt.Sprint(value) == "-0" || action[4] != episodes[i].Actions[0][4] {
				t.Fatalf("at step %d, the action is %v", step, action)
			}
		}
		// With the same memory, it keeps its gate, its scores and what it remembers.
		seen := episodes[i].Seen[step]
		kept := slices.Concat(seen[2:][:len(l.States)], episodes[i].Memory[step])
		before, next := free.Step(seen[:2], kept)
		_, after := l.Step(seen[:2], kept)
		if math.Abs(action[0]-before[0]) > 0.5 || action[3] != before[3] || !slices.EqualFunc(after[len(l.States):], next[len(l.States):], near) {
			t.Fatalf("at step %d, %v became %v, and the memory %v became %v", step, before, action, next, after)
		}
	})
}

func TestAPolicyThatDoesNotKeepToTheProblemsDecisionsIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"", "integer = true", `the policy's action "a" is any number, but the problem's is a whole number`},
		{"values = [0, 0.5]", "integer = true", "is one of [0, 0.5], but the problem's is a whole number"},
		{"integer = true", "values = [0, 2]", "is a whole number, but the problem's is one of [0, 2]"},
		{"values = [0, 1, 2]", "values = [0, 2]", "is one of [0, 1, 2], but"},
		{"values = [0, 2]", "values = [0, 2]; per = 'episode'", `the policy decides "a" at every step, but the problem decides it once`},
		{"values = [0, 2]; per = 'episode'", "values = [0, 1, 2]", ""},
		{"values = [0, 2]", "integer = true", ""},
		{"integer = true", "", ""},
	} {
		_, err := rollout.OfLaw(deciding("", c[1]), must(features.BaseLaw(deciding("", c[0]))))
		if c[2] == "" && err != nil || c[2] != "" && (!errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c[2])) {
			t.Errorf("%q on %q: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}
