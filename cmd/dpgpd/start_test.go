package main

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/policy"
)

// A starting policy that is already the best is saved as the answer, so it must take on the new problem's limits.
func TestAStartingPolicyIsKeptToTheProblemsActions(t *testing.T) {
	t.Chdir(t.TempDir())
	const plant = `discount = 1
horizon = 3
state = [{name = "x", init = "uniform(-3, 3)", next = "-x/2"}]
action = [{name = "u", %s}]
objective = {minimize = "(u - x)^2"}
policy = {features = "affine", clock = false}
solver = {max_steps = 1e5}`
	putText(t, "free.toml", fmt.Sprintf(plant, "min = -3, max = 3"))
	putText(t, "listed.toml", fmt.Sprintf(plant, "values = [-3, 0, 3]"))
	for _, start := range []string{"free", "listed"} {
		dpgpd(t, exitDone, "train", start+".toml", "--out", start)
	}
	for n, c := range []struct {
		start, keys string
		valid       func(x, u, first float64) bool
	}{
		{"free", "min = -1, max = 1", func(_, u, _ float64) bool { return math.Abs(u) <= 1 }},
		{"free", "min = -1, max = 2, integer = true", func(_, u, _ float64) bool { return slices.Contains([]float64{-1, 0, 1, 2}, u) }},
		{"free", "values = [-2, 0.5, 2]", func(_, u, _ float64) bool { return slices.Contains([]float64{-2, 0.5, 2}, u) }},
		{"free", `min = -9, max = "x - 0.5"`, func(x, u, _ float64) bool { return u <= x-0.5 }},
		{"free", `per = "episode"`, func(_, u, first float64) bool { return u == first }},
		{"listed", "min = -1, max = 1, integer = true", func(_, u, _ float64) bool { return slices.Contains([]float64{-1, 0, 1}, u) }},
	} {
		putText(t, "new.toml", fmt.Sprintf(plant, c.keys))
		out := fmt.Sprint("run", n)
		mentions(t, dpgpd(t, exitDone, "train", "new.toml", "--init", c.start, "--iterations", "1", "--out", out).stdout, "start (feasible)")
		p, err := policy.Load(out + "/policy.json")
		if err != nil {
			t.Fatal(err)
		}
		controller, first := p.Start(), 0.0
		for step, x := range []float64{2.8, -2.9, 0.3} {
			u, err := controller.Act([]float64{x})
			if step == 0 && err == nil {
				first = u[0]
			}
			if err != nil || !c.valid(x, u[0], first) {
				t.Errorf("from %s to %s: at %v it gives %v, %v", c.start, c.keys, x, u, err)
			}
		}
	}
}
