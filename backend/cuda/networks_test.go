//go:build gpu

package cuda

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/compiler/update"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

// steered is a plant that networks steer in turn. Its params are the weights and then the step
// count. Its carry is three states, their cost, and the lane's number.
type steered struct {
	networks []lane.Network
	padding  int  // further operations a step
	spoils   bool // lanes 2, 7, 12... turn NaN on the way out, and 3, 73, 143... at step 1 of the way back
	plain    bool // no gradient, and lane i stops i%7 steps early
}

var (
	tiny    = lane.Network{Inputs: 3, Hidden: []int{9, 5}, Outputs: 2}
	spoiled = steered{networks: []lane.Network{tiny}, spoils: true}
	slopes  = lane.NewTable([]float64{0.9, 0.7, 0.8, 0.6})
)

func (s steered) weights() (count int) {
	for _, network := range s.networks {
		count += network.Weights()
	}
	return count
}

func (s steered) steps(params, laneNumber graph.Expr) graph.Expr {
	if s.plain {
		return params.At(s.weights()).Sub(remainder(laneNumber, 7)).Max(0)
	}
	return params.At(s.weights())
}

func remainder(x graph.Expr, by float64) graph.Expr { return x.Sub(x.Add(0.5).Div(by).Floor().Mul(by)) }

func (s steered) step(in engine.Inputs) graph.Expr {
	x, cost, number := in.Carry.Slice(0, 3), in.Carry.At(3), in.Carry.At(4)
	x = x.Mul(graph.Lookup(slopes, in.Index.Sub(1))).Add(in.Normals.Mul(0.3)).Add(in.Uniforms.At(0))
	if s.spoils {
		x = remainder(number, 5).Equal(2).Mul(in.Index.Equal(2)).Select(math.NaN(), x)
	}
	first := 0
	for _, network := range s.networks {
		inputs := graph.Gather(x, network.Inputs, func(i int) int { return i % 3 })
		outputs := graph.Network(network, in.Params, first, inputs)
		x = x.Mul(0.5).Add(graph.Gather(outputs, 3, func(i int) int { return (network.Outputs - 1) * i / 2 }).Tanh().Mul(0.2))
		cost, first = cost.Add(outputs.Dot(outputs).Div(network.Outputs)), first+network.Weights()
	}
	for i := range s.padding {
		cost = cost.Add(x.At(i % 3).Mul(1e-6 * float64(i+1)))
	}
	next := graph.Concat(x, cost, number)
	return in.Index.Less(s.steps(in.Params, number)).Select(next, in.Carry)
}

func (s steered) program(t testing.TB) *engine.Program {
	t.Helper()
	scan := engine.Scan{
		Params: s.weights() + 1, StartDraws: engine.Draws{Normals: 3}, StepDraws: engine.Draws{Uniforms: 2, Normals: 3},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(in.Normals, graph.Zeros(1), in.Index), s.steps(in.Params, in.Index)
		},
		Step:   s.step,
		Finish: func(in engine.Inputs) engine.Row { return engine.Row{Stats: in.Carry.Slice(2, 4)} },
	}
	if !s.plain {
		scan.Loss, scan.Notes = func(in engine.Inputs) graph.Expr { return in.Carry.At(3).Add(in.Carry.At(0)) }, 2
		scan.Adjust = func(in engine.Inputs, adjoint, notes graph.Expr) (graph.Expr, graph.Expr) {
			if s.spoils {
				adjoint = remainder(in.Carry.At(4), 70).Equal(3).Mul(in.Index.Equal(1)).Select(math.Inf(1), adjoint)
			}
			return adjoint, notes.Add(graph.Concat(adjoint.At(1).Abs(), in.Normals.At(2).Mul(in.Index)))
		}
	}
	p, err := lower.Scan(scan)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (s steered) task(seed uint64, lanes, steps int) engine.Task {
	random := rand.New(rand.NewPCG(seed, 1))
	var params []float64
	for _, network := range s.networks {
		for _, l := range append([]lane.Layer{network.Last()}, network.Layers()...) {
			for range l.Rows * l.Stride {
				params = append(params, float64(float32(random.NormFloat64()/math.Sqrt(float64(l.Stride)))))
			}
		}
	}
	return engine.Task{Stream: philox.Stream{Seed: seed, Iteration: 3}, Lanes: lanes, Params: append(params, float64(steps)), Rows: true}
}

// gradientFault compares a result with the sum of its lanes' definitions.
func gradientFault(p *engine.Program, precision engine.Precision, task engine.Task, got engine.Result) error {
	want := engine.Result{Gradient: make([]float64, p.Params()), Notes: make([]float64, p.Reverse.Notes)}
	for i := range task.Lanes {
		if gradient, notes := p.TraceBack(task, i); gradient == nil {
			want.Lost++
		} else {
			floats.Add(want.Gradient, gradient)
			floats.Add(want.Notes, notes)
		}
	}
	tolerance := map[engine.Precision]float64{engine.Float32: 1e-5, engine.Float64: 1e-12}[precision]
	differ := func(got, want []float64) bool {
		return !(floats.Distance(got, want, 2) <= tolerance*floats.Norm(want, 2))
	}
	if got.Lost != want.Lost || differ(got.Gradient, want.Gradient) || differ(got.Notes, want.Notes) {
		return fmt.Errorf("%d lanes: %d lost, the notes %v and a gradient off by %g; want %d, %v and a length of %g", task.Lanes,
			got.Lost, got.Notes, floats.Distance(got.Gradient, want.Gradient, 2), want.Lost, want.Notes, floats.Norm(want.Gradient, 2))
	}
	return nil
}

func (s steered) check(t *testing.T, backend engine.Backend, tasks ...engine.Task) []engine.Result {
	t.Helper()
	p, precision := s.program(t), backend.Info().Precision
	results := run(t, load(t, backend, p), tasks...)
	for i, result := range results {
		if !s.spoils {
			checkRows(t, p, precision, tasks[i], result)
		}
		if s.plain {
			continue
		}
		if err := gradientFault(p, precision, tasks[i], result); err != nil {
			t.Errorf("task %d of %v", i, err)
		}
	}
	return results
}

// These take every shape of a tile, and each place for the weights and the units.
func TestNetworksMatchTheDefinition(t *testing.T) {
	backend := open(t, engine.Float32)
	for name, c := range map[string]struct {
		steered
		precision engine.Precision
	}{
		"ragged layers":    {steered{networks: []lane.Network{{Inputs: 5, Hidden: []int{37, 18, 1}, Outputs: 7}}}, engine.Float64},
		"two networks":     {steered{networks: []lane.Network{{Inputs: 4, Hidden: []int{64, 64}, Outputs: 1}, {Inputs: 3, Outputs: 3}}}, engine.Float32},
		"weights outside":  {steered{networks: []lane.Network{{Inputs: 3, Hidden: []int{150, 150}, Outputs: 2}}}, engine.Float32},
		"units outside":    {steered{networks: []lane.Network{{Inputs: 3, Hidden: []int{500}, Outputs: 2}}}, engine.Float64},
		"segments":         {steered{networks: []lane.Network{tiny}, padding: 1400}, engine.Float32},
		"unequal horizons": {steered{networks: []lane.Network{tiny, tiny}, plain: true}, engine.Float32},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.check(t, engine.In(c.precision, backend), c.task(1, 67, 5), c.task(2, 3, 0), c.task(3, 1, 19))
		})
	}
}

func TestLargestNetworksMatchTheDefinition(t *testing.T) {
	testtool.Long(t)
	for _, network := range []lane.Network{
		{Inputs: 3, Hidden: []int{2048, 2000}, Outputs: 2},
		{Inputs: 1280, Hidden: slices.Repeat([]int{33}, 16), Outputs: 512},
	} {
		s := steered{networks: []lane.Network{network}}
		s.check(t, open(t, engine.Float32), s.task(1, 2, 2))
	}
}

func TestLostLanesAddNothing(t *testing.T) {
	broken := spoiled.task(3, 70, 4)
	broken.Params[tiny.Weights()-1] = math.Inf(1)
	results := spoiled.check(t, open(t, engine.Float32), spoiled.task(1, 140, 20), spoiled.task(2, 3, 4), broken)
	if got := []int{results[0].Lost, results[1].Lost, results[2].Lost}; !slices.Equal(got, []int{30, 1, 70}) {
		t.Errorf("lost %v lanes", got)
	}
}

// 2,000 steps take three stretches.
func TestLongGradientDoesNotDependOnTheCard(t *testing.T) {
	tasks := []engine.Task{spoiled.task(1, 5, 2000), spoiled.task(2, 80, 9), spoiled.task(3, 2, 900)}
	gradients := func(results []engine.Result) (all []any) {
		for _, r := range results {
			all = append(all, r.Gradient, r.Notes, r.Lost)
		}
		return all
	}
	want := gradients(spoiled.check(t, open(t, engine.Float32), tasks...))
	for variable, value := range map[string]string{
		"CUDA_DOUBLE_KILOHERTZ":        "100", // one leg a launch
		"CUDA_DOUBLE_MEGABYTES":        "1",   // one piece a batch
		"CUDA_DOUBLE_SHARED_KILOBYTES": "1",
		"CUDA_DOUBLE_SEED":             "5",
	} {
		t.Run(variable, func(t *testing.T) {
			needDouble(t)
			t.Setenv(variable, value)
			if got := run(t, load(t, open(t, engine.Float32), spoiled.program(t)), tasks...); !reflect.DeepEqual(gradients(got), want) {
				t.Error("the results differ")
			}
		})
	}
}

// Each rollout takes several legs, and goes back twice. The scratch alone is more than a stream copies at once.
func TestLongDescentsDoNotDependOnTheCard(t *testing.T) {
	p, b := spoiled.program(t), &update.Builder{}
	b.Params = b.Cells(p.Params())
	b.KeepAll()
	b.Row, b.Gradient = b.Cells(1), b.Cells(spoiled.weights())
	b.Cells(5 << 18)
	b.Copy(b.Params.Part(spoiled.weights(), 1, 1), b.Row)
	b.RollOut()
	b.Copy(b.Params.Part(0, 1, spoiled.weights()), b.Gradient)
	u, err := b.Finish()
	if err != nil {
		t.Fatal(err)
	}
	var tasks []engine.Task
	for i, schedule := range [][]float64{{900}, {20, 850}, {9}} {
		task := spoiled.task(uint64(i), 5, 0)
		task.Rows, task.Descent = false, &engine.Descent{Update: u, Memory: task.Params, Schedule: schedule}
		tasks = append(tasks, task)
	}
	want := run(t, load(t, open(t, engine.Float32), p), tasks...)
	if single := spoiled.check(t, open(t, engine.Float32), spoiled.task(0, 5, 900))[0]; !slices.Equal(want[0].Memory[:spoiled.weights()], single.Gradient[:spoiled.weights()]) {
		t.Error("the update saw another gradient than a single task gives")
	}
	for variable, value := range map[string]string{"CUDA_DOUBLE_KILOHERTZ": "100", "CUDA_DOUBLE_MEGABYTES": "1"} {
		t.Run(variable, func(t *testing.T) {
			needDouble(t)
			t.Setenv(variable, value)
			if got := run(t, load(t, open(t, engine.Float32), p), tasks...); !reflect.DeepEqual(got, want) {
				t.Error("the results differ")
			}
		})
	}
}

func TestUnequalHorizonsAreResumed(t *testing.T) {
	needDouble(t)
	t.Setenv("CUDA_DOUBLE_KILOHERTZ", "100")
	s := steered{networks: []lane.Network{tiny, tiny}, plain: true}
	s.check(t, open(t, engine.Float32), s.task(1, 67, 14), s.task(2, 2, 3))
}

func TestTablesAreUploadedOnce(t *testing.T) {
	d := needDouble(t)
	backend, plain := open(t, engine.Float32), steered{networks: []lane.Network{tiny, tiny}, plain: true}
	before := d.calls("cuMemcpyHtoD")
	for _, s := range []steered{spoiled, plain, spoiled} {
		run(t, load(t, backend, s.program(t)), s.task(1, 2, 2))
	}
	if uploads := d.calls("cuMemcpyHtoD") - before; uploads != 1 {
		t.Errorf("one table was uploaded %d times", uploads)
	}
}
