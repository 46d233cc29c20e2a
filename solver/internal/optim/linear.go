package optim

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Identity is the identity matrix.
func Identity(size int) *mat.Dense {
	m := mat.NewDense(size, size, nil)
	for i := range size {
		m.Set(i, i, 1)
	}
	return m
}

// Eigen returns a symmetric matrix's eigenvalues and, as columns, its eigenvectors. Where the matrix
// is not finite, they are those of the identity.
func Eigen(m *mat.SymDense) (values []float64, vectors *mat.Dense) {
	var eigen mat.EigenSym
	n := m.SymmetricDim()
	if !Finite(m.RawSymmetric().Data) || !eigen.Factorize(m, true) {
		return slices.Repeat([]float64{1}, n), Identity(n)
	}
	vectors = mat.NewDense(n, n, nil)
	eigen.VectorsTo(vectors)
	return eigen.Values(nil), vectors
}

// Apply is the symmetric matrix with a function applied to its eigenvalues.
func Apply(m *mat.SymDense, f func(eigenvalue float64) float64) *mat.Dense {
	values, vectors := Eigen(m)
	for i, value := range values {
		values[i] = f(value)
	}
	var result mat.Dense
	result.Product(vectors, mat.NewDiagDense(len(values), values), vectors.T())
	return &result
}

// Finite reports whether no value is NaN or infinite.
func Finite(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat64) })
}

// Orthonormal is Gram-Schmidt, which drops what adds nothing and stops at a count.
func Orthonormal(vectors [][]float64, count int) (basis [][]float64) {
	for _, vector := range vectors {
		v, length := slices.Clone(vector), floats.Norm(vector, 2)
		for _, axis := range slices.Concat(basis, basis) { // twice is enough
			floats.AddScaled(v, -floats.Dot(v, axis), axis)
		}
		if rest := floats.Norm(v, 2); rest > 1e-6*length && len(basis) < count {
			floats.Scale(1/rest, v)
			basis = append(basis, v)
		}
	}
	return basis
}
