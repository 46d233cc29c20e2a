package report

import (
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

func TestAnOutsideVerdictOnAFittedProblemIsReported(t *testing.T) {
	problem, err := envs.Parse("lag.toml", []byte(`discount = 1
horizon = 4
params = {k = 1}
fit = {free = ["k"], measured = {x = "x"}}
state = [{name = "x", init = 0, next = "k*u"}]
action = [{name = "u", min = 0, max = 10}]
objective = {maximize = "u"}
constraint = [{name = "c", value = "x", at_most = 2}]
fitted = {rows = 9, covered = {of = ["u"], low = [0], high = [9], outside = 0.02}}`), nil)
	if err != nil {
		t.Fatal(err)
	}
	result, err := solver.EvaluateTable(problem, [][]float64{{1, 1}, {2, 1.5}})
	if err != nil {
		t.Fatal(err)
	}
	var page strings.Builder
	if err := Write(t.Context(), &page, Run{Spec: model.Of(problem), Result: result}); err != nil || strings.Contains(page.String(), "a model fitted") {
		t.Errorf("%v, in %.2000s", err, &page)
	}
}
