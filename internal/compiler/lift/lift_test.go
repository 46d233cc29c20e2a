package lift_test

import (
	"context"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lift"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

// springs is a row of damped springs under a network, with a gradient.
func springs(t *testing.T, count int, damping float64, steps int) *engine.Program {
	t.Helper()
	network := lane.Network{Inputs: count, Hidden: []int{3}, Outputs: count}
	p, err := lower.Scan(engine.Scan{
		Params: network.Weights(), StartDraws: engine.Draws{Normals: count},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) { return in.Normals.Mul(0.3), graph.Of(steps) },
		Step: func(in engine.Inputs) graph.Expr {
			push := graph.Network(network, in.Params, 0, in.Carry).Clip(-0.7, 0.7)
			next := make([]graph.Expr, count) // one by one, so that each reads the numbers again
			for i := range next {
				next[i] = in.Carry.At(i).Sin().Mul(damping).Add(0.2).Mul(0.3).Add(push.At(i)).Sub(0.01)
			}
			return graph.Concat(next...)
		},
		Finish: func(in engine.Inputs) engine.Row { return engine.Row{Stats: graph.Concat(in.Carry, graph.Of(damping))} },
		Loss:   func(in engine.Inputs) graph.Expr { return in.Carry.Square().Sum().Mul(steps) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// traced runs the first lane of each task on the host.
type traced struct{ *engine.Program }

func (p traced) Run(_ context.Context, tasks []engine.Task) (results []engine.Result, err error) {
	for _, task := range tasks {
		row, steps := p.Trace(task, 0, nil)
		gradient, _ := p.TraceBack(task, 0)
		results = append(results, engine.Result{Rows: row, Steps: int64(steps), Gradient: gradient})
	}
	return results, p.Check(tasks)
}

func lifted(t *testing.T, p *engine.Program) lift.Kernel {
	t.Helper()
	general, constants, err := lift.Program(p)
	if err != nil {
		t.Fatal(err)
	}
	return lift.Kernel{Original: p, General: general, Constants: constants, Shared: traced{general}}
}

func TestOneGeneralProgramComputesEveryValuesResult(t *testing.T) {
	// In the short program the damping may also equal its other numbers.
	for count, dampings := range map[int][]float64{2: {0.11, 0.3, 0.7, -0.7, 1e-30, 0.2, 0.01}, 130: {0.11, -0.4, 1e-30}} {
		shared := lifted(t, springs(t, count, 0.123, 5)).General
		for i, damping := range dampings {
			p := springs(t, count, damping, 2+i)
			kernel, task := lifted(t, p), engine.Task{Lanes: 1}
			if kernel.Shared = (traced{shared}); kernel.General.Key != shared.Key {
				t.Fatalf("%d springs: the damping %v has a program of its own", count, damping)
			}
			for w := range p.Params() {
				task.Params = append(task.Params, float64(w%7-3)/50)
			}
			got, err := kernel.Run(t.Context(), []engine.Task{task})
			want, _ := traced{p}.Run(t.Context(), []engine.Task{task})
			if err != nil || !slices.Equal(got[0].Rows, want[0].Rows) || !slices.Equal(got[0].Gradient, want[0].Gradient) || got[0].Steps != int64(2+i) || want[0].Gradient[0] == 0 {
				t.Errorf("%d springs, damping %v: got %v (error: %v), want %v", count, damping, got, err, want)
			}
		}
	}
}

func TestRepeatedNumbersOfALongPartShareAParam(t *testing.T) {
	if few, many := lifted(t, springs(t, 130, 0.1, 5)), lifted(t, springs(t, 260, 0.1, 5)); len(few.Constants) != len(many.Constants) {
		t.Errorf("twice the springs take %d constants, not %d", len(many.Constants), len(few.Constants))
	}
}

func TestStructureAndPrecisionKeepProgramsApart(t *testing.T) {
	p := springs(t, 2, 0.1, 5)
	precise := *p
	precise.Precision = engine.Float64
	for name, other := range map[string]*engine.Program{"no damping": springs(t, 2, 0, 5), "float64": &precise} {
		if general := lifted(t, other).General; general.Key == lifted(t, p).General.Key || general.Precision != other.Precision {
			t.Errorf("%s is lost", name)
		}
	}
}

func TestTasksAreCheckedAgainstTheOriginal(t *testing.T) {
	if _, err := lifted(t, springs(t, 2, 0.1, 5)).Run(t.Context(), []engine.Task{{Lanes: 1}}); err == nil {
		t.Error("a task without params ran")
	}
}
