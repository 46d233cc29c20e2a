package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/check"
)

func TestCheckDescribesAProblemInWords(t *testing.T) {
	got := dpgpd(t, exitDone, "check", "../../examples/pendulum.toml")
	mentions(t, got.stdout, "2: angle, spin", "torque from -8 to 8", "at most 130: an average of about 3.91 per step",
		"is not linear-quadratic", "Methods that apply: auto, sampled, pgdual.")
	if got.stderr != "" {
		t.Errorf("it warns: %s", got.stderr)
	}
	mentions(t, dpgpd(t, exitDone, "check", "../../examples/crane.toml", "--set", "spill=0.02").stdout, "ever happens at most 2%", "1: cable")
	mentions(t, dpgpd(t, exitDone, "check", "nav-quadratic").stdout, "is linear-quadratic", "riccati")
	for recipe, want := range map[string]string{"stopping": "take as one of [0, 1]", "fixed-cost": "order as a whole number from 0 to 40", "worst-share": "fixed from 0 to 1, decided once"} {
		mentions(t, dpgpd(t, exitDone, "check", "../../examples/recipes/"+recipe+".toml").stdout, want)
	}
}

func TestCheckWarnsApartFromItsJSON(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.toml")
	text := "discount = 0.9\nstate = [{name = 'x', init = 1, next = 'log(x - 2) + u'}]\naction = [{name = 'u', min = 0}]\nobjective.minimize = 'x'"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	got := dpgpd(t, exitDone, "check", path, "--json")
	mentions(t, got.stderr, "warning: at step 1 of the starting policy, the state x is NaN")
	mentions(t, got.stdout, `"kind": "nan"`, `"start": null`, `"constraints": []`)
	if report := decode[map[string]any](t, got.stdout); report["horizon"] != 88.0 || report["deterministic"] != true {
		t.Errorf("got %v", report)
	}
	mentions(t, dpgpd(t, exitDone, "check", path).stdout, "has no noise", "u from 0 up")
}

func TestCheckNamesTheColumnsThatAMatrixTook(t *testing.T) {
	t.Chdir(t.TempDir())
	putText(t, "home.csv", "day,date,load\n0,2024-01-01,1.5\n1,2024-01-02,2.5\n2,2024-01-03,3.5\n")
	putText(t, "home.toml", `discount = 0.5
data = {all = {file = "home.csv"}, load = {file = "home.csv", column = "load"}}
state = [{name = "x", init = "all[0, 1] + load[0]", next = "u"}]
action = [{name = "u"}]
objective = {minimize = "x^2"}`)
	mentions(t, dpgpd(t, exitDone, "check", "home.toml").stdout, "3 rows of home.csv: day, load\n", "3 rows of home.csv: load\n")
}

func TestCheckRefusesBadInput(t *testing.T) {
	mentions(t, dpgpd(t, exitBadInput, "check", "missing.toml").stderr, "missing.toml", "nav-abs")
	mentions(t, dpgpd(t, exitBadInput, "check", "../../examples/pendulum.toml", "--set", "gravty=1").stderr, `did you mean "gravity"`)
	mentions(t, dpgpd(t, exitBadInput, "check", "../../examples/crane.toml", "--method", "sampled").stderr, "crane.toml", "auto")
}

func TestTrainWarnsFirstAndInItsNotes(t *testing.T) {
	t.Chdir(t.TempDir())
	putText(t, "p.toml", `discount = 1
horizon = 4
params = {goal = [1, 2]}
state = [{name = "x", init = 0, next = "u"}]
action = [{name = "u", min = -3, max = 3}, {name = "spare"}]
objective = {minimize = "(x - goal[floor(x - 1)])^2"}`)
	warnings := decode[check.Report](t, dpgpd(t, exitDone, "check", "p.toml", "--json").stdout).Warnings
	got := dpgpd(t, exitDone, "train", "p.toml", "--json", "--set", "solver.max_steps=1e6")
	if len(warnings) != 2 {
		t.Fatalf("check gives %v", warnings)
	}
	for _, warning := range warnings {
		mentions(t, got.stderr, "warning: "+warning.Message)
		mentions(t, strings.Join(decode[resultJSON](t, got.stdout).Notes, "\n"), warning.Message)
	}
}
