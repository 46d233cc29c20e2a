// Package lower turns graphs into lane programs, and derives a rollout's way back from its step.
package lower

import (
	"fmt"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// maxInstructions bounds each part of a rollout: the problem, its policy and a method's copies of both.
const maxInstructions = 1 << 21

// Scan lowers a scan to the program that backends load.
func Scan(scan engine.Scan) (*engine.Program, error) {
	plan, err := scan.Plan()
	if err != nil {
		return nil, err
	}
	p := &engine.Program{Stats: plan.Stats, Products: plan.Products, Plan: plan}
	if p.Start, err = Func(plan.Start); err != nil {
		return nil, err
	}
	if p.Step, err = Func(plan.Step); err != nil {
		return nil, err
	}
	if p.Finish, err = Func(plan.Finish); err != nil {
		return nil, err
	}
	return p, p.Seal()
}

// Func turns a graph into a simplified lane program, with a port for each argument.
func Func(f *graph.Func) (*lane.Program, error) { return FuncWithin(f, maxInstructions) }

// FuncWithin is Func that gives up past a number of instructions, dead ones included.
func FuncWithin(f *graph.Func, limit int) (*lane.Program, error) {
	ports := make([]int, f.Args)
	for i := range ports {
		ports[i] = f.Nodes[i].Size
	}
	b := lane.NewBuilder(ports...)
	values := make([][]lane.Ref, len(f.Nodes))
	for i, n := range f.Nodes {
		operands := make([][]lane.Ref, len(n.Operands))
		for j, at := range n.Operands {
			operands[j] = values[at]
		}
		element, err := lowerNode(b, i, n, operands)
		if err != nil {
			return nil, err
		}
		values[i] = make([]lane.Ref, n.Size)
		for k := range values[i] {
			values[i][k] = element(k)
		}
		if b.Len() > limit {
			return nil, fault.Input("the compiled program is %w; the limit is %d instructions", graph.ErrTooLarge, limit)
		}
	}
	return b.Finish(values[f.Result]...), nil
}

// lowerNode returns the function that emits each element of a node.
func lowerNode(b *lane.Builder, position int, n graph.Node, operands [][]lane.Ref) (func(k int) lane.Ref, error) {
	switch n.Kind {
	case graph.KindInput:
		return func(k int) lane.Ref { return b.Input(position, k) }, nil
	case graph.KindConstant:
		return func(k int) lane.Ref { return b.Const(n.Values[k]) }, nil
	case graph.KindMap:
		return func(k int) lane.Ref {
			var args [3]lane.Ref
			for j, operand := range operands {
				args[j] = operand[k]
			}
			return b.Apply(n.Op, args[:len(operands)]...)
		}, nil
	case graph.KindGather:
		return func(k int) lane.Ref {
			from, part := int(n.Index[k]), 0
			for ; from >= len(operands[part]); part++ {
				from -= len(operands[part])
			}
			return operands[part][from]
		}, nil
	case graph.KindReduce:
		run := len(operands[0]) / n.Size
		return func(k int) lane.Ref {
			total := operands[0][k*run]
			for _, term := range operands[0][k*run+1 : (k+1)*run] {
				total = b.Apply(n.Op, total, term)
			}
			return total
		}, nil
	default:
		return nil, fmt.Errorf("the compiler does not know op %v of kind %d", n.Op, n.Kind)
	}
}
