package model

import (
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// Pins let a scan give per-episode noises the values of its params, on the draws that Init takes.
type Pins struct {
	// Init is (pinned, values, uniforms, normals) → x. The first two have an element for each of the per-episode noises'.
	// Whatever is drawn from a pinned one follows it.
	Init *graph.Func
	// Noises lists those that the problem states, and the params that vary, so far as the plant or the scores read them.
	Noises []Pin
}

// Pin is a per-episode noise, and the place of its First element among them all.
type Pin struct {
	Variable
	First int
	// Param holds if it stands for one.
	Param bool
}

// settlePins follows Init, whose variables these are.
func (d *Draft) settlePins(s *Spec, init []drawn) error {
	pins, first, read := &Pins{}, 0, d.readByThePlant()
	for _, e := range d.withRole(RoleEpisodeNoise) {
		if read[e.Value] && (!e.added || given(e.nominal)) {
			pins.Noises = append(pins.Noises, Pin{Variable{strings.Trim(e.Name, "()"), e.Size}, first, e.added})
		}
		first += e.Size
	}
	if pins.Noises == nil {
		return nil
	}
	draws, err := d.checkDraws(init, false)
	if err != nil {
		return err
	}
	s.Pins = pins
	pins.Init, err = graph.Sketch(func(args ...graph.Expr) graph.Expr {
		b, pinned, values := graph.Binding{}, graph.Read(args[0]), graph.Read(args[1])
		spread(b, draws[roleUniform], args[2])
		spread(b, draws[roleNormal], args[3])
		return drawInOrder(b, init, d.fullState(), func(e *Entry, value graph.Expr) graph.Expr {
			if e.Role != RoleEpisodeNoise {
				return value
			}
			return pinned.Take(e.Size).Select(values.Take(e.Size), value)
		})
	}, first, first, s.Init.Uniforms, s.Init.Normals)
	return err
}

// readByThePlant marks the variables that something other than the controller reads, but for those that give a delay:
// its line is only as long as their draws need.
func (d *Draft) readByThePlant() map[graph.Expr]bool {
	read := map[graph.Expr]bool{}
	for _, x := range slices.DeleteFunc(d.plantParts(), func(x graph.Expr) bool { return !given(x) }) {
		for _, input := range graph.Inputs(x) {
			read[input] = true
		}
	}
	for _, e := range d.withRole(RoleAction) {
		if given(e.Delay) {
			for _, input := range graph.Inputs(e.Delay) {
				read[input] = false
			}
		}
	}
	return read
}

// plantParts lists the expressions of all but the controller. Some are not given.
func (d *Draft) plantParts() (parts []graph.Expr) {
	if d.Objective != nil {
		parts = append(parts, d.Objective.Value)
	}
	for _, c := range d.Constraints {
		parts = append(parts, c.Value)
	}
	for _, item := range d.observed() {
		parts = append(parts, item.Value)
	}
	for _, e := range d.entries {
		if e.Role != RolePolicyState {
			parts = append(parts, e.Init, e.Next, e.Rate, e.Draw)
		}
	}
	return parts
}
