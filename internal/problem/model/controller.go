package model

import (
	"maps"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

// controllerRoles is what the parts of a controller may read, so far as the policy sees it.
var controllerRoles = []Role{roleObservation, RolePolicyState, RoleState, RoleEpisodeNoise, RoleNoise, roleTime}

// observed lists what the policy sees.
func (d *Draft) observed() []Named {
	if d.Observe != nil {
		return d.Observe
	}
	var states []Named
	for _, e := range d.stated(RoleState) {
		states = append(states, Named{e.Name, e.Value})
	}
	return states
}

// Obs stands for all that the policy sees, as one vector, once Observe is complete.
func (d *Draft) Obs() graph.Expr {
	size := 0
	for _, item := range d.observed() {
		size += item.Value.Size()
	}
	if !given(d.obs) || d.obs.Size() != size {
		d.obs = d.leaf(roleObservation, "obs", size).Value
	}
	return d.obs
}

// bindSeen lets an expression read the observation, any item of it by its own expression, and the policy's states.
func (d *Draft) bindSeen(seen graph.Expr) graph.Binding {
	b, parts := graph.Binding{}, graph.Read(seen)
	b.Bind(d.Obs(), graph.Read(seen).Take(d.Obs().Size()))
	for _, item := range d.observed() {
		part := parts.Take(item.Value.Size())
		if _, constant := graph.Values(item.Value); !constant {
			b.Bind(item.Value, part)
		}
	}
	for _, e := range d.withRole(RolePolicyState) {
		b.Bind(e.Value, parts.Take(e.Size))
	}
	maps.Copy(b, d.atNominal())
	return b
}

// checkSeen is check for a part of the controller, which runs on what the policy sees and nothing else.
func (d *Draft) checkSeen(s *Spec, at Place, x graph.Expr, size int, also ...Role) (graph.Expr, error) {
	x, err := d.check(at, x, size, append(also, controllerRoles...)...)
	if err != nil {
		return x, err
	}
	for _, input := range d.bindSeen(graph.Zeros(s.SeenSize())).Unbound(x) {
		if read := d.leaves[input]; read.Role != RoleAction {
			subject := "it reads"
			if at.Key == "features" {
				subject = "features read"
			}
			return x, at.errorf("%s only what the policy sees, and it does not see the %s %q: list that in observe", subject, read.Role, read.Name)
		}
	}
	return x, nil
}

// seenFunc is values as a function of (seen) or, given their number, of (seen, actions).
func (d *Draft) seenFunc(s *Spec, at Place, values graph.Expr, actions ...int) (*graph.Func, error) {
	f, err := graph.Sketch(func(args ...graph.Expr) graph.Expr {
		b := d.bindSeen(args[0])
		if len(actions) > 0 {
			spread(b, d.withRole(RoleAction), args[1])
		}
		return b.Rebuild(values)
	}, append([]int{s.SeenSize()}, actions...)...)
	if err == nil {
		_, err = measure(f)
	}
	if err != nil {
		return nil, at.errorf("%w", err)
	}
	return f, nil
}

func (d *Draft) settlePolicyStates(s *Spec) (err error) {
	states := d.withRole(RolePolicyState)
	for _, e := range states {
		init, err := d.check(e.place("init"), e.Init, e.Size)
		if err != nil {
			return err
		}
		values, _ := graph.Values(init)
		if slices.ContainsFunc(values, notFinite) {
			return e.place("init").errorf("the value is infinite")
		}
		s.PolicyInit = append(s.PolicyInit, values...)
	}
	nexts := make([]graph.Expr, len(states))
	for i, e := range states {
		if nexts[i], err = d.checkSeen(s, e.place("next"), e.Next, e.Size, RoleAction); err != nil {
			return err
		}
	}
	if len(states) > 0 {
		s.Advance, err = d.seenFunc(s, Place{Table: "policy", Key: "state"}, graph.Concat(nexts...), s.ActionSize)
	}
	return err
}

func (d *Draft) settleBase(s *Spec) (err error) {
	at, actions := Place{Table: "policy", Key: "base"}, d.withRole(RoleAction)
	if !slices.ContainsFunc(actions, func(e *Entry) bool { return given(e.Base) }) {
		return nil
	}
	bases := make([]graph.Expr, len(actions))
	for i, e := range actions {
		if bases[i], err = d.checkSeen(s, at, orElse(e.Base, 0), e.Size); err != nil {
			return err
		}
		if values, _ := graph.Values(bases[i]); slices.ContainsFunc(values, notFinite) {
			return at.errorf("the value is infinite")
		}
	}
	s.Base, err = d.seenFunc(s, at, graph.Concat(bases...))
	return err
}

func orElse(x graph.Expr, none float64) graph.Expr {
	if given(x) {
		return x
	}
	return graph.Vector(none)
}

func (d *Draft) settleBounds(s *Spec) error {
	var lows, highs []graph.Expr
	for _, e := range d.withRole(RoleAction) {
		low, least, err := d.bound(s, e, "min", orElse(e.Min, math.Inf(-1)), -1)
		if err != nil {
			return err
		}
		high, most, err := d.bound(s, e, "max", orElse(e.Max, math.Inf(1)), 1)
		if err != nil {
			return err
		}
		for i := range e.Size {
			outer := span{least[i].low, most[i].high}
			if outer.low > outer.high && e.Integer {
				return e.place("min").errorf("no whole number lies from min to max")
			}
			if outer.low > outer.high {
				return e.place("min").errorf("min (%v) is above max (%v)", outer.low, outer.high)
			}
			if math.IsInf(outer.low, 1) || math.IsInf(outer.high, -1) {
				return e.place("min").errorf("no finite action lies from %v to %v", outer.low, outer.high)
			}
			s.Min, s.Max = append(s.Min, outer.low), append(s.Max, outer.high)
		}
		lows, highs = append(lows, low), append(highs, high)
	}
	// Where bounds that vary cross, max wins, but never against a constant min.
	high := graph.Concat(highs...).Max(s.Min)
	limits := graph.Concat(graph.Concat(lows...).Min(high), high)
	if _, constant := graph.Values(limits); constant {
		return nil
	}
	var err error
	s.Limits, err = d.seenFunc(s, Place{Table: "action"}, limits)
	return err
}

// bound checks an action's min or max, and finds the span of each element.
func (d *Draft) bound(s *Spec, e *Entry, key string, x graph.Expr, side float64) (graph.Expr, []span, error) {
	x, err := d.checkSeen(s, e.place(key), x, e.Size)
	if err == nil {
		x, err = e.limitOf(key, x, side)
	}
	if err != nil {
		return x, nil, err
	}
	f, err := d.seenFunc(s, e.place(key), x)
	if err != nil {
		return x, nil, err
	}
	program, err := lower.Func(f)
	if err != nil {
		return x, nil, e.place(key).errorf("%w", err)
	}
	return x, spans(program, span{math.Inf(-1), math.Inf(1)}), nil
}

// span is where a value lies, whatever the inputs.
type span struct{ low, high float64 }

// spans follows the ops by which users cap a bound, as in max(-5, -charge). It gives comparisons
// the span of truth, and knows nothing of the others.
func spans(p *lane.Program, truth span) []span {
	return spansBy(p, func(i int, all []span) span { return spanOf(&p.Code[i], all, truth) })
}

// spansBy gives the outputs' spans, by a rule for each value from those before it.
func spansBy(p *lane.Program, rule func(i int, all []span) span) []span {
	all := make([]span, len(p.Code))
	for i := range p.Code {
		if all[i] = rule(i, all); !(all[i].low <= all[i].high) {
			all[i] = span{math.Inf(-1), math.Inf(1)}
		}
	}
	outputs := make([]span, len(p.Outputs))
	for i, out := range p.Outputs {
		outputs[i] = all[out]
	}
	return outputs
}

func spanOf(in *lane.Instr, all []span, truth span) span {
	a, b, c := all[in.Args[0]], all[in.Args[1]], all[in.Args[2]]
	switch in.Op {
	case lane.Const:
		return span{in.Value, in.Value}
	case lane.Neg:
		return span{-a.high, -a.low}
	case lane.Min, lane.Max, lane.Add, lane.Floor, lane.Slope:
		return span{in.Eval(a.low, b.low, 0), in.Eval(a.high, b.high, 0)}
	case lane.Sub:
		return span{a.low - b.high, a.high - b.low}
	case lane.Mul, lane.Div:
		if in.Op == lane.Mul || b.low > 0 || b.high < 0 {
			corners := []float64{in.Eval(a.low, b.low, 0), in.Eval(a.low, b.high, 0), in.Eval(a.high, b.low, 0), in.Eval(a.high, b.high, 0)}
			return span{slices.Min(corners), slices.Max(corners)}
		}
	case lane.Less, lane.LessEq, lane.Equal:
		return truth
	case lane.Select:
		return span{min(b.low, c.low), max(b.high, c.high)}
	case lane.Lookup:
		return span{slices.Min(in.Table.Values), slices.Max(in.Table.Values)}
	default:
	}
	return span{math.Inf(-1), math.Inf(1)}
}
