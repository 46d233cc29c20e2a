//go:build gpu

// Sass compiles every kernel that the methods run on the built-in problems, with NVRTC and no GPU.
// It prints the table of docs/gpu.md, and fails if a float32 rollout spills or loops in float64.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/backend/cuda/internal/nvrtc"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/kernels"
	"github.com/dpgpd/dpgpd/solver"
)

const newestCUDA = 13

var capabilities = [...]int{80, 90}

// jobs are those that simulate. The benchmark is the one with no method.
var jobs = []struct {
	name     string
	settings solver.Settings
	listed   bool // the others' steps hardly differ from sampled's
}{
	{"bench", solver.Settings{}, true},
	{"auto", solver.Settings{Method: "auto", Iterations: 45, MaxSteps: 1e8}, true}, // far enough to reach its critic
	{"sampled", solver.Settings{Method: "sampled"}, true},
	{"sampled with sgd", solver.Settings{Method: "sampled", Critic: "sgd"}, false},
	{"pgdual", solver.Settings{Method: "pgdual", Eta: 1e-4}, false},
}

func main() {
	log.SetFlags(0)
	fmt.Println("| problem | job | sm_80: instructions | registers | sm_90: instructions | registers |\n|---|---|--:|--:|--:|--:|")
	for _, name := range envs.BuiltIns() {
		if err := report(context.Background(), name); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
}

// report checks all of a problem's kernels, and prints each job's longest.
func report(ctx context.Context, name string) error {
	seen := map[string][len(capabilities)]usage{}
	for _, job := range jobs {
		programs, err := programsOf(ctx, name, job.settings)
		if err != nil {
			return fmt.Errorf("%s: %w", job.name, err)
		}
		for _, p := range programs {
			if _, ok := seen[p.Key]; !ok {
				if seen[p.Key], err = check(p); err != nil {
					return fmt.Errorf("%s: %w", job.name, err)
				}
			}
		}
		if !job.listed {
			continue
		}
		longest := slices.MaxFunc(programs, func(a, b *engine.Program) int { return len(a.Step.Code) - len(b.Step.Code) })
		fmt.Printf("| `%s` | `%s` |", name, job.name)
		for _, u := range seen[longest.Key] {
			fmt.Printf(" %d | %d |", u.perStep, u.registers)
		}
		fmt.Println()
	}
	return nil
}

// recorder notes the programs that a method loads.
type recorder struct {
	backend.Backend
	programs []*engine.Program
}

func (r *recorder) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	r.programs = append(r.programs, p)
	return r.Backend.Load(ctx, p)
}

func programsOf(ctx context.Context, name string, settings solver.Settings) ([]*engine.Program, error) {
	problem, err := envs.BuiltIn(name)
	if err != nil {
		return nil, err
	}
	cpu, err := backend.Open("cpu", backend.Options{})
	if err != nil {
		return nil, err
	}
	defer cpu.Close()
	on := &recorder{Backend: cpu}
	if settings.Method != "" {
		settings.Iterations, settings.Episodes = cmp.Or(settings.Iterations, 2), 256
		_, err = solver.Train(ctx, problem, on, settings)
		return on.programs, err
	}
	basis, err := features.New(model.Of(problem), "")
	if err == nil {
		_, err = rollout.Load(ctx, on, rollout.New(model.Of(problem), basis).Returns())
	}
	return on.programs, err
}

// check compiles a program for each card, in both precisions.
func check(p *engine.Program) (usages [len(capabilities)]usage, err error) {
	single, singleSums := kernels.NewLayout(p, engine.Float32, 163<<10).Source(), kernels.Sums(engine.Float32)
	double, doubleSums := kernels.NewLayout(p, engine.Float64, 163<<10).Source(), kernels.Sums(engine.Float64)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, capability := range capabilities {
		group.Go(func() error {
			compiler, err := nvrtc.Open(newestCUDA, capability)
			if err != nil {
				return err
			}
			usages[i], err = inspect(compiler, single)
			for _, source := range []string{double, singleSums, doubleSums} {
				_, failure := compiler.Cached(source)
				err = errors.Join(err, failure)
			}
			if err = errors.Join(err, usages[i].fault()); err != nil {
				return fmt.Errorf("sm_%d: %w", capability, err)
			}
			return nil
		})
	}
	return usages, group.Wait()
}
