package model

import (
	"fmt"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// decidedName is that of the policy's state that is 0 at the first step and 1 after it.
const decidedName = "(decided)"

// settleHolds gives the policy a state for each action that is decided once. From the second step on, both of the action's limits are that state.
func (d *Draft) settleHolds(s *Spec) (err error) {
	var kept []Variable
	var places []int
	first := 0
	for _, e := range d.withRole(RoleAction) {
		for i := 0; e.PerEpisode && i < e.Size; i++ {
			places = append(places, first+i)
		}
		if first += e.Size; e.PerEpisode {
			kept = append(kept, Variable{"(" + e.Name + ")", e.Size})
		}
	}
	if kept == nil {
		return nil
	}
	seen := s.SeenSize()
	if err := s.addPolicyStates(append(kept, Variable{decidedName, 1}), false, func(_, action graph.Expr) graph.Expr {
		return graph.Concat(graph.Pick(action, places), graph.Vector(1))
	}); err != nil {
		return Place{Table: "action"}.errorf("%w", err)
	}
	free := s.Limits
	s.Limits, err = graph.Define(func(args ...graph.Expr) graph.Expr {
		limits := graph.Vector(slices.Concat(s.Min, s.Max)...)
		if free != nil {
			limits = free.Call(args[0])
		}
		each := make([]graph.Expr, limits.Size())
		for i := range each {
			each[i] = limits.At(i)
			if held := slices.Index(places, i%s.ActionSize); held >= 0 {
				each[i] = args[0].At(-1).Select(restored(args[0].At(seen+held), s.Choices[places[held]].Values), each[i])
			}
		}
		return graph.Concat(each...)
	}, s.SeenSize())
	if err != nil {
		return Place{Table: "action"}.errorf("%w", err)
	}
	return nil
}

// restored undoes what float32 does to one of some values, since that is how ONNX keeps a state.
func restored(kept graph.Expr, values []float64) graph.Expr {
	exact := kept
	for _, value := range values {
		if single := float64(float32(value)); single != value {
			exact = kept.Equal(single).Select(value, exact)
		}
	}
	return exact
}

// insteadOfHeld says what to write where a key cannot read x, if x reads an action that is decided once.
func (d *Draft) insteadOfHeld(at Place, x graph.Expr) string {
	inputs := graph.Inputs(x)
	i := slices.IndexFunc(inputs, func(input graph.Expr) bool { return d.leaves[input] != nil && d.leaves[input].PerEpisode })
	if i < 0 {
		return ""
	}
	switch name := d.leaves[inputs[i]].Name; {
	case at.Table == "state" && at.Key == "init":
		return fmt.Sprintf("; %s is decided after the states start, so start %s at 0, and read it through a let such as \"t == 0 ? %[1]s : %[2]s\"", name, at.Name)
	case at.Table == "action" && (at.Key == "min" || at.Key == "max"):
		return fmt.Sprintf("; both are decided at once, so make %[2]s a share of %[1]s, or limit it in the plant, through a let such as \"%[3]s(%[2]s, %[1]s)\"",
			name, at.Name, map[string]string{"min": "max", "max": "min"}[at.Key])
	default:
		return fmt.Sprintf("; keep %s in a state with init = 0 and next = %[1]q, which has it once step 0 is over, and read that", name)
	}
}
