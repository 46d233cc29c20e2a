package envs_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// withAction gives the action of small more keys, from line 11 on, and then edits it.
func withAction(keys string, changes ...string) string {
	return edit(append([]string{`name = "u"`, `name = "u"` + "\n" + keys}, changes...)...)
}

func TestImpossibleDecisionsAndSharesAreRefusedByCauseAndLine(t *testing.T) {
	const once, second = "per = 'episode'", "per = 'episode'\n[[action]]\nname = 'v'\n"
	worst := func(share string) string { return edit("at_most = 3", "at_most = 3\nworst = "+share) }
	for _, c := range [][2]string{
		{withAction("values = []"), `:11: action "u", values: the list is empty`},
		{withAction("values = 3"), `:11: action "u", values: it takes a list of the values themselves`},
		{withAction("values = [1, 0, 1]"), `:11: action "u", values: 1 is in the list twice`},
		{withAction("values = [0, -0.0]"), "0 is in the list twice"},
		{withAction("values = [0, nan]"), `:11: action "u", values: the value is NaN`},
		{withAction("values = [0, inf]"), `:11: action "u", values: +Inf is not a finite number`},
		{withAction("values = [16777216, 16777217]"), "are the same in float32"},
		{withAction("values = ['off', 'on']"), `:11: action "u", values: unknown name "off"`},
		{withAction("values = [false, true]"), "write 1 for true"},
		{withAction("values = [[0, 1], [2, 3]]\nsize = 2"), `:11: action "u", values: it takes one list for all the action's elements, not a 2×2 matrix`},
		{withAction("values = [0, 'x']"), `:11: action "u", values: it cannot read the state "x": it must be a constant`},
		{withAction("values = 'linspace(0, 1, 257)'"), `:11: action "u", values: 257 values are past the limit of 256; use integer`},
		{withAction("values = 'linspace(0, 1, 256)'\nsize = 5"), `:11: action "u", values: too many values: the limit is 1024`},
		{withAction("integer = true\nvalues = [0, 1]"), `:12: action "u", values: the action has both integer and values`},
		{withAction("values = [0, 5]\nmax = 3"), `:12: action "u", max: the value 5 lies outside the max of 3`},
		{withAction("values = [0, 5]\nmin = 1"), `:12: action "u", min: the value 0 lies outside the min of 1`},
		{withAction("values = [0, 5]\nmax = 'x'"), `:12: action "u", max: an action with values takes no limit that varies; use integer`},
		{withAction("integer = 'true'"), `:11: action "u", integer: it takes true or false, without quotes`},
		{withAction("integer = true\nmin = 0.2\nmax = 0.8"), `:12: action "u", min: no whole number lies from min to max`},
		{withAction("integer = true\nmin = 'max(x, 0.2)'\nmax = 'min(x, 0.8)'"), `:12: action "u", min: no whole number lies`},
		{withAction("integer = true\nmax = 16777217"), `:12: action "u", max: float32, in which controllers may run, holds every whole number only up to ±16777216, and 16777217 is past`},
		{withAction("integer = true\nmin = -1e9"), "count in larger units, or state no min"},
		{withAction("per = 'run'"), `:11: action "u", per: unknown value "run"; the choices are step, episode`},
		{edit("init = 1", "init = 1\n"+once), `:8: state "x": unknown key "per"`},
		{edit("draw", "integer = true\ndraw"), `:13: noise "w": unknown key "integer"`},

		{withAction(once, "at_most", "over = 'final'\nat_most"), `:19: constraint "fuel", value: a final value is taken after the last step, so it can read no action or per-step noise; keep u in a state with init = 0 and next = "u"`},
		{withAction(once, "init = 1", "init = 'u/2'"), `:7: state "x", init: it cannot read the action "u"; u is decided after the states start, so start x at 0, and read it through a let such as "t == 0 ? u : x"`},
		{withAction(second + "max = 'u'"), `:14: action "v", max: it cannot read the action "u"; both are decided at once, so make v a share of u, or limit it in the plant, through a let such as "min(v, u)"`},
		{withAction(second + "min = '-u'"), `"max(v, u)"`},
		{withAction(once, "[policy]\nobserve = ['x', 'u']"), `policy, observe: it cannot read the action "u"; keep u in a state`},

		{worst("0"), `:20: constraint "fuel", worst: 0 is out of range: it is a share of the episodes, from 0.0001 to 1`},
		{worst("-0.05"), "-0.05 is out of range"},
		{worst("1e-5"), "1e-05 is out of range"},
		{worst("5"), `:20: constraint "fuel", worst: it is a share of the episodes, which cannot pass 1; for 5%, write 0.05`},
		{worst("500"), "500 is out of range"},
		{worst("'5%'"), `:20: constraint "fuel", worst:`},
		{worst("[0.1, 0.2]"), "worst: a vector of 2 stands where a scalar belongs"},
		{worst("'x'"), "it must be a constant"},
		{edit("at_most = 3", "equal_to = 3\nwithin = 1\nworst = 0.1"), `:21: constraint "fuel", worst: equal_to has no bad end`},
		{edit("at_most = 3", "at_most = 0.1\nover = 'ever'\nworst = 0.1"), `:21: constraint "fuel", worst: with over = "ever"`},
		{edit("minimize", "worst = 2\nminimize"), ":15: objective, worst: it is a share"},
	} {
		_, err := parse(c[0])
		wantRefusal(t, err, c[1])
	}
	_, err := parse(edit("init = 1", "init = 'u'"))
	if err == nil || !strings.HasSuffix(err.Error(), `the action "u"`) {
		t.Errorf("an action of every step got the advice for one that is held: %v", err)
	}
}

func TestTheBuilderStatesAndRefusesTheSameDecisions(t *testing.T) {
	build := func(state func(b *envs.Builder, x envs.State, u envs.Action)) (*envs.Problem, error) {
		b := envs.New("p", 0.9)
		b.Horizon(10)
		x, u := b.State("x", 1), b.Action("u", 1)
		x.Next(x.Add(u))
		b.Minimize(envs.Sum(x).Worst(0.05))
		state(b, x, u)
		return b.Build()
	}
	for want, state := range map[string]func(b *envs.Builder, x envs.State, u envs.Action){
		`action "u", values: the value is an empty list`: func(_ *envs.Builder, _ envs.State, u envs.Action) { u.Values() },
		`action "u", values: the value is NaN`:           func(_ *envs.Builder, _ envs.State, u envs.Action) { u.Values(0, math.NaN()) },
		"2 is in the list twice":                         func(_ *envs.Builder, _ envs.State, u envs.Action) { u.Values(2, 1, 2) },
		"both integer and values":                        func(_ *envs.Builder, _ envs.State, u envs.Action) { u.Values(0, 1); u.Integer() },
		"no limit that varies":                           func(_ *envs.Builder, x envs.State, u envs.Action) { u.Values(0, 1); u.Bounds(0, x) },
		"no whole number":                                func(_ *envs.Builder, _ envs.State, u envs.Action) { u.Integer(); u.Bounds(1.1, 1.9) },
		"keep u in a state":                              func(b *envs.Builder, _ envs.State, u envs.Action) { u.PerEpisode(); b.Minimize(envs.Final(u)) },
		"objective, worst: 0 is out of range":            func(b *envs.Builder, x envs.State, _ envs.Action) { b.Minimize(envs.Sum(x).Worst(0)) },
		`constraint "c", worst: NaN is out of range`:     func(b *envs.Builder, x envs.State, _ envs.Action) { b.AtMost("c", envs.Sum(x).Worst(math.NaN()), 1) },
		"equal_to has no bad end":                        func(b *envs.Builder, x envs.State, _ envs.Action) { b.EqualTo("c", envs.Sum(x).Worst(0.1), 1, 1) },
	} {
		_, err := build(state)
		wantRefusal(t, err, want)
	}
	problem, err := build(func(_ *envs.Builder, _ envs.State, u envs.Action) { u.Values(3, -1); u.PerEpisode() })
	if err != nil {
		t.Fatal(err)
	}
	if spec := model.Of(problem); decisions(spec) != "[-1] to [3]: one of [-1, 3] once" || spec.Signals[0].Worst != 0.05 {
		t.Errorf("got %s and %v", decisions(spec), spec.Signals)
	}
}

// decisions words the bounds, in which a -0 would show, and the first action's choice.
func decisions(spec *model.Spec) string {
	c := spec.Choices.At(0)
	return fmt.Sprintf("%v to %v: %s", spec.Min, spec.Max, c.Kind()) + map[bool]string{true: " once"}[c.Held]
}

func TestLimitsComeInToWhatTheActionCanBe(t *testing.T) {
	for keys, want := range map[string]string{
		"integer = true": "[-Inf] to [+Inf]: a whole number",
		"integer = true\nmin = 0\nmax = '0.3/0.1'":                 "[0] to [3]: a whole number",
		"integer = true\nmin = '-0.3/0.1'\nmax = -0.0":             "[-3] to [0]: a whole number",
		"integer = true\nmin = -0.5\nmax = 16777216":               "[0] to [1.6777216e+07]: a whole number",
		"integer = true\nmin = 'max(x, 0.5)'\nmax = 'min(x, 7.5)'": "[1] to [7]: a whole number",
		"integer = false\nper = 'step'\nmax = 0.5":                 "[-Inf] to [0.5]: any number",
		"values = '-[0.1, 0, k]'\nmin = -9":                        "[-2] to [0]: one of [-2, -0.1, 0]",
		"values = [4]":                                             "[4] to [4]: one of [4]",
		"per = 'episode'\nmin = 1":                                 "[1] to [+Inf]: any number once",
	} {
		if got := decisions(specOf(t, withAction(keys))); got != want {
			t.Errorf("%s\ngives %s, want %s", keys, got, want)
		}
	}
}

func TestSetChangesAListAndAShare(t *testing.T) {
	text := []byte(withAction("values = 'sizes'", "k = 2", "sizes = [1, 2]\nshare = 0.1", "at_most", "worst = 'share'\nat_most"))
	problem, err := envs.Parse("p.toml", text, map[string]string{"sizes": "[8, 2, 4]", "share": "1"})
	if err != nil {
		t.Fatal(err)
	}
	if spec := model.Of(problem); decisions(spec) != "[2] to [8]: one of [2, 4, 8]" || spec.Signals[1].Worst != 0 {
		t.Errorf("got %s and %v", decisions(spec), spec.Signals)
	}
	_, err = envs.Parse("p.toml", text, map[string]string{"sizes": "[2, 2]"})
	wantRefusal(t, err, `p.toml:12: action "u", values: 2 is in the list twice`)
}

func TestAShareThatLooksLikeAConfidenceGetsAdvice(t *testing.T) {
	for share, want := range map[string]string{"0.95": "write 0.05]", "0.5": "[]", "1": "[]"} {
		if got := fmt.Sprint(specOf(t, edit("at_most", "worst = "+share+"\nat_most")).Advice()); !strings.HasSuffix(got, want) {
			t.Errorf("worst = %s: got %s", share, got)
		}
	}
}

func TestAnActionGetsAGateWhereItsLeastUseTripsACondition(t *testing.T) {
	const order, trade = "min = 0\nmax = 100", "min = -1\nmax = 1"
	for _, c := range [][3]string{
		{order, "k*(u > 0)", "[true]"},
		{order, "u != 0", "[true]"},
		{order, "ceil(u/10)", "[true]"},
		{order, "u > 0 and x < 5", "[true]"},
		{order + "\ninteger = true", "u >= 1", "[true]"},
		{"min = 0", "u > 0", "[true]"},
		{trade, "abs(u) > 0", "[true]"},
		{"min = -5\nmax = 0", "u < 0", "[true]"},
		{order + "\nsize = 2", "sum(u) > 0", "[true true]"},
		{order + "\nsize = 2", "u[1] > 0", "[false true]"},
		{order + "\nsize = 3", "floor(u[0]/u[1])", "[true true false]"},
		{"min = 0\nmax = 1", "u > 0.5", "[false]"},
		{"min = 0\nmax = 1\ninteger = true", "u > 0", "[false]"},
		{"values = [0, 5, 10]", "u > 0", "[false]"},
		{trade, "abs(u) + max(u, 0)", "[false]"},
		{order, "(x > 0) + (x + u > 0) + (u > w) + (u > t)", "[false]"},
	} {
		for _, text := range []string{withAction(c[0], "x + u + w", "x", "u^2", c[1]), withAction(c[0], "x + u + w", "x + ("+c[1]+")", "u^2", "x")} {
			spec := specOf(t, text)
			gated, gates := spec.Gated(), make([]bool, spec.ActionSize)
			for i := range gates {
				if gates[i] = gated.Choices.At(i).Gated; spec.Choices.At(i).Gated || gated.Choices.At(i).Integer != spec.Choices.At(i).Integer {
					t.Errorf("%s: the choices %v became %v", c[1], spec.Choices, gated.Choices)
				}
			}
			if fmt.Sprint(gates) != c[2] || (gated != spec) != strings.Contains(c[2], "true") {
				t.Errorf("%s with %q: the gates are %v, want %s", c[1], c[0], gates, c[2])
			}
		}
	}
}
