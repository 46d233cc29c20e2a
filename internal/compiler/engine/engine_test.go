package engine_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// counter starts at its lane's number, and at step t adds params[0] × t. It keeps its last draws.
func counter() engine.Scan {
	return engine.Scan{
		Params: 1, StartDraws: engine.Draws{Normals: 1}, StepDraws: engine.Draws{Uniforms: 3},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(in.Index, in.Normals, graph.Zeros(3)), graph.Of(4)
		},
		Step: func(in engine.Inputs) graph.Expr {
			return graph.Concat(in.Carry.At(0).Add(in.Params.Mul(in.Index)), in.Carry.At(1), in.Uniforms)
		},
		Finish: func(in engine.Inputs) engine.Row {
			return engine.Row{Stats: in.Carry.At(0), Columns: []graph.Expr{in.Carry.At(1), in.Carry.Slice(2, 5)}, Products: [][2]int{{1, 0}}}
		},
	}
}

func compile(t *testing.T, change func(*engine.Scan)) *engine.Program {
	t.Helper()
	scan := counter()
	change(&scan)
	p, err := lower.Scan(scan)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func unchanged(*engine.Scan) {}

func TestARowIsStatsAndThenColumns(t *testing.T) {
	p := compile(t, unchanged)
	want := []engine.Product{{Left: engine.Span{First: 2, Len: 3}, Right: engine.Span{First: 1, Len: 1}}}
	if p.Params() != 1 || p.Carry() != 5 || p.Width() != 5 || p.Stats != 1 || !slices.Equal(p.Products, want) {
		t.Errorf("got %d params, a carry of %d, a row of %d, %d stats and the products %v", p.Params(), p.Carry(), p.Width(), p.Stats, p.Products)
	}
}

func TestTraceStepsAndDrawsAsDefined(t *testing.T) {
	task := engine.Task{Stream: philox.Stream{Seed: 5, Iteration: 2}, Params: []float64{10}}
	var counts []float64
	row, steps := compile(t, unchanged).Trace(task, 7, func(_ int, carry []float64) bool {
		counts = append(counts, carry[0])
		return true
	})
	block := task.Draws(philox.StepUniform, 7, 2) // the last step takes draws 9 to 11
	want := []float64{67, task.Draws(philox.StartNormal, 7, 0)[0], block[1], block[2], block[3]}
	if steps != 4 || !slices.Equal(row, want) || !slices.Equal(counts, []float64{7, 7, 17, 37, 67}) {
		t.Errorf("got %v after %d steps, by way of %v; want %v", row, steps, counts, want)
	}
}

func TestKeysDifferWhereProgramsDo(t *testing.T) {
	base := counter()
	withRow := func(change func(*engine.Row)) func(*engine.Scan) {
		return func(s *engine.Scan) {
			s.Finish = func(in engine.Inputs) engine.Row {
				row := base.Finish(in)
				change(&row)
				return row
			}
		}
	}
	names := map[string]string{}
	for name, change := range map[string]func(*engine.Scan){
		"nothing":          unchanged,
		"a product":        withRow(func(r *engine.Row) { r.Products = [][2]int{{0, 1}} }),
		"a constant":       withRow(func(r *engine.Row) { r.Stats = r.Stats.Mul(3) }),
		"its last bit":     withRow(func(r *engine.Row) { r.Stats = r.Stats.Mul(math.Nextafter(3, 4)) }),
		"an op":            withRow(func(r *engine.Row) { r.Stats = r.Stats.Add(3) }),
		"an unused source": func(s *engine.Scan) { s.StepDraws.Normals = 1 },
	} {
		key := compile(t, change).Key
		if other, ok := names[key]; ok {
			t.Errorf("changing %s and changing %s give one key", name, other)
		}
		names[key] = name
	}
	if names[compile(t, unchanged).Key] != "nothing" {
		t.Error("one scan gives two keys")
	}
}

func TestMalformedScansAreRefused(t *testing.T) {
	for want, step := range map[string]func(engine.Inputs) graph.Expr{
		"do not fit":                       func(in engine.Inputs) graph.Expr { return in.Carry.At(0) },
		"step: index 9 is out of range":    func(in engine.Inputs) graph.Expr { return in.Carry.At(9) },
		"a variable that is not available": func(engine.Inputs) graph.Expr { return graph.New().Input(5) },
	} {
		scan := counter()
		scan.Step = step
		if _, err := lower.Scan(scan); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	p := compile(t, unchanged)
	if p.Products[0].Left.Len++; p.Seal() == nil {
		t.Error("a product past the row's end was sealed")
	}
}

func TestMergedMomentsAreThoseOfAllTheValues(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var total engine.Moments
	var deviations []float64
	for range 50 {
		var group engine.Moments
		for range r.IntN(9) {
			x := 1e8 + r.NormFloat64()
			group.Merge(engine.Moments{Count: 1, Mean: x})
			deviations = append(deviations, x-1e8)
		}
		total.Merge(group)
	}
	mean, variance := stat.MeanVariance(deviations, nil)
	if !(math.Abs(total.Mean-1e8-mean) < 1e-6 && math.Abs(total.Variance()-variance) < 1e-6) {
		t.Errorf("got %+v and the variance %v; want 1e8 + %v and %v", total, total.Variance(), mean, variance)
	}
}
