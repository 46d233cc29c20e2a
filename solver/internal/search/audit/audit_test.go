package audit

import (
	"fmt"
	"math"
	"testing"

	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

func audited(t *testing.T, b labtest.Bench, c lab.Candidate, last bool) *Finding {
	return labtest.Must(Audit{Lab: b.Lab, History: &History{}, Aim: b.Aim, Policy: b.Estimate(c), Last: last, Certificate: 1 << 14}.Run(t.Context()))
}

// In one Runge-Kutta step, x' = −kx falls to 1 − k + k²/2 − k³/6 + k⁴/24 and not to exp(−k).
func TestASmallGapIsAnOffsetAndALargeOneAFinding(t *testing.T) {
	for k, gross := range map[float64]bool{1: false, 2.5: true} {
		b := labtest.Survey(t, labtest.SetupOf(t, fmt.Sprintf("discount = 1\nhorizon = 1\ndt = 1\n[[state]]\nname = 'x'\ninit = 'uniform(1, 1.01)'\nrate = '-u*x'\n[[action]]\nname = 'u'\n[objective]\nminimize = 'u'\n%s",
			labtest.Budget("x", "final", 0.375))))
		found, gap := audited(t, b, labtest.Affine(0, k), true), 1.005*(math.Exp(-k)-(1-k+k*k/2-k*k*k/6+k*k*k*k/24))
		if (found != nil) != gross || !gross && !labtest.Near(b.Offsets[1], gap, 1e-4) || gross && found.Rigour.Stepping.Substeps == 0 {
			t.Errorf("with k = %v it found %+v and the offsets %v, for a gap of %v", k, found, b.Offsets, gap)
		}
	}
}

func TestOnlyTheLastAuditLooksPastTheHorizon(t *testing.T) {
	b := labtest.Plant{Horizon: 20, Init: "uniform(-1, 1)", Next: "1.01*x + u", Action: labtest.UnitBox, Minimize: "u^2", And: "over = 'average'\n" + labtest.Budget("abs(x)", "max", 1)}.Surveyed(t)
	drifting, steady := labtest.Affine(0, 0), labtest.Affine(-0.1, 0)
	if found := audited(t, b, drifting, true); found == nil || found.Rigour.Stretches != 4 || audited(t, b, drifting, false) != nil || audited(t, b, steady, true) != nil {
		t.Errorf("for a policy that drifts it found %+v", found)
	}
}
