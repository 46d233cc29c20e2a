package goal

import (
	"math"
	"testing"

	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// budgeted minimizes a cost worth 10, with a mean of at most 2 and a chance of at most 1%.
var budgeted = Aim{
	Goals: []Goal{{0, -1, 0}, {1, -1, 2}, {2, -1, 0.01}}, Units: []float64{1, 2, 0.01}, Margins: make([]float64, 3),
	Chance: []bool{false, false, true}, Never: make([]bool, 3), Worth: 10,
}

func exactly(cost, mean, chance float64) Estimate {
	return Estimate{Mean: []float64{cost, mean, chance}, SD: make([]float64, 3), Lanes: 1}
}

func TestTheReachSaysWhetherAViolationCanBeMadeUpFor(t *testing.T) {
	safe := exactly(10, 2, 0)
	for _, c := range []struct {
		other  Estimate
		winsBy Reach
	}{{exactly(9, 2, 0), Kept}, {exactly(9, 2.02, 0), Near}, {exactly(5, 3, 0), Far}, {exactly(5, 2, 0.2), Far}, {exactly(9, 3, 0), 99}, {exactly(9, 2, 0.5), 99}} {
		for _, reach := range []Reach{Kept, Near, Far} {
			if wins := vec.Compare(budgeted.Rank(c.other, nil, reach), budgeted.Rank(safe, nil, reach)) < 0; wins != (reach >= c.winsBy) {
				t.Errorf("%v at the reach %v: it wins is %v", c.other.Mean, reach, wins)
			}
		}
	}
}

func TestPoliciesOnOneTradeOffRankAlike(t *testing.T) {
	loss := func(e Estimate) float64 { return budgeted.Rank(e, []float64{0, 1, 0}, Near)[2] }
	if inside, outside := loss(exactly(10.05, 1.95, 0)), loss(exactly(9.95, 2.05, 0)); math.Abs(inside-1) > 1e-12 || math.Abs(outside-1) > 1e-12 {
		t.Errorf("the losses are %v and %v, want 1", inside, outside)
	}
	if idle := loss(exactly(10, 0, 0)); idle < 0.99 {
		t.Errorf("a budget left unused takes the loss to %v", idle)
	}
}

func TestDivergenceRanksLastAndNaNIsNeverKept(t *testing.T) {
	crashed := exactly(0, 0, 0)
	crashed.Diverged = 1e-6
	if vec.Compare(budgeted.Rank(crashed, nil, Far), budgeted.Rank(exactly(99, 99, 1), nil, Far)) < 0 || budgeted.Within(crashed, Far) || budgeted.Within(exactly(0, math.NaN(), 0), Far) {
		t.Error("it was ranked or kept as a sound policy")
	}
}

func TestNoiseExcusesAnExcessUnlessThereIsNoInside(t *testing.T) {
	e, never := exactly(0, 2.01, 0), budgeted
	e.SD[1], never.Never = 0.02, []bool{false, true, false}
	if !budgeted.Within(e, Kept) || never.Within(e, Kept) {
		t.Errorf("it is kept: %v, and with no inside: %v", budgeted.Within(e, Kept), never.Within(e, Kept))
	}
}

func TestAGainIsOfWhatMattersFirst(t *testing.T) {
	for _, c := range []struct {
		before, after []float64
		sign          float64
	}{{[]float64{0, 0, 2}, []float64{0, 0, 1}, 1}, {[]float64{0, 1, 0}, []float64{0, 0.5, 9}, 1}, {[]float64{0, 0, 9}, []float64{0, 0.1, 0}, -1}, {[]float64{0.1, 0, 0}, []float64{0, 5, 9}, 1}} {
		if gain := Gain(c.before, c.after); !(gain*c.sign > 0.01) {
			t.Errorf("%+v: got %v", c, gain)
		}
	}
}

func TestAConstantAddedToTheObjectiveBarelyChangesItsWorth(t *testing.T) {
	if worth := (Aim{RestValue: 310}).WorthAt(300, 2); worth > 16 || worth < 12 {
		t.Errorf("it gained 10 with a spread of 2, and is worth %v", worth)
	}
}
