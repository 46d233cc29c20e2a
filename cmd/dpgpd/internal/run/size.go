package run

import (
	"cmp"

	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// Steps guesses the size of the whole run, for backend.Options.
func (r *Run) Steps() float64 {
	problem, err := r.Problem()
	if err != nil {
		return 0
	}
	return StepsOf(model.Of(problem), r.Settings)
}

// StepsOf is Steps for a run that is yet to be made.
func StepsOf(spec *model.Spec, given solver.Settings) float64 {
	const autoSteps, someIterations, someEpisodes = 1e9, 2000, 1000
	suggested := Suggested(spec, given.Method)
	switch suggested.Method {
	case "riccati", "exact", "approx":
		return 1
	case "auto":
		cost, width := StepCost(spec), float64(cmp.Or(given.Width, suggested.Width, 1))
		if basis, err := features.New(Shaped(spec, given), cmp.Or(given.Features, suggested.Features)); err == nil && !basis.Linear() {
			cost += 3 * float64(basis.Network().Weights()) / smallStep // forward, and back twice
		}
		return cost * cmp.Or(float64(given.MaxSteps), float64(suggested.MaxSteps), autoSteps*width)
	}
	episodes := cmp.Or(given.Samples, suggested.Samples, someEpisodes) + cmp.Or(given.Rollouts, suggested.Rollouts, someEpisodes)
	iterations := cmp.Or(given.Iterations, suggested.Iterations, someIterations)
	return StepCost(spec) * float64(iterations) * float64(episodes) * float64(spec.Horizon)
}

// Suggested is what the problem suggests for a method or, given none, for the one that it would be trained by.
func Suggested(spec *model.Spec, method string) (suggested solver.Settings) {
	own, _ := spec.Suggested("")["method"].(string)
	method = cmp.Or(method, own, "auto")
	for key, value := range spec.Suggested(method) {
		_ = suggested.Set(key, value) // the trainer reports a bad one
	}
	suggested.Method = method
	return suggested
}

// Shaped is the problem with the hidden layers and the memory of checked settings, or else of its suggestions.
func Shaped(spec *model.Spec, settings solver.Settings) *model.Spec {
	shaped, suggested := *spec, Suggested(spec, settings.Method)
	if hidden := cmp.Or(settings.Hidden, suggested.Hidden); hidden != "" {
		shaped.Hidden, _ = model.ParseHidden(hidden)
	}
	if memory := cmp.Or(settings.Memory, suggested.Memory); memory != nil {
		shaped.Memory = *memory
	}
	return &shaped
}

// smallStep is the instructions of a small problem's step.
const smallStep = 100

// StepCost is about how many steps of a small problem one step of this problem is worth.
func StepCost(spec *model.Spec) float64 {
	return max(1, float64(spec.Dynamics.Length()+spec.Scores.Length()+spec.ActionSize*spec.ObsSize)/smallStep)
}
