package auto

import (
	"slices"
	"testing"
)

func TestAFieldThatLongEpisodesCutRacesOnShortOnes(t *testing.T) {
	if slices.Contains(cancelling.surveyed(t, Config{}).lineUp(1, false), brief) {
		t.Error("short episodes were shortened")
	}
	s := plant{horizon: longHorizon, init: "1", next: "x + u", minimize: "x^2"}.surveyed(t, Config{})
	for field := 1; field <= 2*networkField; field++ {
		network, linear := s.lineUp(field, false), s.lineUp(field, true)
		if len(network) != field || slices.Contains(network, brief) != (field < networkField) || slices.Contains(linear, brief) || linear[0] != recipes[gentle] {
			t.Errorf("a field of %d has %v, or for a linear policy %v", field, network, linear)
		}
	}
}

func TestOnlyAWideLeadFromRestEarnsARematch(t *testing.T) {
	for _, c := range []struct {
		winner   recipe
		runnerUp float64
		want     bool
	}{{recipes[0], -0.2, true}, {recipes[0], -0.99, false}, {recipes[gentle], -0.2, false}} {
		s := cancelling.surveyed(t, Config{})
		winner := culled(t, s, 2, []recipe{c.winner}, affine(-1, 0), affine(c.runnerUp, 0)).Descents[0]
		if winner.Family = s.top(); s.deservesRematch(winner) != c.want {
			t.Errorf("%+v", c)
		}
		if s.Favourite = c.winner; s.deservesRematch(winner) {
			t.Error("a rematch earned another")
		}
	}
}

func TestAfterARematchThePolishSettlesNoDispute(t *testing.T) {
	s := cancelling.surveyed(t, Config{})
	culled(t, s, 2, recipes, affine(-0.5, 0), affine(0, 0))
	s.Leader, s.Settled = must(s.evaluateOne(t.Context(), s.fresh(), 512, affine(-1, 0))), true
	before := s.disputed()
	if s.Favourite = recipes[0]; before || !s.disputed() {
		t.Errorf("disputed: %v without a rematch, and %v after one", before, s.disputed())
	}
}

func TestARematchIsNotWonByBreakingABudget(t *testing.T) {
	s := halfway.surveyed(t, Config{})
	s.Worth = 0.1
	within, past := Candidate{At: estimate{Mean: []float64{0.25, 0.25}, SD: []float64{0, 0}, Lanes: 1}}, Candidate{At: estimate{Mean: []float64{0.23, 0.27}, SD: []float64{0, 0}, Lanes: 1}}
	before := precedes(s.prospect(past), s.prospect(within))
	if s.Favourite = recipes[0]; !before || precedes(s.prospect(past), s.prospect(within)) {
		t.Errorf("the start past its bound leads: %v before a rematch", before)
	}
}

func TestARematchVariesTheWinnerAndRunsLonger(t *testing.T) {
	s := cancelling.surveyed(t, Config{}).at(racing)
	first, left := must(s.openRace(t.Context(), s.top())), s.left()
	s.Favourite = recipes[2]
	second := must(s.openRace(t.Context(), s.top()))
	onwards := slices.DeleteFunc(slices.Clone(second.Descents), func(d descent) bool { return d.Recipe.Afresh || !d.Recipe.Halts || d.Recipe.Fade > 0 })
	if len(onwards) != 2 || second.Most != rematchLength*first.Most || s.left() <= left {
		t.Errorf("%d go on from the winner; legs of %v and %v; efforts of %v and %v", len(onwards), first.Most, second.Most, left, s.left())
	}
	if r := culled(t, s, 0, recipes, affine(1, 0), affine(-1, 0)); len(r.Descents) != 2 {
		t.Error("its first leg dropped a start")
	}
}

func TestARematchKeepsTheStartWithTheBestObjective(t *testing.T) {
	s := halfway.surveyed(t, Config{})
	s.Favourite = recipes[0]
	if got := gains(culled(t, s, 1, recipes, affine(-0.3, 0), affine(-1, 0), affine(-0.45, 0), affine(-0.4, 0))); !slices.Equal(got, []float64{-0.45, -1}) {
		t.Errorf("it kept the gains %v", got)
	}
}
