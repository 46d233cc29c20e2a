package optim

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestQuadraticAt(t *testing.T) {
	q := Quadratic{1, []float64{2, -1}, []float64{4, 1, 1, -2}} // 1 + 2x - y + 2x² + xy - y²
	near(t, "the value", []float64{q.At([]float64{3, 5})}, []float64{1 + 6 - 5 + 18 + 15 - 25}, 0)
}

func TestInterpolationRecoversQuadratics(t *testing.T) {
	const h = 0.3
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, 3, Coupled + 2} {
		var truths []Quadratic
		for range 2 {
			q := Quadratic{random.NormFloat64(), normals(random, size), normals(random, size*size)}
			for i := range size {
				for j := range i {
					if i >= Coupled {
						q.Bend[j*size+i] = 0
					}
					q.Bend[i*size+j] = q.Bend[j*size+i]
				}
			}
			truths = append(truths, q)
		}
		var values [][]float64
		for _, u := range Stencil(size, h) {
			values = append(values, []float64{truths[0].At(u), truths[1].At(u)})
		}
		flat := func(q Quadratic) []float64 { return slices.Concat([]float64{q.Level}, q.Slope, q.Bend) }
		for i, model := range Interpolate(size, h, []float64{truths[0].Level, truths[1].Level}, values) {
			near(t, "the model", flat(model), flat(truths[i]), 1e-12)
		}
	}
}
