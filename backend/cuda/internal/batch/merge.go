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
}

func (b *Batch) summaryOf(p *piece) summary {
	data := b.Output[p.summary-b.OutputAt:][:b.shape.summaryBytes()]
	pairs, stats := view[[2]float64](data), b.shape.program.Stats
	return summary{pairs[:stats], pairs[stats][0], pairs[stats][1], view[float64](data)[2*(stats+1):]}
}

// Longest reads from Output the most steps that any lane takes.
func (b *Batch) Longest() (steps int) {
	for i := range b.pieces {
		steps = max(steps, int(b.summaryOf(&b.pieces[i]).longestLane))
	}
	return steps
}

// Merge adds Output to the results of the pieces' jobs.
func (b *Batch) Merge() {
	for i, t := range b.owners {
		p := &b.pieces[i]
		sums := b.summaryOf(p)
		for j, m := range sums.moments {
			t.moments[j].Merge(engine.Moments{Count: float64(p.lanes), Mean: m[0], Squares: m[1]})
		}
		t.result.Steps += int64(sums.steps)
		for _, product := range t.result.Products {
			floats.Add(product, sums.cells[:len(product)])
			sums.cells = sums.cells[len(product):]
		}
		if t.wantsRows {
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
