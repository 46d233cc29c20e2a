//go:build gpu

// Package executor is the cuda backend proper. Callers on any goroutine queue their work for the
// one thread that owns the card.
package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/batch"
	"github.com/dpgpd/dpgpd/backend/cuda/internal/driver"
	"github.com/dpgpd/dpgpd/backend/cuda/internal/nvrtc"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/kernels"
)

var errClosed = errors.New("the cuda backend is closed")

// Backend is an open GPU.
type Backend struct {
	info     engine.Info
	compiler *nvrtc.Compiler
	worker   *worker
	// compiling has a slot for each thread: a sweep may ask for many large programs at once.
	compiling chan struct{}

	mu      sync.Mutex
	sums    *module
	kernels map[string]*kernel
}

// Start takes the card.
func Start(card *driver.Card, compiler *nvrtc.Compiler, options engine.Options) (*Backend, error) {
	worker, err := startWorker(card, limitsOf(card, options.Precision))
	if err != nil {
		return nil, err
	}
	return &Backend{
		info:     engine.Info{Name: "cuda", Device: card.Name, Precision: options.Precision, Threads: options.Threads},
		compiler: compiler, worker: worker, compiling: make(chan struct{}, options.Threads), kernels: map[string]*kernel{},
	}, nil
}

// limitsOf keeps a launch short enough for cancellation, and for a display's watchdog.
func limitsOf(card *driver.Card, precision engine.Precision) batch.Limits {
	const (
		launchesPerSecond = 32
		lanesPerCycle     = 64 // on one multiprocessor; many have 128
		lanesToFill       = 256
	)
	work := card.Multiprocessors * lanesPerCycle * (card.Hertz / launchesPerSecond)
	if precision == engine.Float64 {
		work /= max(card.Float64Slowdown, 1)
	}
	return batch.Limits{Bytes: min(card.Memory/8, 1<<30), Work: work, FullLanes: card.Multiprocessors * lanesToFill}
}

// Info names the card.
func (b *Backend) Info() engine.Info { return b.info }

// Close waits for the launch in flight, and fails the calls that remain.
func (b *Backend) Close() error { return b.worker.stop() }

// Load returns the program's kernel. NVRTC cannot be interrupted, so a compile outlives a
// cancelled Load, and serves the next.
func (b *Backend) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	if err := b.worker.refuse(ctx); err != nil {
		return nil, err
	}
	k := b.kernelOf(p)
	for _, m := range []*module{k.rollout, k.sums} {
		if _, err := await(ctx, b.worker, m.ready); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(k.rollout.err, k.sums.err); err != nil {
		return nil, fmt.Errorf("loading a kernel on %s: %w", b.info.Device, err)
	}
	return k, nil
}

func (b *Backend) kernelOf(p *engine.Program) *kernel {
	b.mu.Lock()
	defer b.mu.Unlock()
	if k := b.kernels[p.Key]; k != nil && !k.rollout.failed() && !k.sums.failed() {
		return k
	}
	// Printing a large program is slow too, so it happens where the caller need not wait.
	sources := sync.OnceValues(func() (string, string) { return kernels.CUDA(p, b.info.Precision) })
	rollout := func() string { source, _ := sources(); return source }
	sums := func() string { _, source := sources(); return source }
	if b.sums == nil || b.sums.failed() {
		b.sums = b.load(sums, "moments", "products", "totals")
	}
	k := &kernel{b, p, batch.NewShape(p, b.info.Precision), b.load(rollout, "rollout"), b.sums}
	b.kernels[p.Key] = k
	return k
}

// module is a source on its way to the card. Its other fields are set before ready is closed.
type module struct {
	ready     chan struct{}
	functions map[string]driver.Function
	err       error
}

func (b *Backend) load(write func() string, names ...string) *module {
	m := &module{ready: make(chan struct{})}
	go func() {
		select {
		case b.compiling <- struct{}{}:
		case <-b.worker.closing:
			return
		}
		source := write()
		image, err := b.compiler.Cached(source)
		<-b.compiling
		// This fails only once the backend is closed, which every waiter sees for itself.
		_ = b.worker.submit(context.Background(), func() {
			if m.err = err; err == nil {
				m.functions, m.err = b.worker.card.Load(image, source, names...)
			}
			close(m.ready)
		})
	}()
	return m
}

func (m *module) failed() bool {
	select {
	case <-m.ready:
		return m.err != nil
	default:
		return false
	}
}

type kernel struct {
	backend       *Backend
	program       *engine.Program
	shape         *batch.Shape
	rollout, sums *module
}

func (k *kernel) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	w := k.backend.worker
	if err := k.program.Check(tasks); err != nil {
		return nil, err
	}
	if err := w.refuse(ctx); err != nil || len(tasks) == 0 {
		return nil, err
	}
	c := &call{ctx, k, k.shape.NewJob(tasks), make(chan error, 1)}
	if err := w.submit(ctx, func() { w.queue = append(w.queue, c) }); err != nil {
		return nil, err
	}
	failure, err := await(ctx, w, c.done)
	if err != nil {
		return nil, err
	}
	if failure != nil {
		return nil, fmt.Errorf("running on %s: %w", k.backend.info.Device, failure)
	}
	return c.job.Results(), nil
}
