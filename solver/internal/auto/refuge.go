package auto

import (
	"context"
	"slices"

	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

// mostRefuges is how many known policies are screened.
const mostRefuges = 4

// refugeShares are how far towards a refuge a policy may go, the least first.
var refugeShares = []float64{1.0 / 64, 1.0 / 32, 1.0 / 16, 1.0 / 8, 1.0 / 4, 1.0 / 2, 3.0 / 4}

// takeRefuge is for a search whose own simulation cannot show why its policy fails. It screens known policies as a
// verdict does, and moves the climb towards the best one that passes: one share further than it takes, for a margin.
func (s *search) takeRefuge(ctx context.Context) (found bool, err error) {
	if s.pressedForTime() {
		return false, nil
	}
	known, err := s.reviewKnown(ctx, s.reviewLanes())
	if err != nil {
		return false, err
	}
	known = slices.DeleteFunc(known[:len(known)-1], func(c Candidate) bool { return !s.clears(c.At) })
	// The better policies have learnt the same flaw, so the last to be screened are the most timid.
	slices.SortStableFunc(known, func(a, b Candidate) int { return slices.Compare(s.strictly(a.At), s.strictly(b.At)) })
	if len(known) > mostRefuges {
		known = slices.Delete(known, mostRefuges/2, len(known)-mostRefuges/2)
	}
	first, err := s.firstToPass(ctx, known)
	if first < 0 || err != nil {
		return false, err
	}
	refuge := known[first]
	if c := s.Climb.Candidate; s.lifts(refuge.Family, c.Family) {
		way := blends(c, s.lift(refuge, c.Family), refugeShares)
		if first, err = s.firstToPass(ctx, way[:len(way)-1]); err != nil {
			return false, err
		}
		if first >= 0 {
			refuge = way[first+1]
		}
	}
	return true, s.switchTo(ctx, refuge)
}

// blends lists the policies at some shares of the way from one to another of its family.
func blends(from, to Candidate, shares []float64) (list []Candidate) {
	way := moved(to.Weights, -1, from.Weights)
	for _, share := range shares {
		list = append(list, Candidate{Family: from.Family, Weights: moved(from.Weights, share, way)})
	}
	return list
}

// firstToPass judges on half a certificate's episodes, of the search's own noise, so that it spends none of the risk.
// It gives −1 if none passes.
func (s *search) firstToPass(ctx context.Context, policies []Candidate) (int, error) {
	for i, c := range policies {
		l, err := s.law(c)
		if err != nil {
			return -1, err
		}
		verdict, err := certify.Judge(ctx, s.backend, s.problem, l, s.fresh(), (s.Episodes+1)/2, certify.Risk*slices.Min(riskShares[:]))
		if err != nil {
			return -1, err
		}
		if s.Steps += verdict.Steps; verdict.Status == certify.Feasible {
			return i, nil
		}
	}
	return -1, nil
}
