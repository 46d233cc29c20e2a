package backendtest

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// fixed is a network with its weights.
type fixed struct {
	lane.Network
	weights *lane.Table
}

func newFixed(seed uint64, shape lane.Network) fixed {
	return fixed{shape, lane.NewTable(weightsFor(seed, shape))}
}

func (f fixed) of(inputs ...graph.Expr) graph.Expr {
	return graph.FixedNetwork(f.Network, f.weights, graph.Concat(inputs...))
}

func (f fixed) pass(inputs ...float64) []float64 {
	pass := f.NewPass()
	copy(pass.Inputs, inputs)
	pass.Forward(f.weights.Values)
	return pass.Outputs
}

var (
	pilot = lane.Network{Inputs: 2, Hidden: []int{3}, Outputs: 1}
	drift = newFixed(1, lane.Network{Inputs: 3, Hidden: []int{47, 41}, Outputs: 2}) // large enough for a card to give it more threads than lanes
	drag  = newFixed(2, lane.Network{Inputs: 2, Hidden: []int{5}, Outputs: 2})
)

// learned is a plant of two fixed networks under a policy, one of which feeds a loop. Its carry is two states, the
// lane's number and a cost, and its row ends with the loss. disturb gives a push of two elements.
func learned(disturb func(in engine.Inputs, x, action graph.Expr) graph.Expr) circuit {
	loss := func(in engine.Inputs) graph.Expr { return drag.of(in.Carry.Slice(0, 2)).Sum().Add(in.Carry.At(3)) }
	return circuit{"learned", engine.Scan{
		Params: pilot.Weights(), StartDraws: engine.Draws{Normals: 2}, StepDraws: engine.Draws{Normals: 2},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(drag.of(in.Normals), in.Index, graph.Of(0)), graph.Of(4)
		},
		Step: func(in engine.Inputs) graph.Expr {
			x := in.Carry.Slice(0, 2)
			action := graph.Network(pilot, in.Params, 0, x)
			cost, push := drift.of(x, action).Square().Sum(), disturb(in, x, action)
			x = graph.Iterate(5, x, drift.of(x, action), func(x, rate graph.Expr) graph.Expr { return x.Add(rate.Sub(x).Sin().Div(8)) })
			return graph.Concat(x.Add(drag.of(x).Div(4)).Add(in.Normals).Add(push), in.Carry.At(2), in.Carry.At(3).Add(cost))
		},
		Finish: func(in engine.Inputs) engine.Row {
			return asStats(graph.Concat(in.Carry.Slice(0, 3), drift.of(in.Carry.Slice(0, 2), graph.Of(1)), drift.of(graph.Vector(1, 0, -1)), loss(in)))
		},
		Loss: loss,
	}, weightsFor(3, pilot)}
}

// awkward calls the networks in each way that the way back cannot simply take from the step's record, and gives them NaN.
// Lanes 1, 8, 15... lose their state, lanes 2, 9, 16... only a slope, and lanes 3, 10, 17... nothing.
func awkward() circuit {
	c := learned(func(in engine.Inputs, x, action graph.Expr) graph.Expr {
		struck := func(kind int) graph.Expr {
			return in.Carry.At(2).Add(0.5).Mod(7).Floor().Equal(kind).And(in.Index.Equal(2))
		}
		spoiled := func(kind int) graph.Expr { return drag.of(x.Add(action).Add(struck(kind).Select(math.NaN(), 0))) }
		again := drift.of(x, graph.WithSlope(action, action.Square())) // the plant's own call, but for the mark
		folded := drag.of(graph.WithSlope(graph.Vector(0.5, 1), x))
		oneWay := graph.Detach(drag.of(x.Neg())).Add(drag.of(in.Normals).Mul(action))
		faults := spoiled(1).Add(graph.WithSlope(graph.Zeros(2), spoiled(2))).Add(struck(3).Select(0, spoiled(3)))
		return again.Add(folded).Add(oneWay).Add(faults).Div(8)
	})
	c.scan.Adjust = func(in engine.Inputs, adjoint, notes graph.Expr) (graph.Expr, graph.Expr) {
		return adjoint, notes.Add(drag.of(in.Normals.Neg()).Add(drag.of(in.Normals.Sin())).Add(drag.of(in.Normals.Cos())))
	}
	c.scan.Notes = 2
	return c
}

func (s suite) fixedNetworks() {
	c := awkward()
	p := s.compile(c.scan)
	for _, lanes := range []int{7, 133}[:s.scaled(2, 1)] {
		task := engine.Task{Stream: stream, Lanes: lanes, Params: c.params}
		if got := s.agreeOnGradient(p, task); got.Lost != 2*lanes/7 {
			s.Errorf("%d of %d lanes were lost", got.Lost, lanes)
		}
		rows, _ := s.rows(p, task)
		for i, row := range rows {
			traced, _ := p.Trace(task, i, nil)
			s.checkRow(i, row, traced)
			s.checkRow(i, row[3:], slices.Concat(drift.pass(row[0], row[1], 1), drift.pass(1, 0, -1)))
		}
	}
}
