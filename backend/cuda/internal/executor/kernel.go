//go:build gpu

package executor

import (
	"context"
	"fmt"
	"sync"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/batch"
	"github.com/dpgpd/dpgpd/backend/cuda/internal/driver"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

type kernel struct {
	backend       *Backend
	program       *engine.Program
	precision     engine.Precision
	shape         *batch.Shape
	limits        batch.Limits
	rollout, sums *module
	tables        int // their address on the card, once rollout is ready
}

var batches = sync.Pool{New: func() any { return new(batch.Batch) }}

// Run fills and merges each batch on the caller's goroutine, while the card serves other callers.
func (k *kernel) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	if err := k.program.Check(tasks); err != nil {
		return nil, err
	}
	if err := k.backend.worker.refuse(ctx); err != nil || len(tasks) == 0 {
		return nil, err
	}
	results, err := k.shape.InJobs(tasks, func(job *batch.Job) error { return k.runJob(ctx, job) })
	if err != nil {
		return nil, fmt.Errorf("running on %s: %w", k.backend.info.Device, err)
	}
	return results, nil
}

func (k *kernel) runJob(ctx context.Context, job *batch.Job) (err error) {
	b := batches.Get().(*batch.Batch)
	for !job.Taken() {
		b.Take(job, k.limits)
		if u := job.Update(); u != nil {
			err = k.descend(ctx, u, b)
		} else if err = k.backend.worker.do(ctx, func(stream *driver.Stream) error { return k.run(ctx, stream, b) }); err == nil {
			b.Merge()
		}
		if err != nil {
			return err // the batch is not used again, since a cancelled call may still be writing to it
		}
	}
	batches.Put(b)
	return nil
}

// run usually waits for the card once. Some turns are known only from the sums; if the launches
// did not cover them, more launches resume the lanes and the sums are taken again.
func (k *kernel) run(ctx context.Context, stream *driver.Stream, b *batch.Batch) error {
	if err := stream.Reserve(b.ArenaSize); err != nil {
		return err
	}
	if err := stream.Upload(b.Input, 0); err != nil {
		return err
	}
	for first, turns := 0, b.KnownTurns(); first < turns; first += b.Stride() {
		if err := k.backend.worker.refuse(ctx); err != nil {
			return err
		}
		if err := k.rollout.launch(stream, b.Rollout(first, k.tables)); err != nil {
			return err
		}
		if first+b.Stride() < turns {
			if err := stream.Wait(); err != nil {
				return err
			}
			continue
		}
		if err := k.sums.launch(stream, b.Sums()...); err != nil {
			return err
		}
		if err := stream.Download(b.Output, b.OutputAt); err != nil {
			return err
		}
		turns = b.Turns()
	}
	return nil
}
