package fit

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/problem/fitted"
)

// eachInput visits the networks' inputs at each row of the track, as the readings correct it.
func (f *fitter) eachInput(m member, stretches []stretch, visit func(inputs []float64)) (err error) {
	host := f.host
	if len(f.Networks) == 1 { // no network needs to run
		if host, err = f.stepperBy(f.plant, true); err != nil {
			return err
		}
	}
	for _, s := range stretches {
		for row := s.first; row < s.end(); row++ {
			x := f.xAt(m, row)
			f.correct(x, row)
			host.step(m.weights, x, s, row)
			visit(host.inputs)
		}
	}
	return nil
}

// setInputs changes how each input is scaled, given its place among those of all the networks.
func (f *fitter) setInputs(set func(n *fitted.Network, own, place int)) error {
	changed, place := *f.plant, 0
	changed.networks = slices.Clone(f.networks)
	for k := range changed.networks {
		n := &changed.networks[k]
		n.Low, n.High, n.Centre, n.Spread = slices.Clone(n.Low), slices.Clone(n.High), slices.Clone(n.Centre), slices.Clone(n.Spread)
		for own := range n.Low {
			set(n, own, place)
			place++
		}
	}
	return f.adopt(&changed)
}

// centreInputs measures each input from its mean on the track, in its spread.
func (f *fitter) centreInputs(m member, stretches []stretch) error {
	columns := make([][]float64, len(f.host.inputs))
	if err := f.eachInput(m, sample(cut(stretches, 64), exploredRows), func(inputs []float64) {
		for i, value := range inputs {
			if math.Abs(value) < math.MaxFloat32 {
				columns[i] = append(columns[i], value)
			}
		}
	}); err != nil {
		return err
	}
	return f.setInputs(func(n *fitted.Network, own, place int) {
		if n.Low[own], n.High[own] = -math.MaxFloat32, math.MaxFloat32; columns[place] != nil {
			n.Centre[own], n.Spread[own] = float32(stat.Mean(columns[place], nil)), float32(spreadOf(columns[place]))
		}
	})
}

// freeInputs lifts their limits, since hidden states go where the lessons take them.
func (f *fitter) freeInputs() error {
	return f.setInputs(func(n *fitted.Network, own, _ int) { n.Low[own], n.High[own] = -math.MaxFloat32, math.MaxFloat32 })
}

// holdInputs limits them to what they are on the members' runs. It leaves the track on the first member.
func (f *fitter) holdInputs(ctx context.Context, members []member, stretches []stretch) error {
	b := newBox(len(f.host.inputs))
	for _, m := range slices.Backward(members) {
		_, err := f.trackOf(ctx, m, stretches)
		if err == nil {
			err = f.eachInput(m, stretches, b.add)
		}
		if err != nil {
			return err
		}
	}
	return f.setInputs(func(n *fitted.Network, own, place int) { n.Low[own], n.High[own] = b.widened(place) })
}

// scaleOutputs gives each output the unit in which, held for a stretch, it would move the readings by their usual residual.
func (f *fitter) scaleOutputs(m member, stretches []stretch, length int) error {
	const small, blindUnit = 1e-6, 0.1
	var shots []shot
	for _, s := range some(cut(sample(stretches, exploredRows), length+1), 64) {
		shots = append(shots, shot{s, f.xAt(m, s.first)})
		f.correct(shots[len(shots)-1].x, s.first)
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
	if err := f.centreInputs(base, stretches); err != nil {
		return nil, err
	}
	for range count {
		members = append(members, f.newMember(base))
	}
	return members, f.scaleOutputs(base, stretches, f.firstLength())
}

// school gives members lessons on ever longer stretches, from one length to another, or as far as a free run stays steady.
// The stressed stretches are drawn that much more often.
func (f *fitter) school(ctx context.Context, base member, members []member, stretches, stressed []stretch, l lesson, longest int) ([]member, error) {
	const growth = 8
	if err := f.freeInputs(); err != nil {
		return nil, err
	}
	t, err := f.newTeacher(ctx, base, slices.Concat(stretches, stressed))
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
	if err != nil {
		return nil, err
	}
	return members, f.holdInputs(ctx, members, stretches)
}
