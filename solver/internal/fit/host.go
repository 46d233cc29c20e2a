package fit

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

// stepper takes single steps on the host, for what needs every row of a run. It serves one goroutine.
type stepper struct {
	*record
	evaluator *lane.Evaluator
	given, t  []float64
	results   []float64
	// These are parts of the results: the next x, the readings, and the networks' inputs.
	next, shown, inputs []float64
}

func (f *fitter) stepperOf(p *plant) (*stepper, error) { return f.stepperBy(p, false) }

// stepperBy may take the networks to be 0, which saves their work.
func (f *fitter) stepperBy(p *plant, silent bool) (*stepper, error) {
	step, err := graph.Sketch(func(args ...graph.Expr) graph.Expr {
		s := p.step(func(network int, inputs graph.Expr) graph.Expr {
			if silent {
				return graph.Zeros(p.Networks[network].Shape.Outputs)
			}
			return p.call(network, args[0], 0, inputs)
		}, args[1], args[2], args[3])
		return graph.Concat(s.next, s.shown, s.inputs)
	}, p.weights, p.FullSize, p.givenSize(), 1)
	if err != nil {
		return nil, err
	}
	program, err := lower.Func(step)
	if err != nil {
		return nil, err
	}
	s := &stepper{record: f.record, evaluator: lane.NewEvaluator(program), given: make([]float64, p.givenSize()), t: []float64{0}, results: make([]float64, step.Size())}
	s.next, s.shown, s.inputs = s.results[:p.FullSize], s.results[p.FullSize:][:len(p.shows)], s.results[p.FullSize+len(p.shows):]
	return s, nil
}

// step moves on from x at a row of a stretch.
func (s *stepper) step(weights, x []float64, in stretch, row int) {
	fill(s.given, s.record.given, row)
	s.stepAsGiven(weights, x, in, row)
}

func (s *stepper) stepAsGiven(weights, x []float64, in stretch, row int) {
	s.t[0] = float64(in.t + row - in.first)
	s.evaluator.Eval(s.results, weights, x, s.given, s.t)
}

// run is a free run. At each row, visit finds the step's results in the stepper.
func (s *stepper) run(weights []float64, from shot, visit func(row int, x []float64)) {
	x := slices.Clone(from.x)
	for row := from.first; row < from.end(); row++ {
		s.step(weights, x, from.stretch, row)
		visit(row, x)
		copy(x, s.next)
	}
}

// tracked is the states that are believed to belong to a row.
func (f *fitter) tracked(row int) []float64 { return f.track[row*f.StateSize:][:f.StateSize] }

// xAt is a member's x at a row.
func (f *fitter) xAt(m member, row int) []float64 {
	x := slices.Clone(m.x)
	copy(x, f.tracked(row))
	return x
}

// correct puts a row's readings in the states that they show, and reports whether that leaves nothing to simulate.
func (f *fitter) correct(x []float64, row int) (complete bool) {
	complete = f.complete
	for i, state := range f.shows {
		if reading := f.readings[i].Values[row]; state >= 0 && !math.IsNaN(reading) {
			x[state] = reading
		} else if state >= 0 {
			complete = false
		}
	}
	return complete
}

// follow makes a first track, by a run that each reading corrects.
func (f *fitter) follow(m member, stretches []stretch) {
	for _, s := range stretches {
		x, before := slices.Clone(m.x), slices.Clone(m.x)
		f.correct(x, s.first)
		copy(f.tracked(s.first), x)
		for row := s.first + 1; row < s.end(); row++ {
			if copy(before, x); !f.correct(x, row) {
				f.host.step(m.weights, before, s, row-1)
				if copy(x, f.host.next); !optim.Finite(x) {
					copy(x, m.x)
				}
				f.correct(x, row)
			}
			copy(f.tracked(row), x)
		}
	}
}

// retrack takes the track from an estimate's runs. Without estimated starts, the readings still correct it.
func (f *fitter) retrack(e estimate) {
	if len(f.estimated) == 0 {
		f.follow(e.member, e.stretches())
		return
	}
	for _, s := range e.shots {
		f.host.run(e.weights, s, func(row int, x []float64) {
			if optim.Finite(x) {
				copy(f.tracked(row), x)
			}
		})
	}
}

// measureStates notes how widely each state ranges on the track.
func (f *fitter) measureStates(stretches []stretch) {
	f.spreads = make([]float64, f.StateSize)
	for state := range f.spreads {
		var values []float64
		for _, s := range sample(stretches, exploredRows) {
			for row := s.first; row < s.end(); row++ {
				values = append(values, f.tracked(row)[state])
			}
		}
		f.spreads[state] = spreadOf(values)
	}
}

// steadyFor is how many rows a free run can last, before it has magnified a small error of its start too much to be of use.
func (f *fitter) steadyFor(m member, stretches []stretch) int {
	const small, mostGrowth, tries = 1e-6, 30, 5
	var lasts []int
	for _, s := range some(stretches, tries) {
		change, grown, steps := make([]float64, f.StateSize), 1.0, math.MaxInt
		for i, state := range f.felt {
			change[state] = math.Cos(float64(i)) / math.Sqrt(float64(len(f.felt)))
		}
		for row := s.first; row < s.end(); row++ {
			x := f.xAt(m, row)
			f.host.step(m.weights, x, s, row)
			plain := slices.Clone(f.host.next)
			for _, state := range f.felt {
				x[state] += small * change[state] * f.spreads[state]
			}
			f.host.step(m.weights, x, s, row)
			size := 0.0
			for _, state := range f.felt {
				change[state] = (f.host.next[state] - plain[state]) / small / f.spreads[state]
				size = math.Hypot(size, change[state])
			}
			if grown *= size; grown > mostGrowth {
				steps = row - s.first
			}
			if grown > mostGrowth || !(grown > small) {
				break
			}
			for _, state := range f.felt {
				change[state] /= size
			}
		}
		lasts = append(lasts, steps)
	}
	slices.Sort(lasts)
	return lasts[(len(lasts)-1)/2]
}
