package batch

import (
	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// summary is a piece's part of Output, as reduce.cu writes it.
type summary struct {
	moments            [][2]float64 // mean, and sum of squared deviations
	steps, longestLane float64
	cells              []float64
	gradient, notes    []float64
	lost, again        float64
}

func (b *Batch) summaryOf(p *piece) summary {
	s := b.shape
	data := b.Output[p.summary-b.OutputAt:][:s.summaryBytes()]
	pairs, stats, cells := view[[2]float64](data), s.program.Stats, view[float64](data)[s.firstProduct():]
	sums := summary{moments: pairs[:stats], steps: pairs[stats][0], longestLane: pairs[stats][1], cells: cells[:s.cells]}
	if back := cells[s.cells:]; len(back) > 0 {
		weights, end := s.layout.Weights, len(back)-2
		sums.gradient, sums.notes, sums.lost, sums.again = back[:weights], back[weights:end], back[end], back[end+1]
	}
	return sums
}

// Turns reads from Output how many the batch takes in all.
func (b *Batch) Turns() (turns int) {
	for i, t := range b.owners {
		if sums := b.summaryOf(&b.pieces[i]); b.shape.program.Reverse == nil {
			turns = max(turns, int(sums.longestLane))
		} else if sums.again > 0 {
			turns = max(turns, t.legs(2))
		}
	}
	return turns
}

// Merge adds Output to the results of the job.
func (b *Batch) Merge() {
	for i, t := range b.owners {
		p := &b.pieces[i]
		sums := b.summaryOf(p)
		for j, m := range sums.moments {
			t.moments[j].Merge(engine.Moments{Count: float64(p.lanes), Mean: m[0], Squares: m[1]})
		}
		t.result.Steps += int64(sums.steps)
		t.result.Lost += int(sums.lost)
		floats.Add(t.result.Gradient[:len(sums.gradient)], sums.gradient)
		floats.Add(t.result.Notes, sums.notes)
		for _, product := range t.result.Products {
			floats.Add(product, sums.cells[:len(product)])
			sums.cells = sums.cells[len(product):]
		}
		if t.Rows {
			b.copyRows(p, t.result.Rows)
		}
	}
}

func (b *Batch) copyRows(p *piece, rows []float64) {
	width, lanes := b.shape.program.Width(), int(p.lanes)
	rows, columns := rows[int(p.firstLane)*width:], b.Output[p.rows-b.OutputAt:]
	if b.shape.scalar == float64Bytes {
		transpose(rows, view[float64](columns), lanes, width)
	} else {
		transpose(rows, view[float32](columns), lanes, width)
	}
}

func transpose[T float32 | float64](rows []float64, columns []T, lanes, width int) {
	for i := range lanes {
		for e := range width {
			rows[i*width+e] = float64(columns[e*lanes+i])
		}
	}
}
