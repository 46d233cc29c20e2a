package backendtest

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// special holds edges of the ops' domains and ranges. It leaves out -0, whose sign no backend has to keep.
func (s suite) special() []float64 {
	values := []float64{0, math.NaN()}
	sizes := []float64{
		math.Inf(1), 1e-30, 1e-6, 0.3, 0.5, 0.999, 1, 1.5, 2, math.Pi, 3, 9.5, 50, 87, 110, 720, 12345.678,
		1e6 + 1, 1<<23 + 1, 3e9, 1e20, 3e38,
	}
	if s.precision == engine.Float64 {
		sizes = append(sizes, 1e-300, 700, 1<<52+1, 1e300)
	}
	for _, size := range sizes {
		values = append(values, s.round(size), -s.round(size))
	}
	return values
}

// everyOp is x, y, and then each op on them. Select picks between y and 7.
func everyOp(x, y graph.Expr) graph.Expr {
	results := []graph.Expr{x, y}
	for op := lane.Neg; op < lane.NumOps; op++ {
		results = append(results, graph.Map(op, []any{x, y, 7}[:op.Arity()]...))
	}
	return graph.Concat(results...)
}

// specialValues tries every op on every pair: first varying by lane, then as params, on which a
// backend may work once for all lanes.
func (s suite) specialValues() {
	values := s.special()
	n := len(values)
	lookUp := func(table, position graph.Expr) graph.Expr {
		found := table.At(0)
		for i := 1; i < n; i++ {
			found = position.Equal(i).Select(table.At(i), found)
		}
		return found
	}
	byLane := s.compile(instant(n, engine.Draws{}, func(in engine.Inputs) graph.Expr {
		row := in.Index.Add(0.5).Div(n).Floor()
		return everyOp(lookUp(in.Params, row), lookUp(in.Params, in.Index.Sub(row.Mul(n))))
	}, asColumn))
	rows, _ := s.rows(byLane, engine.Task{Lanes: n * n, Params: values})
	for i, row := range rows {
		s.checkOps(values[i/n], values[i%n], row)
	}

	byTask := s.compile(instant(2, engine.Draws{}, func(in engine.Inputs) graph.Expr { return everyOp(in.Params.At(0), in.Params.At(1)) }, asColumn))
	var tasks []engine.Task
	for i := 0; i < n*n; i += s.scaled(3, 17) {
		tasks = append(tasks, engine.Task{Lanes: 1, Rows: true, Params: []float64{values[i/n], values[i%n]}})
	}
	for i, result := range s.runOn(s.backend, byTask, tasks...) {
		s.checkOps(tasks[i].Params[0], tasks[i].Params[1], result.Rows)
	}
}

func (s suite) checkOps(x, y float64, row []float64) {
	s.Helper()
	if !within(row[0], x, 0) || !within(row[1], y, 0) {
		s.Fatalf("the operands %v and %v arrived as %v and %v", x, y, row[0], row[1])
	}
	for i, got := range row[2:] {
		op := lane.Neg + lane.Op(i)
		want := s.round(op.Eval(x, y, 7))
		bounded := op == lane.Sin || op == lane.Cos || op == lane.Tanh
		tolerance := s.opTolerance(op, x, want)
		if op == lane.Pow && want != 0 && math.Abs(x) != 1 {
			tolerance += 0x1p-53 * math.Abs(y*want) // want's own error: math.Pow squares repeatedly
		}
		if !within(got, want, tolerance) || bounded && math.Abs(got) > 1+s.opTolerance(op, 0, 1) {
			s.Errorf("%v of %v: got %v, want %v", op, []float64{x, y}[:min(op.Arity(), 2)], got, want)
		}
	}
}

// opTolerance is the error allowed in one op. A subnormal result may be flushed to zero.
func (s suite) opTolerance(op lane.Op, x, want float64) float64 {
	ulp, subnormal := 0x1p-52, 0x1p-1022
	if s.precision == engine.Float32 {
		ulp, subnormal = 0x1p-23, 0x1p-126
	}
	size := math.Abs(want)
	switch op {
	case lane.Sqrt, lane.Div:
		return 2*ulp*size + subnormal
	case lane.Exp, lane.Pow: // as from an exponent that is off in its last places
		return 4*ulp*size*(2+math.Abs(math.Log(size+subnormal))) + subnormal
	case lane.Sin, lane.Cos: // as from an angle that is off in its last place
		return ulp * (8 + math.Abs(x))
	case lane.Log, lane.Tanh, lane.Atan2:
		return 4 * ulp * (1 + size)
	default:
		return subnormal
	}
}
