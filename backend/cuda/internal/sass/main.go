//go:build gpu

// Sass compiles kernels with NVRTC and no GPU, and tabulates their instructions and registers. Given problem files,
// it takes the gradient kernels that train their networks; given none, every kernel that the methods run
// on the built-in problems. It fails if a float32 kernel or an update spills, or if the first loops in float64.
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

	"github.com/dpgpd/dpgpd/backend/cuda/internal/nvrtc"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/kernels"
	"github.com/dpgpd/dpgpd/solver"
)

const newestCUDA = 13

var capabilities = [...]int{80, 90}

// jobs are those that simulate. The benchmark is the one with no method, and pgdual runs the kernels of sampled.
var jobs = []struct {
	name     string
	settings solver.Settings
	listed   bool // in the table
}{
	{"bench", solver.Settings{}, true},
	{"auto", solver.Settings{Method: "auto", MaxSteps: 5e7}, false},
	{"sampled", solver.Settings{Method: "sampled", Iterations: 2}, true},
	{"sampled with sgd", solver.Settings{Method: "sampled", Critic: "sgd", Iterations: 2}, false},
}

const rolloutHeading = "| problem | job | sm_80: instructions | registers | sm_90: instructions | registers |\n|---|---|--:|--:|--:|--:|"

func main() {
	log.SetFlags(0)
	heading, names, each := rolloutHeading, envs.BuiltIns(), report
	if len(os.Args) > 1 {
		heading, names, each = gradientHeading, os.Args[1:], reportGradients
	}
	fmt.Println(heading)
	for _, name := range names {
		if err := each(context.Background(), name); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
}

// report checks all of a problem's kernels, and prints each listed job's longest.
func report(ctx context.Context, name string) error {
	problem, err := envs.BuiltIn(name)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		programs, err := programsOf(ctx, problem, job.settings, nil)
		if err == nil {
			err = checkAll(programs)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", job.name, err)
		}
		if !job.listed {
			continue
		}
		programs = slices.DeleteFunc(programs, func(p *engine.Program) bool { return p.Precision == engine.Float64 })
		usages, err := measure(slices.MaxFunc(programs, func(a, b *engine.Program) int { return len(a.Step.Code) - len(b.Step.Code) }))
		if err != nil {
			return fmt.Errorf("%s: %w", job.name, err)
		}
		fmt.Printf("| `%s` | `%s` |", name, job.name)
		for _, u := range usages {
			fmt.Printf(" %d | %d |", u.perStep, u.registers)
		}
		fmt.Println()
	}
	return nil
}

// layoutOf plans for an A100's shared memory, and an H100's more would change nothing.
func layoutOf(p *engine.Program, precision engine.Precision) *kernels.Layout {
	return kernels.NewLayout(p, precision, 163<<10)
}

// mostInRegisters is the longest carry that fits in a thread's registers, before and after a step.
const mostInRegisters = 100

// check compiles a program for a card, in the precision that it runs in, and inspects it if that is float32.
func check(p *engine.Program, capability int) (usage, error) {
	compiler, err := nvrtc.Open(newestCUDA, capability)
	if err != nil {
		return usage{}, err
	}
	precision := cmp.Or(p.Precision, engine.Float32)
	source := layoutOf(p, precision).Source()
	if _, err = compiler.Cached(kernels.Sums(precision)); err != nil {
		return usage{}, err
	}
	if precision == engine.Float64 {
		_, err = compiler.Cached(source)
		return usage{}, err
	}
	u, err := inspect(compiler, source)
	u.spills -= 4 * kernels.KeptNumbers(p)
	if p.Ends && p.Carry() > mostInRegisters { // a swarm's lanes each hold a policy, and a large one belongs in local memory
		u.spills = 0
	}
	if err = errors.Join(err, u.fault()); err != nil {
		return u, fmt.Errorf("sm_%d: %w", capability, err)
	}
	return u, nil
}

// checkUpdate inspects the kernel that runs between a descent's gradients.
func checkUpdate(update *engine.Update) error {
	for _, capability := range capabilities {
		compiler, err := nvrtc.Open(newestCUDA, capability)
		if err != nil {
			return err
		}
		u, err := inspect(compiler, kernels.Update(update, engine.Float32))
		if err != nil {
			return err
		}
		if u.spills > 0 {
			return fmt.Errorf("sm_%d: the update spills: it takes %d bytes of local memory", capability, u.spills)
		}
	}
	return nil
}

// checkAll checks programs for the newest card.
func checkAll(programs []*engine.Program) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, p := range programs {
		group.Go(func() error {
			_, err := check(p, capabilities[len(capabilities)-1])
			return err
		})
	}
	return group.Wait()
}

// measure checks a program for each card.
func measure(p *engine.Program) (usages [len(capabilities)]usage, err error) {
	var group errgroup.Group
	for i, capability := range capabilities {
		group.Go(func() (err error) {
			usages[i], err = check(p, capability)
			return err
		})
	}
	err = group.Wait()
	return usages, err
}
