package auto

import (
	"slices"
	"testing"
)

func TestACheckpointWithOtherGaugesGoesOnFromItsPolicy(t *testing.T) {
	s := plant{horizon: 5, init: "1", next: "x + u", action: unitBox, minimize: "x^2 + (x > 2)"}.surveyed(t, Config{})
	s.saved.Leader, s.saved.Gauges = affine(-0.5, 0.25), append(s.saved.Gauges, 1)
	s = s.begin()
	if s.Stage != 0 || !slices.Equal(s.Inherited.Weights, []float64{-0.5, 0.25}) || s.Iterations != 1 {
		t.Errorf("it is at stage %d after %d iterations, and inherited %v", s.Stage, s.Iterations, s.Inherited)
	}
}

func TestARestartKeepsToTheLimitOnSteps(t *testing.T) {
	s := plant{horizon: 5, init: "1", next: "x + u", action: unitBox, minimize: "x^2"}.surveyed(t, Config{MaxSteps: 1e6})
	if s.Steps = 9e5; s.restart(rigour{Stretches: 4}, s.Leader, "") {
		t.Error("it started again with too few steps left")
	}
	if s.Steps = 4e5; !s.restart(rigour{Stretches: 4}, s.Leader, "") || s.config.MaxSteps != 6e5 || s.spec.Horizon != 20 {
		t.Errorf("it has %d steps, for episodes of %d", s.config.MaxSteps, s.spec.Horizon)
	}
}
