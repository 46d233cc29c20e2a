package check

import (
	"math/rand/v2"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// function evaluates one part of a problem, in float64.
type function func(args ...[]float64) []float64

// plant runs a problem one part at a time, which lets a fault be named where it first appears.
type plant struct {
	*model.Spec
	init, sample, noise, observe, features, indexes, score, next function
	// law is the starting policy: the base law, or else resting.
	law *feedback.Law
	// resting is each action as near 0 as its bounds allow.
	resting []float64
	// cost is the instructions of all the parts.
	cost int

	random *rand.Rand
	err    error // the first in compiling
}

func newPlant(spec *model.Spec) (*plant, error) {
	p := &plant{Spec: spec, random: rand.New(rand.NewPCG(0, 0))}
	p.init, p.sample, p.noise = p.sampler(spec.Init), p.sampler(spec.Sample), p.sampler(spec.Noise)
	p.observe, p.score, p.next = p.compile(spec.Observe), p.compile(spec.Score), p.compile(spec.Next)
	p.features, p.indexes = p.compile(spec.FeatureList), p.compile(spec.IndexValues)
	for i, low := range spec.Min {
		p.resting = append(p.resting, min(max(0, low), spec.Max[i]))
	}
	if p.err == nil {
		p.law, p.err = features.BaseLaw(spec)
	}
	if p.err == nil && spec.HasOwnParts() {
		const stepCost = 300
		p.cost += stepCost + len(p.law.Weights)
	}
	return p, p.err
}

// act is the starting policy's step.
func (p *plant) act(obs, kept []float64) (action, next []float64) {
	if !p.HasOwnParts() {
		return p.resting, kept
	}
	return p.law.Step(obs, kept)
}

// compile takes nil for a part that the problem lacks.
func (p *plant) compile(f *graph.Func) function {
	if f == nil {
		return func(...[]float64) []float64 { return nil }
	}
	program, err := lower.Func(f)
	if err != nil {
		p.err = err
		return nil
	}
	const callCost = 10
	p.cost += program.Length() + len(program.Outputs) + callCost
	evaluator := lane.NewEvaluator(program)
	return func(args ...[]float64) []float64 {
		result := make([]float64, f.Size())
		evaluator.Eval(result, args...)
		return result
	}
}

// sampler supplies a function's draws.
func (p *plant) sampler(s model.Sampler) function {
	f, uniforms, normals := p.compile(s.Func), make([]float64, s.Uniforms), make([]float64, s.Normals)
	return func(args ...[]float64) []float64 {
		for i := range uniforms {
			uniforms[i] = p.random.Float64()
		}
		for i := range normals {
			normals[i] = p.random.NormFloat64()
		}
		return f(append(args, uniforms, normals)...)
	}
}

// trialSize gives as many episodes and steps as take a moment.
func (p *plant) trialSize() (episodes, steps int) {
	const instructions, fewestEpisodes, mostEpisodes = 1 << 24, 2, 256
	affordable := instructions / p.cost
	episodes = min(max(affordable/p.Horizon, fewestEpisodes), mostEpisodes)
	return episodes, min(max(affordable/episodes, 1), p.Horizon)
}
