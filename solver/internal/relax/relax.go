// Package relax gives slopes to what has none in a problem: comparisons, logic, choices and floor.
//
// Every condition gets a margin, which is positive where it holds. A comparison's is its gap over
// the gap's usual size; "or" takes the greater of two, "and" the lesser, and "not" the negative.
// A smooth step of the margin then stands in for the condition. So "a or b" has a slope even where
// both hold, and as the step narrows, its derivative tends to that of the condition's chance.
package relax

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Certain is the margin of a condition that holds whatever the policy does.
const Certain = 1e6

// widestGap is the most that one gap counts for in a gauge, so that a few lanes cannot rule it.
const widestGap = 30

// Program is some outputs of a function of the state, the action, the noise and the step.
type Program struct {
	*lane.Program
	// Comparisons counts those that the policy can move. Each has a gauge: the usual size of its gap.
	Comparisons int
	// Jumps holds if an output can jump as the policy changes.
	Jumps bool

	movable, sawtooth []bool
	// chooser has, for each instruction that reads one of the chosen actions and nothing else, which that is. The others have -1.
	chooser []int
}

// New prepares some outputs of a program. chosen marks the actions that are picked from rivals, and so have no slope of their own.
func New(p *lane.Program, outputs []int, chosen []bool) *Program {
	b := lane.NewBuilder(p.Ports...)
	values, kept := b.Inline(p, b.Input), make([]lane.Ref, len(outputs))
	for i, output := range outputs {
		kept[i] = values[p.Outputs[output]]
	}
	r := &Program{Program: b.Finish(kept...)}
	r.movable, r.sawtooth, r.chooser = r.Reads(0, 1), sawteeth(r.Code), choosers(r.Code, chosen)
	for i, in := range r.Code {
		if r.movable[i] && isComparison(in.Op) && r.chooser[i] < 0 {
			r.Comparisons++
		}
		r.Jumps = r.Jumps || r.chooser[i] >= 0 || r.movable[i] && (isComparison(in.Op) || in.Op == lane.Floor && !r.sawtooth[i])
	}
	return r
}

func isComparison(op lane.Op) bool { return op == lane.Less || op == lane.LessEq }

// sawteeth marks each floor that is taken from what it was made of, as in mod or a fraction. Such a
// difference has its slope already, and giving the floor one would cancel it.
func sawteeth(code []lane.Instr) []bool {
	const hops = 3
	var within func(from lane.Ref, depth int, found func(lane.Ref) bool) bool
	within = func(from lane.Ref, depth int, found func(lane.Ref) bool) bool {
		return found(from) || depth > 0 && slices.ContainsFunc(code[from].Operands(), func(arg lane.Ref) bool { return within(arg, depth-1, found) })
	}
	marked := make([]bool, len(code))
	for _, in := range code {
		if in.Op == lane.Sub && code[in.Args[0]].Op != lane.Const {
			within(in.Args[1], hops, func(at lane.Ref) bool {
				marked[at] = marked[at] || code[at].Op == lane.Floor && within(at, hops, func(source lane.Ref) bool { return source == in.Args[0] })
				return false
			})
		}
	}
	return marked
}

// Step rises from 0 to 1 as a margin passes 0. Its tails are heavy, so that far lanes still feel it.
func Step(margin, width graph.Expr) graph.Expr {
	return margin.Div(margin.Square().Add(width.Square()).Sqrt()).Mul(0.5).Add(0.5)
}

// Options say how to relax.
type Options struct {
	// PerGauge is 1 over each comparison's gauge, and Width is the smooth step's, in gauges.
	PerGauge, Width graph.Expr
	// Keep leaves every value as it is, and gives conditions and floors Share of their slopes.
	// Without it, the smooth steps' values are used too.
	Keep  bool
	Share graph.Expr
	// Rivals has each chosen action's runner-up, and Leads the margin by which it lost.
	Rivals, Leads graph.Expr
}

// Relaxed is a program's outputs.
type Relaxed struct {
	Values graph.Expr
	// Margins has one for each output, which is empty unless the output is a condition.
	Margins []graph.Expr
	// Gaps is each comparison's, in its gauge.
	Gaps graph.Expr
}

// value is an instruction as written, and as relaxed.
type value struct {
	exact, relaxed graph.Expr
	margin         graph.Expr // empty unless it is 0 or 1
	rival          graph.Expr // exact, had its chooser gone the other way
}

func (v value) isCondition() bool { return v.margin.Size() > 0 }

type builder struct {
	*Program
	Options
	values []value
	gaps   []graph.Expr
}

// Build relaxes the program on its ports.
func (r *Program) Build(options Options, ports ...graph.Expr) Relaxed {
	b := builder{Program: r, Options: options, values: make([]value, len(r.Code))}
	for i := range r.Code {
		b.values[i] = b.build(i, ports)
	}
	out := Relaxed{Gaps: graph.Detach(graph.Concat(b.gaps...))}
	var values []graph.Expr
	for _, output := range r.Outputs {
		values, out.Margins = append(values, b.values[output].relaxed), append(out.Margins, b.values[output].margin)
	}
	out.Values = graph.Concat(values...)
	return out
}

func (b *builder) build(i int, ports []graph.Expr) value {
	in := &b.Code[i]
	apply := func(of func(value) graph.Expr) graph.Expr {
		var operands []any
		for _, arg := range in.Operands() {
			operands = append(operands, of(b.values[arg]))
		}
		switch in.Op {
		case lane.Repeat: // the search for a root, whose slope comes from outside it
			exact := make([]graph.Expr, len(operands))
			for j, arg := range in.Operands() {
				exact[j] = b.values[arg].exact
			}
			return graph.Detach(graph.RaiseLoop(in.Loop, exact))
		case lane.Element:
			return of(b.values[in.Args[0]]).At(int(in.Index))
		case lane.Forward:
			inputs := make([]graph.Expr, len(operands))
			for j, arg := range in.Operands() {
				inputs[j] = of(b.values[arg])
			}
			return graph.RaiseCall(in, inputs)
		case lane.Const:
			return graph.Vector(in.Value)
		case lane.Input:
			return ports[in.Port].At(int(in.Index))
		case lane.Lookup:
			return graph.Lookup(in.Table, of(b.values[in.Args[0]]))
		default:
			return graph.Map(in.Op, operands...)
		}
	}
	v := value{exact: apply(func(v value) graph.Expr { return v.exact })}
	if v.rival = v.exact; b.chooser[i] >= 0 {
		if in.Op == lane.Input {
			return b.chosen(i, v.exact, b.Rivals.At(b.chooser[i]))
		}
		return b.chosen(i, v.exact, apply(func(v value) graph.Expr { return v.rival }))
	}
	v.relaxed, v.margin = v.exact, b.margin(i, v.exact)
	first := b.values[in.Args[0]]
	if chooser := b.chooser[in.Args[0]]; in.Op == lane.Select && chooser >= 0 && !first.isCondition() { // as in on ? heat : 0
		first = b.condition(chooser, first.exact.NotEqual(0), first.rival.NotEqual(0))
	}
	switch {
	case !b.movable[i] || in.Loop != nil:
	case v.isCondition():
		if v.relaxed = Step(v.margin, b.Width); b.Keep {
			v.relaxed = b.slope(v.exact, v.relaxed)
		}
	case in.Op == lane.Floor && !b.sawtooth[i]:
		v.relaxed = b.slope(v.exact, first.relaxed)
	case in.Op == lane.Select && first.isCondition():
		then, otherwise := b.values[in.Args[1]].relaxed, b.values[in.Args[2]].relaxed
		jump := then.Sub(otherwise)
		jump = jump.Abs().Less(math.MaxFloat32).Select(jump, 0)
		v.relaxed = first.exact.Select(then, otherwise).Add(first.relaxed.Sub(first.exact).Mul(jump))
	case slices.ContainsFunc(in.Operands(), func(arg lane.Ref) bool { return b.values[arg].relaxed != b.values[arg].exact }):
		v.relaxed = apply(func(v value) graph.Expr { return v.relaxed })
	}
	return v
}

func (b *builder) slope(exact, like graph.Expr) graph.Expr {
	if b.Keep {
		like = like.Mul(b.Share)
	}
	return graph.WithSlope(exact, like)
}

// margin is empty for an instruction that is no condition.
func (b *builder) margin(i int, exact graph.Expr) graph.Expr {
	in := &b.Code[i]
	x, y, z := b.values[in.Args[0]], b.values[in.Args[1]], b.values[in.Args[2]]
	switch {
	case isComparison(in.Op) && b.movable[i]:
		gap := y.relaxed.Sub(x.relaxed).Mul(b.PerGauge.At(len(b.gaps)))
		b.gaps = append(b.gaps, gap.Abs().Less(widestGap).Select(gap.Abs(), widestGap))
		return gap.Abs().Less(Certain).Select(gap, certainly(exact))
	case in.Op == lane.Equal && x.isCondition() && b.Code[in.Args[1]].Op == lane.Const && b.Code[in.Args[1]].Value == 0:
		return x.margin.Neg()
	case isComparison(in.Op) || in.Op == lane.Equal || in.Op == lane.Const && (in.Value == 0 || in.Value == 1):
		return certainly(exact)
	case in.Op.Arity() < 2 || !x.isCondition() || !y.isCondition():
		return graph.Expr{}
	case in.Op == lane.Mul || in.Op == lane.Min:
		return x.margin.Min(y.margin)
	case in.Op == lane.Max:
		return x.margin.Max(y.margin)
	case in.Op == lane.Select && z.isCondition():
		return choice(x.margin, y.margin, z.margin)
	default:
		return graph.Expr{}
	}
}

func certainly(condition graph.Expr) graph.Expr { return condition.Select(Certain, -Certain) }

// choice is the margin of "if c then x else y".
func choice(c, x, y graph.Expr) graph.Expr {
	is := func(margin graph.Expr, value float64) bool {
		values, constant := graph.Values(margin)
		return constant && values[0] == value
	}
	switch {
	case is(x, Certain) && is(y, -Certain):
		return c
	case is(x, Certain):
		return c.Max(y)
	case is(y, -Certain):
		return c.Min(x)
	default:
		return c.Min(x).Max(c.Neg().Min(y))
	}
}
