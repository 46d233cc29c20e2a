//go:build gpu

// Package executor is the cuda backend proper. Callers on any goroutine queue their work for the
// threads that drive the card.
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
	"github.com/dpgpd/dpgpd/internal/compiler/lift"
	"github.com/dpgpd/dpgpd/kernels"
)

var errClosed = errors.New("the cuda backend is closed")

// Backend is an open GPU.
type Backend struct {
	info     engine.Info
	compiler *nvrtc.Compiler
	card     *driver.Card
	worker   *worker
	// compiling has a slot for each thread: a sweep may ask for many large programs at once.
	compiling chan struct{}
	loading   stopwatch
	// tables holds the address of each run of tables, by their digests, so that kernels share them.
	tables   map[identity]int
	tablesMu sync.Mutex

	mu      sync.Mutex
	sums    map[engine.Precision]*module
	kernels map[identity]*kernel
	updates map[identity]*module
}

type identity struct {
	key       string
	precision engine.Precision
}

// Start takes the card.
func Start(card *driver.Card, compiler *nvrtc.Compiler, options engine.Options) (*Backend, error) {
	worker, err := startWorker(card)
	if err != nil {
		return nil, err
	}
	return &Backend{
		info:     engine.Info{Name: "cuda", Device: card.Name, Precision: options.Precision, Threads: options.Threads, Chosen: options.Chosen},
		compiler: compiler, card: card, worker: worker, compiling: make(chan struct{}, options.Threads),
		tables: map[identity]int{}, sums: map[engine.Precision]*module{}, kernels: map[identity]*kernel{}, updates: map[identity]*module{},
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
func (b *Backend) Info() engine.Info {
	info := b.info
	info.Compiling = b.loading.count(0)
	return info
}

// Close waits for the launches in flight, and fails the calls that remain.
func (b *Backend) Close() error { return b.worker.stop() }

// Load returns the program's kernel. NVRTC cannot be interrupted, so a compile outlives a
// cancelled Load, and serves the next. Loads from several goroutines compile side by side, and
// programs that differ only in their numbers compile once.
func (b *Backend) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	if err := b.worker.refuse(ctx); err != nil {
		return nil, err
	}
	general, constants, err := lift.Program(p)
	if err != nil {
		return nil, err
	}
	k := b.kernelOf(general)
	for _, m := range []*module{k.rollout, k.sums} {
		if _, err := await(ctx, b.worker, m.ready); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(k.rollout.err, k.sums.err); err != nil {
		return nil, fmt.Errorf("loading a kernel on %s: %w", b.info.Device, err)
	}
	return lift.Kernel{Original: p, General: general, Constants: constants, Shared: k}, nil
}

func (b *Backend) kernelOf(p *engine.Program) *kernel {
	b.mu.Lock()
	defer b.mu.Unlock()
	precision := cmp.Or(p.Precision, b.info.Precision)
	if k := b.kernels[identity{p.Key, precision}]; k != nil && !k.rollout.failed() && !k.sums.failed() {
		return k
	}
	if sums := b.sums[precision]; sums == nil || sums.failed() {
		b.sums[precision] = b.load(func() string { return kernels.Sums(precision) }, batch.SumKernels, nil)
	}
	layout := kernels.NewLayout(p, precision, b.card.SharedMemory)
	k := &kernel{backend: b, program: p, precision: precision, shape: batch.NewShape(layout), limits: limitsOf(b.card, precision), sums: b.sums[precision]}
	k.rollout = b.load(layout.Source, batch.RolloutKernels, func(card *driver.Context, m *module) (err error) {
		if k.tables, err = b.keepTables(card, layout, k.shape); err != nil {
			return err
		}
		return card.AllowShared(m.functions["rollout"], layout.SharedBytes)
	})
	b.kernels[identity{p.Key, precision}] = k
	return k
}

func (b *Backend) keepTables(card *driver.Context, layout *kernels.Layout, shape *batch.Shape) (int, error) {
	id := identity{precision: layout.Precision}
	for _, table := range layout.Tables {
		id.key += string(table.Digest[:])
	}
	b.tablesMu.Lock()
	defer b.tablesMu.Unlock()
	if address, kept := b.tables[id]; kept || id.key == "" {
		return address, nil
	}
	address, err := card.Keep(shape.Tables())
	if err == nil {
		b.tables[id] = address
	}
	return address, err
}
