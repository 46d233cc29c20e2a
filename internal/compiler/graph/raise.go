package graph

import "github.com/dpgpd/dpgpd/internal/compiler/lane"

// Raise builds the outputs of a verified lane program on these ports, so that a stored policy can act inside a graph.
// The only calls that it takes are those that run a fixed network forward.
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
			values[i] = apply(&Operation{Kind: KindLookup, Size: 1, Table: in.Table}, values[in.Args[0]])
		case lane.Repeat, lane.Unwind:
			values[i] = RaiseLoop(in.Loop, pickRefs(values, in.Operands()))
		case lane.Forward, lane.Backward:
			values[i] = RaiseCall(in, pickRefs(values, in.Operands()))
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
	return pickRefs(values, p.Outputs)
}

// RaiseCall builds the results of a call on its operands.
func RaiseCall(in *lane.Instr, operands []Expr) Expr {
	if in.Op != lane.Forward || !in.IsFixed() {
		return failf("of a program's calls, only a fixed network's way forward can stand in a graph")
	}
	return FixedNetwork(in.Call.Network, in.Call.Fixed, Concat(operands...))
}

func pickRefs(values []Expr, refs []lane.Ref) []Expr {
	picked := make([]Expr, len(refs))
	for i, ref := range refs {
		picked[i] = values[ref]
	}
	return picked
}
