package model

import (
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/fitted"
)

// CoverageName is that of the budget that keeps a policy where the log went. It is a fitted problem's last constraint.
const CoverageName = "outside_log"

// doubts are what a fit's table adds to the plant.
type doubts struct {
	// plant is the number of the episode's plant. It rests on the first of Init's uniform draws.
	plant                    graph.Expr
	disturbance, sensorError pushes
}

// pushes has, for the elements that it names, how each moves a value.
type pushes map[string]func(value graph.Expr) graph.Expr

func (p pushes) of(e *Entry, value graph.Expr) graph.Expr {
	names := ElementNames([]Variable{e.Variable})
	if !slices.ContainsFunc(names, func(name string) bool { return p[name] != nil }) {
		return graph.Expr{}
	}
	each := make([]graph.Expr, len(names))
	for i, name := range names {
		if each[i] = graph.Vector(0); p[name] != nil {
			each[i] = p[name](value.At(i))
		}
	}
	return graph.Concat(each...)
}

// SetFitted comes before any variable is declared.
func (d *Draft) SetFitted(m *fitted.Model) {
	d.fitted, d.plant = m, d.Choice(graph.Of(m.PlantCount()), 1)
	d.add(RoleEpisodeNoise, "plant", 1).Draw = d.plant
}

// VaryAsFitted is a free param as each episode draws it.
func (d *Draft) VaryAsFitted(name string, value graph.Expr) graph.Expr {
	plants, offsets := d.fitted.Plants, make([]graph.Expr, value.Size())
	for i, element := range ElementNames([]Variable{{name, value.Size()}}) {
		if offsets[i] = graph.Vector(0); plants != nil && slices.Contains(plants.Of, element) {
			offsets[i] = column(plants, element).Index(d.plant)
		}
	}
	return d.Vary(name, value, graph.Concat(offsets...))
}

func column(t *fitted.Table, name string) graph.Expr {
	values, at := make([]float64, len(t.Rows)), slices.Index(t.Of, name)
	for i, row := range t.Rows {
		values[i] = float64(row[at])
	}
	return graph.Vector(values...)
}

// Network is the outputs of a plant's network: those of the episode's member, and 0 until it is fitted.
func (d *Draft) Network(name string, shape lane.Network, inputs graph.Expr) graph.Expr {
	at := -1
	if d.fitted != nil {
		at = slices.IndexFunc(d.fitted.Networks, func(n fitted.Network) bool { return n.Name == name })
	}
	if at < 0 {
		d.unfitted = append(d.unfitted, name)
		return graph.Concat(graph.Zeros(shape.Outputs), inputs).Slice(0, shape.Outputs) // it counts as reading its inputs all the same
	}
	n := &d.fitted.Networks[at]
	if len(n.Low) != inputs.Size() || len(n.Units) != shape.Outputs || len(n.Members[0]) != shape.Weights() {
		return graph.Fail(fmt.Errorf("its inputs or sizes are not those that were fitted; %s", refit))
	}
	member := d.entries[0].Value.Mod(len(n.Members))
	return n.Apply(inputs, func(scaled graph.Expr) (outputs graph.Expr) {
		for i, weights := range n.Members {
			own := graph.FixedNetwork(shape, lane.NewTable(fitted.Wide(weights)), scaled)
			if i > 0 {
				own = member.Equal(i).Select(own, outputs)
			}
			outputs = own
		}
		return outputs
	})
}

const refit = "delete the [fitted] tables, and fit it again"

// element finds one of the stated states or actions, as it is sent, by its name.
func (d *Draft) element(name string, roles ...Role) (graph.Expr, error) {
	for _, e := range d.entries {
		if e.added || !slices.Contains(roles, e.Role) || e.Value.Err() != nil {
			continue
		}
		if i := slices.Index(ElementNames([]Variable{e.Variable}), name); i >= 0 {
			return d.sent(e).At(i), nil
		}
	}
	return graph.Expr{}, Place{Table: "fitted"}.errorf("it was fitted with a variable %.60q, which the file no longer has; %s", name, refit)
}

func (d *Draft) elements(names []string, roles ...Role) (all graph.Expr, err error) {
	each := make([]graph.Expr, len(names))
	for i, name := range names {
		if each[i], err = d.element(name, roles...); err != nil {
			return all, err
		}
	}
	return graph.Concat(each...), nil
}

// Uncovered is 1 at a step whose states or actions lie outside the region that the log covered.
func (d *Draft) Uncovered() graph.Expr {
	r := d.fitted.Covered
	values, err := d.elements(r.Of, RoleState, RoleAction)
	if err != nil {
		return graph.Fail(err)
	}
	low, high := graph.Of(fitted.Wide(r.Low)), graph.Of(fitted.Wide(r.High))
	width := high.Sub(low)
	return low.Sub(values).Max(values.Sub(high)).Div(width.Select(width, 1)).Greatest().Greater(0)
}

// settleFitted adds the noises and the starts of a fit.
func (d *Draft) settleFitted(s *Spec) (err error) {
	if s.Fit, s.Fitted, s.Unfitted = d.Fit, d.fitted, d.unfitted; d.fitted == nil {
		return nil
	}
	if d.disturbance, err = d.addNoise("disturbance", d.fitted.Disturbance); err != nil {
		return err
	}
	if d.sensorError, err = d.addNoise("sensor error", d.fitted.SensorError); err != nil {
		return err
	}
	starts := d.fitted.Starts
	if starts == nil {
		return nil
	}
	row := d.Choice(graph.Of(len(starts.Rows)), 1)
	for _, e := range d.stated(RoleState) {
		init, err := d.check(e.place("init"), e.Init, e.Size, drawn{entry: e}.mayRead()...)
		if err != nil {
			return err
		}
		each := make([]graph.Expr, e.Size)
		for i, name := range ElementNames([]Variable{e.Variable}) {
			if each[i] = init.At(i); slices.Contains(starts.Of, name) {
				each[i] = column(starts, name).Index(row)
			}
		}
		e.Init = graph.Concat(each...)
	}
	return nil
}

func (d *Draft) addNoise(name string, n *fitted.Noise) (pushes, error) {
	if n == nil {
		return nil, nil
	}
	if _, err := d.elements(n.Of, RoleState); err != nil {
		return nil, err
	}
	size := len(n.Of)
	mixed := func(sizes []float64) graph.Expr {
		mix := graph.Reshape(graph.Of(fitted.Wide(slices.Concat(n.Mix...))), size)
		return graph.Reshape(mix.Dot(d.Normal(graph.Of(0), graph.Of(1), size)), 0).Mul(sizes)
	}
	draw := func(part string, sizes []float64) graph.Expr {
		e := d.add(RoleNoise, name+part, size)
		e.Draw = mixed(sizes)
		return e.Value
	}
	total := graph.Zeros(size)
	if slices.Max(n.White) > 0 {
		total = draw(", white", fitted.Wide(n.White))
	}
	if slices.Max(n.Lasting) > 0 {
		kept, fresh := fitted.Wide(n.Persistence), fitted.Wide(n.Lasting)
		for i, share := range kept {
			fresh[i] *= math.Sqrt(1 - share*share)
		}
		e := d.add(RoleState, name, size)
		e.Init, e.Next, total = mixed(fitted.Wide(n.Lasting)), e.Value.Mul(kept).Add(draw(", fresh", fresh)), total.Add(e.Value)
	}
	p := pushes{}
	for i, element := range n.Of {
		p[element] = func(value graph.Expr) graph.Expr {
			if slices.Contains(n.Positive, element) {
				return total.At(i).Max(value.Max(0).Div(-2))
			}
			return total.At(i)
		}
	}
	return p, nil
}

// disturbed is a state's law with the fit's disturbance, and held where the log went if no budget sees to that.
func (d *Draft) disturbed(e *Entry, law graph.Expr) graph.Expr {
	if given(e.Rate) {
		if push := d.disturbance.of(e, e.Value); given(push) {
			return law.Add(push.Div(d.Dt))
		}
		return law
	}
	if push := d.disturbance.of(e, law); given(push) {
		law = law.Add(push)
	}
	if d.fitted == nil || d.fitted.Covered == nil || d.fitted.Covered.Outside > 0 || e.added || e.Role != RoleState {
		return law
	}
	r, low, high := d.fitted.Covered, make([]float64, e.Size), make([]float64, e.Size)
	for i, name := range ElementNames([]Variable{e.Variable}) {
		if low[i], high[i] = math.Inf(-1), math.Inf(1); slices.Contains(r.Of, name) {
			at := slices.Index(r.Of, name)
			low[i], high[i] = float64(r.Low[at]), float64(r.High[at])
		}
	}
	return law.Clip(low, high)
}

// sensed is a value on the states as the sensors give them.
func (d *Draft) sensed(value graph.Expr) graph.Expr {
	if d.sensorError == nil {
		return value
	}
	b := graph.Binding{}
	for leaf := range d.leaves {
		b.Bind(leaf, leaf)
	}
	for _, e := range d.stated(RoleState) {
		if push := d.sensorError.of(e, e.Value); given(push) {
			b.Bind(e.Value, e.Value.Add(push))
		}
	}
	return b.Rebuild(value)
}
