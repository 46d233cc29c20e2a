package main

import (
	"math"
	"slices"
	"strings"
	"testing"
)

// Under its base law, x ends at its start plus gain[0] + gain[1] for each step after the lag.
const uncertain = `discount = 1
horizon = 4
state = [{name = "known", init = 2, next = "known"}, {name = "x", init = "normal(0, 1)", next = "x + sum(gain)*u"}]
action = [{name = "u", delay = "lag"}]
noise = [{name = "gain", size = 2, per = "episode", draw = "uniform(0, 1)"}, {name = "lag", per = "episode", draw = "choice(3)"}]
objective = {minimize = "x", over = "final"}
constraint = [{name = "lag", value = "u", at_most = 9}]
policy = {base = [1]}
`

func headerOf(t *testing.T, file string) string {
	header, _, _ := strings.Cut(textOf(t, file), "\n")
	return header
}

func TestSavedEpisodesHoldTheDrawsThatExplainThem(t *testing.T) {
	t.Chdir(t.TempDir())
	putText(t, "p.toml", uncertain)
	column := func(name string) []float64 { return numbersIn(t, "e.csv", name) }
	dpgpd(t, exitDone, "eval", "p.toml", "--episodes", "66000", "--seed", "3", "--save-episodes", "e.csv") // past one chunk
	if got := headerOf(t, "e.csv"); got != "objective,constraint.lag,noise.gain[0],noise.gain[1],noise.lag,start.x" {
		t.Fatalf("the columns are %s", got)
	}
	first, second, lags, starts := column("noise.gain[0]"), column("noise.gain[1]"), column("noise.lag"), column("start.x")
	for i, got := range column("objective") {
		if want := starts[i] + (first[i]+second[i])*(4-lags[i]); !(math.Abs(got-want) < 1e-12) {
			t.Fatalf("episode %d has the objective %v, and its draws give %v", i, got, want)
		}
	}

	// A later value of a noise wins however it is spelt, but the bare name of a constraint is its bound.
	got := decode[resultJSON](t, dpgpd(t, exitDone, "eval", "p.toml", "--episodes", "5", "--seed", "3", "--save-episodes", "e.csv", "--save-steps", "s.csv", "--every-episode", "--json",
		"--set", "noise.gain=7", "--set", "gain=[1, 2]", "--set", "lag=8", "--set", "noise.lag=1").stdout)
	if !slices.Equal(column("start.x"), starts[:5]) || column("noise.gain[1]")[4] != 2 || *got.Constraints[0].AtMost != 8 {
		t.Errorf("with the noises pinned, the episodes are\n%s", textOf(t, "e.csv"))
	}
	if got := headerOf(t, "s.csv"); got != "episode,kind,step,state.known,state.x,input.known,input.x,action.u,objective,constraint.lag,arrived.u" {
		t.Fatalf("the steps' columns are %s", got)
	}
	if x, arrived := numbersIn(t, "s.csv", "state.x"), numbersIn(t, "s.csv", "arrived.u"); x[16] != starts[4] || !slices.Equal(arrived[16:], []float64{0, 1, 1, 1}) {
		t.Errorf("the steps are\n%s", textOf(t, "s.csv"))
	}
}

func TestSavedEpisodesHoldAFittedModelsParams(t *testing.T) {
	t.Chdir(t.TempDir())
	putText(t, "p.toml", `discount = 1
horizon = 1
params = {plant = 2}
state = [{name = "x", init = 0, next = "plant*u"}]
action = [{name = "u"}]
objective = {minimize = "x", over = "final"}
policy = {base = [3]}
fit = {free = ["plant"], measured = {y = "x"}}
fitted = {rows = 10, plants = {of = ["plant"], rows = [[-0.5], [0.5]]}}`)
	dpgpd(t, exitDone, "eval", "p.toml", "--episodes", "20", "--save-episodes", "e.csv")
	numbers, params := numbersIn(t, "e.csv", "fitted.plant"), numbersIn(t, "e.csv", "param.plant")
	for i, got := range numbersIn(t, "e.csv", "objective") {
		if got != 3*params[i] || params[i] != 1.5+numbers[i] {
			t.Fatalf("the episodes are\n%s", textOf(t, "e.csv"))
		}
	}
}
