package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// FittedVerdict says that a result is about a fitted model, and how good that is. It is empty for any other.
func FittedVerdict(r *solver.Result) string {
	if r.Fitted == nil {
		return ""
	}
	text := "This verdict is about " + FittedModel(r.Fitted) + "."
	if r.Status == solver.Feasible && r.Fitted.Plants > 1 && slices.ContainsFunc(r.Constraints, func(c solver.Constraint) bool { return !IsCoverage(r, c) }) {
		text += fmt.Sprintf(" The budgets hold on nearly all of the %s plants that those rows allow, and each value is the mean over them.", count(r.Fitted.Plants))
	}
	return text
}

// FittedModel words what a model was fitted to, and its error.
func FittedModel(m *solver.FittedModel) string {
	var errors []string
	for _, name := range slices.Sorted(maps.Keys(m.Error)) {
		errors = append(errors, significant(float64(m.Error[name]), 3)+" in "+name)
	}
	text := fmt.Sprintf("a model fitted to %s rows, ", count(m.Rows))
	if errors == nil {
		text += "which was not tested on any others"
	} else {
		text += "whose free run was off by " + list(errors) + " (rms) on rows that it had not seen"
	}
	if len(m.Undetermined) > 0 {
		text += "; the log left " + list(m.Undetermined) + " undetermined"
	}
	return text
}

// IsCoverage holds for the budget that a fit added, to keep the policy where the log went.
func IsCoverage(r *solver.Result, c solver.Constraint) bool {
	return r.Fitted != nil && c.Name == model.CoverageName
}
