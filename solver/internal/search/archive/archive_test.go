package archive

import (
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

func gains(policies []lab.Candidate) []float64 {
	return vec.Each(policies, func(c lab.Candidate) float64 { return c.Weights[0] })
}

func TestItKeepsTheBestOfEachReachWhateverComesLater(t *testing.T) {
	b, a := labtest.Halfway.Surveyed(t), Archive{}
	for _, gain := range []float64{-0.1, -0.45, -0.505, -0.55, 0, -2, -0.3} {
		c := labtest.Affine(gain, 0)
		c.Prices = []float64{0, 0.5}
		labtest.Must(a.Offer(t.Context(), b.Lab, b.Aim, 1<<17, c))
	}
	if kept, near := a.Ranked(b.Aim, goal.Kept), a.Champion(b.Aim); kept[0].Weights[0] != -0.45 || near.Weights[0] != -0.505 || len(kept) > 3 {
		t.Errorf("it keeps %v, and its champion is %v", gains(kept), near.Weights)
	}
}

func TestAllAreComparedOnTheSameEpisodes(t *testing.T) {
	b, a := labtest.Halfway.Surveyed(t), Archive{}
	labtest.Must(a.Offer(t.Context(), b.Lab, b.Aim, 64, labtest.Affine(-0.2, 0)))
	for _, lanes := range []int{64, 4096} {
		timed := labtest.Must(a.Offer(t.Context(), b.Lab, b.Aim, lanes, b.Lift(a.Leaders[0], lab.Shape{Features: "affine", Clock: true})))[0]
		if plain := a.Champion(b.Aim); plain.Shape.Clock || plain.At.Lanes != lanes || !floats.EqualApprox(plain.At.Mean, timed.At.Mean, 1e-7) {
			t.Errorf("on %d lanes, one policy gives %+v and %+v", lanes, plain.At, timed.At)
		}
	}
}

func TestAPartThatWasNotAskedForMustGain(t *testing.T) {
	network := lab.Shape{Features: "affine", Hidden: []int{2}}
	for _, c := range []struct {
		gain float64
		free lab.Shape
		wins bool
	}{{0.001, lab.Affine, false}, {0.003, lab.Affine, true}, {0.001, network, true}} {
		b, a := labtest.Function(1, "1 + u").Surveyed(t), Archive{Free: c.free}
		b.Aim.Worth = 1
		labtest.Must(a.Offer(t.Context(), b.Lab, b.Aim, 1, labtest.Affine(0, 0), b.Lift(labtest.Affine(0, -c.gain), network)))
		if got := a.Champion(b.Aim).Shape; got.Equal(network) != c.wins || len(a.Leaders) != 2 {
			t.Errorf("%+v: %v won among %d", c, got, len(a.Leaders))
		}
	}
}
