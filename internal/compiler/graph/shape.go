package graph

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Gather is the vector whose element i is element at(i) of x.
func Gather(x Expr, size int, at func(i int) int) Expr { return gather([]Expr{x}, size, at) }

func gather(parts []Expr, size int, at func(i int) int) Expr {
	if err := firstErr(parts...); err != nil {
		return Fail(err)
	}
	check := checkConstantSize
	if slices.ContainsFunc(parts, func(x Expr) bool { return x.node.graph != nil }) {
		check = checkSize
	}
	if err := check(size); err != nil {
		return Fail(err)
	}
	if size == 0 {
		return Vector()
	}
	parts = slices.DeleteFunc(slices.Clone(parts), func(x Expr) bool { return x.Size() == 0 })
	available := totalSize(parts)
	index, unchanged := make([]int32, size), len(parts) == 1 && size == available
	for i := range index {
		from := at(i)
		if from < 0 || from >= available {
			return failf("element %d is out of range for a size of %d", from, available)
		}
		index[i], unchanged = int32(from), unchanged && from == i
	}
	if unchanged {
		return Reshape(parts[0], 0)
	}
	return apply(&Operation{Kind: KindGather, Size: size, Index: index}, parts...)
}

func totalSize(parts []Expr) (size int) {
	for _, x := range parts {
		size += x.Size()
	}
	return size
}

// Concat joins the elements of its parts into one vector.
func Concat(parts ...Expr) Expr {
	// gorgonia checks an op's type in time quadratic in its operands.
	const widest = 16
	if len(parts) > widest && totalSize(parts) <= MaxSize {
		var groups []Expr
		for group := range slices.Chunk(parts, widest) {
			groups = append(groups, Concat(group...))
		}
		return Concat(groups...)
	}
	return gather(parts, totalSize(parts), func(i int) int { return i })
}

// Stack is the matrix of these rows.
func Stack(rows ...Expr) Expr {
	if err := firstErr(rows...); err != nil {
		return Fail(err)
	}
	if len(rows) == 0 {
		return Vector()
	}
	for _, row := range rows {
		if row.cols > 0 {
			return failf("a row of a matrix cannot be %s", Describe(row))
		}
		if row.Size() != rows[0].Size() {
			return failf("the rows differ in length: %d and %d", rows[0].Size(), row.Size())
		}
	}
	return Reshape(Concat(rows...), rows[0].Size())
}

// Reshape reads x's elements as a matrix with cols columns or, for 0, as a vector.
func Reshape(x Expr, cols int) Expr {
	if x.Err() != nil {
		return x
	}
	if cols < 0 || cols > 0 && x.Size()%cols != 0 {
		return failf("%s does not fill rows of %d", Describe(x), cols)
	}
	x.cols = cols
	return x
}

// Broadcast repeats a scalar, and leaves alone what has that size already.
func Broadcast(x Expr, size int) Expr {
	if x.Err() != nil || x.Size() == size {
		return x
	}
	if x.Size() != 1 {
		return failf("the sizes differ: %s where %d elements belong", Describe(x), size)
	}
	return Gather(x, size, func(int) int { return 0 })
}

// Zeros is a constant vector.
func Zeros(size int) Expr { return Broadcast(Vector(0), size) }

// Cursor reads a vector in consecutive parts.
type Cursor struct {
	of   Expr
	next int
}

// Read starts a cursor at x's first element.
func Read(x Expr) *Cursor { return &Cursor{of: x} }

// Skip passes over some elements, and returns the cursor.
func (c *Cursor) Skip(size int) *Cursor {
	c.next += size
	return c
}

// Take returns the next size elements.
func (c *Cursor) Take(size int) Expr {
	first := c.next
	c.next += size
	return Gather(c.of, size, func(i int) int { return first + i })
}

// rows returns the length of x's first axis, and the elements in each of its items.
func (x Expr) rows() (count, width int) {
	width = max(x.cols, 1)
	return x.Size() / width, width
}

// At is element i of a vector, or row i of a matrix. A negative i counts from the end.
func (x Expr) At(i int) Expr {
	count, width := x.rows()
	if x.Err() == nil && (i < -count || i >= count) {
		return failf("index %d is out of range for %s", i, Describe(x))
	}
	return x.part((i+count)%max(count, 1)*width, width)
}

// Slice is the elements, or a matrix's rows, from first up to but not including end.
// Negative positions count from the end.
func (x Expr) Slice(first, end int) Expr {
	count, width := x.rows()
	from, to := first, end
	if from < 0 {
		from += count
	}
	if to < 0 {
		to += count
	}
	if x.Err() == nil && (from < 0 || to > count || from >= to) {
		return failf("slice %d:%d is empty or out of range for %s", first, end, Describe(x))
	}
	return Reshape(x.part(from*width, (to-from)*width), x.cols)
}

// part reads a part of a table's row from the table, so that the rest of the row is never built.
func (x Expr) part(first, size int) Expr {
	if x.run != nil && x.run.first != nil {
		return x.line(Of(first), 1, size)
	}
	return Read(x).Skip(first).Take(size)
}

// Transpose swaps a matrix's rows and columns, and leaves a vector as it is.
func (x Expr) Transpose() Expr {
	if x.cols == 0 {
		return x
	}
	rows, cols := x.rows()
	return Reshape(Gather(x, x.Size(), func(i int) int { return i%rows*cols + i/rows }), rows)
}

// reduce folds an op over each of size equal runs of x.
func reduce(laneOp lane.Op, x Expr, size int) Expr {
	switch {
	case x.Err() != nil || x.Size() == size:
		return Reshape(x, 0)
	case x.Size() == 0 && laneOp == lane.Add:
		return Zeros(size)
	case x.Size() == 0:
		return failf("an empty vector has no %v", laneOp)
	}
	return apply(&Operation{Kind: KindReduce, Op: laneOp, Size: size}, x)
}

// Sum adds all the elements.
func (x Expr) Sum() Expr { return reduce(lane.Add, x, 1) }

// Mean averages all the elements.
func (x Expr) Mean() Expr { return x.Sum().Div(x.Size()) }

// Norm is the Euclidean length.
func (x Expr) Norm() Expr { return x.Square().Sum().Sqrt() }

// Least is the smallest element.
func (x Expr) Least() Expr { return reduce(lane.Min, x, 1) }

// Greatest is the largest element.
func (x Expr) Greatest() Expr { return reduce(lane.Max, x, 1) }

// Dot is the inner product of vectors, or the matrix product if either side is a matrix.
func (x Expr) Dot(operand any) Expr {
	y := Of(operand)
	if err := firstErr(x, y); err != nil {
		return Fail(err)
	}
	rows, inner := 1, x.Size()
	if x.cols > 0 {
		rows, inner = x.rows()
	}
	yRows, cols := y.rows()
	if inner != yRows {
		return failf("the sizes differ: dot of %s and %s", Describe(x), Describe(y))
	}
	terms := rows * cols * inner
	left := Gather(x, terms, func(i int) int { return i/(cols*inner)*inner + i%inner })
	right := Gather(y, terms, func(i int) int { return i%inner*cols + i/inner%cols })
	product := reduce(lane.Add, left.Mul(right), rows*cols)
	if x.cols > 0 {
		return Reshape(product, y.cols)
	}
	return product
}

// Outer is the vector of all x[i]*y[j], with j running fastest.
func Outer(x, y Expr) Expr {
	size, width := x.Size()*y.Size(), y.Size()
	return Gather(x, size, func(i int) int { return i / width }).Mul(Gather(y, size, func(i int) int { return i % width }))
}

// Pairs returns the two factors of each x[i]*x[j] with i ≤ j, in the order (0,0), (0,1), ..., (1,1), ...
func Pairs(x Expr) (left, right Expr) {
	n := x.Size()
	if err := checkSize(n * (n + 1) / 2); err != nil {
		return Fail(err), Fail(err)
	}
	var pairs [][2]int
	for i := range n {
		for j := i; j < n; j++ {
			pairs = append(pairs, [2]int{i, j})
		}
	}
	return Gather(x, len(pairs), func(k int) int { return pairs[k][0] }), Gather(x, len(pairs), func(k int) int { return pairs[k][1] })
}

// Pick is x's elements at some places.
func Pick(x Expr, places []int) Expr {
	return Gather(x, len(places), func(i int) int { return places[i] })
}
