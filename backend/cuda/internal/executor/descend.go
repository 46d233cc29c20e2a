//go:build gpu

package executor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/batch"
	"github.com/dpgpd/dpgpd/backend/cuda/internal/driver"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/kernels"
)

// updateOf returns the module that runs an update, once it is on the card.
func (k *kernel) updateOf(ctx context.Context, u *engine.Update) (*module, error) {
	b, id := k.backend, identity{u.Key, k.precision}
	b.mu.Lock()
	m := b.updates[id]
	if m == nil || m.failed() {
		m = b.load(func() string { return kernels.Update(u, k.precision) }, batch.UpdateKernels, nil)
		b.updates[id] = m
	}
	b.mu.Unlock()
	if _, err := await(ctx, b.worker, m.ready); err != nil {
		return nil, err
	}
	if m.err != nil {
		return nil, fmt.Errorf("loading an update: %w", m.err)
	}
	return m, nil
}

// descend runs a batch of descents to their ends.
func (k *kernel) descend(ctx context.Context, u *engine.Update, b *batch.Batch) error {
	update, err := k.updateOf(ctx, u)
	if err != nil {
		return err
	}
	d := b.Descents()
	err = k.backend.worker.do(ctx, func(stream *driver.Stream) error {
		if err := stream.Reserve(d.At + len(d.Input)); err != nil {
			return err
		}
		if err := cmp.Or(stream.Upload(b.Input, 0), stream.Upload(d.Input, d.At)); err != nil {
			return err
		}
		for launch, wait := range d.Launches(k.tables) {
			from := k.rollout
			if launch.Kernel == "update" {
				from = update
			}
			err := from.launch(stream, launch)
			if err == nil && wait {
				err = cmp.Or(stream.Wait(), k.backend.worker.refuse(ctx))
			}
			if err != nil {
				return err
			}
		}
		return stream.Download(d.Memories(), d.MemoriesAt)
	})
	if err == nil {
		d.Merge()
	}
	return err
}
