package paper

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// sgdState is what the stochastic critic keeps between iterations.
type sgdState struct {
	// Scale divides φ, so that ‖φ‖ ≤ 1. Mu is then the least eigenvalue of E φφᵀ.
	Scale, Mu float64
	// Theta is the last fit, for the scaled φ.
	Theta []float64
}

// stochastic is the critic that the paper's theory covers.
func (r *rollouts) stochastic(ctx context.Context, it *iterate) (estimate, error) {
	if it.SGD.Theta == nil {
		if err := r.measureFeatures(ctx, it); err != nil {
			return estimate{}, err
		}
	}
	z, q, err := r.sampleRows(ctx, r.criticTask(it), it)
	if err != nil {
		return estimate{}, err
	}
	if it.SGD.Theta, err = it.SGD.descend(ctx, z, q); err != nil {
		return estimate{}, err
	}
	form := formOf(it.SGD.Theta, r.size())
	form.Scale(1/it.SGD.Scale, form)
	return estimate{form, r.moment(z)}, nil
}

// measureFeatures finds Scale and Mu from a draw of ν.
func (r *rollouts) measureFeatures(ctx context.Context, it *iterate) error {
	count := monomialCount(r.size())
	task := engine.Task{Stream: r.stream(engine.PurposeSetup, setupCritic), Lanes: max(4096, 4*count)}
	z, _, err := r.sampleRows(ctx, task, it)
	if err != nil {
		return err
	}
	result, err := r.sample(ctx, &r.products, task, it)
	if err != nil {
		return err
	}
	scale := 0.0
	for i := range task.Lanes {
		scale = max(scale, floats.Dot(z.RawRowView(i), z.RawRowView(i)))
	}
	var eigen mat.EigenSym
	ok, err := detach(ctx, count > longSolve, func() bool { return eigen.Factorize(mat.NewSymDense(count, result.Products[0]), false) })
	if err != nil {
		return err
	}
	if scale == 0 || !ok {
		return errors.New("the critic's samples are all zero; give the states and the actions a sample that varies")
	}
	// The iterates never leave the span of the samples, so the eigenvalues that are zero don't count.
	values := eigen.Values(nil)
	least := values[slices.IndexFunc(values, func(v float64) bool { return v >= rankTolerance*values[count-1] })]
	it.SGD = sgdState{scale, least / (float64(task.Lanes) * scale * scale), make([]float64, count)}
	return nil
}

// descend is one pass of θ ← Proj(θ − 2α_n (φᵀθ − Q) φ), with α_n = 1/(μn + 1). It returns the
// mean of the iterates, with weights in proportion to n + 1.
func (s sgdState) descend(ctx context.Context, z *mat.Dense, q []float64) ([]float64, error) {
	// μ‖θ‖² ≤ E (φᵀθ)² ≤ E Q², so this ball holds the best fit.
	radius := floats.Norm(q, 2) / math.Sqrt(float64(len(q))*s.Mu)
	theta, mean, phi := slices.Clone(s.Theta), make([]float64, len(s.Theta)), make([]float64, len(s.Theta))
	mass := float64(len(q)) * float64(len(q)+1) / 2
	for n, target := range q {
		if n%1024 == 0 && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		row := z.RawRowView(n)
		monomials(phi, row)
		// An unbounded ν can pass the scale; such a sample takes a shorter step.
		length := max(floats.Dot(row, row)/s.Scale, 1)
		rate := 2 / (s.Mu*float64(n) + 1) / (length * length)
		floats.AddScaled(theta, -rate*(floats.Dot(phi, theta)/s.Scale-target)/s.Scale, phi)
		if square := floats.Dot(theta, theta); square > radius*radius {
			floats.Scale(radius/math.Sqrt(square), theta)
		}
		floats.AddScaled(mean, float64(n+1)/mass, theta)
	}
	return mean, nil
}
