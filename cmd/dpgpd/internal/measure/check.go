package measure

import (
	"context"
	"fmt"
	"math"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver"
)

// The share by which a result may differ from the oracle's.
var tolerances = map[engine.Precision]float64{engine.Float32: 1e-3, engine.Float64: 1e-8}

// check compares a backend's rows with the oracle's. A chaotic plant or a jump makes some rows
// differ on any backend, so the oracle's own code in float32 shows how many may.
func check(on backend.Backend, rows func(backend.Backend) ([][]float64, error)) error {
	got, err := rows(on)
	if err != nil {
		return err
	}
	var oracle [2][][]float64
	for i, precision := range []string{"f64", "f32"} {
		plain, err := backend.Open("cpu:plain", backend.Options{Precision: precision, Threads: on.Info().Threads})
		if err != nil {
			return err
		}
		defer plain.Close()
		if oracle[i], err = rows(plain); err != nil {
			return err
		}
	}
	want := oracle[0]
	allowed := 2*countDiffering(oracle[1], want, tolerances[engine.Float32]/10) + len(want)/32
	if differing := countDiffering(got, want, tolerances[on.Info().Precision]); differing > allowed {
		return fmt.Errorf("%d of %d results differ from the oracle's, where rounding explains %d, so nothing was timed; this is a bug in dpgpd",
			differing, len(want), allowed)
	}
	return nil
}

// countDiffering judges an element against its own size and its column's. Rows may differ in length.
func countDiffering(got, want [][]float64, tolerance float64) (count int) {
	typical := map[int]float64{}
	for _, row := range want {
		for j, x := range row {
			if finite(x) {
				typical[j] += math.Abs(x) / float64(len(want))
			}
		}
	}
	for i, row := range want {
		for j, x := range row {
			if finite(x) != finite(got[i][j]) || finite(x) && math.Abs(got[i][j]-x) > tolerance*(math.Abs(x)+typical[j]) {
				count++
				break
			}
		}
	}
	return count
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// checkedLanes keeps the oracle's work under about a second, unless 16 lanes take longer.
func checkedLanes(instructions, steps int) int {
	return min(max(2e8/((instructions+1)*(steps+1)), 16), 256)
}

// checkProgram compares the first lanes one by one, and then their products.
func checkProgram(ctx context.Context, on backend.Backend, p *engine.Program, task engine.Task) error {
	_, steps := p.Trace(task, 0, func(int, []float64) bool { return false })
	task.Lanes, task.Rows = checkedLanes(p.Step.Length()+p.Params(), steps), true
	run := func(b backend.Backend) (engine.Result, error) {
		kernel, err := b.Load(ctx, p)
		if err != nil {
			return engine.Result{}, err
		}
		return rollout.RunOne(ctx, kernel, task)
	}
	err := check(on, func(b backend.Backend) (rows [][]float64, err error) {
		result, err := run(b)
		for i := 0; err == nil && i < task.Lanes; i++ {
			rows = append(rows, result.Rows[i*p.Width():][:p.Width()])
		}
		return rows, err
	})
	if err != nil || len(p.Products) == 0 {
		return err
	}
	return check(on, func(b backend.Backend) ([][]float64, error) {
		result, err := run(b)
		return result.Products, err
	})
}

// checkIteration compares the values after one iteration, which depend on every part of it.
func checkIteration(ctx context.Context, problem *envs.Problem, shape Policy, on backend.Backend) error {
	spec := model.Of(problem)
	settings := iterationSettings(problem, shape, checkedLanes(spec.Dynamics.Length(), spec.Horizon))
	return check(on, func(b backend.Backend) ([][]float64, error) {
		trainer, err := solver.NewTrainer(problem, b, settings)
		if err != nil {
			return nil, err
		}
		it, err := trainer.Step(ctx)
		return [][]float64{values(it)}, err
	})
}
