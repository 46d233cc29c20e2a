package backendtest

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// sumTolerance allows for a different order of float64 additions, and is far below float32's rounding.
const sumTolerance = 1e-12

func columns(rows [][]float64, span engine.Span) [][]float64 {
	all := make([][]float64, span.Len)
	for j := range all {
		all[j] = make([]float64, len(rows))
		for i, row := range rows {
			all[j][i] = row[span.First+j]
		}
	}
	return all
}

func (s suite) checkMoments(p *engine.Program, rows [][]float64, result engine.Result) {
	s.Helper()
	if len(result.Mean) != p.Stats || len(result.Variance) != p.Stats {
		s.Fatalf("got %d means and %d variances, want %d", len(result.Mean), len(result.Variance), p.Stats)
	}
	for j, column := range columns(rows, engine.Span{Len: p.Stats}) {
		size := floats.Norm(column, 1) / float64(len(rows))
		if !finite(size) {
			if finite(result.Mean[j]) {
				s.Errorf("stat %d has a lane that is not finite, and yet the mean %v", j, result.Mean[j])
			}
			continue
		}
		mean, variance := stat.MeanVariance(column, nil)
		if len(rows) == 1 {
			variance = 0
		}
		if !within(result.Mean[j], mean, sumTolerance*size) {
			s.Errorf("stat %d of %d lanes: the mean is %v, and that of the rows %v", j, len(rows), result.Mean[j], mean)
		}
		// Rounding the mean by δ moves the variance by about 2δσ + δ².
		shift := 1e-14 * size
		if gap := 1e-9*variance + shift*(2*math.Sqrt(variance)+shift); !within(result.Variance[j], variance, gap) || result.Variance[j] < 0 {
			s.Errorf("stat %d of %d lanes: the variance is %v, and that of the rows %v", j, len(rows), result.Variance[j], variance)
		}
	}
}

func (s suite) checkProducts(p *engine.Program, rows [][]float64, result engine.Result) {
	s.Helper()
	if len(result.Products) != len(p.Products) {
		s.Fatalf("got %d products, want %d", len(result.Products), len(p.Products))
	}
	for n, product := range p.Products {
		lefts, rights := columns(rows, product.Left), columns(rows, product.Right)
		if len(result.Products[n]) != len(lefts)*len(rights) {
			s.Fatalf("product %d has %d elements, want %d×%d", n, len(result.Products[n]), len(lefts), len(rights))
		}
		leftNorms, rightNorms := norms(lefts), norms(rights)
		for at, got := range result.Products[n] {
			i, j := at/len(rights), at%len(rights)
			want := floats.Dot(lefts[i], rights[j])
			if finite(got) != finite(want) || finite(want) && !within(got, want, sumTolerance*leftNorms[i]*rightNorms[j]) {
				s.Fatalf("product %d of %d lanes, element (%d, %d): got %v, and from the rows %v", n, len(rows), i, j, got, want)
			}
		}
	}
}

func norms(vectors [][]float64) []float64 {
	lengths := make([]float64, len(vectors))
	for i, v := range vectors {
		lengths[i] = floats.Norm(v, 2)
	}
	return lengths
}

// instant is the scan that takes no step, and builds its row from what start returns.
func instant(params int, draws engine.Draws, start func(engine.Inputs) graph.Expr, row func(graph.Expr) engine.Row) engine.Scan {
	return engine.Scan{
		Params: params, StartDraws: draws,
		Start:  func(in engine.Inputs) (graph.Expr, graph.Expr) { return start(in), graph.Of(0) },
		Step:   func(in engine.Inputs) graph.Expr { return in.Carry },
		Finish: func(in engine.Inputs) engine.Row { return row(in.Carry) },
	}
}

func asStats(x graph.Expr) engine.Row { return engine.Row{Stats: x} }

func asColumn(x graph.Expr) engine.Row {
	return engine.Row{Stats: graph.Vector(), Columns: []graph.Expr{x}}
}

// products has factors that are square, tall, wide, one element, empty, and wider than any tile.
func (s suite) products() {
	p := s.compile(instant(0, engine.Draws{Uniforms: 3, Normals: 19},
		func(in engine.Inputs) graph.Expr { return graph.Concat(in.Uniforms, in.Normals) },
		func(x graph.Expr) engine.Row {
			left, right := graph.Pairs(x.Slice(0, 16))
			return engine.Row{
				Stats:    x.Slice(0, 2),
				Columns:  []graph.Expr{left.Mul(right), x.Slice(3, 22), x.At(2), x.Slice(0, 3).Mul(1e4), graph.Vector(1), graph.Vector()},
				Products: [][2]int{{0, 0}, {0, 3}, {1, 1}, {3, 1}, {1, 2}, {2, 0}, {2, 2}, {4, 4}, {4, 1}, {1, 5}},
			}
		}))
	for _, lanes := range []int{1, 7, 255, s.scaled(4099, 1031)} {
		task := engine.Task{Stream: stream, Lanes: lanes}
		_, withRows := s.rows(p, task)
		withRows.Rows = nil
		s.checkSame("without its rows", s.runOn(s.backend, p, task)[0], withRows)
	}
	s.agree(p, engine.Task{Stream: stream, Lanes: 70})
}

// narrowSpread would lose every digit of the variance to a sum of squares.
func (s suite) narrowSpread() {
	p := s.compile(instant(1, engine.Draws{Normals: 1},
		func(in engine.Inputs) graph.Expr { return graph.Concat(in.Params.Add(in.Normals), in.Params.Div(3)) }, asStats))
	centre := 1e9
	if s.precision == engine.Float32 {
		centre = 1e6
	}
	for _, lanes := range append([]int{s.scaled(300_007, 20_011)}, batches...) {
		_, result := s.rows(p, engine.Task{Stream: stream, Lanes: lanes, Params: []float64{centre}})
		if spread := 6 * math.Sqrt(2/float64(lanes)); lanes > 100 && !within(result.Variance[0], 1, spread) {
			s.Errorf("%d draws of N(%g, 1) have the variance %v", lanes, centre, result.Variance[0])
		}
	}
}

// nonFiniteRows spoils chosen lanes. They must reach the sums, and the spare lanes of a tile must not.
func (s suite) nonFiniteRows() {
	p := s.compile(instant(2, engine.Draws{Uniforms: 2},
		func(in engine.Inputs) graph.Expr {
			return graph.Concat(in.Index.Less(in.Params.At(0)).Select(in.Uniforms.At(0), in.Params.At(1)), in.Uniforms.At(1))
		},
		func(x graph.Expr) engine.Row {
			return engine.Row{Stats: x, Columns: []graph.Expr{x}, Products: [][2]int{{0, 0}}}
		}))
	for _, poison := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		for _, lanes := range []int{1, 7, 300} {
			for _, healthy := range []int{lanes, lanes - 1} {
				s.agree(p, engine.Task{Stream: stream, Lanes: lanes, Params: []float64{float64(healthy), poison}})
			}
		}
	}
}
