package paper

import (
	"context"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/lq"
)

// These tests check the paper's claims on nav-quadratic.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var nav = model.Of(must(envs.BuiltIn("nav-quadratic")))

func navExact(t *testing.T, tau float64) (*loop, *closedForm) {
	l, c, err := newExact("exact", nav, &Settings{Eta: 0.01, Tau: tau, Iterations: 1e6})
	if err != nil {
		t.Fatal(err)
	}
	return l, c
}

func run(t *testing.T, l *loop, iterations int) {
	for range iterations {
		if err := l.Step(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

// potential returns Φ = E‖π(s) − π*(s)‖² + ‖λ − λ*‖², over the states that π* visits.
func potential(t *testing.T, c *closedForm, tau float64) func(*iterate) float64 {
	saddle, _, err := lq.Dual{Problem: c.Problem, Tau: tau, Max: math.Inf(1)}.Solve(t.Context(), dualSteps)
	if err != nil {
		t.Fatal(err)
	}
	best, _ := c.close(saddle.K)
	visitation := best.Visitation()
	return func(it *iterate) float64 {
		total := (it.Lambda[0] - saddle.Lambda[0]) * (it.Lambda[0] - saddle.Lambda[0])
		for row := range slices.Chunk(floats.SubTo(make([]float64, len(it.K)), it.K, saddle.K), c.States+1) {
			gap := mat.NewVecDense(len(row), row)
			total += (1 - c.Discount) * mat.Inner(gap, visitation, gap)
		}
		return total
	}
}

func TestTheDualsMinimumIsThePrimalOptimum(t *testing.T) {
	_, c := navExact(t, 0)
	dual := func(lambda float64) float64 {
		return -must(lq.Dual{Problem: c.Problem}.At([]float64{lambda}, make([]float64, 10))).Height
	}
	// The primal, with no multiplier: each position gain takes the velocity gain that just keeps the bound.
	primal := func(kp float64) float64 {
		var costs []float64
		for tight, loose := -4.0, 0.0; loose-tight > 1e-13; {
			kv := (tight + loose) / 2
			policy, _ := c.close([]float64{kp, 0, kv, 0, 0, kp, 0, kv})
			if costs = policy.Values(); costs[1] > 90 {
				loose = kv
			} else {
				tight = kv
			}
		}
		return -costs[0]
	}
	least := func(f func(float64) float64, low, high float64) float64 {
		for high-low > 1e-6 {
			if left, right := low+(high-low)/3, high-(high-low)/3; f(left) < f(right) {
				high = right
			} else {
				low = left
			}
		}
		return f(low)
	}
	minimum, optimum := least(dual, 0, 10), -least(func(kp float64) float64 { return -primal(kp) }, -0.8, -0.45)
	if math.Abs(minimum-optimum) > 1e-7 || math.Abs(optimum+595.50204106) > 1e-7 || dual(0) < optimum+20 {
		t.Errorf("the dual's minimum is %.9f, and the primal optimum %.9f", minimum, optimum)
	}
}

func TestThePotentialFallsGeometricallyAndTheBoundIsMissedByTauLambda(t *testing.T) {
	for _, tau := range []float64{0.01, 0.1} {
		l, c := navExact(t, tau)
		phi := potential(t, c, tau)
		// The iterates spiral in, so Φ is followed by its largest value in each stretch.
		var logs []float64
		for range 8 {
			peak := 0.0
			for range 1000 {
				run(t, l, 1)
				peak = max(peak, phi(&l.now))
			}
			logs = append(logs, math.Log(peak))
		}
		// Every stretch divides it by ten or more, and all by the same once the start is past.
		falls := floats.SubTo(make([]float64, len(logs)-1), logs[:len(logs)-1], logs[1:])
		if floats.Min(falls) < math.Ln10 || floats.Max(falls[1:]) > 1.2*floats.Min(falls[1:]) {
			t.Errorf("tau %v: log Φ is %.1f, which is not a falling line", tau, logs)
		}
		if miss, want := -90-l.now.Values[1], tau*l.now.Lambda[0]; math.Abs(miss/want-1) > 0.01 {
			t.Errorf("tau %v: the bound is missed by %v, not %v", tau, miss, want)
		}
	}
}

func TestACriticsErrorLeavesAFloorThatGrowsWithIt(t *testing.T) {
	var floors []float64
	for _, size := range []float64{0, 0.001, 0.01, 0.1} {
		l, c := navExact(t, 0.1)
		exact := l.critic
		l.critic = func(ctx context.Context, it *iterate) (estimate, error) {
			q, err := exact(ctx, it)
			q.form.Set(5, 2, q.form.At(5, 2)+size)
			return q, err
		}
		run(t, l, 6000)
		floors = append(floors, potential(t, c, 0.1)(&l.now))
	}
	if !(floors[0] < 1e-9 && floors[1] > 1e3*floors[0] && floors[2] > 30*floors[1] && floors[3] > 30*floors[2]) {
		t.Errorf("the floors are %.3g", floors)
	}
}

// navCritic returns the random-horizon critic, a pair to estimate Q for, and that Q in closed form, on (s, 1, a).
func navCritic(t *testing.T, s Settings) (*rollouts, iterate, *mat.Dense) {
	on := must(backend.Open("cpu", backend.Options{}))
	t.Cleanup(func() { on.Close() })
	s.Eta, s.Tau, s.SGD, s.Features = 0.01, 0.5, true, "affine"
	_, r, err := newSampled("sampled", nav, on, &s)
	if err != nil {
		t.Fatal(err)
	}
	it := iterate{K: []float64{-0.6, 0, -1.5, 0, 0, 0, -0.6, 0, -1.5, 0}, Lambda: []float64{0.8}}
	l, _ := navExact(t, s.Tau)
	return r, it, must(l.critic(t.Context(), &it)).form
}

func TestTheRandomHorizonEstimateIsUnbiased(t *testing.T) {
	r, it, exact := navCritic(t, Settings{Samples: 400_000})
	z, q, err := r.sampleRows(t.Context(), r.criticTask(&it), &it)
	if err != nil {
		t.Fatal(err)
	}
	scale := -stat.Mean(q, nil)
	for i := range q {
		q[i] -= mat.Inner(z.RowView(i), exact, z.RowView(i))
	}
	mean, sd := stat.MeanStdDev(q, nil)
	if stdErr := sd / math.Sqrt(float64(len(q))); math.Abs(mean) > 4*stdErr || stdErr > 1e-3*scale {
		t.Errorf("the mean error is %v ± %v, on a Q of %v", mean, stdErr, -scale)
	}
	if steps, want := float64(it.Steps)/float64(len(q)), 1/(1-math.Sqrt(0.9)); math.Abs(steps/want-1) > 0.01 {
		t.Errorf("a rollout took %v steps, not %v", steps, want)
	}
}

func TestTheSGDCriticsSquaredErrorFallsAsOneOverN(t *testing.T) {
	const repeats = 12
	var logSamples, logErrors []float64
	for _, samples := range []int{2000, 8000, 32000, 128000} {
		r, it, exact := navCritic(t, Settings{Samples: samples})
		// A constant is too small beside the other monomials for SGD to fit, and the paper has none.
		s := r.Settings
		s.Features = "linear"
		_, r, err := newSampled("sampled", nav, r.backend, &s)
		if err != nil {
			t.Fatal(err)
		}
		total := 0.0
		for repeat := range repeats {
			fresh := iterate{K: slices.Concat(it.K[:4], it.K[5:9]), Lambda: it.Lambda, Iterations: repeat}
			form := must(r.stochastic(t.Context(), &fresh)).form
			form.Apply(func(i, j int, v float64) float64 { return v - exact.At(i+i/4, j+j/4) }, form)
			total += math.Pow(mat.Norm(form, 2), 2)
		}
		logSamples, logErrors = append(logSamples, math.Log(float64(samples))), append(logErrors, math.Log(total/repeats))
	}
	if _, slope := stat.LinearRegression(logSamples, logErrors, nil, false); math.Abs(slope+1) > 0.15 {
		t.Errorf("the squared error goes as N^%.2f: its logs are %.2f", slope, logErrors)
	}
}
