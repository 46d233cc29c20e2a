package fit

import (
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// lead is how many rows run before a stretch, so that the hidden states forget the track and become the member's own.
func (f *fitter) lead(length int) int {
	if f.complete {
		return 0
	}
	return max(length/2, 16)
}

func (t *teacher) scan(stretches []stretch) engine.Scan {
	var rows, firsts, ends, origins []float64
	for _, s := range stretches {
		for row := s.first; row < s.end(); row++ {
			rows, firsts, ends, origins = append(rows, float64(row)), append(firsts, float64(s.first)), append(ends, float64(s.end())), append(origins, float64(s.first-s.t))
		}
	}
	drawn, track := []*lane.Table{lane.NewTable(rows), lane.NewTable(firsts), lane.NewTable(ends), lane.NewTable(origins)}, make([]*lane.Table, t.StateSize)
	for state := range track {
		values := make([]float64, t.rows)
		for row := range values {
			values[row] = t.tracked(row)[state]
		}
		track[state] = lane.NewTable(values)
	}
	readings := len(t.shows)
	dials := func(params graph.Expr) (length, lead, scales graph.Expr) {
		parts := graph.Read(params).Skip(t.unknownCount())
		return parts.Take(1), parts.Take(1), parts.Take(readings)
	}
	return engine.Scan{
		Params: t.unknownCount() + 2 + readings, StartDraws: engine.Draws{Uniforms: 2},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			length, lead, _ := dials(in.Params)
			pick := cells(drawn, in.Uniforms.At(0).Mul(len(rows)).Floor())
			counted := pick.At(0).Sub(in.Uniforms.At(1).Mul(length).Floor()).Max(pick.At(1))
			first := counted.Sub(lead).Max(pick.At(1))
			return graph.Concat(graph.Zeros(2*readings), first, counted, pick.At(2), pick.At(3), cells(track, first)), length.Add(lead)
		},
		Step: func(in engine.Inputs) graph.Expr {
			_, _, scales := dials(in.Params)
			carry := graph.Read(in.Carry)
			losses, counts, place, states := carry.Take(readings), graph.Detach(carry.Take(readings)), graph.Detach(carry.Take(4)), carry.Take(t.StateSize)
			row, counted, end := place.At(0).Add(in.Index), place.At(1), place.At(2)
			s := t.stepWith(in.Params, len(t.free), t.withParams(in.Params, states), cells(t.given, row), row.Sub(place.At(3)))
			next := make([]graph.Expr, t.StateSize)
			for state := range next {
				next[state] = s.next.At(state)
			}
			var residuals, knowns []graph.Expr
			for c, state := range t.shows {
				at, shown := row, s.shown.At(c)
				if state >= 0 { // this step has made the next row's, which saves one
					at, shown = row.Add(1), s.next.At(state)
				}
				reading := cell(t.readings[c], at)
				known := reading.Equal(reading).And(at.Less(end))
				if state >= 0 {
					next[state] = known.And(row.Less(counted)).Select(reading, next[state])
				}
				known = known.And(row.GreaterEq(counted))
				residuals, knowns = append(residuals, known.Select(reading.Sub(shown), 0)), append(knowns, known)
			}
			loss := t.misses(graph.Concat(residuals...)).Mul(scales).Div(outlier).Square().Add(1).Sqrt().Sub(1).Mul(2 * outlier * outlier)
			return graph.Concat(losses.Add(loss), counts.Add(graph.Concat(knowns...)), place, row.Add(1).Less(end).Select(graph.Concat(next...), states))
		},
		Finish: func(in engine.Inputs) engine.Row { return engine.Row{Stats: in.Carry.Slice(0, 2*readings)} },
		Loss:   func(in engine.Inputs) graph.Expr { return in.Carry.Slice(0, readings).Sum() },
	}
}
