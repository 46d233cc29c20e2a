package accept

import (
	"context"
	"math"

	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/polish"
)

// Shortfall is a constraint that a policy does not keep.
type Shortfall struct {
	Signal int
	Best   float64 // the best value reached
	// KeptAlone holds if a policy that ignores all else keeps it.
	KeptAlone bool
}

// Shortfalls lists those of a verdict on a policy. If asked, it searches for each one's best value on its own.
func (t *Trial) Shortfalls(ctx context.Context, policy lab.Candidate, v *certify.Verdict, search bool) (list []Shortfall, err error) {
	for i, g := range t.Aim.Goals {
		if g.Signal >= len(t.Problem.Signals) {
			break
		}
		e, c := v.Signals[g.Signal], t.Spec.Signals[g.Signal]
		if i == 0 || e.Status == certify.Feasible || e.Doubt == certify.Horizon || c.Within > 0 && g.Sign*(e.Mean-c.Bound) > 0 {
			continue
		}
		alone := math.NaN()
		if search && len(t.Spec.Constraints()) > 1 && e.Status == certify.Violated {
			if alone, err = t.bestAlone(ctx, policy, i); err != nil {
				return nil, err
			}
		}
		s := Shortfall{g.Signal, e.Mean, g.Sign*(alone-g.Bound) > 0}
		if s.KeptAlone && c.Within > 0 { // it passed through the band
			alone = c.Bound
		}
		if g.Sign*(alone-e.Mean) > 0 {
			s.Best = alone
		}
		list = append(list, s)
	}
	return list, nil
}

// bestAlone climbs on one goal, ignoring all else. It gives NaN if the effort is spent.
func (t *Trial) bestAlone(ctx context.Context, from lab.Candidate, goal int) (float64, error) {
	from.Prices, t.Offsets = nil, nil // both were of another policy
	effort, episodes := min(t.Effort/3, t.Left(from.Shape)/2), min(t.Episodes, fewestEpisodes)
	climb := polish.New(from, effort)
	if _, err := climb.Advance(ctx, t.Lab, t.Aim.Alone(goal), t.Effort+effort); err != nil || climb.Round == 0 {
		return math.NaN(), err
	}
	best, err := t.EvaluateOne(ctx, t.Fresh(), episodes, climb.Best())
	if err != nil || best.At.Diverged > 0 {
		return math.NaN(), err
	}
	return best.At.Mean[t.Aim.Goals[goal].Signal], nil
}
