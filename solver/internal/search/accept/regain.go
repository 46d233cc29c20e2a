package accept

import (
	"context"
	"slices"

	"github.com/dpgpd/dpgpd/solver/internal/search"
	"github.com/dpgpd/dpgpd/solver/internal/search/descend"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/race"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// regainShare of the effort so far goes to the descent that regains a loss.
const regainShare = 0.1

// regain descends from a champion network, where aiming it has failed or cost much. A polish moves a network's chance
// clumsily, and a retreat may end far away.
func (t *Trial) regain(ctx context.Context) error {
	champion := t.Archive.Champion(t.Aim)
	effort := min(regainShare*t.Effort, (t.Left(champion.Shape)-2*t.tryCost())/(2*race.Cost))
	if len(t.Aim.Goals) == 1 || champion.Shape.Linear() || effort <= 0 || !t.Aim.Within(champion.At, goal.Near) {
		return nil
	}
	objective := func(c lab.Candidate) (float64, error) {
		c, err := t.EvaluateOne(ctx, t.Archive.Stream, t.Archive.Lanes, c)
		if err != nil {
			return 0, err
		}
		return t.Aim.Values(c.At)[0], nil
	}
	aimed, err := objective(t.climb.Candidate)
	safe := t.inside(t.climb.At)
	if err != nil || safe && t.Aim.Values(champion.At)[0]-aimed < smallLoss*t.Aim.Worth {
		return err
	}
	inner, err := t.descendInside(ctx, champion, effort)
	if err != nil {
		return err
	}
	if regained, err := objective(inner); err != nil || safe && !(regained > aimed) {
		return err
	}
	if passes, err := t.onSamples(true)(ctx, inner); !passes || err != nil {
		return err
	}
	return t.adopt(ctx, inner)
}

// descendInside aims twice as far inside, since a descent ends only near its aim.
func (t *Trial) descendInside(ctx context.Context, from lab.Candidate, effort float64) (lab.Candidate, error) {
	aim := t.Aim
	aim.Margins = slices.Clone(aim.Margins)
	for i := 1; i < len(aim.Margins); i++ {
		aim.Margins[i] = min(2*aim.Margins[i], room(t.Lab, i))
	}
	descents := race.New(effort, 1, vec.Each(descend.FromLeader, func(r descend.Recipe) search.Searcher { return descend.New(from, from, r, effort) })...)
	for !descents.Over() {
		if _, err := descents.Advance(ctx, t.Lab, aim, func(c lab.Candidate, reach goal.Reach) []float64 { return aim.Rank(c.At, c.Prices, reach) }); err != nil {
			return from, err
		}
	}
	return descents.Entrants[0].Best(), nil
}
