package fit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/plantlog"
)

// record is some experiments, end to end.
type record struct {
	rows int
	// given has the actions' columns and then the noises'. A noise is NaN where no log gives it, and nil if none does.
	given, readings []*lane.Table
}

// stretch is some rows in a row, of which the first is step t of its experiment.
type stretch struct{ first, rows, t int }

func (s stretch) end() int { return s.first + s.rows }

func (s stretch) part(from, to int) stretch { return stretch{s.first + from, to - from, s.t + from} }

func newRecord(experiments []plantlog.Experiment) (r *record, whole []stretch) {
	r = &record{}
	for _, e := range experiments {
		whole, r.rows = append(whole, stretch{r.rows, e.Rows, 0}), r.rows+e.Rows
	}
	join := func(columns func(plantlog.Experiment) [][]float64) (tables []*lane.Table) {
		for c := range columns(experiments[0]) {
			values, stated := slices.Repeat([]float64{math.NaN()}, r.rows), false
			for i, e := range experiments {
				stated = copy(values[whole[i].first:], columns(e)[c]) > 0 || stated
			}
			if tables = append(tables, nil); stated {
				tables[c] = lane.NewTable(values)
			}
		}
		return tables
	}
	r.given = join(func(e plantlog.Experiment) [][]float64 { return slices.Concat(e.Actions, e.Noises) })
	r.readings = join(func(e plantlog.Experiment) [][]float64 { return e.Measured })
	return r, whole
}

func cell(column *lane.Table, row graph.Expr) graph.Expr {
	if column == nil {
		return graph.Vector(math.NaN())
	}
	return graph.Lookup(column, row)
}

func cells(columns []*lane.Table, row graph.Expr) graph.Expr {
	each := make([]graph.Expr, len(columns))
	for i, column := range columns {
		each[i] = cell(column, row)
	}
	return graph.Concat(each...)
}

func fill(values []float64, columns []*lane.Table, row int) []float64 {
	for i, column := range columns {
		if values[i] = math.NaN(); column != nil {
			values[i] = column.Values[row]
		}
	}
	return values
}

// within lists a column's numbers in some stretches, without the lost ones.
func within(column *lane.Table, stretches []stretch) (values []float64) {
	for _, s := range stretches {
		values = append(values, column.Values[s.first:s.end()]...)
	}
	return slices.DeleteFunc(values, math.IsNaN)
}

// spreadOf is the standard deviation of some values or, if they do not vary, a size that will do for one.
func spreadOf(values []float64) float64 {
	mean, spread := stat.PopMeanStdDev(values, nil)
	switch {
	case spread > 1e-9*math.Abs(mean) && !math.IsInf(spread, 0):
		return spread
	case math.Abs(mean) > 0 && !math.IsInf(mean, 0):
		return math.Abs(mean)
	default:
		return 1
	}
}

func rowsOf(stretches []stretch) (rows int) {
	for _, s := range stretches {
		rows += s.rows
	}
	return rows
}

func longestOf(stretches []stretch) (rows int) {
	for _, s := range stretches {
		rows = max(rows, s.rows)
	}
	return rows
}

// cut divides each stretch evenly, into parts of at most some length.
func cut(stretches []stretch, length int) (parts []stretch) {
	for _, s := range stretches {
		count := (s.rows-1)/length + 1
		for i := range count {
			parts = append(parts, s.part(i*s.rows/count, (i+1)*s.rows/count))
		}
	}
	return parts
}

// some picks up to so many, evenly.
func some[T any](all []T, count int) (picked []T) {
	for i := range min(count, len(all)) {
		picked = append(picked, all[(2*i+1)*len(all)/(2*min(count, len(all)))])
	}
	return picked
}

// sample is about so many rows, in a few long stretches from all over.
func sample(stretches []stretch, rows int) []stretch {
	const fewest = 4
	if rowsOf(stretches) <= rows {
		return stretches
	}
	parts := cut(stretches, rows/fewest)
	return some(parts, max(fewest, len(parts)*rows/rowsOf(parts)))
}

// holdOut sets the last fifth aside: of the experiments if there are enough, and otherwise of each.
func holdOut(experiments []stretch) (kept, held []stretch) {
	const parts = 5
	if len(experiments) >= parts {
		at := len(experiments) - len(experiments)/parts
		return experiments[:at], experiments[at:]
	}
	for _, s := range experiments {
		at := s.rows - s.rows/parts
		if kept = append(kept, s.part(0, at)); at < s.rows {
			held = append(held, s.part(at, s.rows))
		}
	}
	return kept, held
}
