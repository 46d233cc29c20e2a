package strict

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

const (
	stirredEpisodes, stirredSteps = 5, 8
	// A stepping is replaced if a step's error passes grossError of a state's span, by the cheapest that stays under fairError.
	grossError, fairError = 0.05, 0.02
)

// Start returns the problem as a search should first integrate it: as it asks, unless that goes grossly wrong within
// a few steps of random actions. It runs on the host.
func Start(spec *model.Spec) (*model.Spec, error) {
	if !spec.Continuous() {
		return spec, nil
	}
	adaptive, err := fit(spec, Rough, stirredSample)
	if err != nil {
		return nil, err
	}
	episodes, seen, err := stir(adaptive)
	if err != nil || errorOf(spec, episodes, seen) <= grossError {
		return spec, err
	}
	for _, rung := range Ladder(spec, adaptive.Effort()) {
		if stepped, err := spec.Stepped(rung); err == nil && errorOf(stepped, episodes, seen) <= fairError {
			return stepped, nil
		}
	}
	return adaptive, nil
}

// Faithful returns the problem with adaptive steps, for episodes that are shown to people. It runs on the host.
func Faithful(spec *model.Spec) (*model.Spec, error) {
	if !spec.Continuous() {
		return spec, nil
	}
	return fit(spec, Close, stirredSample)
}

// transition is one step: its ports, and where it led.
type transition struct {
	ports [][]float64
	next  []float64
}

func stirredSample(spec *model.Spec) (sample, error) {
	_, seen, err := stir(spec)
	return seen, err
}

// stir takes the first steps of a few episodes, each until it diverges, under the actions that the problem samples.
func stir(spec *model.Spec) (episodes [][]transition, seen sample, err error) {
	random, faults := rand.New(rand.NewPCG(0, 0)), []error{}
	runner := func(p *lane.Program, err error) func(ports ...[]float64) []float64 {
		if faults = append(faults, err); err != nil {
			return nil
		}
		evaluator := lane.NewEvaluator(p)
		return func(ports ...[]float64) []float64 {
			result := make([]float64, len(p.Outputs))
			evaluator.Eval(result, ports...)
			return result
		}
	}
	sampler := func(s model.Sampler) func(ports ...[]float64) []float64 {
		f := runner(lower.Func(s.Func))
		return func(ports ...[]float64) []float64 {
			return f(append(ports, draws(s.Uniforms, random.Float64), draws(s.Normals, random.NormFloat64))...)
		}
	}
	start, sampled, noise := sampler(spec.Init), sampler(spec.Sample), sampler(spec.Noise)
	move := runner(spec.Strained, nil)
	if err := errors.Join(faults...); err != nil {
		return nil, seen, err
	}
	seen.spans = make([][]float64, spec.StateSize)
	for range stirredEpisodes {
		x, steps := start(), []transition{}
		low, high := slices.Clone(x), slices.Clone(x)
		for t := range min(spec.Horizon, stirredSteps) {
			now, action := []float64{float64(t)}, sampled()[spec.FullSize:]
			for i, a := range action {
				action[i] = min(max(a, spec.Min[i]), spec.Max[i])
			}
			ports := [][]float64{x, action, noise(x, now), now}
			moved := move(ports...)
			x, seen.tries, seen.forced = moved[:spec.FullSize], append(seen.tries, moved[spec.FullSize]), append(seen.forced, moved[spec.FullSize+1])
			if slices.ContainsFunc(x, func(value float64) bool { return !(math.Abs(value) <= math.MaxFloat32) }) {
				seen.diverged++
				break
			}
			for i, value := range x {
				low[i], high[i] = min(low[i], value), max(high[i], value)
			}
			steps = append(steps, transition{ports, x})
		}
		for i := range seen.spans {
			seen.spans[i] = append(seen.spans[i], high[i]-low[i])
		}
		episodes = append(episodes, steps)
	}
	return episodes, seen, nil
}

func draws(count int, draw func() float64) []float64 {
	values := make([]float64, count)
	for i := range values {
		values[i] = draw()
	}
	return values
}

// errorOf is the worst error of one step, as a share of the state's span, in the median episode. One that strays
// into a singularity, as Euler angles have, shows an error that no step would cure.
func errorOf(spec *model.Spec, episodes [][]transition, seen sample) float64 {
	const rounding = 1e-9
	evaluator, next, worst := lane.NewEvaluator(spec.Dynamics), make([]float64, spec.FullSize), make([]float64, len(episodes))
	for e, steps := range episodes {
		for _, step := range steps {
			evaluator.Eval(next, step.ports...)
			for i, spans := range seen.spans {
				if gap := math.Abs(next[i] - step.next[i]); !(gap <= rounding*(1+math.Abs(step.next[i]))) {
					worst[e] = max(worst[e], min(gap/spans[e], 1))
				}
			}
		}
		if math.IsNaN(worst[e]) {
			worst[e] = 1
		}
	}
	return median(worst)
}
