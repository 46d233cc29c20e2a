package frame

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// skewed visits have two correlated features, far from 0 and of unlike sizes, and the constant.
func skewed(spread float64) (visits []Visit) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 4000 {
		a, b := spread*random.NormFloat64(), spread*random.NormFloat64()
		visits = append(visits, Visit{X: []float64{a}, Features: []float64{300 + a, 1e-4 * (a + 0.3*b), 1}})
	}
	return visits
}

func skewedFrame() Frame {
	return New(lane.Network{Inputs: 3, Outputs: 1}, skewed(1), vec.One(50), 1)
}

func TestEveryStepInAFrameMovesTheActionAlike(t *testing.T) {
	f := skewedFrame()
	for _, step := range [][]float64{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {0.6, -0.8, 0}} {
		weights := f.Weights(step)
		squares := vec.Each(skewed(1), func(v Visit) float64 { return math.Pow(floats.Dot(weights, v.Features), 2) })
		if moves := math.Sqrt(stat.Mean(squares, nil)); !(math.Abs(moves-50) <= 0.5) {
			t.Errorf("the step %v moves it by %v, want its unit of 50", step, moves)
		}
	}
}

func TestAFramesGradientIsTheTransposeOfItsStep(t *testing.T) {
	f, random := New(lane.Network{Inputs: 3, Hidden: []int{4, 2}, Outputs: 1}, skewed(1), vec.One(50), 1), rand.New(rand.NewPCG(2, 2))
	draw := func() []float64 {
		return vec.Each(make([]float64, f.Network.Weights()), func(float64) float64 { return random.NormFloat64() })
	}
	step, gradient := draw(), draw()
	if a, b := floats.Dot(f.Weights(step), gradient), floats.Dot(step, f.Gradient(gradient)); !(math.Abs(a/b-1) <= 1e-9) {
		t.Errorf("got %v and %v", a, b)
	}
}

func TestImitationRecoversALinearRule(t *testing.T) {
	rule := []float64{2, -3e4, -590}
	got := skewedFrame().Imitate(skewed(1), func(v Visit) []float64 { return vec.One(floats.Dot(rule, v.Features)) })
	if !floats.EqualApprox(floats.DivTo(make([]float64, 3), got, rule), []float64{1, 1, 1}, 0.01) {
		t.Errorf("got %v", got)
	}
}

func TestEpisodesThatRanAwayDoNotShapeAFrame(t *testing.T) {
	visits := skewed(1)
	visits[0].X[0], visits[1].Features[0] = 1e9, math.NaN()
	if kept := len(Typical(visits)); kept != 3998 {
		t.Errorf("it kept %d of 4000", kept)
	}
}

func TestFactorsRestateAGradientAsTheFrameDoes(t *testing.T) {
	f := Frame{Network: lane.Network{Inputs: 2, Hidden: []int{3, 2}, Outputs: 2}, White: []float64{1, 2, -3, 5}, Outputs: []float64{7, 11}}
	gradient := floats.Span(make([]float64, f.Network.Weights()), -1, 2)
	want := f.Gradient(gradient)
	for k, layer := range f.Matrices() {
		rows, inputs, others := f.Factors(k)
		left, right := optim.Identity(layer.Rows), optim.Identity(layer.Stride)
		right.Scale(others, right)
		if rows != nil {
			left.Copy(rows)
		}
		if inputs != nil {
			right.Copy(inputs)
		}
		var got mat.Dense
		got.Product(left, mat.NewDense(layer.Rows, layer.Stride, gradient[layer.First:][:layer.Rows*layer.Stride]), right.T())
		if !floats.EqualApprox(got.RawMatrix().Data, want[layer.First:][:layer.Rows*layer.Stride], 1e-12) {
			t.Errorf("matrix %d: got %v", k, got.RawMatrix().Data)
		}
	}
}
