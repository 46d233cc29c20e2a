package auto

import (
	"context"
	"fmt"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
)

// checkPrecision rolls a policy out in both precisions. Where they part it moves the search to
// float64, or warns if the user chose float32.
func (s *search) checkPrecision(ctx context.Context, c Candidate) error {
	if s.Parted || s.backend.Info().Precision == engine.Float64 {
		return nil
	}
	task := engine.Task{Stream: s.fresh(), Lanes: probeLanes, Params: s.params(c)}
	gap, steps, err := rounding.Compare(ctx, s.backend, s.families[c.Family].Loop, task)
	s.Steps, s.Effort = s.Steps+steps, s.Effort+4*s.evaluationCost(c.Family, probeLanes)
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

// checkPorts sets Ported if a policy keeps some constraint clearly worse with float32 ports.
func (s *search) checkPorts(ctx context.Context, c Candidate) error {
	if s.Ported || len(s.goalsOf) == 1 || s.on().Info().Precision != engine.Float64 {
		return nil
	}
	stream, both := s.fresh(), [2]estimate{}
	for i, of := range []use{returning, rounded} {
		policies, err := s.rollOut(ctx, of, stream, firstLanes, []Candidate{c})
		if err != nil {
			return err
		}
		both[i] = policies[0].At
	}
	exact, coarse := s.goals(both[0]), s.goals(both[1])
	for i := 1; i < len(exact); i++ {
		s.Ported = s.Ported || coarse[i] < min(exact[i], 0)-s.stdErr(both[0], i)-s.Margins[s.goalsOf[i].signal]/4
	}
	return nil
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
