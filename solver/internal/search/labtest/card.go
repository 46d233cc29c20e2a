package labtest

import (
	"context"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// Card makes a backend pass for a GPU, and shows Watch the tasks of each call.
type Card struct {
	engine.Backend
	Watch func([]engine.Task)
}

// Info implements engine.Backend.
func (c Card) Info() engine.Info {
	info := c.Backend.Info()
	info.Name = "cuda"
	return info
}

// Load implements engine.Backend.
func (c Card) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	kernel, err := c.Backend.Load(ctx, p)
	return watched{kernel, c.Watch}, err
}

type watched struct {
	kernel engine.Kernel
	watch  func([]engine.Task)
}

func (w watched) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	w.watch(tasks)
	return w.kernel.Run(ctx, tasks)
}
