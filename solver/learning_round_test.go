package solver

import (
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/plantlog"
)

func TestShortEpisodesStandOnlyForASteadyTask(t *testing.T) {
	const steady = `discount = 1
horizon = 1000
state = [{name = "x", init = 0, next = "x/2 + u"}]
action = [{name = "u"}]
objective = {minimize = "x^2"}
`
	for _, c := range []struct {
		old, new string
		rows     int
		want     bool
	}{
		{"", "", 1000, true},
		{"", "", 999, false},
		{"x^2\"", "x^2\", over = \"final\"", 1000, false},
		{"x/2", "sin(t)", 1000, false},
		{"discount = 1", "discount = 0.99", 1000, false},
		{"discount = 1", "discount = 1\npolicy = {memory = 1}", 1000, false},
	} {
		problem, err := envs.Parse("task.toml", []byte(strings.Replace(steady, c.old, c.new, 1)), nil)
		if err != nil {
			t.Fatal(err)
		}
		k := &learner{caller: &caller{spec: model.Of(problem)}, fitted: model.Of(problem)}
		k.job.Logs = []plantlog.Experiment{{Rows: 1001}, {Rows: c.rows}}
		if got := k.allowsEpisodesOf(125); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
