package fit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

const (
	// plantCount is how many sets of params a fitted file holds.
	plantCount = 128
	// A param that the log leaves open is drawn within about this share of its value.
	openShare = 0.5
)

// drawPlants gives changes of the params that the log allows. The covariance describes a straight valley, and a real one may
// bend, so a change that the log rules out is drawn in until it does not.
func (f *fitter) drawPlants(ctx context.Context, e estimate, d doubt) ([][]float64, error) {
	const rounds, testedRows = 12, 2048
	changes := f.drawChanges(e, d)
	tested := estimate{member: e.member, scales: e.scales}
	for _, s := range some(e.shots, max(1, len(e.shots)*testedRows/rowsOf(e.stretches()))) {
		tested.shots = append(tested.shots, shot{s.part(0, min(s.rows, testedRows)), s.x})
	}
	costs, err := f.costsOf(ctx, tested, [][]float64{make([]float64, len(f.free))})
	if err != nil {
		return nil, err
	}
	share := float64(rowsOf(tested.stretches())) / float64(rowsOf(e.stretches()))
	expected, usual := make([]float64, len(changes)), 0.0
	for i, change := range changes {
		vector := mat.NewVecDense(len(change), change)
		expected[i] = share * mat.Inner(vector, d.normal, vector)
		usual += expected[i] / float64(len(changes))
	}
	// A part of the log pulls the params a little way of its own.
	slack := 0.05*costs[0]*(1-share) + usual
	doubted := changes
	for range rounds {
		found, err := f.costsOf(ctx, tested, doubted)
		if err != nil {
			return nil, err
		}
		var left [][]float64
		for i, change := range doubted {
			if !(found[i] <= costs[0]+2*(expected[i]+slack)) {
				floats.Scale(0.7, change)
				expected[len(left)], left = expected[i], append(left, change)
			}
		}
		if doubted = left; left == nil {
			break
		}
	}
	return changes, nil
}

func (f *fitter) drawChanges(e estimate, d doubt) (changes [][]float64) {
	size := len(f.free)
	units, scaled := make([]float64, size), mat.NewSymDense(size, nil)
	for i := range size {
		units[i] = math.Sqrt(max(d.covariance.At(i, i), 1e-300))
		for j := range i + 1 {
			scaled.SetSym(i, j, d.covariance.At(i, j)/units[i]/units[j])
		}
	}
	root := optim.Apply(scaled, func(variance float64) float64 { return math.Sqrt(max(variance, 0)) })
	for _, draws := range stratified(engine.Draws{Normals: 2 * size}, plantCount) {
		change := make([]float64, size)
		mat.NewVecDense(size, change).MulVec(root, mat.NewVecDense(size, draws[1][:size]))
		floats.Mul(change, units)
		for k := 0; d.unseen != nil && k < d.unseen.RawMatrix().Cols; k++ {
			direction, length := mat.Col(nil, k, d.unseen), 0.0
			for i, place := range f.free {
				length = max(length, math.Abs(direction[i])/(openShare*sizeOf(e.x[place], f.high[i]-f.low[i])))
			}
			floats.AddScaled(change, math.Erf(draws[1][size+k]/math.Sqrt2)/length, direction)
		}
		for i, place := range f.free {
			change[i] = min(max(e.x[place]+change[i], f.low[i]), f.high[i]) - e.x[place]
		}
		changes = append(changes, change)
	}
	return changes
}

// sizeOf is a param's own or, for one that is 0, that of its limits.
func sizeOf(value, width float64) float64 {
	if value != 0 {
		return math.Abs(value)
	}
	return min(width, 1)
}

// costsOf gives the cost under each change of the params, with the starts moved as they would follow it.
func (f *fitter) costsOf(ctx context.Context, e estimate, changes [][]float64) (costs []float64, err error) {
	var shots []shot
	for _, change := range changes {
		for _, s := range e.shots {
			x := slices.Clone(s.x)
			for i, place := range f.free {
				x[place] += change[i]
			}
			shots = append(shots, shot{s.stretch, x})
		}
	}
	misfits, err := f.shoot(ctx, e.weights, e.scales, shots)
	if err != nil {
		return nil, err
	}
	for e.misfits = range slices.Chunk(misfits, len(e.shots)) {
		costs = append(costs, f.cost(e)-f.reduce(e.misfits, 0).gain)
	}
	return costs, nil
}
