package descend

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/search/frame"
)

// slowestMemory is the least share that a number of a new memory forgets at each step.
const slowestMemory = 0.1

// awaken gives each hidden unit and each number of memory that has no weights some random ones, from standard normals.
// Nothing reads such a unit yet, so the actions stay as they were.
func awaken(weights, normals []float64, f frame.Frame, actions int) []float64 {
	weights, step := slices.Clone(weights), make([]float64, len(weights))
	asleep := func(row []float64) bool { return floats.Norm(row, 1) == 0 }
	last := f.Network.Last()
	memory := last.Rows - actions
	features := f.Network.Inputs - memory
	for i := range memory {
		if row := last.Row(weights, actions+i); asleep(row) {
			row[features+i] = 1 - math.Pow(slowestMemory, float64(i+1)/float64(memory+1))
			floats.ScaleTo(last.Row(step, actions+i)[:features], (1-row[features+i])/(frame.MemoryUnit*math.Sqrt(float64(features))), last.Row(normals, actions+i)[:features])
		}
	}
	for k, layer := range f.Network.Layers() {
		for i := range layer.Rows {
			if !asleep(layer.Row(weights, i)) {
				continue
			}
			row := floats.ScaleTo(layer.Row(step, i), math.Sqrt(float64(min(k+1, 2))/float64(layer.Stride)), layer.Row(normals, i))
			// The corner of each ramp lies among the values that its unit will see.
			if layer.Row(weights, i)[layer.Columns] = 0.5; k > 0 {
				row[layer.Columns] -= floats.Sum(row[:layer.Columns]) / 8
			}
		}
	}
	floats.Add(weights, f.Weights(step))
	return weights
}
