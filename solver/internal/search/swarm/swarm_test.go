package swarm

import (
	"context"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

const effort = lab.Second / 20

func TestItFindsKnownMinima(t *testing.T) {
	for _, c := range []struct {
		value string
		size  int
		reach float64
	}{
		{"sum(([1, 3, 10]*(u - u[[1, 2, 0]]/2 - 1))^2)/100", 3, Narrow}, // skewed
		{"floor(u) != 3", 1, Wide},                                      // no slope anywhere
		{"(1 + (u - 3)^2/9 - cos(3*(u - 3)))/10", 1, Wide},              // many wells
	} {
		b := labtest.Function(c.size, c.value).Surveyed(t)
		if got := b.Run(New(b.First[0], c.reach, effort), effort); !(got.At.Mean[0] < 0.01) {
			t.Errorf("%s: it ends at %v, with %v", c.value, got.At.Mean, got.Weights)
		}
	}
}

func TestItsPriceHoldsABudget(t *testing.T) {
	p := labtest.Function(1, "-u")
	p.And = labtest.Budget("u^2", "sum", 4) // the best is 2, where a unit of the budget is worth 1/4
	b := p.Surveyed(t)
	got := b.Run(New(b.First[0], Wide, effort), effort)
	if !labtest.Near(got.At.Mean[0], -1.95, 0.1) || !labtest.Near(got.Prices[1], 0.25, 0.1) {
		t.Errorf("it ends at %v, with the price %v", got.At.Mean, got.Prices)
	}
}

func TestItWhitensWhatTheLanesSee(t *testing.T) {
	// The first measurement covers 20 steps, over which x is ten times smaller than over the whole.
	b := labtest.Plant{Horizon: 200, Init: "1000", Next: "x + 1", Action: labtest.UnitBox, Minimize: "(u - (x - 1100)/100)^2"}.Surveyed(t)
	s := New(b.First[0], Narrow, effort)
	got := b.Run(s, effort)
	if !labtest.Near(s.Means[0], 1099.5, 3) || !labtest.Near(s.Spreads[0], 57.7, 3) || !labtest.Near(got.Weights[0], 0.01, 0.001) {
		t.Errorf("x is taken as %v ± %v, and the weights are %v", s.Means[0], s.Spreads[0], got.Weights)
	}
}

func TestItLeavesPoliciesThatBlowUp(t *testing.T) {
	b := labtest.Plant{Horizon: 100, Init: "normal(0, 1)", Next: "2*x + u", Minimize: "x^2"}.Surveyed(t)
	if got := b.Run(New(b.First[0], Wide, effort), effort); got.At.Diverged > 0 || !labtest.Near(got.Weights[0], -2, 0.5) {
		t.Errorf("it ends at %+v", got)
	}
}

func TestSwarmsThatRunTogetherDiffer(t *testing.T) {
	b := labtest.Halfway.Surveyed(t)
	swarms := []*Swarm{New(b.First[0], Wide, effort), New(b.First[0], Wide, effort)}
	labtest.Check(b.Together(t.Context(), 2, func(ctx context.Context, i int, own *lab.Lab) error {
		_, err := swarms[i].Advance(ctx, own, b.Aim, effort/10)
		if own.Effort > effort/10 || own.Effort < effort/11 {
			t.Errorf("it spent %v of %v", own.Effort, effort/10)
		}
		return err
	}))
	if slices.Equal(swarms[0].Centre.Weights, swarms[1].Centre.Weights) {
		t.Error("they took the same steps")
	}
}
