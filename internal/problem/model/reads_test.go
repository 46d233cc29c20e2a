package model

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// soundDraft has a variable of each role, and the state x between two others.
func soundDraft() (*Draft, map[string]*Entry) {
	d, zero := NewDraft("p"), graph.Of(0)
	d.Discount, d.Horizon, d.Dt = 0.9, 10, 0.1
	d.Objective = &SignalDraft{Signal: Signal{Sign: 1}, Value: zero}
	entries := map[string]*Entry{"t": {Value: d.Time()}, "random": {Value: d.Normal(zero, graph.Of(1), 1)}}
	for _, name := range []string{"earlier", "x", "later"} {
		entries[name] = d.Declare(RoleState, name, 1)
		entries[name].Init, entries[name].Next = zero, zero
	}
	entries["action"] = d.Declare(RoleAction, "action", 1)
	for _, name := range []string{"noise", "noise2", "episode", "episode2"} {
		role := RoleNoise
		if strings.HasPrefix(name, "episode") {
			role = RoleEpisodeNoise
		}
		entries[name] = d.Declare(role, name, 1)
		entries[name].Draw = zero
	}
	return d, entries
}

func TestWhoReadsWhat(t *testing.T) {
	type entries = map[string]*Entry
	const states, step = "earlier x later ", "earlier x later episode action noise t"
	constrain := func(over Over) func(*Draft, entries, graph.Expr) {
		return func(d *Draft, _ entries, x graph.Expr) {
			d.Constraints = []SignalDraft{{Signal: Signal{Name: "c", Sign: 1, Bound: 0.5, Over: over}, Value: x}}
		}
	}
	for _, c := range []struct {
		at      Place
		mayRead string
		set     func(*Draft, entries, graph.Expr)
	}{
		{Place{"action", "action", "max"}, states, func(_ *Draft, e entries, x graph.Expr) { e["action"].Max = x }},
		{Place{"noise", "episode2", "draw"}, "random", func(_ *Draft, e entries, x graph.Expr) { e["episode2"].Draw = x }},
		{Place{"state", "x", "init"}, "random episode earlier", func(_ *Draft, e entries, x graph.Expr) { e["x"].Init = x }},
		{Place{"state", "x", "sample"}, "random episode earlier", func(_ *Draft, e entries, x graph.Expr) { e["x"].Sample = x }},
		{Place{"action", "action", "sample"}, states + "random episode", func(_ *Draft, e entries, x graph.Expr) { e["action"].Sample = x }},
		{Place{"noise", "noise2", "draw"}, states + "random episode t", func(_ *Draft, e entries, x graph.Expr) { e["noise2"].Draw = x }},
		{Place{"state", "x", "next"}, step, func(_ *Draft, e entries, x graph.Expr) { e["x"].Next = x }},
		{Place{"state", "x", "rate"}, step, func(_ *Draft, e entries, x graph.Expr) { e["x"].Next, e["x"].Rate = graph.Expr{}, x }},
		{Place{"objective", "", "maximize"}, step, func(d *Draft, _ entries, x graph.Expr) { d.Objective.Value = x }},
		{Place{"constraint", "c", "value"}, step, constrain(Ever)},
		{Place{"constraint", "c", "value"}, states + "episode t", constrain(Final)},
		{Place{"policy", "", "observe"}, states + "episode noise t", func(d *Draft, _ entries, x graph.Expr) { d.Observe = []Named{{"o", x}} }},
		{Place{"policy", "", "features"}, states, func(d *Draft, _ entries, x graph.Expr) {
			d.FeatureList = func(graph.Expr) []Named { return []Named{{"f", x}} }
		}},
	} {
		for _, read := range strings.Fields(step + " random") {
			d, e := soundDraft()
			c.set(d, e, e[read].Value.Sin().Add(1))
			_, err := d.Build()
			located, _ := errors.AsType[*Error](err)
			if allowed := slices.Contains(strings.Fields(c.mayRead), read); allowed && err != nil {
				t.Errorf("%v may read %s, yet: %v", c.at, read, err)
			} else if !allowed && (!errors.Is(err, fault.ErrInput) || located.Place != c.at) {
				t.Errorf("%v may not read %s, yet the error is %v", c.at, read, err)
			}
		}
	}
}

func TestAStartReadsTheDrawsBeforeIt(t *testing.T) {
	d, e := soundDraft()
	uniform := func() graph.Expr { return d.Uniform(graph.Of(0), graph.Of(8), 1) }
	e["x"].Init = e["earlier"].Value.Mul(10).Add(uniform())
	e["earlier"].Init = e["episode"].Value.Mul(10).Add(uniform())
	e["episode"].Draw = uniform()
	spec, err := d.Build()
	if err != nil {
		t.Fatal(err)
	}
	// The numbers go to the variables in order, whatever the order in which the draws were stated.
	got, _ := graph.Values(spec.Init.Call(graph.Vector(0.125, 0.25, 0.375), graph.Vector()))
	if want := []float64{12, 123, 0, 1, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
