package fit

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/problem/fitted"
)

// scaleInputs holds each network's inputs to what they were on the track. Unless that would spoil its weights, it also centres them.
func (f *fitter) scaleInputs(m member, stretches []stretch, centre bool) error {
	columns, b := make([][]float64, len(f.host.inputs)), newBox(len(f.host.inputs))
	inputs, err := f.inputsAlone(m)
	if err != nil {
		return err
	}
	every, count := rowsOf(stretches)/exploredRows+1, 0
	for _, s := range stretches {
		for row := s.first; row < s.end(); row, count = row+1, count+1 {
			values := inputs(s, row)
			b.add(values)
			for i := 0; count%every == 0 && i < len(values); i++ {
				if math.Abs(values[i]) < math.MaxFloat32 {
					columns[i] = append(columns[i], values[i])
				}
			}
		}
	}
	changed, first := *f.plant, 0
	changed.networks = slices.Clone(f.networks)
	for k := range changed.networks {
		n := &changed.networks[k]
		n.Low, n.High, n.Centre, n.Spread = slices.Clone(n.Low), slices.Clone(n.High), slices.Clone(n.Centre), slices.Clone(n.Spread)
		for i := range n.Low {
			if n.Low[i], n.High[i] = b.widened(first + i); centre && columns[first+i] != nil {
				n.Centre[i], n.Spread[i] = float32(stat.Mean(columns[first+i], nil)), float32(spreadOf(columns[first+i]))
			}
		}
		first += len(n.Low)
	}
	return f.adopt(&changed)
}

// inputsAlone gives the networks' inputs at a row. It runs no network unless one reads another.
func (f *fitter) inputsAlone(m member) (func(s stretch, row int) []float64, error) {
	host := f.host
	if len(f.Networks) == 1 {
		var err error
		if host, err = f.stepperBy(f.plant, true); err != nil {
			return nil, err
		}
	}
	return func(s stretch, row int) []float64 {
		host.step(m.weights, f.xAt(m, row), s, row)
		return host.inputs
	}, nil
}

// scaleOutputs gives each output the unit in which, held for a stretch, it would move the readings by their usual residual.
func (f *fitter) scaleOutputs(m member, stretches []stretch, length int) error {
	const small, blindUnit = 1e-6, 0.1
	var shots []shot
	for _, s := range some(cut(sample(stretches, exploredRows), length+1), 64) {
		shots = append(shots, shot{s, f.xAt(m, s.first)})
	}
	plain, changed, first := f.residuals(m.weights, shots), *f.plant, 0
	changed.networks = slices.Clone(f.networks)
	for k, n := range f.Networks {
		units := make([]float64, n.Shape.Outputs)
		for output := range units {
			weights, squares := slices.Clone(m.weights), 0.0
			n.Shape.Last().Row(weights[first:], output)[n.Shape.Inputs-1] = small
			for c, moved := range f.residuals(weights, shots) {
				for i, run := range moved {
					for row := range run {
						run[row] -= plain[c][i][row]
					}
				}
				squares += moved.regress().variance / max(plain[c].regress().variance, square(1e-3*f.readingSpreads[c]))
			}
			if units[output] = small / math.Sqrt(squares); !(units[output] < math.MaxFloat32) {
				units[output] = blindUnit
			}
		}
		changed.networks[k].Units, first = fitted.Narrow(units), first+n.Shape.Weights()
	}
	return f.adopt(&changed)
}

// newMember has random hidden units, which nothing reads yet.
func (f *fitter) newMember(base member) member {
	m, first := base.clone(), 0
	for _, n := range f.Networks {
		for _, layer := range n.Shape.Layers() {
			for i := range layer.Rows * layer.Stride {
				m.weights[first+layer.First+i] = f.random.NormFloat64() * math.Sqrt(2/float64(layer.Stride))
			}
		}
		first += n.Shape.Weights()
	}
	return m
}

// firstLength is that of the first lesson. Where states are hidden, a network's effect takes some steps to show.
func (f *fitter) firstLength() int { return max(f.lead(0), 1) }

// prepare scales the networks to a base whose own are 0, and makes so many members.
func (f *fitter) prepare(base member, stretches []stretch, count int) (members []member, err error) {
	if err := f.scaleInputs(base, stretches, true); err != nil {
		return nil, err
	}
	for range count {
		members = append(members, f.newMember(base))
	}
	return members, f.scaleOutputs(base, stretches, f.firstLength())
}

// school gives members lessons on ever longer stretches, from one length to another, or as far as a free run stays steady.
func (f *fitter) school(ctx context.Context, base member, members []member, stretches []stretch, l lesson, longest int) ([]member, error) {
	const growth = 8
	t, err := f.newTeacher(ctx, base, stretches)
	for err == nil {
		f.progress(fmt.Sprintf("fitting the networks to stretches of %d rows", l.length))
		if members, err = t.teach(ctx, members, l); err != nil {
			break
		}
		next := min(growth*l.length, longest, longestOf(stretches))
		if next > l.length {
			next = min(next, f.steadyFor(members[0], sample(stretches, filteredRows)))
		}
		if next < 2*l.length {
			break
		}
		l.length, l.rate = next, l.rate/2
	}
	return members, err
}
