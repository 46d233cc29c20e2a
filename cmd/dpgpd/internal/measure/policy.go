package measure

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/reference"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/strict"
)

// Policy overrides the shape of a problem's own policy, in each field that is not zero.
type Policy struct {
	Features string
	Hidden   []int // empty, but not nil, for none
	Memory   *int
}

// close returns the loop and its params. A network has fixed, irregular weights. A linear policy is
// the problem's benchmark policy or, where it has none, of zero weights.
func (p Policy) close(problem *model.Spec) (*rollout.Loop, []float64, error) {
	started, err := strict.Start(problem) // as a training integrates it
	if err != nil {
		return nil, nil, err
	}
	spec := *started
	if p.Hidden != nil {
		spec.Hidden = p.Hidden
	}
	if p.Memory != nil {
		spec.Memory = *p.Memory
	}
	basis, err := features.New(&spec, p.Features)
	if err != nil {
		return nil, nil, err
	}
	weights := make([]float64, basis.Network().Weights())
	if !basis.Linear() {
		scatter(weights, basis.Network())
	} else if policy, ok := reference.For(&spec); ok && basis.Kind != "list" {
		weights = policy.Weights(basis.Size)
	}
	return rollout.New(&spec, basis), append(weights, basis.Place(nil)...), nil
}

// scatter makes weight i sin(1 + i²) over the root of its row's length, which a peer can repeat.
func scatter(weights []float64, network lane.Network) {
	for _, layer := range append(network.Layers(), network.Last()) {
		for i := layer.First; i < layer.First+layer.Rows*layer.Stride; i++ {
			weights[i] = math.Sin(1+float64(i)*float64(i)) / math.Sqrt(float64(layer.Stride))
		}
	}
}

// multiplyAdds counts those of one product with each of a network's matrices.
func multiplyAdds(network lane.Network) (count int) {
	for _, layer := range append(network.Layers(), network.Last()) {
		count += layer.Rows * layer.Columns
	}
	return count
}
