package fit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/fitted"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

// filteredRows are enough to measure a residual's size and persistence.
const filteredRows = 1 << 13

// pushes has a series for each felt state.
type pushes []series

func (f *fitter) newPushes(stretches []stretch) pushes {
	p := make(pushes, len(f.felt))
	for i := range p {
		for _, s := range stretches {
			p[i] = append(p[i], slices.Repeat([]float64{math.NaN()}, s.rows))
		}
	}
	return p
}

// shownPushes is what takes each step to the next row's readings, for the states that the log shows.
func (f *fitter) shownPushes(m member, stretches []stretch) pushes {
	p := f.newPushes(stretches)
	for k, s := range stretches {
		for row := s.first; row < s.end()-1; row++ {
			f.host.step(m.weights, f.xAt(m, row), s, row)
			for c, state := range f.shows {
				if state >= 0 {
					p[slices.Index(f.felt, state)][k][row-s.first] = f.readings[c].Values[row+1] - f.host.next[state]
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
	host, err := f.newSlopes()
	if err != nil {
		return nil, err
	}
	sensors, moves := make([]float64, len(residuals)), make([]float64, len(f.felt))
	for c, of := range residuals {
		lasting, _, white := of.regress().split()
		sensors[c] = max(white, 0.01*lasting, leastResidual*f.readingSpreads[c])
	}
	for i, state := range f.felt {
		var steps []float64
		for _, s := range stretches {
			for row := s.first + 1; row < s.end(); row++ {
				steps = append(steps, f.tracked(row)[state]-f.tracked(row - 1)[state])
			}
		}
		moves[i] = spreadOf(steps)
	}
	least := math.Inf(1)
	for _, share := range []float64{1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1} {
		if p, miss := host.filter(m, stretches, floats.ScaleTo(make([]float64, len(moves)), share, moves), sensors); miss < least || best == nil {
			best, least = p, miss
		}
	}
	return best, nil
}

// filter takes the standard deviation of each state's noise and of each sensor's. Its miss grows with the errors of its forecasts.
func (s *slopes) filter(m member, stretches []stretch, noises, sensors []float64) (p pushes, miss float64) {
	size, params := len(s.felt), len(s.free)
	p, squares := s.newPushes(stretches), make([]float64, len(sensors))
	sight, gain, moved := mat.NewVecDense(size, nil), mat.NewVecDense(size, nil), mat.NewDense(size, size, nil)
	for k, in := range stretches {
		x, doubt := s.xAt(m, in.first), mat.NewDense(size, size, nil)
		for row := in.first; row < in.end(); row++ {
			s.start(x)
			s.step(m.weights, in, row)
			push, read := mat.NewVecDense(size, nil), false
			for c, column := range s.readings {
				residual := column.Values[row] - s.shown[c]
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

// sensorErrors are the least shifts of the states that would explain the free run's residuals.
func (f *fitter) sensorErrors(e estimate, residuals []series) pushes {
	const small = 1e-4
	size, stretches := len(f.felt), e.stretches()
	sight, rows := mat.NewDense(len(f.shows), size, nil), some(cut(stretches, 1), 64)
	for _, s := range rows {
		x := f.xAt(e.member, s.first)
		f.host.step(e.weights, x, s, s.first)
		plain := slices.Clone(f.host.shown)
		for i, state := range f.felt {
			shifted := slices.Clone(x)
			shifted[state] += small * f.spreads[state]
			f.host.step(e.weights, shifted, s, s.first)
			for c, shown := range f.host.shown {
				if slope := (shown - plain[c]) / small / f.readingSpreads[c]; math.Abs(slope) > math.Abs(sight.At(c, i)) {
					sight.Set(c, i, slope) // the steepest, since a sensor may be blind in some states
				}
			}
		}
	}
	var normal mat.SymDense
	var shifts mat.Dense
	normal.SymOuterK(1, sight.T())
	shifts.Mul(optim.Apply(&normal, func(value float64) float64 { return 1 / (value + 1e-3) }), sight.T())
	p := f.newPushes(stretches)
	for i, state := range f.felt {
		for k, s := range stretches {
			for row := range s.rows {
				sum := 0.0
				for c, share := range shifts.RawRowView(i) {
					if math.Abs(share) > 1e-6 {
						sum += share * residuals[c][k][row] / f.readingSpreads[c]
					}
				}
				p[i][k][row] = sum * f.spreads[state]
			}
		}
	}
	return p
}

// unexplained is the share of the residuals' size that the problem's own noises leave over, for the reading where that is most.
func (f *fitter) unexplained(e estimate, residuals []series) (float64, error) {
	const repeats = 4
	if f.givenSize() == f.ActionSize {
		return 1, nil
	}
	noise, err := lower.Func(f.Noise.Func)
	if err != nil {
		return 0, err
	}
	starts, err := f.starts(repeats * len(e.shots))
	if err != nil {
		return 0, err
	}
	evaluator, w, squares := lane.NewEvaluator(noise), make([]float64, f.NoiseSize), make([]float64, len(f.shows))
	uniforms, normals := make([]float64, f.Noise.Uniforms), make([]float64, f.Noise.Normals)
	for k, start := range starts {
		s := e.shots[k%len(e.shots)]
		x := slices.Concat(s.x[:f.fixedSize], start[f.fixedSize:])
		f.host.run(e.weights, s, func(row int, _ []float64) {
			plain := slices.Clone(f.host.results)
			f.stream.Fill(uniforms, philox.StepUniform, uint32(k), int64(row*len(uniforms)))
			f.stream.Fill(normals, philox.StepNormal, uint32(k), int64(row*len(normals)))
			evaluator.Eval(w, x, f.host.t, uniforms, normals)
			for i, given := range f.host.given[len(f.host.given)-f.NoiseSize+f.outputs():] {
				if math.IsNaN(given) {
					f.host.given[len(f.host.given)-f.NoiseSize+f.outputs()+i] = w[i]
				}
			}
			f.host.stepAsGiven(e.weights, x, s.stretch, row)
			for c, shown := range f.host.shown {
				squares[c] += math.Pow(shown-plain[f.FullSize+c], 2) / float64(repeats*rowsOf(e.stretches()))
			}
			copy(x, f.host.next)
			copy(f.host.results, plain)
		})
	}
	most := 0.0
	for c, of := range residuals {
		if left := 1 - squares[c]/of.regress().variance; !(left <= most) {
			most = left
		}
	}
	if math.IsNaN(most) {
		return 1, nil
	}
	return math.Sqrt(most), nil
}

// noiseOf describes some pushes at a share of their size, and is nil if none matters. Where they are known only at some
// rows, those that add up are spread over the rows between.
func (f *fitter) noiseOf(m member, p pushes, share float64, addUp bool, stretches []stretch) *fitted.Noise {
	const negligible = 1e-6
	n, names := &fitted.Noise{}, f.names()
	var kept pushes
	for i, state := range f.felt {
		known := float64(len(slices.DeleteFunc(slices.Concat(p[i]...), math.IsNaN))) / float64(rowsOf(stretches))
		lasting, persistence, white := p[i].regress().split()
		if addUp {
			lasting, white = lasting*known, white*math.Sqrt(known)
		}
		if size := share * (lasting + white); !(size > negligible*f.spreads[state]) || math.IsInf(size, 0) {
			continue
		}
		n.Of, kept = append(n.Of, names[state]), append(kept, p[i])
		n.Lasting, n.White = append(n.Lasting, float32(share*lasting)), append(n.White, float32(share*white))
		n.Persistence = append(n.Persistence, float32(math.Pow(persistence, known)))
		if f.mustBePositive(m, state, stretches) {
			n.Positive = append(n.Positive, names[state])
		}
	}
	if kept == nil {
		return nil
	}
	together := mat.NewSymDense(len(kept), nil)
	for i := range kept {
		for j := range i + 1 {
			together.SetSym(i, j, correlation(kept[i], kept[j]))
		}
	}
	mix := optim.Apply(together, func(value float64) float64 { return math.Sqrt(max(value, 0)) })
	for i := range kept {
		n.Mix = append(n.Mix, fitted.Narrow(mix.RawRowView(i)))
	}
	return n
}

// mustBePositive holds if the formulas have no value where a state is below 0.
func (f *fitter) mustBePositive(m member, state int, stretches []stretch) bool {
	s := stretches[0]
	x := f.xAt(m, s.first)
	x[state] = -0.01 * f.spreads[state]
	f.host.step(m.weights, x, s, s.first)
	return !optim.Finite(f.host.results)
}
