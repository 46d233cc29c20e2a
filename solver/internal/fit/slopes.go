package fit

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

// slopes takes steps with their derivatives on the host.
type slopes struct {
	*fitter
	evaluator *lane.Evaluator
	given     []float64
	// carry is x and the changes, as advance has them. shown is the readings, and then their derivative in each unknown.
	results, carry, shown []float64
}

func (f *fitter) slopesOnHost() (*slopes, error) {
	if f.slopes != nil {
		return f.slopes, nil
	}
	size := f.FullSize + len(f.firstChanges())
	step, err := graph.Sketch(func(args ...graph.Expr) graph.Expr {
		moved, shown := f.advance(args[0], graph.Read(args[1]), args[2], args[3])
		return graph.Concat(moved, graph.Concat(shown...))
	}, f.weights, size, f.givenSize(), 1)
	if err != nil {
		return nil, err
	}
	program, err := lower.Func(step)
	if err != nil {
		return nil, err
	}
	results := make([]float64, step.Size())
	f.slopes = &slopes{f, lane.NewEvaluator(program), make([]float64, f.givenSize()), results, results[:size], results[size:]}
	return f.slopes, nil
}

func (s *slopes) start(x []float64) { copy(s.carry, slices.Concat(x, s.firstChanges())) }

func (s *slopes) step(weights []float64, in stretch, row int) {
	s.evaluator.Eval(s.results, weights, s.carry, fill(s.given, s.record.given, row), []float64{float64(in.t + row - in.first)})
}

// slope is a reading's derivative in an unknown.
func (s *slopes) slope(reading, unknown int) float64 {
	return s.shown[(1+unknown)*len(s.shows)+reading]
}

// residuals has a series for each reading.
func (f *fitter) residuals(weights []float64, shots []shot) []series {
	all := make([]series, len(f.shows))
	for _, s := range shots {
		for c := range all {
			all[c] = append(all[c], make([]float64, s.rows))
		}
		f.host.run(weights, s, func(row int, _ []float64) {
			for c, of := range all {
				if of[len(of)-1][row-s.first] = f.miss(c, f.readings[c].Values[row]-f.host.shown[c]); math.IsInf(f.host.shown[c], 0) {
					of[len(of)-1][row-s.first] = math.NaN()
				}
			}
		})
	}
	return all
}
