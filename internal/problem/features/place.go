package features

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// Place fits a placement to observations that rollouts visited. It ignores those that are not finite.
func (b *Basis) Place(visited [][]float64) []float64 {
	if b.PlacementSize() == 0 {
		return nil
	}
	n := b.spec.ShownSize()
	var points [][]float64
	for _, obs := range visited {
		if shown, _ := graph.Values(b.spec.Show(graph.Vector(obs...))); floats.Norm(shown, 1) < math.MaxFloat32 {
			points = append(points, slices.Clone(shown))
		}
	}
	if len(points) == 0 {
		points = [][]float64{make([]float64, n)}
	}
	placement, column := make([]float64, 2*n), make([]float64, len(points))
	for j := range n {
		for i, point := range points {
			column[i] = point[j]
		}
		centre, spread := stat.PopMeanStdDev(column, nil)
		if !(spread > 1e-6*math.Abs(centre)) || spread < 1e-18 {
			spread = max(math.Abs(centre), 1)
		}
		placement[j], placement[n+j] = centre, 1/spread
		for _, point := range points {
			point[j] = (point[j] - centre) / spread
		}
	}
	if b.bumps == 0 {
		return placement
	}
	centres := cluster(points, b.bumps)
	placement = append(placement, slices.Concat(centres...)...)
	for _, centre := range centres {
		width := neighbourDistance(centre, centres)
		placement = append(placement, 1/(2*width*width))
	}
	return placement
}

// cluster is k-means, started from points spaced evenly through the list.
func cluster(points [][]float64, k int) [][]float64 {
	const rounds = 25
	points = slices.SortedStableFunc(slices.Values(points), slices.Compare)
	centres := make([][]float64, k)
	for i := range centres {
		centres[i] = slices.Clone(points[(2*i+1)*len(points)/(2*k)])
	}
	distances := make([]float64, k)
	for range rounds {
		members := make([][][]float64, k)
		for _, point := range points {
			for i, centre := range centres {
				distances[i] = floats.Distance(point, centre, 2)
			}
			nearest := floats.MinIdx(distances)
			members[nearest] = append(members[nearest], point)
		}
		for i, group := range members {
			if len(group) > 0 {
				clear(centres[i])
			}
			for _, point := range group {
				floats.AddScaled(centres[i], 1/float64(len(group)), point)
			}
		}
	}
	return centres
}

// neighbourDistance is the mean distance to the two nearest other centres, so that bumps overlap.
func neighbourDistance(centre []float64, centres [][]float64) float64 {
	var distances []float64
	for _, other := range centres {
		if d := floats.Distance(centre, other, 2); d > 1e-6 {
			distances = append(distances, d)
		}
	}
	if len(distances) == 0 {
		return 1
	}
	slices.Sort(distances)
	return stat.Mean(distances[:min(2, len(distances))], nil)
}
