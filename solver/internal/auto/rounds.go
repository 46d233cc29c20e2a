package auto

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/method"
	"github.com/dpgpd/dpgpd/solver/internal/search/accept"
	"github.com/dpgpd/dpgpd/solver/internal/search/archive"
	"github.com/dpgpd/dpgpd/solver/internal/search/audit"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/race"
	"github.com/dpgpd/dpgpd/solver/internal/search/survey"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// A line goes on while it gains this share of the objective's worth for each lab.Second of effort, and leastGain at the least.
	gainPerSecond, leastGain = 0.003, 0.001
	// agreement is the share of that worth within which two searches have found the same.
	agreement = 0.02
	// clearLead is the share by which a way of searching outclasses the others.
	clearLead = 0.1
	// A line whose winners stray from each other goes on up to so many doublings, and this effort.
	strayDoublings, strayEffort = 3, 1.5 * lab.Second
	// A race that gets under this share of its effort has fewer entrants, is run only on the first rung, and shows nothing about what cannot be done.
	starvedShare = 0.02
	// The archive's episodes cost this share of the effort so far, for each policy. On a plant that can diverge, crashes are looked for on more.
	archiveShare, crashShare = 0.005, 0.03
)

// entry is a line of the plan on a rung of the ladder.
type entry struct {
	Line, Rung int
	Doublings  int
	// Ended holds once more effort has gained nothing.
	Ended bool
	// Objective and Gain are those of its last winner.
	Objective, Gain float64
	// Field lists those of its line's Searchers that did well enough to enter again.
	Field     []int
	Searchers int
}

// stage names what the search is doing.
func (t *training) stage() string {
	switch {
	case t.Entries == nil:
		return "surveying"
	case t.At < len(t.Entries):
		return plan[t.Entries[t.At].Line].stage + " " + describe(t.ladder.rungs[t.Entries[t.At].Rung])
	default:
		return "auditing"
	}
}

// step is one iteration: the survey, a part of a race, or the audit that ends a round.
func (t *training) step(ctx context.Context) error {
	if t.Entries == nil {
		return t.survey(ctx)
	}
	for t.Race == nil && t.At < len(t.Entries) {
		if err := t.open(ctx); err != nil {
			return err
		}
	}
	if t.Race == nil {
		return t.endRound(ctx)
	}
	rank := func(c lab.Candidate, reach goal.Reach) []float64 { return t.Archive.Rank(t.Aim, c, reach) }
	leader, err := t.Race.Advance(ctx, t.Lab, t.Aim, rank)
	switch {
	case err != nil || leader == nil:
	case t.Race.Over():
		raced := race.Cost * t.Race.Effort
		if err = t.close(ctx, *leader); err == nil {
			err = t.aimForEveryPlant(ctx, raced)
		}
	case t.gain(t.best(), *leader, goal.Near) > agreement: // an interrupted run should not lose it
		_, err = t.offer(ctx, *leader)
	}
	return err
}

func (t *training) gain(before, after lab.Candidate, reach goal.Reach) float64 {
	return goal.Gain(t.Archive.Rank(t.Aim, before, reach), t.Archive.Rank(t.Aim, after, reach))
}

// survey begins a search, with any policies that searches on earlier simulations found.
func (t *training) survey(ctx context.Context) error {
	if t.Backend.Info().Name == "cuda" {
		t.Preload(ctx, t.ladder.rungs...)
	}
	aim, policies, err := survey.Run(ctx, t.Lab, t.ladder.rungs[0])
	if err != nil {
		return err
	}
	if t.Given != nil {
		policies = append(policies, t.GivenPolicy())
	}
	for _, c := range t.Archive.Leaders {
		policies = append(policies, lab.Candidate{Shape: c.Shape, Weights: c.Weights})
	}
	t.Aim, t.Rest, t.Archive, t.At = aim, policies[0], archive.Archive{Free: t.ladder.asked}, 0
	for rung := range t.ladder.rungs {
		for line := range plan {
			if t.runs(line, rung) {
				t.Entries = append(t.Entries, entry{Line: line, Rung: rung})
			}
		}
	}
	t.Archive.Spare(policies...)
	_, err = t.offer(ctx, policies...)
	t.Work = float64(t.Steps) // its many small calls would weigh too much against a small limit
	return err
}

// offer shows the archive some policies, and aims for its champion.
func (t *training) offer(ctx context.Context, policies ...lab.Candidate) (_ []lab.Candidate, err error) {
	lanes := t.Affordable(t.ladder.top(), t.spent()*max(archiveShare, crashShare*vec.Indicator(t.SeenDiverging)))
	if policies, err = t.Archive.Offer(ctx, t.Lab, t.Aim, max(lanes, lab.SomeLanes), policies...); err != nil {
		return nil, err
	}
	champion := t.best()
	if t.Aim.Never = t.Never(); champion.At.Diverged == 0 {
		// Beside a timid champion, every gain would look vast.
		boldest := vec.Sorted(t.Archive.Leaders, func(c lab.Candidate) []float64 { return []float64{c.At.Diverged, -t.Aim.Values(c.At)[0]} })[0].At
		t.Aim.Worth = max(t.Aim.WorthAt(boldest.Mean[0], boldest.SD[0]), t.Aim.WorthAt(champion.At.Mean[0], champion.At.SD[0]))
		t.Episodes = t.episodesFor(champion)
		t.Aim.Margins = accept.Margins(t.Lab, t.Aim, champion.At, t.Episodes, 0)
	}
	return policies, nil
}

// bestUpTo is the best policy on a rung or below it.
func (t *training) bestUpTo(rung int, reach goal.Reach) lab.Candidate {
	ranked := t.Archive.Ranked(t.Aim, reach)
	return ranked[slices.IndexFunc(ranked, func(c lab.Candidate) bool { return t.ladder.rungOf(c.Shape) <= rung })]
}

// due reports whether an entry is to run. One whose rung has fallen behind runs again only if it may catch up.
func (t *training) due(e entry) bool {
	if plan[e.Line].role == mends {
		return !e.Ended && !t.Aim.Within(t.leaderOf(e).At, goal.Near)
	}
	lag := t.gain(t.bestUpTo(e.Rung, goal.Far), t.Archive.Ranked(t.Aim, goal.Far)[0], goal.Far)
	return !e.Ended && (e.Doublings == 0 || !(lag > 0) || lag < min(e.Gain, agreement))
}

// favoured holds for swarms that run in earnest.
func (t *training) favoured(e entry) bool { return t.FavoursSwarms && e.Line == swarming }

// finalists counts those of an entry's race. A swarm's first legs must be long enough to show whether it has got stuck.
func (t *training) finalists(e entry) int {
	if t.favoured(e) {
		return 2 * t.config.Width
	}
	return t.config.Width
}

// open lines up the next entry's race, or passes it over. Where a limit leaves less than the round would like, all of it shrinks.
func (t *training) open(ctx context.Context) error {
	e, wanted := &t.Entries[t.At], 0.0 // as a share of what is left
	if !t.due(*e) {
		t.At++
		return nil
	}
	for _, later := range t.Entries[t.At:] {
		if t.due(later) {
			wanted += race.Cost * t.effortOf(later) * float64(t.finalists(later)) / max(t.leftToSearch(t.ladder.rungs[later.Rung]), 0)
		}
	}
	share := min(1/wanted, 1)
	t.Starved = t.Starved || e.Doublings == 0 && share < starvedShare
	if t.Short = t.Short || share < 1; share <= 0 || share < starvedShare && e.Rung > 0 || e.Doublings > 0 && share < 1.0/3 {
		e.Ended, t.At = true, t.At+1
		return nil
	}
	if err := t.Prepare(ctx, t.ladder.rungs[e.Rung], t.leaderOf(entry{Rung: e.Rung})); err != nil {
		return err
	}
	effort := share * t.effortOf(*e)
	field := t.fieldOf(*e, effort)
	if e.Searchers != len(field) {
		e.Searchers, e.Field = len(field), vec.Order(make([][]float64, len(field)))
	}
	// A few searchers that get somewhere are better than many that do not.
	e.Field = e.Field[:min(len(e.Field), int(math.Ceil(float64(len(field))*share/starvedShare)))]
	t.Race = race.New(effort, t.finalists(*e), vec.Pick(field, e.Field)...)
	t.Before = []lab.Candidate{t.bestUpTo(e.Rung, goal.Near), t.bestUpTo(e.Rung, goal.Far)}
	return nil
}

// close ends an entry's race. The better half of its field enter again, with twice the effort, if it gained. So do those of a line
// that explores the top rung, at first and for as long as it ends somewhere new and worse, which shows that local optima abound,
// unless swarms have left it far behind.
func (t *training) close(ctx context.Context, winner lab.Candidate) error {
	e, worth := &t.Entries[t.At], t.Aim.Worth
	compared, err := t.offer(ctx, slices.Concat([]lab.Candidate{winner}, t.Before)...)
	if err != nil {
		return err
	}
	objective, gain := compared[0].At.Mean[0], max(t.gain(compared[1], compared[0], goal.Near), t.gain(compared[2], compared[0], goal.Far))
	strays := !(gain > -agreement) && !(math.Abs(objective-e.Objective) < agreement*t.Aim.Worth) && e.Doublings < strayDoublings && t.Race.Effort < strayEffort
	outclassed := t.FavoursSwarms && t.best().Shape.Linear() && gain < -clearLead
	explored := plan[e.Line].role != explores || !t.ladder.isTop(e.Rung) || e.Doublings > 0 && !strays || outclassed
	e.Ended = explored && !(gain > max(gainPerSecond*t.Race.Effort/lab.Second, leastGain))
	if e.Field = vec.Pick(e.Field, t.Race.Placings); !strays {
		e.Field = e.Field[:min(max((len(e.Field)+1)/2, 2*t.config.Width), len(e.Field))]
	}
	e.Objective, e.Gain, e.Doublings, t.Race, t.Before, t.At = objective, gain, e.Doublings+1, nil, nil, t.At+1
	t.Archive.Spare(winner)
	if plan[e.Line].role == explores && gain > agreement { // what gained nothing on the old best has yet to try the new
		t.reopen(func(other entry) bool { return other.Rung == e.Rung && plan[other.Line].role != explores })
	}
	if t.SeenDiverging && !t.CrashesRarely && t.ladder.isTop(e.Rung) && slices.ContainsFunc(compared, func(c lab.Candidate) bool { return c.Shape.Equal(winner.Shape) && lab.RarelyCrashes(c.At, worth) }) {
		t.CrashesRarely = true
		t.reopen(every)
	}
	if e.Line == swarming && e.Doublings == 1 && !t.FavoursSwarms {
		return t.weighSwarms(ctx, compared[0], gain)
	}
	return nil
}

// weighSwarms follows their first race, which is short. If that beat the descents near its budgets, or the derivative explodes, they start again in earnest.
func (t *training) weighSwarms(ctx context.Context, winner lab.Candidate, gain float64) (err error) {
	// Where an episode can end, merely lasting is a plateau with a tame derivative, which the evolution may have reached first.
	if descents := t.Entries[t.At-2]; t.Spec.CanEnd() {
		gain = max(gain, -descents.Gain)
	}
	if t.FavoursSwarms = gain > clearLead && t.Aim.Violation(t.Aim.Values(winner.At)) < 1; !t.FavoursSwarms {
		t.FavoursSwarms, err = t.Explodes(ctx, winner, t.Aim.Worth)
	}
	if t.FavoursSwarms {
		t.At--
		t.Entries[t.At] = entry{Line: swarming, Rung: t.Entries[t.At].Rung}
	}
	return err
}

// reopen gives some entries another turn.
func (t *training) reopen(which func(entry) bool) {
	for i, e := range t.Entries {
		t.Entries[i].Ended = e.Ended && !which(e)
	}
}

func every(entry) bool { return true }

// endRound audits the champion. If no entry is due, that is the last audit.
func (t *training) endRound(ctx context.Context) error {
	precise, rounds := t.Precise, t.RoundsPorts
	if err := errors.Join(t.CheckPrecision(ctx, t.best(), lab.FewLanes), t.CheckPorts(ctx, t.Aim, t.best())); err != nil {
		return err
	}
	changed := t.Precise != precise || t.RoundsPorts != rounds
	if changed {
		t.reopen(every)
	}
	last := !slices.ContainsFunc(t.Entries, t.due)
	if last {
		if err := t.settle(ctx); err != nil {
			return err
		}
	}
	policy := t.best()
	if t.Settled != nil {
		policy = t.Settled.Best()
	}
	found, err := audit.Audit{Lab: t.Lab, History: &t.History, Aim: t.Aim, Policy: policy, Last: last, Certificate: t.Episodes}.Run(ctx)
	if err != nil {
		return err
	}
	if found != nil && t.restart(*found) {
		return t.survey(ctx)
	}
	if changed || slices.ContainsFunc(t.Offsets, func(offset float64) bool { return offset != 0 }) {
		t.Archive.Outdate()
		_, err = t.offer(ctx)
	}
	switch {
	case !last:
		t.At = 0
	case !t.Short:
		t.stop = method.Converged
	case t.pressedForTime():
		t.stop = method.TimeLimit
	default:
		t.stop = method.StepLimit
	}
	return err
}

// restart moves to a stricter simulation. It reports false, and changes nothing, if the limits leave no room for that.
func (t *training) restart(found audit.Finding) bool {
	stretches := max(found.Rigour.Stretches, 1)
	if stretches*t.Problem.Horizon > model.MaxHorizon || t.timeLeft() < 0 || t.config.MaxSteps > 0 && t.config.MaxSteps-t.Steps < LeastSteps(t.Problem)*int64(stretches) {
		return false
	}
	sim, err := t.sim.Simulate(found.Rigour)
	if err != nil {
		return false
	}
	t.Offsets, t.Surcharge, t.SeenOnBound, t.SeenInside, t.Notes = nil, 0, 0, 0, append(t.Notes, found.Note)
	t.sim, t.Lab, t.Began, t.Entries, t.Settled, t.Short = sim, sim.Open(t.Lab.State), t.Effort, nil, nil, false
	return true
}
