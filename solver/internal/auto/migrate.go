package auto

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// FirstEdition is what is still of use in a checkpoint of the first release, whose search was another.
type FirstEdition struct {
	Iterations                int
	Steps                     int64
	Lanes                     int
	SignalScale, Bias, Margin []float64
	Population                [][]float64
	Explored                  []float64
	Placement                 []float64
	Climbs                    []struct {
		K, Penalty []float64
		At         struct {
			Mean, SD []float64
			Diverged bool
		}
	}
}

// leader is the climb whose policy that release showed: by merit if it keeps the constraints, and otherwise by violation.
func (old FirstEdition) leader(spec *model.Spec) int {
	orZero := func(values []float64, i int) float64 {
		return append(values[min(i, len(values)):len(values):len(values)], 0)[0]
	}
	return ranking(len(old.Climbs), func(k int) []float64 {
		c, merit, violation, keeps := old.Climbs[k], 0.0, 0.0, true
		for i, signal := range spec.Signals {
			goal := signal.Sign*(c.At.Mean[i]+orZero(old.Bias, i)-signal.Bound) - orZero(old.Margin, i)
			if i == 0 {
				merit = goal
				continue
			}
			merit, violation = merit+orZero(c.Penalty, i)*min(goal, 0), math.Hypot(violation, min(goal, 0)/old.SignalScale[i])
			keeps = keeps && goal >= -orZero(c.At.SD, i)/math.Sqrt(float64(old.Lanes))-1e-4*old.SignalScale[i]
		}
		return []float64{indicator(c.At.Diverged), violation * indicator(!keeps), -merit}
	})[0]
}

const earlierVersion = "this run was begun by an earlier version, whose search differed: it went on from the policy in its checkpoint"

// Migrate starts the search anew, with the checkpoint's policy as one of its starts and as one to fall back on.
func (a *Auto) Migrate(old FirstEdition) error {
	s := a.begin()
	s.Iterations, s.Steps, s.Placement = old.Iterations, old.Steps, old.Placement
	s.Notes = append(s.Notes, earlierVersion)
	c := Candidate{Family: a.ladder[0]}
	if old.Placement != nil {
		c.Family = a.top()
	}
	signals, weights := len(a.spec.Signals), a.families[c.Family].Network.Weights()
	fits := old.Placement == nil || len(old.Placement) == a.families[c.Family].PolicyParams()-weights
	var climbs []Candidate
	for _, climb := range old.Climbs {
		climbs = append(climbs, Candidate{c.Family, climb.K, estimate{climb.At.Mean, make([]float64, signals), 1, indicator(climb.At.Diverged)}})
		fits = fits && len(climb.K) == weights && len(climb.At.Mean) == signals && len(old.SignalScale) == signals
	}
	if !fits || slices.ContainsFunc(old.Population, func(k []float64) bool { return len(k) != weights }) {
		return fault.Input("the checkpoint is of another problem, or of other settings")
	}
	if len(climbs) > 0 {
		if s.Leader = climbs[old.leader(a.spec)]; old.Explored != nil && len(old.Population) > 0 {
			s.Leader.Weights = old.Population[0]
		}
		s.Inherited = s.Leader
	}
	a.saved = s.state
	return nil
}
