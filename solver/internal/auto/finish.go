package auto

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// Finish implements method.Method.
func (a *Auto) Finish(ctx context.Context) (outcome method.Outcome, err error) {
	s := a.begin()
	if err := s.wrapUp(ctx); err != nil {
		return outcome, err
	}
	if outcome.Verdict, err = s.certify(ctx); err != nil {
		return outcome, err
	}
	if outcome.Verdict.Status != certify.Feasible {
		if err := s.explainFailure(ctx, &outcome); err != nil {
			return outcome, err
		}
	}
	outcome.Notes, outcome.Precision = slices.Concat(s.Notes, s.advice(), outcome.Notes), s.on().Info().Precision
	a.saved = s.state
	return outcome, nil
}

// certify tries the certificate until it passes. A failed try becomes a calibration for the next, which
// draws fresh noise. If all fail, the Leader is the policy that came nearest.
func (s *search) certify(ctx context.Context) (nearest *certify.Verdict, err error) {
	c, standing, broken := &s.Climb, []float64(nil), false
	for try := range riskShares {
		if err := s.prepare(ctx); err != nil {
			return nil, err
		}
		stuck := try > 0 && (slices.Equal(c.Weights, s.Leader.Weights) && nearest.Status == certify.Violated || !s.leavesATry(-s.tryCost(c.Family)/2))
		sheltered := false
		if broken && (stuck || try+1 == len(riskShares)) {
			if sheltered, err = s.takeRefuge(ctx); err != nil {
				return nil, err
			}
		}
		if stuck && !sheltered {
			break
		}
		verdict, err := s.judge(ctx, c.Candidate, try)
		if err != nil {
			return nil, err
		}
		if key := s.standing(verdict); standing == nil || !precedes(standing, key) {
			nearest, standing, s.Leader = verdict, key, c.Candidate
		}
		doubt, _ := verdict.Doubt()
		broken = verdict.Status == certify.Violated || doubt == certify.Horizon
		if verdict.Status == certify.Feasible || try+1 == len(riskShares) {
			break
		}
		if err := s.learnFrom(ctx, verdict); err != nil {
			return nil, err
		}
	}
	return nearest, nil
}

// standing is the key that ranks verdicts, by the bounds themselves.
func (s *search) standing(v *certify.Verdict) []float64 {
	e := s.estimateOf(v)
	goals := s.goals(e)
	for i, g := range s.goalsOf {
		goals[i] += s.Margins[g.signal]
	}
	return []float64{indicator(v.Status != certify.Feasible), e.Diverged, s.violation(goals)}
}

func (s *search) estimateOf(v *certify.Verdict) estimate {
	e := estimate{Lanes: v.Episodes, Diverged: float64(v.Diverged) / float64(v.Episodes)}
	for _, signal := range v.Signals {
		e.Mean, e.SD = append(e.Mean, signal.Mean), append(e.SD, signal.StdErr*math.Sqrt(float64(v.Episodes)))
	}
	// No verdict measures the search's own stretches.
	e.Mean, e.SD = append(e.Mean, s.Climb.At.Mean[len(v.Signals):]...), append(e.SD, s.Climb.At.SD[len(v.Signals):]...)
	return s.countRunaways(s.worseLater(e, v))
}

// disputed reports whether no other start came near the winner, and the polish has not left both behind.
// After a rematch that is no comfort, since local optima are known to abound.
func (s *search) disputed() bool {
	if len(s.Finalists) < 2 || s.Finalists[0].Diverged > 0 {
		return false
	}
	return !s.agree(s.Finalists[0], s.Finalists[1]) && (!s.Settled || s.rematched() || s.agree(s.Leader.At, s.Finalists[0]))
}

// agree reports whether a policy lags behind another by little, or not at all.
func (s *search) agree(leader, other estimate) bool {
	return s.promise(other)[1]-s.promise(leader)[1] <= disagreement*s.worth(leader)/s.Worth
}

// advice says what more effort might bring.
func (s *search) advice() []string {
	if !s.disputed() || s.Stop == method.Infeasible {
		return nil
	}
	var ends []any
	for _, e := range s.Finalists {
		end := fmt.Sprintf("%.4g", e.Mean[0])
		if e.Diverged > 0 {
			end = "no finite value"
		} else if !s.keeps(e) {
			end += " (outside the budgets)"
		}
		ends = append(ends, end)
	}
	return []string{fmt.Sprintf("the starts still disagree: the best two reached %s and %s, so a better policy may exist. "+
		"More steps (solver.max_steps, or --init on this run) or more starts (--width) may find it", ends...)}
}

// wrapUp brings a search that was cut short to where a certificate has a chance, in a fraction of the effort that it took.
func (s *search) wrapUp(ctx context.Context) error {
	if s.Stage >= len(s.plan) {
		return nil
	}
	if s.Stage == 0 {
		if _, err := s.survey(ctx); err != nil {
			return err
		}
	}
	if s.Stop == "" {
		s.Stop = method.TimeLimit
	}
	s.Allowance = s.Effort + max(s.Effort/4, min(leastWrapUp, s.effort-s.Effort))
	s.Stage, s.Exploration, s.Race = len(s.plan), exploration{}, race{}
	if s.families[s.top()].linear() && s.lifts(s.Leader.Family, s.top()) {
		if err := s.enterFamily(ctx, s.top()); err != nil {
			return err
		}
	}
	if s.Climb.Weights == nil || !slices.Equal(s.Climb.Weights, s.Leader.Weights) {
		if err := s.openClimb(ctx, []Candidate{s.Leader}, 4*aimIterations); err != nil {
			return err
		}
	}
	if err := s.review(ctx, 0); err != nil {
		return err
	}
	if err := s.calibrate(ctx, s.Episodes); err != nil {
		return err
	}
	return s.correct(ctx)
}

// correct takes the few iterations that bring a policy to a new aim.
func (s *search) correct(ctx context.Context) error {
	c := &s.Climb
	for i := 0; i < 2*aimIterations && !s.onTarget(c) && !s.hopeless(c) && s.leavesATry(s.iterationCost(c.Family, c.At.Lanes)); i++ {
		if err := s.iterate(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// prepare readies the climb's policy for a try.
func (s *search) prepare(ctx context.Context) error {
	c := &s.Climb
	if s.tries > 0 && c.At.Diverged == 0 {
		if err := s.correct(ctx); err != nil {
			return err
		}
	}
	if err := s.backAway(ctx); err != nil {
		return err
	}
	if !s.keeps(c.At) || s.pastABound(c.At) || s.tries > 0 && !s.onTarget(c) && !s.clears(c.At) {
		return s.fallBack(ctx)
	}
	if s.tries > 0 && !s.leavesATry(s.tryCost(c.Family)) {
		return nil
	}
	// Aiming may have cost more than an earlier policy, the user's above all, lags behind.
	return s.review(ctx, 2*marginCost)
}

// pastABound reports whether a calibrated estimate has used up a whole margin, so that a try would be wasted.
func (s *search) pastABound(e estimate) bool {
	for i, goal := range s.goals(e) {
		if margin := s.Margins[s.goalsOf[i].signal]; i > 0 && margin > 0 && goal < -margin {
			return true
		}
	}
	return false
}

func (s *search) judge(ctx context.Context, c Candidate, try int) (*certify.Verdict, error) {
	l, err := s.law(c)
	if err != nil {
		return nil, err
	}
	stream := philox.Stream{Seed: s.config.Seed, Purpose: engine.PurposeCertificate, Iteration: uint32(try << 20)}
	verdict, err := certify.Judge(ctx, s.backend, s.problem, l, stream, s.Episodes, certify.Risk*riskShares[try])
	if err == nil {
		s.Steps, s.Effort = s.Steps+verdict.Steps, s.Effort+s.tryCost(c.Family)
	}
	return verdict, err
}

// learnFrom aims the next try by a verdict that failed.
func (s *search) learnFrom(ctx context.Context, v *certify.Verdict) error {
	s.tries++
	if doubt, _ := v.Doubt(); doubt == certify.Rounding && !s.Ported {
		s.Parted, s.Precise, s.Ported = true, true, true
		return s.nextRound(ctx, s.Climb.At.Lanes)
	}
	if s.tries == 1 && !s.Precise { // rounding that looks like noise takes many episodes to show
		if err := s.checkPrecision(ctx, s.Climb.Candidate, min(s.Episodes/8, fewestEpisodes)+probeLanes); err != nil {
			return err
		}
		if s.Precise {
			return s.nextRound(ctx, s.Climb.At.Lanes)
		}
	}
	truth := s.estimateOf(v)
	if s.Climb.At.Diverged = truth.Diverged; truth.Diverged > 0 {
		return nil
	}
	s.setMargins(truth)
	for i := 1; i < len(v.Signals); i++ {
		// The certificate's own interval knows of the sample's tail.
		if margin := v.Margin(s.problem, i, s.Episodes, certify.Risk*riskShares[s.tries], leeway); margin < s.room(i) && !s.isNever(i) {
			s.Margins[i] = max(s.Margins[i], margin)
		}
	}
	s.rebias(truth)
	return nil
}
