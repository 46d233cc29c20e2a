package main

import (
	"math"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/solver"
)

// timedPlant wants an action equal to the step's number.
const timedPlant = `discount = 1
horizon = 3
state = [{name = "x", init = "uniform(-1, 1)", next = "-x"}]
action = [{name = "u", min = -3, max = 3}]
objective = {minimize = "0.1 + (u - t)^2"}
solver = {max_steps = 3e7}
`

func TestTheResultSaysWhichKindOfPolicyWon(t *testing.T) {
	t.Chdir(t.TempDir())
	putText(t, "timed.toml", timedPlant)
	mentions(t, dpgpd(t, exitDone, "train", "timed.toml", "--out", "a").stdout, "chose an affine one with a clock", "an affine one gave 2.3 against 0.3", "clock = false")
	choice := decode[resultJSON](t, textOf(t, "a", "result.json")).Choice
	if !choice.Clock || choice.Features != "affine" || !slices.ContainsFunc(choice.Compared, func(c solver.Contender) bool { return c.Features == "neural" }) {
		t.Errorf("got %+v", choice)
	}
	if got := objectiveOf(t, "eval", "a"); !near(got, 0.3, 0.01) {
		t.Errorf("the saved policy gives %v", got)
	}
}

func TestAStartingPolicyOfAnotherKindIsOnlyAnAnswerToBeat(t *testing.T) {
	t.Chdir(t.TempDir())
	putText(t, "timed.toml", timedPlant)
	putText(t, "blind.toml", timedPlant+"policy = {clock = false, state = [{name = 'clock', init = 0, next = 'clock'}]}")
	dpgpd(t, exitDone, "train", "timed.toml", "--out", "a")
	for _, features := range []string{"quadratic", "rbf"} {
		mentions(t, dpgpd(t, exitDone, "train", "timed.toml", "--init", "a", "--features", features).stdout, "not of the kind that was asked for")
	}
	if choice := decode[resultJSON](t, dpgpd(t, exitDone, "train", "blind.toml", "--json").stdout).Choice; choice.Clock {
		t.Errorf("a state of the user's own counts as the clock: %+v", choice)
	}
	putText(t, "typo.toml", timedPlant+"policy = {clock = 'no'}")
	mentions(t, dpgpd(t, exitBadInput, "train", "typo.toml").stderr, "true or false")
}

func TestAComparisonWordsEachOutcome(t *testing.T) {
	affine := solver.Kind{Features: "affine"}
	contender := func(objective float64, near bool) solver.Contender {
		return solver.Contender{Kind: affine, Objective: solver.Number(objective), NearBudgets: near}
	}
	winner := solver.Contender{Kind: solver.Kind{Features: "neural", Hidden: []int{8, 4}, Memory: 1}, Objective: -10}
	got := comparison([]solver.Contender{winner, contender(-11, true), contender(-9.99, true), contender(-1, false), contender(math.NaN(), false)}, "maximize")
	mentions(t, got, "a network of 8×4 with memory", "was 10% worse", "was 0.1% better", "broke a budget", "diverged")
}
