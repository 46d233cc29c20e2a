package model

import (
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// StatedSignals is Signals without the budget that a fit added.
func (s *Spec) StatedSignals() []Signal {
	last := len(s.Signals) - 1
	if s.Fitted != nil && s.Fitted.Covered != nil && s.Fitted.Covered.Outside > 0 && s.Signals[last].Name == CoverageName {
		return s.Signals[:last:last]
	}
	return s.Signals
}

// Stated is the problem that a judge outside the model knows: it has only the StatedSignals. Its stepping is settled.
func (s *Spec) Stated() *Spec {
	short := *s
	if short.Signals = s.StatedSignals(); len(short.Signals) == len(s.Signals) {
		return s
	}
	stated, err := short.rescored(func(i int, scores, _ graph.Expr) graph.Expr { return scores.At(i) })
	if err != nil { // a problem that was built has been lowered before
		return s
	}
	return stated
}

// StatedVariables leaves out those that a fit or a delay added. Among the states, these come last.
func StatedVariables(variables []Variable) []Variable {
	return slices.DeleteFunc(slices.Clone(variables), func(v Variable) bool { return strings.HasPrefix(v.Name, "(") })
}

// SignalsOf gives a simulator's episodes without the fingerprints that they may end with.
func (s *Spec) SignalsOf(episodes [][]float64) [][]float64 {
	values := slices.Clone(episodes)
	for i, episode := range values {
		if len(episode) == len(s.Signals)+1 {
			values[i] = episode[:len(s.Signals)]
		}
	}
	return values
}
