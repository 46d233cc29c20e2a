package paper

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// Approx is AD-PGPD: it fits the critic to Q in closed form, on samples of ν. It simulates nothing,
// and runs on the host in float64. It fills in the defaults of s.
func Approx(spec *model.Spec, _ engine.Backend, s *Settings) (method.Method, error) {
	l, c, err := newExact("approx", spec, s)
	if err != nil {
		return nil, err
	}
	nu, err := lower.Func(spec.Sample.Func)
	if err != nil {
		return nil, err
	}
	f := &fitter{Settings: *s, closedForm: c, exact: l.critic, nu: lane.NewEvaluator(nu)}
	l.critic = f.critic
	return l, nil
}

type fitter struct {
	Settings
	*closedForm
	exact critic
	nu    *lane.Evaluator
}

func (f *fitter) critic(ctx context.Context, it *iterate) (estimate, error) {
	q, err := f.exact(ctx, it)
	if err != nil {
		return q, err
	}
	size := f.States + 1 + f.Actions
	stream := f.stream(engine.PurposeCritic, uint32(it.Iterations))
	if f.Samples < monomialCount(size) {
		z, targets := f.draw(stream, 0, f.Samples, q.form, f.fromNu)
		k := mat.NewDense(f.Actions, f.States+1, it.K)
		return detach(ctx, f.Samples > longSolve, func() estimate { return estimate{form: fitRows(z, targets, k, 1/f.Eta)} })
	}
	fitted, err := f.regress(ctx, stream, q.form, f.fromNu)
	if err == nil && fitted.rank < monomialCount(size) {
		// A ν that is a point, as a fixed start gives, cannot show Q's slope. Any wider one gives the same fit.
		fitted, err = f.regress(ctx, stream, q.form, fromNormal)
	}
	return estimate{form: fitted.form}, err
}

// source writes one lane's state and action.
type source func(drawn []float64, stream philox.Stream, lane uint32)

func fromNormal(drawn []float64, stream philox.Stream, lane uint32) {
	stream.Fill(drawn, philox.StartNormal, lane, 0)
}

func (f *fitter) fromNu(drawn []float64, stream philox.Stream, lane uint32) {
	uniforms, normals := make([]float64, f.spec.Sample.Uniforms), make([]float64, f.spec.Sample.Normals)
	stream.Fill(uniforms, philox.StartUniform, lane, 0)
	stream.Fill(normals, philox.StartNormal, lane, 0)
	f.nu.Eval(drawn, uniforms, normals)
}

// draw returns z = (s, 1, a) and Q for count lanes.
func (f *fitter) draw(stream philox.Stream, first, count int, q *mat.Dense, from source) (*mat.Dense, []float64) {
	z, targets := mat.NewDense(count, f.States+1+f.Actions, nil), make([]float64, count)
	for i := range count {
		row := z.RawRowView(i)
		from(row[:len(row)-1], stream, uint32(first+i))
		copy(row[f.States+1:], row[f.States:])
		row[f.States] = 1
		targets[i] = mat.Inner(z.RowView(i), q, z.RowView(i))
	}
	return z, targets
}

// regress forms the normal equations a block of samples at a time, and solves them.
func (f *fitter) regress(ctx context.Context, stream philox.Stream, q *mat.Dense, from source) (fit, error) {
	const block = 128
	size := f.States + 1 + f.Actions
	count := monomialCount(size)
	gram, moments := mat.NewSymDense(count, nil), mat.NewVecDense(count, nil)
	for first := 0; first < f.Samples && ctx.Err() == nil; first += block {
		z, targets := f.draw(stream, first, min(block, f.Samples-first), q, from)
		phi := mat.NewDense(len(targets), count, nil)
		for i, target := range targets {
			monomials(phi.RawRowView(i), z.RawRowView(i))
			moments.AddScaledVec(moments, target, phi.RowView(i))
		}
		gram.SymRankK(gram, 1, phi.T())
	}
	if ctx.Err() != nil {
		return fit{}, ctx.Err()
	}
	return detach(ctx, count > longSolve, func() fit { return fitProducts(gram.RawSymmetric().Data, moments.RawVector().Data, size, 0) })
}
