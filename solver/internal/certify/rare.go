package certify

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// Every discrete draw is made from a uniform one, and its rare outcomes lie at that one's ends. So each end is
// tried on purpose, once in an episode, and what it changes is weighed by its chance.
const (
	// An end reaches as far in as a sample is expected to come so many times. It is tried as far out as finestEnd.
	expectedVisits, finestEnd = 5, 0x1p-53
	// The ends share half as many episodes as the sample has, within limits. One that seems to matter then gets closeLanes.
	fewestGlanced, mostGlanced, closeLanes = 64, 1 << 12, 1 << 14
	// A rare outcome that spoils the episode counts from this chance on.
	leastSpoiling = 1e-10
)

// rareCost is what outcomes that a sample missed add to a signal's mean, and the variance of that figure.
type rareCost struct{ mean, variance float64 }

// end is one end of a uniform draw, of the start's or else of a step's.
type end struct {
	draw          int
	upper, ofStep bool
}

// jumpsWith reports whether a program has a comparison or a rounding of some of its inputs.
func jumpsWith(p *lane.Program, input func(port, index int) bool) bool {
	reads := make([]bool, len(p.Code))
	for i, in := range p.Code {
		reads[i] = in.Op == lane.Input && input(int(in.Port), int(in.Index)) || slices.ContainsFunc(in.Operands(), func(arg lane.Ref) bool { return reads[arg] })
		if reads[i] && (in.Op == lane.Less || in.Op == lane.LessEq || in.Op == lane.Floor) {
			return true
		}
	}
	return false
}

// discreteEnds lists the ends of each sampler that makes a discrete draw, or whose noise the problem makes one of.
func discreteEnds(spec *model.Spec) (ends []end, err error) {
	for ofStep, sampler := range []model.Sampler{spec.Init, spec.Noise} {
		p, err := lower.Func(sampler.Func)
		if err != nil {
			return nil, err
		}
		noise := func(port, index int) bool {
			return ofStep == 1 && port == 2 || ofStep == 0 && port == 0 && index >= spec.StateSize
		}
		observed := func(port, index int) bool { return noise(2*port, index) } // it has no port for the action
		if jumpsWith(p, func(port, _ int) bool { return port == len(p.Ports)-2 }) || jumpsWith(spec.Laws, noise) || jumpsWith(spec.Scores, noise) || jumpsWith(spec.Inputs, observed) {
			for i := range 2 * sampler.Uniforms {
				ends = append(ends, end{i / 2, i%2 == 1, ofStep == 1})
			}
		}
	}
	return ends, nil
}

// atAnEnd is Returns with one draw replaced in each episode. Its params follow the policy's: an end's three fields, its
// reach, and the logarithm of the ratio between one lane's distance from it and the next one's.
func atAnEnd(loop *rollout.Loop) engine.Scan {
	plain := loop.Returns()
	scan := plain
	scan.Params += 5
	force := func(in engine.Inputs, id, now graph.Expr) engine.Inputs {
		p := graph.Read(in.Params).Skip(plain.Params)
		draw, upper, _, reach, pace := p.Take(1), p.Take(1), p.Take(1), p.Take(1), p.Take(1)
		if distance := id.Add(0.5).Mul(pace).Exp().Mul(reach); in.Uniforms.Size() > 0 {
			in.Uniforms = now.And(draw.Equal(graph.Count(in.Uniforms.Size()))).Select(upper.Select(graph.Of(1).Sub(distance), distance), in.Uniforms)
		}
		return in
	}
	scan.Start = func(in engine.Inputs) (graph.Expr, graph.Expr) {
		carry, steps := plain.Start(force(in, in.Index, in.Params.At(plain.Params+2).Not()))
		return graph.Concat(carry, in.Index), steps
	}
	scan.Step = func(in engine.Inputs) graph.Expr {
		id := in.Carry.At(-1)
		due := id.Mul(math.Phi).Mod(1).Mul(loop.Horizon).Floor()
		return graph.Concat(plain.Step(force(in, id, in.Params.At(plain.Params+2).And(due.Equal(in.Index)))), id)
	}
	return scan
}

// addRareOutcomes finds what the outcomes cost that are too rare for the sample to have met.
func (h *hearing) addRareOutcomes(ctx context.Context, t *tally) error {
	if !h.precise() || t.diverged > 0 || !slices.ContainsFunc(t.known, func(s support) bool { return !s.ends }) {
		return nil
	}
	ends, err := discreteEnds(h.Spec)
	if err != nil || len(ends) == 0 {
		return err
	}
	plain, err := h.load(ctx, h.Spec, (*rollout.Loop).Returns)
	if err != nil {
		return err
	}
	forced, err := h.load(ctx, h.Spec, atAnEnd)
	if err != nil {
		return err
	}
	for _, lanes := range []int{min(max(h.Episodes/2/len(ends), fewestGlanced), mostGlanced), closeLanes} {
		usual, err := h.run(ctx, plain, engine.Task{Stream: h.Stream, Lanes: lanes, Params: h.Law.Weights})
		if err != nil {
			return err
		}
		var matter []end
		for _, e := range ends {
			costs, spoiling, err := h.tryEnd(ctx, forced, e, usual.rows, t)
			if err != nil {
				return err
			}
			if spoiling > leastSpoiling || slices.ContainsFunc(costs, func(c rareCost) bool { return c.mean != 0 }) {
				matter = append(matter, e)
			}
			for i := 0; i < len(costs) && lanes == closeLanes; i++ {
				t.rare[i] = rareCost{t.rare[i].mean + costs[i].mean, t.rare[i].variance + costs[i].variance}
			}
			if lanes == closeLanes && spoiling > leastSpoiling {
				t.spoiling += spoiling
			}
		}
		if ends = matter; len(ends) == 0 {
			break
		}
	}
	return nil
}

// tryEnd gives an end's cost to each signal, or 0 where the sample has met as much, and its chance of spoiling an episode.
func (h *hearing) tryEnd(ctx context.Context, forced engine.Kernel, e end, usual []float64, t *tally) (costs []rareCost, spoiling float64, err error) {
	flag := map[bool]float64{true: 1}
	lanes, draws := len(usual)/h.width(), 1+flag[e.ofStep]*float64(h.Spec.Horizon-1)
	reach := min(expectedVisits/(draws*float64(h.Episodes)), 0.5)
	depth := math.Log(reach / finestEnd)
	pace := -depth / float64(lanes)
	tried, err := h.run(ctx, forced, engine.Task{Stream: h.Stream, Lanes: lanes, Params: append(slices.Clone(h.Law.Weights), float64(e.draw), flag[e.upper], flag[e.ofStep], reach, pace)})
	if err != nil {
		return nil, 0, err
	}
	costs = make([]rareCost, len(t.samples))
	for i := range costs {
		var weighed engine.Moments
		greatest, counted := 0.0, t.counted(i)
		for id := range lanes {
			before, after := usual[id*h.width():][:h.width()], tried.rows[id*h.width():][:h.width()]
			weight, change := draws*depth*reach*math.Exp((float64(id)+0.5)*pace), counted(after[i])-counted(before[i])
			if before[len(costs)]+after[len(costs)] > 0 {
				spoiling, change = spoiling+flag[i == 0 && before[len(costs)] == 0]*weight/float64(lanes), 0
			}
			weighed.Merge(engine.Moments{Count: 1, Mean: weight * change})
			greatest = max(greatest, math.Abs(change))
		}
		s := &t.samples[i]
		met, stdErr := max(s.above.extent(), s.below.extent()), math.Sqrt(s.squares)/s.count
		if w := t.worst[i]; w != nil {
			if w.tooFew() { // the end may outweigh the whole share, and nothing is certified anyway
				continue
			}
			met, stdErr = w.spread()
		}
		if !t.known[i].ends && greatest > 2*met && math.Abs(weighed.Mean) > measurableError*stdErr {
			costs[i] = rareCost{weighed.Mean, weighed.Variance() / weighed.Count}
		}
	}
	return costs, spoiling, nil
}
