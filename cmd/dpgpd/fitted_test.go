package main

import (
	"os"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/solver"
)

const fittedLag = `discount = 1
horizon = 4
runs_on = false
params = {k = 1}
fit = {free = ["k"], measured = {level = "x"}}
state = [{name = "x", init = 0, next = "k*u"}]
action = [{name = "u", min = 0, max = 10}]
objective = {maximize = "u"}
constraint = [{name = "c", value = "x", over = "final", at_most = 2}]
policy = {features = "affine", clock = false}
[fitted]
rows = 1500
error = {level = 0.25}
covered = {of = ["u"], low = [0], high = [9], outside = 0.02}
disturbance = {of = ["x"], lasting = [0.01], persistence = [0.5], white = [0.01], mix = [[1]]}
plants = {of = ["k"], rows = [[-0.1], [0], [0.1]]}
`

func TestTheCommandsSayThatAModelIsFitted(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(name string, text []byte) {
		if err := os.WriteFile(name, text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	shows := func(text string) {
		t.Helper()
		if mentions(t, text, "a model fitted to 1,500 rows", "off by 0.25 in level"); strings.Contains(text, "(disturbance") || strings.Contains(text, "(plant)") {
			t.Errorf("a variable that the fit added is shown in %.2000s", text)
		}
	}
	page := func() string {
		text, err := os.ReadFile("run/report.html")
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	write("lag.toml", []byte(fittedLag))
	shows(dpgpd(t, 0, "check", "lag.toml").stdout)
	summary := dpgpd(t, 0, "train", "lag.toml", "--out", "run", "--set", "solver.max_steps=300000").stdout
	if shows(summary); strings.Contains(summary, "fewer inputs") {
		t.Errorf("the policy sees the only state, and the summary is %s", summary)
	}
	shows(page())

	free := dpgpd(t, 0, "train", "lag.toml", "--out", "free", "--json", "--set", "solver.max_steps=300000", "--set", "bound.c=50", "--set", "bound.outside_log=1").stdout
	if r := decode[solver.Result](t, free); r.Objective.Mean < 39.9 {
		t.Errorf("with leave to go anywhere, the result is %s", free)
	}

	write("rig.csv", []byte("objective,c\n"+strings.Repeat("1,1.1\n2,1.2\n3,1.3\n", 10)))
	judged := dpgpd(t, 0, "eval", "run", "--from", "rig.csv", "--json").stdout
	if r := decode[solver.Result](t, judged); len(r.Constraints) != 1 || len(r.Model.Constraints) != 1 || r.Fitted != nil {
		t.Errorf("a table's verdict is %s", judged)
	}
}
