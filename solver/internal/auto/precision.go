package auto

import (
	"context"
	"fmt"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
)

// checkPrecision rolls a policy out in both precisions. Where they part it moves the search to
// float64, or warns if the user chose float32.
func (s *search) checkPrecision(ctx context.Context, c Candidate, lanes int) error {
	if s.Parted || s.backend.Info().Precision == engine.Float64 {
		return nil
	}
	task := engine.Task{Stream: s.fresh(), Lanes: lanes, Params: s.params(c)}
	gap, steps, err := rounding.Compare(ctx, s.backend, s.families[c.Family].Loop, task)
	s.Steps, s.Effort = s.Steps+steps, s.Effort+4*s.evaluationCost(c.Family, lanes)
	if gap == nil {
		return err
	}
	note := "the search moved to float64, since %v"
	if s.Parted, s.Precise = true, !s.backend.Info().Chosen; !s.Precise {
		note = "the search kept to float32 as asked, although %v; leave the precision unset for a better policy"
	}
	s.Notes = append(s.Notes, fmt.Sprintf(note, gap))
	return err
}

// checkPorts sets Ported if one of some policies keeps a constraint clearly worse with float32 ports.
func (s *search) checkPorts(ctx context.Context, policies ...Candidate) error {
	if s.Ported || len(s.goalsOf) == 1 || s.on().Info().Precision != engine.Float64 {
		return nil
	}
	stream := s.fresh()
	exact, err := s.rollOut(ctx, returning, stream, firstLanes, policies)
	if err != nil {
		return err
	}
	coarse, err := s.rollOut(ctx, rounded, stream, firstLanes, policies)
	for k := 0; k < len(policies) && err == nil; k++ {
		before, after := s.goals(exact[k].At), s.goals(coarse[k].At)
		for i := 1; i < len(before); i++ {
			s.Ported = s.Ported || after[i] < min(before[i], 0)-s.stdErr(exact[k].At, i)-s.Margins[s.goalsOf[i].signal]/4
		}
	}
	return err
}

// worseOf takes each constraint's value from the estimate that has it nearer to breaking.
func (s *search) worseOf(a, b estimate) estimate {
	for i, c := range s.spec.Signals {
		if low, high := c.Range(); i > 0 && min(b.Mean[i]-low, high-b.Mean[i]) < min(a.Mean[i]-low, high-a.Mean[i]) {
			a.Mean[i], a.SD[i] = b.Mean[i], b.SD[i]
		}
	}
	a.Diverged = max(a.Diverged, b.Diverged)
	return a
}
