package fit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

// firstTrack is a guess that starts can be estimated from. Readings that show states put those right, and a filter follows any
// others. That is slow, and on a long log a steady plant finds its way by itself.
func (f *fitter) firstTrack(m member, stretches []stretch) error {
	const stateNoise, sensorNoise = 0.3, 0.03 // in usual moves, and in spreads
	f.follow(m, stretches)
	f.measureStates(stretches)
	if len(f.estimated) == 0 || slices.Min(f.shows) >= 0 || rowsOf(stretches) > 2*exploredRows && f.steadyFor(m, sample(stretches, exploredRows)) == math.MaxInt {
		return nil
	}
	host, err := f.slopesOnHost()
	if err != nil {
		return err
	}
	noises := f.usualMoves(sample(stretches, exploredRows))
	floats.Scale(stateNoise, noises)
	host.filter(m, stretches, noises, floats.ScaleTo(make([]float64, len(f.shows)), sensorNoise, f.readingSpreads), true)
	f.measureStates(stretches)
	return nil
}

// usualMoves is the spread of each felt state's steps on the track.
func (f *fitter) usualMoves(stretches []stretch) []float64 {
	moves := make([]float64, len(f.felt))
	for i, state := range f.felt {
		var steps []float64
		for _, s := range stretches {
			for row := s.first + 1; row < s.end(); row++ {
				steps = append(steps, f.tracked(row)[state]-f.tracked(row - 1)[state])
			}
		}
		moves[i] = spreadOf(steps)
	}
	return moves
}

// shownPushes is what takes each step to the next row's readings, for the states that the log shows.
func (f *fitter) shownPushes(m member, stretches []stretch) pushes {
	p := f.newPushes(stretches)
	for k, s := range stretches {
		for row := s.first; row < s.end()-1; row++ {
			f.host.step(m.weights, f.xAt(m, row), s, row)
			for c, state := range f.shows {
				if state >= 0 {
					p[slices.Index(f.felt, state)][k][row-s.first] = f.miss(c, f.readings[c].Values[row+1]-f.host.next[state])
				}
			}
		}
	}
	return p
}

// disturbances are the corrections of the Kalman filter that best foretells the readings: pushes on the states under which
// the model follows the log. Its one setting is how much of a state's usual step is noise.
func (f *fitter) disturbances(m member, stretches []stretch, residuals []series) (best pushes, err error) {
	if len(f.estimated) == 0 {
		return f.shownPushes(m, stretches), nil
	}
	host, err := f.slopesOnHost()
	if err != nil {
		return nil, err
	}
	sensors, moves := make([]float64, len(residuals)), f.usualMoves(stretches)
	for c, of := range residuals {
		lasting, _, white := of.regress().split()
		sensors[c] = max(white, 0.01*lasting, leastResidual*f.readingSpreads[c])
	}
	least := math.Inf(1)
	for _, share := range []float64{1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1} {
		if p, miss := host.filter(m, stretches, floats.ScaleTo(make([]float64, len(moves)), share, moves), sensors, false); miss < least || best == nil {
			best, least = p, miss
		}
	}
	return best, nil
}

// filter takes the standard deviation of each state's noise and of each sensor's. Its miss grows with the errors of its forecasts.
// If it tracks, its states become the track.
func (s *slopes) filter(m member, stretches []stretch, noises, sensors []float64, tracks bool) (p pushes, miss float64) {
	size, params := len(s.felt), len(s.free)
	p, squares := s.newPushes(stretches), make([]float64, len(sensors))
	sight, gain, moved := mat.NewVecDense(size, nil), mat.NewVecDense(size, nil), mat.NewDense(size, size, nil)
	for k, in := range stretches {
		x, doubt := s.xAt(m, in.first), mat.NewDense(size, size, nil)
		for i := 0; tracks && i < size; i++ {
			doubt.Set(i, i, square(s.spreads[s.felt[i]]))
		}
		for row := in.first; row < in.end(); row++ {
			s.start(x)
			s.step(m.weights, in, row)
			push, read := mat.NewVecDense(size, nil), false
			for c, column := range s.readings {
				residual := s.miss(c, column.Values[row]-s.shown[c])
				if math.IsNaN(residual) {
					continue
				}
				for i := range size {
					sight.SetVec(i, s.slope(c, params+i))
				}
				gain.MulVec(doubt, sight)
				variance := mat.Dot(sight, gain) + sensors[c]*sensors[c]
				push.AddScaledVec(push, (residual-mat.Dot(sight, push))/variance, gain)
				doubt.RankOne(doubt, -1/variance, gain, gain)
				squares[c], read = squares[c]+residual*residual, true
			}
			for i, state := range s.felt {
				if x[state] += push.AtVec(i); read {
					p[i][k][row-in.first] = push.AtVec(i)
				}
			}
			if tracks && optim.Finite(x) {
				copy(s.tracked(row), x)
			}
			s.start(x)
			s.step(m.weights, in, row)
			transposed := mat.NewDense(size, size, s.carry[s.FullSize+params*size:])
			moved.Mul(doubt, transposed)
			doubt.Mul(transposed.T(), moved)
			for i, noise := range noises {
				doubt.Set(i, i, doubt.At(i, i)+noise*noise)
			}
			if copy(x, s.carry); !optim.Finite(x) || !optim.Finite(doubt.RawMatrix().Data) {
				x = s.xAt(m, min(row+1, in.end()-1))
				doubt.Zero()
			}
		}
	}
	for c, sum := range squares {
		miss += math.Log(sum + sensors[c]*sensors[c])
	}
	return p, miss
}
