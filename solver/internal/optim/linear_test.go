package optim

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func near(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, tolerance) {
		t.Errorf("%s is %.8g, want %.8g", what, got, want)
	}
}

func normals(random *rand.Rand, count int) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = random.NormFloat64()
	}
	return values
}

func TestApplyTakesARoot(t *testing.T) {
	root := []float64{2, 1, 0, 1, 3, 1, 0, 1, 4}
	var square mat.SymDense
	square.SymOuterK(1, mat.NewDense(3, 3, root))
	near(t, "the root", Apply(&square, math.Sqrt).RawMatrix().Data, root, 1e-12)
}

func TestAMatrixThatIsNotFiniteCountsAsTheIdentity(t *testing.T) {
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		values, vectors := Eigen(mat.NewSymDense(2, []float64{bad, 0, 0, 3}))
		near(t, "the spectrum", values, []float64{1, 1}, 0)
		near(t, "the basis", vectors.RawMatrix().Data, []float64{1, 0, 0, 1}, 0)
	}
}

func TestOrthonormalDropsWhatAddsNothing(t *testing.T) {
	vectors := [][]float64{{0, 0, 0}, {3, 4, 0}, {6, 8, 1e-9}, {1e-20, 0, 0}, {1, 1, -2}}
	want := [][]float64{{0.6, 0.8, 0}, {0.8, -0.6, 0}, {0, 0, -1}}
	for count := range len(want) + 1 {
		near(t, "the basis", slices.Concat(Orthonormal(vectors, count)...), slices.Concat(want[:count]...), 1e-12)
	}
}

// Läuchli's vectors, on which one pass of Gram-Schmidt loses five digits.
func TestOrthonormalOnNearlyParallelVectors(t *testing.T) {
	const ε = 1e-5
	basis := mat.NewDense(3, 4, slices.Concat(Orthonormal([][]float64{{1, ε, 0, 0}, {1, 0, ε, 0}, {1, 0, 0, ε}}, 3)...))
	var products mat.Dense
	products.Mul(basis, basis.T())
	near(t, "the Gram matrix", products.RawMatrix().Data, Identity(3).RawMatrix().Data, 1e-14)
}
