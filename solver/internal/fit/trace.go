package fit

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// trace follows the readings back through the laws, to all that they depend on.
func (p *plant) trace() error {
	f, err := graph.Sketch(func(args ...graph.Expr) graph.Expr {
		ports := p.ports(args[0], args[1], graph.Concat(args[2], graph.Zeros(p.givenSize()-p.ActionSize).Add(math.NaN())), args[3])
		parts := []graph.Expr{graph.Raise(p.Laws, ports...), p.Measure.Call(ports...)}
		for _, n := range p.Networks {
			parts = append(parts, n.Inputs.Call(ports...))
		}
		return graph.Concat(parts...)
	}, p.FullSize, p.outputs(), p.ActionSize, 1)
	if err != nil {
		return err
	}
	program, err := lower.Func(f)
	if err != nil {
		return err
	}
	readings, rest := program.Outputs[p.FullSize:][:p.Measure.Size()], program.Outputs[p.FullSize+p.Measure.Size():]
	var networkOf []int
	var inputs [][]lane.Ref
	for i, n := range p.Networks {
		networkOf, inputs, rest = append(networkOf, slices.Repeat([]int{i}, n.Shape.Outputs)...), append(inputs, rest[:n.Inputs.Size()]), rest[n.Inputs.Size():]
	}
	seen, felt, called := make([]bool, len(program.Code)), make([]bool, p.FullSize), make([]bool, len(p.Networks))
	for pending := slices.Clone(readings); len(pending) > 0; pending = pending[1:] {
		in := &program.Code[pending[0]]
		switch {
		case seen[pending[0]]:
		case in.Op == lane.Input && in.Port == 0:
			felt[in.Index], pending = true, append(pending, program.Outputs[in.Index])
		case in.Op == lane.Input && in.Port == 1:
			called[networkOf[in.Index]], pending = true, append(pending, inputs[networkOf[in.Index]]...)
		default:
			pending = append(pending, in.Operands()...)
		}
		seen[pending[0]] = true
	}
	for _, reading := range readings {
		in := program.Code[reading]
		if p.shows = append(p.shows, -1); in.Op == lane.Input && in.Port == 0 && int(in.Index) < p.StateSize {
			p.shows[len(p.shows)-1] = int(in.Index)
		}
	}
	for place, is := range felt {
		if is && place < p.StateSize {
			p.felt = append(p.felt, place)
		} else if is && place >= p.fixedSize {
			p.feltNoises = append(p.feltNoises, place)
		}
	}
	if i := slices.IndexFunc(p.free, func(place int) bool { return !felt[place] }); i >= 0 {
		return fault.Input("fit, free: nothing that is measured depends on %s, so no log can tell its value. Starting states are estimated without a param", p.names()[p.free[i]])
	}
	if i := slices.Index(called, false); i >= 0 {
		return fault.Input("network %q: nothing that is measured depends on it, so no log can fit it", p.Networks[i].Name)
	}
	return nil
}
