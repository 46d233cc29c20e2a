package grid

import (
	"math"
	"slices"
)

// Figure is the best possible value of the objective, in the user's sign.
type Figure struct {
	Value, Error float64
	// Seen holds if the policy observes all that the grid's policy does, and Tossed if a binding budget may take a coin toss to meet.
	Seen, Tossed bool
}

// offset is what the strict simulation was seen to add to the Lagrangian.
func (s *solver) offset() float64 {
	zeros := make([]float64, len(s.lab.Spec.Signals))
	return s.cutAt(s.lab.Offset(zeros)).at(s.prices) - s.cutAt(zeros).at(s.prices)
}

// lead is by how much a grid's policy beats the known one at the grid's prices, with the standard error of the latter's estimate.
func (s *solver) lead(e estimate) (lead, stdErr float64) {
	for i, price := range e.pricing {
		stdErr += math.Abs(price) * s.known.SD[i] / math.Sqrt(float64(s.known.Lanes))
	}
	return e.best + s.offset() - s.cutAt(s.known.Mean).at(s.prices), stdErr
}

// bearsOut holds if a grid that gives no figure of its own agrees with an earlier one.
func (s *solver) bearsOut(e estimate, earlier *Figure) bool {
	return earlier != nil && !e.confined && math.Abs(s.Signals[0].Sign*(e.best+s.offset())-earlier.Value) <= earlier.Error
}

// figure is nil unless two grids agree, the box holds the finer one's policy, and no known policy does better.
func (s *solver) figure(coarse, fine estimate) *Figure {
	lead, stdErr := s.lead(fine)
	change := math.Abs(fine.best - coarse.best)
	if fine.level.count >= 2*coarse.level.count-1 { // a policy's loss falls with the square of the spacing
		change /= 2
	}
	doubt := change + fine.doubt() + fine.startError + math.Abs(s.offset()) + leastError*s.scale
	if coarse.solution == nil || fine.confined || !(doubt <= rough*s.scale) || !(lead+3*stdErr+doubt >= 0) {
		return nil
	}
	return &Figure{Value: s.Signals[0].Sign * (fine.best + s.offset()), Error: doubt, Seen: s.inSight, Tossed: !s.varied && slices.ContainsFunc(s.prices, isPositive)}
}

func isPositive(price float64) bool { return price > 0 }
