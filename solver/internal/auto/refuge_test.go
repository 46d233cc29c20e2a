package auto

import "testing"

// Alone, the plant grows by 1% a step. The refuge's gain is −0.32, so 1/32 of it steadies the plant, and 1/16 leaves a margin.
func TestARefugeIsApproachedNoNearerThanItTakes(t *testing.T) {
	p := plant{horizon: 20, init: "uniform(-1, 1)", next: "1.01*x + u", action: unitBox, minimize: "u^2", and: "over = 'average'\n" + budget("abs(x)", "max", 2)}
	s := p.climbing(t, affine(0, 0), affine(-0.001, 0), affine(-0.32, 0))
	if found := must(s.takeRefuge(t.Context())); !found || !near(s.Climb.Weights[0], -0.02, 1e-9) {
		t.Errorf("it found one: %v, and has the weights %v", found, s.Climb.Weights)
	}
	if s = p.climbing(t, affine(0, 0), affine(-0.001, 0)); must(s.takeRefuge(t.Context())) {
		t.Errorf("it took refuge in %v, which does not last", s.Climb.Weights)
	}
}
