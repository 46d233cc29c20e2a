package graph

import "github.com/dpgpd/dpgpd/internal/compiler/lane"

// Raise builds the outputs of a verified lane program with no calls on these ports, so that a stored policy can act
// inside a graph.
func Raise(p *lane.Program, ports ...Expr) Expr { return Concat(RaiseEach(p, ports...)...) }

// RaiseEach is Raise with the outputs apart, so that those that are constants show it.
func RaiseEach(p *lane.Program, ports ...Expr) []Expr {
	values := make([]Expr, len(p.Code))
	for i := range p.Code {
		switch in := &p.Code[i]; in.Op {
		case lane.Const:
			values[i] = Vector(in.Value)
		case lane.Input:
			values[i] = ports[in.Port].At(int(in.Index))
		case lane.Lookup:
			values[i] = apply(&op{Operation: Operation{Kind: KindLookup, Size: 1, Table: in.Table}}, values[in.Args[0]])
		case lane.Repeat, lane.Unwind:
			operands := make([]Expr, len(in.Operands()))
			for j, arg := range in.Operands() {
				operands[j] = values[arg]
			}
			values[i] = RaiseLoop(in.Loop, operands)
		case lane.Element:
			values[i] = values[in.Args[0]].At(int(in.Index))
		default:
			var operands []any
			for _, arg := range in.Operands() {
				operands = append(operands, values[arg])
			}
			values[i] = Map(in.Op, operands...)
		}
	}
	outputs := make([]Expr, len(p.Outputs))
	for i, out := range p.Outputs {
		outputs[i] = values[out]
	}
	return outputs
}
