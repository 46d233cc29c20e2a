package auto

import (
	"slices"
	"strings"
	"testing"
)

// culled ends a leg of a race among some policies, each with a recipe.
func culled(t *testing.T, s *search, leg int, of []recipe, policies ...Candidate) race {
	r := race{Leg: leg}
	for i, c := range policies {
		r.Descents = append(r.Descents, *s.descentOf(t, c, of[i%len(of)]))
	}
	s.at(racing).Effort += 1e10
	s.Worth = 1
	check(s.cull(t.Context(), &r))
	return r
}

func gains(r race) (gains []float64) {
	for _, d := range r.Descents {
		gains = append(gains, d.Weights[0])
	}
	return gains
}

var cancelling = plant{horizon: 4, init: "normal(0, 1)", next: "w", noisy: true, minimize: "(x + u)^2"}

func TestACullKeepsTheBetterHalfAndOneStartFromRest(t *testing.T) {
	warm, fresh := recipes[gentle], recipes[0]
	field := []Candidate{affine(1, 0), affine(-1, 0), affine(0, 0), affine(-0.5, 0)}
	for want, of := range map[float64][]recipe{-0.5: {warm}, 0: {fresh, warm}} {
		if got := gains(culled(t, cancelling.surveyed(t, Config{}), 0, of, field...)); !slices.Equal(got, []float64{-1, want}) {
			t.Errorf("it kept the gains %v, want -1 and %v", got, want)
		}
	}
}

func TestACullForgivesASmallViolationButSetsASafePolicyAside(t *testing.T) {
	s := halfway.surveyed(t, Config{})
	r := culled(t, s, 2, recipes, affine(-0.1, 0), affine(-0.55, 0), affine(-2, 0))
	if safe := s.Known[len(s.Known)-1]; !slices.Equal(gains(r), []float64{-0.55}) || safe.Weights[0] != -0.1 {
		t.Errorf("it kept %v, and set %v aside", gains(r), safe.Weights)
	}
}

func TestADescentThatLapsesGoesBackWithShorterSteps(t *testing.T) {
	s := cancelling.surveyed(t, Config{})
	for later, want := range map[float64]struct{ gain, rate float64 }{0: {-0.9, 0.5}, -1: {-1, 1}} {
		field := []descent{*s.descentOf(t, affine(-0.9, 0), recipe{Rate: 1})}
		must(s.assess(t.Context(), field, judgingLanes))
		d := &field[0]
		d.Weights, d.Average = affine(later, 0).Weights, affine(later, 0).Weights
		if judged := must(s.assess(t.Context(), field, judgingLanes))[0]; judged.Weights[0] != want.gain || d.Weights[0] != want.gain || d.Recipe.Rate != want.rate {
			t.Errorf("from the gain %v it went on at %v, with the rate %v", later, d.Weights[0], d.Recipe.Rate)
		}
	}
}

// brink diverges from starts past 0.999 / gain, and gains with the gain.
var brink = plant{horizon: 2, init: "uniform(0, 1)", next: "x", minimize: "-u + 1e-6*sqrt(0.999 - u)"}

// crashing is like it, but its rare episodes are only very costly.
var crashing = plant{horizon: 2, init: "uniform(0, 1)", next: "x", minimize: "-u + 1e5*(u > 0.9998)"}

func TestRareStartsThatCrashBringStress(t *testing.T) {
	for _, p := range []plant{brink, crashing} {
		for gain, want := range map[float64]bool{0.9: false, 1: true, 2: false} {
			s := p.surveyed(t, Config{})
			r := culled(t, s, 0, recipes, affine(gain, 0))
			if got := s.dialsOf(&r.Descents[0], 1).Stress[0] > 0; got != want {
				t.Errorf("%s: with the gain %v, stress is %v", p.minimize, gain, got)
			}
		}
	}
}

func TestOnceAPolicyHasDivergedTheLeaderIsTriedOnMoreEpisodes(t *testing.T) {
	s := brink.surveyed(t, Config{})
	s.Leader = affine(0.5, 0)
	before := must(s.scrutinize(t.Context(), 1e12)).Lanes
	must(s.evaluateOne(t.Context(), s.fresh(), probeLanes, affine(2, 0)))
	if after := must(s.scrutinize(t.Context(), 1e12)).Lanes; after <= before {
		t.Errorf("%d episodes, and then %d", before, after)
	}
}

func TestANetworkThatEndsOutsideItsAimOrCrashingGetsOneEncore(t *testing.T) {
	for _, c := range []struct {
		plant
		gain float64
		want bool
	}{{halfway, -0.45, false}, {halfway, -0.6, true}, {crashing, 0.9, false}, {crashing, 1, true}} {
		s := c.shaped("hidden = [4]").surveyed(t, Config{}).at(racing)
		winner, last := s.lift(affine(c.gain, 0), s.top()), len(legs)-1
		r := culled(t, s, last, []recipe{brief}, winner)
		if again := r.Leg == last; again != c.want || again && r.Descents[0].Recipe.length(1000, r.Progress) != 1000 {
			t.Errorf("%s with the gain %v: leg %d, %+v", c.minimize, c.gain, r.Leg, r.Descents[0].Recipe)
		}
		if r = culled(t, s, last, []recipe{brief}, winner); r.Leg == last {
			t.Errorf("%s: a second encore", c.minimize)
		}
	}
}

func TestAPolicyThatLivesOnRoundingLosesTheRace(t *testing.T) {
	// In float32 the input is 1e6 on all starts, so the steep policy's action is 1.
	p := plant{horizon: 2, init: "1e6 + uniform(0.01, 0.02)", next: "x", action: "min = 0\nmax = 1", minimize: "-u", and: budget("u > 0.9", "ever", 0.01)}
	s := p.surveyed(t, Config{})
	s.Precise = true
	if r := culled(t, s, 2, recipes, affine(-20, 2e7+1), affine(0, 0.5)); !slices.Equal(gains(r), []float64{0}) {
		t.Errorf("it kept %v", gains(r))
	}
}

func TestAFrameWidensForNewGroundUnlessThatIsARunaway(t *testing.T) {
	s := plant{horizon: 50, init: "normal(0, 0.1)", next: "x + u", action: unitBox, minimize: "-x"}.shaped("hidden = [4]").surveyed(t, Config{})
	for _, hemmed := range []bool{false, true} {
		d := s.descentOf(t, s.lift(s.Rest, s.top()), recipe{Hemmed: hemmed})
		before := d.Frame.Units[0]
		d.Weights = s.lift(affine(0, 1), s.top()).Weights
		if check(s.widen(t.Context(), d, 0)); (d.Frame.Units[0] == before) != hemmed {
			t.Errorf("hemmed %v: the unit went from %v to %v", hemmed, before, d.Frame.Units[0])
		}
	}
}

func TestStartsThatDisagreeAreNotCalledConverged(t *testing.T) {
	s := cancelling.surveyed(t, Config{})
	for second, want := range map[float64]bool{-0.99: false, -0.2: true} {
		culled(t, s, 2, recipes, affine(-1, 0), affine(second, 0))
		s.Settled, s.Stage, s.Calibrations, s.Climb = true, len(s.plan)-1, 1, s.newClimb(s.Leader)
		s.saved = s.state
		check(s.Step(t.Context()))
		advice := strings.Join(s.begin().advice(), "")
		if stop := s.Progress().Stop; (stop != "converged") != want || strings.Contains(advice, "disagree") != want {
			t.Errorf("with a runner-up at %v: %s, %q", second, stop, advice)
		}
	}
}

func TestASearchWithNoRoomForTwoStartsIsNotCalledConverged(t *testing.T) {
	for steps, want := range map[int64]string{1e6: "step_limit", 1e8: "converged"} {
		s := cancelling.surveyed(t, Config{MaxSteps: steps}).at(racing)
		must(s.openRace(t.Context(), s.top()))
		culled(t, s, 2, recipes, affine(-1, 0))
		s.Settled, s.Stage, s.Calibrations, s.Climb = true, len(s.plan)-1, 1, s.newClimb(s.Leader)
		s.saved = s.state
		if check(s.Step(t.Context())); s.Progress().Stop != want {
			t.Errorf("with %d steps: %s", steps, s.Progress().Stop)
		}
	}
}

func TestANetworkLearnsWhatNoAffinePolicyCan(t *testing.T) {
	// The best affine policy leaves the variance of |x|, which is 1/12.
	p := plant{horizon: 1, init: "uniform(-1, 1)", next: "x", action: "min = -2\nmax = 2", minimize: "(u - abs(x))^2"}.shaped("hidden = [8]")
	a := p.auto(t, Config{MaxSteps: 1e8})
	for a.Progress().Stop == "" {
		check(a.Step(t.Context()))
	}
	if cost := must(a.Finish(t.Context())).Verdict.Signals[0].Mean; cost > 0.01/12 {
		t.Errorf("got %v", cost)
	}
}

func TestALinearRaceEndsEarlyOnlyIfItAddsNothing(t *testing.T) {
	// Gains past -1/2 break the budget.
	for _, c := range []struct {
		explored, raced float64
		want            bool
	}{{-0.49, -0.5, true}, {-0.1, -0.5, false}, {-0.5, -0.9, true}, {-0.9, -0.5, false}} {
		s := halfway.surveyed(t, Config{})
		s.Starts = []Candidate{affine(c.explored, 0)}
		r := culled(t, s, 1, recipes, affine(c.raced, 0))
		if must(s.idles(t.Context(), r)) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestThePolishPassesOverAStartFarPastItsBound(t *testing.T) {
	s := halfway.surveyed(t, Config{MaxSteps: 1e8}).at(polishing)
	s.Worth = 0.01 // so that the violation seems a bargain
	if check(s.openClimb(t.Context(), []Candidate{affine(-0.9, 0), affine(-0.4, 0)}, 10)); s.Climb.Weights[0] != -0.4 {
		t.Errorf("it went on from %v", s.Climb.Weights)
	}
}

func TestAnObjectiveThatAveragesZeroBringsNoStress(t *testing.T) {
	s := plant{horizon: 1, init: "normal(0, 1)", next: "x", minimize: "100*u"}.surveyed(t, Config{})
	if culled(t, s, 0, recipes, affine(1, 0)); s.Stressed {
		t.Error("its spread was taken for a crash")
	}
}
