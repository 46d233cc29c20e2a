package lower

import "github.com/dpgpd/dpgpd/internal/compiler/lane"

// term is a value of the program being built. The zero term is an adjoint that is not there.
type term struct {
	b   *lane.Builder
	ref lane.Ref
}

func (t term) op(op lane.Op, others ...term) term {
	operands := []lane.Ref{t.ref}
	for _, other := range others {
		operands = append(operands, other.ref)
	}
	return term{t.b, t.b.Apply(op, operands...)}
}

func (t term) number(value float64) term { return term{t.b, t.b.Const(value)} }

func (t term) neg() term          { return t.op(lane.Neg) }
func (t term) add(u term) term    { return t.op(lane.Add, u) }
func (t term) sub(u term) term    { return t.op(lane.Sub, u) }
func (t term) mul(u term) term    { return t.op(lane.Mul, u) }
func (t term) div(u term) term    { return t.op(lane.Div, u) }
func (t term) less(u term) term   { return t.op(lane.Less, u) }
func (t term) positive() term     { return t.number(0).less(t) }
func (t term) where(c term) term  { return c.op(lane.Select, t, t.number(0)) }
func (t term) unless(c term) term { return c.op(lane.Select, t.number(0), t) }

// times and over give 0 for an adjoint of 0, whatever the factor: a branch not taken may hold NaN.
func (t term) times(factor term) term { return t.guard(t.mul(factor), factor) }
func (t term) over(factor term) term  { return t.guard(t.div(factor), factor) }

func (t term) guard(result, factor term) term {
	if _, constant := t.b.Value(factor.ref); constant {
		return result
	}
	return result.where(t)
}

// split gives the adjoint to the first operand where it wins, and otherwise to the second.
func (t term) split(firstWins term) shares { return shares{t.where(firstWins), t.unless(firstWins)} }

// shares are what an op adds to the adjoint of each operand.
type shares [3]term

// rules has the derivative of each op, from its adjoint g, its result y and its operands a and b.
// An op without a rule has no slope. Where a slope has no value at a point, it is 0 there.
var rules = map[lane.Op]func(g, y, a, b term) shares{
	lane.Neg:    func(g, _, _, _ term) shares { return shares{g.neg()} },
	lane.Abs:    func(g, _, a, _ term) shares { return shares{g.mul(a.positive().sub(a.less(a.number(0))))} },
	lane.Sqrt:   func(g, y, _, _ term) shares { return shares{g.div(y.add(y)).where(y.positive())} },
	lane.Exp:    func(g, y, _, _ term) shares { return shares{g.times(y)} },
	lane.Log:    func(g, _, a, _ term) shares { return shares{g.over(a)} },
	lane.Sin:    func(g, _, a, _ term) shares { return shares{g.times(a.op(lane.Cos))} },
	lane.Cos:    func(g, _, a, _ term) shares { return shares{g.times(a.op(lane.Sin)).neg()} },
	lane.Tanh:   func(g, y, _, _ term) shares { return shares{g.times(y.number(1).sub(y.mul(y)))} },
	lane.Add:    func(g, _, _, _ term) shares { return shares{g, g} },
	lane.Sub:    func(g, _, _, _ term) shares { return shares{g, g.neg()} },
	lane.Mul:    func(g, _, a, b term) shares { return shares{g.times(b), g.times(a)} },
	lane.Div:    func(g, y, _, b term) shares { return shares{g.over(b), g.over(b).times(y).neg()} },
	lane.Pow:    powRule,
	lane.Atan2:  atan2Rule,
	lane.Min:    func(g, _, a, b term) shares { return g.split(a.op(lane.LessEq, b)) },
	lane.Max:    func(g, _, a, b term) shares { return g.split(b.op(lane.LessEq, a)) },
	lane.Select: func(g, _, a, _ term) shares { return shares{{}, g.where(a), g.unless(a)} },
	lane.Slope:  func(g, _, _, _ term) shares { return shares{{}, g} },
	lane.OneWay: func(g, _, _, b term) shares { return shares{g.unless(g.mul(b).less(g.number(0)))} },
}

func powRule(g, y, a, b term) shares {
	one := g.number(1)
	slope := a.op(lane.Select, b.mul(a.op(lane.Pow, b.sub(one))), b.op(lane.Equal, one))
	return shares{g.times(slope), g.times(y.mul(a.op(lane.Log)).where(a.positive()))}
}

func atan2Rule(g, _, rise, run term) shares {
	square := rise.mul(rise).add(run.mul(run))
	scaled := g.over(square).where(square)
	return shares{scaled.times(run), scaled.times(rise).neg()}
}
