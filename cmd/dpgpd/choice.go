package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/check"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// choiceLines say which kind of policy won and by how much, and what else could be tried.
func choiceLines(result *solver.Result, r *run.Run) (lines []string) {
	problem, err := r.Model()
	if err != nil || result.Method != "auto" || result.Choice == nil {
		return nil
	}
	spec, choice := run.Shaped(model.Of(problem), r.Settings), result.Choice
	if len(choice.Compared) > 1 {
		lines = append(lines, comparison(choice.Compared, result.Objective.Sense))
		if saved := describeKind(choice.Kind); saved != describeKind(choice.Compared[0].Kind) {
			lines = append(lines, "As asked, it is saved as "+saved+".")
		}
	}
	if choice.Clock && spec.Clock == nil {
		lines = append(lines, "It counts its steps, so start it anew for each episode. For a policy that does not, state clock = false under [policy].")
	}
	switch kind := cmp.Or(r.Settings.Features, spec.FeatureKind); {
	case r.Learns(): // a learned model's form says nothing of the plant's
	case spec.ObsSize < len(model.ElementNames(model.StatedVariables(spec.States))) && choice.Memory == 0 && !slices.ContainsFunc(spec.PolicyStates, func(v model.Variable) bool { return model.CheckName(v.Name) == nil }):
		lines = append(lines, "The policy has fewer inputs than the plant has states, so memory may do better: train again with --memory 4.")
	case kind != "auto" && kind != "neural" && len(choice.Hidden) == 0 && !check.LinearQuadratic(*spec):
		lines = append(lines, "The problem is not linear-quadratic, so a network may do better: train again with --features auto.")
	}
	return lines
}

// comparison sets the first contender against each of the others.
func comparison(compared []solver.Contender, sense string) string {
	winner, others := compared[0], []string{}
	for _, other := range compared[1:] {
		lag := float64(other.Objective - winner.Objective)
		if sense == "maximize" {
			lag = -lag
		}
		share, outcome := 100*math.Abs(lag/float64(winner.Objective)), "worse"
		if lag < 0 {
			outcome = "better"
		}
		switch {
		case math.IsNaN(lag):
			outcome = "diverged"
		case !other.NearBudgets:
			outcome = "broke a budget"
		case lag == 0:
			outcome = "was as good"
		case share < 100:
			outcome = fmt.Sprintf("was %s%% %s", significant(share, 2), outcome)
		default:
			outcome = fmt.Sprintf("gave %s against %s", significant(float64(other.Objective), 3), significant(float64(winner.Objective), 3))
		}
		others = append(others, describeKind(other.Kind)+" "+outcome)
	}
	return fmt.Sprintf("The search chose %s. On the same episodes, %s.", describeKind(winner.Kind), strings.Join(others, "; "))
}

func describeKind(k solver.Kind) string {
	text := cmp.Or(map[string]string{"affine": "an affine one", "rbf": "an rbf one", "list": "one linear in its features"}[k.Features], "a "+k.Features+" one")
	if len(k.Hidden) > 0 {
		text = "a network of " + strings.ReplaceAll(strings.Trim(fmt.Sprint(k.Hidden), "[]"), " ", "×")
	}
	var parts []string
	if k.Memory > 0 {
		parts = append(parts, "memory")
	}
	if k.Clock {
		parts = append(parts, "a clock")
	}
	if len(parts) > 0 {
		text += " with " + strings.Join(parts, " and ")
	}
	return text
}
