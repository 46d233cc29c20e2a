package model

import (
	"fmt"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

// Delay is how many steps one element of the actions takes to reach the plant, over all episodes.
type Delay struct {
	Least, Most int
	// Rest is what the plant gets until the first action arrives.
	Rest float64
}

// OnTheWay counts the actions that may be on their way. They are the last of the states, and the policy keeps its own copy.
func (s *Spec) OnTheWay() int { return onTheWay(s.Delays) }

func onTheWay(delays []Delay) (count int) {
	for _, delay := range delays {
		count += delay.Most
	}
	return count
}

// DelaysOf gives those of one action's elements, or nil if none is ever late.
func (s *Spec) DelaysOf(action Variable) []Delay {
	first := len(ElementNames(s.Actions[:slices.Index(s.Actions, action)]))
	if s.Delays == nil || onTheWay(s.Delays[first:first+action.Size]) == 0 {
		return nil
	}
	return s.Delays[first : first+action.Size]
}

// delayLines is what one Build adds to the plant for its delays.
type delayLines struct {
	// steps has the delay of each element of the actions, and arrived what the plant gets of it.
	steps, arrived graph.Expr
	// lines has each element's states, with the latest action first.
	lines [][]*Entry
}

// sent stands for an action as the policy decides it. In the plant and the scores, its Value is the one that arrives.
func (d *Draft) sent(e *Entry) graph.Expr {
	if !given(e.Delay) {
		return e.Value
	}
	if !given(e.sent) {
		e.sent = d.leaf(RoleAction, e.Name, e.Size).Value
	}
	return e.sent
}

// bindActions is for a part of the plant or of the scores, once x is bound.
func (d *Draft) bindActions(b graph.Binding, sent graph.Expr) {
	actions, parts := d.withRole(RoleAction), graph.Read(sent)
	for _, e := range actions {
		b.Bind(d.sent(e), parts.Take(e.Size))
	}
	got := graph.Read(sent)
	if d.lines != nil {
		got = graph.Read(b.Rebuild(d.arrived))
	}
	for _, e := range actions {
		if part := got.Take(e.Size); given(e.Delay) {
			b.Bind(e.Value, part)
		}
	}
}

// settleDelays gives the plant a state for each action that may be on its way. A fit needs none, since its log has them all.
func (d *Draft) settleDelays(s *Spec) error {
	var delays []Delay
	var steps, sent []graph.Expr
	for _, e := range d.withRole(RoleAction) {
		own, each, err := d.checkDelay(e, s.Horizon)
		if err != nil {
			return err
		}
		delays, steps, sent = append(delays, each...), append(steps, own), append(sent, d.sent(e))
		if count, room := onTheWay(delays), MaxStates-max(sizeOf(d.stated(RoleState)), d.sizes[RolePolicyState]); count > room {
			return e.place("delay").errorf("%d actions would be on their way at once, and there is room for %d: each is a state of the plant and of the policy, "+
				"which have %d at most. Take longer steps", count, room, MaxStates)
		}
	}
	if onTheWay(delays) == 0 {
		return nil
	}
	if s.Delays, d.steps = delays, graph.Concat(steps...); d.opened {
		return nil
	}
	all, arrived := graph.Concat(sent...), make([]graph.Expr, len(delays))
	d.lines = make([][]*Entry, len(delays))
	for i, name := range ElementNames(s.Actions) {
		arrived[i] = all.At(i)
		for ago, newer := 1, arrived[i]; ago <= delays[i].Most; ago++ {
			e := d.add(RoleState, sentName(name, ago), 1)
			e.Next, newer = newer, e.Value
			if ago <= delays[i].Least {
				arrived[i] = e.Value
			} else {
				arrived[i] = d.steps.At(i).Greater(float64(ago)-0.5).Select(e.Value, arrived[i])
			}
			d.lines[i], s.States = append(d.lines[i], e), append(s.States, e.Variable)
		}
	}
	d.arrived, s.StateSize, s.FullSize = graph.Concat(arrived...), s.StateSize+s.OnTheWay(), s.FullSize+s.OnTheWay()
	return nil
}

func sentName(action string, ago int) string {
	if ago == 1 {
		return action + " 1 step ago"
	}
	return fmt.Sprintf("%s %d steps ago", action, ago)
}

// dropLines lets the draft be built again.
func (d *Draft) dropLines() {
	added := slices.Concat(d.lines...)
	d.entries = slices.DeleteFunc(d.entries, func(e *Entry) bool { return slices.Contains(added, e) })
	d.sizes[RoleState], d.lines = d.sizes[RoleState]-len(added), nil
}

// Rest is the allowed value nearest 0, of one element of the actions.
func (s *Spec) Rest(action int) float64 {
	return min(max(s.Choices.At(action).NearestZero(), s.Min[action]), s.Max[action])
}

// settleRests fills each line with its action's Rest.
func (d *Draft) settleRests(s *Spec) error {
	for i := range s.Delays {
		s.Delays[i].Rest = s.Rest(i)
	}
	for i, line := range d.lines {
		for _, e := range line {
			e.Init = graph.Vector(s.Delays[i].Rest)
		}
	}
	return nil
}

// settleLines gives the policy its copy of the lines, and keeps what an analysis of the actions needs.
func (d *Draft) settleLines(s *Spec) (err error) {
	if d.lines == nil {
		return nil
	}
	count, at := s.OnTheWay(), Place{Table: "action", Key: "delay"}
	var from []int // where each state's next value is, among the states and then the actions
	var rests []float64
	for i, line := range d.lines {
		for ago := range line {
			if from, rests = append(from, len(from)-1), append(rests, s.Delays[i].Rest); ago == 0 {
				from[len(from)-1] = count + i
			}
		}
	}
	if err := s.addPolicyStates(s.States[len(s.States)-count:], true, func(kept, action graph.Expr) graph.Expr {
		return graph.Pick(graph.Concat(kept, action), from)
	}); err != nil {
		return at.errorf("%w", err)
	}
	copy(s.PolicyInit[len(s.PolicyInit)-count:], rests)
	if s.Arrived, err = d.stepFunc(s, d.arrived); err == nil {
		s.undelayed, err = s.withoutDelays()
	}
	if err != nil {
		return at.errorf("%w", err)
	}
	return nil
}

// withoutDelays is the stated laws and the scores, as if each action had been the same at every step.
func (s *Spec) withoutDelays() (*lane.Program, error) {
	var lines []int
	for i, delay := range s.Delays {
		lines = append(lines, slices.Repeat([]int{i}, delay.Most)...)
	}
	f, err := graph.Sketch(func(args ...graph.Expr) graph.Expr {
		parts, others := graph.Read(args[0]), s.StateSize-len(lines)
		x := graph.Concat(parts.Take(others), graph.Pick(args[1], lines), parts.Skip(len(lines)).Take(s.FullSize-s.StateSize))
		return graph.Concat(s.laws.Call(x, args[1], args[2], args[3]).Slice(0, others), s.scores.Call(x, args[1], args[2], args[3]))
	}, s.laws.ArgSizes()...)
	if err != nil {
		return nil, err
	}
	return lower.Func(f)
}

// actedOn lists programs of (x, a, w, t) that show what the actions do once they arrive.
func (s *Spec) actedOn() []*lane.Program {
	if s.undelayed != nil {
		return []*lane.Program{s.undelayed}
	}
	return []*lane.Program{s.Laws, s.Scores}
}
