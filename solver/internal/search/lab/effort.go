package lab

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// Spent is what some rollouts cost.
type Spent struct {
	Steps int64
	// Effort counts one lane's simple operations. It tracks time better than steps do, and is the same on every machine.
	Effort float64
	// Work is the effort in plain steps of the policies that spent it. It is never less than Steps.
	Work float64
}

// Second is about the effort that one core takes a second for.
const Second = 5e10

// The efforts of what is no simple operation.
const (
	drawEffort = 25
	// taskEffort is for any task, and updateEffort for each weight of a gradient.
	taskEffort, updateEffort = 2e5, 3e3
	// A scattered lane costs the host these: for each weight, and for each pair of them.
	hostDrawEffort, hostShapeEffort = 500, 15
	// tileLanes are paid for, however few of them a task uses.
	tileLanes = 32
)

// Use is what a rollout is for.
type Use int

// The uses.
const (
	Evaluating Use = iota // true values, on whole episodes
	Practising
	Differentiating
	visiting
	Scattering // a policy for each lane
	rounded    // as Evaluating, with float32 ports
	uses
)

// stepEfforts gives that of one step, for each use.
func (p practice) stepEfforts() [uses]float64 {
	plant := plantEffort(p.Spec) + 2*float64(p.PolicyParams()-p.Network.Weights())
	policy := p.Network.Effort()
	practised := plant + float64(drawEffort*p.Deciding()+3*p.StateSize+15*(len(p.Signals)+p.comparisons()))
	return [uses]float64{plant + policy, practised + policy, 3.5*practised + 3*policy + 50, practised + policy, plant + policy + float64(p.FullSize+p.Network.Weights()), plant + policy}
}

func plantEffort(spec *model.Spec) float64 {
	return spec.Effort() + spec.Scores.Effort() + spec.Inputs.Effort() + drawEffort*float64(spec.Noise.Normals+spec.Noise.Uniforms+1) -
		sharedEffort(spec.Dynamics, spec.Scores)
}

// sharedEffort is that of the fixed networks which two programs of the same ports both call, and a step runs once.
func sharedEffort(p, q *lane.Program) float64 {
	ofCalls := func(p *lane.Program) (effort float64) {
		for _, at := range p.Calls() {
			effort += p.Code[at].Call.Effort()
		}
		return effort
	}
	if len(q.Calls()) == 0 {
		return 0
	}
	b := lane.NewBuilder(p.Ports...)
	var outputs []lane.Ref
	for _, part := range []*lane.Program{p, q} {
		values := b.Inline(part, b.Input)
		for _, out := range part.Outputs {
			outputs = append(outputs, values[out])
		}
	}
	return ofCalls(p) + ofCalls(q) - ofCalls(b.Finish(outputs...))
}

// StepEffort is that of one plain step of a policy.
func (s *Simulation) StepEffort(shape Shape) float64 { return s.family(shape).effort[Evaluating] }

// CostOf gives the effort of one task, on so many episodes of some length.
type CostOf func(lanes, length int) float64

func (l *Lab) taskCost(f *family, of Use) CostOf {
	fixed := taskEffort + updateEffort*float64(f.Network.Weights())*vec.Indicator(of == Differentiating)
	perLane := sortEffort * float64(len(f.tails)) * vec.Indicator(of != Differentiating && of != visiting)
	if weights := float64(f.Network.Weights()); of == Scattering {
		perLane += weights * (hostDrawEffort + hostShapeEffort*min(weights, optim.WidestShape))
	}
	slowdown := 1 + vec.Indicator(l.On().Info().Precision == engine.Float64) // a vector holds half the lanes
	return func(lanes, length int) float64 {
		return slowdown*(fixed+float64(max(lanes, tileLanes)*length)*f.effort[of]) + perLane*float64(lanes)
	}
}

// GradientCost is that of a shape's gradients.
func (l *Lab) GradientCost(shape Shape) CostOf { return l.taskCost(l.family(shape), Differentiating) }

// Cost is the effort of one policy on so many whole episodes.
func (l *Lab) Cost(shape Shape, of Use, lanes int) float64 {
	if of != Differentiating && of != Scattering {
		lanes = l.Distinct(lanes)
	}
	return l.taskCost(l.family(shape), of)(lanes, l.Spec.Horizon) * (1 + vec.Indicator(l.RoundsPorts && of == Evaluating))
}

// Affordable is how many episodes an effort buys, in whole vector registers.
func (l *Lab) Affordable(shape Shape, effort float64) int {
	const sample = 1 << 12
	return RoundLanes(sample * effort / l.taskCost(l.family(shape), Evaluating)(sample, l.Spec.Horizon))
}

// RoundLanes rounds to whole vector registers.
func RoundLanes(lanes float64) int {
	return 16 * int(min(max(math.Round(lanes/16), 1), engine.MaxLanes/16))
}

// Distinct is how many of so many episodes differ.
func (s *Simulation) Distinct(lanes int) int {
	if s.Spec.Deterministic() {
		return 1
	}
	return lanes
}

func (l *Lab) pay(f *family, steps int64, effort float64) {
	l.Spent = Spent{l.Steps + steps, l.Effort + effort, l.Work + effort/f.effort[Evaluating]}
}

// PayForSteps counts some steps of the search's own simulation that were taken outside the lab.
func (l *Lab) PayForSteps(shape Shape, steps int64) {
	l.pay(l.family(shape), steps, float64(steps)*l.StepEffort(shape))
}

// PayForVerdict counts some steps that were taken in float64, outside the lab.
func (l *Lab) PayForVerdict(shape Shape, steps int64) {
	effort := 2 * float64(steps) * l.StepEffort(shape) * (1 + l.Surcharge)
	l.Spent = Spent{l.Steps + steps, l.Effort + effort, l.Work + float64(steps)}
}
