package reproduce

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/callmerge"
	"github.com/dpgpd/dpgpd/solver"
)

// curvePoints is the most that a curve has. Each is the mean of the iterations since the one before.
const curvePoints = 500

// quantities names what a curve follows.
var quantities = [...]string{"objective", "constraint", "multiplier"}

type point struct {
	iteration int
	values    [len(quantities)]float64
}

// training is one seed's.
type training struct {
	points []point
	result *solver.Result
}

type counter struct {
	done  atomic.Int64
	what  string
	watch Watcher
}

// trainSeeds trains seeds 0, 1, ... side by side, so that their backend calls go out as one. It
// returns the trainings that reached their end, and the errors of the rest.
func trainSeeds(ctx context.Context, problem *envs.Problem, on backend.Backend, settings solver.Settings, seeds int, c *counter) ([]training, error) {
	group, members := callmerge.New(on, callmerge.Brief), make([]backend.Backend, seeds)
	for i := range members {
		members[i] = group.Join()
	}
	trainings, failures := make([]training, seeds), make([]error, seeds)
	var running sync.WaitGroup
	for i, member := range members {
		own := settings
		own.Seed = new(uint64(i))
		running.Go(func() {
			defer member.Close()
			if err := trainings[i].run(ctx, problem, member, own, c); err != nil {
				failures[i] = fmt.Errorf("seed %d: %w", i, err)
			}
		})
	}
	running.Wait()
	return slices.DeleteFunc(trainings, func(t training) bool { return t.result == nil }), errors.Join(failures...)
}

func (t *training) run(ctx context.Context, problem *envs.Problem, on backend.Backend, settings solver.Settings, c *counter) error {
	trainer, err := solver.NewTrainer(problem, on, settings)
	if err != nil {
		return err
	}
	stride := (settings.Iterations + curvePoints - 1) / curvePoints
	for !trainer.Done() {
		p, count := point{}, 0
		for ; count < stride && !trainer.Done(); count++ {
			it, err := trainer.Step(ctx)
			if err != nil {
				return err
			}
			p.iteration = it.Iteration
			floats.Add(p.values[:], []float64{it.Objective, it.Constraints[0], it.Multipliers[0]})
		}
		floats.Scale(1/float64(count), p.values[:])
		t.points = append(t.points, p)
		c.watch(int(c.done.Add(int64(count))), c.what)
	}
	result, err := trainer.Finish(ctx)
	if err == nil && result.Diverged > 0 {
		return fmt.Errorf("%d episodes of the last policy became NaN or infinite", result.Diverged)
	}
	t.result = result
	return err
}

// Spread is a mean and a standard deviation over the seeds. The latter is 0 for one seed.
type Spread struct {
	Mean float64 `json:"mean"`
	SD   float64 `json:"sd"`
}

func spreadOf(trainings []training, value func(training) float64) Spread {
	values := make([]float64, len(trainings))
	for i, t := range trainings {
		values[i] = value(t)
	}
	if len(values) == 1 {
		return Spread{Mean: values[0]}
	}
	mean, sd := stat.MeanStdDev(values, nil)
	return Spread{mean, sd}
}

func (s Spread) String() string {
	if s.SD < 0.005 {
		return fmt.Sprintf("%.2f", s.Mean)
	}
	return fmt.Sprintf("%.2f ± %.2f", s.Mean, s.SD)
}

// curve is one method's course, over its seeds.
type curve struct {
	entry
	iterations []int
	series     [len(quantities)][]Spread
}

func newCurve(e entry, trainings []training) curve {
	c := curve{entry: e}
	longest := slices.MaxFunc(trainings, func(a, b training) int { return len(a.points) - len(b.points) })
	for i, p := range longest.points {
		c.iterations = append(c.iterations, p.iteration)
		for q := range quantities {
			// A seed that has converged stays where it ended.
			c.series[q] = append(c.series[q], spreadOf(trainings, func(t training) float64 { return t.points[min(i, len(t.points)-1)].values[q] }))
		}
	}
	return c
}
