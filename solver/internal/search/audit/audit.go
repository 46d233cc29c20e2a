// Package audit runs a policy on a verdict's strict simulation, since a search finds every flaw of its own that pays.
// A small disagreement becomes an offset to the lab's estimates, and a gross one calls for more rigour.
package audit

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/strict"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// A disagreement is gross beyond these shares: of the objective's worth, of a budget's unit, and of a chance's bound.
	grossObjective, grossBudget, grossChance = 0.01, 0.05, 0.5
	// An audit of a policy that is still on its way minds only lenience times as much.
	lenience = 3
)

// stretchLadder lists how many horizons a search's episodes last, each time that its policy did not.
var stretchLadder = []int{4, 32}

// History is what the audits of one training remember. Counting the objective throughout has paid if it brings the later
// objective to Recovered. If not, the search is Resigned to its decay, and returns to the stretches that it had Before.
type History struct {
	Recovered float64
	Before    int
	Resigned  bool
}

// Finding is a flaw that the search must mend.
type Finding struct {
	Rigour lab.Rigour
	Note   string
}

// Audit is that of one policy.
type Audit struct {
	*lab.Lab
	*History
	Aim    goal.Aim
	Policy lab.Candidate
	// Last holds if the policy is to be certified next.
	Last bool
	// Certificate is the episodes of one.
	Certificate int
}

// episodes is a glance, but for the last audit.
func (a Audit) episodes() int {
	return a.Distinct(min(max(a.Certificate/8*int(vec.Indicator(a.Last)), lab.SomeLanes, certify.EpisodesForWorst(a.Spec.Signals...)), 1<<15))
}

// Run sets the lab's Offsets and Surcharge. It returns nil if nothing is gross.
func (a Audit) Run(ctx context.Context) (found *Finding, err error) {
	lasts := a.Last && len(a.Problem.Lasting()) > 0 && a.Aim.Within(a.Policy.At, goal.Near)
	if !a.Problem.Continuous() && !lasts {
		return nil, nil
	}
	trial := certify.Trial{Backend: engine.In(engine.Float64, a.Backend), Spec: a.Stepped, Stream: a.Fresh(), Episodes: a.episodes()}
	if trial.Law, err = a.Law(a.Policy); err != nil {
		return nil, err
	}
	offsets := make([]float64, len(a.Problem.Signals))
	if a.Problem.Continuous() {
		found, err = a.step(ctx, trial, offsets)
	}
	if lasts && found == nil && err == nil {
		found, err = a.horizon(ctx, trial, offsets)
	}
	a.Offsets = vec.Each(a.Windows, func(w model.Window) float64 { return offsets[w.Signal] })
	return found, err
}

// step compares the search's steps with adaptive ones, which also look inside each step.
func (a Audit) step(ctx context.Context, trial certify.Trial, offsets []float64) (*Finding, error) {
	truth, piloted, err := strict.Under(ctx, trial.Backend, a.Stepped, trial.Law, trial.Stream, strict.Close)
	if err != nil {
		return nil, err
	}
	trial.Spec = truth
	against, steps, err := trial.Against(ctx)
	if err != nil {
		return nil, err
	}
	own, err := against(a.Stepped)
	if err != nil {
		return nil, err
	}
	a.Surcharge = max(truth.Effort()-a.Stepped.Effort(), 0) / a.StepEffort(a.Policy.Shape)
	a.PayForVerdict(a.Policy.Shape, piloted+*steps)
	for i := 1; i < len(offsets); i++ {
		if shift := own.Shifts[i]; math.Abs(shift.Mean) > 2*math.Sqrt(shift.Variance()/shift.Count) && !a.Aim.Never[i] {
			offsets[i] = shift.Mean
		}
	}
	gap := a.grossGap(own, a.Last, 1)
	if gap == "" || a.Stepped.Stepping.Tolerance == truth.Stepping.Tolerance {
		return nil, nil
	}
	next := a.Rigour
	if next.Stepping = truth.Stepping; !a.Stepped.Stepping.Adaptive() {
		next.Stepping = strict.At(strict.Rough, truth.Stepping)
	}
	// A search that has cheated on one even stepping may do so on any, so only one more is tried.
	for _, rung := range strict.Ladder(a.Stepped, truth.Effort()/2*vec.Indicator(a.Rigour.Stepping.Substeps == 0 && !a.Stepped.Stepping.Adaptive())) {
		stepped, err := a.Problem.Stepped(rung)
		var seen certify.Comparison
		if err == nil {
			seen, err = against(stepped)
		}
		if err != nil {
			return nil, err
		}
		if a.grossGap(seen, true, 0.1) == "" {
			next.Stepping = rung
			break
		}
	}
	return &Finding{next, fmt.Sprintf("the search started again with %v, since with %v %s", next.Stepping, a.Stepped.Stepping, gap)}, nil
}

// grossGap words the first disagreement past a share of what is gross. Before the last audit, only one that flatters the policy counts.
func (a Audit) grossGap(c certify.Comparison, last bool, share float64) string {
	if !last {
		share *= lenience
	}
	if lost, episodes := c.OnlySecond+c.OnlyFirst, a.episodes(); last && lost > 0 && a.Policy.At.Diverged+float64(c.OnlySecond) > 0 || lost > episodes/10 {
		return fmt.Sprintf("it was wrong about whether %d of %d episodes diverge", lost, episodes)
	}
	for _, g := range a.Aim.Goals {
		if g.Signal >= len(a.Problem.Signals) {
			break
		}
		shift, truth, name := c.Shift(g.Signal), c.Values[g.Signal], fmt.Sprintf("%q", a.Spec.Signals[g.Signal].Name)
		gross := Gross(a.Aim, g.Signal)
		if g.Signal == 0 {
			gross, name = grossObjective*a.Aim.WorthAt(truth.Mean, math.Sqrt(truth.Variance())), "the objective"
		} else if min(g.Sign*(truth.Mean-g.Bound), g.Sign*(truth.Mean-shift-g.Bound)) > gross || g.Sign*(truth.Mean-shift-g.Bound) < -gross && !last {
			continue // it binds in neither simulation, or the search knows that it is broken
		}
		if -g.Sign*shift > share*gross || last && math.Abs(shift) > share*gross {
			return fmt.Sprintf("%s was %.4g, and the equations give %.4g", name, truth.Mean-shift, truth.Mean)
		}
	}
	return ""
}

// Gross is the most by which a budget's estimates may simply be offset.
func Gross(aim goal.Aim, signal int) float64 {
	switch {
	case aim.Never[signal]:
		return 0
	case aim.Chance[signal]:
		return grossChance * aim.Units[signal]
	default:
		return grossBudget * aim.Units[signal]
	}
}

// horizon runs the policy on past the horizon.
func (a Audit) horizon(ctx context.Context, trial certify.Trial, offsets []float64) (*Finding, error) {
	for i := 0; i < len(a.Problem.Signals) && a.Problem.Fitted != nil; i++ {
		low, high := a.Aim.Range(i)
		trial.Inner = append(trial.Inner, certify.Range{Low: low, High: high})
	}
	later, steps, err := trial.Lasts(ctx, certify.Risk)
	if a.PayForVerdict(a.Policy.Shape, steps); err != nil {
		return nil, err
	}
	next, gap, at, sign := a.Rigour, "", a.Policy.At, a.Spec.Signals[0].Sign
	if a.Offsets != nil { // these replace the last audit's
		at.Mean = vec.Moved(at.Mean, -1, a.Offsets)
	}
	objective, counts := later[0]
	if counts && !a.Resigned && objective.Decayed(sign, at.Mean[0], at.SD[0]) {
		if gap = "the objective"; !next.WholeObjective {
			next.WholeObjective, a.Recovered, a.Before = true, (at.Mean[0]+objective.Mean)/2, next.Stretches
		}
	}
	broken := false
	for _, g := range a.Aim.Goals[1:] {
		l, counts := later[g.Signal]
		if !counts {
			continue
		}
		believed, margin := math.Inf(1), a.Aim.Margins[g.Signal] // the least room that the search sees, in any of its stretches
		for i, w := range a.Windows {
			if w.Signal == g.Signal {
				believed = min(believed, g.Sign*(at.Mean[i]-g.Bound))
			}
		}
		room := g.Sign * (l.Mean - g.Bound)
		excess := min(believed, margin) - room
		lasts := l.Status == certify.Feasible || excess <= 2*l.StdErr
		if !lasts && (l.Far || !(excess <= Gross(a.Aim, g.Signal))) {
			gap, broken = fmt.Sprintf("%q", a.Spec.Signals[g.Signal].Name), true
			// A loop that breaks a budget often ruins the objective too, and then lasts once the budget does.
			next.WholeObjective = a.Rigour.WholeObjective
		} else if !lasts || a.Offsets != nil && a.Offsets[g.Signal] != 0 { // it may last only thanks to the offset
			offsets[g.Signal] -= g.Sign * max(believed-room, 0)
		}
	}
	if rung := slices.Index(stretchLadder, a.Rigour.Stretches) + 1; gap != "" && rung < len(stretchLadder) {
		next.Stretches = stretchLadder[rung]
		return &Finding{next, fmt.Sprintf("the search started again on episodes of %d horizons, since %s did not last. "+
			"If the task really ends at the horizon, state runs_on = false", next.Stretches, gap)}, nil
	}
	// An objective may have to worsen, as when a first store runs out. Counting it throughout then only teaches a slower drift.
	if a.Rigour.WholeObjective && (broken || sign*(objective.Mean-a.Recovered) < 0) {
		next.WholeObjective, a.Resigned, next.Stretches = false, true, a.Before
		return &Finding{next, "the search went back to the objective of the first horizon, since no policy was found that does much better after it"}, nil
	}
	return nil, nil
}
