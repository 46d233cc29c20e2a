package accept

import (
	"context"
	"fmt"
	"math"
	"os"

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
	// hardeningCost is the most that a policy which survives them may give up, as a share of the objective.
	hardeningCost = 0.005
	// The test for fragility, and each search under errors, get these shares of the effort so far.
	probeShare, hardeningShare = 0.005, 0.1
)

// errorSizes are those of small errors, as shares of each input's and action's spread. The next is for a policy that cannot afford the one before.
var errorSizes = []float64{env("SIZE", 0.01), 0.0025}

// tryHardened gives a verdict only if it has certified a policy in place of a fragile one. A try that fails is used up.
func (t *Trial) tryHardened(ctx context.Context) (c lab.Candidate, verdict *certify.Verdict, err error) {
	hardened, err := t.harden(ctx)
	if hardened == nil || err != nil {
		return c, nil, err
	}
	if verdict, err = t.try(ctx, hardened[0]); err != nil || verdict.Status != certify.Feasible {
		t.tries++
		return c, nil, err
	}
	t.Notes = append(t.Notes, "the best policy was fragile under small errors in its inputs and actions, so the search went on under such errors")
	return hardened[0], verdict, nil
}

// harden gives a policy that is about as good as the aimed one and keeps its budgets under small errors, if that one is fragile.
// If it is not, the trial's noise and effort stay as they were.
func (t *Trial) harden(ctx context.Context) (hardened []lab.Candidate, err error) {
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
	for _, size := range errorSizes {
		rigour := t.Rigour
		rigour.Errors = &model.Errors{Inputs: vec.Scaled(size, spreads.Inputs), Actions: vec.Scaled(size*env("ACT", 1), spreads.Actions)}
		for i, c := range os.Getenv("MASK") { //DEBUG
			rigour.Errors.Inputs[i] *= float64(c-'0') / 9 //DEBUG
		} //DEBUG
		h := hardening{Trial: t, own: own}
		if err == nil {
			err = h.probe(ctx, aside, rigour)
		}
		if t.Steps = aside.Steps; err != nil || !h.isFragile() {
			return nil, err
		}
		hardened, err = h.search(ctx)
		if t.Spent, aside.State = h.shaken.Spent, h.shaken.State; hardened != nil || err != nil {
			return hardened, err
		}
	}
	return nil, nil
}

// hardening is one attempt, with errors of one size.
type hardening struct {
	*Trial
	// shaken is the simulation with those errors.
	shaken *lab.Lab
	own    lab.Candidate
	// without and under are the estimates of the aimed policy, on the same episodes of the stream.
	without, under goal.Estimate
	stream         philox.Stream
}

func (h *hardening) probe(ctx context.Context, aside *lab.Lab, rigour lab.Rigour) error {
	sim, err := h.Simulate(rigour)
	if err != nil {
		return err
	}
	const events = 10 // of a chance at its bound
	affordable := func(share float64) int { return h.Affordable(h.own.Shape, share*h.Effort) }
	h.stream = aside.Fresh()
	lanes := min(max(affordable(probeShare), min(int(events/h.Aim.RarestChance()), affordable(4*probeShare)), lab.FewLanes), fewestEpisodes)
	without, err := aside.EvaluateOne(ctx, h.stream, lanes, h.own)
	if err != nil {
		return err
	}
	h.shaken = sim.Open(aside.State)
	under, err := h.shaken.EvaluateOne(ctx, h.stream, lanes, h.own)
	h.without, h.under, aside.Spent = without.At, under.At, h.shaken.Spent
	return err
}

// isFragile asks for more harm than the episodes' noise could show.
func (h *hardening) isFragile() bool {
	fmt.Fprintln(os.Stderr, "PROBE", h.without, h.under, h.Aim.Units, h.Aim.Worth) //DEBUG
	if h.under.Diverged > 0 {
		return h.without.Diverged == 0
	}
	before, after := h.Aim.Values(h.without), h.Aim.Values(h.under)
	for i, g := range h.Aim.Goals {
		harm, gross := before[i]-after[i], fragileObjective*h.Aim.Worth
		if i > 0 {
			harm, gross = min(harm, -after[i]-h.Aim.Margin(i)), fragileBudget*h.Aim.Unit(i)
		}
		if i > 0 && h.Aim.Chance[g.Signal] {
			gross = h.Aim.Unit(i)
		}
		if harm > max(gross, 3*h.Aim.StdErr(h.under, i)) {
			return true
		}
	}
	return false
}

// search goes on from the aimed policy under the errors, and aims the winner there. It gives none that costs too much, or gains nothing.
func (h *hardening) search(ctx context.Context) ([]lab.Candidate, error) {
	left := func(shape lab.Shape) float64 { return h.Left(shape) - (h.shaken.Effort - h.Effort) - 2*h.tryCost() }
	effort := env("SHARE", hardeningShare)*h.Effort + 0*race.Cost
	if effort <= 0 {
		return nil, nil
	}
	trial := Trial{Lab: h.shaken, Aim: h.Aim, Archive: &archive.Archive{Free: h.Archive.Free}, Episodes: max(h.Episodes, h.under.Lanes), Left: left}
	field := vec.Each(descend.FromLeader, func(r descend.Recipe) search.Searcher {
		r.Rate, r.Noise = env("RATE", 0.5)*r.Rate, env("NOISE", 0.25)*r.Noise
		return descend.New(h.own, h.own, r, effort)
	})
	if k := int(env("ONLY", -1)); k >= 0 { //DEBUG
		field = field[k:k+1] //DEBUG
	} //DEBUG
	if h.own.Shape.Linear() {
		field = append(field, polish.New(h.own, effort))
	}
	winner, err := trial.race(ctx, h.Aim, effort, field)
	if err != nil {
		return nil, err
	}
	offered, err := trial.Archive.Offer(ctx, h.shaken, h.Aim, h.under.Lanes, winner)
	fmt.Fprintln(os.Stderr, "WINNER", offered[0].At, effort/lab.Second) //DEBUG
	if env("QUIT", 0) > 0 { //DEBUG
		p, _ := h.Evaluate(ctx, h.stream, h.under.Lanes, winner) //DEBUG
		fmt.Fprintln(os.Stderr, "PLAIN", p[0].At, p[0].Prices) //DEBUG
		rg := h.Rigour //DEBUG
		rg.Errors = &model.Errors{Inputs: []float64{0, 0, 0, .01, .01, .01, .01, 0, 0, 0, 0}, Actions: []float64{0, 0, 0}} //DEBUG
		sm, _ := h.Simulate(rg) //DEBUG
		p, _ = sm.Open(h.State).Evaluate(ctx, h.stream, h.under.Lanes, winner) //DEBUG
		fmt.Fprintln(os.Stderr, "PLAIN+0.01K", p[0].At) //DEBUG
		os.Exit(0) //DEBUG
	} //DEBUG
	if err == nil {
		err = trial.moveTo(ctx, offered[0])
	}
	if err == nil {
		err = trial.prepare(ctx)
	}
	if err != nil {
		return nil, err
	}
	return h.ifWorthIt(ctx, trial.climb.Candidate)
}

func (h *hardening) ifWorthIt(ctx context.Context, c lab.Candidate) ([]lab.Candidate, error) {
	under, err := h.shaken.EvaluateOne(ctx, h.stream, h.under.Lanes, c)
	if err != nil {
		return nil, err
	}
	plain := h.Open(h.shaken.State)
	both, err := plain.Evaluate(ctx, plain.Fresh(), max(h.Episodes/2, 1), h.own, c)
	if h.shaken.State = plain.State; err != nil {
		return nil, err
	}
	fmt.Fprintln(os.Stderr, "WORTH", under.At, both[0].At, both[1].At, h.shaken.Effort/lab.Second, h.Effort/lab.Second) //DEBUG
	gain := goal.Gain(h.Aim.Rank(h.under, nil, goal.Kept), h.Aim.Rank(under.At, nil, goal.Kept))
	if gain > fragileObjective/2 && h.Aim.Within(both[1].At, goal.Barely) && h.loss(both[0], both[1]) <= hardeningCost*math.Abs(both[0].At.Mean[0]) {
		return []lab.Candidate{c}, nil
	}
	return nil, nil
}

func env(name string, r float64) float64 { fmt.Sscan(os.Getenv(name), &r); return r } //DEBUG
