package fit

import (
	"math"
	"slices"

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

// unexplained gives the shares of the residuals' lasting part and of their white one that the problem's own noises leave over, each
// for the reading where it is most.
func (f *fitter) unexplained(e estimate, residuals []series) (lasting, white float64, err error) {
	const repeats = 4
	if f.givenSize() == f.ActionSize {
		return 1, 1, nil
	}
	noise, err := lower.Func(f.Noise.Func)
	if err != nil {
		return 0, 0, err
	}
	starts, err := f.starts(repeats * len(e.shots))
	if err != nil {
		return 0, 0, err
	}
	evaluator, w := lane.NewEvaluator(noise), make([]float64, f.NoiseSize)
	uniforms, normals := make([]float64, f.Noise.Uniforms), make([]float64, f.Noise.Normals)
	// strays is all that the noises do to the readings, and direct what they do without passing through a state.
	strays, direct := make([]series, len(f.shows)), make([]series, len(f.shows))
	for k, start := range starts {
		s := e.shots[k%len(e.shots)]
		plain, noisy := slices.Clone(s.x), slices.Concat(s.x[:f.fixedSize], start[f.fixedSize:])
		for c := range strays {
			strays[c], direct[c] = append(strays[c], nil), append(direct[c], nil)
		}
		for row := s.first; row < s.end(); row++ {
			f.host.step(e.weights, plain, s.stretch, row)
			next, shown := slices.Clone(f.host.next), slices.Clone(f.host.shown)
			f.stream.Fill(uniforms, philox.StepUniform, uint32(k), int64(row*len(uniforms)))
			f.stream.Fill(normals, philox.StepNormal, uint32(k), int64(row*len(normals)))
			evaluator.Eval(w, noisy, f.host.t, uniforms, normals)
			given := f.host.given[len(f.host.given)-f.NoiseSize+f.outputs():]
			for i := range given {
				if math.IsNaN(given[i]) {
					given[i] = w[i]
				}
			}
			for i, of := range [][]series{direct, strays} {
				f.host.stepAsGiven(e.weights, [][]float64{plain, noisy}[i], s.stretch, row)
				for c := range of {
					of[c][k] = append(of[c][k], f.miss(c, f.host.shown[c]-shown[c]))
				}
			}
			plain = next
			copy(noisy, f.host.next)
		}
	}
	left := func(own, found float64) float64 {
		switch {
		case found == 0:
			return 0
		case math.IsNaN(own):
			return 1
		default:
			return math.Sqrt(max(1-square(own/found), 0))
		}
	}
	for c, of := range residuals {
		ownLasting, _, _ := strays[c].regress().split()
		_, _, ownWhite := direct[c].regress().split()
		foundLasting, _, foundWhite := of.regress().split()
		lasting, white = max(lasting, left(ownLasting, foundLasting)), max(white, left(ownWhite, foundWhite))
	}
	return lasting, white, nil
}

// noiseOf describes some pushes, with a share of their lasting part and of their white one, and is nil if none matters. Where they are known only at some
// rows, those that add up are spread over the rows between.
func (f *fitter) noiseOf(m member, p pushes, lastingShare, whiteShare float64, addUp bool, stretches []stretch) *fitted.Noise {
	const negligible = 1e-6
	n, names := &fitted.Noise{}, f.names()
	var kept pushes
	for i, state := range f.felt {
		known := float64(len(slices.DeleteFunc(slices.Concat(p[i]...), math.IsNaN))) / float64(rowsOf(stretches))
		lasting, persistence, white := p[i].regress().split()
		if lasting, white = lasting*lastingShare, white*whiteShare; addUp {
			lasting, white = lasting*known, white*math.Sqrt(known)
		}
		if size := lasting + white; !(size > negligible*f.spreads[state]) || math.IsInf(size, 0) {
			continue
		}
		n.Of, kept = append(n.Of, names[state]), append(kept, p[i])
		n.Lasting, n.White = append(n.Lasting, float32(lasting)), append(n.White, float32(white))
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
