package lq

import (
	"errors"
	"math"
	"math/cmplx"

	"gonum.org/v1/gonum/mat"
)

// The reasons why a regulator has no answer.
var (
	ErrUnstabilizable = errors.New("the plant cannot be stabilized: it has a mode that grows faster than the discount shrinks it, and that no action reaches")
	ErrNoBestAction   = errors.New("the cost has no unique best action: some change of the actions costs nothing, to within rounding, or gains without limit; give every action a quadratic cost")
	ErrUnbounded      = errors.New("the cost has no best action: it rewards large states, and improves without limit as the plant nears instability")
	ErrIllConditioned = errors.New("the Riccati equation is too ill-conditioned to solve in float64: the plant is very unstable, barely controllable, or has a costless mode at the edge of stability; try other units or a shorter step")
)

// Regulator returns the K that minimizes Σ γᵗ zᵀ cost z over the policies a = Ks that make
// √γ(A + BK) stable, where s′ = As + Ba and z = (s, a). So cost is [[Q, N], [Nᵀ, R]], symmetric;
// it may be singular or indefinite. The discount γ may be 1.
func Regulator(a, b, cost mat.Matrix, discount float64) (*mat.Dense, error) {
	r := newRegulator(a, b, discount)
	k, err := r.stabilize()
	if err != nil {
		return nil, err
	}
	return r.optimize(mat.DenseCopyOf(cost), k)
}

// regulator is a plant with the discount folded in.
type regulator struct {
	n, m int
	ab   *mat.Dense // √γ [A B]
}

func newRegulator(a, b mat.Matrix, discount float64) regulator {
	var ab mat.Dense
	ab.Augment(a, b)
	n, m := b.Dims()
	return regulator{n, m, scaled(math.Sqrt(discount), &ab)}
}

func (r regulator) a() mat.Matrix { return r.ab.Slice(0, r.n, 0, r.n) }
func (r regulator) b() mat.Matrix { return r.ab.Slice(0, r.n, r.n, r.n+r.m) }

func (r regulator) stable(k *mat.Dense) bool {
	_, ok := newDecay(product(r.ab, lift(k)))
	return ok
}

// stabilize returns zero for a clearly stable plant, and otherwise the gain for unit costs.
func (r regulator) stabilize() (*mat.Dense, error) {
	// Rounding can make a chain of integrators seem to die out, after millions of steps.
	const clearlyStable = 22 // doublings
	zero := mat.NewDense(r.m, r.n, nil)
	d, seemsStable := newDecay(product(r.ab, lift(zero)))
	if seemsStable && len(d) <= clearlyStable {
		return zero, nil
	}
	// In some units one price of the actions loses all digits where another does not.
	for _, price := range []float64{1, 1e8, 1e-8, 1e16} {
		if k := r.unitGain(price); k != nil && r.stable(k) {
			return k, nil
		}
	}
	if seemsStable {
		return zero, nil
	}
	if r.hasUnreachableMode() {
		return nil, ErrUnstabilizable
	}
	return nil, ErrIllConditioned
}

// unitActions is B with columns of length 1, and the factors that made them so.
func (r regulator) unitActions() (b *mat.Dense, factors *mat.DiagDense) {
	factors = mat.NewDiagDense(r.m, nil)
	for j := range r.m {
		if length := norm(r.ab.ColView(r.n + j)); length > 0 {
			factors.SetDiag(j, 1/length)
		}
	}
	return product(r.b(), factors), factors
}

// unitGain solves the regulator for the cost ‖s‖² + price·‖a‖² by the structured doubling algorithm
// (Chu, Fan, Lin and Wang, 2004), which needs no stable start. It returns nil if that breaks down.
func (r regulator) unitGain(price float64) *mat.Dense {
	const doublings = 60
	b, factors := r.unitActions()
	a, g, p := mat.DenseCopyOf(r.a()), scaled(1/price, product(b, b.T())), identity(r.n)
	for range doublings {
		var lu mat.LU
		var wa, wg mat.Dense
		lu.Factorize(added(identity(r.n), 1, product(g, p)))
		if math.IsInf(lu.Cond(), 0) || math.IsNaN(lu.Cond()) {
			return nil
		}
		// The gain is tested afterwards, so a warning of ill-conditioning adds nothing.
		_, _ = lu.SolveTo(&wa, false, a), lu.SolveTo(&wg, false, g)
		if wa.IsEmpty() {
			return nil
		}
		g.Add(g, congruent(a.T(), &wg))
		p.Add(p, product(a.T(), product(p, &wa)))
		if a = product(a, &wa); !(norm(a) > 1e-12) {
			break
		}
	}
	k, ok := solvePositive(added(congruent(b, p), price, identity(r.m)), product(b.T(), product(p, r.a())), 1e-14)
	if !ok {
		return nil
	}
	return scaled(-1, product(factors, k))
}

// hasUnreachableMode is the Popov-Belevitch-Hautus test: a growing mode whose left eigenvector B misses.
func (r regulator) hasUnreachableMode() bool {
	var eigen mat.Eigen
	if !eigen.Factorize(r.a(), mat.EigenNone) {
		return false
	}
	b, _ := r.unitActions()
	for _, mode := range eigen.Values(nil) {
		if cmplx.Abs(mode) < 1-1e-9 || imag(mode) < 0 {
			continue
		}
		// The real form of [A − mode·I, B].
		n, width := r.n, r.n+r.m
		pencil, size := mat.NewDense(2*n, 2*width, nil), cmplx.Abs(mode)
		for i := range n {
			row := append(append([]float64{}, r.ab.RawRowView(i)[:n]...), b.RawRowView(i)...)
			row[i] -= real(mode)
			for j := range n {
				row[j] /= size
			}
			copy(pencil.RawRowView(i), row)
			copy(pencil.RawRowView(n + i)[width:], row)
			pencil.Set(i, width+i, imag(mode)/size)
			pencil.Set(n+i, i, -imag(mode)/size)
		}
		var svd mat.SVD
		if svd.Factorize(pencil, mat.SVDNone) && svd.Values(nil)[2*n-1] < 1e-13*max(norm(pencil), 1) {
			return true
		}
	}
	return false
}

// newtonStep is one round of policy iteration.
type newtonStep struct {
	change    *mat.Dense // of K
	curvature *mat.Dense // R + γBᵀPB
	// residual is the Riccati equation's, against the size of its terms.
	residual float64
}

// optimize is Newton's method on the Riccati equation (Hewer, 1971), from a stabilizing gain.
func (r regulator) optimize(cost, k *mat.Dense) (*mat.Dense, error) {
	const rounds, tolerance = 200, 1e-9
	previous := math.Inf(1)
	for range rounds {
		step, err := r.newton(cost, k)
		if err != nil {
			return nil, r.explain(cost, err)
		}
		size := norm(step.change)
		if step.residual <= tolerance && (size <= 1e-14*norm(k) || size >= previous) {
			if _, unique := solvePositive(step.curvature, step.change, -1e-13); !unique {
				return nil, ErrNoBestAction
			}
			return k, nil
		}
		if previous = math.Inf(1); step.residual <= tolerance {
			previous = 0.9 * size // from here on, only rounding keeps the steps from shrinking
		}
		k = added(k, 1, step.change)
	}
	return nil, r.explain(cost, ErrIllConditioned)
}

func (r regulator) newton(cost, k *mat.Dense) (newtonStep, error) {
	z := widen(lift(k))
	phi, priced := widen(r.ab).times(z), widen(cost).times(z)
	d, ok := newDecay(phi.rounded())
	if !ok {
		return newtonStep{}, ErrIllConditioned
	}
	p, ahead, defect := d.refine(z.transposed().times(priced), phi)
	actions := widen(cost.Slice(r.n, r.n+r.m, 0, r.n+r.m))
	slope := actions.times(z).plus(1, widen(r.b().T()).times(ahead)).rounded()
	curvature := added(cost.Slice(r.n, r.n+r.m, r.n, r.n+r.m), 1, congruent(r.b(), p))
	// The ridge carries the iteration past a poor gain, whose P drowns R.
	descent, ok := solvePositive(curvature, slope, 1e-14)
	if !ok {
		return newtonStep{}, ErrNoBestAction
	}
	residual := defect + norm(product(slope.T(), descent))
	if residual > 0 {
		residual /= norm(p) + norm(cost.Slice(0, r.n, 0, r.n))
	}
	return newtonStep{scaled(-1, descent), curvature, residual}, nil
}

// explain corrects a failure's reason by the cost's definiteness: with a convex cost every step
// stays stable, and with a strictly convex R every step has a unique action, but for rounding.
func (r regulator) explain(cost *mat.Dense, err error) error {
	size := r.n + r.m
	actions := cost.Slice(r.n, size, r.n, size)
	_, convex := solvePositive(added(cost, math.SmallestNonzeroFloat32*norm(cost), identity(size)), cost, 1e-12)
	_, priced := solvePositive(actions, actions, -1e-13)
	switch {
	case convex && priced:
		return ErrIllConditioned
	case priced:
		return ErrUnbounded
	case !convex:
		return ErrNoBestAction
	default:
		return err
	}
}
