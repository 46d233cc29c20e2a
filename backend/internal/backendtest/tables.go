package backendtest

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// newTable holds values that are exact in float32, and differ from their neighbours.
func newTable(size int) *lane.Table {
	values := make([]float64, size)
	for i := range values {
		values[i] = float64((i+size)*37%101-50) / 64
	}
	return lane.NewTable(values)
}

// bareLookup is the op alone, which reads the first value at NaN.
func bareLookup(table *lane.Table, place graph.Expr) graph.Expr {
	b := lane.NewBuilder(1)
	return graph.Raise(b.Finish(b.Lookup(table, b.Input(0, 0))), place)
}

// tables reads at places that depend on the lane, on the step alone and on the params alone, in every part.
// Lane i's place is params[0] + i × params[1].
func (s suite) tables() {
	const steps = 9
	single, short, long := newTable(1), newTable(7), newTable(s.scaled(70_001, 5003))
	p := s.compile(engine.Scan{
		Params: 2,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			place := in.Index.Mul(in.Params.At(1)).Add(in.Params.At(0))
			return graph.Concat(place, bareLookup(short, place), graph.Zeros(3)), graph.Of(steps)
		},
		Step: func(in engine.Inputs) graph.Expr {
			read := graph.Concat(bareLookup(long, in.Carry.At(0).Add(in.Index)), graph.Lookup(short, in.Index.Sub(1)), bareLookup(long, in.Params.At(0)))
			return graph.Concat(in.Carry.Slice(0, 2), in.Carry.Slice(2, 5).Mul(2).Add(read))
		},
		Finish: func(in engine.Inputs) engine.Row {
			place := in.Carry.At(0)
			return asColumn(graph.Concat(in.Carry.Slice(1, 5), graph.Lookup(long, place), bareLookup(single, place), bareLookup(short, in.Params.At(0))))
		},
	})
	end := float64(len(long.Values))
	for i, params := range [][]float64{
		{-3, 0.25}, {end - 20, 0.5}, {0, 1021}, {2, -1}, {math.NaN(), 0}, {5, math.Inf(1)}, {math.Inf(-1), 1}, {0x1p31, 0x1p31}, {-0x1p32, 0x1p30}, {0x1p100, 0},
	} {
		rows, _ := s.rows(p, engine.Task{Lanes: []int{255, 67, 70, 7}[i%4], Params: params})
		for id, row := range rows {
			place := float64(id)*params[1] + params[0]
			want := []float64{short.At(place), 0, 0, 0, long.At(place), single.Values[0], short.At(params[0])}
			for t := range steps {
				for k, read := range []float64{long.At(place + float64(t)), short.At(float64(t - 1)), long.At(params[0])} {
					want[1+k] = 2*want[1+k] + read
				}
			}
			if math.IsNaN(place) {
				want[4] = place
			}
			s.checkRow(id, row, want)
		}
	}
}
