package backendtest

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// agreeOnGradient holds a task's way back to the definition. The gradient may be off by the tolerance
// times the sum of each lane's largest element, and a note by the tolerance times the sum of 1 + its size.
func (s suite) agreeOnGradient(p *engine.Program, task engine.Task) engine.Result {
	s.Helper()
	got := s.runOn(s.backend, p, task)[0]
	gradient, notes, noteSizes := make([]float64, p.Params()), make([]float64, p.Reverse.Notes), make([]float64, p.Reverse.Notes)
	size, lost := 0.0, 0
	for id := range task.Lanes {
		ofLane, noted := p.TraceBack(task, id)
		if ofLane == nil {
			lost++
			continue
		}
		floats.Add(gradient, ofLane)
		size += floats.Norm(ofLane, math.Inf(1))
		for i, note := range noted {
			notes[i], noteSizes[i] = notes[i]+note, noteSizes[i]+1+math.Abs(note)
		}
	}
	if got.Lost != lost || len(got.Gradient) != len(gradient) || len(got.Notes) != len(notes) {
		s.Fatalf("%d lanes: got %d lost, a gradient of %d and %d notes; want %d, %d and %d", task.Lanes, got.Lost, len(got.Gradient), len(got.Notes), lost, len(gradient), len(notes))
	}
	for i, want := range gradient {
		if !within(got.Gradient[i], want, s.tolerance()*size) || !finite(want) {
			s.Fatalf("%d lanes, param %d: got the gradient %v, want %v, on a scale of %.3g", task.Lanes, i, got.Gradient[i], want, size)
		}
	}
	for i, want := range notes {
		if !within(got.Notes[i], want, s.tolerance()*noteSizes[i]) {
			s.Fatalf("%d lanes, with the last params %v: got %v for note %d, want %v", task.Lanes, task.Params[max(p.Params()-2, 0):], got.Notes[i], i, want)
		}
	}
	return got
}

// Most cases share these, so that a backend compiles few programs.
var (
	steering = lane.Network{Inputs: 3, Hidden: []int{6, 5}, Outputs: 2}
	oddDraws = engine.Draws{Uniforms: 1, Normals: 3}
)

// steered is a stable plant of two states under a network, for as many steps as its last param says.
// Each draw has a part of its own in the derivative, and Adjust reads every port.
func steered(draws engine.Draws, shape lane.Network) engine.Scan {
	noise := func(in engine.Inputs) graph.Expr { return blend(graph.Concat(in.Uniforms, in.Normals, graph.Of(1)), 2) }
	return engine.Scan{
		Params: shape.Weights() + 1, StartDraws: engine.Draws{Normals: 2}, StepDraws: draws, Notes: 2,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(in.Normals, graph.Of(0)), in.Params.At(-1)
		},
		Step: func(in engine.Inputs) graph.Expr {
			x, w := in.Carry.Slice(0, 2), noise(in)
			action := graph.Network(shape, in.Params, 0, graph.Concat(x, w.At(0))).Tanh()
			cost := x.Square().Sum().Add(action.Dot(w)).Div(in.Params.At(-1))
			return graph.Concat(x.Mul(w.Cos()).Mul(0.6).Add(action.Mul(0.2)).Add(w), in.Carry.At(2).Add(cost))
		},
		Finish: func(in engine.Inputs) engine.Row { return asStats(in.Carry) },
		Loss:   func(in engine.Inputs) graph.Expr { return in.Carry.At(2).Add(in.Carry.At(0).Sin()) },
		Adjust: func(in engine.Inputs, adjoint, notes graph.Expr) (graph.Expr, graph.Expr) {
			x := adjoint.Slice(0, 2)
			fade := noise(in).Add(in.Carry.Slice(0, 2)).Add(in.Index.Div(in.Params.At(-1))).Sin().Mul(0.1).Add(0.9)
			return graph.Concat(x.Mul(fade), adjoint.At(2)), graph.Concat(notes.At(0).Mul(0.9).Add(x.Norm()), notes.At(1).Add(1))
		},
	}
}

func steeredTask(shape lane.Network, lanes, steps int) engine.Task {
	return engine.Task{Stream: stream, Lanes: lanes, Params: append(weightsFor(uint64(lanes), shape), float64(steps))}
}

// gradientNoise has the way back draw again from every position in a block of four.
func (s suite) gradientNoise() {
	for _, draws := range []engine.Draws{oddDraws, {Uniforms: 2, Normals: 5}, {}, {Uniforms: 7, Normals: 4}, {Uniforms: 4, Normals: 2}}[:s.scaled(5, 2)] {
		s.sub(fmt.Sprint(draws), func(s suite) {
			p := s.compile(steered(draws, steering))
			for _, steps := range []int{0, 1, 2, 3, 4, 5, 18} {
				task := steeredTask(steering, 19, steps)
				if got := s.agreeOnGradient(p, task); got.Notes[1] != float64(steps*task.Lanes) || got.Steps != int64(steps*task.Lanes) {
					s.Errorf("%d lanes of %d steps took %d forward and %v back", task.Lanes, steps, got.Steps, got.Notes[1])
				}
			}
		})
	}
}

// longGradients leave more behind than a backend keeps: in float32, 8 lanes' units alone fill 19 MB.
// One lane is lost at the far end of the way back.
func (s suite) longGradients() {
	wide := lane.Network{Inputs: 3, Hidden: []int{250}, Outputs: 2}
	p := s.compile(spoiled(steered(engine.Draws{Uniforms: 1, Normals: 1}, wide), wide))
	steps := s.scaled(2411, 41)
	for _, how := range []int{healthy, infiniteSlope} {
		task := spoiledTask(wide, 3, steps, how, 3, 2)
		if got := s.agreeOnGradient(p, task); got.Lost != min(how, 1) {
			s.Errorf("%d lanes were lost", got.Lost)
		}
	}
	s.agreeOnGradient(s.compile(steered(oddDraws, steering)), steeredTask(steering, 2, s.scaled(40_003, 131)))
}

// The ways to spoil a lane.
const (
	healthy = iota
	stateNaN
	stateInfinite
	lossNaN
	infiniteSlope // on the way back alone
	adjustedToNaN // likewise
	unreadNaN     // in a network whose outputs a branch not taken reads
	waysToSpoil
)

// spoiled makes lanes 0, n, 2n, ... of a steered scan fail at one step. Its params end with the way, n, that step and the steps.
func spoiled(scan engine.Scan, shape lane.Network) engine.Scan {
	inner := scan
	strikes := func(in engine.Inputs, how int) graph.Expr {
		hit := in.Params.At(-4).Equal(how).And(in.Carry.At(-1))
		if in.Index.Size() == 0 {
			return hit
		}
		return hit.And(in.Index.Equal(in.Params.At(-2)))
	}
	unflagged := func(in engine.Inputs) engine.Inputs {
		in.Carry = in.Carry.Slice(0, -1)
		return in
	}
	scan.Params += 3
	scan.Start = func(in engine.Inputs) (graph.Expr, graph.Expr) {
		carry, steps := inner.Start(in)
		return graph.Concat(carry, in.Index.Add(0.5).Mod(in.Params.At(-3)).Less(1)), steps
	}
	scan.Step = func(in engine.Inputs) graph.Expr {
		next := inner.Step(unflagged(in))
		fault := strikes(in, stateNaN).Select(math.NaN(), strikes(in, stateInfinite).Select(math.Inf(1), 0))
		slope := graph.WithSlope(0, in.Carry.At(0).Mul(strikes(in, infiniteSlope).Select(math.Inf(1), 0)))
		unread := strikes(in, unreadNaN)
		aside := graph.Network(shape, in.Params, 0, unread.Select(math.NaN(), next.Tanh()))
		return graph.Concat(next.At(0).Add(fault).Add(slope), next.At(1).Add(unread.Select(0, aside.At(0).Tanh().Div(8))), next.At(2), in.Carry.At(-1))
	}
	scan.Loss = func(in engine.Inputs) graph.Expr {
		return strikes(in, lossNaN).Select(math.NaN(), inner.Loss(unflagged(in)))
	}
	scan.Adjust = func(in engine.Inputs, adjoint, notes graph.Expr) (graph.Expr, graph.Expr) {
		adjusted, notes := inner.Adjust(unflagged(in), adjoint.Slice(0, -1), notes)
		return graph.Concat(strikes(in, adjustedToNaN).Select(math.NaN(), adjusted), graph.Of(0)), notes
	}
	return scan
}

func spoiledTask(shape lane.Network, lanes, steps, how, every, at int) engine.Task {
	task := steeredTask(shape, lanes, steps)
	task.Params = slices.Insert(task.Params, shape.Weights(), float64(how), float64(every), float64(at))
	return task
}

func (s suite) lostLanes() {
	p := s.compile(spoiled(steered(engine.Draws{Normals: 2}, steering), steering))
	many := s.scaled(131, 35)
	for how := healthy + 1; how < waysToSpoil; how++ {
		for _, c := range []struct{ lanes, every, at int }{{many, 7, 1}, {many, many - 1, 5}, {many, 1, 3}, {1, 1, 2}}[:s.scaled(4, 3)] {
			got := s.agreeOnGradient(p, spoiledTask(steering, c.lanes, 6, how, c.every, c.at))
			if want := (c.lanes + c.every - 1) / c.every; got.Lost != want {
				s.Errorf("fault %d in every %d of %d lanes lost %d, want %d", how, c.every, c.lanes, got.Lost, want)
			}
		}
	}
	task := spoiledTask(steering, many, 6, healthy, 1, 0)
	s.agreeOnGradient(p, task)
	task.Params[steering.Weights()-1] = math.NaN()
	if got := s.agreeOnGradient(p, task); got.Lost != task.Lanes {
		s.Errorf("a weight of NaN lost %d of %d lanes", got.Lost, task.Lanes)
	}
}

// kinks notes each op's adjoints at ties, at points without a slope, and on a branch not taken that holds NaN.
func (s suite) kinks() {
	table := newTable(7)
	ops := []func(x, y graph.Expr) graph.Expr{
		func(x, y graph.Expr) graph.Expr { return graph.WithSlope(x, y.Mul(x)) },
		graph.OneWay,
		func(x, y graph.Expr) graph.Expr { return graph.OneWay(x, y).Neg() },
		func(x, y graph.Expr) graph.Expr { return graph.Lookup(table, x).Mul(y) },
		func(x, y graph.Expr) graph.Expr { return graph.Concat(x, y).Norm() },
		func(x, y graph.Expr) graph.Expr { return graph.Concat(graph.Of(1), x, y).Least() },
		func(x, y graph.Expr) graph.Expr { return graph.Concat(y, graph.Of(0), x).Greatest() },
		func(x, y graph.Expr) graph.Expr { return x.Pow(2).Add(y.Abs().Pow(0.5)).Add(x.Abs().Pow(1.5)) },
	}
	for op := lane.Neg; op < lane.NumOps; op++ {
		ops = append(ops, func(x, y graph.Expr) graph.Expr { return graph.Map(op, []any{x, y, x.Mul(3)}[:op.Arity()]...) })
	}
	p := s.compile(engine.Scan{
		Params: 2, Notes: 2 * len(ops),
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) { return cycled(in.Params, 2*len(ops)), graph.Of(1) },
		Step: func(in engine.Inputs) graph.Expr {
			var results []graph.Expr
			for i, op := range ops {
				result := op(in.Carry.At(2*i), in.Carry.At(2*i+1))
				taken := graph.Concat(result, in.Params).Abs().Greatest().Less(math.Inf(1))
				results = append(results, taken.Select(result, 0))
			}
			return graph.Concat(graph.Concat(results...), graph.Zeros(len(ops)))
		},
		Finish: func(in engine.Inputs) engine.Row { return asColumn(in.Carry) },
		Loss:   func(in engine.Inputs) graph.Expr { return in.Carry.Sum() },
		Adjust: func(_ engine.Inputs, adjoint, _ graph.Expr) (graph.Expr, graph.Expr) { return adjoint, adjoint },
	})
	values := []float64{0, 1, -1, 0.5, 2, math.NaN(), math.Inf(1)}
	for _, x := range values {
		for _, y := range values {
			got := s.agreeOnGradient(p, engine.Task{Lanes: 1, Params: []float64{x, y}})
			if got.Lost != 0 || !finite(floats.Sum(got.Notes)) {
				s.Errorf("at %v and %v, %d lanes were lost, and the adjoints are %v", x, y, got.Lost, got.Notes)
			}
		}
	}
}

// gradientTasks shows that a gradient's bits depend on its task alone, even beside tasks that lose lanes.
func (s suite) gradientTasks() {
	p := s.compile(spoiled(steered(engine.Draws{Normals: 2}, steering), steering))
	var tasks []engine.Task
	for i, lanes := range []int{s.scaled(255, 61), s.scaled(131, 35), s.scaled(20_011, 200), 1, 256, 200}[:s.scaled(6, 3)] {
		task := spoiledTask(steering, lanes, 3+i%3, []int{healthy, infiniteSlope}[i%2], 5, 1)
		task.Iteration, task.Rows = uint32(i), i%3 == 1
		tasks = append(tasks, task)
	}
	for i, together := range s.runOn(s.backend, p, tasks...) {
		s.checkSame("alone", s.runOn(s.backend, p, tasks[i])[0], together)
	}
	s.agreeOnGradient(p, tasks[2])
	s.checkThreadCounts(p, tasks)
	s.checkConcurrentRuns(p, tasks)
}

func (s suite) gradientCancellation() {
	p := s.compile(steered(oddDraws, steering))
	s.checkCancellation(p, steeredTask(steering, 67, 5), steeredTask(steering, engine.MaxLanes, 1e6))
}
