package evolve

import (
	"testing"

	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

const effort = lab.Second / 10

func TestItFindsKnownMinima(t *testing.T) {
	for value, size := range map[string]int{
		"100*(u[1] - u[0]^2)^2 + (1 - u[0])^2":           2, // a curved valley
		"sum(([1, 10, 100]*(u - u[[1, 2, 0]]/2 - 1))^2)": 3, // skewed, and badly scaled
		"floor(2*u) != 7":                  1, // no slope anywhere
		"1 + (u - 3)^2/9 - cos(6*(u - 3))": 1, // many wells
	} {
		b := labtest.Function(size, value).Surveyed(t)
		if got := b.Run(New(b.First[0]), effort); !(got.At.Mean[0] < 1e-4) {
			t.Errorf("%s: it ends at %v, with %v", value, got.At.Mean, got.Weights)
		}
	}
}

func TestItKeepsABudget(t *testing.T) {
	p := labtest.Function(2, "sum(u)")
	p.And = labtest.Budget("sum(u^2)", "sum", 2)
	b := p.Surveyed(t)
	if got := b.Run(New(b.First[0]), effort).At.Mean; !labtest.Near(got[0], -2, 0.01) || got[1] > 2 {
		t.Errorf("it ends at %v, want -2 on the bound", got)
	}
}

func TestItReachesOutOnAPlateau(t *testing.T) {
	b := labtest.Function(1, "0*u").Surveyed(t)
	s, generation := New(b.First[0]), offspring*b.Cost(lab.Affine, lab.Practising, 1)
	for s.Tries == 0 {
		b.Run(s, generation)
	}
	before := s.Evolution.Size
	if b.Run(s, generation); s.Evolution.Size != 2*before {
		t.Errorf("its steps went from %v to %v", before, s.Evolution.Size)
	}
}

func TestItStopsAtItsLimit(t *testing.T) {
	b := labtest.Halfway.Surveyed(t)
	limit := b.Effort + effort/10
	if labtest.Must(New(b.First[0]).Advance(t.Context(), b.Lab, b.Aim, limit)); !labtest.Near(b.Effort, limit, effort/100) {
		t.Errorf("it spent %v of %v", b.Effort, limit)
	}
}
