package graph

import (
	"math"
	"slices"
)

// The functions here are right to about 1e-14 in float64. The same formulas must serve float32, and must not depend on
// whether a backend fuses a product into a sum.

// side is −1 below 0 and otherwise 1. Unlike Abs, x times its side has a slope at 0, which an odd function needs.
func (x Expr) side() Expr { return Detach(x.Less(0).Select(-1, 1)) }

// Copysign is the size of x with the sign of y. −0 is negative.
func (x Expr) Copysign(operand any) Expr {
	y := Of(operand)
	return y.Select(y, Of(1).Div(y)).Less(0).Select(-1, 1).Mul(x.Abs())
}

// Trunc rounds towards 0.
func (x Expr) Trunc() Expr { return x.Max(0).Floor().Add(x.Min(0).Ceil()) }

// Fmod is the remainder of x / y, with the sign of x. It is exact for quotients below 2⁵³.
func (x Expr) Fmod(y any) Expr {
	_, rest := divide(x.Mul(x.side()), Of(y).Abs())
	return rest.Mul(x.side())
}

// Remainder is x less the nearest multiple of y, the even one of two that are as near. It is exact where Fmod is.
func (x Expr) Remainder(y any) Expr {
	size := Of(y).Abs()
	whole, rest := divide(x.Mul(x.side()), size)
	short := size.Sub(rest)
	return rest.Equal(short).Select(whole.Mod(2), rest.Greater(short)).Select(short.Neg(), rest).Mul(x.side())
}

// divide gives the whole quotient of two numbers that are not negative, and what it leaves.
func divide(a, b Expr) (whole, rest Expr) {
	whole, rest = a.Div(b).Floor(), a
	for _, w := range whole.halves() {
		for _, part := range b.halves() {
			rest = rest.Sub(w.Mul(part))
		}
	}
	more := rest.Div(b).Floor() // the quotient was rounded
	small := a.Less(b)          // b may be infinite
	return small.Select(0, whole.Add(more)), small.Select(a, rest.Sub(more.Mul(b)).Clip(0, b))
}

// halves splits a float64 into two terms of 26 bits, whose products are exact (Veltkamp). A float32 stays whole.
func (x Expr) halves() [2]Expr {
	shifted := x.Mul(0x1p-27)
	sum := x.Add(shifted)
	high := Detach(sum.Sub(sum.Sub(shifted)).Mul(0x1p27))
	return [2]Expr{high, x.Sub(high)}
}

// Cbrt is the cube root. A step of Newton's method mends the rounding of the power 1/3.
func (x Expr) Cbrt() Expr {
	root := x.Abs().Pow(1.0 / 3).Mul(x.side())
	mended := root.Sub(root.Sub(x.Div(root.Square())).Div(3))
	return WithSlope(root.Equal(x).Select(x, mended), root) // 0 and ±inf are their own roots
}

// Log1p is log(1 + x). It adds back what the sum rounds away.
func (x Expr) Log1p() Expr {
	sum, near := x.Add(1), x.Min(1)
	lost := near.Sub(near.Add(1).Sub(1))
	return sum.Log().Add(Detach(lost.Div(sum.Max(0.5))))
}

// Expm1 is exp(x) − 1, without its cancellation.
func (x Expr) Expm1() Expr {
	exp := x.Exp()
	return WithSlope(x.Mul(0.5).Tanh().Mul(exp.Add(1)), exp)
}

// far is where asinh and acosh have become log(2x) to the last bit, long before x² overflows.
const far = 0x1p30

// logPastFar is log(x/far), and 0 up to far.
func (x Expr) logPastFar() Expr { return Of(1).Max(x.Div(far)).Log() }

// Asinh is the inverse hyperbolic sine.
func (x Expr) Asinh() Expr {
	size := x.Mul(x.side())
	near := size.Min(far)
	square := near.Square()
	return near.Add(square.Div(square.Add(1).Sqrt().Add(1))).Log1p().Add(size.logPastFar()).Mul(x.side())
}

// Acosh is the inverse hyperbolic cosine.
func (x Expr) Acosh() Expr {
	past := x.Min(far).Sub(1)
	return past.Add(past.Sqrt().Mul(past.Add(2).Sqrt())).Log1p().Add(x.logPastFar())
}

// Atanh is the inverse hyperbolic tangent.
func (x Expr) Atanh() Expr { return x.Log1p().Sub(x.Neg().Log1p()).Mul(0.5) }

// ratio is a quotient of two polynomials, each with its constant first. Those below were fitted, in 90 digits, to values
// from erf's power series at Chebyshev points: by least squares on the relative error, reweighted towards the least
// maximum (Lawson), with the value at 0 held.
type ratio [2][]float64

var (
	// atanh(erf(x))/x in √(x² + 4) − 2, up to x = 6. The error in erf is 9e-16.
	erfRatio = ratio{
		{1.1283791670955126, 0.8801338652310572, 1.1514714626013693, 0.6456654732731661, 0.3940251901645465, 0.16596650694906356,
			0.06530782690504384, 0.01916885425917374, 0.0030341107342580866},
		{1, 0.41567893639064374, 0.7809115707591673, 0.286032013634675, 0.2013605194276007, 0.06871699444738197,
			0.025787434502439876, 0.006071856928168466},
	}
	// erfc(x) exp(x²) in x, up to 28. The error is 6e-17.
	erfcRatio = ratio{
		{1, 2.1920791599092198, 2.3769864431510177, 1.6374960113615453, 0.7820749363449745, 0.26745656073636226,
			0.0654861148692731, 0.011107886234336393, 0.001193440739972367, 6.278290354720183e-05},
		{1, 3.3204583270047228, 5.123722444552497, 4.850792126823142, 3.1297092726418443, 1.4431695663252655,
			0.4838428823278172, 0.117128775675213, 0.0197438556341405, 0.0021153186353450888, 0.00011127979916358225},
	}
	// erfinv(x)/x in √(w + 9) − 3, where w = −log(1 − x²), up to w = 37.6. The error is 2e-15.
	erfinvRatio = ratio{
		{0.886226925452758, 1.0419189518091903, 2.1953560581096174, 2.237517964723224, 2.2690406362369413, 1.760238821738774, 1.1978816974078514,
			0.6876097804885517, 0.3488849625600717, 0.1557864431300367, 0.06192535214630726, 0.016424076483734295, 0.006967804416531805, 0.001101276252156965},
		{1, -0.3951166877707066, 2.3668891640584384, -0.49157088029827345, 1.8981103739807503, -0.07707380820155592, 0.6484999849852684,
			0.07790869605101965, 0.11402502774279412, 0.030994228515887078, 0.01125329753254379, 0.0037153005802313863, 0.0011004367706656665},
	}
)

func (r ratio) at(x Expr) Expr {
	sums := [2]Expr{Of(0), Of(0)}
	for i, polynomial := range r {
		for _, c := range slices.Backward(polynomial) {
			sums[i] = sums[i].Mul(x).Add(c)
		}
	}
	return sums[0].Div(sums[1])
}

// sloped has the value of y, and this derivative in x.
func (x Expr) sloped(y, slope Expr) Expr { return WithSlope(y, x.Mul(Detach(slope))) }

func (x Expr) erfSlope() Expr { return x.Square().Neg().Exp().Mul(2 / math.SqrtPi) }

// Erf is the error function.
func (x Expr) Erf() Expr {
	near := x.Clip(-6, 6)
	return x.sloped(near.Mul(erfRatio.at(near.Square().Add(4).Sqrt().Sub(2))).Tanh(), x.erfSlope())
}

// Erfc is 1 − erf(x), without its cancellation.
func (x Expr) Erfc() Expr {
	size := x.Abs().Min(28)
	// exp would magnify the rounding of x², so it takes an exact square and the remainder apart.
	high := size.Add(0x1p32).Sub(0x1p32)
	tail := high.Square().Neg().Exp().Mul(high.Sub(size).Mul(high.Add(size)).Exp()).Mul(erfcRatio.at(size))
	return x.sloped(x.Less(0).Select(Of(2).Sub(tail), tail), x.erfSlope().Neg())
}

// Erfinv is the inverse of the error function.
func (x Expr) Erfinv() Expr {
	const last = 37 // only ±1 pass it, with an infinite w
	w := Of(1).Sub(x).Mul(x.Add(1)).Log().Neg()
	y := x.Mul(erfinvRatio.at(w.Min(last).Add(9).Sqrt().Sub(3))).Mul(w.Div(last).Max(1))
	return x.sloped(y, y.Square().Exp().Mul(math.SqrtPi/2))
}
