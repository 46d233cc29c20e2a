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

const (
	// The descent that regains a loss gets these shares of the effort so far, and of the usual rate and noise, since it has little way to go.
	regainShare, gentleness = 0.1, 0.25
	// firstShare is the least of its way that is tried, in case it went further inside than it had to.
	firstShare = 0.125
)

// regain descends from a champion network, where aiming it has failed or cost much. A polish moves a network's chance
// clumsily, and a retreat may end far away.
func (t *Trial) regain(ctx context.Context) error {
	champion := t.Archive.Champion(t.Aim)
	effort := min(regainShare*t.Effort, (t.Left(champion.Shape)-2*t.tryCost())/(2*race.Cost))
	if len(t.Aim.Goals) == 1 || champion.Shape.Linear() || effort <= 0 || !t.Aim.Within(champion.At, goal.Near) {
		return nil
	}
	aimed, err := t.besideLeaders(ctx, t.climb.Candidate)
	safe := t.inside(t.climb.At)
	if err != nil || safe && t.losesLittle(champion, aimed) {
		return err
	}
	inner, err := t.descendInside(ctx, champion, effort)
	if err != nil {
		return err
	}
	passes := t.onSamples(true)
	if passed, err := passes(ctx, inner); !passed || err != nil {
		return err
	}
	nearer, err := t.firstOnTheWay(ctx, champion, inner, firstShare, passes)
	if err != nil {
		return err
	}
	inner = append(nearer, inner)[0]
	if regained, err := t.besideLeaders(ctx, inner); err != nil || safe && !(t.loss(regained, aimed) > 0) {
		return err
	}
	return t.adopt(ctx, inner)
}

// descendInside aims twice as far inside, since a descent ends only near its aim.
func (t *Trial) descendInside(ctx context.Context, from lab.Candidate, effort float64) (lab.Candidate, error) {
	aim := t.Aim
	aim.Margins = slices.Clone(aim.Margins)
	for i := 1; i < len(aim.Margins); i++ {
		aim.Margins[i] = min(2*aim.Margins[i], room(t.Lab, aim, i))
	}
	return t.race(ctx, aim, effort, vec.Each(descend.FromLeader, func(r descend.Recipe) search.Searcher {
		r.Rate, r.Noise = gentleness*r.Rate, gentleness*r.Noise
		return descend.New(from, from, r, effort)
	}))
}

// race gives the winner of a field.
func (t *Trial) race(ctx context.Context, aim goal.Aim, effort float64, field []search.Searcher) (lab.Candidate, error) {
	r := race.New(effort, 1, field...)
	for !r.Over() {
		if _, err := r.Advance(ctx, t.Lab, aim, func(c lab.Candidate, reach goal.Reach) []float64 { return aim.Rank(c.At, c.Prices, reach) }); err != nil {
			return lab.Candidate{}, err
		}
	}
	return r.Entrants[0].Best(), nil
}
