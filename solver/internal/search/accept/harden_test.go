package accept

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

// twins is at the best policy, which finds w in the tiny difference of two inputs. To ignore it costs some share of the objective.
func twins(t *testing.T, gap, cost float64) *Trial {
	p := labtest.Plant{
		Horizon: 4, Init: "normal(0, 1)", Next: "x", Noisy: true, Action: "min = -30\nmax = 30", Minimize: fmt.Sprintf("1 + %v*(u - w)^2", cost),
		And: "over = 'average'\n" + labtest.Budget("abs(u) > 5", "ever", 0.01) + fmt.Sprintf("[policy]\nobserve = ['x', 'x + %v*w']\n", gap),
	}
	tr := trial(t, p, lab.Candidate{Shape: lab.Affine, Weights: []float64{-1 / gap, 1 / gap, 0}})
	tr.Effort, tr.Aim.Worth = lab.Second/4, 1
	return tr
}

func TestAFragilePolicyGivesWayToOneThatIsAboutAsGood(t *testing.T) {
	tr := twins(t, 0.003, 0.002)
	policy, verdict, err := tr.Run(t.Context(), nil)
	// Errors of 0.01 on both inputs, times the weights, must leave the action within 5.
	if labtest.Check(err); verdict.Status != certify.Feasible || math.Abs(policy.Weights[1]) > 120 || verdict.Signals[0].Mean > 1.005 || len(tr.Notes) != 1 {
		t.Errorf("it is %s at %v, with the objective %v and the notes %q", verdict.Status, policy.Weights, verdict.Signals[0].Mean, tr.Notes)
	}
}

func TestAFragilePolicyStaysWhereASturdyOneCostsTooMuch(t *testing.T) {
	tr := twins(t, 0.003, 0.05)
	policy, verdict, err := tr.Run(t.Context(), nil)
	if labtest.Check(err); verdict.Status != certify.Feasible || policy.Weights[1] < 300 || len(tr.Notes) != 1 || !strings.Contains(tr.Notes[0], "costs 0.04") {
		t.Errorf("it is %s at %v, with the notes %q", verdict.Status, policy.Weights, tr.Notes)
	}
}

func TestAFailedTryOfTheSturdierPolicyLeavesTheNextToTheFirst(t *testing.T) {
	tr := twins(t, 0.003, 0.002)
	tr.Problem = labtest.Must(tr.Problem.WithBound(0, 1e-5)) // which no sample of this size can show
	if _, verdict, err := tr.tryHardened(t.Context()); verdict != nil || err != nil || tr.tries != 1 || tr.climb.Weights[1] < 300 {
		t.Errorf("it gave %v and %v, and is at %v after %d tries", verdict, err, tr.climb.Weights, tr.tries)
	}
}

func TestNothingIsSpentOnASturdyPolicy(t *testing.T) {
	tr := twins(t, 0.3, 0.002)
	before := tr.State
	if h := labtest.Must(tr.testFragility(t.Context())); h != nil || tr.Effort != before.Effort || tr.Streams != before.Streams {
		t.Errorf("it counts as fragile, or took the effort %g", tr.Effort-before.Effort)
	}
}
