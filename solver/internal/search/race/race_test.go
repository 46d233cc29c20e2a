package race

import (
	"context"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/search"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// glider approaches an action of its own, and knows nothing of any problem.
type glider struct{ end, start, spent float64 }

func (g *glider) Advance(_ context.Context, l *lab.Lab, _ goal.Aim, limit float64) (bool, error) {
	g.spent, l.Effort = g.spent+limit, limit
	return false, nil
}

func (g *glider) Best() lab.Candidate {
	return labtest.Affine(0, g.end+(g.start-g.end)*(1-g.spent/effort))
}

const effort = 1e9

func run(t *testing.T, p labtest.Plant, finalists int, gliders ...*glider) (*Race, lab.Candidate) {
	b := p.Surveyed(t)
	b.Aim.Worth = 1
	r := New(effort, finalists, vec.Each(gliders, func(g *glider) search.Searcher { return g })...)
	for {
		leader := labtest.Must(r.Advance(t.Context(), b.Lab, b.Aim, func(c lab.Candidate, reach goal.Reach) []float64 { return b.Aim.Rank(c.At, nil, reach) }))
		if r.Over() {
			return r, *leader
		}
	}
}

func TestEachLegHalvesTheFieldAndDoublesTheEffort(t *testing.T) {
	for finalists, want := range map[int][]float64{1: {0.25, 1, 0.25, 0.5}, 2: {0.5, 1, 0.5, 1}} {
		gliders := []*glider{{3, 3, 0}, {0, 1, 0}, {2, 2, 0}, {1, 1, 0}}
		r, winner := run(t, labtest.Function(1, "u"), finalists, gliders...)
		shares := vec.Each(gliders, func(g *glider) float64 { return g.spent / effort })
		if !floats.EqualApprox(shares, want, 1e-9) || !slices.Equal(r.Placings, []int{1, 3, 2, 0}) || winner.Weights[1] != 0 {
			t.Errorf("%d finalists: the shares are %v, the placings %v, and the winner %v", finalists, shares, r.Placings, winner.Weights)
		}
	}
}

func TestAViolationIsForgivenEarlyAndNotLate(t *testing.T) {
	p := labtest.Function(1, "-u/2")
	p.And = labtest.Budget("u", "sum", 1)
	for _, c := range []struct {
		bold *glider
		want float64
	}{{&glider{1, 3, 0}, 1}, {&glider{4, 4, 0}, 0.9}} {
		if _, winner := run(t, p, 1, &glider{0.9, 0.9, 0}, &glider{0.8, 0.8, 0}, &glider{0.7, 0.7, 0}, c.bold); !labtest.Near(winner.Weights[1], c.want, 1e-9) {
			t.Errorf("against %+v the winner is %v", c.bold, winner.Weights)
		}
	}
}
