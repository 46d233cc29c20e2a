package lab_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// rise is the slope of a smooth step.
func rise(lead, width float64) float64 {
	return width * width / (2 * math.Pow(lead*lead+width*width, 1.5))
}

func TestAChoiceHasTheSlopeOfWhatItsRivalWouldGive(t *testing.T) {
	const between = 2 // a lead grows by this much as what is wanted moves by one gap
	byLead, byRounding := between*rise(0.4, lab.SmoothWidth), between*rise(0.4, 1)
	for _, c := range []struct {
		action, use   string
		wanted, slope float64
	}{
		{"values = [0, 1]", "u == 1 ? 10 : -10", 0.3, 20 * byLead},
		{"values = [0, 1]", "u == 1 ? 10 : -10", 0.7, 20 * byLead},
		{"values = [0, 1]", "u ? x + 5 : 0", 0.3, 5 * byLead},
		{"values = [0, 1, 2]", "[7, 1, 4][u]", 1.3, 3 * byLead},
		{"values = [0, 1, 2]", "[7, 1, 4][u]", 0.7, -6 * byLead},
		{"integer = true", "u^2", 3.3, 7 * byRounding},
		{"integer = true", "[7, 1, 4][u]", 0.7, -6 * byRounding},
	} {
		direct := labtest.Plant{Horizon: 1, Init: "0", Next: "x", Action: c.action, Minimize: c.use}
		later := labtest.Plant{Horizon: 1, Init: "0", Next: c.use, Action: c.action, Minimize: "x", And: "over = 'final'"}
		for _, p := range []labtest.Plant{direct, later} {
			policy := p.Surveyed(t).Zero(lab.Affine)
			policy.Weights[1] = c.wanted
			if gradient, _ := learn(t, p, policy, vec.One(1), plainly); !labtest.Near(gradient[1], c.slope, 1e-3) {
				t.Errorf("%+v, with next = %s: the slope is %v", c, p.Next, gradient[1])
			}
		}
	}
}

func TestAHeldChoiceAnswersForEveryStep(t *testing.T) {
	p := labtest.Plant{Horizon: 5, Init: "0", Next: "x", Action: "values = [0, 1]\nper = 'episode'", Minimize: "3*u"}
	policy := p.Surveyed(t).Zero(lab.Affine)
	constant := len(policy.Weights) - 1
	policy.Weights[constant] = 0.3
	if gradient, _ := learn(t, p, policy, vec.One(1), plainly); !labtest.Near(gradient[constant], 5*3*2*rise(0.4, lab.SmoothWidth), 1e-3) {
		t.Errorf("the slope is %v", gradient[constant])
	}
}

func TestTheWorstShareIsEstimatedAndDifferentiated(t *testing.T) {
	// The value is normal with the mean u and the spread 2u, so the mean of its worst tenth is linear in u.
	p := labtest.Plant{Horizon: 1, Init: "0", Next: "x", Noisy: true, Minimize: "u + 2*u*w", And: "worst = 0.1"}
	want := 1 + 2*distuv.UnitNormal.Prob(distuv.UnitNormal.Quantile(0.9))/0.1
	policy := labtest.Affine(0, 3)
	gradient, report := learn(t, p, policy, vec.One(1), plainly)
	b := p.Surveyed(t)
	practised := labtest.Must(b.Practise(t.Context(), b.Fresh(), 1<<14, b.PlainDials(1), policy))[0]
	for _, got := range []float64{gradient[1], report.Values[0] / 3, b.Estimate(policy).At.Mean[0] / 3, practised.Values[0] / 3, practised.Smooth[0] / 3} {
		if !labtest.Near(got, want, 0.2) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
