package model

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/integrate"
)

func (d *Draft) settleDynamics(s *Spec) error {
	var laws []graph.Expr
	for _, e := range d.fullState() {
		law, err := d.lawOf(e)
		if err != nil {
			return err
		}
		laws, s.HasRate = append(laws, d.disturbed(e, law)), append(s.HasRate, slices.Repeat([]bool{given(e.Rate)}, e.Size)...)
	}
	if !s.Continuous() && d.Substeps > 1 {
		return Place{Key: "substeps"}.errorf("it applies to states with a rate, and there are none")
	}
	var err error
	if s.laws, err = d.stepFunc(s, graph.Concat(laws...)); err == nil {
		_, err = measure(s.laws)
	}
	if err != nil {
		return Place{}.errorf("the dynamics: %w", err)
	}
	return nil
}

// lawOf is a variable's rate if it has one, and otherwise its next value.
func (d *Draft) lawOf(e *Entry) (law graph.Expr, err error) {
	switch {
	case e.Role == RoleEpisodeNoise:
		return e.Value, nil
	case given(e.Next) && given(e.Rate):
		return law, e.place("rate").errorf("the state has both next and rate; give one of them")
	case given(e.Rate) && d.Dt == 0:
		return law, e.place("rate").errorf("a rate needs dt, the duration of a step, at the top of the problem")
	case given(e.Rate):
		return d.check(e.place("rate"), e.Rate, e.Size, stepRoles...)
	case given(e.Next):
		return d.check(e.place("next"), e.Next, e.Size, stepRoles...)
	default:
		return law, e.place("next").errorf("missing: a state needs next, or rate")
	}
}

// settleMotion joins the laws and the scores into a step, as the problem itself asks to be integrated.
func (d *Draft) settleMotion(s *Spec) (err error) {
	if s.Laws, err = lower.Func(s.laws); err == nil {
		s.Scores, err = lower.Func(s.Score)
	}
	if err == nil {
		s.Inputs, err = lower.Func(s.Observe)
	}
	if err != nil {
		return Place{}.errorf("%w", err)
	}
	s.scores = s.Score
	for _, f := range []**graph.Func{&s.Init.Func, &s.Noise.Func, &s.Observe, &s.Score} {
		if *f, err = spoiledByNaN(*f, map[**graph.Func][]int{&s.Init.Func: {1}, &s.Noise.Func: {2, 3}}[f]); err != nil {
			return Place{}.errorf("%w", err)
		}
	}
	if s.motion, err = newMotion(s); err == nil {
		err = s.stepBy(integrate.Stepping{Substeps: max(d.Substeps, 1)})
	}
	if err != nil {
		return Place{}.errorf("the dynamics: %w", err)
	}
	return nil
}

// spoiledByNaN gives a function the value NaN wherever it rests on a comparison with NaN. Its first port and its ports
// of draws need no such care: a state that is NaN fails the episode by itself, and a draw never is.
func spoiledByNaN(f *graph.Func, draws []int) (*graph.Func, error) {
	trusted := append(draws, 0)
	return graph.Sketch(func(args ...graph.Expr) graph.Expr {
		return graph.Spoil(f.Call(args...), f.Sound(trusted, args...))
	}, f.ArgSizes()...)
}

// Continuous holds if some state has a rate.
func (s *Spec) Continuous() bool { return slices.Contains(s.HasRate, true) }

// Effort is the usual work of Dynamics, in simple operations.
func (s *Spec) Effort() float64 {
	if s.Stepping.Tries > 0 {
		return s.Dynamics.Effort() * s.Stepping.Tries / lane.UsualTurns
	}
	return s.Dynamics.Effort()
}

// Stepped returns a copy that is integrated in another way.
func (s *Spec) Stepped(by integrate.Stepping) (*Spec, error) {
	changed := *s
	return &changed, changed.stepBy(by)
}

func (s *Spec) stepBy(by integrate.Stepping) error {
	motion := s.motion
	s.Stepping, s.Move = by, func(x, a, w, t graph.Expr, under *Laws) Moved { return motion.move(by, x, a, w, t, under) }
	strained, err := graph.Sketch(func(args ...graph.Expr) graph.Expr {
		moved := s.Move(args[0], args[1], args[2], args[3], nil)
		return graph.Concat(moved.X, moved.Strain)
	}, s.laws.ArgSizes()...)
	if err != nil {
		return err
	}
	if s.Strained, err = lower.Func(strained); err != nil {
		return err
	}
	if s.Next, s.Dynamics = strained, s.Strained; by.Adaptive() {
		s.Dynamics = s.Strained.FirstOutputs(s.FullSize)
		s.Next, err = graph.Sketch(func(args ...graph.Expr) graph.Expr { return strained.Call(args...).Slice(0, s.FullSize) }, s.laws.ArgSizes()...)
	}
	return err
}
