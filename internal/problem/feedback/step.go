package feedback

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Kept counts the numbers that the law keeps between steps: its states, and then its memory.
func (l *Law) Kept() int { return len(l.States) + l.Memory }

// Start returns what the law keeps before its first step.
func (l *Law) Start() []float64 { return slices.Concat(l.Initial, make([]float64, l.Memory)) }

// Act returns the action of a first step.
func (l *Law) Act(input []float64) []float64 {
	action, _ := l.Step(input, l.Start())
	return action
}

// Step returns the clipped action for one input, and what to keep for the next. NaN spreads through the clip,
// as it does in a rollout. Only a deployed controller goes on to Safe.
func (l *Law) Step(input, kept []float64) (action, next []float64) {
	seen, actions := slices.Concat(input, kept[:len(l.States)]), len(l.Actions)
	pass := l.Network().NewPass()
	copy(pass.Inputs[copy(pass.Inputs, evaluate(l.Features, seen)):], kept[len(l.States):])
	pass.Forward(l.Weights)

	action = slices.Clone(pass.Outputs[:l.Deciding()])
	for i, base := range evaluate(l.Base, seen) {
		action[i] += base
	}
	if l.Choices != nil {
		action = evaluate(l.Choices.Program(), action)
	}
	low, high := l.Min, l.Max
	if limits := evaluate(l.Limits, seen); limits != nil {
		low, high = limits[:actions], limits[actions:]
	}
	for i := range action {
		action[i] = min(max(action[i], low[i]), high[i])
	}
	next = evaluate(l.Advance, seen, action)
	for _, value := range pass.Outputs[l.Deciding():] {
		next = append(next, min(max(value, -MemoryLimit), MemoryLimit))
	}
	return action, next
}

// evaluate gives nil for a part that the law lacks.
func evaluate(p *lane.Program, ports ...[]float64) []float64 {
	if p == nil {
		return nil
	}
	outputs := make([]float64, len(p.Outputs))
	lane.NewEvaluator(p).Eval(outputs, ports...)
	return outputs
}
