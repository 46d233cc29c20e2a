package model

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// ClockName is that of the state in which a policy counts its steps. No file can give that name to its own.
const ClockName = "(step)"

// WithClock returns the problem with one more state of the policy, which counts the steps from 0. It stops
// at the horizon's last, since training saw no later one.
func (s *Spec) WithClock(horizon int) (*Spec, error) {
	timed, seen := *s, s.SeenSize()
	timed.PolicyStates, timed.PolicyInit = append(slices.Clip(s.PolicyStates), Variable{ClockName, 1}), append(slices.Clip(s.PolicyInit), 0)
	var err error
	for _, f := range []**graph.Func{&timed.Base, &timed.Limits, &timed.FeatureList} {
		if blind := *f; blind != nil && err == nil {
			*f, err = graph.Define(func(args ...graph.Expr) graph.Expr {
				if f == &timed.FeatureList {
					return graph.Concat(blind.Call(args[0].Slice(0, seen)), args[0].At(seen))
				}
				return blind.Call(args[0].Slice(0, seen))
			}, seen+1)
		}
	}
	if s.FeatureList != nil {
		timed.FeatureNames = append(slices.Clip(s.FeatureNames), ClockName)
	}
	if err != nil {
		return nil, err
	}
	timed.Advance, err = graph.Define(func(args ...graph.Expr) graph.Expr {
		count := args[0].At(seen).Add(1).Min(horizon - 1)
		if s.Advance == nil {
			return count
		}
		return graph.Concat(s.Advance.Call(args[0].Slice(0, seen), args[1]), count)
	}, seen+1, s.ActionSize)
	return &timed, err
}

// MayGainFromAClock holds if the task ends, and the policy does not already see the time.
func (s *Spec) MayGainFromAClock() bool {
	const timePort = 2
	return !s.RunsOn && s.Horizon > 1 && !slices.ContainsFunc(s.Inputs.Code, func(in lane.Instr) bool { return in.Op == lane.Input && in.Port == timePort })
}
