package model

import (
	"fmt"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Advice words what is likely a mistake in a problem that is valid all the same.
func (s *Spec) Advice() []string {
	return slices.Concat(s.adviseEqualities(), s.adviseClocks(), s.adviseShares(), s.adviseNetworks())
}

// ActionsRead marks each action that a state or a signal reads.
func (s *Spec) ActionsRead() []bool {
	const actionPort = 1
	read := make([]bool, s.ActionSize)
	for _, p := range s.actedOn() {
		for _, in := range p.Code {
			if in.Op == lane.Input && in.Port == actionPort {
				read[in.Index] = true
			}
		}
	}
	return read
}

func (s *Spec) adviseNetworks() (advice []string) {
	for _, name := range s.Unfitted {
		advice = append(advice, fmt.Sprintf("the network %q has not been fitted, so it is 0: run dpgpd fit, or train with --simulator", name))
	}
	return advice
}

// adviseShares finds a worst share that is likely a level of confidence, as in "the 95% CVaR".
func (s *Spec) adviseShares() (advice []string) {
	for _, signal := range s.Signals {
		if signal.Worst >= 0.9 {
			advice = append(advice, fmt.Sprintf("%q has worst = %v, which takes nearly all the episodes: for the tail beyond that level, write %.6g", signal.Name, signal.Worst, 1-signal.Worst))
		}
	}
	return advice
}

// adviseEqualities finds an equality that is stated as two constraints.
func (s *Spec) adviseEqualities() (advice []string) {
	constraints, values := s.Constraints(), s.Scores.Outputs[1:]
	for j, second := range constraints {
		for i, first := range constraints[:j] {
			opposed := first.Sign != second.Sign && first.Within+second.Within == 0
			if opposed && first.Bound == second.Bound && first.Over == second.Over && values[i] == values[j] {
				advice = append(advice, fmt.Sprintf("%q and %q hold one value at %v from both sides, which leaves no room: "+
					"state one constraint with equal_to = %[3]v, and within for how near is near enough", first.Name, second.Name, first.Bound))
			}
		}
	}
	return advice
}

// adviseClocks finds a value that is followed through each step, and that holds a moving state against a formula in t.
// A t that only switches something, or picks a row of a table, is meant to be held.
func (s *Spec) adviseClocks() (advice []string) {
	const timePort = 3
	flows, drifts := s.flows(), make([]bool, len(s.Scores.Code))
	for i, in := range s.Scores.Code {
		switches := !flows[i] && slices.Contains([]lane.Op{lane.Less, lane.LessEq, lane.Equal, lane.Floor, lane.Lookup}, in.Op)
		drifts[i] = in.Op == lane.Input && in.Port == timePort || !switches && slices.ContainsFunc(in.Operands(), func(r lane.Ref) bool { return drifts[r] })
	}
	for i, signal := range s.Signals {
		if value := s.Scores.Outputs[i]; signal.Over.Extreme() && flows[value] && drifts[value] {
			advice = append(advice, fmt.Sprintf("%q is checked all through each step while t is held, so a reference computed from t moves in jumps: "+
				"if it should move smoothly, read the time from a state with rate = 1", signal.Name))
		}
	}
	return advice
}
