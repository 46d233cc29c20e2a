package cpu_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

func TestOpenRefusesAMissingPath(t *testing.T) {
	for _, path := range []string{"avx512", "avx2", "neon", "plain", "mmx"} {
		_, err := cpu.Open(path, engine.Options{Precision: engine.Float32, Threads: 1})
		if missing := !slices.Contains(cpu.Paths(), path); errors.Is(err, engine.ErrUnavailable) != missing {
			t.Errorf("Open(%q) gives %v where the paths are %v", path, err, cpu.Paths())
		}
	}
}

func TestOracleGivesTheBitsOfTheDefinition(t *testing.T) {
	oracle := open(t, "plain", engine.Float64, 2)
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		p := randomProgram(r, r.IntN(40), anyOp(r))
		checkExact(t, oracle, p, engine.Task{Stream: stream, Lanes: 35, Params: []float64{0.3, -1.7, 4}, Rows: true}, seed)
	}
}

// normalRows is a program whose row is normals, with every kind of reduction.
func normalRows() *engine.Program {
	p := startOnly(0, 0, 60, func(b *lane.Builder) []lane.Ref { return inputs(b, engine.PortNormals, 60) })
	features := engine.Span{First: 2, Len: 37}
	p.Stats, p.Products = 3, []engine.Product{
		{Left: features, Right: features}, {Left: features, Right: engine.Span{First: 39, Len: 21}},
		{Left: engine.Span{Len: 1}, Right: features}, {Left: features},
	}
	return p
}

func TestProductsAreThoseOfTheRows(t *testing.T) {
	onEveryPath(t, func(t *testing.T, b engine.Backend) {
		p := normalRows()
		result := run(t, b, p, engine.Task{Stream: stream, Lanes: 301, Rows: true})[0]
		for n, product := range p.Products {
			for at, got := range result.Products[n] {
				want := 0.0
				for row := range slices.Chunk(result.Rows, p.Width()) {
					want += row[product.Left.First+at/product.Right.Len] * row[product.Right.First+at%product.Right.Len]
				}
				if !(math.Abs(got-want) < 1e-11) {
					t.Fatalf("product %d, element %d: got %v, want %v", n, at, got, want)
				}
			}
		}
	})
}

func TestBitsIgnoreThreadsAndOtherTasks(t *testing.T) {
	onEveryPath(t, func(t *testing.T, b engine.Backend) {
		task := engine.Task{Stream: stream, Lanes: 9001}
		alone := run(t, open(t, b.Info().Device, b.Info().Precision, 1), normalRows(), task)[0]
		among := run(t, b, normalRows(), engine.Task{Lanes: 700}, task, engine.Task{Lanes: 1})[1]
		if !reflect.DeepEqual(alone, among) {
			t.Error("the results differ")
		}
	})
}

// walk is a random walk of params[0] steps.
func walk() *engine.Program {
	start, step, finish := lane.NewBuilder(1, 0, 1, 0, 0), lane.NewBuilder(1, 1, 1, 0, 1), lane.NewBuilder(1, 1, 0, 0, 0)
	return &engine.Program{
		Start:  start.Finish(start.Const(0), start.Input(engine.PortParams, 0)),
		Step:   step.Finish(step.Apply(lane.Add, step.Input(engine.PortCarry, 0), step.Input(engine.PortNormals, 0))),
		Finish: finish.Finish(finish.Input(engine.PortCarry, 0)),
		Stats:  1,
	}
}

func TestCancellingStopsALongRun(t *testing.T) {
	onEveryPath(t, func(t *testing.T, b engine.Backend) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
		defer cancel()
		_, err := load(t, b, walk()).Run(ctx, []engine.Task{{Lanes: engine.MaxLanes, Params: []float64{engine.MaxSteps}}})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAllocationGrowsWithNeitherStepsNorLanes(t *testing.T) {
	onEveryPath(t, func(t *testing.T, b engine.Backend) {
		kernel := load(t, open(t, b.Info().Device, b.Info().Precision, 1), walk())
		// The least of several runs, since a collection, or the race detector, may empty a pool.
		leastBytes := func(lanes int, steps float64) uint64 {
			least, tasks := uint64(math.MaxUint64), []engine.Task{{Lanes: lanes, Params: []float64{steps}}}
			for range 12 {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				if _, err := kernel.Run(t.Context(), tasks); err != nil {
					t.Fatal(err)
				}
				runtime.ReadMemStats(&after)
				least = min(least, after.TotalAlloc-before.TotalAlloc)
			}
			return least
		}
		if small, long, wide := leastBytes(1, 1), leastBytes(1, 2000), leastBytes(70_000, 1); long > small || wide > small {
			t.Errorf("one step of one lane allocates %d bytes, many steps %d and many lanes %d", small, long, wide)
		}
	})
}

func TestMisuseIsAnError(t *testing.T) {
	for _, options := range []engine.Options{{Precision: "f16", Threads: 1}, {Precision: engine.Float32}} {
		if _, err := cpu.Open("", options); err == nil {
			t.Errorf("Open takes %+v", options)
		}
	}
	b, p := open(t, "", engine.Float32, 1), walk()
	if _, err := b.Load(t.Context(), p); err == nil {
		t.Error("Load takes a program that is not sealed")
	}
	if first, second := load(t, b, p), load(t, b, walk()); first != second {
		t.Error("one program is compiled twice")
	}
	b.Close()
	if _, err := b.Load(t.Context(), p); err == nil {
		t.Error("Load works after Close")
	}
}
