// Package tape runs a program's graphs on gorgonia's own machine, op by op, on one thread.
//
// It uses none of the compiler, so it is the check on the compiler and the baseline for its speed.
// For the same reason it keeps IEEE arithmetic where the compiler does not (here 0 × NaN is NaN), and
// takes its gradients from gorgonia.Grad.
package tape

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// Open returns the backend. It ignores options.Threads.
func Open(options engine.Options) (engine.Backend, error) {
	b := &backend{precision: options.Precision, chosen: options.Chosen, kernels: map[string]engine.Kernel{}}
	if kernelMakers[options.Precision] == nil {
		return nil, fmt.Errorf("the tape backend has no precision %q", options.Precision)
	}
	return b, nil
}

var kernelMakers = map[engine.Precision]func(*engine.Program) engine.Kernel{engine.Float32: newKernel[float32], engine.Float64: newKernel[float64]}

type backend struct {
	precision engine.Precision
	chosen    bool

	mutex   sync.Mutex
	kernels map[string]engine.Kernel // by Key; nil once closed
}

func (b *backend) Info() engine.Info {
	return engine.Info{Name: "tape", Device: "gorgonia", Precision: b.precision, Threads: 1, Chosen: b.chosen}
}

func (b *backend) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch {
	case b.kernels == nil:
		return nil, errors.New("the tape backend is closed")
	case p.Key == "" || p.Plan == nil:
		return nil, errors.New("the tape backend needs a sealed program with its graphs")
	case b.kernels[p.Key] == nil:
		b.kernels[p.Key] = kernelMakers[cmp.Or(p.Precision, b.precision)](p)
	}
	return b.kernels[p.Key], ctx.Err()
}

func (b *backend) Close() error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.kernels = nil
	return nil
}
