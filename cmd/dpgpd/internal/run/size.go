package run

import (
	"cmp"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// Steps guesses the size of the whole run, for backend.Options.
func (r *Run) Steps() float64 {
	const autoSteps, someIterations, someEpisodes = 1e9, 2000, 1000
	problem, err := r.Problem()
	if err != nil {
		return 0
	}
	spec, given := model.Of(problem), r.Settings
	suggestedMethod, _ := spec.Suggested("")["method"].(string)
	method := cmp.Or(given.Method, suggestedMethod, "auto")
	var suggested solver.Settings
	for key, value := range spec.Suggested(method) {
		_ = suggested.Set(key, value) // the trainer reports a bad one
	}
	switch method {
	case "riccati", "exact", "approx":
		return 1
	case "auto":
		return StepCost(spec) * cmp.Or(float64(given.MaxSteps), float64(suggested.MaxSteps), autoSteps)
	}
	episodes := cmp.Or(given.Samples, suggested.Samples, someEpisodes) + cmp.Or(given.Rollouts, suggested.Rollouts, someEpisodes)
	iterations := cmp.Or(given.Iterations, suggested.Iterations, someIterations)
	return StepCost(spec) * float64(iterations) * float64(episodes) * float64(spec.Horizon)
}

// StepCost is about how many steps of a small problem one step of this problem is worth.
func StepCost(spec *model.Spec) float64 {
	const smallStep = 100 // instructions
	return max(1, float64(len(spec.Dynamics.Code)+len(spec.Scores.Code)+spec.ActionSize*spec.ObsSize)/smallStep)
}
