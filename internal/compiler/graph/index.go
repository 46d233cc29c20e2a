package graph

import (
	"math"
	"sync"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// run says that a value's element i is element first + i*stride of a table, so reading it at a varying
// index takes one lookup. Every constant has one, and so has a row or a column that is picked from it.
type run struct {
	table  func() *lane.Table
	first  *node // nil for a constant
	stride int
}

func runOf(values []float64) *run {
	if len(values) < 2 {
		return nil
	}
	return &run{table: sync.OnceValue(func() *lane.Table { return lane.NewTable(values) }), stride: 1}
}

func (r *run) place(i Expr) Expr {
	if r.first == nil {
		return i
	}
	return i.Mul(r.stride).Add(Expr{node: r.first})
}

// Count is the vector 0, 1, ..., n - 1.
func Count(n int) Expr {
	if err := checkConstantSize(n); err != nil {
		return Fail(err)
	}
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(i)
	}
	return constant(values)
}

// elements reads x, as a flat vector, at places that are whole numbers within it, or NaN.
func (x Expr) elements(places Expr) Expr {
	if err := firstErr(x, places); err != nil {
		return Fail(err)
	}
	if x.Size() == 0 {
		return failf("an empty vector has no elements")
	}
	if x.run != nil {
		return Lookup(x.run.table(), x.run.place(places))
	}
	picked := Vector(math.NaN())
	for i := 0; i < x.Size() && picked.Err() == nil; i++ {
		picked = places.Equal(i).Select(Gather(x, 1, func(int) int { return i }), picked)
	}
	return picked
}

// line is count elements of x, a stride apart, from a scalar place on.
func (x Expr) line(first Expr, stride, count int) Expr {
	picked := x.elements(Count(count).Mul(stride).Add(first))
	if _, constant := Values(picked); x.run != nil && !constant && picked.Err() == nil {
		picked.run = &run{x.run.table, x.run.place(first).node, stride * x.run.stride}
	}
	return picked
}

// held rounds an index down, and holds it at the ends.
func held(index any, length int) Expr { return Of(index).Floor().Clip(0, length-1) }

// Index is At for an index that may vary, or be a vector. It is rounded down, and held at the ends.
// On constant data it costs the same whatever the data's size.
func (x Expr) Index(index any) Expr {
	count, width := x.rows()
	i := x.reach(index, count)
	switch {
	case width == 1 || i.Err() != nil:
		return x.elements(i)
	case i.Size() == 1:
		return x.line(i.Mul(width), 1, width)
	}
	size := i.Size() * width
	starts := Gather(i.Mul(width), size, func(k int) int { return k / width })
	return Reshape(x.elements(starts.Add(Count(size).Mod(width))), width)
}

// Column is Index for a matrix's columns.
func (x Expr) Column(index any) Expr {
	count, width := x.rows()
	j := x.reach(index, width)
	if j.Size() > 1 {
		return x.Transpose().Index(j).Transpose()
	}
	return x.line(j, width, count)
}

// Cell is a matrix's element at a row and a column, each read as Index does.
func (x Expr) Cell(row, column any) Expr {
	count, width := x.rows()
	return x.elements(x.reach(row, count).Mul(width).Add(x.reach(column, width)))
}

// Interp is the line through the points (xs, ys) at x, held at the ends. xs must rise.
func Interp(x, xs, ys Expr) Expr {
	if err := firstErr(x, xs, ys); err != nil {
		return Fail(err)
	}
	if xs.Size() != ys.Size() || ys.cols > 1 {
		return failf("interp needs a value for each point, and was given %s and %s", Describe(xs), Describe(ys))
	}
	i, share := reachBetween(x, xs)
	return blend(ys.elements(i), ys.elements(i.Add(1)), share)
}

// Interp2 is bilinear. The table has a row for each of xs, and a column for each of ys.
func Interp2(x, y, xs, ys, table Expr) Expr {
	if err := firstErr(x, y, xs, ys, table); err != nil {
		return Fail(err)
	}
	rows, width := table.rows()
	if rows != xs.Size() || width != ys.Size() {
		return failf("interp needs a table with a row for each of the %d xs and a column for each of the %d ys, and was given %s", xs.Size(), ys.Size(), Describe(table))
	}
	i, down := reachBetween(x, xs)
	j, across := reachBetween(y, ys)
	corner := i.Mul(width).Add(j)
	along := func(row int) Expr {
		return blend(table.elements(corner.Add(row*width)), table.elements(corner.Add(row*width+1)), across)
	}
	return blend(along(0), along(1), down)
}

func blend(from, to, share Expr) Expr { return from.Add(to.Sub(from).Mul(share)) }

// locate finds the interval between two points that holds x, and how far along it x lies, from 0 to 1.
func locate(x, points Expr) (interval, share Expr) {
	n := points.Size()
	if n < 2 || points.cols > 1 {
		failed := failf("interp's points must be a vector of 2 or more, not %s", Describe(points))
		return failed, failed
	}
	points = Reshape(points, 0)
	values, isConstant := Values(points)
	if !isConstant {
		interval = Vector(0)
		for i := 1; i < n-1; i++ {
			interval = interval.Add(points.At(i).LessEq(x))
		}
		left := points.elements(interval)
		return interval, x.Sub(left).Div(points.elements(interval.Add(1)).Sub(left)).Clip(0, 1)
	}
	spacing, even := (values[n-1]-values[0])/float64(n-1), true
	widths := make([]float64, n-1)
	for i := range widths {
		if widths[i] = values[i+1] - values[i]; !(widths[i] > 0) || math.IsInf(widths[i], 0) {
			failed := failf("interp's points must be finite and rise, but point %d is %v and the next is %v", i, values[i], values[i+1])
			return failed, failed
		}
		even = even && math.Abs(values[i]-values[0]-float64(i)*spacing) <= 1e-9*spacing
	}
	if even {
		steps := x.Sub(values[0]).Div(spacing)
		interval = held(steps, n-1)
		return interval, steps.Sub(interval).Clip(0, 1)
	}
	interval = Rank(x, values[1:n-1])
	return interval, x.Sub(points.elements(interval)).Div(constant(widths).elements(interval)).Clip(0, 1)
}

// Rank counts the sorted, finite points that are at or below x. It starts from one of as many equal
// buckets as there are points, and then bisects, so its cost depends on how they bunch and not on their number.
func Rank(x Expr, sorted []float64) Expr {
	const fewest = 8 // points that are worth buckets
	n := len(sorted)
	if n == 0 {
		return Detach(x).Mul(0)
	}
	rank, most := Vector(0), n
	if width := (sorted[n-1] - sorted[0]) / float64(n); n >= fewest && width > 0 {
		before := make([]float64, n) // the points that lie before each bucket, and surely before its x
		most = 0
		for bucket, first, end := 0, 0, 0; bucket < n; bucket++ {
			// A bucket reaches half a width past its edges, which allows for rounding in float32.
			for first < n && sorted[first] < sorted[0]+(float64(bucket)-0.5)*width {
				first++
			}
			for end < n && sorted[end] <= sorted[0]+(float64(bucket)+1.5)*width {
				end++
			}
			before[bucket], most = float64(first), max(most, end-first)
		}
		rank = constant(before).elements(held(x.Sub(sorted[0]).Div(width), n))
	}
	points := constant(sorted)
	for most > 0 {
		step := (most + 1) / 2
		rank, most = rank.Add(points.elements(held(rank.Add(step-1), n)).LessEq(x).Mul(step)), most-step
	}
	return rank.Min(n)
}
