package report

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

func TestPageLeadsWithTheVerdict(t *testing.T) {
	run := ovenRun(t, 0.7, 40)
	run.Set = map[string]string{"bound.power": "0.7"}
	wantIn(t, page(t, run), "<h1>oven", "feasible", "keeps every budget", "average at most 0.7", "to spare", "chance at most 20%",
		"400 episodes", "<h2>Training", "<b>objective", "<b>power", "<b>overheat", "multiplier", "second half",
		"<h2>Sample episodes", "8 episodes", "<b>kelvin", "<b>heat", "heat = clip(−0.5·kelvin &#43; 150.5, 0, 2)",
		"<h2>Settings", "solver.method", "bound.power")
	wantIn(t, page(t, ovenRun(t, 0.4, 3)), "violated", "breaks its budget on power, at 99%", "past the bound")
}

func TestChanceIsAPercentageWithItsInterval(t *testing.T) {
	run := ovenRun(t, 0.7, 0)
	run.Result.Constraints[1].Estimate = solver.Estimate{Mean: 0.03624, Low: 0.03491, High: 0.03757}
	wantIn(t, page(t, run), "<strong>3.62%</strong><small>3.49% to 3.76%", "16 points to spare")
}

func TestUnfinishedRuns(t *testing.T) {
	run := ovenRun(t, 0.7, 5)
	run.Result = nil
	wantIn(t, page(t, run), "unfinished", "has not been judged", "certify nothing", "<b>power", "<h2>Policy")
	if bare := page(t, Run{Spec: run.Spec}); strings.Contains(bare, "<svg") || strings.Contains(bare, "<h2>Policy") {
		t.Error("a run with no iteration and no policy has charts or a policy")
	}
}

func TestComparison(t *testing.T) {
	loose, tight, other := ovenRun(t, 0.7, 30), ovenRun(t, 0.4, 50), judged(t, oven("kiln", 1), 0)
	loose.Name, tight.Name, tight.Set, tight.Result.Method = "loose", "tight", map[string]string{"bound.power": "0.4"}, "sampled"
	got := page(t, loose, other, tight)
	wantIn(t, got, "3 runs compared", "<h2>oven", "1 of 2 feasible", "loose", "feasible", "at most 0.7",
		"tight", "violated", "at most 0.4", "<th>bound.power", "<td>0.4", "simulated steps", `class="rule s1"`, "same noise", "<h2>kiln")
	if strings.Contains(got, "<th>horizon") {
		t.Error("the table has a column on which all runs agree")
	}
}

const hostile = `</title></script><script>document.title="run"</script><img src=x>"'&`

func hostileRun(t *testing.T) Run {
	t.Helper()
	run := judged(t, oven(hostile, 0.7), 20, -0.5, 150.5)
	run.Name, run.Set, run.Result.Notes = hostile, map[string]string{hostile: hostile}, []string{hostile}
	run.Law.FeatureNames, run.Law.Inputs, run.Law.Actions = []string{hostile, hostile}, []string{hostile}, []string{hostile}
	run.Result.Status, run.Result.Device, run.Result.Constraints[0].Status = hostile, hostile, hostile
	return run
}

func TestTextStaysText(t *testing.T) {
	run := hostileRun(t)
	for _, got := range []string{page(t, run), page(t, run, run)} {
		if strings.Contains(got, "<script") || strings.Contains(got, "<img") || strings.Contains(got, "ZgotmplZ") {
			t.Error("a name became markup, or was dropped")
		}
		wantIn(t, got, "&lt;/script&gt;")
	}
}

func TestValuesThatAreNotFinite(t *testing.T) {
	b := envs.New("blowup", 0.9)
	x, u := b.State("x", b.Uniform(1, 2, 3)), b.Action("u", 1)
	x.Next(x.Square().Add(u))
	b.Minimize(envs.Sum(x))
	b.AtLeast("floor", envs.Sum(x), 0)
	diverged, spiked := judged(t, b, 20), ovenRun(t, 0.7, 2000)
	for i, y := range []float64{math.NaN(), math.Inf(1), math.MaxFloat64, -math.MaxFloat64, 5e-324} {
		spiked.History[300*i+7].Objective, spiked.Result.Constraints[0].High = y, solver.Number(math.Inf(1))
	}
	wantIn(t, page(t, diverged), "diverged under this policy in 400 of 400", "gaps are NaN or infinite")
	badAttribute := regexp.MustCompile(`="[^"]*(NaN|Inf|\d{6})[^"]*"`)
	for _, got := range []string{page(t, diverged), page(t, spiked), page(t, diverged, spiked, spiked)} {
		if bad := badAttribute.FindString(got); bad != "" {
			t.Errorf("an attribute is %.200s", bad)
		}
	}
}

func TestSizeIsBounded(t *testing.T) {
	many := envs.New("many", 0.9)
	many.Horizon(5)
	x, u := many.State("x", many.Normal(43, 0, 1)), many.Action("u", 20)
	x.Next(x.Add(u.Sum()))
	many.Minimize(envs.Sum(x.Square().Sum()))
	many.Features("quadratic")
	weights := make([]float64, 20*990)
	for i := range weights {
		weights[i] = -1.2345e-7
	}
	constrained := judged(t, wide(8, 2), 10_000, weights[:512]...)
	constrained.Spec.Horizon = 2000
	scalars := judged(t, wide(1, 2), 1000, weights[:512]...)
	scalars.Spec.Horizon = model.MaxHorizon
	var crowd []Run
	for i := range 40 {
		run := scalars
		run.Name, run.Law = fmt.Sprint("run", i), nil
		crowd = append(crowd, run)
	}
	for name, runs := range map[string][]Run{
		"iterations": {ovenRun(t, 0.7, 300_000)}, "vectors": {constrained}, "scalars": {scalars},
		"features": {judged(t, many, 10, weights...)}, "runs": crowd,
	} {
		size := len(page(t, runs...))
		if t.Log(name, size); size >= 2_000_000 {
			t.Errorf("%s: the page has %d bytes", name, size)
		}
	}
}

func TestFailuresWriteNothing(t *testing.T) {
	run := ovenRun(t, 0.7, 3)
	var out strings.Builder
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Write(cancelled, &out, run); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
	run.History[1].Constraints = nil
	for _, runs := range [][]Run{nil, {{}}, {run}} {
		if err := Write(t.Context(), &out, runs...); !errors.Is(err, fault.ErrInput) {
			t.Errorf("got %v, want an input error", err)
		}
	}
	if out.Len() > 0 {
		t.Error("part of a page was written")
	}
}
