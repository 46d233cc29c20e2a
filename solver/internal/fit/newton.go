package fit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	// A residual under this share of its reading's spread counts as rounding.
	leastResidual = 1e-7
	// A run that is not finite counts as if it were off by so many spreads throughout.
	divergedResidual = 1e3
	// leastDamping keeps a start that no reading depends on where it is.
	leastDamping = 1e-10
)

// estimate is a member, with a start for each of some stretches.
type estimate struct {
	member
	shots []shot
	// These are known once it has been shot. scales is 1 over the usual residual of each reading.
	scales  []float64
	misfits []misfit
}

func (e estimate) stretches() []stretch {
	stretches := make([]stretch, len(e.shots))
	for i, s := range e.shots {
		stretches[i] = s.stretch
	}
	return stretches
}

// onTrack starts each stretch where the track has it.
func (f *fitter) onTrack(m member, stretches []stretch) estimate {
	e := estimate{member: m}
	for _, s := range stretches {
		e.shots = append(e.shots, shot{s, f.xAt(m, s.first)})
	}
	return e
}

// squares sums each reading's squared residuals.
func (f *fitter) squares(e estimate) []float64 {
	sums := make([]float64, len(f.shows))
	for i, m := range e.misfits {
		for c, spread := range f.readingSpreads {
			if sums[c] += m.squares[c]; m.diverged {
				sums[c] += float64(e.shots[i].rows) * square(divergedResidual*spread)
			}
		}
	}
	return sums
}

// cost is the sum of the scaled squares.
func (f *fitter) cost(e estimate) (sum float64) {
	for c, squares := range f.squares(e) {
		sum += squares * e.scales[c] * e.scales[c]
	}
	return sum
}

// rescaled gives scales under which each reading's residuals have a mean square of 1, and minus the likelihood's logarithm.
func (f *fitter) rescaled(e estimate) (scales []float64, unlikelihood float64) {
	for c, squares := range f.squares(e) {
		count := float64(len(within(f.readings[c], e.stretches())))
		usual := max(math.Sqrt(squares/max(count, 1)), leastResidual*f.readingSpreads[c])
		scales, unlikelihood = append(scales, 1/usual), unlikelihood+count*math.Log(usual)
	}
	return scales, unlikelihood
}

// aim says what a search moves, and the share of the cost that a step must gain to be followed by another.
type aim struct {
	params bool
	gain   float64
}

var (
	roughly    = aim{true, 1e-3}
	closely    = aim{true, 0}
	startsOnly = aim{false, 1e-4}
)

// newton is Levenberg and Marquardt's method on the params and the shots' starts. Between its passes it learns the scales.
func (f *fitter) newton(ctx context.Context, e estimate, a aim) (_ estimate, err error) {
	const passes, steps, leastGain = 5, 60, 1e-3
	e.scales = slices.Repeat([]float64{1}, len(f.shows))
	floats.Div(e.scales, f.readingSpreads)
	if e.misfits, err = f.shoot(ctx, e.weights, e.scales, e.shots); err != nil {
		return e, err
	}
	for pass, damping := 0, 1e-3; pass < passes; pass++ {
		scales, _ := f.rescaled(e)
		if ratios := floats.DivTo(make([]float64, len(scales)), scales, e.scales); pass > 0 && floats.Max(ratios) < 1.1 && floats.Min(ratios) > 0.9 {
			break
		}
		e.scales = scales
		if e.misfits, err = f.shoot(ctx, e.weights, e.scales, e.shots); err != nil || len(f.estimated) == 0 && (!a.params || len(f.free) == 0) {
			return e, err
		}
		greatest := make([]float64, len(f.free))
		for range steps {
			next, promised := f.dampedStep(e, a.params, damping, greatest)
			if cost := f.cost(e); !(promised > max(a.gain*cost, leastGain)) {
				break
			}
			if next.misfits, err = f.shoot(ctx, e.weights, e.scales, next.shots); err != nil {
				return e, err
			}
			if gained := f.cost(e) - f.cost(next); gained > 0 {
				kept := 2*gained/promised - 1 // Nielsen's rule
				e, damping = next, max(damping*max(0.1, 1-kept*kept*kept), leastDamping)
			} else {
				damping = max(8*damping, 1e-6)
			}
		}
		damping = min(damping, 1e-3)
	}
	return e, nil
}

// reduced is the normal equations of the params, once each shot's start is left to follow them.
type reduced struct {
	normal *mat.SymDense
	pull   *mat.VecDense
	// follows has, for each shot, its start's own step in the last column, and in the others how much of each param's it takes back.
	follows []*mat.Dense
	// gain is that of the starts' own steps.
	gain float64
}

func (f *fitter) reduce(misfits []misfit, damping float64) reduced {
	params, states := len(f.free), len(f.estimated)
	sum, r := mat.NewDense(params+1, params+1, nil), reduced{} // the pull is its last column
	for _, m := range misfits {
		for i := range params {
			for j := range params {
				sum.Set(i, j, sum.At(i, j)+m.normal.At(i, j))
			}
			sum.Set(i, params, sum.At(i, params)+m.pull[i])
		}
		if states == 0 {
			continue
		}
		own, shared, follow := mat.NewSymDense(states, nil), mat.NewDense(states, params+1, nil), mat.NewDense(states, params+1, nil)
		own.CopySym(m.normal.SliceSym(params, params+states))
		for i, state := range f.estimated {
			own.SetSym(i, i, own.At(i, i)*(1+damping)+max(damping, 1e-4)/(f.spreads[state]*f.spreads[state]))
			for j := range params {
				shared.Set(i, j, m.normal.At(params+i, j))
			}
			shared.Set(i, params, m.pull[params+i])
		}
		var factors mat.Cholesky
		if factors.Factorize(own) {
			_ = factors.SolveTo(follow, shared) // a poor condition only makes a poor step, which is then turned down
		}
		var taken mat.Dense
		taken.Mul(shared.T(), follow)
		sum.Sub(sum, &taken)
		r.follows = append(r.follows, follow)
	}
	if r.gain = -sum.At(params, params); params > 0 {
		r.normal, r.pull = mat.NewSymDense(params, nil), mat.NewVecDense(params, nil)
	}
	for i := range params {
		r.pull.SetVec(i, sum.At(i, params))
		for j := i; j < params; j++ {
			r.normal.SetSym(i, j, sum.At(i, j))
		}
	}
	return r
}

// trustedShare is how much of a step keeps each param's change within half of its size. A longer one may land
// on a plateau, such as one where a reaction is off, from which no slope leads back.
func (f *fitter) trustedShare(m member, step []float64) float64 {
	share := 1.0
	for i, place := range f.free {
		if first := f.start.x[place]; first != 0 {
			share = min(share, 0.5*max(math.Abs(first), math.Abs(m.x[place]))/math.Abs(step[i]))
		}
	}
	return share
}

// dampedStep also gives what the step should gain. Each param is damped by the greatest curvature that it has shown.
func (f *fitter) dampedStep(e estimate, params bool, damping float64, greatest []float64) (next estimate, promised float64) {
	r, step := f.reduce(e.misfits, damping), make([]float64, len(f.free))
	next, promised = estimate{member: e.clone(), scales: e.scales}, r.gain
	if params && len(step) > 0 {
		damped, pull := mat.NewSymDense(len(step), nil), mat.VecDenseCopyOf(r.pull)
		damped.CopySym(r.normal)
		for i, place := range f.free {
			greatest[i] = max(greatest[i], r.normal.At(i, i))
			damped.SetSym(i, i, r.normal.At(i, i)+damping*greatest[i])
			if greatest[i] <= 0 || e.x[place] <= f.low[i] && pull.AtVec(i) < 0 || e.x[place] >= f.high[i] && pull.AtVec(i) > 0 {
				for j := range step {
					damped.SetSym(i, j, 0)
				}
				damped.SetSym(i, i, 1)
				pull.SetVec(i, 0)
			}
		}
		var factors mat.Cholesky
		solved := mat.NewVecDense(len(step), step)
		if !factors.Factorize(damped) {
			promised = math.MaxFloat64 // so that the damping grows
		} else {
			_ = factors.SolveVecTo(solved, pull) // as in reduce
			floats.Scale(f.trustedShare(e.member, step), step)
			promised += 2*mat.Dot(solved, r.pull) - mat.Inner(solved, r.normal, solved)
		}
		for i, place := range f.free {
			next.x[place] = min(max(e.x[place]+step[i], f.low[i]), f.high[i])
			step[i] = next.x[place] - e.x[place]
		}
	}
	for i, s := range e.shots {
		x := slices.Concat(s.x[:f.StateSize], next.x[f.StateSize:])
		for j, state := range f.estimated {
			follow := r.follows[i].RawRowView(j)
			x[state] += follow[len(step)] - floats.Dot(follow[:len(step)], step)
		}
		next.shots = append(next.shots, shot{s.stretch, x})
	}
	return next, promised
}
