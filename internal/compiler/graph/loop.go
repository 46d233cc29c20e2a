package graph

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Loop applies Body, a function of a state and of fixed values, Count times. See lane.Loop for Stops.
type Loop struct {
	Body  *Func
	Count int
	Stops bool
}

// Turn is the body of a loop. It may read nothing but its arguments and constants.
type Turn func(state, fixed Expr) Expr

// Iterate takes so many turns from a state, as one node.
func Iterate(count int, state, fixed Expr, turn Turn) Expr {
	return loop(count, false, state, fixed, turn)
}

// Until takes turns until the state's first element is not 0, and no more than most of them.
func Until(most int, state, fixed Expr, turn Turn) Expr {
	return loop(most, true, state, fixed, func(state, fixed Expr) Expr { return state.At(0).Select(state, turn(state, fixed)) })
}

func loop(count int, stops bool, state, fixed Expr, turn Turn) Expr {
	if err := firstErr(state, fixed); err != nil {
		return Fail(err)
	}
	body, err := Sketch(func(args ...Expr) Expr { return turn(args[0], args[1]) }, state.Size(), fixed.Size())
	if err != nil {
		return Fail(err)
	}
	if body.Size() != state.Size() {
		return failf("a loop's turn takes a state of %d to one of %d", state.Size(), body.Size())
	}
	if body.HasNetworks() {
		return failf("a loop's turn cannot call a network")
	}
	return apply(&Operation{Kind: KindLoop, Size: state.Size(), Loop: &Loop{body, count, stops}}, Concat(state, fixed))
}

// RaiseLoop builds the results of a lane.Repeat on its operands, of which the count is a constant.
func RaiseLoop(l *lane.Loop, operands []Expr) Expr {
	count, known := Values(operands[0])
	if !known || l.Back != nil {
		return failf("only a forward loop of a known count can stand in a graph")
	}
	split := 1 + len(l.Body.Outputs)
	return loop(int(count[0]), l.Stops, Concat(operands[1:split]...), Concat(operands[split:]...), func(state, fixed Expr) Expr {
		return Raise(l.Body, state, fixed)
	})
}

// trace runs a function node by node, on values laid out as evaluate takes them, and returns every node's.
func trace[T float32 | float64](f *Func, lanes int, args ...[]T) [][]T {
	values := append(slices.Clone(args), make([][]T, len(f.Nodes)-f.Args)...)
	for i := f.Args; i < len(f.Nodes); i++ {
		if n := f.Nodes[i]; n.Kind == KindConstant {
			values[i] = Repeat[T](n.Values, lanes)
		} else {
			values[i] = evaluate(&op{Operation: *n.Operation}, lanes, operandValues(n, values))
		}
	}
	return values
}

func operandValues[T any](n Node, values [][]T) [][]T {
	operands := make([][]T, len(n.Operands))
	for j, at := range n.Operands {
		operands[j] = values[at]
	}
	return operands
}

// statesOf lists a loop's states, from the first to the last.
func statesOf[T float32 | float64](o *op, lanes int, operand []T) (states [][]T, fixed []T) {
	state, fixed := operand[:o.Size*lanes], operand[o.Size*lanes:]
	for states = [][]T{state}; len(states) <= o.Loop.Count && (!o.Loop.Stops || slices.Contains(state[:lanes], 0)); {
		state = trace(o.Loop.Body, lanes, state, fixed)[o.Loop.Body.Result]
		states = append(states, state)
	}
	return states, fixed
}

// unwind is a loop's share of an adjoint.
func unwind[T float32 | float64](o *op, lanes int, adjoint, operand []T) []T {
	states, fixed := statesOf(o, lanes, operand)
	ofFixed := make([]T, len(fixed))
	for _, state := range slices.Backward(states[:len(states)-1]) {
		adjoints := pull(o.Loop.Body, lanes, trace(o.Loop.Body, lanes, state, fixed), adjoint)
		adjoint = make([]T, len(state))
		addTo(adjoint, adjoints[lane.LoopState])
		addTo(ofFixed, adjoints[lane.LoopFixed])
	}
	return slices.Concat(adjoint, ofFixed)
}

// pull takes the adjoint of a function's result back through a trace. A node that it never reaches has nil.
func pull[T float32 | float64](f *Func, lanes int, values [][]T, adjoint []T) [][]T {
	adjoints := make([][]T, len(f.Nodes))
	adjoints[f.Result] = adjoint
	for i := len(f.Nodes) - 1; i >= f.Args; i-- {
		n := f.Nodes[i]
		o, first := &op{Operation: *n.Operation}, 0
		read := append([][]T{adjoints[i]}, operandValues(n, values)[:min(len(n.Operands), 2)]...)
		for j, follows := range o.DiffWRT(len(n.Operands)) {
			at := n.Operands[j]
			if follows && adjoints[i] != nil {
				part := evaluateShare(&share{op: op{Operation: Operation{Size: f.Nodes[at].Size}}, of: o, operand: j, first: first}, lanes, read)
				addTo(part, adjoints[at])
				adjoints[at] = part
			}
			first += f.Nodes[at].Size
		}
	}
	return adjoints
}
