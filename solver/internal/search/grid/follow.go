package grid

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

const (
	// A grid's policy runs for so many episodes, which take fewestSteps or more in all.
	fewestEpisodes, mostEpisodes, fewestSteps = 32, 1024, 512
	// A grid's policy is checked with a rule of this many nodes, or the next finer than its own if that has more.
	checkNodes = 64
)

// shortfall is how much more a grid's policy is worth on the true plant than its tables say, by cause.
type shortfall struct {
	mesh, actions, noise float64
	stdErr               float64 // of their sum
	effort               float64 // of measuring them
	// ridges is how much more a search along them may find, and outside has what probes found of each action.
	ridges  float64
	outside []span
}

func (s shortfall) sum() float64 { return s.mesh + s.actions + s.noise }

// follow runs a solution's policy on the true plant. Its value is the tables' at the start, plus the amounts by which
// each step's expected outcome beats the tables. Those are small, so a few episodes measure it well. It also returns the states.
func (s *solver) follow(ctx context.Context, v *solution, episodes int) (short shortfall, visited []float64, err error) {
	s.pricing, short.effort = v.pricing, -s.lab.Effort
	fineness := min(max(finestWithin(s.draws, checkNodes), s.level.fineness+1), finenesses-1)
	var finer []rule
	for shift := 1; shift <= shifts && (shift == 1 || sizeOf(s.draws, fineness) > sizeOf(s.draws, 0)); shift++ {
		finer = append(finer, ruleOf(s.draws, fineness, shift))
	}
	states, sums := s.randomStarts(episodes), make([]float64, episodes)
	short.outside = slices.Repeat([]span{everywhere}, s.ActionSize)
	_, complete := s.scanCounts(s.level.care)
	steps, unchecked := 1+s.stepsWorth(s.Horizon-1), 0.0 // discounted, in all and since ridges were last sought
	for t := range s.Horizon {
		// Later steps count for less, so fewer episodes take them.
		discount := math.Pow(s.discount, float64(t))
		live := min(episodes, max(int(math.Ceil(float64(episodes)*math.Sqrt(discount*s.lateness()))), 2))
		states = states[:live*s.size]
		visited = append(visited, states...)
		table, extra := s.tableAt(v, t)
		next, nextExtra := s.tableAt(v, t+1)
		usual, err := s.decide(ctx, t, states, next, s.level.care)
		if err != nil {
			return short, nil, err
		}
		careful := usual
		if !complete {
			if careful, err = s.decide(ctx, t, states, next, s.level.care+1); err != nil {
				return short, nil, err
			}
		}
		if err := s.probe(ctx, t, careful, next, precise*s.scale/steps/discount, short.outside); err != nil {
			return short, nil, err
		}
		if unchecked += discount; !complete && s.ActionSize > 1 && (unchecked >= steps/ridgeSteps || t == s.Horizon-1) {
			gain, err := s.ridgeGain(ctx, t, careful, next, leastError*s.scale/steps/discount)
			if err != nil {
				return short, nil, err
			}
			short.ridges, unchecked = short.ridges+ridgeDoubt*unchecked*gain, 0
		}
		points := careful.points(nil, careful.actions)
		truer, err := s.worth(ctx, t, points, next, finer...)
		if err != nil {
			return short, nil, err
		}
		for i, share := 0, discount/float64(live); i < live; i++ {
			tabled := s.mesh.at(table, states[i*s.size:]) + extra - s.discount*nextExtra
			short.mesh += share * (usual.values[i] - tabled)
			short.actions += share * (careful.values[i] - usual.values[i])
			short.noise += share * (truer[i] - careful.values[i])
			sums[i] += share * (truer[i] - tabled)
		}
		if !optim.Finite(sums) {
			return shortfall{mesh: math.NaN()}, visited, nil
		}
		if states, err = s.advance(ctx, t, points); err != nil {
			return short, nil, err
		}
	}
	if short.effort += s.lab.Effort; episodes > 1 {
		short.stdErr = stat.StdDev(sums, nil) * math.Sqrt(float64(episodes))
	}
	return short, visited, nil
}

// lateness is 1 if every signal is discounted, and otherwise undoes the discount to the end.
func (p *plant) lateness() float64 {
	if p.discounted {
		return 1
	}
	return math.Pow(p.discount, -float64(p.Horizon))
}
