package certify

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

const (
	// quarters split an episode, to see how a state's peak grows.
	quarters = 4
	// nearlyAlways is the share of steps at one bound that earns a remark.
	nearlyAlways = 0.95
	// An action past runawayAction, or an objective past runawayValue, was stopped by no optimum.
	runawayAction, runawayValue = 1e15, 1e30
	// pushedActions is the most unbounded actions that are tried.
	pushedActions = 8
)

// conduct is how a closed loop behaves, as means over episodes.
type conduct struct {
	values         []float64
	diverged       bool
	peaks          [][]float64 // of each state's magnitude, in each quarter
	atMin, atMax   []float64   // each action's share of steps
	greatestAction []float64
}

// conductScan is Returns with the rest of a conduct. A vector follows the policy's params: where it is not 0, it replaces the action.
func conductScan(loop *rollout.Loop) engine.Scan {
	scan := loop.Returns()
	start, finish, watched := scan.Start, scan.Finish, quarters*loop.StateSize+3*loop.ActionSize
	scan.Params += loop.ActionSize
	scan.Start = func(in engine.Inputs) (graph.Expr, graph.Expr) {
		carry, steps := start(in)
		return graph.Concat(carry, graph.Zeros(watched)), steps
	}
	scan.Step = func(in engine.Inputs) graph.Expr {
		carry := graph.Read(in.Carry)
		e := loop.Unpack(carry)
		discount, nextDiscount := loop.Decay(loop.Discount, carry.Take(1), in.Index)
		move := loop.Decide(in.Params, e.State, in.Index, in.Uniforms, in.Normals)
		forced := graph.Read(in.Params).Skip(loop.PolicyParams()).Take(loop.ActionSize)
		move = move.Wanting(forced.Select(forced, move.Wanted))
		e = loop.Advance(e, move, in.Index, discount)
		next := []graph.Expr{e.Pack(), nextDiscount}
		quarter := in.Index.Mul(quarters).Div(loop.Horizon).Floor()
		for q := range quarters {
			peak := carry.Take(loop.StateSize)
			next = append(next, quarter.Equal(q).Select(peak.Max(e.X.Slice(0, loop.StateSize).Abs()), peak))
		}
		for _, bound := range []graph.Expr{move.Min, move.Max} {
			next = append(next, carry.Take(loop.ActionSize).Add(move.Action.Equal(bound).And(move.Min.Less(move.Max)).Div(loop.Horizon)))
		}
		return graph.Concat(append(next, carry.Take(loop.ActionSize).Max(move.Action.Abs()))...)
	}
	scan.Finish = func(in engine.Inputs) engine.Row {
		return engine.Row{Stats: graph.Concat(finish(in).Stats, in.Carry.Slice(in.Carry.Size()-watched, in.Carry.Size()))}
	}
	return scan
}

func conductOf(spec *model.Spec, result engine.Result) conduct {
	means := result.Mean
	spec.WorstMeans(means, result.Rows, len(means))
	take := func(n int) (part []float64) {
		part, means = means[:n], means[n:]
		return part
	}
	c := conduct{values: take(len(spec.Signals)), diverged: take(1)[0] > 0}
	for range quarters {
		c.peaks = append(c.peaks, take(spec.StateSize))
	}
	c.atMin, c.atMax, c.greatestAction = take(spec.ActionSize), take(spec.ActionSize), take(spec.ActionSize)
	return c
}

// Remarks says what a user would want to know of a final policy beside its verdict: that a state still
// grows at the horizon, that the objective has no limit, or that an action sits at a bound.
func Remarks(ctx context.Context, backend engine.Backend, spec *model.Spec, l *feedback.Law, seed uint64) (notes []string, steps int64, err error) {
	seen, err := Inspect(ctx, backend, spec, l, seed)
	return seen.Notes, seen.Steps, err
}

// Inspection holds the remarks on a policy, and each action's share of steps at its bounds.
type Inspection struct {
	Notes        []string
	AtMin, AtMax []float64
	Steps        int64
}

// Inspect runs a few episodes.
func Inspect(ctx context.Context, backend engine.Backend, spec *model.Spec, l *feedback.Law, seed uint64) (seen Inspection, err error) {
	loop, err := rollout.OfLaw(spec, l)
	if err != nil {
		return seen, err
	}
	kernel, err := rollout.Load(ctx, engine.In(engine.Float64, backend), conductScan(loop))
	if err != nil {
		return seen, err
	}
	lanes := min(max(1<<15/spec.Horizon, 8), 128)
	if spec.Deterministic() {
		lanes = 1
	}
	few, ranked := min(lanes, 4), model.LeastShare(spec.Signals) < 1
	if ranked { // a few episodes have no bad end
		few = lanes
	}
	task := func(lanes, action int, value float64) engine.Task {
		forced := make([]float64, spec.ActionSize)
		forced[action] = value
		return engine.Task{Stream: philox.Stream{Seed: seed, Purpose: engine.PurposeDisplay}, Lanes: lanes, Params: slices.Concat(l.Weights, forced), Rows: ranked}
	}
	tasks, pushed := []engine.Task{task(lanes, 0, 0)}, []int{}
	for i := range spec.ActionSize {
		for _, bound := range []float64{spec.Min[i], spec.Max[i]} {
			if math.IsInf(bound, 0) && len(pushed) < 2*pushedActions {
				for _, size := range []float64{1e12, 1e15, 1e18} {
					tasks = append(tasks, task(few, i, math.Copysign(size, bound)))
				}
				pushed = append(pushed, i)
			}
		}
	}
	results, err := kernel.Run(ctx, tasks)
	if err != nil {
		return seen, err
	}
	var conducts []conduct
	for _, result := range results {
		conducts, seen.Steps = append(conducts, conductOf(spec, result)), seen.Steps+result.Steps
	}
	own := conducts[0]
	if seen.AtMin, seen.AtMax = own.atMin, own.atMax; own.diverged {
		return seen, nil
	}
	if seen.Notes = limitless(spec, own, pushed, conducts[1:]); seen.Notes == nil {
		seen.Notes = growing(spec, own)
	}
	seen.Notes = append(seen.Notes, saturated(spec, own)...)
	return seen, nil
}

// limitless looks for an action whose growth, a thousandfold at a time, keeps gaining within the budgets.
func limitless(spec *model.Spec, own conduct, pushed []int, pushes []conduct) []string {
	const remark = "the objective seems to improve without limit, so no policy is best: %s. Bound the actions, or give them a cost"
	names, sign := model.ElementNames(spec.Actions), spec.Signals[0].Sign
	breaks := func(c conduct) bool {
		for i, constraint := range spec.Constraints() {
			if statusOf(constraint, c.values[i+1], c.values[i+1], 0) != Feasible {
				return true
			}
		}
		return c.diverged
	}
	for i, action := range pushed {
		c := pushes[3*i:][:3]
		first, second := sign*(c[1].values[0]-c[0].values[0]), sign*(c[2].values[0]-c[1].values[0])
		if first > 1e-6*math.Abs(c[0].values[0]) && second > first/2 && !slices.ContainsFunc(c, breaks) {
			return []string{fmt.Sprintf(remark, fmt.Sprintf("it gains as long as the action %q grows", names[action]))}
		}
	}
	if sign*own.values[0] > runawayValue && slices.Max(own.greatestAction) > runawayAction {
		return []string{fmt.Sprintf(remark, fmt.Sprintf("an action reaches %.2g", slices.Max(own.greatestAction)))}
	}
	return nil
}

// growing names the state that grows fastest by a steady factor. A clock or a distance grows too, but by ever less of itself.
func growing(spec *model.Spec, c conduct) []string {
	fastest, state := 0.0, 0
	for i := range spec.StateSize {
		var growth [quarters - 1]float64
		for q := range growth {
			growth[q] = math.Log(c.peaks[q+1][i] / c.peaks[q][i])
		}
		steady := growth[2] > 0.3 && growth[2] > 0.85*growth[1] || growth[2] > 1.5
		if steady && growth[0] > 0.1 && growth[1] > 0.2 && growth[2] > fastest && !math.IsInf(growth[0]+growth[1]+growth[2], 0) {
			fastest, state = growth[2], i
		}
	}
	if fastest == 0 || spec.Horizon < 2*quarters {
		return nil
	}
	return []string{fmt.Sprintf("the state %q is still growing at the horizon, by about %.2g%% a step: the closed loop may be unstable, and the verdict covers only %d steps",
		model.ElementNames(spec.States)[state], 100*math.Expm1(fastest*quarters/float64(spec.Horizon)), spec.Horizon)}
}

func saturated(spec *model.Spec, c conduct) []string {
	var note string
	others := -1
	for i, name := range model.ElementNames(spec.Actions) {
		side, share := "min", c.atMin[i]
		if c.atMax[i] > share {
			side, share = "max", c.atMax[i]
		}
		// An action that is picked from a few values, or once, is not meant to react by degrees.
		if choice := spec.Choices.At(i); share < nearlyAlways || choice.Discrete() || choice.Held {
			continue
		}
		if others++; others == 0 {
			note = fmt.Sprintf("the action %q sits at its bound (%s) in %.0f%% of steps, which leaves it little room to react", name, side, 100*share)
		}
	}
	switch others {
	case -1:
		return nil
	case 0:
		return []string{note}
	default:
		return []string{fmt.Sprintf("%s; so do %d more", note, others)}
	}
}
