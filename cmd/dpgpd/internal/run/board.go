package run

import (
	"cmp"
	"slices"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/tensorboard"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// openBoard starts the curves for TensorBoard, if they are wanted. A later failure to write them stops no training.
func (s *session) openBoard() (plot func(solver.Iterate), stop func(), err error) {
	if s.TensorBoard == "" || s.trainer.Done() {
		return func(solver.Iterate) {}, func() {}, nil
	}
	board, err := tensorboard.Create(s.TensorBoard, valueColumns(model.Of(s.run.problem)), s.resumed)
	if err != nil {
		return nil, nil, fault.Input("--tensorboard: %w", err)
	}
	plot = func(it solver.Iterate) {
		// The closed forms simulate no steps.
		board.Add(cmp.Or(it.EnvSteps, int64(it.Iteration)), slices.Concat([]float64{it.Objective}, it.Constraints, it.Multipliers))
	}
	return plot, func() {
		if err := board.Close(); err != nil {
			s.note("the curves for TensorBoard are incomplete: %v", err)
		}
	}, nil
}
