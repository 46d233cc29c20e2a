package auto

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

// exploration is a random search around one policy, on fixed noise. It needs no gradient, so it
// leaves plateaus, and finds rewards that come only on arrival.
type exploration struct {
	Stream    philox.Stream
	Origin    Candidate
	Frame     frame
	Evolution optim.Evolution
	// Best is the best policy of all tries, and Record the best rank of this one.
	Best         Candidate
	BestRank     []float64
	Record       []float64
	Tries, Stale int
}

// rank orders explored policies, least first: by how soon they blow up, by violation, and by objective.
func (s *search) rank(r practiceReport) []float64 {
	goals := s.goals(estimate{Mean: r.values})
	for i, smooth := range s.goals(estimate{Mean: r.smooth}) {
		if i == 0 || goals[i] < 0 {
			goals[i] += smoothShare * (min(smooth, goals[i]+s.unit(i)*indicator(i > 0)+blownUp*indicator(i == 0)) - goals[i])
		}
	}
	return []float64{r.lost, s.violation(goals), -goals[0]}
}

// tryOut ranks policies on the exploration's noise, and keeps the best.
func (s *search) tryOut(ctx context.Context, x *exploration, policies []Candidate) (order []int, ranks [][]float64, err error) {
	reports, err := s.practise(ctx, x.Stream, probeLanes, s.plainDials(s.spec.Horizon), policies...)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range reports {
		ranks = append(ranks, s.rank(r))
	}
	order = ranking(len(ranks), func(i int) []float64 { return ranks[i] })
	if first := order[0]; x.BestRank == nil || precedes(ranks[first], x.BestRank) {
		x.Best, x.BestRank = policies[first], ranks[first]
		x.Best.At = estimate{reports[first].values, reports[first].spreads, probeLanes, indicator(!reports[first].sound())}
	}
	return order, ranks, nil
}

// explore is one generation, or the start of a try.
func (s *search) explore(ctx context.Context) (done bool, err error) {
	f, x := s.plan[s.Stage].family, s.Exploration
	if x.Tries == 0 {
		if err := s.enterFamily(ctx, f); err != nil {
			return false, err
		}
		x.Stream = s.fresh()
		order, _, err := s.tryOut(ctx, &x, s.Starts)
		if err != nil {
			return false, err
		}
		s.Starts = pick(s.Starts, order)
	}
	if x.Tries == 0 || x.Stale > staleGenerations {
		err = s.beginTry(ctx, &x)
	} else {
		err = s.breed(ctx, &x)
	}
	s.Exploration, s.Leader = x, x.Best
	settled := x.Stale > staleGenerations && x.Tries >= 2 && x.BestRank[0] == 0 && x.BestRank[1] == 0 && !s.rugged()
	if done = settled || s.left() < offspring*s.cost(f, practising, s.distinct(probeLanes), s.spec.Horizon); done {
		s.Starts, s.Known, s.Exploration = []Candidate{x.Best, s.Starts[0]}, append(s.Known, x.Best), exploration{}
	}
	return done, err
}

func pick[T any](items []T, order []int) (picked []T) {
	for _, i := range order {
		picked = append(picked, items[i])
	}
	return picked
}

// rugged reports whether values jump and no noise smooths them. Local optima then abound, and no effort goes to large samples.
func (a *Auto) rugged() bool { return a.jumps() && a.spec.Deterministic() }

// beginTry takes steps of many sizes from the next start, and goes on from the best.
func (s *search) beginTry(ctx context.Context, x *exploration) (err error) {
	start, o := s.Starts[x.Tries%min(len(s.Starts), 2)], s.near(probeNoise)
	around := start
	if x.Tries%3 > 0 && x.BestRank[0] == 0 { // a start may stay far from the states that a good policy sees
		around = x.Best
	}
	if x.BestRank[0] > 0 || slices.Equal(around.Weights, s.Rest.Weights) {
		o.length = s.Calm
	}
	if x.Frame, err = s.frameAround(ctx, around, o); err != nil {
		return err
	}
	policies, sizes := make([]Candidate, offspring), make([]float64, offspring)
	for i := range policies {
		z := s.normals(len(start.Weights))
		sizes[i] = shortestProbe * math.Pow(longestProbe/shortestProbe, float64(i)/offspring)
		policies[i] = Candidate{Family: start.Family, Weights: moved(start.Weights, sizes[i]/floats.Norm(z, 2), x.Frame.weights(z))}
	}
	order, ranks, err := s.tryOut(ctx, x, policies)
	if err != nil {
		return err
	}
	x.Origin, x.Record, x.Stale = policies[order[0]], ranks[order[0]], 0
	x.Tries++
	x.Evolution = optim.NewEvolution(len(start.Weights), max(sizes[order[0]], float64(x.Tries)*firstRadius)/math.Sqrt(float64(len(start.Weights))))
	return nil
}

func (s *search) breed(ctx context.Context, x *exploration) error {
	normals, policies := make([][]float64, offspring), make([]Candidate, offspring)
	for i := range policies {
		normals[i] = s.normals(len(x.Origin.Weights))
		policies[i] = Candidate{Family: x.Origin.Family, Weights: moved(x.Origin.Weights, 1, x.Frame.weights(x.Evolution.Offspring(normals[i])))}
	}
	order, ranks, err := s.tryOut(ctx, x, policies)
	if err != nil {
		return err
	}
	first := ranks[order[0]]
	if slices.Equal(first, ranks[order[offspring/2]]) { // a plateau
		x.Evolution.Size *= 2
	} else {
		x.Evolution = x.Evolution.Next(pick(normals, order))
	}
	x.Stale++
	for i, value := range first {
		if value < x.Record[i]-exploreTolerance*math.Abs(x.Record[i]) {
			x.Record, x.Stale = first, 0
		}
		if value != x.Record[i] {
			break
		}
	}
	if x.Evolution.Size > longestProbe*longestProbe { // every action is at a bound, and only the scale still grows
		x.Stale = staleGenerations + 1
	}
	return nil
}

// enterFamily carries the starts up the ladder, and places the features that need it on the leader's states.
func (s *search) enterFamily(ctx context.Context, f int) error {
	if s.Leader.Family == f {
		return nil
	}
	if basis := s.families[f].basis; basis.PlacementSize() > 0 && s.Placement == nil {
		visits, err := s.visit(ctx, s.Leader, s.near(probeNoise))
		if err != nil {
			return err
		}
		var seen [][]float64
		for _, v := range visits {
			seen = append(seen, v.obs)
		}
		s.Placement = basis.Place(seen)
	}
	s.Leader, s.Rest = s.lift(s.Leader, f), s.lift(s.Rest, f)
	if s.Rigour.Restarts > 0 && s.Inherited.Weights != nil && s.Inherited.Family == f {
		var err error
		if s.Leader, err = s.evaluateOne(ctx, s.fresh(), firstLanes, s.Inherited); err != nil {
			return err
		}
	}
	s.Starts = []Candidate{s.Leader, s.Rest}
	return nil
}
