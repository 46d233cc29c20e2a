// Package review finds how much a plant may differ from its model before a policy breaks a budget. docs/review.md describes it.
package review

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// Divergence is what gives way where an episode becomes NaN or infinite.
const Divergence = "divergence"

const (
	// fewestEpisodes make a case.
	fewestEpisodes = 32
	// A chance at its bound comes up so many times in a full review's case, if that takes no more than mostForAChance episodes.
	events, mostForAChance = 10, 1 << 14
)

// Depth is how far a review goes.
type Depth struct {
	// resolution is the share of its distance to which a limit is found, in about so many cases.
	resolution, cases float64
	longestDelay      int
	mostEpisodes      int
	// thorough adds the params and a later stretch, and leaves nothing out to save time.
	thorough bool
}

var (
	// Full finds every margin.
	Full = Depth{resolution: 0.05, cases: 8, longestDelay: 64, mostEpisodes: 1 << 14, thorough: true}
	// Quick finds those of the inputs and actions to a factor of two, within the horizon.
	Quick = Depth{resolution: 1, cases: 4, longestDelay: shortDelay, mostEpisodes: 1 << 11}
)

// Standing is a signal's value by the verdict, and the room that it has on each side, which may be infinite.
type Standing struct {
	Name                string
	Value, Below, Above float64
	Chance              bool
}

// Review is that of one policy.
type Review struct {
	Backend engine.Backend
	// Spec has the stepping to simulate with.
	Spec *model.Spec
	Law  *feedback.Law
	// Standings has one for each signal. Broken names a budget that the model itself breaks, which leaves no margin at all.
	Standings []Standing
	Broken    string
	Stream    philox.Stream
	Depth     Depth
	// Allowance is about how many steps to take. It sizes the Episodes of a case, unless they are given.
	Allowance float64
	Episodes  int

	// Run fills in the rest.

	Inputs, Actions, Params []Subject
	// LeftOut names the params that cannot vary or are too many, and what a quick review could not afford.
	LeftOut []string
	// AtRest holds if no input ever changes, so that no instability can show.
	AtRest bool
	Steps  int64
}

// Run finds all the margins side by side: each call of the backend has the next case of every one.
func (r *Review) Run(ctx context.Context) error {
	visits, steps, err := visit(ctx, r.Backend, r.Spec, r.Law, r.Stream)
	if err != nil {
		return err
	}
	r.Inputs, r.Actions, r.Steps = inputsOf(r.Spec, visits), actionsOf(r.Spec, visits, r.longestDelay()), steps
	r.AtRest = !slices.ContainsFunc(visits, func(v rollout.Visit) bool {
		return !slices.Equal(v.Obs[:r.Spec.ObsSize], visits[0].Obs[:r.Spec.ObsSize])
	})
	spec := r.Spec
	if r.Depth.thorough {
		if spec, err = r.openParams(ctx); err != nil {
			return err
		}
	}
	r.size()
	var benches []*bench
	if r.Broken == "" {
		if benches, err = r.benches(ctx, spec); err != nil {
			return err
		}
		if benches[0].diverged(benches[0].unchanged) {
			r.Broken = Divergence
		}
	}
	for _, m := range r.margins() {
		m.GivesWay = r.Broken
	}
	for trials := r.trials(); r.Broken == "" && len(trials) > 0; trials = r.trials() {
		for _, b := range benches {
			if trials, err = b.judge(ctx, trials); err != nil {
				return err
			}
		}
		for _, t := range trials {
			t.kept = t.deviation
		}
	}
	return nil
}

// trials has the next of each margin that needs one.
func (r *Review) trials() (trials []trial) {
	for _, m := range r.margins() {
		if deviation := m.toTry(r.Depth.resolution); deviation > 0 {
			trials = append(trials, trial{m, deviation})
		}
	}
	return trials
}

func (r *Review) longestDelay() int { return min(r.Depth.longestDelay, r.Spec.Horizon-1) }

func (r *Review) margins() (margins []*Margin) {
	for _, s := range slices.Concat(r.Inputs, r.Actions, r.Params) {
		margins = append(margins, s.Margins...)
	}
	return margins
}

// size sets the episodes. A quick review keeps to its allowance by leaving out inputs, and then actions. A full one takes what its rarest chance needs.
func (r *Review) size() {
	if r.Episodes > 0 {
		return
	}
	affordable := func() float64 {
		return r.Allowance / (r.Depth.cases * float64((len(r.margins())+1)*r.Spec.Horizon))
	}
	least := float64(fewestEpisodes)
	if r.Depth.thorough {
		least = max(least, min(events/r.rarest(), mostForAChance))
	} else {
		for _, subjects := range []*[]Subject{&r.Inputs, &r.Actions} {
			for last := len(*subjects) - 1; last > 0 && affordable() < least; last-- {
				r.LeftOut, *subjects = slices.Insert(r.LeftOut, 0, (*subjects)[last].Name), (*subjects)[:last]
			}
		}
	}
	r.Episodes = fewestEpisodes * int(math.Ceil(max(min(affordable(), float64(r.Depth.mostEpisodes)), least)/fewestEpisodes))
}

// rarest is the least share of the episodes that a signal is about.
func (r *Review) rarest() float64 {
	share := model.LeastShare(r.Spec.Signals)
	for i, c := range r.Spec.Constraints() {
		if allowed := min(c.Bound, 1-c.Bound); r.Standings[i+1].Chance && allowed > 0 {
			share = min(share, allowed)
		}
	}
	return share
}
