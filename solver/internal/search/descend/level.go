package descend

import (
	"context"

	"github.com/dpgpd/dpgpd/internal/compiler/update"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// A level moves by these shares of the episodes' distance from it, at first and at last, for each time that the share past it is too large.
	firstLevelStep, lastLevelStep = 0.03, 0.005
	// A level is measured on so many of the worst episodes. An update sees at least worstPerUpdate of them, or takes mostLanes.
	worstMeasured, worstPerUpdate, mostLanes = 32, 3, 1024
)

// fewestLanes is the batch of an update.
func fewestLanes(l *lab.Lab) int {
	return max(lab.FewLanes, l.Distinct(lab.RoundLanes(min(worstPerUpdate/model.LeastShare(l.Spec.Signals), mostLanes))))
}

// setLevels puts each level at the quantile of episodes like those that a schedule starts with. The rule then only has to follow it.
func (d *Descent) setLevels(ctx context.Context, l *lab.Lab, r *rule, memory, schedule []float64) error {
	if r.Tails.Len == 0 {
		return nil
	}
	dials := l.PlainDials(int(schedule[0]))
	dials.White = vec.Scaled(schedule[1], l.OutputUnits(d.Shape))
	levels, err := l.Levels(ctx, l.Fresh(), lab.RoundLanes(worstMeasured/model.LeastShare(l.Spec.Signals)), dials, lab.Candidate{Shape: d.Shape, Weights: r.weights.In(memory)})
	copy(part(r.Params, r.Dials.Levels).In(memory), levels)
	for i, signal := range lab.Tails(l.Spec) {
		r.tailSigns.In(memory)[i] = l.Spec.Signals[signal].Sign
	}
	return err
}

// followLevels moves each level towards where its share of the episodes is past it (Robbins and Monro).
func (r *rule) followLevels(b *update.Builder) {
	levels, tails := part(b.Params, r.Dials.Levels), part(b.Means, r.Tails)
	b.Map(func(c *update.Columnwise) {
		excess, distance := c.Each(tails.Part(0, 1, levels.Len())).Sub(1), c.Each(tails.Part(levels.Len(), 1, levels.Len()))
		move := excess.Mul(c.Scalar(r.now.levelStep)).Min(1).Mul(distance).Mul(c.Each(r.tailSigns))
		c.Set(levels, c.Each(levels).Sub(move.Abs().Less(vec.Huge).Select(move, 0)))
	})
}
