package integrate

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

const (
	// A pulse that the rate may hide is let pass up to this many times the allowed error, since its bound is loose.
	pulseAllowance = 30
	// A substep as short as shortestEdge, as a share of the step, may near the end of a domain.
	shortestEdge = 0x1p-9
)

// chord is the straight line between two states. Rounding never takes it past either.
func chord(from, to graph.Expr) band {
	centre := from.Add(to.Sub(from).Div(2))
	half := centre.Sub(from).Abs().Min(to.Sub(centre).Abs())
	return band{centre, to.Less(from).Select(half.Neg(), half), graph.Zeros(from.Size())}
}

// mayHidePulse is 1 if the rate may do something between a substep's stages that would matter. Where it is flat at
// each of them, as around a narrow bump, the method's own error shows nothing.
func (s System) mayHidePulse(p progress, a attempt, h, allowed, held graph.Expr) graph.Expr {
	outline, err := s.RateOutline()
	if err != nil {
		return graph.Fail(err)
	}
	rate, slacks := enclose(outline, chord(p.y, a.y), held), graph.Vector()
	for _, b := range rate.outputs {
		slacks = graph.Concat(slacks, b.slack)
	}
	return graph.Detach(rate.sharp.And(a.settle(slacks.Mul(h)).Abs().Greater(allowed.Mul(pulseAllowance)).Greatest()))
}

// sighting is what the watched values did during a substep.
type sighting struct {
	values, peaks, swings graph.Expr
	// unclear is 1 if one of them may have passed its peak unseen, or have been NaN.
	unclear graph.Expr
}

// look follows the cubic that has the substep's ends and their rates. If the substep is the last resort, it follows
// the straight line instead, and a condition that may have held inside it did.
func (s System) look(by Stepping, p progress, a attempt, length, lastResort, held graph.Expr) sighting {
	if len(s.Watched) == 0 {
		return sighting{unclear: graph.Of(0)}
	}
	line, change, h := chord(p.y, a.y), a.y.Sub(p.y), length.Mul(s.Dt)
	early, late := lastResort.Select(0, a.settle(p.rate.Mul(h).Sub(change))), lastResort.Select(0, a.settle(change.Sub(a.rate.Mul(h))))
	below, above := early.Min(late).Min(0).Div(8), early.Max(late).Max(0).Div(8)
	// The last resort leaves out the ends, where a value may rest on its threshold.
	along := enclose(s.WatchOutline, band{line.centre.Add(above.Add(below)), line.slope.Mul(lastResort.Select(1-0x1p-10, 1)), above.Sub(below)}, held)
	seen, middles := sighting{values: s.Watch(a.y, held), unclear: graph.Detach(along.edge).And(length.Greater(shortestEdge))}, s.Watch(line.centre.Add(early.Add(late).Div(8)), held)
	seen.swings = p.swings.Max(seen.values.Sub(p.values).Abs().Max(middles.Sub(p.values).Abs()))
	var peaks []graph.Expr
	for i, w := range s.Watched {
		peak, upper, slack := p.peaks.At(i).Max(seen.values.At(i)), graph.Detach(along.outputs[i].high()), graph.Of(0)
		if w.Condition {
			peak = lastResort.And(upper.Greater(0)).Select(peak.Max(1), peak)
		} else {
			inner := vertex(p.values.At(i), middles.At(i), seen.values.At(i))
			peak = peak.Max(inner.Greater(upper).Select(middles.At(i), inner))
			slack = peakSlack(by.Tolerance, peak.Abs().Add(w.Size), seen.swings.At(i))
		}
		peaks, seen.unclear = append(peaks, peak), seen.unclear.Or(upper.Greater(peak.Add(slack)))
	}
	seen.peaks = graph.Concat(peaks...)
	return seen
}

// peakSlack is how far a value's bound may pass its estimated peak, whose own error is about the square of that. It
// goes by the value's swing as well as its size, so that an offset, as of a pressure in pascals, loosens nothing.
func peakSlack(tolerance float64, size, swing graph.Expr) graph.Expr {
	const ofSwing, ofRounding = 30, 0.01
	bySwing := finite(swing).Select(swing.Mul(ofSwing), size)
	return bySwing.Min(size).Mul(math.Sqrt(tolerance)).Max(size.Mul(ofRounding * tolerance))
}

// vertex is the top of the parabola through three evenly spaced values if that lies among them, and otherwise the middle one.
func vertex(first, middle, last graph.Expr) graph.Expr {
	slope, bend := last.Sub(first).Div(2), middle.Mul(2).Sub(first).Sub(last)
	return slope.Abs().Less(bend).Select(middle.Add(slope.Square().Div(bend.Mul(2))), middle)
}
