package backendtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// marks are the recipes whose derivative is not that of their value.
var marks = []recipe{
	func(_ *tangle, x, y, _ graph.Expr) graph.Expr { return graph.WithSlope(x, y.Sin()) },
	func(_ *tangle, x, y, _ graph.Expr) graph.Expr { return graph.Detach(x).Add(y).Div(2) },
	func(g *tangle, x, y, _ graph.Expr) graph.Expr { return graph.OneWay(x, g.jump(y.Add(g.number()))) },
}

// randomCircuit has two networks, a table and every recipe in its step. Its row is the loss, and then
// the lane's least distance from a jump. Unless it is marked, its gradient is that of the loss's value.
func randomCircuit(seed uint64, marked bool) circuit {
	g := &tangle{Rand: rand.New(rand.NewPCG(seed, 2))}
	state, steps, table := 1+g.IntN(5), 2+g.IntN(4), newTable(9)
	shapes := make([]lane.Network, 2)
	for i := range shapes {
		shapes[i] = lane.Network{Inputs: 1 + g.IntN(6), Hidden: []int{1 + g.IntN(9), 1 + g.IntN(9)}[:g.IntN(3)], Outputs: 1 + g.IntN(4)}
	}
	params := append(weightsFor(seed, shapes...), 0.25, -1.125)
	loss := func(in engine.Inputs) graph.Expr {
		return blend(in.Carry.Slice(0, state), 2).Sin().Dot(in.Params.Slice(-2, len(params)))
	}
	scan := engine.Scan{
		Params: len(params), StartDraws: engine.Draws{Normals: state}, StepDraws: engine.Draws{Uniforms: g.IntN(6), Normals: g.IntN(6)},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(in.Normals, graph.Of(1)), graph.Of(steps)
		},
		Step: func(in engine.Inputs) graph.Expr {
			all := append(slices.Clone(recipes),
				func(g *tangle, x, y, _ graph.Expr) graph.Expr {
					return graph.Lookup(table, g.whole(x.Mul(3).Add(4))).Mul(y)
				},
				func(g *tangle, _, _, _ graph.Expr) graph.Expr {
					return graph.Network(shapes[1], in.Params, shapes[0].Weights(), g.pick(shapes[1].Inputs)).Tanh()
				})
			if marked {
				all = append(all, marks...)
			}
			x, given := in.Carry.Slice(0, state), graph.Concat(in.Params.At(-1), in.Index.Div(7), in.Uniforms, in.Normals)
			outputs := graph.Network(shapes[0], in.Params, 0, blend(graph.Concat(x, given), shapes[0].Inputs))
			return g.grow(graph.Concat(given, blend(graph.Concat(x, outputs), 8), outputs), in.Carry.At(-1), g.shuffled(all), state)
		},
		Finish: func(in engine.Inputs) engine.Row { return asStats(graph.Concat(loss(in), in.Carry.At(-1))) },
		Loss:   loss,
	}
	if marked {
		scan.Notes = 1
		scan.Adjust = func(in engine.Inputs, adjoint, notes graph.Expr) (graph.Expr, graph.Expr) {
			return adjoint.Div(adjoint.Norm().Add(1)), notes.Add(adjoint.Dot(in.Carry))
		}
	}
	return circuit{fmt.Sprint("seed", seed), scan, params}
}

// clearances say how near a lane may come to a jump or a kink before float32's rounding, or the step of a
// central difference in float64, could decide its gradient.
var clearances = map[engine.Precision]float64{engine.Float32: 1e-5, engine.Float64: 1e-6}

// awayFromKinks moves a task of a random circuit on to the first noise on which every lane keeps clear.
func (s suite) awayFromKinks(p *engine.Program, task engine.Task) engine.Task {
	for range 100 {
		id := 0
		for id < task.Lanes && nearestKink(p, task, id) > clearances[s.precision] {
			id++
		}
		if id == task.Lanes {
			return task
		}
		task.Iteration++
	}
	s.Fatal("no noise keeps clear of the kinks")
	return task
}

// nearestKink overlooks ties, which are between values that are equal by construction.
func nearestKink(p *engine.Program, task engine.Task, id int) float64 {
	kinks := *p.Step
	kinks.Outputs = nil
	for _, in := range kinks.Code {
		switch in.Op {
		case lane.Abs:
			kinks.Outputs = append(kinks.Outputs, in.Args[0], in.Args[0])
		case lane.Min, lane.Max:
			kinks.Outputs = append(kinks.Outputs, in.Args[0], in.Args[1])
		default:
		}
	}
	evaluator, sides, nearest := lane.NewEvaluator(&kinks), make([]float64, len(kinks.Outputs)), math.Inf(1)
	uniforms, normals := make([]float64, kinks.Ports[engine.PortUniforms]), make([]float64, kinks.Ports[engine.PortNormals])
	row, _ := p.Trace(task, id, func(t int, carry []float64) bool {
		task.Fill(uniforms, philox.StepUniform, uint32(id), int64(t*len(uniforms)))
		task.Fill(normals, philox.StepNormal, uint32(id), int64(t*len(normals)))
		evaluator.Eval(sides, task.Params, carry, []float64{float64(t)}, uniforms, normals)
		for i := 0; i < len(sides); i += 2 {
			gap := sides[i]
			if kinks.Outputs[i] != kinks.Outputs[i+1] {
				gap -= sides[i+1]
			}
			if math.Abs(gap) > 1e-12 {
				nearest = min(nearest, math.Abs(gap))
			}
		}
		return true
	})
	return min(nearest, row[len(row)-1])
}

func (s suite) randomGradients() {
	var steps []*lane.Program
	for seed := range uint64(s.scaled(12, 2)) {
		c := randomCircuit(seed, seed%2 == 0)
		p := s.compile(c.scan)
		steps = append(steps, p.Step)
		s.sub(c.name, func(s suite) {
			got := s.agreeOnGradient(p, s.awayFromKinks(p, engine.Task{Stream: stream, Lanes: 19, Params: c.params}))
			if got.Lost > 0 || slices.Max(got.Gradient) == slices.Min(got.Gradient) {
				s.Errorf("the graph tests nothing: %d lanes are lost, and the gradient is %v", got.Lost, got.Gradient)
			}
		})
	}
	s.checkEveryOpIsIn(steps...)
}
