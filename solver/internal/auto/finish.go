package auto

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/method"
	"github.com/dpgpd/dpgpd/solver/internal/search/accept"
	"github.com/dpgpd/dpgpd/solver/internal/search/archive"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/polish"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// Finish implements method.Method.
func (a *Auto) Finish(ctx context.Context) (outcome method.Outcome, err error) {
	t, err := a.load()
	if err != nil {
		return outcome, err
	}
	t.stop, t.Grid.Stop = cmp.Or(t.Grid.Stop, t.stop), "" // the search had ended, and only its grids are cut
	ended := t.stop != "" && t.stop != method.IterationLimit
	t.stop, t.Race, t.Answer = cmp.Or(t.stop, method.TimeLimit), nil, lab.Candidate{}
	if t.Entries == nil {
		err = t.survey(ctx)
	}
	if err == nil && !ended {
		err = t.settle(ctx)
	}
	if err != nil {
		return outcome, err
	}
	trial := accept.Trial{Lab: t.Lab, Aim: t.Aim, Archive: &t.Archive, Episodes: t.certificateEpisodes(), Left: t.leftToFinish()}
	if t.Answer, outcome.Verdict, err = trial.Run(ctx, t.Settled); err != nil {
		return outcome, err
	}
	if outcome.Verdict.Status != certify.Feasible {
		if err := t.explainFailure(ctx, &trial, &outcome); err != nil {
			return outcome, err
		}
	}
	if t.Answer.Shape.Features == lab.GivenFeatures && !t.ladder.adopts {
		outcome.Notes = append(outcome.Notes, "the starting policy is not of the kind that was asked for, and is kept since none of that kind did better")
	}
	if outcome.Kinds, err = t.kinds(); err != nil {
		return outcome, err
	}
	outcome.Notes, outcome.Precision = slices.Concat(t.Notes, outcome.Notes), t.On().Info().Precision
	outcome.BestPossible, outcome.Searched = t.bestPossible(outcome.Verdict), t.Stepped
	return outcome, t.save(0)
}

// What the last polish may take lies between these. Most end well before.
const leastToSettle, mostToSettle = 2 * lab.Second, 5 * lab.Second

// settle polishes a linear champion until more episodes add nothing, which also gives its multipliers.
func (t *training) settle(ctx context.Context) error {
	champion := t.best()
	if !champion.Shape.Linear() {
		return nil
	}
	effort := min(max(leastToSettle, t.spent()/4), mostToSettle, t.leftToFinish()(champion.Shape)/3)
	climb := polish.New(champion, effort)
	if _, err := climb.Advance(ctx, t.Lab, t.Aim, t.Effort+effort); err != nil || climb.Round == 0 {
		return err
	}
	polished, err := t.offer(ctx, climb.Best())
	if err == nil && t.gain(t.best(), polished[0], goal.Near) > -archive.Handicap {
		t.Settled = climb
	}
	return err
}

// kinds lists the best policy of each kind that was tried: first the answer's, and then the others from the best down.
func (t *training) kinds() (kinds []method.Kind, err error) {
	var seen []lab.Shape
	for _, c := range vec.Sorted(t.Archive.Ranked(t.Aim, goal.Near), func(c lab.Candidate) []float64 {
		return vec.One(vec.Indicator(!archive.SameKind(c.Shape, t.Answer.Shape)))
	}) {
		if slices.ContainsFunc(seen, func(shape lab.Shape) bool { return archive.SameKind(shape, c.Shape) }) {
			continue
		}
		law, err := t.Lab.Law(c)
		if err != nil {
			return nil, err
		}
		seen, kinds = append(seen, c.Shape), append(kinds, method.Kind{Law: law, Objective: c.At.Mean[0], NearBudgets: t.Aim.Within(c.At, goal.Near)})
	}
	return kinds, nil
}

// describe names the policies of a rung.
func describe(shape lab.Shape) string {
	switch {
	case len(shape.Hidden) > 0:
		return "networks"
	case shape.Memory > 0:
		return "policies with memory"
	case shape.Features == "list":
		return "linear policies"
	default:
		return shape.Features + " policies"
	}
}

// explainFailure finds the best value of each failing constraint.
func (t *training) explainFailure(ctx context.Context, trial *accept.Trial, outcome *method.Outcome) error {
	searched := t.stop != method.TimeLimit && t.stop != method.IterationLimit && !t.Starved
	if searched && len(t.Aim.Goals) > 1 && outcome.Verdict.Status == certify.Violated {
		t.stop = method.Infeasible
	}
	if outcome.Verdict.Diverged > 0 {
		outcome.Notes = append(outcome.Notes, "no policy was found that keeps every episode finite")
		return nil
	}
	if t.Rigour.Stretches > 0 {
		outcome.Notes = append(outcome.Notes, "no policy was found that keeps the budgets after the horizon too; for a task that really ends there, state runs_on = false")
	}
	shortfalls, err := trial.Shortfalls(ctx, t.Answer, outcome.Verdict, searched)
	outcome.Best = map[int]float64{}
	triedANetwork := slices.ContainsFunc(t.Entries, func(e entry) bool { return e.Doublings > 0 && len(t.ladder.rungs[e.Rung].Hidden) > 0 })
	for _, short := range shortfalls {
		outcome.Best[short.Signal-1] = short.Best
		if name := t.Spec.Signals[short.Signal].Name; short.KeptAlone && triedANetwork {
			outcome.Notes = append(outcome.Notes, fmt.Sprintf("%q can be kept on its own, so it conflicts with the other constraints", name))
		} else if short.KeptAlone {
			outcome.Notes = append(outcome.Notes, fmt.Sprintf("%q can be kept on its own. No network was tried, and one may keep it with the others", name))
		}
	}
	return err
}
