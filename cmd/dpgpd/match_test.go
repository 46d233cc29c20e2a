package main

import (
	"strings"
	"testing"
)

// rooms has every part that a policy can have, and no two inputs or actions alike.
const rooms = `discount = 1
horizon = 8
state = [{name = "hall", init = "uniform(-3, -2)", next = "0.9*hall + heat - 0.5*fan"}, {name = "loft", init = "uniform(0, 1)", next = "loft + fan - 0.1*vent"}]
action = [ACTIONS]
objective = {minimize = "hall^2 + 3*loft^2 + (vent - 1)^2"}
solver = {max_steps = 1e7}
[policy]
observe = [INPUTS]
base = [BASE]
hidden = [4]
memory = 1
state = [{name = "used", init = 0, next = "used + heat + 0.1*loft"}]
`

func TestAPolicyMeetsAProblemByName(t *testing.T) {
	t.Chdir(t.TempDir())
	put := func(file string, order ...int) {
		pick := func(items ...string) string {
			return items[order[0]] + ", " + items[order[1]] + ", " + items[order[2]]
		}
		putText(t, file, strings.NewReplacer(
			"ACTIONS", pick(`{name = "heat", min = 0, max = "2 - 0.1*used"}`, `{name = "fan", min = "-1 - loft^2", max = 0.1}`, `{name = "vent", max = 0.7}`),
			"BASE", pick(`"-0.3*hall"`, `"-0.5*loft"`, `"0.1*t"`),
			"INPUTS", pick(`"hall"`, `"loft"`, `"t"`)).Replace(rooms))
	}
	put("a.toml", 0, 1, 2)
	put("b.toml", 1, 2, 0)
	dpgpd(t, exitDone, "train", "a.toml", "--out", "a")
	want := objectiveOf(t, "eval", "a")
	if base := objectiveOf(t, "eval", "a.toml"); want > 0.95*base {
		t.Fatalf("training went only from %v to %v, so its weights would not show", base, want)
	}
	if got := objectiveOf(t, "eval", "b.toml", "--policy", "a"); !near(got, want, 1e-9) {
		t.Errorf("--policy gives %v, want %v", got, want)
	}
	trained := decode[resultJSON](t, dpgpd(t, exitDone, "train", "b.toml", "--init", "a", "--out", "b", "--iterations", "1", "--json").stdout)
	if start, end := trained.Start.Objective.Mean, trained.Objective.Mean; !near(start, want, 0.02) || end > 1.02*want {
		t.Errorf("--init goes from %v to %v, and the policy gives %v", start, end, want)
	}

	putText(t, "c.toml", strings.ReplaceAll(textOf(t, "b.toml"), "vent", "flap"))
	got := dpgpd(t, exitDone, "eval", "c.toml", "--policy", "a", "--json")
	mentions(t, got.stderr, "fan, vent, heat, which here stand for fan, flap, heat")
	if renamed := decode[resultJSON](t, got.stdout).Objective.Mean; !near(renamed, want, 1e-9) {
		t.Errorf("with an action renamed, --policy gives %v, want %v", renamed, want)
	}
}
