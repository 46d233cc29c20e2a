package optim

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func TestSoapWithNothingToTurnIsAdam(t *testing.T) {
	const size = widestTurn + 1
	random, soap := rand.New(rand.NewPCG(1, 2)), NewSoap(1, size)
	first, second := normals(random, size), normals(random, size)
	soap.Step(first)
	want := make([]float64, size)
	for i := range want {
		a, b := first[i], second[i]
		want[i] = (1 - momentumMemory) * (momentumMemory*a + b) / math.Sqrt((varianceMemory*a*a+b*b)/(varianceMemory+1))
	}
	near(t, "the direction", soap.Step(second), want, 1e-5)
}

// A steady gradient U·S·Vᵀ gives the direction U·Vᵀ, whatever S is.
func TestSoapEvensOutAGradientsSingularValues(t *testing.T) {
	u := mat.NewDense(2, 2, []float64{0.6, -0.8, 0.8, 0.6})
	v := mat.NewDense(3, 2, []float64{1. / 3, 2. / 3, 2. / 3, 1. / 3, 2. / 3, -2. / 3})
	var gradient, want mat.Dense
	gradient.Product(u, mat.NewDiagDense(2, []float64{30, 1}), v.T())
	soap := NewSoap(2, 3)
	for step := 1; step <= 2*stepsPerTurn+1; step++ {
		want.Mul(u, v.T())
		want.Scale(1-math.Pow(momentumMemory, float64(step)), &want)
		near(t, "the direction", soap.Step(gradient.RawMatrix().Data), want.RawMatrix().Data, 1e-5)
	}
}

func TestSoapsAxesFollowTheGradients(t *testing.T) {
	soap := NewSoap(1, 2)
	soap.Step([]float64{100, 0})
	for range 40 * stepsPerTurn {
		soap.Step([]float64{3, 4})
	}
	axes := soap.Columns.Axes
	near(t, "the main axis", []float64{math.Abs(axes[1]), math.Abs(axes[3])}, []float64{0.6, 0.8}, 1e-6)
}

func TestTurningKeepsTheAverages(t *testing.T) {
	random, soap := rand.New(rand.NewPCG(1, 2)), NewSoap(3, 4)
	momentum, energy := make([]float64, 12), 0.0
	for range 2*stepsPerTurn + 1 {
		gradient := normals(random, 12)
		soap.Step(gradient)
		floats.Scale(momentumMemory, momentum)
		floats.AddScaled(momentum, 1-momentumMemory, gradient)
		energy += (1 - varianceMemory) * (floats.Dot(gradient, gradient) - energy)
	}
	var turnedBack mat.Dense
	turnedBack.Product(mat.NewDense(3, 3, soap.Rows.Axes), mat.NewDense(3, 4, soap.Momentum), mat.NewDense(4, 4, soap.Columns.Axes).T())
	near(t, "the momentum", turnedBack.RawMatrix().Data, momentum, 1e-12)
	near(t, "the total variance", []float64{floats.Sum(soap.Variance)}, []float64{energy}, 1e-12)
}
