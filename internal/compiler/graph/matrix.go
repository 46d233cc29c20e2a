package graph

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

const (
	// maxOrder bounds the rows of a square matrix that is built or factored.
	maxOrder = 512
	// maxVaryingOrder bounds them where the matrix varies, since its elimination is spelled out.
	maxVaryingOrder = 16
)

// Eye is the identity matrix.
func Eye(n int) Expr {
	if n < 1 || n > maxOrder {
		return failf("eye's size is out of range: the limit is 1 to %d", maxOrder)
	}
	return Broadcast(Vector(1), n).Diag()
}

// Diag is the matrix with a vector on its diagonal, or the diagonal of a matrix.
func (x Expr) Diag() Expr {
	n, width := x.rows()
	switch {
	case x.Err() != nil:
		return x
	case x.cols > 0:
		return Gather(x, min(n, width), func(i int) int { return i * (width + 1) })
	case n > maxOrder:
		return failf("a diagonal of %d is %w; the limit is %d", n, ErrTooLarge, maxOrder)
	}
	return Reshape(Gather(Concat(x, Vector(0)), n*n, func(i int) int {
		if i/n == i%n {
			return i / n
		}
		return n
	}), n)
}

// order is the number of rows of a square matrix. A scalar is one of 1.
func (x Expr) order(function string) (int, Expr) {
	n, width := x.rows()
	switch {
	case x.Err() != nil:
		return 0, x
	case n != width:
		return 0, failf("%s takes a square matrix, not %s", function, Describe(x))
	case n > maxOrder:
		return 0, failf("for %s, %s is %w; the limit is %d rows", function, Describe(x), ErrTooLarge, maxOrder)
	}
	return n, x
}

func fromDense(m *mat.Dense) Expr { return Reshape(constant(m.RawMatrix().Data), m.RawMatrix().Cols) }

// Inv is the inverse of a matrix.
func (x Expr) Inv() Expr {
	n, x := x.order("inv")
	return x.Solve(Eye(n))
}

// Solve is the y for which x.Dot(y) is the operand, a vector or a matrix.
func (x Expr) Solve(operand any) Expr {
	n, x := x.order("solve")
	b := Of(operand)
	if err := firstErr(x, b); err != nil {
		return Fail(err)
	}
	if rows, _ := b.rows(); rows != n {
		return failf("the sizes differ: solve of %s and %s", Describe(x), Describe(b))
	}
	values, isConstant := Values(x)
	if !isConstant {
		if n > maxVaryingOrder {
			return failf("a matrix that varies can be inverted up to %d rows, and this has %d", maxVaryingOrder, n)
		}
		return Reshape(eliminate(x, b, n), b.cols)
	}
	var inverse mat.Dense
	err := inverse.Inverse(mat.NewDense(n, n, values))
	if err != nil { // which a matrix in very unlike units can also cause
		if condition, known := errors.AsType[mat.Condition](err); !known || math.IsInf(float64(condition), 0) || !undoes(&inverse, mat.NewDense(n, n, values)) {
			return failf("the matrix is singular: it has no inverse")
		}
	}
	if identity, _ := Values(Eye(n)); b.cols == n {
		if right, _ := Values(b); slices.Equal(right, identity) {
			return fromDense(&inverse)
		}
	}
	return fromDense(&inverse).Dot(b)
}

// undoes reports whether the product of two matrices has ones on its diagonal, with no large terms cancelling.
func undoes(inverse, m *mat.Dense) bool {
	var terms mat.Dense
	terms.MulElem(inverse, m.T())
	return mat.Norm(&terms, math.Inf(1)) < 1e12
}

// eliminate is Gauss-Jordan elimination. Each pivot is the largest that is left in its column.
func eliminate(x, b Expr, n int) Expr {
	rows := make([]Expr, n) // without the columns that are done
	for i := range rows {
		rows[i] = Concat(x.At(i), b.At(i))
	}
	rest := func(row Expr) Expr { return row.Slice(1, row.Size()) }
	for k := range rows {
		for i := k + 1; i < n; i++ {
			swap := rows[k].At(0).Abs().Less(rows[i].At(0).Abs())
			rows[k], rows[i] = swap.Select(rows[i], rows[k]), swap.Select(rows[k], rows[i])
		}
		pivot := rest(rows[k]).Div(rows[k].At(0))
		for i, row := range rows {
			if rows[i] = pivot; i != k {
				rows[i] = rest(row).Sub(pivot.Mul(row.At(0)))
			}
		}
	}
	return Concat(rows...)
}

// Expm is the exponential of a constant matrix.
func (x Expr) Expm() Expr {
	n, x := x.order("expm")
	values, isConstant := Values(x)
	switch {
	case x.Err() != nil:
		return x
	case !isConstant:
		return failf("expm takes a constant matrix: it may read params, and no variable")
	case !(mat.Norm(mat.NewDense(n, n, values), 1) < 1e30):
		return failf("expm takes a matrix of finite numbers, below 1e30")
	}
	var exponential mat.Dense
	exponential.Exp(mat.NewDense(n, n, values))
	return fromDense(&exponential)
}
