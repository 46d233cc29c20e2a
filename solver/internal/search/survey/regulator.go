package survey

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/frame"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// typical is a sampler's result at the median of every draw.
func typical(sampler model.Sampler, known ...graph.Expr) []float64 {
	uniforms := graph.Broadcast(graph.Vector(0.5), sampler.Uniforms)
	values, _ := graph.Values(sampler.Call(append(known, uniforms, graph.Zeros(sampler.Normals))...))
	return values
}

// linearize returns the typical start, and the dynamics' Jacobians there in scaled states and actions.
func (s surveyor) linearize(rest, stateScale []float64) (x []float64, a, b mat.Matrix) {
	x = typical(s.Spec.Init)
	w, n, m := typical(s.Spec.Noise, graph.Vector(x...), graph.Vector(0)), s.Spec.StateSize, len(rest)
	dynamics, next := lane.NewEvaluator(s.Spec.Dynamics), make([]float64, len(x))
	jacobian := mat.NewDense(n, n+m, nil)
	fd.Jacobian(jacobian, func(y, z []float64) {
		state, action := slices.Clone(x), slices.Clone(rest)
		for i := range n {
			state[i] += z[i] * stateScale[i]
		}
		for i := range m {
			action[i] += z[n+i] * s.ActionUnits[i]
		}
		dynamics.Eval(next, state, action, w, []float64{0})
		floats.DivTo(y, next[:n], stateScale)
	}, make([]float64, n+m), &fd.JacobianSettings{Formula: fd.Central, Step: 1e-3})
	return x, jacobian.Slice(0, n, 0, n), jacobian.Slice(0, n, n, n+m)
}

// calmSteps is how long the linearized plant takes to grow tenfold.
func (s surveyor) calmSteps(rest []float64) int {
	unit := typical(s.Spec.Init)[:s.Spec.StateSize]
	scale := make([]float64, len(unit))
	for i, x := range unit {
		scale[i] = vec.FirstPositive(math.Abs(x)/100, 0.01)
	}
	_, a, _ := s.linearize(rest, scale)
	var eigen mat.Eigen
	growth := 1.0
	if optim.Finite(mat.DenseCopyOf(a).RawMatrix().Data) && eigen.Factorize(a, mat.EigenNone) {
		for _, value := range eigen.Values(nil) {
			growth = max(growth, math.Hypot(real(value), imag(value)))
		}
	}
	return int(min(math.Ln10/math.Log(growth)+2, model.MaxHorizon))
}

// regulators are LQR controllers of the linearized plant, from gentle to harsh, around the
// typical start. An unstable plant has useless local optima near the resting action.
func (s surveyor) regulators(rest, scale []float64) (rules []func(frame.Visit) []float64) {
	if s.Spec.HasBase() {
		return nil
	}
	n := s.Spec.StateSize
	x, a, b := s.linearize(rest, scale)
	for _, effort := range []float64{1e4, 1e2, 1, 1e-2, 1e-4} {
		gain := horizonGain(a, b, effort, min(s.Spec.Horizon, 1+20_000/n))
		if gain == nil {
			continue
		}
		rules = append(rules, func(v frame.Visit) []float64 {
			offset, action := floats.SubTo(make([]float64, n), v.X[:n], x[:n]), slices.Clone(rest)
			floats.Div(offset, scale)
			for i := range action {
				action[i] -= s.ActionUnits[i] * floats.Dot(gain.RawRowView(i), offset)
			}
			return action
		})
	}
	return rules
}

func sandwich(left, middle, right mat.Matrix) *mat.Dense {
	var whole mat.Dense
	whole.Product(left, middle, right)
	return &whole
}

// horizonGain is the first gain of the finite-horizon regulator with costs |x|² + effort·|a|².
// Unlike the stationary one, it exists whether or not the plant can be stabilized. It is nil if it overflows.
func horizonGain(a, b mat.Matrix, effort float64, steps int) *mat.Dense {
	n, _ := b.Dims()
	addIdentity := func(d *mat.Dense, weight float64) {
		d.Apply(func(i, j int, v float64) float64 { return v + weight*vec.Indicator(i == j) }, d)
	}
	cost, gain := mat.NewDense(n, n, nil), &mat.Dense{}
	for range min(steps, 1+100_000_000/(n*n*n)) {
		addIdentity(cost, 1)
		curvature := sandwich(b.T(), cost, b)
		addIdentity(curvature, effort)
		if !optim.Finite(curvature.RawMatrix().Data) || gain.Solve(curvature, sandwich(b.T(), cost, a)) != nil {
			return nil
		}
		var closed, spent mat.Dense
		closed.Mul(b, gain)
		closed.Sub(a, &closed)
		spent.Mul(gain.T(), gain)
		spent.Scale(effort, &spent)
		cost.Add(sandwich(closed.T(), cost, &closed), &spent)
	}
	if !optim.Finite(gain.RawMatrix().Data) {
		return nil
	}
	return gain
}
