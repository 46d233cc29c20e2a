package solver

import (
	"strconv"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// FittedModel says what a verdict on a fitted model rests on.
type FittedModel struct {
	// Rows counts those of the logs that it was fitted to.
	Rows int `json:"rows"`
	// Error has each measured name's rms error in a free run, on rows that the fit had not seen. It is empty if there were none.
	Error map[string]Number `json:"error"`
	// Undetermined names the params that the logs left open.
	Undetermined []string `json:"undetermined"`
	// Plants counts those that the logs allow, of which each episode draws one.
	Plants int `json:"plants"`
}

// FittedModelOf is nil unless the problem is a fitted file's.
func FittedModelOf(problem *envs.Problem) *FittedModel { return fittedModelOf(model.Of(problem)) }

func fittedModelOf(spec *model.Spec) *FittedModel {
	if spec == nil || spec.Fitted == nil {
		return nil
	}
	m := &FittedModel{spec.Fitted.Rows, map[string]Number{}, append([]string{}, spec.Fitted.Undetermined...), spec.Fitted.PlantCount()}
	for name, rms := range spec.Fitted.Error {
		asWritten, _ := strconv.ParseFloat(strconv.FormatFloat(float64(rms), 'g', -1, 32), 64)
		m.Error[name] = Number(asWritten)
	}
	return m
}
