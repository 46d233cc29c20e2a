// Package accept takes a search's best policy inside its bounds by the certificate's margins, and tries the certificate.
package accept

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/search/archive"
	"github.com/dpgpd/dpgpd/solver/internal/search/audit"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/polish"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// Aiming takes up to so many calibrations, each followed by up to so many iterations.
const calibrations, iterations = 3, 6

// Trial is the end of a search.
type Trial struct {
	*lab.Lab
	Aim      goal.Aim
	Archive  *archive.Archive
	Episodes int // of each try
	// Left is the effort that may still go to a policy of some shape.
	Left func(lab.Shape) float64

	climb *polish.Climb
	tries int
}

// Run tries the certificate until it passes. A failed try calibrates the next, which draws fresh noise.
// If all fail, it returns the policy that came nearest. It goes on from a climb or, given none, from the champion.
func (t *Trial) Run(ctx context.Context, from *polish.Climb) (policy lab.Candidate, nearest *certify.Verdict, err error) {
	if t.climb = from; from == nil {
		err = t.moveTo(ctx, t.Archive.Champion(t.Aim))
	} else if len(t.Aim.Goals) > 1 { // an audit may have moved the offsets
		from.Candidate, err = t.EvaluateOne(ctx, from.Stream, from.At.Lanes, from.Candidate)
		clear(from.Bias)
	}
	if err != nil {
		return policy, nil, err
	}
	var standing []float64
	for broken := false; t.tries < len(riskShares); t.tries++ {
		if err := t.prepare(ctx); err != nil {
			return policy, nil, err
		}
		if t.tries == 0 {
			if hardened, verdict, err := t.tryHardened(ctx); verdict != nil || err != nil {
				return hardened, verdict, err
			}
		}
		stuck := func() bool { return nearest != nil && t.climb.Same(policy) && nearest.Status == certify.Violated }
		// The search's own simulation cannot show why the policy fails.
		if broken && (stuck() || t.tries+1 == len(riskShares)) {
			if err := t.retreat(ctx, t.passesVerdict); err != nil {
				return policy, nil, err
			}
		}
		t.Work = float64(t.Steps) // aiming would be wasted if its derivatives, which count for several steps, left no try
		if stuck() || nearest != nil && !t.leavesATry(-t.tryCost()/2) {
			break
		}
		verdict, err := t.try(ctx, t.climb.Candidate)
		if err != nil {
			return policy, nil, err
		}
		t.Aim = aimedAt(t.Lab, t.Aim, verdict.Inner)
		truth, atBounds := t.estimateOf(verdict), t.Aim
		atBounds.Margins = make([]float64, len(t.Aim.Margins))
		if key := []float64{vec.Indicator(verdict.Status != certify.Feasible), truth.Diverged, t.Aim.Violation(atBounds.Values(truth))}; standing == nil || vec.Compare(key, standing) <= 0 {
			policy, nearest, standing = t.climb.Candidate, verdict, key
		}
		if verdict.Status == certify.Feasible || t.tries+1 == len(riskShares) {
			break
		}
		doubt, _ := verdict.Doubt()
		broken = verdict.Status == certify.Violated || doubt == certify.Horizon || doubt == certify.UncertainPlant
		if err := t.learnFrom(ctx, verdict, truth); err != nil {
			return policy, nil, err
		}
	}
	return policy, nearest, nil
}

// try draws noise that neither the search nor another try sees.
func (t *Trial) try(ctx context.Context, c lab.Candidate) (*certify.Verdict, error) {
	return t.judge(ctx, c, philox.Stream{Seed: t.Seed, Purpose: engine.PurposeCertificate, Iteration: uint32(t.tries << 20)}, t.Episodes, t.tries)
}

func (t *Trial) judge(ctx context.Context, c lab.Candidate, stream philox.Stream, episodes, try int) (*certify.Verdict, error) {
	law, err := t.Law(c)
	if err != nil {
		return nil, err
	}
	verdict, err := certify.Judge(ctx, t.Backend, t.Problem, law, stream, episodes, certify.Risk*riskShares[try])
	if err == nil {
		t.PayForVerdict(c.Shape, verdict.Steps)
	}
	return verdict, err
}

// tryCost is the effort of a try, which runs in float64.
func (t *Trial) tryCost() float64 {
	return 2 * dearness(t.Lab) * t.Cost(t.climb.Shape, lab.Evaluating, t.Episodes)
}

// leavesATry reports whether so much more effort leaves enough for a try.
func (t *Trial) leavesATry(effort float64) bool { return effort+t.tryCost() <= t.Left(t.climb.Shape) }

// moveTo starts a climb at a policy. Its iterations each cost about as much as a sample.
func (t *Trial) moveTo(ctx context.Context, c lab.Candidate) error {
	if t.climb = polish.New(c, 0); len(t.Aim.Goals) == 1 {
		return nil
	}
	effort := min(max(t.Cost(c.Shape, lab.Evaluating, t.Episodes), t.Effort/100), t.Left(c.Shape)/(2*iterations))
	return t.climb.NextRound(ctx, t.Lab, t.Aim, t.climb.FirstLanes(t.Lab, t.Aim, effort))
}

// prepare readies a policy for a try.
func (t *Trial) prepare(ctx context.Context) error {
	c := t.climb
	// Aiming does little for a budget with no inside, so it leaves the retreat half of the effort.
	kept := t.Left(c.Shape) / 2 * vec.Indicator(slices.Contains(t.Aim.Never, true))
	for i := 0; i < calibrations && len(t.Aim.Goals) > 1 && c.At.Diverged == 0; i++ {
		// A failed try has been a calibration.
		if i > 0 || t.tries == 0 {
			if err := t.forEveryPlant(ctx); err != nil {
				return err
			}
			truth, err := t.EvaluateOne(ctx, t.Fresh(), t.Episodes, c.Candidate)
			if err != nil {
				return err
			}
			if t.Aim.Never = t.Never(); t.tries == 0 && truth.At.Diverged == 0 {
				t.Aim.Margins = Margins(t.Lab, t.Aim, truth.At, t.Episodes, 0)
			}
			c.Calibrate(t.Aim, truth.At)
			c.At.Diverged = truth.At.Diverged
		}
		// A linear policy's prices are cheap to measure, a few times, on the calibrated values.
		before, prices := c.At, i == 0 && c.Shape.Linear()
		for c.Age < iterations && !c.Stalled() && (!t.onTarget() || prices && c.Age < calibrations) && t.leavesATry(kept+c.Cost(t.Lab, c.At.Lanes)) {
			if err := c.Iterate(ctx, t.Lab, t.Aim); err != nil {
				return err
			}
		}
		if !t.movedFar(before) || !t.leavesATry(t.tryCost()) {
			break
		}
	}
	safe, err := t.inside(c.At), error(nil)
	if safe && slices.Contains(t.Aim.Never, true) {
		safe, err = t.onSamples(true)(ctx, c.Candidate)
	}
	if !safe && err == nil {
		err = t.retreat(ctx, t.onSamples(true))
	}
	if err == nil {
		err = t.reconsider(ctx)
	}
	if err != nil {
		return err
	}
	return t.regain(ctx)
}

// movedFar reports whether some value has moved by more than its margin, so that the last calibration no longer holds.
func (t *Trial) movedFar(from goal.Estimate) bool {
	before, after := t.Aim.Values(from), t.Aim.Values(t.climb.At)
	for i := 1; i < len(before); i++ {
		if math.Abs(after[i]-before[i]) > t.Aim.Margin(i) && after[i] < 2*t.Aim.Margin(i)+t.Aim.StdErr(from, i) {
			return true
		}
	}
	return false
}

// onTarget reports whether every constraint is near its aim, or inside it at no cost.
func (t *Trial) onTarget() bool {
	wasted := 0.0
	for i, value := range t.Aim.Values(t.climb.At) {
		if margin := t.Aim.Margin(i); i > 0 {
			if !(value >= -margin/10) {
				return false
			}
			wasted += t.climb.Lambda[i] * max(value-margin/5, 0)
		}
	}
	return wasted <= marginCost*t.Aim.Worth
}

// inside reports whether an estimate leaves enough of each margin for a try to be worth its risk.
func (t *Trial) inside(e goal.Estimate) bool {
	for i, value := range t.Aim.Values(e) {
		if i > 0 && !(value >= -t.Aim.Margin(i)/3) {
			return false
		}
	}
	return e.Diverged == 0
}

// reconsider goes over to a leader that is better than the aimed policy, and inside its margins as it is.
func (t *Trial) reconsider(ctx context.Context) error {
	if len(t.Aim.Goals) == 1 || t.tries > 0 || !t.leavesATry(t.tryCost()) {
		return nil
	}
	own, err := t.besideLeaders(ctx, t.climb.Candidate)
	if err != nil {
		return err
	}
	for _, rival := range t.Archive.Ranked(t.Aim, goal.Kept) {
		if !t.Aim.Within(rival.At, goal.Kept) || t.Archive.Rank(t.Aim, rival, goal.Kept)[2]+2*marginCost > t.Archive.Rank(t.Aim, own, goal.Kept)[2] {
			return nil
		}
		if passes, err := t.onSamples(true)(ctx, rival); err != nil {
			return err
		} else if passes {
			return t.adopt(ctx, rival)
		}
	}
	return nil
}

// besideLeaders estimates a policy on the episodes that the archive's leaders have.
func (t *Trial) besideLeaders(ctx context.Context, c lab.Candidate) (lab.Candidate, error) {
	return t.EvaluateOne(ctx, t.Archive.Stream, t.Archive.Lanes, c)
}

// adopt moves to a policy that has just passed a test.
func (t *Trial) adopt(ctx context.Context, c lab.Candidate) error {
	if c.Same(t.climb.Candidate) {
		return nil
	}
	if c.Prices == nil {
		c.Prices = t.climb.Prices
	}
	return t.moveTo(ctx, c)
}

// estimateOf restates a verdict. Where it doubts a budget for what follows the horizon, it takes that into account.
func (t *Trial) estimateOf(v *certify.Verdict) goal.Estimate {
	e := goal.Estimate{Mean: slices.Clone(t.climb.At.Mean), SD: slices.Clone(t.climb.At.SD), Lanes: v.Episodes, Diverged: float64(v.Diverged) / float64(v.Episodes)}
	for i, signal := range v.Signals { // no verdict measures the search's own stretches
		e.Mean[i], e.SD[i] = signal.Mean, signal.StdErr*math.Sqrt(float64(v.Episodes))
	}
	for _, g := range t.Aim.Goals[1:] {
		w := t.Windows[g.Signal]
		if later := v.Later[w.Signal]; v.Signals[w.Signal].Doubt == certify.Horizon && (w.Stretch > 1 || t.Rigour.Stretches == 0) {
			e.Mean[g.Signal] -= g.Sign * min(max(g.Sign*(e.Mean[g.Signal]-later.Mean)+later.StdErr, 0), audit.Gross(t.Aim, w.Signal))
		}
	}
	return t.CountRunaways(e)
}

// learnFrom aims the next try by a verdict that failed.
func (t *Trial) learnFrom(ctx context.Context, v *certify.Verdict, truth goal.Estimate) error {
	precise, rounded := t.Precise, t.RoundsPorts
	if doubt, _ := v.Doubt(); doubt == certify.Rounding {
		t.RoundPorts()
	} else if err := t.CheckPrecision(ctx, t.climb.Candidate, min(t.Episodes/8, fewestEpisodes)+lab.FewLanes); err != nil { // rounding that looks like noise takes many episodes to show
		return err
	}
	if t.Precise != precise || t.RoundsPorts != rounded {
		return t.moveTo(ctx, t.climb.Candidate)
	}
	if t.climb.At.Diverged = truth.Diverged; truth.Diverged > 0 || len(t.Aim.Goals) == 1 {
		return nil
	}
	t.Aim.Margins = Margins(t.Lab, t.Aim, truth, t.Episodes, t.tries+1)
	for i := 1; i < len(v.Signals); i++ {
		// The certificate's own interval knows of the sample's tail.
		if margin := v.Margin(t.aimedProblem(), i, t.Episodes, certify.Risk*riskShares[t.tries+1], leeway); margin < room(t.Lab, t.Aim, i) && !t.Aim.Never[i] {
			t.Aim.Margins[i] = max(t.Aim.Margins[i], margin)
		}
	}
	// What the verdict adds must outlast the next calibration, which is on the search's own simulation.
	shift := t.climb.Calibrate(t.Aim, truth)
	t.Offsets, t.climb.Bias = t.Offset(shift), vec.Moved(t.climb.Bias, -1, shift)
	return nil
}
