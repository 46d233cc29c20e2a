package graph

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Ceil rounds up.
func (x Expr) Ceil() Expr { return x.Neg().Floor().Neg() }

// Round gives the nearest whole number, and the even one of two that are as near.
func (x Expr) Round() Expr {
	below := x.Floor()
	past := x.Sub(below)
	return below.Add(past.Equal(0.5).Select(below.Mod(2), past.Greater(0.5)))
}

// Hypot is the length of the vector (x, y), also where the squares would overflow or vanish.
func (x Expr) Hypot(y any) Expr {
	a, b := x.Abs(), Of(y).Abs()
	long, short := a.Max(b), b.Min(a) // a tie gives each of them a slope
	share := short.Less(math.Inf(1)).And(long).Select(short.Div(long).Clip(0, 1), 0)
	return long.Greater(0x1p-60).And(long.Less(0x1p60)).Select(PlainHypot(x, y), long.Mul(PlainHypot(share, 1)))
}

// PlainHypot is a cheaper Hypot, for values of ordinary size.
func PlainHypot(x Expr, y any) Expr { return x.Square().Add(Of(y).Square()).Sqrt() }

// otherLeg is the square root of 1 - x², without its cancellation.
func (x Expr) otherLeg() Expr { return Of(1).Sub(x).Mul(x.Add(1)).Sqrt() }

// Asin is the inverse sine.
func (x Expr) Asin() Expr { return x.Atan2(x.otherLeg()) }

// Acos is the inverse cosine.
func (x Expr) Acos() Expr { return x.otherLeg().Atan2(x) }

// Atan is the inverse tangent.
func (x Expr) Atan() Expr { return x.Atan2(1) }

// Cosh is the hyperbolic cosine. It halves before it squares, since exp(x) overflows sooner than the result.
func (x Expr) Cosh() Expr {
	up, down := x.Mul(0.5).Exp(), x.Mul(-0.5).Exp()
	return up.Mul(0.5).Mul(up).Add(down.Mul(0.5).Mul(down))
}

// Sinh is the hyperbolic sine. A difference of exponentials would lose its digits near 0.
func (x Expr) Sinh() Expr { return x.Tanh().Mul(x.Cosh()) }

// Log10 is the logarithm to the base 10.
func (x Expr) Log10() Expr { return x.logTo(10) }

// Log2 is the logarithm to the base 2.
func (x Expr) Log2() Expr { return x.logTo(2) }

// logTo is exact at the powers of the base, so that floor(log10(1000)) is 3.
func (x Expr) logTo(base float64) Expr {
	log := x.Log().Div(math.Log(base))
	whole := log.Add(0.5).Floor()
	return WithSlope(Of(base).Pow(whole).Equal(x).Select(whole, log), log)
}

// Prod multiplies all the elements.
func (x Expr) Prod() Expr {
	if x.Err() != nil || x.Size() < 2 {
		return reduce(lane.Mul, x, 1)
	}
	half := x.Size() / 2
	parts := Read(x)
	return Concat(parts.Take(half).Mul(parts.Take(half)), parts.Take(x.Size()-2*half)).Prod()
}

// Argmin is the place of the first of the smallest elements.
func (x Expr) Argmin() Expr {
	x = Reshape(x, 0)
	return x.Equal(x.Least()).Select(Count(x.Size()), x.Equal(x).Select(x.Size(), math.NaN())).Least()
}

// Argmax is the place of the first of the largest elements.
func (x Expr) Argmax() Expr { return x.Neg().Argmin() }

// Cross is the cross product of vectors of 3. For vectors of 2, it is the one element that is not 0.
func (x Expr) Cross(operand any) Expr {
	y := Of(operand)
	if err := firstErr(x, y); err != nil {
		return Fail(err)
	}
	if x.Size() != y.Size() || x.Size() < 2 || x.Size() > 3 || x.cols+y.cols > 0 {
		return failf("cross takes two vectors of 3, or of 2, not %s and %s", Describe(x), Describe(y))
	}
	minor := func(i, j int) Expr { return x.At(i).Mul(y.At(j)).Sub(x.At(j).Mul(y.At(i))) }
	if x.Size() == 2 {
		return minor(0, 1)
	}
	return Concat(minor(1, 2), minor(2, 0), minor(0, 1))
}
