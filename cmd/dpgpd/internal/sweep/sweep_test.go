package sweep

import (
	"context"
	"encoding/csv"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/solver"
)

const heater = `
name = "heater"
discount = 0.8
horizon = 20
[params]
keep = 0.9
pull = [1, 1]
[[state]]
name = "x"
init = "uniform(-2, 2)"
next = "keep*x + pull[0]*u + pull[1]*w"
[[action]]
name = "u"
[[noise]]
name = "w"
draw = "normal(0, 0.1)"
[objective]
minimize = "x^2"
[[constraint]]
name = "effort"
value = "u^2"
at_most = 0.5
[solver]
method = "sampled"
eta = 0.05
iterations = 12
samples = 64
rollouts = 64
episodes = 200
`

func request(seeds int, sets ...string) Request {
	return Request{Source: problemarg.Source{File: "heater.toml", Text: []byte(heater)}, Seeds: seeds, Sets: sets}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func cpu(t testing.TB) backend.Backend {
	on, err := backend.Open("cpu", backend.Options{})
	must(t, err)
	t.Cleanup(func() { on.Close() })
	return on
}

// watched shows each call to a function, which may fail it.
type watched struct {
	backend.Backend
	watch func([]engine.Task) error
}

type watchedKernel struct {
	engine.Kernel
	watch func([]engine.Task) error
}

func (w watched) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	kernel, err := w.Backend.Load(ctx, p)
	return watchedKernel{kernel, w.watch}, err
}

func (w watchedKernel) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	if err := w.watch(tasks); err != nil {
		return nil, err
	}
	return w.Kernel.Run(ctx, tasks)
}

func sweepOn(ctx context.Context, on backend.Backend, dir string, r Request, options Options) (tally Tally, s *Summary, err error) {
	plan, err := NewPlan(ctx, r, on)
	if err == nil {
		tally, err = plan.Train(ctx, dir, options)
	}
	if err == nil {
		s, err = Publish(ctx, dir)
	}
	return tally, s, err
}

func sweep(t *testing.T, dir string, r Request, options Options) (Tally, *Summary) {
	t.Helper()
	tally, s, err := sweepOn(t.Context(), cpu(t), dir, r, options)
	must(t, err)
	return tally, s
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(text)
}

func table(t *testing.T, dir string) [][]string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(read(t, dir, TableFile))).ReadAll()
	must(t, err)
	return rows
}

// findings is all that a complete sweep has stored, but for its times.
func findings(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	for _, row := range table(t, dir)[1:] {
		found[row[0]] = strings.Join(row[:len(row)-1], ",") + read(t, dir, row[0], run.PolicyFile) + read(t, dir, row[0], run.MetricsFile)
	}
	return found
}

func equalsAFreshSweep(t *testing.T, dir string, r Request) {
	t.Helper()
	fresh := t.TempDir()
	sweep(t, fresh, r, Options{Parallel: 1})
	if !maps.Equal(findings(t, dir), findings(t, fresh)) {
		t.Errorf("got\n%swant\n%s", read(t, dir, TableFile), read(t, fresh, TableFile))
	}
}

func TestAPointEqualsTheRunTrainedAlone(t *testing.T) {
	dir := t.TempDir()
	_, s := sweep(t, dir, request(2, "effort=0.2,0.5", "pull=[1,1],[0.5,2]", "solver.method=sampled,pgdual"), Options{})
	if len(s.Points) != 16 || !s.Complete {
		t.Fatalf("got %d points, and the gaps %q", len(s.Points), s.Gaps())
	}
	policies := map[string]bool{}
	for _, p := range s.Points {
		settings, from := solver.Settings{Seed: &p.Seed}, request(0).Source
		for key, value := range p.Set {
			var err error
			from, err = from.With([]string{key + "=" + value}, &settings)
			must(t, err)
		}
		alone, err := run.New(t.TempDir(), from, settings)
		must(t, err)
		result, err := alone.Train(t.Context(), cpu(t), run.Options{NoReport: true})
		must(t, err)
		for _, file := range []string{run.PolicyFile, run.MetricsFile} {
			if read(t, dir, p.Run, file) != read(t, alone.Dir, file) || p.Result.Objective != result.Objective {
				t.Errorf("%s/%s differs from the run trained alone", p.Run, file)
			}
		}
		policies[read(t, alone.Dir, run.MetricsFile)] = true
	}
	if len(policies) != len(s.Points) {
		t.Errorf("%d points trained in only %d ways", len(s.Points), len(policies))
	}
	a, b := float64(s.Points[2].Result.Objective.Mean), float64(s.Points[3].Result.Objective.Mean)
	if got := s.Groups[1].Objective; math.Abs(float64(got.Mean)-(a+b)/2) > 1e-12 || math.Abs(float64(got.SD)-math.Abs(a-b)/math.Sqrt2) > 1e-12 {
		t.Errorf("the spread of %v and %v is %+v", a, b, got)
	}
}

func TestSeedsAndBoundsShareCalls(t *testing.T) {
	var mixed atomic.Bool
	on := watched{cpu(t), func(tasks []engine.Task) error {
		seeds := map[uint64]int{}
		for _, task := range tasks {
			seeds[task.Seed]++
		}
		if len(seeds) > 1 && seeds[0] > 1 {
			mixed.Store(true)
		}
		return nil
	}}
	_, _, err := sweepOn(t.Context(), on, t.TempDir(), request(2, "effort=0.1,0.2,0.3,0.4", "solver.iterations=200"), Options{})
	if must(t, err); !mixed.Load() {
		t.Error("no call served several seeds and several bounds")
	}
}

func TestAFailedPointStopsNoOtherAndIsTriedAgain(t *testing.T) {
	dir, r := t.TempDir(), request(3)
	on := watched{cpu(t), func(tasks []engine.Task) error {
		if slices.ContainsFunc(tasks, func(task engine.Task) bool { return task.Seed == 1 }) {
			return errors.New("=the <b>card</b> fell over")
		}
		return nil
	}}
	tally, s, err := sweepOn(t.Context(), on, dir, r, Options{})
	must(t, err)
	if tally.Finished != 2 || tally.Failed != 1 || s.Complete || s.Points[1].State != Failed || !strings.Contains(s.Points[1].Error, "fell over") {
		t.Fatalf("got %+v and %+v", tally, s.Points)
	}
	if page := read(t, dir, ReportFile); !strings.Contains(page, "&lt;b&gt;card") {
		t.Error("the page does not show the error as text")
	}
	if tally, s = sweep(t, dir, r, Options{}); tally.Iterations != 12 || !s.Complete {
		t.Errorf("the second try gave %+v, and the gaps %q", tally, s.Gaps())
	}
	equalsAFreshSweep(t, dir, r)
}

func TestAnInterruptedSweepGoesOnWhereItStopped(t *testing.T) {
	dir, r := t.TempDir(), request(5)
	ctx, interrupt := context.WithCancel(t.Context())
	first, _, err := sweepOn(ctx, cpu(t), dir, r, Options{Parallel: 2, Progress: func(tally Tally) {
		if tally.Iterations == 30 {
			interrupt()
		}
	}})
	if !errors.Is(err, context.Canceled) || first.Failed > 0 {
		t.Fatalf("got %+v and %v", first, err)
	}
	if second, _ := sweep(t, dir, r, Options{}); first.Iterations+second.Iterations != 5*12 {
		t.Errorf("%d and then %d iterations ran", first.Iterations, second.Iterations)
	}
	equalsAFreshSweep(t, dir, r)
}

func TestShardsRaceSafelyAndTheMissingOneIsNamed(t *testing.T) {
	dir, r := filepath.Join(t.TempDir(), "new"), request(4, "effort=0.2,0.5")
	var iterations atomic.Int64
	race := func(shards ...Shard) {
		var racers sync.WaitGroup
		for _, shard := range shards {
			racers.Go(func() {
				tally, _, err := sweepOn(t.Context(), cpu(t), dir, r, Options{Shard: shard})
				if iterations.Add(int64(tally.Iterations)); err != nil || tally.Finished != tally.Points {
					t.Errorf("shard %v gave %+v and %v", shard, tally, err)
				}
			})
		}
		racers.Wait()
	}
	race(Shard{0, 3}, Shard{2, 3}, Shard{2, 3}, Shard{2, 3})
	s, err := Read(dir)
	must(t, err)
	if gaps := s.Gaps(); !slices.Equal(s.MissingShards, []int{1}) || gaps[0] != "shard 1/3 is incomplete; its points: 3 missing" || !strings.Contains(read(t, dir, ReportFile), gaps[0]) {
		t.Errorf("the gaps are %q", gaps)
	}
	race(Shard{1, 3}, Shard{0, 2}, Shard{})
	if iterations.Load() != 8*12 {
		t.Errorf("%d iterations ran", iterations.Load())
	}
	equalsAFreshSweep(t, dir, r)
}

func TestASweepGrowsButDoesNotChange(t *testing.T) {
	dir := t.TempDir()
	sweep(t, dir, request(2, "effort=0.5", "keep=0.8,0.9"), Options{})
	stored := read(t, dir, RecordFile)
	edited, flagged := request(2, "effort=0.5", "keep=0.8,0.9"), request(2, "effort=0.5", "keep=0.8,0.9")
	edited.Source.Text, flagged.Settings.Eta = []byte(strings.Replace(heater, "0.1", "0.2", 1)), 0.01
	for cause, r := range map[string]Request{
		"has changed":             edited,
		`{"eta":0.01}`:            flagged,
		"it has 2 seeds":          request(1, "effort=0.5", "keep=0.8,0.9"),
		"param.keep=0.8,0.9":      request(2, "effort=0.5", "keep=0.9,1"),
		"bound.effort=0.5":        request(2, "keep=0.8,0.9"),
		"does not set param.pull": request(2, "effort=0.5", "keep=0.8,0.9", "pull=[1,2]"),
	} {
		if _, _, err := sweepOn(t.Context(), cpu(t), dir, r, Options{}); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
	if tally, _ := sweep(t, dir, request(2, "param.keep=.90,0.8", "bound.effort=5e-1"), Options{}); tally.Iterations != 0 || read(t, dir, RecordFile) != stored {
		t.Errorf("another spelling of the sweep gave %+v", tally)
	}
	larger := request(3, "keep=0.8,0.9", "effort=0.2,0.5")
	if tally, _ := sweep(t, dir, larger, Options{}); tally.Iterations != (12-4)*12 {
		t.Errorf("the extension gave %+v", tally)
	}
	equalsAFreshSweep(t, dir, larger)
}

func TestBadInputIsRefusedBeforeAnyWork(t *testing.T) {
	flagged, late := request(1, "solver.eta=1,2"), request(2)
	flagged.Settings.Eta, late.Settings.Seed = 1, new(uint64(math.MaxUint64))
	for cause, r := range map[string]Request{
		"pull=[1]":            request(1, "pull=[1,1],[1]"),
		`"effort"`:            request(1, "efort=1,2"),
		"solver.method=salmp": request(1, "solver.method=sampled,salmp"),
		"solver.eta=-1":       request(1, "keep=0.8,0.9", "solver.eta=1,-1"),
		"bound.effort twice":  request(1, "effort=1", "bound.effort=2,3"),
		"its own flag":        flagged,
		"both choose":         request(2, "solver.seed=1,2"),
		"whole number":        request(0, "solver.seed=1,2.5"),
		"pass the largest":    late,
		"20000 points":        request(10_000, "keep=1,2"),
		"takes 1 to 10000":    request(math.MaxInt, "keep=1,2"),
	} {
		dir := filepath.Join(t.TempDir(), "new")
		if _, _, err := sweepOn(t.Context(), cpu(t), dir, r, Options{}); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%q left a folder", cause)
		}
	}
}

func TestOtherFoldersAreLeftAlone(t *testing.T) {
	for cause, file := range map[string][2]string{
		"holds no sweep": {"notes.txt", "mine"},
		"upgrade":        {RecordFile, `{"format": 5, "seeds": "many"}`},
		"is damaged":     {RecordFile, `{"format": 1, "se`},
		"out of range":   {RecordFile, `{"format": 1, "seeds": [1], "shards": 0}`},
	} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o666))
		_, _, err := sweepOn(t.Context(), cpu(t), dir, request(1), Options{})
		if !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), cause) || read(t, dir, file[0]) != file[1] {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

func TestSeedsAreCountedOrListed(t *testing.T) {
	counted := request(2)
	counted.Settings.Seed = new(uint64(7))
	for _, r := range []Request{counted, request(2, "solver.seed=7"), request(0, "solver.seed=7,8")} {
		plan, err := NewPlan(t.Context(), r, cpu(t))
		if must(t, err); !slices.Equal(plan.Seeds, []uint64{7, 8}) || len(plan.Axes) > 0 {
			t.Errorf("%q gave %+v", r.Sets, plan.Grid)
		}
	}
}

func TestTheTableKeepsTextAsText(t *testing.T) {
	dir := t.TempDir()
	_, s := sweep(t, dir, request(1, "keep=-0.5,-pull[0]/2", "pull=[1,2]"), Options{})
	rows := table(t, dir)
	cell := func(row int, column string) string { return rows[row][slices.Index(rows[0], column)] }
	if cell(1, "param.keep") != "-0.5" || cell(2, "param.keep") != "'-pull[0]/2" || cell(1, "param.pull") != "[1,2]" {
		t.Errorf("got %q", rows)
	}
	if got, _ := asNumber(cell(2, "constraint.effort")); got != float64(s.Points[1].Result.Constraints[0].Mean) {
		t.Errorf("the table has %v, and the result %+v", got, s.Points[1].Result)
	}
}
