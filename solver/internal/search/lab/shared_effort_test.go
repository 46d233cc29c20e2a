package lab

import (
	"math"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

func TestANetworkThatTheScoresShareIsPaidForOnce(t *testing.T) {
	shape := lane.Network{Inputs: 1, Hidden: []int{50}, Outputs: 1}
	call := func(port int) *lane.Program {
		b := lane.NewBuilder(1, 1)
		return b.Finish(b.Element(b.FixedForward(shape, lane.NewTable(make([]float64, shape.Weights())), []lane.Ref{b.Input(port, 0)}), 0))
	}
	effort := func(scores *lane.Program) float64 {
		return plantEffort(&model.Spec{Dynamics: call(0), Scores: scores, Inputs: &lane.Program{}})
	}
	if saved := effort(call(1)) - effort(call(0)); math.Abs(saved-shape.Effort()) > 1e-9 {
		t.Errorf("sharing the call saves %v, want %v", saved, shape.Effort())
	}
}
