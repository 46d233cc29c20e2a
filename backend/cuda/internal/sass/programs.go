//go:build gpu

package main

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lift"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver"
)

var errFound = errors.New("the wanted program has been loaded")

// recorder notes the programs that a method loads, in the form that the cuda backend compiles.
type recorder struct {
	backend.Backend
	wanted func(*engine.Program) bool

	mutex    sync.Mutex
	programs []*engine.Program
}

func (r *recorder) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	general, _, err := lift.Program(p)
	if err != nil {
		return nil, err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if !slices.ContainsFunc(r.programs, func(seen *engine.Program) bool { return seen.Key == general.Key }) {
		r.programs = append(r.programs, general)
	}
	if r.wanted != nil && r.wanted(general) {
		return nil, errFound
	}
	kernel, err := r.Backend.Load(ctx, p)
	return updateChecker{kernel}, err
}

// updateChecker checks each update that it has not seen.
type updateChecker struct{ engine.Kernel }

var checkedUpdates sync.Map

func (c updateChecker) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	for _, task := range tasks {
		if task.Descent == nil {
			continue
		}
		if _, seen := checkedUpdates.LoadOrStore(task.Descent.Key, true); !seen {
			if err := checkUpdate(task.Descent.Update); err != nil {
				return nil, err
			}
		}
	}
	return c.Kernel.Run(ctx, tasks)
}

// programsOf trains on the CPU, to the end or until a wanted program comes. With no method, it takes the plain rollout.
func programsOf(ctx context.Context, problem *envs.Problem, settings solver.Settings, wanted func(*engine.Program) bool) ([]*engine.Program, error) {
	cpu, err := backend.Open("cpu", backend.Options{})
	if err != nil {
		return nil, err
	}
	defer cpu.Close()
	on := &recorder{Backend: cpu, wanted: wanted}
	if settings.Method != "" {
		settings.Episodes = 256
		if _, err = solver.Train(ctx, problem, on, settings); errors.Is(err, errFound) {
			err = nil
		}
		return on.programs, err
	}
	basis, err := features.New(model.Of(problem), "")
	if err == nil {
		_, err = rollout.Load(ctx, on, rollout.New(model.Of(problem), basis).Returns())
	}
	return on.programs, err
}
