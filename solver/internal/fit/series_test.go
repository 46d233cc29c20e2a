package fit

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestANoiseIsSplitIntoItsParts(t *testing.T) {
	for _, want := range [][3]float64{{1, 0.9, 0}, {1, 0.8, 1}, {0, 0, 2}} {
		r, lasting, run := rand.New(rand.NewPCG(5, 6)), 0.0, make([]float64, 100_000)
		for i := range run {
			lasting = want[1]*lasting + want[0]*math.Sqrt(1-want[1]*want[1])*r.NormFloat64()
			run[i] = lasting + want[2]*r.NormFloat64()
		}
		size, persistence, white := series{run}.regress().split()
		if math.Abs(size-want[0]) > 0.05 || math.Abs(persistence-want[1]) > 0.02 || math.Abs(white*white-want[2]*want[2]) > 0.1 {
			t.Errorf("got %v, %v and %v, want %v", size, persistence, white, want)
		}
	}
}
