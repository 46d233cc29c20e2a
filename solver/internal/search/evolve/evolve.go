// Package evolve is a random search around a linear policy, on fixed noise. It needs no gradient, so it
// leaves plateaus, and finds rewards that come only on arrival.
package evolve

import (
	"context"
	"encoding/gob"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/frame"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	offspring = 32
	// A try's first steps range over these sizes, in action units.
	shortestStep, longestStep = 0.01, 30
	smoothShare               = 0.1 // of a stand-in in a violation, which breaks ties on a plateau
	// A try ends when it has not gained this share for so many generations.
	tolerance, patience = 0.003, 15
)

func init() { gob.Register(&Search{}) }

// Search makes one try after another.
type Search struct {
	// Starts take turns.
	Starts []lab.Candidate
	Stream philox.Stream
	// Leader is the best policy of all tries, and Lead its rank.
	Leader lab.Candidate
	Lead   []float64

	// Origin is where this try began, and Record its best rank, which it has not bettered for Stale generations.
	Origin       lab.Candidate
	Frame        frame.Frame
	Evolution    optim.Evolution
	Record       []float64
	Tries, Stale int
}

// New searches around some policies of one shape.
func New(starts ...lab.Candidate) *Search {
	starts = vec.Each(starts, func(c lab.Candidate) lab.Candidate { return lab.Candidate{Shape: c.Shape, Weights: c.Weights} })
	return &Search{Starts: starts, Leader: starts[0]}
}

// Best implements search.Searcher.
func (s *Search) Best() lab.Candidate { return s.Leader }

// Advance implements search.Searcher.
func (s *Search) Advance(ctx context.Context, l *lab.Lab, aim goal.Aim, limit float64) (done bool, err error) {
	for err == nil && l.Effort+offspring*l.Cost(s.Leader.Shape, lab.Practising, lab.FewLanes) <= limit {
		switch {
		case s.Lead == nil:
			s.Stream = l.Fresh()
			_, _, err = s.rank(ctx, l, aim, s.Starts)
		case s.Tries == 0 || s.Stale > patience:
			err = s.beginTry(ctx, l, aim)
		default:
			err = s.breed(ctx, l, aim)
		}
	}
	return false, err
}

// rank orders some policies by how soon they blow up, by violation, by objective, and by its stand-in. It keeps the best.
func (s *Search) rank(ctx context.Context, l *lab.Lab, aim goal.Aim, policies []lab.Candidate) (order []int, ranks [][]float64, err error) {
	reports, err := l.Practise(ctx, s.Stream, lab.FewLanes, l.PlainDials(l.Spec.Horizon), policies...)
	if err != nil {
		return nil, nil, err
	}
	ranks = vec.Each(reports, func(r lab.Report) []float64 {
		values, smooth := aim.Values(goal.Estimate{Mean: r.Values}), aim.Values(goal.Estimate{Mean: r.Smooth})
		for i := 1; i < len(values); i++ {
			values[i] += smoothShare * min(smooth[i]-values[i], aim.Unit(i)) * vec.Indicator(values[i] < 0)
		}
		return []float64{r.Lost, aim.Violation(values), -values[0], -smooth[0]}
	})
	order = vec.Order(ranks)
	if first := order[0]; s.Lead == nil || vec.Compare(ranks[first], s.Lead) < 0 {
		s.Leader, s.Lead = policies[first], ranks[first]
	}
	return order, ranks, nil
}

// beginTry takes steps of many sizes from the start, and goes on from the best.
func (s *Search) beginTry(ctx context.Context, l *lab.Lab, aim goal.Aim) (err error) {
	start, sampling := s.Starts[s.Tries%len(s.Starts)], l.Near()
	around := start
	if s.Tries%3 > 0 && s.Lead[0] == 0 { // a start may stay far from the states that a good policy sees
		around = s.Leader
	} else {
		sampling.Length = l.Calm
	}
	if s.Frame, err = l.FrameAround(ctx, around, sampling); err != nil {
		return err
	}
	weights, policies, sizes := len(start.Weights), make([]lab.Candidate, offspring), make([]float64, offspring)
	floats.LogSpan(sizes, shortestStep, longestStep)
	for i, size := range sizes {
		z := l.Normals(weights)
		policies[i] = lab.Candidate{Shape: start.Shape, Weights: vec.Moved(start.Weights, size/floats.Norm(z, 2), s.Frame.Weights(z))}
	}
	order, ranks, err := s.rank(ctx, l, aim, policies)
	if err != nil {
		return err
	}
	s.Origin, s.Record, s.Stale, s.Tries = policies[order[0]], ranks[order[0]], 0, s.Tries+1
	s.Evolution = optim.NewEvolution(weights, max(sizes[order[0]], float64(s.Tries)/10)/math.Sqrt(float64(weights)))
	return nil
}

func (s *Search) breed(ctx context.Context, l *lab.Lab, aim goal.Aim) error {
	normals, policies := make([][]float64, offspring), make([]lab.Candidate, offspring)
	for i := range policies {
		normals[i] = l.Normals(len(s.Origin.Weights))
		policies[i] = lab.Candidate{Shape: s.Origin.Shape, Weights: vec.Moved(s.Origin.Weights, 1, s.Frame.Weights(s.Evolution.Offspring(normals[i])))}
	}
	order, ranks, err := s.rank(ctx, l, aim, policies)
	if err != nil {
		return err
	}
	first := ranks[order[0]]
	if slices.Equal(first, ranks[order[offspring/2]]) { // a plateau
		s.Evolution.Size *= 2
	} else {
		s.Evolution = s.Evolution.Next(vec.Pick(normals, order))
	}
	s.Stale++
	for i, value := range first {
		if value < s.Record[i]-tolerance*math.Abs(s.Record[i]) {
			s.Record, s.Stale = first, 0
		}
		if value != s.Record[i] {
			break
		}
	}
	if s.Evolution.Size > longestStep*longestStep { // every action is at a bound, and only the scale still grows
		s.Stale = patience + 1
	}
	return nil
}
