// Package optim holds the optimizers that auto is made of. None knows a problem or a policy, and
// each keeps its state in exported fields, for checkpoints.
package optim

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"
)

// The shares of the past that each of Soap's averages keeps at a step.
const (
	momentumMemory = 0.9
	varianceMemory = 0.99
	axesMemory     = 0.98
)

const (
	// stepsPerTurn is how often the axes are found anew, which costs far more than a step.
	stepsPerTurn = 30
	// widestTurn is the longest side of a matrix that is turned at all.
	widestTurn = 160
)

// Soap is Adam for a matrix, run along the principal axes of its gradients' rows and columns
// (Vyas et al., 2024). Correlated inputs or outputs then do not slow it.
type Soap struct {
	Rows, Columns      Side
	Momentum, Variance []float64 // along the axes
	Steps              int
}

// Side is the rows' or the columns' second moments and their axes, which are columns of a row-major matrix.
type Side struct {
	Size          int
	Moments, Axes []float64 // nil for a side that is not turned
}

// NewSoap starts on a matrix of this shape.
func NewSoap(rows, columns int) Soap {
	side := func(size int) Side {
		if size == 1 || size > widestTurn {
			return Side{Size: size}
		}
		return Side{size, make([]float64, size*size), Identity(size).RawMatrix().Data}
	}
	return Soap{Rows: side(rows), Columns: side(columns), Momentum: make([]float64, rows*columns), Variance: make([]float64, rows*columns)}
}

func general(rows int, data []float64) blas64.General {
	return blas64.General{Rows: rows, Cols: len(data) / rows, Stride: len(data) / rows, Data: data}
}

// apply returns left × m × right, where a nil factor is left out and the others are transposed as asked.
func (s *Soap) apply(onLeft blas.Transpose, left, m []float64, onRight blas.Transpose, right []float64) []float64 {
	rows := s.Rows.Size
	if left != nil {
		product := make([]float64, len(m))
		blas64.Gemm(onLeft, blas.NoTrans, 1, general(rows, left), general(rows, m), 0, general(rows, product))
		m = product
	}
	if right != nil {
		product := make([]float64, len(m))
		blas64.Gemm(blas.NoTrans, onRight, 1, general(rows, m), general(s.Columns.Size, right), 0, general(rows, product))
		m = product
	}
	return m
}

// Step takes a row-major gradient, and returns the direction to subtract. Its elements are about 1 at most.
func (s *Soap) Step(gradient []float64) []float64 {
	g := general(s.Rows.Size, gradient)
	s.Rows.note(blas.NoTrans, g)
	s.Columns.note(blas.Trans, g)
	if s.Steps%stepsPerTurn == 0 {
		s.turn()
	}
	s.Steps++
	unbias := 1 / (1 - math.Pow(varianceMemory, float64(s.Steps)))
	direction := make([]float64, len(gradient))
	for i, x := range s.apply(blas.Trans, s.Rows.Axes, gradient, blas.NoTrans, s.Columns.Axes) {
		s.Momentum[i] += (1 - momentumMemory) * (x - s.Momentum[i])
		s.Variance[i] += (1 - varianceMemory) * (x*x - s.Variance[i])
		direction[i] = s.Momentum[i] / (math.Sqrt(s.Variance[i]*unbias) + 1e-7)
	}
	return s.apply(blas.NoTrans, s.Rows.Axes, direction, blas.Trans, s.Columns.Axes)
}

func (s *Side) note(t blas.Transpose, g blas64.General) {
	if s.Moments != nil {
		blas64.Syrk(t, 1, g, axesMemory, blas64.Symmetric{N: s.Size, Stride: s.Size, Data: s.Moments, Uplo: blas.Upper})
	}
}

// turn finds the axes anew, and carries the averages over to them.
func (s *Soap) turn() {
	left, right := s.Rows.turn(), s.Columns.turn()
	s.Momentum = s.apply(blas.Trans, left, s.Momentum, blas.NoTrans, right)
	for _, change := range [][]float64{left, right} {
		for i, x := range change {
			change[i] = x * x
		}
	}
	s.Variance = s.apply(blas.Trans, left, s.Variance, blas.NoTrans, right)
}

// turn returns the new axes in terms of the old.
func (s *Side) turn() []float64 {
	if s.Moments == nil {
		return nil
	}
	_, axes := Eigen(mat.NewSymDense(s.Size, s.Moments))
	var change mat.Dense
	change.Mul(mat.NewDense(s.Size, s.Size, s.Axes).T(), axes)
	s.Axes = axes.RawMatrix().Data
	return change.RawMatrix().Data
}
