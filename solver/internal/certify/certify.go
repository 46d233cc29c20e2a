// Package certify judges a policy against its budgets, on noise that training never saw.
package certify

import (
	"fmt"
	"math"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Status is the verdict on a constraint, or on all of them.
type Status string

// The statuses.
const (
	Feasible   Status = "feasible"
	Borderline Status = "borderline"
	Violated   Status = "violated"
)

// Doubt is a reason for Borderline that aiming a little further inside the bound will not remove.
type Doubt string

// The doubts.
const (
	// HeavyTail means that the sample puts no limit on the mean.
	HeavyTail Doubt = "heavy_tail"
	// Rounding means that the budget holds, but not with the policy's ports in float32.
	Rounding Doubt = "rounding"
	// TooFewEpisodes means that no sample of this size could pass, even one with no bad event.
	TooFewEpisodes Doubt = "too_few_episodes"
	// IgnoredSeed means that a simulator repeated its episodes.
	IgnoredSeed Doubt = "ignored_seed"
	// Integration means that no substeps were fine enough to settle the value.
	Integration Doubt = "integration"
	// Horizon means that the budget holds up to the horizon, and was not shown to after it.
	Horizon Doubt = "horizon"
	// UncertainPlant means that the budget holds on average over a fitted model's plants, and breaks on too many of them.
	UncertainPlant Doubt = "uncertain_plant"
)

const (
	// Risk is the chance that a verdict of feasible is wrong, over all constraints and all tries.
	Risk = 0.01
	// MaxEpisodes is the most that one verdict takes.
	MaxEpisodes = 1 << 30
	// exactTolerance is the share of its bound by which a closed form may miss it.
	exactTolerance = 1e-9
)

// Estimate is a signal's expectation, or that of its worst share, in the user's sign. Low and High each hold at the verdict's confidence.
type Estimate struct {
	Mean, StdErr, Low, High float64
	Status                  Status // of a constraint
	Doubt                   Doubt
	// Chance holds if each episode's value is 0 or 1.
	Chance bool
	// Otherwise, for any other value that was the same in every episode, bounds the chance that it differs.
	// For one that was the same throughout its worst share, it bounds the chance of a worse one.
	Otherwise float64

	unseenJump float64
	needed     float64 // the fewest episodes that could certify a worst share
}

// Verdict is the judgement of one policy.
type Verdict struct {
	Status   Status
	Signals  []Estimate // the objective, then the constraints
	Episodes int        // 0 for a closed form
	Diverged int
	Steps    int64
	Notes    []string
	// Spec is the problem with the stepping that the episodes took. It is nil unless they ran on the model.
	Spec *model.Spec
	// Later holds the signals that must last, by their places, if they were run past the horizon.
	Later map[int]Later
	// Inner has, for each signal of a fitted model, where its mean over the plants must lie for nearly all to keep its budget.
	Inner []Range

	risk  float64    // of each bound
	drawn []Estimate // Signals, before the plants widened them, or nil
}

// Doubt is that of the first constraint that has one, with its place in Signals.
func (v *Verdict) Doubt() (Doubt, int) {
	for i, e := range v.Signals {
		if e.Doubt != "" {
			return e.Doubt, i
		}
	}
	return "", 0
}

func (v *Verdict) note(format string, args ...any) {
	v.Notes = append(v.Notes, fmt.Sprintf(format, args...))
}

// Exact judges values known in closed form.
func Exact(spec *model.Spec, values []float64) *Verdict {
	v := &Verdict{}
	for _, value := range values {
		v.Signals = append(v.Signals, Estimate{Mean: value, Low: value, High: value})
	}
	v.decide(spec, exactTolerance)
	return v
}

// statusOf judges an interval, which may pass the constraint's range by slack.
func statusOf(constraint model.Signal, low, high, slack float64) Status {
	least, most := constraint.Range()
	switch least, most = least-slack, most+slack; {
	case !(high >= least && low <= most):
		return Violated
	case low >= least && high <= most:
		return Feasible
	default:
		return Borderline
	}
}

// decide sets each status. tolerance is a share of the bound.
func (v *Verdict) decide(spec *model.Spec, tolerance float64) {
	v.Status = Feasible
	for i, constraint := range spec.Constraints() {
		e, size := &v.Signals[i+1], math.Abs(constraint.Bound)
		if size == 0 {
			size = 1
		}
		e.Status = statusOf(constraint, e.Low, e.High, tolerance*size)
		if e.Otherwise > 0 && e.Mean == 0 && constraint.Bound == 0 {
			e.Status = Feasible // "never" has no inside, so its claim is Otherwise alone
		}
		if v.Diverged > 0 {
			e.Status = Violated
		}
		if e.Status != Feasible && v.Status != Violated {
			v.Status = e.Status
		}
	}
	if objective := v.Signals[0].Mean; v.Diverged > 0 || math.IsNaN(objective) || math.IsInf(objective, 0) {
		v.Status = Violated
	}
}

// explain gives each constraint its doubt, and says what the numbers alone do not.
func (v *Verdict) explain(spec *model.Spec) {
	for i, constraint := range spec.Constraints() {
		e, name := &v.Signals[i+1], constraint.Name
		least, most := constraint.Range()
		switch open := e.Status == Borderline; {
		case e.Chance && EpisodesForChance(constraint, v.risk) > float64(v.Episodes):
			if open {
				e.Doubt = TooFewEpisodes
			}
			if needed := EpisodesForChance(constraint, v.risk); math.IsInf(needed, 0) {
				v.note("no sample can show that the chance %q is exactly %g; allow it a small one", name, constraint.Bound)
			} else {
				v.note("certifying the chance %q would take at least %.0f episodes, and %d were run", name, needed, v.Episodes)
			}
		case open && e.needed > float64(v.Episodes):
			if e.Doubt = TooFewEpisodes; math.IsInf(e.needed, 0) {
				v.note("no sample can show that %q is never worse than %g; allow it a little more", name, constraint.Bound)
			} else {
				v.note("certifying the worst %.6g%% of %q would take at least %.0f episodes, and %d were run", 100*constraint.Worst, name, e.needed, v.Episodes)
			}
		case open && v.Episodes > 1 && (e.High > most && math.IsInf(e.High, 0) || e.Low < least && math.IsInf(e.Low, 0)):
			e.Doubt = HeavyTail
			v.note("the tail of %q is too heavy for a sample to bound its mean: episodes rarer than these may hold most of it. Clip the value, or bound the chance that it is large", name)
		case open && e.unseenJump > 0 && statusOf(constraint, e.Mean-5*e.StdErr, e.Mean+5*e.StdErr, 0) == Feasible:
			if e.Otherwise > 0 {
				e.Doubt = TooFewEpisodes
			}
			v.note("a condition in %q can change it by %.3g. That happened in none of %d episodes, which are too few to rule out that it breaks the bound", name, e.unseenJump, v.Episodes)
		case i+1 == len(spec.StatedSignals()): // a share of steps that a fit added has no large value to warn of
		case e.Otherwise > 0 && e.Status == Feasible && constraint.Worst > 0:
			v.note("%q was the same in all of the worst %.6g%% of %d episodes. That shows only that the chance of a worse value than %g is under %.2g, and not how bad such a value could be", name, 100*constraint.Worst, v.Episodes, e.Mean, e.Otherwise)
		case e.Otherwise > 0 && e.Status == Feasible:
			v.note("%q was the same in all %d episodes. That shows only that the chance of any other value than %g is under %.2g, and not how large such a value could be", name, v.Episodes, e.Mean, e.Otherwise)
		}
	}
}
