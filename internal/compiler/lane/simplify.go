package lane

import "math"

// largestProductPower is the largest whole power that becomes multiplications.
const largestProductPower = 64

// simplify never reorders a sum or a product, so compensated sums survive it. It departs from
// IEEE arithmetic in two ways: 0*x is 0 for every x, which is what makes sparse matrices cheap,
// and the sign of a zero is not kept.
func (b *Builder) simplify(in Instr) (Ref, bool) {
	var values [3]float64
	constants := 0
	for i, arg := range in.Operands() {
		if b.code[arg].Op == Const {
			values[i] = b.code[arg].Value
			constants++
		}
	}
	if constants == in.Op.Arity() {
		return b.Const(in.Op.Eval(values[0], values[1], values[2])), true
	}
	x, y := in.Args[0], in.Args[1]
	switch in.Op {
	case Neg:
		return b.negated(x)
	case Abs:
		return x, b.code[x].Op == Abs
	case Add:
		return either(b.simplifyAdd, x, y)
	case Sub:
		return b.simplifySub(x, y)
	case Mul:
		return either(b.simplifyMul, x, y)
	case Div:
		return b.simplifyDiv(x, y)
	case Pow:
		return b.simplifyPow(x, y)
	case Min:
		return either(func(x, y Ref) (Ref, bool) { return x, x == y || b.is(y, math.Inf(1)) }, x, y)
	case Max:
		return either(func(x, y Ref) (Ref, bool) { return x, x == y || b.is(y, math.Inf(-1)) }, x, y)
	case Select:
		if b.is(x, 0) {
			return in.Args[2], true
		}
		return y, b.code[x].Op == Const || y == in.Args[2]
	default:
		return 0, false
	}
}

// either tries the rule of a commutative op on both orders of its operands.
func either(rule func(x, y Ref) (Ref, bool), x, y Ref) (Ref, bool) {
	if simpler, ok := rule(x, y); ok {
		return simpler, true
	}
	return rule(y, x)
}

func (b *Builder) is(x Ref, value float64) bool {
	return b.code[x].Op == Const && b.code[x].Value == value
}

// negated returns v where x is -v.
func (b *Builder) negated(x Ref) (Ref, bool) { return b.code[x].Args[0], b.code[x].Op == Neg }

func (b *Builder) simplifyAdd(x, y Ref) (Ref, bool) {
	if v, ok := b.negated(y); ok {
		return b.Apply(Sub, x, v), true
	}
	return x, b.is(y, 0)
}

func (b *Builder) simplifySub(x, y Ref) (Ref, bool) {
	if v, ok := b.negated(y); ok {
		return b.Apply(Add, x, v), true
	}
	if b.is(x, 0) {
		return b.Apply(Neg, y), true
	}
	return x, b.is(y, 0)
}

func (b *Builder) simplifyMul(x, y Ref) (Ref, bool) {
	if b.is(y, 0) {
		return b.Const(0), true
	}
	if b.is(y, -1) {
		return b.Apply(Neg, x), true
	}
	if v, ok := b.negated(x); ok && b.code[y].Op == Const {
		return b.Apply(Mul, v, b.Const(-b.code[y].Value)), true
	}
	return x, b.is(y, 1)
}

// simplifyDiv multiplies only where the reciprocal is exact in float32 too: floor(x/3) must not
// depend on how 1/3 rounds.
func (b *Builder) simplifyDiv(x, y Ref) (Ref, bool) {
	if b.code[y].Op != Const {
		return 0, false
	}
	fraction, exponent := math.Frexp(b.code[y].Value)
	if math.Abs(fraction) != 0.5 || exponent < -100 || exponent > 100 {
		return 0, false
	}
	return b.Apply(Mul, x, b.Const(1/b.code[y].Value)), true
}

func (b *Builder) simplifyPow(x, y Ref) (Ref, bool) {
	power := b.code[y].Value
	switch {
	case b.code[y].Op != Const:
		return 0, false
	case power == 0.5:
		return b.Apply(Sqrt, x), true
	case power != math.Trunc(power) || math.Abs(power) > largestProductPower:
		return 0, false
	}
	product := b.Const(1)
	for n := int(math.Abs(power)); n > 0; n /= 2 {
		if n%2 == 1 {
			product = b.Apply(Mul, product, x)
		}
		x = b.Apply(Mul, x, x)
	}
	if power < 0 {
		product = b.Apply(Div, b.Const(1), product)
	}
	return product, true
}
