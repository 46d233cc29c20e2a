package auto

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

const (
	// retreatStreams is a block of engine.PurposeValues's streams.
	retreatStreams = 1 << 8
	// A retreat ends on a sample this many times the certificate's.
	retreatSample             = 8
	shortestRetreat, retreats = 1e-3, 14
)

func (s *search) watchBounds(e estimate) {
	for i, signal := range s.spec.Signals {
		switch {
		case e.Diverged:
		case e.Mean[i] == 0 && e.SD[i] == 0:
			s.Touched |= 1 << i
		case signal.Sign*(e.Mean[i]-signal.Bound) > 0:
			s.Crossed |= 1 << i
		}
	}
}

// isNever reports whether a constraint is such as max(x - 1, 0) ≤ 0, which holds only if no episode
// adds to it. It has no inside to aim at, and no slope once the stage's episodes keep it.
func (s *search) isNever(signal int) bool {
	return signal > 0 && s.spec.Signals[signal].Bound == 0 && (s.Touched&^s.Crossed)>>signal&1 == 1 && !s.spec.Deterministic()
}

// retreat steps away from the policies that break such constraints, until a sample larger than the
// certificate's has no episode that does.
func (s *search) retreat(ctx context.Context, c *climb, try int) error {
	var never []int
	for i := range s.spec.Signals {
		if s.isNever(i) {
			never = append(never, i)
		}
	}
	if len(never) == 0 || !s.keeps(c.At) {
		return nil
	}
	most := min(retreatSample*s.Episodes, s.budget.mostEpisodes())
	k, lanes := c.K, min(s.Episodes, most)
	var away weights
	for tried := 0; tried < retreats && s.leavesATry(float64(lanes+s.Lanes)*s.budget.horizon); {
		e, err := s.evaluateOne(ctx, s.stream(engine.PurposeValues, retreatStreams+try), lanes, k)
		if err != nil || e.Diverged {
			return err
		}
		if !slices.ContainsFunc(never, func(i int) bool { return e.Mean[i] != 0 }) {
			if lanes < most && s.leavesATry(float64(most+s.Lanes)*s.budget.horizon) {
				lanes = most
				continue
			}
			if tried > 0 {
				c.K = k
				c.At, err = s.evaluateOne(ctx, s.stream(engine.PurposeTrial, s.Stage), s.Lanes, k)
			}
			return err
		}
		if away == nil {
			if !s.leavesATry(s.iterationCost(c, s.Lanes)) {
				return nil
			}
			if away, err = s.wayOut(ctx, c, never); away == nil {
				return err
			}
		}
		k = floats.AddScaledTo(make([]float64, len(k)), c.K, shortestRetreat*float64(int(1)<<tried), away)
		tried++
	}
	return nil
}

// wayOut is a step of length 1 up those constraints' slopes, which spares the other active ones.
// It is nil if they show none.
func (s *search) wayOut(ctx context.Context, c *climb, never []int) (weights, error) {
	const width = firstRadius / 10
	b, err := s.span(ctx, c)
	if err != nil {
		return nil, err
	}
	around, err := s.try(ctx, b, stencil(len(b.axes), width))
	if err != nil || slices.ContainsFunc(around, diverged) {
		return nil, err
	}
	models, u := interpolate(s.goals(c.At), len(b.axes), width, around), make([]float64, len(b.axes))
	for _, i := range never {
		if steepness := floats.Norm(models[i].slope, 2); steepness > 0 {
			floats.AddScaled(u, 1/steepness, models[i].slope)
		}
	}
	var spared [][]float64
	for i := 1; i < len(models); i++ {
		if !s.isNever(i) && c.Lambda[i] > 0 && floats.Dot(u, models[i].slope) < 0 {
			spared = append(spared, models[i].slope)
		}
	}
	for _, normal := range orthonormal(spared, len(u)-1) {
		floats.AddScaled(u, -floats.Dot(u, normal), normal)
	}
	length := floats.Norm(u, 2)
	if !(length > 0) {
		return nil, nil
	}
	floats.Scale(1/length, u)
	away := b.point(u)
	floats.Sub(away, c.K)
	return away, nil
}
