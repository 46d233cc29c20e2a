package lq

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// Example 1.1 of the DAREX collection: the action costs nothing, and the best gain is deadbeat.
func TestAnActionThatCostsNothing(t *testing.T) {
	a, b := mat.NewDense(2, 2, []float64{2, -1, 1, 0}), mat.NewDense(2, 1, []float64{1, 0})
	for _, discount := range []float64{1, 0.95} {
		scale := 1 / math.Sqrt(discount)
		k, err := Regulator(scaled(scale, a), scaled(scale, b), mat.NewDiagDense(3, []float64{0, 1, 0}), discount)
		if err != nil || !mat.EqualApprox(k, mat.NewDense(1, 2, []float64{-2, 1}), 1e-9) {
			t.Errorf("at a discount of %v: got %v, %v", discount, k, err)
		}
	}
}
