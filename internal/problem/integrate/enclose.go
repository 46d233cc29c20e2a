package integrate

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// band holds a value throughout a substep: as the time s goes from −1 to 1, it stays within slack of
// centre + slope·s. Unlike an interval, it knows that two things which move together stay apart. For a
// smooth value, the slack falls with the square of the substep's length.
type band struct{ centre, slope, slack graph.Expr }

var nothing = graph.Of(0)

func still(x graph.Expr) band { return band{x, nothing, nothing} }

// fromStill holds for a band that still made. The cases for it only leave out nodes that the compiler would drop,
// which are most of those of a long rate.
func (b band) fromStill() bool { return b.slope == nothing && b.slack == nothing }

func between(low, high graph.Expr) band {
	return band{low.Add(high).Div(2), graph.Of(0), high.Sub(low).Div(2)}
}

func (b band) radius() graph.Expr { return b.slope.Abs().Add(b.slack) }
func (b band) low() graph.Expr    { return b.centre.Sub(b.radius()) }
func (b band) high() graph.Expr   { return b.centre.Add(b.radius()) }

// isStill holds if the value is known not to move, whatever the inputs.
func (b band) isStill() bool {
	radius, known := graph.Values(b.radius())
	return known && radius[0] == 0
}

func (b band) plus(c band) band {
	if c.fromStill() {
		return band{b.centre.Add(c.centre), b.slope, b.slack}
	}
	return band{b.centre.Add(c.centre), b.slope.Add(c.slope), b.slack.Add(c.slack)}
}

func (b band) minus(c band) band {
	if c.fromStill() {
		return b.plus(still(c.centre.Neg()))
	}
	return b.plus(band{c.centre.Neg(), c.slope.Neg(), c.slack})
}

func (b band) scaled(by graph.Expr) band {
	return band{b.centre.Mul(by), b.slope.Mul(by), b.slack.Mul(by.Abs())}
}

func (b band) times(c band) band {
	if c.fromStill() {
		return b.scaled(c.centre)
	}
	if b.fromStill() {
		return c.scaled(b.centre)
	}
	bend := b.slope.Mul(c.slope).Div(2) // s² lies within ½ of ½
	slack := b.slack.Mul(c.centre.Abs().Add(c.radius())).Add(c.slack.Mul(b.centre.Abs().Add(b.slope.Abs())))
	return band{b.centre.Mul(c.centre).Add(bend), b.centre.Mul(c.slope).Add(c.centre.Mul(b.slope)), slack.Add(bend.Abs())}
}

// bent applies a function that is convex, or concave, from low to high. It then parts from its chord by at most twice
// what it does in the middle.
func (b band) bent(f func(graph.Expr) graph.Expr, low, high graph.Expr) band {
	first, last, middle := f(low), f(high), low.Add(high).Div(2)
	chord := high.Greater(low).Select(last.Sub(first).Div(high.Sub(low)), 0)
	result := b.minus(still(middle)).scaled(chord).plus(still(f(middle)))
	result.slack = result.slack.Add(f(middle).Sub(first.Add(last).Div(2)).Abs())
	return result
}

// fromZero is bent for a function that has no value below 0.
func (b band) fromZero(f func(graph.Expr) graph.Expr) band {
	return b.bent(f, b.low().Max(0x1p-100), b.high().Max(0x1p-100))
}

// gentle applies a function with this value and slope at the centre, whose slope changes by at most 1 for each unit.
func (b band) gentle(value, slope graph.Expr) band {
	near := band{value, b.slope.Mul(slope), b.slack.Mul(slope.Abs()).Add(b.radius().Square().Div(2))}
	return choose(b.radius().Less(1), near, between(graph.Of(-1), graph.Of(1)))
}

func choose(condition graph.Expr, then, otherwise band) band {
	return band{condition.Select(then.centre, otherwise.centre), condition.Select(then.slope, otherwise.slope), condition.Select(then.slack, otherwise.slack)}
}

// vast stands for no limit, and leaves room to multiply in float32.
const vast = 0x1p60

func (b band) reciprocal() band {
	inverse := func(x graph.Expr) graph.Expr { return graph.Of(1).Div(x) }
	if b.isStill() {
		return still(inverse(b.centre))
	}
	return choose(b.centre.Abs().Greater(b.radius()), b.bent(inverse, b.low(), b.high()), between(graph.Of(-vast), graph.Of(vast)))
}

// extreme is the greater of two for lane.Max, and the lesser for lane.Min.
func extreme(op lane.Op, a, b band) band {
	gap := a.minus(b)
	if op == lane.Min {
		gap = b.minus(a)
	}
	crossing := between(graph.Map(op, a.low(), b.low()), graph.Map(op, a.high(), b.high()))
	return choose(gap.low().GreaterEq(0), a, choose(gap.high().LessEq(0), b, crossing))
}

// mayBeZero and isZero say what a band shows of a condition.
func (b band) mayBeZero() graph.Expr { return b.centre.Abs().LessEq(b.radius()) }
func (b band) isZero() graph.Expr    { return b.centre.Abs().Add(b.radius()).Equal(0) }

// through is the band of an instruction's value, from those of its operands.
func through(in *lane.Instr, a, b, c band) band {
	switch in.Op {
	case lane.Neg:
		return a.scaled(graph.Of(-1))
	case lane.Add:
		return a.plus(b)
	case lane.Sub:
		return a.minus(b)
	case lane.Mul:
		return a.times(b)
	case lane.Div:
		return a.times(b.reciprocal())
	case lane.Abs:
		return choose(a.mayBeZero(), between(graph.Of(0), a.centre.Abs().Add(a.radius())), a.scaled(a.centre.Sign()))
	case lane.Min, lane.Max:
		return extreme(in.Op, a, b)
	case lane.Exp:
		return a.bent(graph.Expr.Exp, a.low().Min(math.Log(vast)), a.high().Min(math.Log(vast)))
	case lane.Sqrt:
		return a.fromZero(graph.Expr.Sqrt)
	case lane.Log:
		return a.fromZero(graph.Expr.Log)
	case lane.Pow:
		exponent := b.times(a.fromZero(graph.Expr.Log))
		return choose(b.radius().Equal(0), a.fromZero(func(x graph.Expr) graph.Expr { return x.Pow(b.centre) }), through(&lane.Instr{Op: lane.Exp}, exponent, b, c))
	case lane.Sin:
		return a.gentle(a.centre.Sin(), a.centre.Cos())
	case lane.Cos:
		return a.gentle(a.centre.Cos(), a.centre.Sin().Neg())
	case lane.Tanh:
		near := a.gentle(a.centre.Tanh(), graph.Of(1).Sub(a.centre.Tanh().Square()))
		return choose(a.radius().Less(0.25), near, between(a.low().Tanh(), a.high().Tanh()))
	case lane.Floor:
		return between(a.low().Floor(), a.high().Floor())
	case lane.Less, lane.LessEq:
		gap := b.minus(a)
		return between(graph.Map(in.Op, 0, gap.low()), graph.Map(in.Op, 0, gap.high()))
	case lane.Equal:
		if in.Args[0] == in.Args[1] {
			return still(graph.Of(1))
		}
		gap := b.minus(a)
		return between(gap.isZero(), gap.mayBeZero())
	case lane.Select:
		return choose(a.isZero(), c, choose(a.mayBeZero(), between(b.low().Min(c.low()), b.high().Max(c.high())), b))
	case lane.Atan2:
		return angle(a, b)
	default:
		first, last := graph.Lookup(in.Table, a.low()), graph.Lookup(in.Table, a.high())
		whole := between(graph.Of(slices.Min(in.Table.Values)), graph.Of(slices.Max(in.Table.Values)))
		return choose(a.high().Floor().Sub(a.low().Floor()).LessEq(1), between(first.Min(last), first.Max(last)), whole)
	}
}

// angle is the band of atan2, which jumps where the point passes behind the origin.
func angle(rise, run band) band {
	reach, distance := rise.radius().Add(run.radius()), graph.PlainHypot(rise.centre, run.centre)
	clear := reach.Less(distance).And(run.low().Greater(0).Or(rise.mayBeZero().Not())).Or(reach.Equal(0))
	near := band{rise.centre.Atan2(run.centre), graph.Of(0), reach.Select(reach.Div(distance).Mul(math.Pi/2), 0)}
	return choose(clear, near, between(graph.Of(-math.Pi), graph.Of(math.Pi)))
}

// turnsSharply is 1 where an instruction may switch, or change by a large factor, within the band of its value and
// of its operands. Only then can a pulse lie between two samples.
func turnsSharply(in *lane.Instr, value, a, b band) graph.Expr {
	straddles := func(x band) graph.Expr { return x.centre.Abs().Less(x.radius()) }
	nearsZero := func(x band) graph.Expr { return x.centre.Abs().Less(x.radius().Mul(2)) }
	switch in.Op {
	case lane.Less, lane.LessEq, lane.Floor, lane.Lookup:
		return value.slack.Greater(0)
	case lane.Abs:
		return straddles(a)
	case lane.Min, lane.Max:
		return straddles(a.minus(b))
	case lane.Exp, lane.Tanh:
		return a.radius().Greater(1)
	case lane.Div:
		if b.isStill() {
			return graph.Of(0)
		}
		return nearsZero(b)
	case lane.Pow:
		return nearsZero(a)
	default:
		return nothing
	}
}

// enclosure is what a program does during a substep.
type enclosure struct {
	outputs []band
	// sharp counts the instructions that turn sharply, and edge the roots and logarithms that may leave their domain.
	sharp, edge graph.Expr
}

// enclose follows a program while the elements of its first port keep to their band.
func enclose(p *lane.Program, y band, held graph.Expr) enclosure {
	e := enclosure{sharp: graph.Of(0), edge: graph.Of(0)}
	ends := []graph.Expr{y.centre.Sub(y.slope), y.centre, y.centre.Add(y.slope)}
	all := *p
	all.Outputs = make([]lane.Ref, len(p.Code))
	for i := range all.Outputs {
		all.Outputs[i] = lane.Ref(i)
	}
	var samples [3][]graph.Expr
	for i, at := range ends {
		if i == 1 || slices.ContainsFunc(p.Code, func(in lane.Instr) bool { return in.HasElements() }) {
			samples[i] = graph.RaiseEach(&all, at, held)
		}
	}
	moving, bands := p.Reads(0), make([]band, len(p.Code))
	for i := range p.Code {
		switch in := &p.Code[i]; {
		case in.HasElements():
		case !moving[i]:
			bands[i] = still(samples[1][i])
		case in.Op == lane.Input:
			bands[i] = band{y.centre.At(int(in.Index)), y.slope.At(int(in.Index)), y.slack.At(int(in.Index))}
		case in.Op == lane.Element: // of a root or a network, which no rule follows: it is taken to be smooth
			first, middle, last := samples[0][i], samples[1][i], samples[2][i]
			bands[i] = band{middle, last.Sub(first).Div(2), middle.Mul(2).Sub(first).Sub(last).Abs()}
		default:
			operands := [3]band{still(nothing), still(nothing), still(nothing)}
			for j, arg := range in.Operands() {
				operands[j] = bands[arg]
			}
			bands[i] = through(in, operands[0], operands[1], operands[2])
			if sharp := turnsSharply(in, bands[i], operands[0], operands[1]); sharp != nothing {
				e.sharp = e.sharp.Add(sharp)
			}
			if a := operands[0]; in.Op == lane.Sqrt || in.Op == lane.Log {
				e.edge = e.edge.Add(a.centre.Abs().Less(a.radius()))
			}
		}
	}
	for _, out := range p.Outputs {
		e.outputs = append(e.outputs, bands[out])
	}
	return e
}
