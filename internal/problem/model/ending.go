package model

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Ended is 1 if an episode that has come to x is over: a flag among its states has a value that it keeps, and under
// which no later step changes a signal. Files end their episodes so, as in next = "alive ? moved : x".
func (s *Spec) Ended(x graph.Expr) graph.Expr {
	ended := graph.Vector(0)
	for flag, out := range s.Laws.Outputs[:s.StateSize] {
		if op := s.Laws.Code[out].Op; s.HasRate[flag] || op != lane.Select && op != lane.Mul {
			continue
		}
		for _, value := range []float64{0, 1} {
			if s.endsAt(flag, value) {
				ended = ended.Max(x.At(flag).Equal(value))
			}
		}
	}
	return ended
}

// CanEnd reports whether there is any x at which an episode has Ended.
func (s *Spec) CanEnd() bool {
	for _, value := range []float64{0, 1} {
		if ended, _ := graph.Values(s.Ended(graph.Zeros(s.FullSize).Add(value))); ended[0] == 1 {
			return true
		}
	}
	return false
}

// endsAt simplifies the laws and the scores for one value of a state.
func (s *Spec) endsAt(flag int, value float64) bool {
	b := lane.NewBuilder(s.Laws.Ports...)
	input := func(port, index int) lane.Ref {
		if port == 0 && index == flag {
			return b.Const(value)
		}
		return b.Input(port, index)
	}
	laws := b.Inline(s.Laws, input)
	stays := func(i int) bool {
		if s.HasRate[i] {
			return laws[s.Laws.Outputs[i]] == b.Const(0)
		}
		return laws[s.Laws.Outputs[i]] == input(0, i)
	}
	if !stays(flag) {
		return false
	}
	scores := b.Inline(s.Scores, input)
	for i, signal := range s.Signals {
		score := scores[s.Scores.Outputs[i]]
		moves := func(in lane.Instr) bool { return in.Op == lane.Input && (in.Port > 0 || !stays(int(in.Index))) }
		// What is taken once, or at its extreme, is also looked at after the last step.
		settled := signal.Over != Sum && signal.Over != Average && signal.StateOnly && !slices.ContainsFunc(b.Finish(score).Code, moves)
		if !settled && (score != b.Const(0) || signal.Over == Max || signal.Over == Min) {
			return false
		}
	}
	return true
}
