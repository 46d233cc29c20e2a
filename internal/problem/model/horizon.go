package model

import (
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

// settleRunsOn takes a plant to stay in service if nothing in the problem speaks of an end.
func (d *Draft) settleRunsOn(s *Spec) error {
	if d.RunsOn != nil {
		s.RunsOn = *d.RunsOn
		return nil
	}
	objective := s.Signals[0].Over
	s.RunsOn = (objective == Average || objective == Sum && s.Discount < 1) && !d.ReadsHorizon &&
		!slices.ContainsFunc(s.Signals, func(g Signal) bool { return g.Over == Final }) &&
		!slices.ContainsFunc(d.plantParts(), func(x graph.Expr) bool { return d.reads(x, roleTime) })
	return nil
}

// Steady holds if every step is like any other, so that a part of an episode can stand for the whole: nothing reads the time
// or remembers the start, and each signal adds its steps up evenly.
func (s *Spec) Steady() bool {
	const timePort, observedTimePort = 3, 2
	return s.Discount == 1 && s.Memory == 0 && len(s.PolicyInit) == 0 && (s.Clock == nil || !*s.Clock) &&
		!readsPort(s.Laws, timePort) && !readsPort(s.Scores, timePort) && !readsPort(s.Inputs, observedTimePort) &&
		!slices.ContainsFunc(s.Signals, func(g Signal) bool { return g.Over != Sum && g.Over != Average || g.Worst > 0 })
}

// Lasting lists the signals that count in later stretches of one horizon too. An objective is among them only as an average.
func (s *Spec) Lasting() (signals []int) {
	for i, signal := range s.Signals {
		if s.RunsOn && (signal.Over == Average || i > 0 && signal.Over.Extreme()) {
			signals = append(signals, i)
		}
	}
	return signals
}

// Window is a signal in one stretch of one horizon, counted from 1, or for stretch 0 its average over them all.
type Window struct{ Signal, Stretch int }

// Extended returns a problem whose episodes last so many horizons, and that has a signal for each window. It is for
// a search to learn from: its stepping is settled, and it does not run on.
func (s *Spec) Extended(windows []Window, stretches int) (*Spec, error) {
	long := *s
	long.Horizon, long.Signals, long.RunsOn = stretches*s.Horizon, nil, false
	for _, w := range windows {
		signal := s.Signals[w.Signal]
		if w.Stretch > 1 {
			signal.Name = fmt.Sprintf("%s in stretch %d", signal.Name, w.Stretch)
		}
		if signal.Over == Final {
			signal.Over = Average
		}
		long.Signals = append(long.Signals, signal)
	}
	return long.rescored(func(i int, scores, t graph.Expr) graph.Expr {
		return s.within(windows[i], long.Horizon, scores.At(windows[i].Signal), t)
	})
}

// AfterTheStart returns a problem whose "max" and "min" budgets on the state leave out a start that is always the same.
// No policy changes it, and one that lies on a bound would leave a search no inside to aim at.
func (s *Spec) AfterTheStart() (*Spec, error) {
	skips := func(g Signal) bool { return g.StateOnly && (g.Over == Max || g.Over == Min) }
	if !s.Deterministic() || s.Stepping.Adaptive() || !slices.ContainsFunc(s.Constraints(), skips) {
		return s, nil
	}
	return s.rescored(func(i int, scores, t graph.Expr) graph.Expr {
		if i == 0 || !skips(s.Signals[i]) {
			return scores.At(i)
		}
		return t.Greater(0).Select(scores.At(i), s.Signals[i].Over.nothing())
	})
}

// nothing is the score of a step that does not count.
func (o Over) nothing() float64 { return map[Over]float64{Max: math.Inf(-1), Min: math.Inf(1)}[o] }

// rescored gives each signal a new score at step t, from the old ones. Its stepping is settled.
func (s *Spec) rescored(score func(signal int, scores, t graph.Expr) graph.Expr) (_ *Spec, err error) {
	changed, move := *s, s.Move
	rescore := func(scores, t graph.Expr) graph.Expr {
		values := make([]graph.Expr, len(changed.Signals))
		for i := range values {
			values[i] = score(i, scores, t)
		}
		return graph.Concat(values...)
	}
	changed.motion, changed.Move = nil, func(x, a, w, t graph.Expr, under *Laws) Moved {
		moved := move(x, a, w, t, under)
		moved.Scores = rescore(moved.Scores, t)
		return moved
	}
	for _, f := range []**graph.Func{&changed.Score, &changed.scores} {
		whole := *f
		if *f, err = graph.Sketch(func(args ...graph.Expr) graph.Expr { return rescore(whole.Call(args...), args[3]) }, whole.ArgSizes()...); err != nil {
			return nil, err
		}
	}
	changed.Scores, err = lower.Func(changed.scores)
	return &changed, err
}

// within is a score that counts only inside a window, in an episode of so many steps.
func (s *Spec) within(w Window, steps int, score, t graph.Expr) graph.Expr {
	first, end := (w.Stretch-1)*s.Horizon, w.Stretch*s.Horizon
	inside, over := t.GreaterEq(first).And(t.Less(end)), s.Signals[w.Signal].Over
	switch {
	case w.Stretch == 0:
		return score
	case over == Final:
		inside, score = t.Equal(end), score.Mul(steps)
	case over == Average:
		score = score.Mul(steps / s.Horizon)
	case over.Extreme() && s.Signals[w.Signal].StateOnly:
		inside = t.GreaterEq(first).And(t.LessEq(end))
	}
	return inside.Select(score, over.nothing())
}
