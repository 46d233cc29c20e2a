package rollout_test

import (
	"errors"
	"math"
	"reflect"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(precision engine.Precision) engine.Backend {
	return must(cpu.Open("", engine.Options{Precision: precision, Threads: 1}))
}

// line states x′ = x + a from x = 8, with a linear policy. state adds the signals, and may change the rest.
func line(discount float64, horizon int, state func(b *envs.Builder, x envs.State, a envs.Action)) *rollout.Loop {
	b := envs.New("line", discount)
	b.Horizon(horizon)
	b.Features("linear")
	x, a := b.State("x", 8), b.Action("a", 1)
	x.Next(x.Add(a))
	b.Minimize(envs.Sum(x))
	state(b, x, a)
	spec := model.Of(must(b.Build()))
	return rollout.New(spec, must(features.New(spec, "")))
}

func asItIs(*envs.Builder, envs.State, envs.Action) {}

func returns(t *testing.T, loop *rollout.Loop, precision engine.Precision, lanes int, weights ...float64) engine.Result {
	kernel := must(rollout.Load(t.Context(), open(precision), loop.Returns()))
	return must(rollout.RunOne(t.Context(), kernel, engine.Task{Lanes: lanes, Params: weights}))
}

func TestEachKindOfSignalIsScoredOnTheClippedAction(t *testing.T) {
	loop := line(0.5, 3, func(b *envs.Builder, x envs.State, a envs.Action) {
		a.Bounds(-3, 1) // with a = -x/2, the actions are -3, -2.5, -1.25 and x is 8, 5, 2.5, 1.25
		b.AtMost("average", envs.Average(a), 0)
		b.AtMost("final", envs.Final(x.Mul(b.Time())), 0)
		b.AtMost("once", envs.Ever(x.Equal(5)), 0.5)
		b.AtMost("at_the_end", envs.Ever(x.Less(2)), 0.5)
		b.AtMost("never", envs.Ever(x.Add(a.Mul(1e-3)).Less(2)), 0.5)
	})
	got, want := returns(t, loop, engine.Float64, 2, -0.5), []float64{8 + 2.5 + 0.625, -2.25, 3.75, 1, 1, 0, 0}
	if !floats.EqualApprox(got.Mean, want, 1e-14) || got.Steps != 6 {
		t.Errorf("got %v in %d steps, want %v in 6", got.Mean, got.Steps, want)
	}
}

func TestNoisePerStepAndPerEpisodeHaveTheirVariances(t *testing.T) {
	const lanes, horizon = 20_000, 9
	got := returns(t, line(1, horizon, func(b *envs.Builder, _ envs.State, _ envs.Action) {
		b.AtMost("step", envs.Sum(b.Noise("w", b.Normal(1, 0, 1))), 0)
		b.AtMost("episode", envs.Sum(b.EpisodeNoise("m", b.Normal(1, 0, 1))), 0)
	}), engine.Float32, lanes, 0)
	for i, want := range []float64{0, horizon, horizon * horizon} {
		if !(math.Abs(got.Variance[i]-want) <= 4*want*math.Sqrt(2.0/lanes)) {
			t.Errorf("signal %d has the variance %v, want %v", i, got.Variance[i], want)
		}
	}
}

// A plain float32 sum, or a running product for the discount, is off by 1e-3 or more here.
func TestLongHorizonsKeepFloat32Accurate(t *testing.T) {
	const discount, horizon = 0.99999, 500_000
	got := returns(t, line(discount, horizon, func(b *envs.Builder, x envs.State, _ envs.Action) {
		b.AtMost("average", envs.Average(x.Div(80)), 0)
	}), engine.Float32, 1, 0)
	for i, want := range []float64{8 * (1 - math.Pow(discount, horizon)) / (1 - discount), 0.1} {
		if !(math.Abs(got.Mean[i]/want-1) < 2e-6) {
			t.Errorf("signal %d: got %v, want %v", i, got.Mean[i], want)
		}
	}
}

func TestDivergenceCannotHide(t *testing.T) {
	// Each of these is not finite at step 1 alone, and the objective never reads it.
	for name, next := range map[string]func(t, z envs.Expr) envs.Expr{
		"kept":    func(t, z envs.Expr) envs.Expr { return z.Add(t.Log()) },
		"reset":   func(t, _ envs.Expr) envs.Expr { return t.Sub(0.5).Sqrt() },
		"clipped": func(t, z envs.Expr) envs.Expr { return z.Clip(-1, 1).Add(t.Log()) },
		"divided": func(t, z envs.Expr) envs.Expr { return t.Log().Add(envs.Value(1).Div(z)) },
	} {
		loop := line(0.9, 4, func(b *envs.Builder, x envs.State, _ envs.Action) {
			z := b.State("z", 1)
			z.Next(next(b.Time(), z.Expr))
			b.Observe("x", x)
		})
		if got := returns(t, loop, engine.Float32, 1, 0).Mean; got[1] != 1 {
			t.Errorf("%s: got %v, and no divergence", name, got)
		}
	}
}

func TestKeptStepsComeAsOftenAsTheyMatter(t *testing.T) {
	const horizon, draws = 6, 2000
	geometric := func(step int) float64 { return math.Pow(0.5, float64(step+1)) / (1 - math.Pow(0.5, horizon)) }
	withAverage := func(b *envs.Builder, x envs.State, _ envs.Action) { b.AtMost("c", envs.Average(x), 0) }
	for name, c := range map[string]struct {
		loop   *rollout.Loop
		chance func(step int) float64
	}{
		"discounted": {line(0.5, horizon, asItIs), geometric},
		"even":       {line(1, horizon, asItIs), func(int) float64 { return 1.0 / horizon }},
		"mixed":      {line(0.5, horizon, withAverage), func(step int) float64 { return (geometric(step) + 1.0/horizon) / 2 }},
	} {
		shares := make([]float64, horizon)
		for i := range draws {
			kept, _ := graph.Values(graph.Concat(c.loop.KeptStep(graph.Of((float64(i) + 0.5) / draws))))
			if shares[int(kept[0])] += 1.0 / draws; !(math.Abs(kept[1]-c.chance(int(kept[0]))) < 1e-12) {
				t.Fatalf("%s: step %v claims the chance %v", name, kept[0], kept[1])
			}
		}
		for step, share := range shares {
			if math.Abs(share-c.chance(step)) > 2.0/draws {
				t.Errorf("%s: step %d takes %v of the draws, want %v", name, step, share, c.chance(step))
			}
		}
	}
}

func TestVisitsAreTheEpisodesAtTheirKeptSteps(t *testing.T) {
	visits, steps, err := line(0.7, 20, asItIs).Visits(t.Context(), open(engine.Float64), engine.Task{Lanes: 300, Params: []float64{-0.5}})
	if err != nil || len(visits) != 300 {
		t.Fatalf("got %d visits, %v", len(visits), err)
	}
	taken := 0.0
	for i, v := range visits {
		if v.Obs[0] != v.X[0] || v.Action[0] != -v.X[0]/2 || rollout.Observations(visits)[i][0] != v.X[0] {
			t.Fatalf("got %+v", v)
		}
		taken += math.Log2(8/v.X[0]) + 1 // x halves at each step
	}
	// A geometric count of steps has the mean 1 / 0.3 and the variance 0.7 / 0.3².
	if taken != float64(steps) || math.Abs(taken/300-1/0.3) > 4*math.Sqrt(0.7/0.09/300) {
		t.Errorf("the states took %v steps to reach, and the backend counted %d", taken, steps)
	}
}

func TestTrajectoriesKeepEvenlySpacedSteps(t *testing.T) {
	got := must(line(0.9, 50, asItIs).Trajectories(t.Context(), engine.Task{Lanes: 1, Params: []float64{-0.5}}, 5, 3))
	want := []rollout.Trajectory{{Steps: []int{0, 2, 4}, States: [][]float64{{8}, {2}, {0.5}}, Actions: [][]float64{{-4}, {-1}, {-0.25}}}}
	want[0].Seen, want[0].Memory = want[0].States, [][]float64{{}, {}, {}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAStoredPolicyKeepsItsBoundsAndTheProblems(t *testing.T) {
	bounded := func(low float64) *model.Spec {
		return line(1, 2, func(_ *envs.Builder, _ envs.State, a envs.Action) { a.Bounds(low, 1) }).Spec
	}
	policy := must(must(features.New(bounded(-2), "affine")).Law(nil, []float64{-1, 3})) // wants a = -5 at the start
	for low, want := range map[float64]float64{-9: 8 + 6, -1: 8 + 7} {
		if got := returns(t, must(rollout.OfLaw(bounded(low), policy)), engine.Float64, 1, policy.Weights...).Mean[0]; got != want {
			t.Errorf("with the problem's bound at %v: got %v, want %v", low, got, want)
		}
	}
	if _, err := rollout.OfLaw(model.Of(must(envs.BuiltIn("burgers"))), policy); !errors.Is(err, fault.ErrInput) {
		t.Errorf("a policy of another shape gave the error %v", err)
	}
}
