package feedback

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// BoundsInFloat32 moves the bounds inward to float32 values, so that a last rounding cannot cross one.
func (l *Law) BoundsInFloat32() (lows, highs []float64) {
	above := func(x float64) float64 {
		if float64(float32(x)) < x {
			return float64(math.Nextafter32(float32(x), float32(math.Inf(1))))
		}
		return float64(float32(x))
	}
	for i := range l.Min {
		low, high := above(l.Min[i]), -above(-l.Max[i])
		if low > high || l.Choices.At(i).Values != nil { // a value is rounded as its bound is
			low, high = l.Min[i], l.Max[i]
		}
		lows, highs = append(lows, low), append(highs, high)
	}
	return lows, highs
}

// InFloat32 is a law that, run in float64, acts as the float32 export does, so that it can be judged
// on a plant in float64. Every number is rounded, and so is every operation of the features, the base,
// the limits, the states and the sums of the features. The other sums round only what goes into them.
func (l *Law) InFloat32() *Law {
	const mostSpelled = 1 << 12 // products
	single := l.partsInFloat32()
	if len(l.Features.Outputs)*len(l.Actions) > mostSpelled {
		return single
	}
	// The sums of the features move into the base, where each term can be rounded.
	r := rounder{lane.NewBuilder(l.Features.Ports...), map[*lane.Table]*lane.Table{}}
	values, sums := r.inline(l.Features), make([]lane.Ref, len(l.Actions))
	for i, row := range single.Rows() {
		sums[i] = r.Const(0)
		for j, value := range values {
			sums[i], row[j] = r.round(r.Apply(lane.Add, sums[i], r.round(r.Apply(lane.Mul, r.Const(row[j]), value)))), 0
		}
	}
	if l.Base != nil {
		for i, base := range r.inline(l.Base) {
			sums[i] = r.round(r.Apply(lane.Add, sums[i], base))
		}
	}
	single.Base = r.Finish(sums...)
	return single
}

// partsInFloat32 rounds every number, and every operation outside the network.
func (l *Law) partsInFloat32() *Law {
	single := *l
	single.Min, single.Max = l.BoundsInFloat32()
	single.Weights, single.Initial = rounded(l.Weights), rounded(l.Initial)
	tables := map[*lane.Table]*lane.Table{}
	convert := func(p *lane.Program) *lane.Program {
		if p == nil {
			return nil
		}
		r := rounder{lane.NewBuilder(p.Ports...), tables}
		return r.Finish(r.inline(p)...)
	}
	single.Features, single.Base, single.Limits, single.Advance = convert(l.Features), convert(l.Base), convert(l.Limits), convert(l.Advance)
	if l.Limits != nil && l.Choices != nil {
		single.Limits = l.withListedLimits(single.Limits)
	}
	return &single
}

// withListedLimits gives the listed actions their own limits again, since the plant must know a value however it is rounded.
func (l *Law) withListedLimits(rounded *lane.Program) *lane.Program {
	b := lane.NewBuilder(rounded.Ports...)
	coarse, exact, outputs := b.Inline(rounded, b.Input), b.Inline(l.Limits, b.Input), make([]lane.Ref, len(rounded.Outputs))
	for i := range outputs {
		if outputs[i] = coarse[rounded.Outputs[i]]; l.Choices[i%len(l.Actions)].Values != nil {
			outputs[i] = exact[l.Limits.Outputs[i]]
		}
	}
	return b.Finish(outputs...)
}

func rounded(values []float64) []float64 {
	values = slices.Clone(values)
	for i, value := range values {
		values[i] = float64(float32(value))
	}
	return values
}

// rounder builds programs whose every value is a float32.
type rounder struct {
	*lane.Builder
	tables map[*lane.Table]*lane.Table
}

func (r rounder) inline(p *lane.Program) (outputs []lane.Ref) {
	values := make([]lane.Ref, len(p.Code))
	for i, in := range p.Code {
		if in.Table != nil && r.tables[in.Table] == nil {
			r.tables[in.Table] = lane.NewTable(rounded(in.Table.Values))
		}
		in.Table = r.tables[in.Table]
		values[i] = r.round(r.Copy(in.Renamed(func(arg lane.Ref) lane.Ref { return values[arg] })))
	}
	for _, out := range p.Outputs {
		outputs = append(outputs, values[out])
	}
	return outputs
}

// round is Veltkamp's splitting. Its one product is exact, so a fused multiply-add changes nothing.
func (r rounder) round(x lane.Ref) lane.Ref {
	if value, constant := r.Value(x); constant {
		return r.Const(float64(float32(value)))
	}
	shifted := r.Apply(lane.Add, r.Apply(lane.Mul, x, r.Const(1<<29)), x)
	nearest := r.Apply(lane.Sub, shifted, r.Apply(lane.Sub, shifted, x))
	fits := r.Apply(lane.LessEq, r.Apply(lane.Abs, x), r.Const(math.MaxFloat32))
	return r.Apply(lane.Select, fits, nearest, r.Apply(lane.Mul, x, r.Const(math.Inf(1))))
}
