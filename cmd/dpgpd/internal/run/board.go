package run

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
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
	if err := s.clearBoard(); err != nil {
		return nil, nil, fault.Input("--tensorboard: %w", err)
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

// clearBoard keeps an earlier run's points, and its rounds', out of a new run's curves.
func (s *session) clearBoard() error {
	if s.resumed {
		return nil
	}
	dirs := []string{s.TensorBoard}
	rounds, _ := fs.Glob(os.DirFS(s.TensorBoard), "round-[0-9]") // the pattern is constant
	for _, round := range rounds {
		dirs = append(dirs, filepath.Join(s.TensorBoard, round))
	}
	count, err := tensorboard.SetAside(dirs...)
	if count > 0 {
		s.note("the earlier curves in %s are now named earlier.*, which TensorBoard passes over; to compare runs, give each its own folder", s.TensorBoard)
	}
	return err
}
