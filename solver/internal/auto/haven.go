package auto

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// havens are policies that kept every constraint, so that a search which has seen one never ends
// far outside them.
type havens struct {
	Safest, Latest weights
	Room           float64 // the safest one's least slack, in its constraint's scale
}

func (s *search) remember(k weights, at estimate) {
	if at.Diverged || s.Only > 0 || len(s.spec.Constraints()) == 0 {
		return
	}
	room := math.MaxFloat64
	for i, goal := range s.goals(at)[1:] {
		room = min(room, goal/s.SignalScale[i+1])
	}
	if room >= 0 {
		s.Havens.Latest = k
	}
	if room >= s.Havens.Room {
		s.Havens.Safest, s.Havens.Room = k, room
	}
}

// shelter moves a climb that breaks a constraint to the best policy, on the way to a haven, that keeps them all.
func (s *search) shelter(ctx context.Context, c *climb) error {
	shares := []float64{1. / 64, 1. / 16, 1. / 8, 1. / 4, 1. / 2, 3. / 4, 1}
	cost := float64(2*len(shares)*s.Lanes) * s.budget.horizon
	if s.keeps(c.At) || s.Havens.Latest == nil || !s.leavesATry(cost) {
		return nil
	}
	var policies []weights
	for _, haven := range []weights{s.Havens.Latest, s.Havens.Safest} {
		way := floats.SubTo(make([]float64, len(haven)), haven, c.K)
		for _, share := range shares {
			policies = append(policies, floats.AddScaledTo(make([]float64, len(way)), c.K, share, way))
		}
	}
	estimates, err := s.evaluate(ctx, s.plant(), s.stream(engine.PurposeTrial, s.Stage), s.Lanes, policies...)
	best := math.Inf(-1)
	for i, e := range estimates {
		if goals := s.goals(e); !e.Diverged && slices.Min(goals[1:]) >= 0 && goals[0] > best {
			best, c.K, c.At, c.History = goals[0], policies[i], e, nil
		}
	}
	return err
}
