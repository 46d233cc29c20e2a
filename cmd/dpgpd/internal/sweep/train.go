package sweep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/compiler/callmerge"
	"github.com/dpgpd/dpgpd/solver"
)

const (
	// DefaultParallel is how many points train at once, and MaxParallel the most: each holds a
	// trainer's memory and an open file.
	DefaultParallel = 64
	MaxParallel     = 512
	// busyRetry is the time between tries of a point that another process is training.
	busyRetry = 250 * time.Millisecond
	// Points in a crowd advance slowly, so each saves less often than a run on its own: between
	// them they save once in savePace.
	crowd    = 12
	savePace = 250 * time.Millisecond
)

// Options adjust Train. The zero value works. The callbacks are called one at a time.
type Options struct {
	Shard Shard
	// Parallel is by default DefaultParallel, or 1 under a time limit, which points would
	// otherwise spend waiting for each other.
	Parallel int
	// CheckpointGap fixes the time between a point's checkpoints.
	CheckpointGap time.Duration
	// BackendChoice is the name that the backend was opened by, if that says more than its Info.
	BackendChoice string
	// TensorBoard is a folder for the curves, with one inside it for each point.
	TensorBoard string
	// Began is called with the number of the shard's points, and Progress as they advance.
	Began    func(points int)
	Progress func(Tally)
	// Note receives remarks for the user.
	Note func(string)
}

// Tally counts what has become of a shard's points. Iterations are this process's.
type Tally struct {
	Points, Finished, Failed int
	Iterations               int
}

// session is one process's part of a sweep.
type session struct {
	Options
	plan  *Plan
	dir   string
	group *callmerge.Group

	mutex sync.Mutex
	tally Tally
}

// Train finishes the shard's points in dir. A point's failure is counted and stored, and is no error.
func (p *Plan) Train(ctx context.Context, dir string, options Options) (Tally, error) {
	if err := p.claim(ctx, dir, options.Shard.Count); err != nil {
		return Tally{}, err
	}
	s := &session{Options: options, plan: p, dir: dir, group: callmerge.New(p.backend, callmerge.Brief)}
	var todo []point
	for position, pt := range p.points() {
		if s.Shard.holds(position) {
			todo = append(todo, pt)
		}
	}
	if s.tally.Points = len(todo); s.Began != nil {
		s.Began(len(todo))
	}
	s.fillDefaults()
	if todo = s.pass(ctx, todo); len(todo) > 0 && ctx.Err() == nil {
		s.note("waiting for another process, which is training %d of the points", len(todo))
	}
	for len(todo) > 0 {
		select {
		case <-ctx.Done():
			return s.tally, ctx.Err()
		case <-time.After(busyRetry):
			todo = s.pass(ctx, todo)
		}
	}
	return s.tally, nil
}

func (s *session) fillDefaults() {
	if s.Parallel == 0 {
		if s.Parallel = DefaultParallel; s.plan.timed {
			s.Parallel = 1
		}
	}
	if together := min(s.Parallel, s.tally.Points); s.CheckpointGap == 0 && together > crowd {
		s.CheckpointGap = time.Duration(together) * savePace
	}
}

// pass tries each point once, and returns those that were interrupted or in another's hands.
func (s *session) pass(ctx context.Context, points []point) (left []point) {
	queue := make(chan point, len(points))
	for _, pt := range points {
		queue <- pt
	}
	close(queue)
	var workers sync.WaitGroup
	for range min(s.Parallel, len(points)) {
		on := s.group.Join()
		workers.Go(func() {
			defer on.Close()
			for pt := range queue {
				if ctx.Err() != nil || !s.settle(ctx, on, pt) {
					s.mutex.Lock()
					left = append(left, pt)
					s.mutex.Unlock()
				}
			}
		})
	}
	workers.Wait()
	return left
}

// settle takes a point to its result or its failure, if it can.
func (s *session) settle(ctx context.Context, on backend.Backend, pt point) bool {
	dir := filepath.Join(s.dir, PointsFolder, pt.name)
	if run.StateOf(dir) == run.Locked {
		return false
	}
	os.Remove(dir + errorSuffix)
	switch err := s.train(ctx, on, pt, dir); {
	case err == nil:
		s.count(func(t *Tally) { t.Finished++ })
	case errors.Is(err, run.ErrLocked), ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return false
	default:
		s.note("%s failed: %v", pt.name, err)
		_ = atomicfile.WriteBytes(dir+errorSuffix, fmt.Appendln(nil, err)) // on a full disk, the note has to do
		s.count(func(t *Tally) { t.Failed++ })
	}
	return true
}

func (s *session) train(ctx context.Context, on backend.Backend, pt point, dir string) error {
	from, settings, err := s.plan.inputs(pt.cell)
	if err != nil {
		return err
	}
	settings.Seed = &pt.seed
	r, err := run.Ensure(dir, from, settings)
	if err != nil && run.StateOf(dir) != run.Absent {
		r, err = run.Ensure(dir, from, settings) // another process may have made it in between
	}
	if err != nil {
		return err
	}
	board := s.TensorBoard
	if board != "" {
		board = filepath.Join(board, pt.name)
	}
	_, err = r.Train(ctx, on, run.Options{
		BackendChoice: s.BackendChoice, CheckpointGap: s.CheckpointGap, NoReport: true, TensorBoard: board,
		Progress: func(solver.Iterate) { s.count(func(t *Tally) { t.Iterations++ }) },
	})
	return err
}

func (s *session) count(change func(*Tally)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if change(&s.tally); s.Progress != nil {
		s.Progress(s.tally)
	}
}

func (s *session) note(format string, args ...any) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.Note != nil {
		s.Note(fmt.Sprintf(format, args...))
	}
}
