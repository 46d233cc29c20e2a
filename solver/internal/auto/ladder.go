package auto

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// Hidden layers whose widths are left open start this narrow, and grow to this at most.
const narrowest, widest = 16, 128

// ladder is the kinds of policy that a search climbs, from the simplest up. Each is quick beside the next, and gives it a start and an answer to beat.
type ladder struct {
	rungs []lab.Shape
	// asked has the parts that the answer must have.
	asked lab.Shape
	// grows holds if the widths are left open, and triesClock if the clock is.
	grows, triesClock bool
	// adopts holds if the user's policy is of a kind to search on from. If not, it is only an answer to beat.
	adopts bool
}

func newLadder(sim *lab.Simulation, kind string) (l ladder, err error) {
	spec := sim.Problem
	l.asked = lab.Shape{Features: kind, Hidden: spec.Hidden, Memory: spec.Memory, Clock: spec.Clock != nil && *spec.Clock}
	l.triesClock = kind == "auto" && spec.Clock == nil && spec.MayGainFromAClock()
	if kind == "auto" || kind == "neural" {
		l.asked.Features, l.grows = "affine", spec.Hidden == nil
	}
	width := narrowest
	for width < min(max(spec.SeenSize()/2, 2*spec.ActionSize), widest) {
		width *= 2
	}
	if l.grows && kind == "neural" {
		l.asked.Hidden = []int{width, width}
	}
	l.rungs = []lab.Shape{{Features: l.asked.Features}, l.asked}
	if basis, err := features.New(spec, l.asked.Features); err == nil && basis.PlacementSize() > 0 {
		l.rungs[0] = lab.Affine
	}
	if network := l.asked; l.grows {
		network.Hidden = []int{width, width}
		l.rungs = append(l.rungs, network)
	}
	l.rungs = slices.CompactFunc(l.rungs, lab.Shape.Equal)
	if sim.Given != nil {
		given := sim.GivenPolicy().Shape
		layersFit := spec.Hidden == nil || len(given.Hidden) == 0 || slices.Equal(given.Hidden, spec.Hidden)
		l.adopts = layersFit && (spec.Clock == nil || *spec.Clock == slices.Contains(sim.Given.States, model.ClockName)) && (kind == "auto" || sim.Given.FeatureKind == l.asked.Features && (l.grows || spec.Hidden != nil || len(given.Hidden) == 0))
		err = sim.Check(given)
	}
	for i := 0; i < len(l.rungs) && err == nil; i++ {
		err = sim.Check(l.rungs[i])
	}
	return l, err
}

func (l ladder) top() lab.Shape { return l.rungs[len(l.rungs)-1] }

func (l ladder) isTop(rung int) bool { return rung == len(l.rungs)-1 }

// rungOf is the highest rung that a shape has all the parts of, whatever its features.
func (l ladder) rungOf(shape lab.Shape) (rung int) {
	for i, r := range l.rungs {
		if len(r.Hidden) <= len(shape.Hidden) && r.Memory <= shape.Memory && (r.Features == shape.Features || shape.Features == lab.GivenFeatures && l.adopts) && (shape.Clock || !r.Clock || shape.Features == lab.GivenFeatures) {
			rung = i
		}
	}
	return rung
}

// completed is a shape with the parts that were asked for.
func (l ladder) completed(shape lab.Shape) lab.Shape {
	if shape.Features == lab.GivenFeatures && !l.adopts {
		return shape
	}
	return with(shape, l.asked)
}

// with is a shape with the parts of another that it lacks. The user's policy keeps its features, and takes no clock.
func with(shape, parts lab.Shape) lab.Shape {
	if len(shape.Hidden) == 0 {
		shape.Hidden = parts.Hidden
	}
	if shape.Memory = max(shape.Memory, parts.Memory); shape.Features != lab.GivenFeatures {
		shape.Features, shape.Clock = parts.Features, shape.Clock || parts.Clock
	}
	return shape
}

// widened is a shape whose layers suit an effort that has doubled so many times. More updates gain more than width does, at first.
func (l ladder) widened(shape lab.Shape, doublings int) lab.Shape {
	if l.grows {
		shape.Hidden = vec.Each(shape.Hidden, func(width int) int { return max(width, min(l.top().Hidden[0]<<(doublings/3), widest)) })
	}
	return shape
}
