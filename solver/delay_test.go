package solver_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/solver"
)

// lateLog starts in the middle of a run, with actions on their way that it does not show.
func lateLog(steps int) solver.Log {
	x, sent := 1.0, slices.Repeat([]float64{3}, steps)
	return logOf("u,y,lag", 200, func(u float64, _ *rand.Rand) []any {
		y := x
		sent = append(sent, u)
		x, sent = 0.8*x+0.2*sent[0], sent[1:]
		return []any{u, y, steps}
	})
}

func TestAFitDelaysTheLoggedActions(t *testing.T) {
	delayed := func(delay, tables string) string {
		return strings.Replace(lag(freeAB, "a*x + b*u", tables), "max = 3", "max = 3\ndelay = '"+delay+"'", 1)
	}
	log := lateLog(4)
	log.Text = []byte(strings.Replace(string(log.Text), "lag", "other", 1))
	r := fitTo(t, delayed("4", ""), log)
	wantParams(t, r, 1e-6, map[string]float64{"a": 0.8, "b": 0.2})
	if run := r.Runs[0]; !math.IsNaN(run.Simulated[0][3]) || !(math.Abs(run.Simulated[0][199]-run.Measured[0][199]) < 1e-6) {
		t.Errorf("the free run is %v", run.Simulated[0])
	}
	drawn := delayed("lag", "[[noise]]\nname = 'lag'\nper = 'episode'\ndraw = 'choice(5)'")
	wantParams(t, fitTo(t, drawn, lateLog(1), lateLog(3)), 1e-6, map[string]float64{"a": 0.8, "b": 0.2})
	for text, want := range map[string]string{drawn: "give the log a column lag", delayed("b", ""): "it reads the free param b"} {
		if _, err := tryFit(t, text, solver.FitSettings{Logs: []solver.Log{log}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
