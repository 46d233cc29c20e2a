package backendtest

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/reference"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

func (s suite) loop(problem *envs.Problem, err error) *rollout.Loop {
	s.Helper()
	s.must(err)
	basis, err := features.New(model.Of(problem), "")
	s.must(err)
	return rollout.New(model.Of(problem), basis)
}

// builtIn closes a built-in problem with its benchmark policy. The navigation problems share one.
func (s suite) builtIn(name string) (*rollout.Loop, reference.Policy, engine.Task) {
	loop := s.loop(envs.BuiltIn(name))
	policy, ok := reference.For(loop.Spec)
	if !ok {
		policy, _ = reference.For(s.loop(envs.BuiltIn("nav-abs")).Spec)
	}
	return loop, policy, engine.Task{Stream: stream, Params: policy.Weights(loop.Features)}
}

func (s suite) benchmarkValues() {
	for _, name := range []string{"nav-abs", "burgers"} {
		loop, policy, task := s.builtIn(name)
		task.Lanes = s.scaled(8192, 512)
		result := s.runOn(s.backend, s.compile(loop.Returns()), task)[0]
		for i, want := range policy.Means {
			stderr := math.Hypot(policy.Stderrs[i], math.Sqrt(result.Variance[i]/float64(task.Lanes)))
			if !within(result.Mean[i], want, 4*stderr) || stderr > 0.01*math.Abs(want) {
				s.Errorf("%s, signal %d: got %v ± %.2g, want %v", name, i, result.Mean[i], stderr, want)
			}
		}
	}
}

func (s suite) builtIns() {
	for _, name := range envs.BuiltIns() {
		s.sub(name, func(s suite) {
			loop, _, task := s.builtIn(name)
			p := s.compile(loop.Returns())
			for _, task.Lanes = range batches[s.scaled(0, 1):s.scaled(4, 3)] {
				s.agree(p, task)
			}
		})
	}
}

// oneStateOneAction has the shapes that gorgonia is apt to turn into scalars.
func (s suite) oneStateOneAction() {
	b := envs.New("scalar", 0.9)
	b.Horizon(9)
	x, a := b.State("x", b.Uniform(1, -2, 2)), b.Action("a", 1)
	a.Bounds(-0.5, 0.25)
	x.Next(x.Add(a).Add(b.Noise("w", b.Normal(1, 0, 0.1))))
	b.Minimize(envs.Sum(x.Square()))
	b.Features("linear")
	p := s.compile(s.loop(b.Build()).Returns())
	for _, lanes := range batches {
		s.agree(p, engine.Task{Stream: stream, Lanes: lanes, Params: []float64{-0.4}})
	}
}

// keptStates lets a few lanes part, since the kept step is the floor of a logarithm.
func (s suite) keptStates() {
	loop, _, task := s.builtIn("nav-quadratic")
	task.Lanes = s.scaled(4099, 255)
	got, steps, err := loop.Visits(s.Context(), s.backend, task)
	s.must(err)
	want, wantSteps, err := loop.Visits(s.Context(), s.oracle, task)
	s.must(err)
	flat := func(v rollout.Visit) []float64 { return slices.Concat(v.X, v.Obs, v.Action) }
	parted := 0
	for i := range want {
		if s.firstGap(flat(got[i]), flat(want[i])) >= 0 {
			parted++
		}
	}
	if allowed := s.mayPart(task.Lanes); parted > allowed {
		s.Errorf("%d of %d kept states differ from the oracle's; %d may", parted, task.Lanes, allowed)
	}
	if math.Abs(float64(steps-wantSteps)) > float64(parted) {
		s.Errorf("got %d steps, want %d, with %d lanes parted", steps, wantSteps, parted)
	}
}

// mayPart is how many lanes may take the other side of a jump.
func (s suite) mayPart(lanes int) int {
	if s.precision == engine.Float64 {
		return 0
	}
	return 1 + lanes/500
}

// pairedCopies rolls three copies of a plant on one noise, with first actions apart by +δ, -δ and 0.
func (s suite) pairedCopies() {
	loop, _, task := s.builtIn("nav-quadratic")
	p := s.compile(paired(loop))
	policy := task.Params
	task.Lanes, task.Params = 255, slices.Concat(policy, []float64{3})
	s.agree(p, task)

	task.Params = slices.Concat(policy, []float64{0})
	for i, row := range s.agree(p, task) {
		signals := len(loop.Signals)
		s.checkRow(i, row[:signals], row[2*signals:])
		s.checkRow(i, row[signals:2*signals], row[2*signals:])
	}
}

func paired(loop *rollout.Loop) engine.Scan {
	const steps = 20
	signs := []float64{1, -1, 0}
	return engine.Scan{
		Params: loop.PolicyParams() + 1, StartDraws: loop.Init.Draws, StepDraws: loop.Noise.Draws,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			e := loop.Begin(loop.Init.Call(in.Uniforms, in.Normals)).Pack()
			return graph.Concat(e, e, e), graph.Of(steps)
		},
		Step: func(in engine.Inputs) graph.Expr {
			carry, delta := graph.Read(in.Carry), in.Index.Equal(0).Select(in.Params.At(-1), 0)
			var next []graph.Expr
			for _, sign := range signs {
				e := loop.Unpack(carry)
				move := loop.Decide(in.Params, e.State, in.Index, in.Uniforms, in.Normals)
				next = append(next, loop.Advance(e, move.Wanting(move.Wanted.Add(delta.Mul(sign))), in.Index, graph.Of(loop.Discount).Pow(in.Index)).Pack())
			}
			return graph.Concat(next...)
		},
		Finish: func(in engine.Inputs) engine.Row {
			carry := graph.Read(in.Carry)
			var values []graph.Expr
			for range signs {
				value, _ := loop.End(loop.Unpack(carry))
				values = append(values, value)
			}
			return asStats(graph.Concat(values...))
		},
	}
}
