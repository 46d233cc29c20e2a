package model_test

import (
	"fmt"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

func TestAnEpisodeHasEndedOnlyIfNoLaterStepCanCount(t *testing.T) {
	const text = `discount = 1
horizon = 9
state = [{name = "x", init = 0, next = %q}, {name = "flag", init = 1, next = %q}]
action = [{name = "u"}]
objective = {minimize = %q, over = %q}`
	for _, c := range []struct {
		next, flag, score, over string
		endsAt                  float64
	}{
		{"flag ? x + u : x", "flag and x < 1", "flag ? u^2 : 0", "sum", 0},
		{"x + u", "flag*(x < 1)", "flag*x", "average", 0},
		{"x + u", "flag or x > 1", "flag ? 0 : 1", "sum", 1},
		{"flag ? x + u : x", "flag and x < 1", "x", "final", 0},
		{"flag ? x + u : x", "flag and x < 1", "x", "max", 0},
		{"x + u", "flag and x < 1", "x", "final", -1},
		{"flag ? x + u : x", "flag and x < 1", "x", "sum", -1},
		{"flag ? x + u : x", "flag and x < 1", "flag ? u : 0", "max", -1},
		{"flag ? x + u : x", "flag and x < 1", "x + t", "final", -1},
		{"flag ? x + u : x", "flag ? x < 1 : u > 0", "flag*x", "sum", -1},
	} {
		problem, err := envs.Parse("ending.toml", fmt.Appendf(nil, text, c.next, c.flag, c.score, c.over), nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := model.Of(problem).CanEnd(); got != (c.endsAt >= 0) {
			t.Errorf("%+v: CanEnd is %v", c, got)
		}
		for _, flag := range []float64{0, 1} {
			if got, _ := graph.Values(model.Of(problem).Ended(graph.Vector(0.5, flag))); (got[0] == 1) != (flag == c.endsAt) {
				t.Errorf("%+v: with the flag at %v, it gives %v", c, flag, got)
			}
		}
	}
}
