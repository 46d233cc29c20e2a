package faults_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

func onTanks(t *testing.T, p *policy.Policy, gain, steps string) *solver.Result {
	problem, on := openWith(t, "integrator", map[string]string{"gain": gain, "steps": steps})
	return must(solver.Evaluate(t.Context(), problem, on, p, solver.Settings{Episodes: 1000}))
}

func settlesWithAnotherPump(t *testing.T, settings solver.Settings) {
	problem, on := open(t, "integrator")
	r := must(solver.Train(t.Context(), problem, on, settings))
	base := onTanks(t, feedback.Wrap[policy.Policy](must(features.BaseLaw(model.Of(problem)))), "1", "150")
	if t.Logf("%s at %.4g, against the PI law's %.4g", r.Status, r.Objective.Mean, base.Objective.Mean); r.Status != solver.Feasible || r.Objective.Mean > base.Objective.Mean {
		t.Error("it should be feasible, and better")
	}
	if !slices.ContainsFunc(r.Notes, func(note string) bool { return strings.Contains(note, "sees neither integral nor") }) {
		t.Errorf("the notes are %q", r.Notes)
	}
	for _, gain := range []string{"0.9", "1.1"} {
		early, late := onTanks(t, r.Policy, gain, "150").Constraints[1].Mean, onTanks(t, r.Policy, gain, "860").Constraints[1].Mean
		if t.Logf("at a gain of %s, %.3f settle in 150 steps and %.3f in 860", gain, early, late); gain == "0.9" && late < 0.9 {
			t.Error("the PI law settles in every episode")
		}
	}
}

func TestTrainingKeepsAnIntegrator(t *testing.T) {
	settlesWithAnotherPump(t, solver.Settings{Features: "affine", MaxSteps: 5e7})
}

func TestEachKindOfPolicyKeepsAnIntegratorOnThreeSeeds(t *testing.T) {
	testtool.Long(t)
	for _, kind := range []string{"auto", "affine", "neural"} {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(kind, "/", seed), func(t *testing.T) { settlesWithAnotherPump(t, solver.Settings{Features: kind, Seed: &seed}) })
		}
	}
}
