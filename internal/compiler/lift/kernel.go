package lift

import (
	"context"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// Kernel runs a program on the kernel of its general form.
type Kernel struct {
	// Original is the program that was asked for. General and Constants are what Program made of it.
	Original, General *engine.Program
	Constants         []float64
	// Shared is General's kernel.
	Shared engine.Kernel
}

// Run gives each task the constants.
func (k Kernel) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	if err := k.Original.Check(tasks); err != nil {
		return nil, err
	}
	tasks = slices.Clone(tasks)
	for i := range tasks {
		tasks[i].Params = slices.Concat(tasks[i].Params, k.Constants)
	}
	results, err := k.Shared.Run(ctx, tasks)
	for i := range results {
		if r := &results[i]; r.Gradient != nil {
			r.Gradient = slices.Clip(r.Gradient[:k.Original.Params()])
		}
	}
	return results, err
}
