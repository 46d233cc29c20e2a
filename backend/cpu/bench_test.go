package cpu_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

// benchmarkPaths reports the fastest run's time for each unit of work, since that one shows the
// code's own cost even on a busy machine.
func benchmarkPaths(b *testing.B, p *engine.Program, task engine.Task, units int, unit string) {
	for _, path := range cpu.Paths() {
		for _, precision := range []engine.Precision{engine.Float32, engine.Float64} {
			b.Run(path+"/"+string(precision), func(b *testing.B) {
				kernel, best := load(b, open(b, path, precision, 1), p), time.Duration(math.MaxInt64)
				for b.Loop() {
					start := time.Now()
					if _, err := kernel.Run(b.Context(), []engine.Task{task}); err != nil {
						b.Fatal(err)
					}
					best = min(best, time.Since(start))
				}
				b.ReportMetric(float64(best)/float64(units), "best-ns/"+unit)
			})
		}
	}
}

// iterate is the program that applies next to a carry of ones, this many times.
func iterate(steps, params, carry, normals int, next func(b *lane.Builder) []lane.Ref) *engine.Program {
	start, step, finish := lane.NewBuilder(params, 0, 1, 0, 0), lane.NewBuilder(params, carry, 1, 0, normals), lane.NewBuilder(params, carry, 0, 0, 0)
	return &engine.Program{
		Start:  start.Finish(append(slices.Repeat([]lane.Ref{start.Const(1)}, carry), start.Const(float64(steps)))...),
		Step:   step.Finish(next(step)...),
		Finish: finish.Finish(inputs(finish, engine.PortCarry, carry)...),
	}
}

// dense multiplies the carry by a matrix of params at each step.
func dense(steps, size int) *engine.Program {
	return iterate(steps, size*size, size, 0, func(b *lane.Builder) (next []lane.Ref) {
		for row := range size {
			sum := b.Const(0)
			for column, x := range inputs(b, engine.PortCarry, size) {
				sum = b.Apply(lane.Add, sum, b.Apply(lane.Mul, b.Input(engine.PortParams, row*size+column), x))
			}
			next = append(next, sum)
		}
		return next
	})
}

func BenchmarkNormals(b *testing.B) {
	p := iterate(400, 0, 1, 4, func(b *lane.Builder) []lane.Ref { return inputs(b, engine.PortCarry, 1) })
	benchmarkPaths(b, p, engine.Task{Lanes: 256}, 256*400*4, "normal")
}

func BenchmarkFunctions(b *testing.B) {
	for _, op := range []lane.Op{lane.Exp, lane.Log, lane.Sin, lane.Tanh, lane.Pow, lane.Atan2} {
		p := iterate(400, 0, 2, 0, func(b *lane.Builder) []lane.Ref {
			x := b.Input(engine.PortCarry, 0)
			return []lane.Ref{x, b.Apply(op, []lane.Ref{x, x}[:op.Arity()]...)}
		})
		b.Run(op.String(), func(b *testing.B) { benchmarkPaths(b, p, engine.Task{Lanes: 256}, 256*400, "value") })
	}
}

func BenchmarkDense(b *testing.B) {
	for _, size := range []int{10, 100} {
		task := engine.Task{Lanes: 128, Params: slices.Repeat([]float64{1 / float64(size)}, size*size)}
		steps := 200_000 / (size * size)
		b.Run(fmt.Sprint(size), func(b *testing.B) { benchmarkPaths(b, dense(steps, size), task, 128*steps*size*size, "term") })
	}
}

// BenchmarkPlantNetworks steps a state by a network, whose weights are fixed or else have a gradient.
func BenchmarkPlantNetworks(b *testing.B) {
	const lanes, steps = 256, 50
	for _, width := range []int{64, 128} {
		shape := lane.Network{Inputs: 23, Hidden: []int{width, width}, Outputs: 19}
		policy := lane.Network{Inputs: 1, Outputs: shape.Inputs - shape.Outputs}
		params := make([]float64, shape.Weights()+policy.Weights())
		for i := range params {
			params[i] = math.Sin(float64(i*i)) / 16
		}
		for _, kind := range []string{"fixed", "trained"} {
			scan := engine.Scan{
				Params: len(params), StartDraws: engine.Draws{Normals: shape.Outputs},
				Start: func(in engine.Inputs) (graph.Expr, graph.Expr) { return in.Normals, graph.Of(steps) },
				Step: func(in engine.Inputs) graph.Expr {
					inputs := graph.Concat(in.Carry, graph.Network(policy, in.Params, shape.Weights(), graph.Of(1)))
					if kind == "fixed" {
						return in.Carry.Add(graph.FixedNetwork(shape, lane.NewTable(params[:shape.Weights()]), inputs).Div(steps))
					}
					return in.Carry.Add(graph.Network(shape, in.Params, 0, inputs).Div(steps))
				},
				Finish: func(in engine.Inputs) engine.Row { return engine.Row{Stats: in.Carry.Sum()} },
			}
			for _, way := range []string{"forward", "and back"} {
				if way != "forward" {
					scan.Loss = func(in engine.Inputs) graph.Expr { return in.Carry.Sum() }
				}
				p, err := lower.Scan(scan)
				if err != nil {
					b.Fatal(err)
				}
				b.Run(fmt.Sprint(width, "/", kind, "/", way), func(b *testing.B) {
					benchmarkPaths(b, p, engine.Task{Lanes: lanes, Params: params}, lanes*steps, "step")
				})
			}
		}
	}
}

func BenchmarkProducts(b *testing.B) {
	for _, width := range []int{30, 210, 1024} {
		p := startOnly(0, width, 0, func(b *lane.Builder) []lane.Ref { return inputs(b, engine.PortUniforms, width) })
		p.Products = []engine.Product{{Left: engine.Span{Len: width}, Right: engine.Span{Len: width}}}
		b.Run(fmt.Sprint(width), func(b *testing.B) { benchmarkPaths(b, p, engine.Task{Lanes: 2048}, 2048*width*(width+1)/2, "term") })
	}
}

func BenchmarkCompileAMillionInstructions(b *testing.B) {
	p := dense(1, 580)
	load(b, open(b, "", engine.Float32, 1), p)
	for b.Loop() {
		if _, err := open(b, "", engine.Float32, 1).Load(b.Context(), p); err != nil {
			b.Fatal(err)
		}
	}
}
