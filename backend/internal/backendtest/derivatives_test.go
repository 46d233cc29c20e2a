package backendtest

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/backend/tape"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

// These tests hold the derived way back to answers that owe nothing to its rules, in float64.

// onGorgonia is a suite whose backend takes its gradients from gorgonia.Grad.
func onGorgonia(t *testing.T) suite {
	s := suite{T: t, opener: tape.Open, precision: engine.Float64}
	s.backend = s.open(1)
	return s
}

// checkDifferences compares a gradient with central differences of the loss, along a few directions
// in which every weight moves.
func (s suite) checkDifferences(p *engine.Program, task engine.Task, gradient []float64, weights int, loss func(row []float64) float64) {
	s.Helper()
	const step = 1e-7
	for seed := range uint64(3) {
		direction := weightsFor(seed+1000, lane.Network{Inputs: weights, Outputs: 1})
		size := 0.0
		total := func(distance float64) (sum float64) {
			moved := task
			moved.Params = slices.Clone(task.Params)
			floats.AddScaled(moved.Params[:weights], distance, direction)
			for id := range task.Lanes {
				row, _ := p.Trace(moved, id, nil)
				sum, size = sum+loss(row), size+math.Abs(loss(row))
			}
			return sum
		}
		want, got := fd.Derivative(total, 0, &fd.Settings{Formula: fd.Central, Step: step}), floats.Dot(gradient[:weights], direction)
		rounding := 0x1p-50 * size / step
		if !within(got, want, 1e-6*floats.Norm(gradient, 2)+rounding) {
			s.Errorf("the slope is %v, and by central differences %v", got, want)
		}
	}
}

func checkRandomCircuits(t *testing.T, first, end uint64) {
	for seed := first; seed < end; seed++ {
		marked := seed%3 == 0
		c := randomCircuit(seed, marked)
		onGorgonia(t).sub(c.name, func(s suite) {
			p := s.compile(c.scan)
			task := s.awayFromKinks(p, engine.Task{Stream: stream, Lanes: 4, Params: c.params})
			if got := s.agreeOnGradient(p, task); !marked {
				s.checkDifferences(p, task, got.Gradient, len(c.params)-2, func(row []float64) float64 { return row[0] })
			}
		})
	}
}

func TestGradientsOfRandomGraphs(t *testing.T) { checkRandomCircuits(t, 100, 109) }

func TestGradientsOfManyRandomGraphs(t *testing.T) {
	testtool.Long(t)
	checkRandomCircuits(t, 109, 300)
}

func TestGradientsOfEveryExample(t *testing.T) {
	s, found := onGorgonia(t), 0
	s.must(filepath.WalkDir("../../../examples", func(path string, _ fs.DirEntry, err error) error {
		// The faults are files that must be refused, or that have no finite answer.
		if filepath.Base(path) == "faults" {
			return fs.SkipDir
		}
		if filepath.Ext(path) == ".toml" {
			found++
			s.sub(filepath.Base(path), func(s suite) { s.checkExample(path) })
		}
		return err
	}))
	if found == 0 {
		t.Error("there are no examples")
	}
}

func (s suite) checkExample(path string) {
	problem, err := envs.ReadFile(path, nil)
	s.must(err)
	spec := *model.Of(problem)
	if len(spec.Unfitted) > 0 {
		s.Skip("its networks are 0 until they are fitted, so it may have no gradient")
	}
	if len(spec.Laws.Code) > 3000 && os.Getenv("DPGPD_LONG") == "" {
		s.Skip("a long program takes seconds on gorgonia's machine; set DPGPD_LONG=1")
	}
	spec.Horizon, spec.Hidden, spec.Memory = min(spec.Horizon, 6), []int{5, 4}, 1
	discrete := slices.ContainsFunc(spec.Choices, feedback.Choice.Discrete)
	if discrete { // the choice itself has no slope to check
		spec.Choices = nil
	}
	if s.checkClosedLoop(&spec) {
		return
	}
	// Small weights leave an action on a bound that is far from 0, if its range has no middle.
	unbounded := spec
	unbounded.Limits, unbounded.Max = nil, slices.Repeat([]float64{2}, spec.ActionSize)
	if spec.Limits != nil && s.checkClosedLoop(&unbounded) {
		return
	}
	// A plant that rounds or compares its actions has no slope in them. A leak into its states tests the rest of it.
	// A drawn count has the slope of its mean, which differences cannot see, so the noise is detached.
	move, noise := spec.Move, spec.Noise
	spec.Noise.Func, err = graph.Define(func(args ...graph.Expr) graph.Expr { return graph.Detach(noise.Call(args...)) },
		spec.FullSize, 1, noise.Uniforms, noise.Normals)
	s.must(err)
	spec.Move = func(x, a, w, t graph.Expr, under *model.Laws) model.Moved {
		moved := move(x, a, w, t, under)
		moved.X = moved.X.Add(a.Sum().Mul(0.0137))
		return moved
	}
	rounds := slices.ContainsFunc(spec.Laws.Code, func(in lane.Instr) bool { return in.Op == lane.Floor || in.Op == lane.Less })
	if (!rounds || !s.checkClosedLoop(&spec)) && !discrete { // a count of steps, say, has none either
		s.Error("no weights give a gradient")
	}
}

// checkClosedLoop closes a problem with its network, and weighs all its signals. It reports whether there was a gradient to check.
func (s suite) checkClosedLoop(spec *model.Spec) bool {
	basis, err := features.New(spec, "")
	s.must(err)
	loop := rollout.New(spec, basis)
	p, prices := s.compile(loop.Gradient()), weightsFor(1, lane.Network{Inputs: len(loop.Signals), Outputs: 1})
	// Large observations saturate the actions, and then there is nothing to compare. Smaller weights bring them back.
	weights := weightsFor(0, loop.Network)
	for range 12 {
		centre(loop, weights)
		task := engine.Task{Stream: stream, Lanes: 4, Params: slices.Concat(weights, basis.Place(nil), prices)}
		if got := s.agreeOnGradient(p, task); got.Lost == 0 && floats.Norm(got.Gradient, 2) > 0 {
			s.checkDifferences(p, task, got.Gradient, len(weights), func(row []float64) float64 { return floats.Dot(row[:len(prices)], prices) })
			return true
		}
		floats.Scale(-0.25, weights)
	}
	return false
}

// centre holds the last hidden unit at 1, and has it put each bounded action in the middle of its range.
func centre(loop *rollout.Loop, weights []float64) {
	layers, last := loop.Network.Layers(), loop.Network.Last()
	layer := layers[len(layers)-1]
	unit := layer.Row(weights, layer.Rows-1)
	clear(unit)
	unit[layer.Columns] = 1.5
	for i := range loop.ActionSize {
		if middle := (loop.Min[i] + loop.Max[i]) / 2; finite(middle) {
			last.Row(weights, i)[last.Columns-1] = middle
		}
	}
}

// For x′ = Ax + Bu + w under u = Kx, the cost Σ γᵗ (xᵀQx + uᵀRu) has the gradient
// 2 Σ γᵗ (RK + γBᵀPₜ₊₁(A + BK)) Σₜ, where Pₜ is the cost to go and Σₜ the second moment of the state.
func TestThePolicyGradientOfALinearQuadraticProblem(t *testing.T) {
	const discount, horizon = 0.9, 25
	a, b, q, r := [][]float64{{1, 0.2, 0}, {-0.1, 0.9, 0.3}, {0.1, 0, 0.8}}, [][]float64{{0.1, 0}, {0.5, -0.2}, {0, 0.4}}, []float64{1, 0.5, 2}, []float64{0.3, 0.1}
	start, gains := []float64{1, -2, 0.5}, []float64{-0.5, -0.625, 0.125, 0.25, 0.125, -0.75}
	product := func(factors ...mat.Matrix) *mat.Dense {
		var m mat.Dense
		m.Product(factors...)
		return &m
	}
	plus := func(x mat.Matrix, scale float64, y mat.Matrix) *mat.Dense {
		var m mat.Dense
		m.Scale(scale, y)
		m.Add(x, &m)
		return &m
	}
	matB, matK, matR := mat.NewDense(3, 2, slices.Concat(b...)), mat.NewDense(2, 3, gains), mat.NewDiagDense(2, r)
	closed := plus(mat.NewDense(3, 3, slices.Concat(a...)), 1, product(matB, matK))
	toGo := append(make([]*mat.Dense, horizon), mat.NewDense(3, 3, nil))
	for t := horizon - 1; t >= 0; t-- {
		toGo[t] = plus(plus(mat.NewDiagDense(3, q), 1, product(matK.T(), matR, matK)), discount, product(closed.T(), toGo[t+1], closed))
	}

	// Without noise the answer is exact. With it, batches give a standard error.
	for _, c := range []struct {
		spread         float64
		batches, lanes int
	}{{0, 1, 1}, {0.5, 16, 4096}} {
		want, moment := mat.NewDense(2, 3, nil), product(mat.NewDense(3, 1, start), mat.NewDense(1, 3, start))
		for t := range horizon {
			want = plus(want, 2*math.Pow(discount, float64(t)), product(plus(product(matR, matK), discount, product(matB.T(), toGo[t+1], closed)), moment))
			moment = plus(product(closed, moment, closed.T()), c.spread*c.spread, mat.NewDiagDense(3, []float64{1, 1, 1}))
		}

		builder := envs.New("lq", discount)
		builder.Horizon(horizon)
		x, u := builder.State("x", envs.Value(start)), builder.Action("u", 2)
		x.Next(envs.Value(a).Dot(x).Add(envs.Value(b).Dot(u)).Add(builder.Noise("w", builder.Normal(3, 0, 1)).Mul(c.spread)))
		builder.Minimize(envs.Sum(x.Square().Dot(q).Add(u.Square().Dot(r))))
		builder.Features("linear")
		s := suite{T: t, opener: func(o engine.Options) (engine.Backend, error) { return cpu.Open(cpu.Paths()[0], o) }, precision: engine.Float64}
		s.backend = s.open(1)
		p, means := s.compile(s.loop(builder.Build()).Gradient()), make([]engine.Moments, len(gains))
		for batch := range c.batches {
			task := engine.Task{Lanes: c.lanes, Params: append(slices.Clone(gains), 1)}
			task.Iteration = uint32(batch)
			for i, sum := range s.runOn(s.backend, p, task)[0].Gradient[:len(gains)] {
				means[i].Merge(engine.Moments{Count: 1, Mean: sum / float64(c.lanes)})
			}
		}
		for i, got := range means {
			stderr := math.Sqrt(got.Variance() / got.Count)
			if exact := want.At(i/3, i%3); !within(got.Mean, exact, 4*stderr+1e-12*math.Abs(exact)) || stderr > 0.02*mat.Norm(want, 2) {
				t.Errorf("with noise of %v, gain %d: got %v ± %.2g, want %v", c.spread, i, got.Mean, stderr, exact)
			}
		}
	}
}
