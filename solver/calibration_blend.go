package solver

import (
	"bytes"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/gap"
)

// blendingRounds are the last ones. The first of them makes a blend that the second measures and corrects.
const blendingRounds = 2

// reading is a policy's values on the simulator: the objective, so that more is better, and then the constraints.
type reading struct {
	law    *feedback.Law
	values []float64
}

func (k *calibrator) note(v *certify.Verdict) {
	r := reading{law: feedback.Of(k.trained.Policy)}
	for _, e := range v.Signals {
		r.values = append(r.values, e.Mean)
	}
	if r.values[0] *= k.spec.Signals[0].Sign; v.Diverged == 0 {
		k.readings = append(k.readings, r)
	}
}

// blend finds a policy between the last and an earlier one, and is nil unless those measured lie on both sides of the aims.
// It lands more surely than a further training, which may drift in ways that the model is blind to.
func (k *calibrator) blend(v *certify.Verdict, round int) *policy.Policy {
	if round < len(roundShares)-blendingRounds || v.Diverged > 0 {
		return nil
	}
	var aims []gap.Aim
	for i := range k.gaps {
		least, most := k.gaps[i].Range()
		margin := k.margin(v, i)
		aims = append(aims, gap.Aim{Least: least + margin, Most: most - margin})
	}
	if !slices.ContainsFunc(k.readings, func(r reading) bool { return !gap.Holds(aims, r.values[1:]) }) {
		return nil
	}
	var blended *policy.Policy
	last, best := k.readings[len(k.readings)-1], math.Inf(-1)
	for _, other := range k.readings {
		if share, objective := gap.Blend(aims, last.values, other.values, round == len(roundShares)-1); objective > best && differOnlyInWeights(last.law, other.law) {
			law := *last.law
			law.Weights = floats.ScaleTo(make([]float64, len(law.Weights)), 1-share, law.Weights)
			floats.AddScaled(law.Weights, share, other.law.Weights)
			blended, best = feedback.Wrap[policy.Policy](&law), objective
		}
	}
	return blended
}

// adopt goes on from a blend as if it had been trained. Only a further round reads its values on the model.
func (k *calibrator) adopt(ctx context.Context, blended *policy.Policy, last bool) error {
	next := *k.trained
	next.Policy, k.trained = blended, &next
	if last {
		return nil
	}
	onModel, err := Evaluate(ctx, model.Wrap[envs.Problem](k.moved), k.on, blended, Settings{Seed: k.settings.Seed})
	if err != nil {
		return err
	}
	next.Objective, next.Constraints = onModel.Objective, slices.Clone(next.Constraints)
	for i, c := range onModel.Constraints {
		next.Constraints[i].Mean = c.Mean
	}
	return nil
}

func differOnlyInWeights(a, b *feedback.Law) bool {
	return slices.Equal(a.Hidden, b.Hidden) && a.Memory == b.Memory && slices.Equal(a.States, b.States) &&
		bytes.Equal(a.Features.AppendKey(nil), b.Features.AppendKey(nil))
}
