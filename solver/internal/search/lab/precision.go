package lab

import (
	"context"
	"fmt"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
)

// CheckPrecision rolls a policy out in both precisions. Where they part it moves the search to
// float64, or warns if the user chose float32.
func (l *Lab) CheckPrecision(ctx context.Context, c Candidate, lanes int) error {
	if l.Compared || l.Backend.Info().Precision == engine.Float64 {
		return nil
	}
	f := l.family(c.Shape)
	gap, steps, err := rounding.Compare(ctx, l.Backend, f.Loop, engine.Task{Stream: l.Fresh(), Lanes: lanes, Params: l.params(c)})
	if l.pay(f, steps, 2*float64(steps)*f.effort[Evaluating]); gap == nil {
		return err
	}
	note := "the search moved to float64, since %v"
	if l.Compared, l.Precise, l.kernels = true, !l.Backend.Info().Chosen, nil; !l.Precise {
		note = "the search kept to float32 as asked, although %v; leave the precision unset for a better policy"
	}
	l.Notes = append(l.Notes, fmt.Sprintf(note, gap))
	return err
}

// RoundPorts makes every later estimate the worse of a policy's two forms, in float64.
func (l *Lab) RoundPorts() { l.Compared, l.Precise, l.RoundsPorts, l.kernels = true, true, true, nil }

// CheckPorts calls RoundPorts if a policy keeps a constraint clearly worse with float32 ports.
func (l *Lab) CheckPorts(ctx context.Context, aim goal.Aim, policies ...Candidate) error {
	if l.RoundsPorts || len(aim.Goals) == 1 || l.On().Info().Precision != engine.Float64 {
		return nil
	}
	stream := l.Fresh()
	exact, err := l.rollOut(ctx, Evaluating, stream, SomeLanes, policies)
	if err != nil {
		return err
	}
	coarse, err := l.rollOut(ctx, rounded, stream, SomeLanes, policies)
	for k := range coarse {
		before, after := aim.Values(exact[k].At), aim.Values(coarse[k].At)
		for i := 1; i < len(before); i++ {
			if aim.Breaks(exact[k].At, i, after[i]-min(before[i], 0)) {
				l.RoundPorts()
			}
		}
	}
	return err
}

// worseOf takes each constraint's value from the estimate that has it nearer to breaking.
func (l *Lab) worseOf(a, b goal.Estimate) goal.Estimate {
	for i, c := range l.Spec.Signals {
		if low, high := c.Range(); i > 0 && min(b.Mean[i]-low, high-b.Mean[i]) < min(a.Mean[i]-low, high-a.Mean[i]) {
			a.Mean[i], a.SD[i] = b.Mean[i], b.SD[i]
		}
	}
	a.Diverged = max(a.Diverged, b.Diverged)
	return a
}
