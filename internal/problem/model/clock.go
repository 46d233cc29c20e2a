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
	timed := *s
	return &timed, timed.addPolicyStates([]Variable{{ClockName, 1}}, true, func(count, _ graph.Expr) graph.Expr { return count.Add(1).Min(horizon - 1) })
}

// addPolicyStates adds states that start at 0, and that the user's own parts do not read. If listed, they join a list of features.
func (s *Spec) addPolicyStates(states []Variable, listed bool, next func(kept, action graph.Expr) graph.Expr) (err error) {
	seen, names, advance := s.SeenSize(), ElementNames(states), s.Advance
	s.PolicyStates, s.PolicyInit = slices.Concat(s.PolicyStates, states), slices.Concat(s.PolicyInit, make([]float64, len(names)))
	for _, f := range []**graph.Func{&s.Base, &s.Limits, &s.FeatureList} {
		if blind := *f; blind != nil && err == nil {
			*f, err = graph.Define(func(args ...graph.Expr) graph.Expr {
				if f == &s.FeatureList && listed {
					return graph.Concat(blind.Call(args[0].Slice(0, seen)), args[0].Slice(seen, s.SeenSize()))
				}
				return blind.Call(args[0].Slice(0, seen))
			}, s.SeenSize())
		}
	}
	if s.FeatureList != nil && listed {
		s.FeatureNames = slices.Concat(s.FeatureNames, names)
	}
	if err != nil {
		return err
	}
	s.Advance, err = graph.Define(func(args ...graph.Expr) graph.Expr {
		kept := next(args[0].Slice(seen, s.SeenSize()), args[1])
		if advance == nil {
			return kept
		}
		return graph.Concat(advance.Call(args[0].Slice(0, seen), args[1]), kept)
	}, s.SeenSize(), s.ActionSize)
	return err
}

// MayGainFromAClock holds if the task ends, and the policy does not already see the time.
func (s *Spec) MayGainFromAClock() bool {
	const timePort = 2
	return !s.RunsOn && s.Horizon > 1 && !readsPort(s.Inputs, timePort)
}

func readsPort(p *lane.Program, port int32) bool {
	return slices.ContainsFunc(p.Code, func(in lane.Instr) bool { return in.Op == lane.Input && in.Port == port })
}
