package optim

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func evolve(e Evolution, generations int, cost func([]float64) float64) Evolution {
	random := rand.New(rand.NewPCG(1, 2))
	for range generations {
		ranked := make([][]float64, 32)
		for i := range ranked {
			ranked[i] = normals(random, len(e.Mean))
		}
		slices.SortStableFunc(ranked, func(a, b []float64) int { return cmp.Compare(cost(e.Offspring(a)), cost(e.Offspring(b))) })
		e = e.Next(ranked)
	}
	return e
}

// The covariance tends to a multiple of the inverse Hessian, so that a narrow valley becomes a round bowl.
func TestEvolutionLearnsTheShapeOfAValley(t *testing.T) {
	squeeze := mat.NewDense(3, 3, []float64{1, 1, 1, 30, -30, 0, 1000, 1000, -2000}) // a Hessian with the condition 2e6
	bottom := []float64{1, -2, 3}
	e := evolve(NewEvolution(3, 1), 60, func(x []float64) float64 {
		var y mat.VecDense
		y.MulVec(squeeze, mat.NewVecDense(3, floats.SubTo(make([]float64, 3), x, bottom)))
		return y.Norm(2)
	})
	near(t, "the mean", e.Mean, bottom, 1e-6)
	var round mat.Dense
	round.Product(squeeze, mat.NewDense(3, 3, e.Root), mat.NewDense(3, 3, e.Root), squeeze.T())
	if condition := mat.Cond(&round, 2); condition > 20 {
		t.Errorf("in the steps' shape, the valley's condition is still %.3g", condition)
	}
}

// With no shape to stretch, only the size can bring a far bottom within reach, and then settle on it.
func TestEvolutionAdaptsItsSizeInManyDimensions(t *testing.T) {
	bottom := ones(WidestShape + 1)
	e := evolve(NewEvolution(len(bottom), 1e-6), 700, func(x []float64) float64 { return floats.Distance(x, bottom, 2) })
	near(t, "the mean", e.Mean, bottom, 1e-4)
	if e.Shape != nil {
		t.Error("it keeps a covariance")
	}
}

func TestRanksThatSayNothingLeaveTheSize(t *testing.T) {
	e := evolve(NewEvolution(WidestShape+1, 1), 300, func([]float64) float64 { return 0 })
	if math.Abs(math.Log(e.Size)) > 2 { // a random walk, with a deviation of about 0.4
		t.Errorf("the size went from 1 to %.3g", e.Size)
	}
}

func TestTheMeanMovesToTheBetterHalf(t *testing.T) {
	e := NewEvolution(2, 3)
	best, second := math.Log(2.5), math.Log(2.5/2)
	next := e.Next([][]float64{{1, 0}, {0, 1}, {50, 50}, {-70, 20}})
	near(t, "the new mean", next.Mean, []float64{3 * best / (best + second), 3 * second / (best + second)}, 1e-12)
	near(t, "the old state", slices.Concat(e.Mean, e.SizePath, e.ShapePath, e.Shape, e.Root), []float64{0, 0, 0, 0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1}, 0)
}

// With one parent, the shape learns from the mean's path alone: C' = (1 - c)·C + c·p·pᵀ.
func TestTheShapeStretchesAlongThePath(t *testing.T) {
	const fade, c = 4.0 / (2 + 4), 2 / ((2+1.3)*(2+1.3) + 1)
	next := NewEvolution(2, 1).Next([][]float64{{3, 0}, {0, 1}})
	near(t, "the shape", []float64{next.Shape[0], next.Shape[1], next.Shape[3]}, []float64{1 - c + c*fade*(2-fade)*9, 0, 1 - c}, 1e-12)
}
