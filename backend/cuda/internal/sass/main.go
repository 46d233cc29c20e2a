//go:build gpu

// Sass compiles kernels with NVRTC and no GPU, and prints a table of docs/gpu.md. Given problem files,
// it takes their gradient kernels; given none, every kernel that the methods run on the built-in
// problems. It fails if a float32 kernel spills or loops in float64.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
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
	listed   bool // in the table
}{
	{"bench", solver.Settings{}, true},
	{"auto", solver.Settings{Method: "auto", Iterations: 45, MaxSteps: 1e8}, false},
	{"sampled", solver.Settings{Method: "sampled"}, true},
	{"sampled with sgd", solver.Settings{Method: "sampled", Critic: "sgd"}, false},
	{"pgdual", solver.Settings{Method: "pgdual", Eta: 1e-4}, false},
}

const rolloutHeading = "| problem | job | sm_80: instructions | registers | sm_90: instructions | registers |\n|---|---|--:|--:|--:|--:|"

func main() {
	log.SetFlags(0)
	heading, names, each := rolloutHeading, envs.BuiltIns(), func(name string) error { return report(context.Background(), name) }
	if len(os.Args) > 1 {
		heading, names, each = gradientHeading, os.Args[1:], reportGradients
	}
	fmt.Println(heading)
	for _, name := range names {
		if err := each(name); err != nil {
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
				if seen[p.Key], err = check(p, engine.Float32, engine.Float64); err != nil {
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

// layoutOf plans for an A100's shared memory, and an H100's more would change nothing.
func layoutOf(p *engine.Program, precision engine.Precision) *kernels.Layout {
	return kernels.NewLayout(p, precision, 163<<10)
}

// check compiles a program for each card, and inspects it in float32.
func check(p *engine.Program, precisions ...engine.Precision) (usages [len(capabilities)]usage, err error) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, capability := range capabilities {
		group.Go(func() error {
			compiler, err := nvrtc.Open(newestCUDA, capability)
			if err != nil {
				return err
			}
			for _, precision := range precisions {
				_, failure := compiler.Cached(kernels.Sums(precision))
				err = errors.Join(err, failure)
				if source := layoutOf(p, precision).Source(); precision == engine.Float32 {
					usages[i], failure = inspect(compiler, source)
				} else {
					_, failure = compiler.Cached(source)
				}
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
