package certify

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// sharingRisk has so many constraints on one uniform draw, whose values are the format applied to 0.1, 0.2 and so on.
func sharingRisk(constraints int, format string) *model.Spec {
	text := `discount = 1
horizon = 1
state = [{name = "x", init = "uniform(0, 1)", next = "x + u"}]
action = [{name = "u", min = 0, max = 1}]
objective = {minimize = "u"}
`
	for i := range constraints {
		text += fmt.Sprintf("[[constraint]]\nname = 'c%d'\nvalue = %q\nat_most = 0.9\n", i, fmt.Sprintf(format, float64(i+1)/10))
	}
	return model.Of(must(envs.Parse("risk.toml", []byte(text), nil)))
}

// riskOfChance is how often a true chance at each bound would give a count as far from it as the one seen.
func riskOfChance(e Estimate, episodes float64) (low, high float64) {
	events := math.Round(e.Mean * episodes)
	return distuv.Binomial{N: episodes, P: e.Low}.Survival(events - 1), distuv.Binomial{N: episodes, P: e.High}.CDF(events)
}

func riskOfMean(e Estimate, episodes float64) (low, high float64) {
	student := distuv.StudentsT{Sigma: 1, Nu: episodes - 1}
	return student.Survival((e.Mean - e.Low) / e.StdErr), student.Survival((e.High - e.Mean) / e.StdErr)
}

func TestTheConstraintsTogetherSpendTheRiskGiven(t *testing.T) {
	for _, kind := range []struct {
		value     string
		riskOf    func(e Estimate, episodes float64) (low, high float64)
		leastUsed float64 // a mean's bound is widened for its tail, and so spends less
	}{
		{"x < %g", riskOfChance, 0.999},
		{"x*%g", riskOfMean, 0.7},
	} {
		for _, constraints := range []int{1, 2, 5} {
			for _, given := range []float64{0.01, 0.001} {
				spec := sharingRisk(constraints, kind.value)
				v := must(Judge(t.Context(), cpu(t), spec, affine(spec, 0, 0), philox.Stream{Seed: 1}, 8192, given))
				var below, above float64
				for _, e := range v.Signals[1:] {
					low, high := kind.riskOf(e, float64(v.Episodes))
					below, above = below+low, above+high
				}
				if !(max(below, above) <= given*(1+1e-6) && min(below, above) >= given*kind.leastUsed) {
					t.Errorf("%d of %q, given %g: the low bounds spend %g and the high ones %g", constraints, kind.value, given, below, above)
				}
			}
		}
	}
}
