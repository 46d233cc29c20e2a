package backendtest

import (
	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// repeater takes turns of a loop. One that stops does so once its state's first element is not 0.
type repeater func(count int, stops bool, state, fixed graph.Expr, turn graph.Turn) graph.Expr

func asLoop(count int, stops bool, state, fixed graph.Expr, turn graph.Turn) graph.Expr {
	if stops {
		return graph.Until(count, state, fixed, turn)
	}
	return graph.Iterate(count, state, fixed, turn)
}

func writtenOut(count int, stops bool, state, fixed graph.Expr, turn graph.Turn) graph.Expr {
	for range count {
		if next := turn(state, fixed); stops {
			state = state.At(0).Select(state, next)
		} else {
			state = next
		}
	}
	return state
}

// looped has a loop in every part. Their fixed values vary by lane, by step, by task and not at all.
func looped(repeat repeater) circuit {
	const long = 37 // more turns than a card keeps for the way back
	shape, table := lane.Network{Inputs: 2, Hidden: []int{3}, Outputs: 1}, newTable(7)
	params := append(weightsFor(2, shape), 0.3)
	swing := func(x, f graph.Expr) graph.Expr {
		return graph.Concat(x.At(1), f.At(0).Mul(f.At(1)).Sub(x.At(0).Sin()).Add(graph.Detach(x.At(1)).Mul(f.At(2)))).Mul(0.05).Add(x)
	}
	// Lane i takes from 1 to 7 turns, each with a loop of its own.
	ragged := func(s, f graph.Expr) graph.Expr {
		left := s.At(1).Sub(1)
		moved := repeat(5, false, s.Slice(2, 4), graph.Concat(f.At(0), graph.Lookup(table, left), f.At(1)), swing)
		return graph.Concat(left.Less(0.5), left, moved)
	}
	return circuit{"loops", engine.Scan{
		Params: len(params), StartDraws: engine.Draws{Normals: 2}, StepDraws: engine.Draws{Normals: 1},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(repeat(6, false, in.Normals, graph.Vector(1, 2, 0), swing), in.Index.Add(0.5).Mod(7)), graph.Of(3)
		},
		Step: func(in engine.Inputs) graph.Expr {
			x, turns, knob := in.Carry.Slice(0, 2), in.Carry.At(2), in.Params.At(-1)
			push := graph.Network(shape, in.Params, 0, x)
			x = repeat(long, false, x, graph.Concat(push.Add(in.Normals), in.Index.Add(1).Div(4), knob.Neg()), swing)
			x = repeat(6, true, graph.Concat(graph.Of(0), turns.Add(0.25), x), graph.Concat(push, knob), ragged).Slice(2, 4)
			same := repeat(5, false, graph.Concat(in.Index, knob), graph.Vector(0, 1, 1), swing)
			return graph.Concat(repeat(2, false, x, graph.Concat(push, same), swing), turns)
		},
		Finish: func(in engine.Inputs) engine.Row {
			return asStats(repeat(5, false, in.Carry.Slice(0, 2), in.Carry, swing))
		},
		Loss: func(in engine.Inputs) graph.Expr {
			return repeat(5, false, in.Carry.Slice(0, 2), graph.Concat(in.Carry.Slice(0, 2), graph.Of(0)), swing).Sin().Sum()
		},
	}, params}
}

// loops must give what their turns do when they are written out, forward and back.
func (s suite) loops() {
	c := looped(asLoop)
	p, plain := s.compile(c.scan), s.compile(looped(writtenOut).scan)
	for _, lanes := range []int{1, 3, 70}[s.scaled(0, 2):] {
		task := engine.Task{Stream: stream, Lanes: lanes, Params: c.params}
		s.agreeOnGradient(p, task)
		rows, _ := s.rows(p, task)
		for id, row := range rows {
			written, _ := plain.Trace(task, id, nil)
			s.checkRow(id, row, written)
			got, _ := p.TraceBack(task, id)
			if want, _ := plain.TraceBack(task, id); want == nil || !floats.EqualApprox(got, want, 1e-10) {
				s.Fatalf("lane %d: the loops have the gradient %v, and their turns %v", id, got, want)
			}
		}
	}
}
