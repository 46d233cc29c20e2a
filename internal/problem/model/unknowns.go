package model

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/fitted"
)

const (
	// MaxFree bounds the numbers that a fit estimates beside the networks' weights.
	MaxFree = 64
	// MaxPlantWeights bounds all the networks of a plant, so that their ensembles fit in a problem file.
	MaxPlantWeights = 60_000
)

// Fit is the way from a problem file that has a [fit] table to its fitted file.
type Fit struct {
	// Open reads the problem with its unknowns open.
	Open func() (*Open, error)
	// Close gives the file with these values of the free params' elements and this table, and its problem.
	Close func(values []float64, table *fitted.Model) ([]byte, *Spec, error)
}

// Open is a plant whose unknowns are given from outside. The free params are its first per-episode noises, and
// its networks' outputs are its last per-step noises. It has no scores, and its actions are those that arrive.
type Open struct {
	*Spec
	Free     []FreeParam
	Networks []OpenNetwork
	Measured []Variable
	Measure  *graph.Func // (x, a, w, t) → what a log's row shows
	Late     *graph.Func // (x, a, w, t) → the delay of each element of the actions; nil without Delays
}

// FreeParam is a param of which some elements are estimated. Its lists have every element.
type FreeParam struct {
	Variable
	Columns          int // of a matrix
	Value, Low, High []float64
	Open             []bool
}

// OpenNetwork is a part of the plant that has no formula.
type OpenNetwork struct {
	Name   string
	Shape  lane.Network
	Inputs *graph.Func // (x, a, w, t), which reads only earlier networks
	inputs graph.Expr
}

// add declares a variable that no file names, and that counts against no limit.
func (d *Draft) add(role Role, name string, size int) *Entry {
	e := d.leaf(role, "("+name+")", size)
	e.added, d.entries = true, append(d.entries, e)
	d.sizes[role] += size
	return e
}

// Vary makes a param differ between episodes by some offsets, which may be drawn. A controller's own parts keep to its value.
func (d *Draft) Vary(name string, value, offsets graph.Expr) graph.Expr {
	e := d.add(RoleEpisodeNoise, name, value.Size())
	e.nominal, e.Draw = d.atNominal().Rebuild(graph.Reshape(value, 0)), graph.Reshape(value, 0).Add(offsets)
	return graph.Reshape(e.Value, graph.Columns(value))
}

// atNominal gives each param that varies its own value.
func (d *Draft) atNominal() graph.Binding {
	b := graph.Binding{}
	for _, e := range d.entries {
		if given(e.nominal) {
			b.Bind(e.Value, e.nominal)
		}
	}
	return b
}

// OpenNetwork stands for the outputs of a network that is being fitted.
func (d *Draft) OpenNetwork(name string, shape lane.Network, inputs graph.Expr) graph.Expr {
	e := d.add(RoleNoise, name, shape.Outputs)
	e.Draw, d.open = graph.Zeros(shape.Outputs), append(d.open, OpenNetwork{Name: name, Shape: shape, inputs: inputs})
	return e.Value
}

// BuildOpen is Build for a draft whose free params vary, and whose networks are open.
func (d *Draft) BuildOpen(free []FreeParam, measured []Named) (o *Open, err error) {
	d.Objective, d.Constraints = &SignalDraft{Signal: Signal{Sign: 1}, Value: graph.Vector(0)}, nil
	o, d.opened = &Open{Free: free, Networks: d.open}, true
	if o.Spec, err = d.Build(); err != nil {
		return nil, err
	}
	ofStep := func(at Place, list ...Named) ([]Variable, *graph.Func, error) {
		names, value, err := checkList(at, list, MaxObservations, func(x graph.Expr) (graph.Expr, error) { return d.check(at, x, 0, stepRoles...) })
		if err != nil {
			return nil, nil, err
		}
		f, err := d.stepFunc(o.Spec, value)
		return names, f, err
	}
	for i, n := range o.Networks {
		if _, o.Networks[i].Inputs, err = ofStep(Place{"network", n.Name, "inputs"}, Named{Value: n.inputs}); err != nil {
			return nil, err
		}
	}
	if o.Delays != nil {
		if _, o.Late, err = ofStep(Place{Table: "action", Key: "delay"}, Named{Value: d.steps}); err != nil {
			return nil, err
		}
	}
	o.Measured, o.Measure, err = ofStep(Place{Table: "fit", Key: "measured"}, measured...)
	return o, err
}

// stated lists the entries of a role that the problem itself declares.
func (d *Draft) stated(role Role) []*Entry {
	return slices.DeleteFunc(d.withRole(role), func(e *Entry) bool { return e.added })
}
