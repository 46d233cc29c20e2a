package run

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

func (s *session) startLearning(ctx context.Context, here Backend) (*solver.Result, error) {
	// The trainer has only checked the settings: its other defaults are for a plant that is yet to be fitted.
	checked := s.trainer.Settings()
	s.run.Settings.Method, s.run.Settings.Seed, s.run.Backend = checked.Method, checked.Seed, here
	held, undo, err := s.run.create()
	if err != nil {
		return nil, err
	}
	defer held.Close()
	result, err := s.learn(ctx, nil)
	// Only an empty folder can be removed, so no real step is lost with it.
	if errors.Is(err, fault.ErrInput) && os.Remove(s.run.Path(logsFolder)) == nil {
		undo()
		return nil, err
	}
	return result, s.adviseResuming(ctx, err)
}

func (s *session) resumeLearning(ctx context.Context, here Backend) (*solver.Result, error) {
	history, err := s.run.History()
	if errors.Is(err, errDamaged) {
		err = s.setAside(MetricsFile, err.Error())
	}
	if err != nil {
		return nil, err
	}
	if len(history) > 0 {
		s.iteration = history[len(history)-1].Iteration
	}
	if err := s.moveTo(here); err != nil {
		return nil, err
	}
	result, err := s.learn(ctx, history)
	return result, s.adviseResuming(ctx, err)
}

func (s *session) adviseResuming(ctx context.Context, err error) error {
	if err != nil && ctx.Err() == nil {
		s.note("once the fault below is mended, go on with: %s", s.run.ResumeCommand())
	}
	return err
}

// learn takes the run through the rounds of collecting, fitting and training. history has the metrics so far.
func (s *session) learn(ctx context.Context, history []solver.Iterate) (*solver.Result, error) {
	r := s.run
	logs := logbook{dir: r.Path(logsFolder)}
	past, err := logs.open()
	if err != nil {
		return nil, err
	}
	plot, stopPlotting, err := s.openBoard()
	if err != nil {
		return nil, err
	}
	defer stopPlotting()
	if s.resumed {
		s.note("resuming %s; logs kept so far: %d", r.Dir, len(past))
	}
	if s.Began != nil {
		s.Began()
	}
	result, err := solver.Learning{
		Simulator: s.Simulator, Steps: r.Simulation.Steps, Episodes: r.Simulation.Episodes, Past: past,
		Collector: func(ctx context.Context, p *policy.Policy, episodes int, seed int32, explore float64) ([][]float64, []byte, error) {
			return s.Collector(logs.nextPartial())(ctx, p, episodes, seed, explore)
		},
		Collected: func(batch solver.Batch) error {
			saves.Add(1)
			defer saves.Add(-1)
			return logs.add(batch)
		},
		Fitted: r.writeFitted,
		Trained: func(p *policy.Policy, it solver.Iterate) error {
			it = withConstraints(it, len(model.Of(r.problem).Constraints()))
			// A resumed run may train a round again.
			history = append(slices.DeleteFunc(history, func(old solver.Iterate) bool { return old.Iteration >= it.Iteration }), it)
			plot(it)
			return errors.Join(r.writePolicy(p), r.writeHistory(history))
		},
		Progress: func(text string) { s.note("%s", text) },
	}.Run(ctx, r.problem, s.backend, r.Settings)
	if err != nil {
		if exists(logs.partial) {
			s.note("the last call's log is kept as %s, and is not used", logs.partial)
		}
		return nil, err
	}
	result.Notes = append(result.Notes, r.moves...)
	if err := r.writeResult(result); err != nil {
		return nil, fmt.Errorf("the result was not saved: %w", err)
	}
	return result, nil
}

// withConstraints fits an iterate to the columns of the metrics, which lack any budget that a fit adds.
func withConstraints(it solver.Iterate, count int) solver.Iterate {
	unknown := slices.Repeat([]float64{math.NaN()}, count)
	it.Constraints, it.Multipliers = slices.Concat(it.Constraints, unknown)[:count], slices.Concat(it.Multipliers, unknown)[:count]
	return it
}

// writeHistory replaces metrics.csv, which has only a row for each round.
func (r *Run) writeHistory(history []solver.Iterate) error {
	rows := newMetrics("", model.Of(r.problem))
	for _, it := range history {
		rows.add(it)
	}
	return atomicfile.WriteBytes(r.Path(MetricsFile), rows.pending)
}
