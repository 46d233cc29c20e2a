package grid

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/frame"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// teachingShare of the effort is kept for the network, which takes no more than mostTeaching.
	teachingShare, mostTeaching = 0.3, 2.5 * lab.Second
	// In each lesson, the grid labels up to so many states that the network visits, and the network is fitted to all so far.
	lessons, lessonVisits = 6, 1 << 15
	firstRate             = 0.015
)

// aims has, by lesson, how many margins inside its budgets the network is aimed from then on. It goes far inside first, to
// leave a refuge: slopes say little about a policy that jumps, so the certificate may find no way in by itself.
var aims = map[int]float64{2: 3, 4: 1}

// teach fits a network to a solution's policy. Its first states are those of another policy. Where a budget binds,
// earlier networks that are surely inside follow it, and there must be one.
func (s *solver) teach(ctx context.Context, v *solution, visitor lab.Candidate, shape lab.Shape) (pupils []lab.Candidate, err error) {
	if s.pricing = v.pricing; !visitor.Shape.Within(shape) {
		return nil, errBeyond
	}
	pupil, binds := s.lab.Lift(visitor, shape), slices.ContainsFunc(s.prices, isPositive)
	var examples, step []float64
	var all []visit
	var f frame.Frame
	for lesson := range lessons {
		share := func() float64 { return (s.limit - s.lab.Effort) / float64(lessons-lesson) }
		each := float64(s.Horizon/3+1)*s.lab.StepEffort(shape) + s.decisionEffort(s.mesh, s.level)
		visits, err := s.visits(ctx, pupil, int(min(max(share()/each/3, lab.SomeLanes), lessonVisits)))
		if err != nil {
			return nil, err
		}
		if all = append(all, visits...); binds && aims[lesson] > 0 {
			if inside, err := s.aim(ctx, v, pupil, aims[lesson], share()/3); err != nil {
				return nil, err
			} else if inside {
				pupils = append(pupils, pupil)
			}
			visits, examples = some(all, 1, 2*len(visits)), nil // the old labels no longer hold
		}
		if examples, err = s.label(ctx, v, visits, examples); err != nil {
			return nil, err
		}
		if lesson == 0 {
			f = s.lab.Frame(shape, vec.Each(visits, func(v visit) frame.Visit { return frame.Visit{X: v.state, Features: v.features} }))
			step = randomLayers(f.Network, s.lab.Normals(f.Network.Weights()))
		}
		if err := s.fit(ctx, f, examples, step, firstRate*(1-float64(lesson)/lessons), share()); err != nil {
			return nil, err
		}
		pupil = lab.Candidate{Shape: shape, Weights: f.Weights(step)}
	}
	if binds && pupils == nil {
		return nil, errBeyond
	}
	return slices.Insert(pupils, 0, pupil), nil
}

// aim moves the prices by what the network itself uses of its budgets, which the grid's tables know only roughly, so that it
// clears them by so many margins. It reports whether the network already clears them by enough for a certificate, whose
// own margins will be smaller.
func (s *solver) aim(ctx context.Context, v *solution, pupil lab.Candidate, margins, effort float64) (inside bool, err error) {
	if pupil, err = s.lab.EvaluateOne(ctx, s.lab.Fresh(), s.lab.Affordable(pupil.Shape, effort), pupil); err != nil || !optim.Finite(pupil.At.Mean) {
		return false, err
	}
	c, amounts := s.cutAt(pupil.At.Mean), vec.Scaled(margins, s.margins)
	for i, amount := range amounts { // ending outside costs far more than ending inside, so it goes only half of the way out
		amounts[i] = max(amount, (amount+c[i+1])/2)
	}
	s.prices = s.clearing(c, amounts)
	s.pricing = s.pricingOf(s.prices)
	v.reprice(s.pricing)
	return floats.Min(vec.Moved(c[1:], -2.0/3, s.margins)) >= 0, nil
}

// label appends an example for each visit: its features, its weight, and the least and the most that each output should be.
// Any output past a limit serves for an action on it. A state counts for more where more hangs on its action.
func (s *solver) label(ctx context.Context, v *solution, visits []visit, examples []float64) ([]float64, error) {
	slices.SortStableFunc(visits, func(a, b visit) int { return a.t - b.t })
	for len(visits) > 0 {
		t, count := visits[0].t, 0
		var states []float64
		for ; count < len(visits) && visits[count].t == t; count++ {
			states = append(states, visits[count].state...)
		}
		next, _ := s.tableAt(v, t+1)
		d, err := s.decide(ctx, t, states, next, s.level.care)
		if err != nil {
			return nil, err
		}
		points := d.points(nil, d.actions)
		for i, visit := range visits[:count] {
			weight := math.Sqrt((d.values[i]-d.worst[i])*math.Pow(s.discount, float64(t))/s.scale + 1e-5)
			if !(weight < vec.Huge) {
				continue
			}
			examples = append(append(examples, visit.features...), weight)
			for j, base := range visit.base {
				action, element := points[i*s.pointSize()+s.size+j]-base, i*s.ActionSize+j
				wanted := span{action, action}
				if d.actions[element] <= d.limits[element].low {
					wanted.low = -vec.Huge
				}
				if d.actions[element] >= d.limits[element].high {
					wanted.high = vec.Huge
				}
				examples = append(examples, wanted.low, wanted.high)
			}
		}
		visits = visits[count:]
	}
	return examples, nil
}
