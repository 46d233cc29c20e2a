package auto

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/strict"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

// A search finds every flaw of its simulation that pays. So after each stage the leader is audited on a strict one.
// A small disagreement becomes an offset to the search's estimates, and a gross one starts it again with that corner mended.
const (
	// A disagreement is gross beyond these shares: of the objective's worth, of a budget's unit, and of a chance's bound.
	grossObjective, grossBudget, grossChance = 0.01, 0.05, 0.5
	// An audit of a policy that is still on its way takes glanceLanes episodes, and minds only lenience times as much.
	glanceLanes, lenience = 256, 3
	// The last audit takes one episode for each auditShare of the certificate's.
	auditShare = 8
)

// stretchLadder lists how many horizons a search's episodes last, each time that its policy did not.
var stretchLadder = []int{4, 32}

// watchedStretches are the later ones in which a search keeps its budgets. It would swing out in any wide gap.
var watchedStretches = []int{2, 3, 4, 6, 8, 16, 32}

// audit ends a stage. It reports whether the search has started again.
func (s *search) audit(ctx context.Context) (restarted bool, err error) {
	stage := s.plan[s.Stage]
	last := stage.kind == polishing && stage.family == s.top()
	lasts := last && len(s.problem.Lasting()) > 0 && !s.hopeless(&s.Climb)
	if stage.kind == surveying || stage.kind == aiming || !s.problem.Continuous() && !lasts {
		return false, nil
	}
	trial := certify.Trial{Backend: engine.In(engine.Float64, s.backend), Spec: s.stepped, Stream: s.fresh(), Episodes: glanceLanes}
	if trial.Law, err = s.law(s.Leader); err != nil {
		return false, err
	}
	if last {
		trial.Episodes = max(s.Episodes/auditShare, glanceLanes)
	}
	trial.Episodes = s.distinct(trial.Episodes)
	offsets := make([]float64, len(s.problem.Signals))
	if s.problem.Continuous() {
		if restarted, err = s.auditStep(ctx, trial, last, offsets); restarted || err != nil || !last {
			return restarted, err
		}
	}
	if s.Offsets = nil; lasts {
		if restarted, err = s.auditHorizon(ctx, trial, offsets); restarted || err != nil {
			return restarted, err
		}
	}
	for _, w := range s.windows {
		s.Offsets = append(s.Offsets, offsets[w.Signal])
	}
	s.Climb.At.Mean = moved(s.Climb.At.Mean, 1, s.Offsets)
	s.Leader = s.Climb.Candidate
	return false, nil
}

// payForAudit counts steps in float64 that each cost so much more than the search's own.
func (s *search) payForAudit(steps int64, extra float64) {
	s.Steps, s.Effort = s.Steps+steps, s.Effort+2*float64(steps)*(s.families[s.Leader.Family].effort[returning]+max(extra, 0))
}

// auditStep compares the search's steps with adaptive ones, which also look inside each step.
func (s *search) auditStep(ctx context.Context, trial certify.Trial, last bool, offsets []float64) (restarted bool, err error) {
	truth, piloted, err := strict.Under(ctx, trial.Backend, s.stepped, trial.Law, trial.Stream, strict.Close)
	if err != nil {
		return false, err
	}
	trial.Spec, trial.Episodes = truth, min(trial.Episodes, 2*fewestEpisodes)
	against, steps, err := trial.Against(ctx)
	if err != nil {
		return false, err
	}
	own, err := against(s.stepped)
	if s.payForAudit(piloted+*steps, (truth.Effort()-s.stepped.Effort())/2); err != nil {
		return false, err
	}
	s.Surcharge = max(truth.Effort()-s.stepped.Effort(), 0) / s.families[s.top()].effort[returning]
	gap := s.grossGap(own, trial.Episodes, last, 1)
	for i := 1; i < len(offsets); i++ {
		if shift := own.Shifts[i]; math.Abs(shift.Mean) > 2*math.Sqrt(shift.Variance()/shift.Count) && !s.isNever(i) {
			offsets[i] = shift.Mean
		}
	}
	if gap == "" || s.stepped.Stepping.Tolerance == truth.Stepping.Tolerance {
		return false, nil
	}
	next := s.Rigour
	next.Stepping = truth.Stepping
	if !s.stepped.Stepping.Adaptive() {
		next.Stepping = strict.At(strict.Rough, truth.Stepping)
	}
	// A search that has cheated on one even stepping may do so on any, so only one more is tried.
	for _, rung := range strict.Ladder(s.stepped, truth.Effort()/2*indicator(s.Rigour.Stepping.Substeps == 0 && !s.stepped.Stepping.Adaptive())) {
		stepped, err := s.problem.Stepped(rung)
		var seen certify.Comparison
		if err == nil {
			seen, err = against(stepped)
		}
		if err != nil {
			return false, err
		}
		if s.grossGap(seen, trial.Episodes, true, 0.1) == "" {
			next.Stepping = rung
			break
		}
	}
	return s.restart(next, Candidate{}, fmt.Sprintf("the search started again with %v, since with %v %s", next.Stepping, s.stepped.Stepping, gap)), nil
}

// grossGap words the first disagreement past a share of what is gross. Before the last audit, only one that flatters the policy counts.
func (s *search) grossGap(c certify.Comparison, episodes int, last bool, share float64) string {
	if !last {
		share *= lenience
	}
	if lost := c.OnlySecond + c.OnlyFirst; last && lost > 0 && s.Leader.At.Diverged+float64(c.OnlySecond) > 0 || lost > episodes/10 {
		return fmt.Sprintf("it was wrong about whether %d of %d episodes diverge", lost, episodes)
	}
	for _, g := range s.goalsOf {
		if g.signal >= len(s.problem.Signals) {
			break
		}
		shift, truth, name := c.Shift(g.signal), c.Values[g.signal], fmt.Sprintf("%q", s.spec.Signals[g.signal].Name)
		gross := s.gross(g.signal)
		if g.signal == 0 {
			gross, name = grossObjective*s.worth(estimate{Mean: one(truth.Mean), SD: one(math.Sqrt(truth.Variance()))}), "the objective"
		} else if min(g.sign*(truth.Mean-g.bound), g.sign*(truth.Mean-shift-g.bound)) > gross || g.sign*(truth.Mean-shift-g.bound) < -gross && !last {
			continue // it binds in neither simulation, or the search knows that it is broken
		}
		if -g.sign*shift > share*gross || last && math.Abs(shift) > share*gross {
			return fmt.Sprintf("%s was %.4g, and the equations give %.4g", name, truth.Mean-shift, truth.Mean)
		}
	}
	return ""
}

// gross is the most by which a budget's estimates may simply be offset.
func (s *search) gross(signal int) float64 {
	switch {
	case s.isNever(signal):
		return 0
	case s.isChance[signal]:
		return grossChance * s.SignalUnits[signal]
	default:
		return grossBudget * s.SignalUnits[signal]
	}
}

// auditHorizon runs the leader on past the horizon.
func (s *search) auditHorizon(ctx context.Context, trial certify.Trial, offsets []float64) (restarted bool, err error) {
	later, steps, err := trial.Lasts(ctx, certify.Risk)
	if s.payForAudit(steps, 0); err != nil {
		return false, err
	}
	next, gap, at := s.Rigour, "", s.Leader.At
	objective, counts := later[0]
	if counts && !next.Resigned && objective.Decayed(s.spec.Signals[0].Sign, at.Mean[0], at.SD[0]) {
		if gap = "the objective"; !next.WholeObjective {
			next.WholeObjective, next.Recovered, next.Before = true, (at.Mean[0]+objective.Mean)/2, next.Stretches
		}
	}
	broken := false
	for _, g := range s.goalsOf[1:] {
		l, counts := later[g.signal]
		if !counts || l.Status == certify.Feasible {
			continue
		}
		believed := math.Inf(1) // the least room that the search sees, in any of its stretches
		for i, w := range s.windows {
			if w.Signal == g.signal {
				believed = min(believed, g.sign*(at.Mean[i]-g.bound))
			}
		}
		excess := min(believed, s.Margins[g.signal]) - g.sign*(l.Mean-g.bound)
		if excess <= 2*l.StdErr {
			continue
		}
		if l.Far || !(excess <= s.gross(g.signal)) {
			gap, broken = fmt.Sprintf("%q", s.spec.Signals[g.signal].Name), true
			// A loop that breaks a budget often ruins the objective too, and then lasts once the budget does.
			next.WholeObjective = s.Rigour.WholeObjective
		} else {
			offsets[g.signal] -= g.sign * (excess + max(believed-s.Margins[g.signal], 0))
		}
	}
	rung := slices.Index(stretchLadder, s.Rigour.Stretches) + 1
	if gap != "" && rung < len(stretchLadder) {
		next.Stretches = stretchLadder[rung]
		return s.restart(next, s.Leader, fmt.Sprintf("the search started again on episodes of %d horizons, since %s did not last. "+
			"If the task really ends at the horizon, state runs_on = false", next.Stretches, gap)), nil
	}
	// An objective may have to worsen, as when a first store runs out. Counting it throughout then only teaches a slower drift.
	if s.Rigour.WholeObjective && (broken || s.spec.Signals[0].Sign*(objective.Mean-next.Recovered) < 0) {
		next.WholeObjective, next.Resigned, next.Stretches = false, true, next.Before
		return s.restart(next, s.Inherited, "the search went back to the objective of the first horizon, since no policy was found that does much better after it"), nil
	}
	return false, nil
}

// windowsOf lists the signals of a search: the problem's own, and each budget that must last in each watched stretch.
func windowsOf(problem *model.Spec, r rigour) (windows []model.Window) {
	for i := range problem.Signals {
		windows = append(windows, model.Window{Signal: i, Stretch: 1})
	}
	if r.WholeObjective {
		windows[0].Stretch = 0
	}
	for _, stretch := range watchedStretches {
		for _, i := range problem.Lasting() {
			if i > 0 && stretch <= r.Stretches {
				windows = append(windows, model.Window{Signal: i, Stretch: stretch})
			}
		}
	}
	return windows
}

// worseLater moves an estimate to what a verdict found after the horizon, for each budget that it doubts for that.
func (s *search) worseLater(e estimate, v *certify.Verdict) estimate {
	for _, g := range s.goalsOf[1:] {
		signal := s.windows[g.signal].Signal
		if l := v.Later[signal]; v.Signals[signal].Doubt == certify.Horizon && (s.windows[g.signal].Stretch > 1 || s.Rigour.Stretches == 0) {
			e.Mean[g.signal] -= g.sign * min(max(g.sign*(e.Mean[g.signal]-l.Mean)+l.StdErr, 0), s.gross(signal))
		}
	}
	return e
}
