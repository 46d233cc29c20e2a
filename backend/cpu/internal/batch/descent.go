package batch

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/update"
)

// descendAll runs the tasks of a call that has descents side by side.
func (k *kernel[T]) descendAll(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	results := make([]engine.Result, len(tasks))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(k.threads)
	for i, task := range tasks {
		group.Go(func() (err error) {
			results[i], err = k.descend(ctx, task)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}

func (k *kernel[T]) descend(ctx context.Context, task engine.Task) (engine.Result, error) {
	c := k.newCall(ctx, []engine.Task{task})
	defer k.rounds.Put(c.round)
	if task.Descent == nil {
		err := c.run()
		return c.results[0], err
	}
	machine, err := k.updates.Machine(task.Descent.Update)
	if err != nil {
		return engine.Result{}, err
	}
	return update.Descend(ctx, task, machine, func(next engine.Task) (*engine.Result, error) {
		r := &c.results[0]
		c.tasks[0], r.Steps, r.Lost = next, 0, 0
		clear(r.Gradient)
		clear(r.Notes)
		clear(c.totals)
		return r, c.run()
	})
}
