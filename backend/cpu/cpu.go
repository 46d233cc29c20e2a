// Package cpu runs programs on the processor, in Go and its assembly alone.
//
// Lanes run in tiles, on one of several paths: "avx512", "avx2" and "neon" use vector instructions,
// and "plain" runs anywhere. The plain path in float64 is the oracle for every other backend.
package cpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/batch"
	"github.com/dpgpd/dpgpd/backend/cpu/internal/vm"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// Paths names the paths that this processor has, the fastest first.
func Paths() []string {
	var names []string
	for _, path := range vm.Paths() {
		names = append(names, path.Name)
	}
	return names
}

// Open returns the backend on a path, or on the fastest for "". The error for a path that this
// processor lacks matches engine.ErrUnavailable.
func Open(path string, options engine.Options) (engine.Backend, error) {
	index := slices.Index(Paths(), path)
	if path == "" {
		index = 0
	} else if index < 0 {
		return nil, fmt.Errorf("%w: this processor has no cpu path %q; it has %s", engine.ErrUnavailable, path, strings.Join(Paths(), ", "))
	}
	b := &backend{path: vm.Paths()[index], options: options, kernels: map[string]func() (engine.Kernel, error){}}
	if loaders[options.Precision] == nil {
		return nil, fmt.Errorf("unknown precision %q; choose %s or %s", options.Precision, engine.Float32, engine.Float64)
	}
	if options.Threads < 1 {
		return nil, fmt.Errorf("the cpu backend needs at least one thread, not %d", options.Threads)
	}
	return b, nil
}

var loaders = map[engine.Precision]func(p *engine.Program, path *vm.Path, threads int) (engine.Kernel, error){
	engine.Float32: batch.Load[float32], engine.Float64: batch.Load[float64],
}

type backend struct {
	path    *vm.Path
	options engine.Options

	mutex   sync.Mutex
	kernels map[string]func() (engine.Kernel, error) // by Key; nil once closed
}

func (b *backend) Info() engine.Info {
	return engine.Info{Name: "cpu", Device: b.path.Name, Precision: b.options.Precision, Threads: b.options.Threads, Chosen: b.options.Chosen}
}

func (b *backend) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if p.Key == "" {
		return nil, errors.New("the program is not sealed")
	}
	return b.loader(p)()
}

// mostWithPlan is the longest step whose kernel holds on to its graphs, which lets graph.Shared find them again.
// Those of a longer one would be most of a run's memory.
const mostWithPlan = 1 << 14

// loader returns the one function that compiles p, so that compiling holds no lock.
func (b *backend) loader(p *engine.Program) func() (engine.Kernel, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.kernels == nil {
		return func() (engine.Kernel, error) { return nil, errors.New("the cpu backend is closed") }
	}
	if b.kernels[p.Key] == nil {
		if p.Step.Size() > mostWithPlan {
			bare := *p
			p, bare.Plan = &bare, nil
		}
		load := loaders[cmp.Or(p.Precision, b.options.Precision)]
		b.kernels[p.Key] = sync.OnceValues(func() (engine.Kernel, error) { return load(p, b.path, b.options.Threads) })
	}
	return b.kernels[p.Key]
}

func (b *backend) Close() error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.kernels = nil
	return nil
}
