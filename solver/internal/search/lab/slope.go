package lab

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// steepest is the slope, in worths of the objective for a unit step, past which the objective's whole worth lies within float32's rounding of the weights.
const steepest = 1e7

// Explodes reports whether the true derivative of the objective is of no use near a policy, as where contacts make the plant chaotic.
func (l *Lab) Explodes(ctx context.Context, c Candidate, worth float64) (bool, error) {
	const noise = 0.15
	sampling := l.Near()
	sampling.Lanes = FewLanes
	f, err := l.FrameAround(ctx, c, sampling)
	if err != nil {
		return false, err
	}
	d := l.PlainDials(l.Spec.Horizon)
	d.Prices, d.White, d.Spread, d.Caps = vec.One(1/worth), vec.Scaled(noise, l.OutputUnits(c.Shape)), f.Spread, slices.Repeat([]float64{vec.Huge}, EpisodeParts)
	reports, err := l.Differentiate(ctx, FewLanes, c, d)
	// A plant that runs away is steep too, and descents cope with that.
	return err == nil && reports[0].Sound() && reports[0].Spreads[0] < 10*worth && floats.Norm(f.Gradient(reports[0].Gradient), 2) > steepest, err
}
