//go:build gpu

package descend

import (
	"math"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

func TestAHundredUpdatesOnAGPUMatchTheCPUs(t *testing.T) {
	b := labtest.Plant{
		Horizon: 8, Init: "normal(0, 1)", Next: "0.8*x + 0.3*sin(u) + 0.1*w", Noisy: true, Action: labtest.UnitBox,
		Minimize: "(x - 1)^2", And: labtest.Budget("x > 1.2", "sum", 0.5),
	}.Surveyed(t)
	var memories [][]float64
	for _, name := range []string{"cpu", "cuda"} {
		on := labtest.Must(backend.Open(name, backend.Options{Precision: "f64"}))
		defer on.Close()
		setup, own := b.Setup, b
		setup.Backend = on
		own.Lab = labtest.Must(setup.Simulate(lab.Rigour{})).Open(b.State)
		d := descent(own, own.Zero(lab.Shape{Features: "affine", Hidden: []int{8, 8}}), FromRest[0], 100)
		if labtest.Must(d.Advance(t.Context(), own.Lab, own.Aim, math.Inf(1))); d.Updates < 100 {
			t.Fatalf("%s made %d updates", name, d.Updates)
		}
		r := labtest.Must(ruleOf(own.Lab, d.Shape, own.Aim))
		memories = append(memories, d.Memory[:r.worth.At]) // all but the optimizer's axes, of which those with no moment are arbitrary
	}
	greatest := 0.0
	for i, want := range memories[0] {
		greatest = max(greatest, math.Abs(memories[1][i]-want)/(1+math.Abs(want)))
	}
	if t.Logf("they differ by %.2g", greatest); !(greatest < 1e-7) {
		t.Fail()
	}
}
