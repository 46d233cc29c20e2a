package auto

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/fault"
)

// FirstEdition is what is still of use in a checkpoint of the first release, whose search was another.
type FirstEdition struct {
	Iterations  int
	Steps       int64
	SignalScale []float64
	Population  [][]float64
	Explored    []float64
	Placement   []float64
	Climbs      []struct {
		K  []float64
		At struct {
			Mean     []float64
			Diverged bool
		}
	}
}

// Migrate starts the search anew, with the checkpoint's policy as one of its starts and as one to fall back on.
func (a *Auto) Migrate(old FirstEdition) error {
	s := a.begin()
	s.Iterations, s.Steps, s.Placement = old.Iterations, old.Steps, old.Placement
	s.Notes = append(s.Notes, "this run was begun by an earlier version, whose search differed: it went on from the policy in its checkpoint")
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
		s.SignalUnits, s.Worth = old.SignalScale, 1
		if s.Leader = best(climbs, s.strictly); old.Explored != nil && len(old.Population) > 0 {
			s.Leader.Weights = old.Population[0]
		}
		s.Inherited = s.Leader
	}
	a.saved = s.state
	return nil
}
