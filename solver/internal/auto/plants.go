package auto

import (
	"context"

	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/search/accept"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// A look at a fitted model's plants takes up to this share of the effort of the race before it.
	plantsShare = 0.25
	// It is not worth taking unless a chance at its bound would come up so many times.
	plantsEvents = 20
)

// aimForEveryPlant follows a race on a fitted model, so that the next one already aims as far inside as the certificate will ask.
func (t *training) aimForEveryPlant(ctx context.Context, raced float64) (err error) {
	samples, champion := certify.PlantsCost(t.Problem), t.best()
	if samples == 0 || !t.Aim.Within(champion.At, goal.Far) {
		return nil
	}
	episodes := min(t.Affordable(champion.Shape, plantsShare*raced/(1+samples)), t.Episodes)
	rarest := goal.Aim{Goals: goal.Goals(t.Spec), Chance: t.Aim.Chance}.RarestChance()
	if episodes < min(max(lab.SomeLanes, int(plantsEvents/rarest), certify.EpisodesForWorst(t.Problem.Constraints()...)), t.Episodes) {
		return nil
	}
	if t.Aim, err = accept.ForEveryPlant(ctx, t.Lab, t.Aim, champion, episodes); err == nil {
		_, err = t.offer(ctx)
	}
	return err
}

// pace is about how far a goal moves with its stated bound. The mean of a chance over a fitted model's plants moves in proportion.
func (t *training) pace(g goal.Goal) float64 {
	best, stated := vec.Indicator(g.Sign > 0), t.Spec.Signals[g.Signal]
	if t.Problem.Fitted == nil || g.Signal == 0 || !t.Aim.Chance[g.Signal] || stated.Within > 0 || stated.Bound == best {
		return 1
	}
	return (g.Bound - best) / (stated.Bound - best)
}
