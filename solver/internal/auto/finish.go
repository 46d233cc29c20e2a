package auto

import (
	"context"
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// runaway is an objective so near float32's end that overflow, and no optimum, stopped the search.
const runaway = 1e30

// Finish implements method.Method. A failed try of the certificate becomes a calibration for the
// next, which draws fresh noise.
func (a *Auto) Finish(ctx context.Context) (outcome method.Outcome, err error) {
	s := a.begin()
	if err := s.wrapUp(ctx); err != nil {
		return outcome, err
	}
	c := &s.Climbs[0]
	for try := range riskShares {
		if err := s.retreat(ctx, c, try); err != nil {
			return outcome, err
		}
		if outcome.Verdict, err = s.judge(ctx, c.K, try); err != nil {
			return outcome, err
		}
		truth := estimateOf(outcome.Verdict)
		if outcome.Verdict.Status == certify.Feasible || truth.Diverged || s.hopeless(c) || try+1 == len(riskShares) {
			break
		}
		s.takeAim(truth, try+1)
		before := c.K
		if err := s.correct(ctx, c); err != nil {
			return outcome, err
		}
		if !s.keeps(c.At) && outcome.Verdict.Status == certify.Violated || !s.affords(float64(s.Episodes)*s.budget.horizon, 1) {
			c.K = before
			break
		}
	}
	if outcome.Verdict.Status != certify.Feasible {
		if err := s.explainFailure(ctx, &outcome); err != nil {
			return outcome, err
		}
	}
	if value := math.Abs(outcome.Verdict.Signals[0].Mean); value > runaway && value > 1e6*math.Abs(s.RestValue) && outcome.Verdict.Diverged == 0 {
		outcome.Notes = append(outcome.Notes, "the objective seems to improve without limit; bound the actions, or give them a cost")
	}
	a.saved = s.state
	return outcome, nil
}

// wrapUp brings a search that was cut short to where a certificate has a chance, in a fraction of
// the steps that it took.
func (s *search) wrapUp(ctx context.Context) error {
	if s.Phase == surveying {
		if err := s.survey(ctx); err != nil {
			return err
		}
	}
	if s.Phase == ended && s.Episodes > 0 {
		return nil
	}
	if s.Phase == exploring {
		if err := s.enterRace(ctx); err != nil {
			return err
		}
	}
	s.Climbs = []climb{s.leader()}
	if err := s.enrich(ctx); err != nil {
		return err
	}
	c := &s.Climbs[0]
	if s.Phase != ended && s.Stop != method.IterationLimit {
		s.Stop = method.TimeLimit
	}
	s.Episodes = s.sizeCertificate(c, min(max(int(float64(s.Steps)/(8*s.budget.horizon)), fewestEpisodes), s.budget.mostEpisodes()))
	s.Phase = ended
	if err := s.calibrate(ctx, s.Episodes); err != nil {
		return err
	}
	return s.correct(ctx, c)
}

// correct takes the few iterations that bring a policy to a new aim.
func (s *search) correct(ctx context.Context, c *climb) error {
	for range 2 * aimIterations {
		if s.onTarget(c) || !s.leavesATry(s.iterationCost(c, s.Lanes)) {
			break
		}
		if err := s.iterate(ctx, c, refineTolerance); err != nil {
			return err
		}
	}
	return s.shelter(ctx, c)
}

func (s *search) judge(ctx context.Context, k weights, try int) (*certify.Verdict, error) {
	l, err := s.plant().basis.Law(s.Placement, k)
	if err != nil {
		return nil, err
	}
	verdict, err := certify.Judge(ctx, s.backend, s.spec, l, s.stream(engine.PurposeCertificate, try<<20), s.Episodes, certify.Risk*riskShares[try])
	if err == nil {
		s.Steps += verdict.Steps
	}
	return verdict, err
}

func estimateOf(v *certify.Verdict) estimate {
	e := estimate{Diverged: v.Diverged > 0}
	for _, signal := range v.Signals {
		e.Mean, e.SD = append(e.Mean, signal.Mean), append(e.SD, signal.StdErr*math.Sqrt(float64(v.Episodes)))
	}
	return e
}
