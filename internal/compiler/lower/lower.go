// Package lower turns graphs into lane programs, and derives a rollout's way back from its step.
package lower

import (
	"errors"
	"fmt"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// maxInstructions bounds each part of a rollout: the problem, its policy and a method's copies of both. An adaptive step
// takes some 20 instructions for each operation of a rate.
const maxInstructions = 1 << 24

// Scan lowers a scan to the program that backends load.
func Scan(scan engine.Scan) (*engine.Program, error) {
	plan, err := scan.Plan()
	if err != nil {
		return nil, err
	}
	p := &engine.Program{Stats: plan.Stats, Products: plan.Products, Ends: scan.Ends, Plan: plan}
	if p.Start, err = Func(plan.Start); err != nil {
		return nil, err
	}
	if p.Step, err = Func(plan.Step); err != nil {
		return nil, err
	}
	if p.Finish, err = Func(plan.Finish); err != nil {
		return nil, err
	}
	if plan.Loss != nil {
		if p.Reverse, err = reverse(plan, p.Step); err != nil {
			return nil, err
		}
	}
	return p, p.Seal()
}

// Func turns a graph into a simplified lane program, with a port for each argument.
func Func(f *graph.Func) (*lane.Program, error) { return FuncWithin(f, maxInstructions) }

// FuncWithin is Func that gives up past a number of instructions, dead ones included.
func FuncWithin(f *graph.Func, limit int) (*lane.Program, error) { return emit(f, limit, false) }

func checkLength(instructions, limit int) error {
	if instructions > limit {
		return fault.Input("the compiled program is %w; the limit is %d instructions", graph.ErrTooLarge, limit)
	}
	return nil
}

// emitter writes out each element of each node.
type emitter struct {
	*lane.Builder
	nodes  []graph.Node
	values [][]lane.Ref
	limit  int
}

// emit keeps the ops that only mark the way back if marks is set.
func emit(f *graph.Func, limit int, marks bool) (*lane.Program, error) {
	e := emitter{lane.NewBuilder(f.ArgSizes()...), f.Nodes, make([][]lane.Ref, len(f.Nodes)), limit}
	e.KeepsMarks = marks
	for i := f.Args; i < len(f.Nodes); i++ {
		element, err := e.elementsOf(f.Nodes[i])
		if err != nil {
			return nil, err
		}
		e.values[i] = make([]lane.Ref, f.Nodes[i].Size)
		for k := range e.values[i] {
			e.values[i][k] = element(k)
		}
		if err := checkLength(e.Len(), limit); err != nil {
			return nil, err
		}
	}
	return e.Finish(e.all(f.Result)...), nil
}

// at reads an argument's element only when it is needed: most weights never are.
func (e *emitter) at(node, k int) lane.Ref {
	if e.nodes[node].Kind == graph.KindInput {
		return e.Input(node, k)
	}
	return e.values[node][k]
}

func (e *emitter) all(node int) []lane.Ref {
	refs := make([]lane.Ref, e.nodes[node].Size)
	for k := range refs {
		refs[k] = e.at(node, k)
	}
	return refs
}

func (e *emitter) call(n graph.Node) (lane.Ref, error) {
	if n.Table != nil {
		return e.FixedForward(n.Network, n.Table, e.all(n.Operands[0])), nil
	}
	if n.Operands[0] != lane.WeightsPort || e.nodes[lane.WeightsPort].Kind != graph.KindInput {
		return 0, errors.New("a network's weights must be in the function's first argument")
	}
	return e.Forward(n.Network, n.First, e.all(n.Operands[1])), nil
}

// elementsOf returns the function that emits each element of a node.
func (e *emitter) elementsOf(n graph.Node) (func(k int) lane.Ref, error) {
	switch n.Kind {
	case graph.KindConstant:
		return func(k int) lane.Ref { return e.Const(n.Values[k]) }, nil
	case graph.KindMap:
		return func(k int) lane.Ref {
			var args [3]lane.Ref
			for j, operand := range n.Operands {
				args[j] = e.at(operand, k)
			}
			if n.Op.Marks() && !e.KeepsMarks {
				return args[0]
			}
			return e.Apply(n.Op, args[:len(n.Operands)]...)
		}, nil
	case graph.KindGather:
		return func(k int) lane.Ref {
			from, parts := int(n.Index[k]), n.Operands
			for ; from >= e.nodes[parts[0]].Size; parts = parts[1:] {
				from -= e.nodes[parts[0]].Size
			}
			return e.at(parts[0], from)
		}, nil
	case graph.KindReduce:
		terms := e.all(n.Operands[0])
		run := len(terms) / n.Size
		return func(k int) lane.Ref {
			total := terms[k*run]
			for _, term := range terms[k*run+1 : (k+1)*run] {
				total = e.Apply(n.Op, total, term)
			}
			return total
		}, nil
	case graph.KindLookup:
		return func(k int) lane.Ref { return e.Lookup(n.Table, e.at(n.Operands[0], k)) }, nil
	case graph.KindNetwork:
		call, err := e.call(n)
		return func(k int) lane.Ref { return e.Element(call, k) }, err
	case graph.KindLoop:
		body, err := emit(n.Loop.Body, e.limit, e.KeepsMarks)
		if err != nil {
			return nil, err
		}
		given := e.all(n.Operands[0])
		last := e.Repeat(e.Const(float64(n.Loop.Count)), body, n.Loop.Stops, given[:n.Size], given[n.Size:])
		return func(k int) lane.Ref { return last[k] }, nil
	default:
		return nil, fmt.Errorf("the compiler does not know op %v of kind %d", n.Op, n.Kind)
	}
}
