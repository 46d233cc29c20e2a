package frame

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// skewed visits have two correlated features, far from 0 and of unlike sizes, and the constant.
func skewed(spread float64) (visits []visit) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 4000 {
		a, b := spread*random.NormFloat64(), spread*random.NormFloat64()
		visits = append(visits, visit{x: []float64{a}, features: []float64{300 + a, 1e-4 * (a + 0.3*b), 1}})
	}
	return visits
}

func skewedFrame() frame {
	return newFrame(lane.Network{Inputs: 3, Outputs: 1}, skewed(1), one(50), 1, linearRidge)
}

func TestEveryStepInAFrameMovesTheActionAlike(t *testing.T) {
	f := skewedFrame()
	for _, step := range [][]float64{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {0.6, -0.8, 0}} {
		weights := f.weights(step)
		squares := column(skewed(1), func(v visit) float64 { return math.Pow(floats.Dot(weights, v.features), 2) })
		if moves := math.Sqrt(stat.Mean(squares, nil)); !near(moves, 50, 0.5) {
			t.Errorf("the step %v moves it by %v, want its unit of 50", step, moves)
		}
	}
}

func TestAFramesGradientIsTheTransposeOfItsStep(t *testing.T) {
	f, random := newFrame(lane.Network{Inputs: 3, Hidden: []int{4, 2}, Outputs: 1}, skewed(1), one(50), 1, networkRidge), rand.New(rand.NewPCG(2, 2))
	draw := func() []float64 {
		return each(make([]float64, f.Network.Weights()), func(float64) float64 { return random.NormFloat64() })
	}
	step, gradient := draw(), draw()
	if a, b := floats.Dot(f.weights(step), gradient), floats.Dot(step, f.gradient(gradient)); !near(a/b, 1, 1e-9) {
		t.Errorf("got %v and %v", a, b)
	}
}

func TestImitationRecoversALinearRule(t *testing.T) {
	rule := []float64{2, -3e4, -590}
	got := skewedFrame().imitate(skewed(1), func(v visit) []float64 { return one(floats.Dot(rule, v.features)) })
	if !floats.EqualApprox(floats.DivTo(make([]float64, 3), got, rule), []float64{1, 1, 1}, 0.01) {
		t.Errorf("got %v", got)
	}
}

func TestWhatWasLearnedShrinksAsItsFrameWidens(t *testing.T) {
	f := skewedFrame()
	if f.outgrownBy(skewed(2)) || !f.outgrownBy(skewed(10)) || !floats.Equal(f.widened(skewed(0.1)).Units, f.Units) {
		t.Error("a frame must widen for ten times its range only, and never narrow")
	}
	// The action at the centre stays, and the slope is a tenth.
	if got := f.carry([]float64{1, 0, 0}, f.widened(skewed(10))); !near(got[0], 0.1, 0.01) || !near(got[0]*300+got[2], 300, 0.1) {
		t.Errorf("got %v", got)
	}
}

func TestEpisodesThatRanAwayDoNotShapeAFrame(t *testing.T) {
	visits := skewed(1)
	visits[0].x[0], visits[1].features[0] = 1e9, math.NaN()
	if kept := len(typicalVisits(visits)); kept != 3998 {
		t.Errorf("it kept %d of 4000", kept)
	}
}
