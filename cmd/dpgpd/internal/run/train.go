package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// Checkpoints come every few seconds. On a slow disk they come less often, so that they take no
// more than a hundredth of the time.
const (
	checkpointGap        = 3 * time.Second
	longestCheckpointGap = time.Minute
	gapPerSaveTime       = 100
)

// Options adjust Train. The zero value works.
type Options struct {
	// BackendChoice is the name that the backend was opened by, if that says more than its Info.
	BackendChoice string
	// NoReport leaves out report.html.
	NoReport bool
	// CheckpointGap fixes the time between checkpoints.
	CheckpointGap time.Duration
	// Began is called once the run has its Dir and its Settings, and Progress after each iteration.
	Began    func()
	Progress func(solver.Iterate)
	// Note receives remarks for the user, such as where a resumed run starts.
	Note func(string)
	// Warnings are what was known before the training. They join the result's notes.
	Warnings []string
	// Simulator is needed by a run that has a Simulation.
	Simulator solver.Simulator
	// Collector is needed too by one that learns. It gives the collector whose simulator writes its log at that path.
	Collector func(log string) solver.Collector
	// TensorBoard is a folder for the curves.
	TensorBoard string
}

// session is one process's part of a run.
type session struct {
	Options
	run       *Run
	backend   backend.Backend
	trainer   *solver.Trainer
	metrics   metrics
	resumed   bool
	iteration int
	saved     int // the iteration of the last checkpoint, or -1
}

func (s *session) note(format string, args ...any) {
	if s.Note != nil {
		s.Note(fmt.Sprintf(format, args...))
	}
}

// Train starts or resumes the run, and takes it to its end. If it is cancelled or fails, the run
// keeps its last good policy and can resume. A finished run returns its result and needs no backend.
// A result comes with an error if only the report is missing.
func (r *Run) Train(ctx context.Context, on backend.Backend, options Options) (*solver.Result, error) {
	s := &session{Options: options, run: r, backend: on, saved: -1}
	result, err := r.storedResult()
	finishedBefore := result != nil
	if finishedBefore {
		r.tidy()
	} else if err == nil {
		result, err = s.train(ctx, on)
	}
	if err != nil || options.NoReport || exists(r.Path(ReportFile)) {
		return result, err
	}
	if err = r.writeReport(ctx); err != nil && finishedBefore {
		s.note("there is no report: %v", err) // the folder may be read-only by now
		return result, nil
	}
	return result, err
}

// storedResult returns nil and no error if training would make the result, or make it again.
func (r *Run) storedResult() (*solver.Result, error) {
	if !r.stored {
		return nil, nil
	}
	result, err := r.Result()
	if errors.Is(err, ErrUnfinished) || errors.Is(err, errDamaged) || errors.Is(err, ErrAltered) {
		return nil, nil
	}
	return result, err
}

func (s *session) train(ctx context.Context, on backend.Backend) (*solver.Result, error) {
	problem, err := s.run.Problem()
	if err != nil {
		return nil, err
	}
	if s.run.Simulation != nil && (s.Simulator == nil || s.run.Learns() && s.Collector == nil) {
		return nil, fault.Input("a simulator judges this run, and no file keeps its command: give it again, as in %s", s.run.ResumeCommand())
	}
	if s.trainer, err = solver.NewTrainer(problem, on, s.run.Settings); err != nil {
		return nil, err
	}
	if method := s.trainer.Settings().Method; method != "auto" && (s.run.Simulation != nil || s.run.Given.Init != nil) {
		return nil, fault.Input("--simulator and --init need the method auto, not %s", method)
	}
	s.metrics = newMetrics("", model.Of(problem))
	info := on.Info()
	here := Backend{cmp.Or(s.BackendChoice, info.Name), info.Name, info.Device, string(info.Precision), !info.Chosen}
	switch s.resumed = s.run.stored; {
	case s.resumed:
		return s.resume(ctx, here)
	case s.run.Learns():
		return s.startLearning(ctx, here)
	}
	return s.start(ctx, here)
}

func (s *session) start(ctx context.Context, here Backend) (*solver.Result, error) {
	s.run.Settings, s.run.Backend = s.trainer.Settings(), here
	held, undo, err := s.run.create()
	if err != nil {
		return nil, err
	}
	defer held.Close()
	s.metrics.path = s.run.Path(MetricsFile)
	if err := s.savePolicy(); err != nil {
		undo()
		return nil, err
	}
	err = s.search(ctx)
	if errors.Is(err, fault.ErrInput) && s.iteration == 0 {
		undo() // some input is refused only once it is compiled
		return nil, err
	}
	return s.conclude(ctx, err)
}

func (s *session) resume(ctx context.Context, here Backend) (*solver.Result, error) {
	held, err := lock(s.run.Dir)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	// The lock's last holder may have finished the run.
	result, err := s.run.Result()
	switch {
	case errors.Is(err, ErrAltered):
		if err := s.unfinish(); err != nil {
			return nil, err
		}
	case errors.Is(err, errDamaged):
		s.note("%v; making it again", err)
	case !errors.Is(err, ErrUnfinished):
		return result, err
	}
	atomicfile.Tidy(s.run.Dir)
	s.metrics.path = s.run.Path(MetricsFile)
	if s.run.Learns() {
		return s.resumeLearning(ctx, here)
	}
	if err := s.restore(); err != nil {
		return nil, err
	}
	if err := s.moveTo(here); err != nil {
		return nil, err
	}
	return s.conclude(ctx, s.search(ctx))
}

// moveTo records a change of backend.
func (s *session) moveTo(here Backend) error {
	r, last := s.run, s.run.Backend
	if last == here {
		return nil
	}
	if last.Choice, last.Free = here.Choice, here.Free; last != here && s.iteration > 0 {
		move := fmt.Sprintf("after iteration %d the run moved from %s to %s, so its last digits may differ from an unbroken run's", s.iteration, last, here)
		r.moves = append(r.moves, move)
		s.note("%s", move)
	}
	r.Backend = here
	return WriteJSON(r.Path(RecordFile), r.record())
}

func (b Backend) String() string { return fmt.Sprintf("%s (%s, %s)", b.Name, b.Device, b.Precision) }

// saveError marks the failure of a checkpoint, which is not worth a second try.
type saveError struct{ error }

func (e saveError) Unwrap() error { return e.error }

// search iterates until the method stops.
func (s *session) search(ctx context.Context) error {
	plot, stopPlotting, err := s.openBoard()
	if err != nil {
		return err
	}
	defer stopPlotting()
	if s.Began != nil {
		s.Began()
	}
	due := time.Now().Add(cmp.Or(s.CheckpointGap, checkpointGap))
	for !s.trainer.Done() {
		it, err := s.trainer.Step(ctx)
		if err != nil {
			return err
		}
		s.iteration = it.Iteration
		s.metrics.add(it)
		plot(it)
		if s.Progress != nil {
			s.Progress(it)
		}
		if start := time.Now(); !start.Before(due) {
			if err := s.save(); err != nil {
				return saveError{err}
			}
			gap := min(max(checkpointGap, gapPerSaveTime*time.Since(start)), longestCheckpointGap)
			due = time.Now().Add(cmp.Or(s.CheckpointGap, gap))
		}
	}
	return nil
}

// saves counts the runs of this process that are being saved.
var saves atomic.Int64

// Saving reports whether ending the process now would cut a checkpoint short.
func Saving() bool { return saves.Load() > 0 }

func (s *session) save() error {
	saves.Add(1)
	defer saves.Add(-1)
	if err := s.saveCheckpoint(); err != nil {
		return err
	}
	return s.savePolicy()
}

func (s *session) savePolicy() error {
	p, err := s.trainer.Policy()
	if err != nil {
		return err
	}
	return s.run.writePolicy(p)
}

// saveCheckpoint writes the metrics first, so that a checkpoint's rows are always on disk.
func (s *session) saveCheckpoint() error {
	if err := s.metrics.flush(); err != nil {
		return cannotWrite(s.metrics.path, err)
	}
	if s.saved == s.iteration {
		return nil
	}
	state, err := s.trainer.Checkpoint()
	if err != nil {
		return err
	}
	if err := s.run.writeCheckpoint(checkpoint{format, s.run.fingerprint(), s.iteration, s.metrics.written, state}); err != nil {
		return err
	}
	s.saved = s.iteration
	return nil
}

// conclude stores the result or, if the search ended in an error, the last good iterate.
func (s *session) conclude(ctx context.Context, err error) (*solver.Result, error) {
	var result *solver.Result
	if err == nil {
		result, err = s.finish(ctx)
	}
	if err == nil {
		return result, nil
	}
	if _, failed := errors.AsType[saveError](err); !failed {
		saveErr := s.save()
		if saveErr == nil {
			s.note("kept the policy of iteration %d, not certified, in %s", s.iteration, s.run.Path(PolicyFile))
			if s.run.Simulation != nil && ctx.Err() == nil {
				s.note("once the fault below is mended, go on with: %s", s.run.ResumeCommand())
			}
			return nil, err
		}
		s.note("%v", err)
		err = saveErr
	}
	return nil, fmt.Errorf("%w\nOnce that is mended, go on from iteration %d with: %s", err, max(s.saved, 0), s.run.ResumeCommand())
}

func (s *session) finish(ctx context.Context) (*solver.Result, error) {
	if err := s.saveCheckpoint(); err != nil {
		return nil, saveError{err}
	}
	result, err := s.trainer.Finish(ctx)
	if err == nil && s.run.Simulation != nil {
		result, err = s.calibrate(ctx, result)
	}
	if err == nil && s.run.moved == nil {
		result.Start, err = s.judgeStart(ctx, result)
	}
	if err != nil {
		return nil, err
	}
	for _, warning := range s.Warnings {
		result.Notes = append(result.Notes, "before training: "+warning)
	}
	result.Notes = append(result.Notes, s.run.moves...)
	if err := s.run.writeResult(result); err != nil {
		return nil, saveError{err}
	}
	os.Remove(s.run.Path(previousFile))
	return result, nil
}
