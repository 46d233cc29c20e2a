package auto

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/method"
	"github.com/dpgpd/dpgpd/solver/internal/search/audit"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

func open(t *testing.T, p labtest.Plant, config Config) *Auto {
	setup := p.Setup(t)
	return labtest.Must(New(setup.Problem, setup.Backend, config))
}

// searched runs the plan to its end, and gives the progress after each iteration.
func searched(t *testing.T, a *Auto) (history []method.Progress) {
	for a.Progress().Stop == "" {
		labtest.Check(a.Step(t.Context()))
		history = append(history, a.Progress())
	}
	return history
}

func shaped(p labtest.Plant, keys string) labtest.Plant {
	p.And += "[policy]\n" + keys + "\n"
	return p
}

var (
	straight = labtest.Plant{Horizon: 2, Init: "uniform(-1, 1)", Next: "-x", Action: "min = -2\nmax = 2", Minimize: "0.1 + (u - x)^2"}
	kinked   = labtest.Plant{Horizon: 2, Init: "uniform(-1, 1)", Next: "-x", Action: "min = -2\nmax = 2", Minimize: "0.1 + (u - abs(x))^2"}
	timed    = labtest.Plant{Horizon: 2, Init: "uniform(-1, 1)", Next: "-x", Action: "min = -2\nmax = 2", Minimize: "0.1 + (u - t)^2"}
)

func TestACalibrationOnlyImprovesThePolicyThatWasMeasured(t *testing.T) {
	setup := kinked.Setup(t)
	measured := labtest.Must(labtest.Survey(t, setup).Law(labtest.Affine(0, 1)))
	setup.Problem.Calibrated = true
	history := searched(t, labtest.Must(New(setup.Problem, setup.Backend, Config{Init: measured})))
	for _, p := range history {
		if p.Stage != "polishing affine policies" && p.Stage != "auditing" {
			t.Fatalf("it is %s", p.Stage)
		}
	}
	if cost := history[len(history)-1].Values[0]; !labtest.Near(cost, 0.2+2.0/12, 0.01) {
		t.Errorf("it ends at %v", cost)
	}
}

func TestTheSimplestKindThatIsAsGoodWins(t *testing.T) {
	for name, c := range map[string]struct {
		plant         labtest.Plant
		layers, clock bool
		cost          float64
	}{
		"straight":        {straight, false, false, 0.2},
		"kinked":          {kinked, true, false, 0.2},
		"timed":           {timed, false, true, 0.2},
		"refused a clock": {shaped(timed, "clock = false\nhidden = 0"), false, false, 0.7},
		"kept affine":     {shaped(kinked, "features = 'affine'"), false, false, 0.2 + 2.0/12},
		"asked for both":  {shaped(straight, "features = 'neural'\nclock = true"), true, true, 0.2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := open(t, c.plant, Config{MaxSteps: 1e8})
			searched(t, a)
			cost, law := labtest.Must(a.Finish(t.Context())).Verdict.Signals[0].Mean, labtest.Must(a.Law())
			if len(law.Hidden) > 0 != c.layers || slices.Contains(law.States, model.ClockName) != c.clock || !labtest.Near(cost, c.cost, 0.01) {
				t.Errorf("it costs %v, with the layers %v and the states %v", cost, law.Hidden, law.States)
			}
		})
	}
}

func TestAPlantThatRunsOnOrIsSeenInTimeGetsNoClock(t *testing.T) {
	onward := straight
	onward.And = "over = 'average'\n"
	for _, p := range []labtest.Plant{onward, shaped(timed, "observe = ['x', 't']"), shaped(timed, "features = 'neural'")} {
		if open(t, p, Config{}).ladder.triesClock {
			t.Errorf("%+v may get one", p)
		}
	}
}

func TestConvergedMeansThatMoreEffortGainedNothing(t *testing.T) {
	for steps, want := range map[int64]string{1e6: method.StepLimit, 0: method.Converged} {
		a := open(t, shaped(straight, "features = 'affine'"), Config{MaxSteps: steps})
		searched(t, a)
		doubled := slices.ContainsFunc(labtest.Must(a.load()).Entries, func(e entry) bool { return e.Doublings > 1 })
		if got := a.Progress(); got.Stop != want || steps == 0 && !doubled || steps > 0 && got.Steps > steps {
			t.Errorf("with %d steps it ended as %+v", steps, got)
		}
	}
}

// slowCompiler reports the time that a test gives it.
type slowCompiler struct {
	engine.Backend
	compiling *time.Duration
}

func (s slowCompiler) Info() engine.Info {
	info := s.Backend.Info()
	info.Compiling = *s.compiling
	return info
}

func TestCompilingUsesTimeButDoesNotSlowThePace(t *testing.T) {
	setup, compiling := straight.Setup(t), 7*time.Second
	a := labtest.Must(New(setup.Problem, slowCompiler{setup.Backend, &compiling}, Config{TimeLimit: 10, Elapsed: func() time.Duration { return 4 * time.Second }}))
	s := labtest.Must(a.load())
	s.Effort, compiling = 100, compiling+3*time.Second
	if got := s.timeLeft(); got != 600 {
		t.Errorf("6 s at 100 a second give %v", got)
	}
}

func TestEffortDoublesOnlyWhileItGains(t *testing.T) {
	s := labtest.Must(open(t, shaped(straight, "features = 'affine'"), Config{}).load())
	labtest.Check(s.survey(t.Context()))
	s.At = slices.IndexFunc(s.Entries, func(e entry) bool { return plan[e.Line].role == improves })
	at, first := s.At, s.effortOf(s.Entries[s.At])
	for i, gain := range []float64{0.5, 1, 0.999} {
		s.At = at
		labtest.Check(s.open(t.Context()))
		effort := s.Race.Effort
		if labtest.Check(s.close(t.Context(), labtest.Affine(gain, 0))); effort != math.Ldexp(first, i) || s.Entries[at].Ended != (i == 2) {
			t.Errorf("race %d had %v times the first effort, and left %+v", i, effort/first, s.Entries[at])
		}
	}
}

// Short practice episodes would put this cost far lower, and a policy of zeros has no value until it has been run.
func TestProgressHoldsTrueValuesOfTheBestPolicySoFar(t *testing.T) {
	a := open(t, labtest.Plant{Horizon: 50, Init: "1", Next: "x", Action: labtest.UnitBox, Minimize: "t + (u - 0.5)^2"}, Config{MaxSteps: 1e7})
	if first := a.Progress().Values[0]; !math.IsNaN(first) {
		t.Errorf("it begins at %v", first)
	}
	best, stages := math.Inf(1), map[string]bool{}
	for _, p := range searched(t, a) {
		if stages[p.Stage] = true; p.Values[0] < 1224.99 || p.Values[0] > best+1e-3 {
			t.Errorf("after %v it shows %+v", best, p)
		}
		best = p.Values[0]
	}
	if !stages["racing networks"] || !stages["evolving affine policies"] || !labtest.Near(labtest.Must(a.Law()).Act([]float64{1})[0], 0.5, 0.02) {
		t.Errorf("its stages were %v", stages)
	}
}

func TestACrashInALargeSampleBringsStress(t *testing.T) {
	p := shaped(labtest.Plant{Horizon: 1, Init: "uniform(0, 1)", Next: "x", Minimize: "1e-9*sqrt(0.9998 - u) - u"}, "features = 'affine'")
	for gain, want := range map[float64]bool{0.9: false, 1: true, 2: false} {
		s := labtest.Must(open(t, p, Config{}).load())
		labtest.Check(s.survey(t.Context()))
		labtest.Check(s.open(t.Context()))
		s.Effort += lab.Second / 10
		if labtest.Check(s.close(t.Context(), labtest.Affine(gain, 0))); s.CrashesRarely != want {
			t.Errorf("with the gain %v, fragile is %v", gain, s.CrashesRarely)
		}
	}
}

func TestARestartKeepsToTheLimitOnSteps(t *testing.T) {
	s := labtest.Must(open(t, labtest.Plant{Horizon: 5, Init: "1", Next: "x + u", Action: labtest.UnitBox, Minimize: "x^2"}, Config{MaxSteps: 1e6}).load())
	longer := audit.Finding{Rigour: lab.Rigour{Stretches: 4}}
	if s.Steps = 9e5; s.restart(longer) {
		t.Error("it started again with too few steps left")
	}
	if s.Steps = 4e5; !s.restart(longer) || s.Spec.Horizon != 20 {
		t.Errorf("it has an effort of %v, for episodes of %d", s.left(lab.Affine), s.Spec.Horizon)
	}
}

func TestSwarmsAreFavouredWhereTheDerivativeIsOfNoUse(t *testing.T) {
	for next, want := range map[string]bool{"sin(6*x + u/10)": true, "sin(0.9*x + u/10)": false} {
		a := open(t, labtest.Plant{Horizon: 60, Init: "uniform(0, 1)", Next: next, Action: labtest.UnitBox, Minimize: "(x - 1)^2"}, Config{Features: "affine", MaxSteps: 3e7})
		searched(t, a)
		if got := labtest.Must(a.load()).FavoursSwarms; got != want {
			t.Errorf("%s: got %v", next, got)
		}
	}
}

func TestAnActionWithAFixedCostJumps(t *testing.T) {
	// Moving pays only if x² is over 1, and then takes x to 0.
	a := open(t, labtest.Plant{Horizon: 1, Init: "uniform(0, 3)", Next: "x", Action: "min = 0\nmax = 5", Minimize: "(x - u)^2 + (u > 0)"}, Config{MaxSteps: 3e7})
	searched(t, a)
	if law := labtest.Must(a.Law()); law.Act([]float64{0.9})[0] != 0 || !labtest.Near(law.Act([]float64{1.1})[0], 1.1, 0.05) {
		t.Errorf("it moves %v by %v, and %v by %v", 0.9, law.Act([]float64{0.9}), 1.1, law.Act([]float64{1.1}))
	}
}
