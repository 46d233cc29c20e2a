package grid

import (
	"context"
	"errors"
	"math/bits"
	"slices"
)

const (
	// Wild episodes find out what can be reached, and take wildSteps to find what is near.
	wildEpisodes, wildSteps = 64, 48
	// Each scout's grid covers what is reached in this many times the steps of the last, if that is widerScout times as wide.
	fartherScout, widerScout = 4, 1.5
)

// roam finds what can be reached from some states in up to so many steps, by random actions that some episodes hold for
// long. The first few hold each corner of the actions throughout. It returns a box for each scout.
func (s *solver) roam(ctx context.Context, from []float64, steps int) (reaches []box, err error) {
	states, shares := some(from, s.size, wildEpisodes), make([]float64, wildEpisodes*s.ActionSize)
	steps = min(s.Horizon-1, steps)
	holds := 1 + bits.Len(uint(max(steps, wildSteps)))
	for step, due := 0, fartherScout*wildSteps; step < steps && err == nil; step++ {
		t := step * (s.Horizon - 1) / steps
		for i, u := range s.uniforms(len(shares)) {
			if episode := i / s.ActionSize; episode < 1<<s.ActionSize {
				shares[i] = float64(episode >> (i % s.ActionSize) & 1)
			} else if step%(1<<(episode%holds)) == 0 {
				shares[i] = min(max(2*u-0.5, 0), 1)
			}
		}
		states, err = s.advance(ctx, t, s.choicesAt(t, states).pointsAt(shares))
		if s.box.note(states, false); step == due || step == steps-1 {
			reaches, due = append(reaches, s.box.whole()), fartherScout*due
		}
	}
	return reaches, err
}

// scout solves grids over all that can be reached, in case the box was drawn around a local optimum. The widest would miss
// what is near and narrow, so there are several. If one's policy does better than an estimate's, the box grows to hold it,
// and the estimate counts as confined. A model may be nonsense far away, but a scout that runs out of effort leaves no figure.
func (s *solver) scout(ctx context.Context, e *estimate) error {
	reaches := []box{s.box.whole()}
	if s.Horizon-1 > wildSteps {
		farther, err := s.roam(ctx, e.visited, s.Horizon)
		if err != nil {
			return err
		}
		reaches = append(reaches, farther...)
	}
	own, last := s.box, e.mesh
	for i, reach := range reaches {
		m := reach.mesh(e.level.count)
		if slices.Equal(m.axes, last.axes) || i > 0 && !m.isWiderThan(last) {
			continue
		}
		s.box, last = reach, m
		wide, err := s.glance(ctx, e.level)
		if s.box = own; errors.Is(err, errSpent) || err != nil && !errors.Is(err, errBeyond) {
			return err
		}
		if err == nil && wide.best-e.best > 3*(wide.short.stdErr+e.short.stdErr)+precise*s.scale {
			s.box.note(wide.visited, true)
			e.confined = true
		}
	}
	return nil
}

func (m *mesh) isWiderThan(other *mesh) bool {
	for i, a := range m.axes {
		if a.width() > widerScout*other.axes[i].width() {
			return true
		}
	}
	return false
}
