package accept

import (
	"context"
	"fmt"
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/review"
	"github.com/dpgpd/dpgpd/solver/internal/search"
	"github.com/dpgpd/dpgpd/solver/internal/search/archive"
	"github.com/dpgpd/dpgpd/solver/internal/search/descend"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/polish"
	"github.com/dpgpd/dpgpd/solver/internal/search/race"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// A policy is fragile if small errors take a budget past its bound by this share of its unit, or a chance to twice its bound,
	// or cost this share of the objective's worth.
	fragileBudget, fragileObjective = 0.1, 0.05
	// The test for fragility, and the search under errors, get these shares of the effort so far.
	probeShare, hardeningShare = 0.005, 0.3
)

// grade is a size of errors, as a share of each input's and action's spread, and the share of the objective that surviving them may cost.
type grade struct{ size, cost float64 }

// A policy is hardened against the least errors that it does not survive, since greater ones would cost it too much.
// One that fails at the last would be of no use on any plant, so more may be spent on it.
var grades = []grade{{0.01, 0.005}, {0.001, 0.01}}

// tryHardened gives a verdict only if it has certified a policy in place of a fragile one. A try that fails is used up,
// and the fragile policy is then readied for the next.
func (t *Trial) tryHardened(ctx context.Context) (c lab.Candidate, verdict *certify.Verdict, err error) {
	h, err := t.testFragility(ctx)
	if h == nil || err != nil {
		return c, nil, err
	}
	c, cost, err := h.search(ctx)
	if t.Spent = h.shaken.Spent; cost <= h.cost*math.Abs(h.without.At.Mean[0]) && err == nil {
		verdict, err = t.try(ctx, c)
	}
	found := fmt.Sprintf("noise of %g%% of each input's and action's spread", 100*h.size)
	switch {
	case err != nil:
		return c, nil, err
	case verdict != nil && verdict.Status == certify.Feasible:
		t.Notes = append(t.Notes, "the best policy did not survive "+found+", so the search went on to this one, which does better there")
		return c, verdict, nil
	case verdict != nil:
		t.tries++
		t.Aim.Margins = Margins(t.Lab, t.Aim, t.climb.At, t.Episodes, t.tries)
		err = t.prepare(ctx)
	}
	outcome := "No sturdier one was found"
	if verdict == nil && !math.IsInf(cost, 0) {
		outcome = fmt.Sprintf("The sturdier one that was found costs %.4g of the objective", cost)
	}
	t.Notes = append(t.Notes, fmt.Sprintf("the policy is fragile: it does not survive %s. %s. If the plant has such noise, state it in the problem", found, outcome))
	return c, nil, err
}

// testFragility gives nil unless the aimed policy is fragile. It leaves the trial's noise and effort as they were.
func (t *Trial) testFragility(ctx context.Context) (fragile *hardening, err error) {
	own, aside := t.climb.Candidate, t.Open(t.State)
	if !t.inside(own.At) || !t.leavesATry(t.tryCost()) {
		return nil, nil
	}
	aside.Streams += 1 << 24 // past all that the trial will draw
	law, err := t.Law(own)
	if err != nil {
		return nil, err
	}
	spreads, steps, err := review.Spreads(ctx, t.On(), t.Stepped, law, aside.Fresh())
	aside.PayForSteps(own.Shape, steps)
	h := hardening{Trial: t, own: own, stream: aside.Fresh()}
	if err == nil {
		h.without, err = aside.EvaluateOne(ctx, h.stream, h.lanes(), own)
	}
	for i := 0; i < len(grades) && err == nil; i++ {
		h.grade = grades[i]
		if err = h.probe(ctx, aside, spreads); err != nil || !h.isFragile() {
			break
		}
		fragile = new(h)
	}
	if t.Steps = aside.Steps; fragile != nil {
		fragile.shaken.State = aside.State
	}
	return fragile, err
}

// hardening is a search under errors of one size.
type hardening struct {
	*Trial
	// shaken is the simulation with those errors.
	shaken *lab.Lab
	grade
	own lab.Candidate
	// without and under are the aimed policy, estimated on the same episodes of the stream.
	without, under lab.Candidate
	stream         philox.Stream
}

func (h *hardening) lanes() int {
	const events = 10 // of a chance at its bound
	affordable := func(share float64) int { return h.Affordable(h.own.Shape, share*h.Effort) }
	return min(max(affordable(probeShare), min(int(events/h.Aim.RarestChance()), affordable(4*probeShare)), lab.FewLanes), fewestEpisodes)
}

func (h *hardening) probe(ctx context.Context, aside *lab.Lab, spreads model.Errors) error {
	rigour := h.Rigour
	rigour.Errors = &model.Errors{Inputs: vec.Scaled(h.size, spreads.Inputs), Actions: vec.Scaled(h.size, spreads.Actions)}
	sim, err := h.Simulate(rigour)
	if err != nil {
		return err
	}
	h.shaken = sim.Open(aside.State)
	h.under, err = h.shaken.EvaluateOne(ctx, h.stream, h.lanes(), h.own)
	aside.Spent = h.shaken.Spent
	return err
}

// isFragile asks for more harm than the episodes' noise could show.
func (h *hardening) isFragile() bool {
	if h.under.At.Diverged > 0 {
		return h.without.At.Diverged == 0
	}
	before, after := h.Aim.Values(h.without.At), h.Aim.Values(h.under.At)
	for i, g := range h.Aim.Goals {
		harm, gross := before[i]-after[i], fragileObjective*h.Aim.Worth
		if i > 0 {
			harm, gross = min(harm, -after[i]-h.Aim.Margin(i)), fragileBudget*h.Aim.Unit(i)
		}
		if i > 0 && h.Aim.Chance[g.Signal] {
			gross = h.Aim.Unit(i)
		}
		if harm > max(gross, 3*h.Aim.StdErr(h.under.At, i)) {
			return true
		}
	}
	return false
}

// search goes on from the aimed policy under the errors, and aims the winner there. Its cost is infinite if it is no sturdier.
func (h *hardening) search(ctx context.Context) (c lab.Candidate, cost float64, err error) {
	left := func(shape lab.Shape) float64 { return h.Left(shape) - (h.shaken.Effort - h.Effort) - 2*h.tryCost() }
	effort := min(hardeningShare*h.Effort, left(h.own.Shape)/(1.5*race.Cost))
	if effort <= 0 {
		return c, math.Inf(1), nil
	}
	field := vec.Each(descend.FromLeader, func(r descend.Recipe) search.Searcher {
		r.Noise *= gentleness
		return descend.New(h.own, h.own, r, effort)
	})
	if h.own.Shape.Linear() {
		field = append(field, polish.New(h.own, effort))
	}
	trial := Trial{Lab: h.shaken, Aim: h.Aim, Archive: &archive.Archive{Free: h.Archive.Free}, Episodes: max(h.Episodes, h.under.At.Lanes), Left: left}
	if c, err = trial.race(ctx, h.Aim, effort, field); err == nil {
		_, err = trial.Archive.Offer(ctx, h.shaken, h.Aim, h.under.At.Lanes, c)
	}
	if err == nil {
		err = trial.moveTo(ctx, trial.Archive.Leaders[0])
	}
	if err == nil {
		err = trial.prepare(ctx)
	}
	if err != nil {
		return c, 0, err
	}
	c = trial.climb.Candidate
	c.Prices = h.own.Prices // they were measured on the problem itself
	cost, err = h.costOf(ctx, c)
	return c, cost, err
}

func (h *hardening) costOf(ctx context.Context, c lab.Candidate) (float64, error) {
	under, err := h.shaken.EvaluateOne(ctx, h.stream, h.under.At.Lanes, c)
	if err != nil {
		return 0, err
	}
	plain := h.Open(h.shaken.State)
	both, err := plain.Evaluate(ctx, plain.Fresh(), max(h.Episodes/2, 1), h.own, c)
	if h.shaken.State = plain.State; err != nil {
		return 0, err
	}
	gain := goal.Gain(h.Aim.Rank(h.under.At, nil, goal.Kept), h.Aim.Rank(under.At, nil, goal.Kept))
	if !(gain > fragileObjective/2) || !h.Aim.Within(both[1].At, goal.Barely) {
		return math.Inf(1), nil
	}
	return h.loss(both[0], both[1]), nil
}
