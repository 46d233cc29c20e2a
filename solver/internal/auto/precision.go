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
