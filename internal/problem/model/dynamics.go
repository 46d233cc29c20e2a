package model

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// motion holds a problem's updates, as functions of (x, a, w, t) of x's size.
type motion struct {
	spec *Spec
	// next is right for the elements of x that are not integrated, and rate is 0 for those.
	next, rate *graph.Func
	integrated []float64 // 1 for each element with a rate
}

func (d *Draft) settleDynamics(s *Spec) error {
	m := &motion{spec: s}
	var nexts, rates []graph.Expr
	anyRate := false
	for _, e := range d.fullState() {
		next, rate, err := d.updateOf(e)
		if err != nil {
			return err
		}
		nexts, rates, anyRate = append(nexts, next), append(rates, rate), anyRate || given(e.Rate)
		for range e.Size {
			if m.integrated = append(m.integrated, 0); given(e.Rate) {
				m.integrated[len(m.integrated)-1] = 1
			}
		}
	}
	if !anyRate && d.Substeps > 1 {
		return Place{Key: "substeps"}.errorf("it applies to states with a rate, and there are none")
	}
	var err error
	m.next, err = d.stepFunc(s, graph.Concat(nexts...))
	if s.Next = m.next; err == nil && anyRate {
		if m.rate, err = d.stepFunc(s, graph.Concat(rates...)); err == nil {
			s.Next, err = m.integrate(s.Substeps, MaxInstructions)
			s.Refined = func() (*graph.Func, error) { return m.integrate(2*s.Substeps, 2*MaxInstructions) }
		}
	}
	if err == nil {
		_, err = measure(s.Next)
	}
	if err != nil {
		return Place{}.errorf("the dynamics: %w", err)
	}
	return nil
}

func (d *Draft) updateOf(e *Entry) (next, rate graph.Expr, err error) {
	next, rate = e.Value, graph.Zeros(e.Size)
	switch {
	case e.Role == RoleEpisodeNoise:
	case given(e.Next) && given(e.Rate):
		err = e.place("rate").errorf("the state has both next and rate; give one of them")
	case given(e.Rate) && d.Dt == 0:
		err = e.place("rate").errorf("a rate needs dt, the duration of a step, at the top of the problem")
	case given(e.Rate):
		rate, err = d.check(e.place("rate"), e.Rate, e.Size, stepRoles...)
	case given(e.Next):
		next, err = d.check(e.place("next"), e.Next, e.Size, stepRoles...)
	default:
		err = e.place("next").errorf("missing: a state needs next, or rate")
	}
	return next, rate, err
}

// integrate is one step by classical Runge-Kutta, with the action, the noise, t and the other states held.
func (m *motion) integrate(substeps, limit int) (*graph.Func, error) {
	s := m.spec
	stage, err := measure(m.rate)
	if err != nil {
		return nil, err
	}
	// An early refusal, before thousands of copies are built.
	const blending = 13 // the operations of a substep on each element, below
	if substeps*(4*max(stage, len(m.rate.Nodes)/2)+blending*int(floats.Sum(m.integrated))) > limit {
		return nil, fmt.Errorf("with %d substeps of 4 stages, %w", substeps, errProgramTooLarge)
	}
	h := s.Dt / float64(substeps)
	return graph.Sketch(func(args ...graph.Expr) graph.Expr {
		rate := func(x graph.Expr) graph.Expr { return m.rate.Call(x, args[1], args[2], args[3]) }
		x := args[0]
		for range substeps {
			k1 := rate(x)
			k2 := rate(x.Add(k1.Mul(h / 2)))
			k3 := rate(x.Add(k2.Mul(h / 2)))
			k4 := rate(x.Add(k3.Mul(h)))
			x = x.Add(k1.Add(k2.Mul(2)).Add(k3.Mul(2)).Add(k4).Mul(h / 6))
		}
		return graph.Vector(m.integrated...).Select(x, m.next.Call(args...))
	}, s.FullSize, s.ActionSize, s.NoiseSize, 1)
}
