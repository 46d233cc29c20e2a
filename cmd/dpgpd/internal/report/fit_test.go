package report

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/solver"
)

// madeUpFit has that many experiments, of which the last validates. Its readings have a spike of 9, and a hole.
func madeUpFit(runs, names, rows int) *solver.FitResult {
	random := rand.New(rand.NewPCG(1, 2))
	measured, simulated, action := make([]float64, rows), make([]float64, rows), make([]float64, rows)
	for row := range rows {
		simulated[row], action[row] = math.Sin(20*float64(row)/float64(rows)), random.Float64()
		if measured[row] = simulated[row] + 0.1*random.NormFloat64(); row*10/rows == 3 {
			measured[row] = math.NaN()
		}
	}
	measured[rows/2] = 9
	rms := map[string]solver.Misfit{"level": {RMS: solver.Numbers{Elements: []solver.Number{0.125}}}}
	fit := &solver.FitResult{
		Problem: "tanks", Rows: runs * rows, Free: []string{"k"}, Measured: []string{"level"}, Fit: rms, Validation: rms,
		Confounded: [][]string{{"a", "b", "c"}, {"k[1, 0]"}},
		Params: map[string]solver.FittedParam{"k": {
			Value:  solver.Numbers{Elements: []solver.Number{0.045678, 2, 3, 4}, Columns: 2},
			StdErr: solver.Numbers{Elements: []solver.Number{0.00123, 1, solver.Number(math.Inf(1)), 1}, Columns: 2},
		}},
	}
	for i := range runs {
		fit.Runs = append(fit.Runs, solver.FreeRun{
			Name: fmt.Sprint("log ", i), Validation: i == runs-1, Dt: 4,
			Names: slices.Repeat([]string{"level"}, names), ActionNames: slices.Repeat([]string{"pump"}, names),
			Measured: slices.Repeat([][]float64{measured}, names), Simulated: slices.Repeat([][]float64{simulated}, names), Actions: slices.Repeat([][]float64{action}, names),
		})
	}
	return fit
}

func fitText(t *testing.T, fit *solver.FitResult) string {
	t.Helper()
	var text strings.Builder
	if err := WriteFit(&text, fit); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func TestFitPageShowsEstimatesAndValidationFirst(t *testing.T) {
	wantIn(t, fitText(t, madeUpFit(2, 1, 100_000)), "<h1>tanks", "200,000 rows", "cannot tell apart a, b and c.", "depends on k[1, 0].",
		"k[0, 0]</th><td>0.0457</td><td>0.0012", "k[1, 0]</th><td>3</td><td>not determined", "validation", "0.125",
		"log 1 <small>validation", "measured and simulated (gaps are lost readings)", ">5</text>", "residual:", "<b>pump", "log 0")
	fitText(t, &solver.FitResult{})
}

func TestFitPageStaysSmall(t *testing.T) {
	got := fitText(t, madeUpFit(20, 30, 2000))
	wantIn(t, got, "12 of the 20 experiments are left out. 18 of the 30 measured names are left out. 18 of the 30 actions", "log 19")
	if len(got) > 1<<20 {
		t.Errorf("the page has %d bytes", len(got))
	}
}

func TestFitPageKeepsTextAsText(t *testing.T) {
	fit := madeUpFit(1, 1, 10)
	fit.Problem, fit.Notes, fit.Confounded, fit.Free = hostile, []string{hostile}, [][]string{{hostile}}, []string{hostile}
	fit.Params[hostile], fit.Runs[0].Name, fit.Runs[0].Names[0], fit.Runs[0].ActionNames[0] = fit.Params["k"], hostile, hostile, hostile
	if got := fitText(t, fit); strings.Contains(got, "<script") || strings.Contains(got, "<img") || strings.Contains(got, "ZgotmplZ") {
		t.Error("a name became markup, or was dropped")
	}
}
