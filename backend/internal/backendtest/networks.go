package backendtest

import (
	"math"
	"math/rand/v2"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// weightsFor lays the networks' weights end to end. They are exact in float32, and large enough to
// reach all three pieces of the activation.
func weightsFor(seed uint64, shapes ...lane.Network) (all []float64) {
	random := rand.New(rand.NewPCG(seed, 1))
	for _, shape := range shapes {
		weights := make([]float64, shape.Weights())
		for _, layer := range append(shape.Layers(), shape.Last()) {
			for i := range layer.Rows * layer.Stride {
				weights[layer.First+i] = float64(float32(random.NormFloat64() / math.Sqrt(float64(layer.Stride))))
			}
		}
		all = append(all, weights...)
	}
	return all
}

// cycled repeats x's elements up to a size.
func cycled(x graph.Expr, size int) graph.Expr {
	return graph.Gather(x, size, func(i int) int { return i % x.Size() })
}

// blend gives each of x's elements a part of its own in each of size results.
func blend(x graph.Expr, size int) graph.Expr {
	parts := make([]float64, size*x.Size())
	for i := range parts {
		parts[i] = math.Sin(float64(1+i*i)) / math.Sqrt(float64(x.Size()))
	}
	return graph.Reshape(graph.Vector(parts...), x.Size()).Dot(x)
}

// circuit is a scan of networks and its params.
type circuit struct {
	name   string
	scan   engine.Scan
	params []float64
}

func lossOfCarry(in engine.Inputs) graph.Expr { return blend(in.Carry, 2).Sin().Sum() }

// chained runs networks in turn in one step, each on the state and on what the one before gave.
func chained(name string, shapes ...lane.Network) circuit {
	const state, steps = 3, 4
	params := weightsFor(0, shapes...)
	return circuit{name, engine.Scan{
		Params: len(params), StartDraws: engine.Draws{Normals: state}, StepDraws: engine.Draws{Normals: 2},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) { return in.Normals, graph.Of(steps) },
		Step: func(in engine.Inputs) graph.Expr {
			x, outputs, first := in.Carry, graph.Vector(), 0
			for _, shape := range shapes {
				inputs := cycled(graph.Concat(x, in.Normals, outputs), shape.Inputs).Add(blend(x, shape.Inputs))
				outputs, first = graph.Network(shape, in.Params, first, inputs.Mul(0.7)).Tanh(), first+shape.Weights()
				x = x.Mul(0.8).Add(blend(outputs, state).Mul(0.4))
			}
			return x
		},
		Finish: func(in engine.Inputs) engine.Row { return asStats(in.Carry) },
		Loss:   lossOfCarry,
	}, params}
}

// oddCalls uses networks in every way that a policy does not.
func oddCalls() circuit {
	shared, plain, outer := lane.Network{Inputs: 3, Hidden: []int{5}, Outputs: 3}, lane.Network{Inputs: 4, Outputs: 2}, lane.Network{Inputs: 2, Hidden: []int{3}, Outputs: 2}
	params := append([]float64{0.75}, weightsFor(1, shared, plain, outer)...)
	callShared := func(in engine.Inputs, inputs ...graph.Expr) graph.Expr {
		return graph.Network(shared, in.Params, 1, graph.Concat(inputs...))
	}
	callOuter := func(in engine.Inputs, inputs graph.Expr) graph.Expr {
		return graph.Network(outer, in.Params, 1+shared.Weights()+plain.Weights(), inputs)
	}
	return circuit{"odd calls", engine.Scan{
		Params: len(params), StartDraws: engine.Draws{Normals: 2}, StepDraws: engine.Draws{Uniforms: 1},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(callOuter(in, in.Normals), callShared(in, in.Normals, graph.Of(1))), graph.Of(5)
		},
		Step: func(in engine.Inputs) graph.Expr {
			x, y, memory, knob := in.Carry.At(0), in.Carry.At(1), in.Carry.Slice(2, 5), in.Params.At(0)
			repeated := callShared(in, x, x, y)
			nested := callShared(in, repeated)
			sameForAll := callShared(in, in.Index.Div(4), knob, graph.Of(-1))
			fixed := callShared(in, graph.Vector(1, 0, 0.5))
			unread := callOuter(in, graph.Concat(y, x))
			mixed := graph.Network(plain, in.Params, 1+shared.Weights(), graph.Concat(memory.At(0), graph.Of(1), in.Index.Div(4), in.Uniforms))
			// A weight that is also read as a plain param gets no gradient that way.
			moved := blend(graph.Concat(repeated.At(1), nested, sameForAll, fixed, mixed, graph.Detach(unread), in.Params.At(2)), 2)
			return graph.Concat(moved.Tanh().Mul(knob), callShared(in, memory.Slice(1, 3).Tanh(), x))
		},
		Finish: func(in engine.Inputs) engine.Row {
			return asStats(graph.Concat(in.Carry, callOuter(in, in.Carry.Slice(1, 3)), callShared(in, graph.Vector(1, 2), in.Params.At(0))))
		},
		Loss: lossOfCarry,
	}, params}
}

// circuits have layers of every width up to 13, which leaves every remainder of a backend's blocks of rows and of columns.
func circuits() []circuit {
	var ragged []lane.Network
	for width := 1; width <= 7; width++ {
		ragged = append(ragged, lane.Network{Inputs: 1 + 3*width%8, Hidden: []int{width, 14 - width}, Outputs: 8 - width})
	}
	return []circuit{
		chained("ragged layers", ragged...),
		chained("no hidden layer", lane.Network{Inputs: 1, Outputs: 1}, lane.Network{Inputs: 9, Outputs: 1}, lane.Network{Inputs: 1, Outputs: 7}, lane.Network{Inputs: 6, Outputs: 13}),
		chained("three layers", lane.Network{Inputs: 5, Hidden: []int{32, 1, 19}, Outputs: 2}),
		chained("wide layers", lane.Network{Inputs: 4, Hidden: []int{64, 67}, Outputs: 1}),
		oddCalls(),
	}
}

var severalShapes = []lane.Network{{Inputs: 2, Hidden: []int{3}, Outputs: 1}, {Inputs: 1, Outputs: 2}, {Inputs: 3, Hidden: []int{4}, Outputs: 2}}

// several has a policy, a network that reads it, and plain params as the weights of a network on the input 1.
func several() circuit {
	shapes := severalShapes
	c := chained("several", shapes...)
	c.scan.Step = func(in engine.Inputs) graph.Expr {
		x := in.Carry.Slice(0, 2)
		action := graph.Network(shapes[0], in.Params, 0, x)
		plain := graph.Network(shapes[1], in.Params, shapes[0].Weights(), graph.Of(1))
		moved := graph.Network(shapes[2], in.Params, shapes[0].Weights()+shapes[1].Weights(), graph.Concat(x, action))
		return graph.Concat(x.Mul(plain).Add(moved).Tanh().Add(in.Normals), in.Carry.At(2).Add(action))
	}
	return c
}

func (s suite) severalNetworks() {
	c := several()
	got := s.agreeOnGradient(s.compile(c.scan), engine.Task{Stream: stream, Lanes: 19, Params: c.params})
	for _, shape := range severalShapes {
		if got.Gradient[0] == 0 {
			s.Errorf("the network %v has no gradient", shape)
		}
		got.Gradient = got.Gradient[shape.Weights():]
	}
}

func (s suite) networks() {
	for _, c := range circuits() {
		s.sub(c.name, func(s suite) {
			c.scan.Loss = nil
			p := s.compile(c.scan)
			for _, lanes := range batches[:3] {
				s.agree(p, engine.Task{Stream: stream, Lanes: lanes, Params: c.params})
			}
		})
	}
}

func (s suite) networkGradients() {
	for _, c := range circuits() {
		s.sub(c.name, func(s suite) {
			p := s.compile(c.scan)
			for _, lanes := range []int{1, 57, 100, 131}[s.scaled(0, 3):] {
				task := engine.Task{Stream: stream, Lanes: lanes, Params: c.params}
				s.agreeOnGradient(p, task)
				s.agree(p, task)
			}
		})
	}
}
