package run

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/internal/problem/fitted"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

const unfitted = `discount = 1
horizon = 3
state = [{name = "x", init = 0, next = "k*x + u + push[0]"}]
action = [{name = "u"}]
objective = {minimize = "x^2"}
constraint = [{name = "effort", value = "u^2", at_most = 1}]
policy = {base = ["-x"]}
fit = {free = ["k"], measured = {y = "x"}}
[params]
k = 0.5
[data]
push = {file = "push.csv"}
`

// learner stores a run that learns, and has yet to call its simulator.
func learner(t *testing.T) *Run {
	t.Helper()
	t.Chdir(t.TempDir())
	check(t, errors.Join(os.WriteFile("p.toml", []byte(unfitted), 0o666), os.WriteFile("push.csv", []byte("push\n1\n2\n"), 0o666)))
	from := must(must(problemarg.Find("p.toml")).With([]string{"k=0.6", "effort=2"}, nil))
	r := must(New("run", from, solver.Settings{}))
	r.Simulation = &Simulation{Learns: true, Steps: 30}
	held, _, err := r.create()
	check(t, err)
	check(t, held.Close())
	return r
}

func TestBatchesAreKeptAndPartialLogsAreNotUsed(t *testing.T) {
	r := learner(t)
	batch := solver.Batch{Policy: must(BasePolicy(model.Of(r.problem))), Explore: 0.3, Values: [][]float64{{1.5, math.NaN()}}, Log: solver.Log{Text: []byte("u,y\r\n1,2")}}
	logs := logbook{dir: r.Path(logsFolder)}
	must(logs.open())
	for _, refused := range []bool{true, false, false, true} {
		check(t, os.WriteFile(logs.nextPartial(), batch.Log.Text, 0o666))
		if !refused {
			check(t, logs.add(batch))
		}
	}
	if got := strings.Join(must(filepath.Glob(r.Path("logs/*.csv"))), " "); filepath.ToSlash(got) != "run/logs/001.csv run/logs/001.partial-1.csv run/logs/002.csv run/logs/003.partial-1.csv" {
		t.Errorf("the logs are %s", got)
	}
	past := must((&logbook{dir: logs.dir}).open())
	if len(past) != 2 {
		t.Fatalf("got %d batches", len(past))
	}
	if got := past[1]; string(got.Log.Text) != string(batch.Log.Text) || got.Explore != 0.3 || Digest(got.Policy) != Digest(batch.Policy) || got.Values[0][0] != 1.5 || !math.IsNaN(got.Values[0][1]) {
		t.Errorf("got %+v", got)
	}
	check(t, os.Remove(logs.path(1, logEnding)))
	if _, err := (&logbook{dir: logs.dir}).open(); err == nil || !strings.Contains(err.Error(), "001.csv") {
		t.Errorf("with a log missing, got %v", err)
	}
}

func TestTheModelOfARunThatLearnsIsItsFit(t *testing.T) {
	r := learner(t)
	if _, err := r.Model(); !errors.Is(err, ErrUnfinished) {
		t.Fatalf("before a fit, got %v", err)
	}
	covered := &fitted.Region{Of: []string{"x"}, Low: []float32{-1}, High: []float32{1}, Outside: 0.01}
	text, _, err := model.Of(r.problem).Fit.Close([]float64{0.9}, &fitted.Model{Rows: 9, Covered: covered})
	check(t, err)
	check(t, r.writeFitted(text))
	must(must(problemarg.Find(r.Path(FittedFile))).Problem()) // it finds its table from the run
	check(t, os.Remove("push.csv"))
	for _, r := range []*Run{r, must(Open(r.Dir))} {
		spec := model.Of(must(r.Model()))
		if k := must(spec.Fit.Open()).Free[0].Value[0]; k != 0.9 || len(spec.Constraints()) != 1 || spec.Constraints()[0].Bound != 2 {
			t.Errorf("k is %v, and the constraints are %+v", k, spec.Constraints())
		}
		must(must(must(r.ModelSource()).With([]string{"data.push.decimal=."}, nil)).Problem())
	}
}
