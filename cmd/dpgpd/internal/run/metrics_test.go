package run

import (
	"math"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

func TestMetricsReadBackExactlyAndHoldNoFormula(t *testing.T) {
	r := &Run{Dir: t.TempDir()}
	m := newMetrics(r.Path(MetricsFile), &model.Spec{Signals: []model.Signal{{}, {Name: "objective"}, {Name: `=1+1,"`}}})
	m.add(solver.Iterate{Iteration: 1, EnvSteps: 1 << 40, Objective: 1.0 / 3, Constraints: []float64{-1e-300, math.Inf(1)}, Multipliers: []float64{0, 2}})
	check(t, m.flush())
	want := `iteration,env_steps,objective,constraint.objective,"constraint.=1+1,""",multiplier.objective,"multiplier.=1+1,"""
1,1099511627776,0.3333333333333333,-1e-300,,0,2
`
	if got := contents(r, MetricsFile); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	it := must(r.History())[0]
	if it.EnvSteps != 1<<40 || it.Objective != 1.0/3 || it.Constraints[0] != -1e-300 || !math.IsNaN(it.Constraints[1]) || it.Multipliers[1] != 2 {
		t.Errorf("read back %+v", it)
	}
}

func TestLongHistoryIsThinnedEvenlyAndKeepsItsEnds(t *testing.T) {
	const rows = 2*maxHistory + 1003
	r := &Run{Dir: t.TempDir()}
	m := newMetrics(r.Path(MetricsFile), &model.Spec{Signals: make([]model.Signal, 1)})
	for i := range rows {
		m.add(solver.Iterate{Iteration: i + 1})
	}
	check(t, m.flush())
	history := must(r.History())
	last := len(history) - 1
	if last > maxHistory || history[last].Iteration != rows {
		t.Fatalf("%d rows, ending at %d", len(history), history[last].Iteration)
	}
	for i, it := range history[:last] {
		if it.Iteration != 1+4*i {
			t.Fatalf("row %d is iteration %d", i, it.Iteration)
		}
	}
}

func TestDamagedMetricsAreNamed(t *testing.T) {
	r := trained(t, 0)
	change(t, r, map[string]edit{MetricsFile: func(text string) string { return text + "7,12" }})
	if history := must(r.History()); len(history) != short.Iterations {
		t.Errorf("with half a row at its end, the history has %d rows", len(history))
	}
	change(t, r, map[string]edit{MetricsFile: replaced("\n2,", "\ntwo,")})
	if _, err := r.History(); err == nil || !strings.Contains(err.Error(), `metrics.csv is damaged: "two" is not a number`) {
		t.Errorf("got %v", err)
	}
}
