// Package backendtest is the conformance suite: what every backend must do, on every path.
//
// The oracle is the cpu backend's plain path in float64, and for gradients Program.TraceBack. The tape
// backend shares no compiler with either, so its passing checks them in turn. A backend's test is one line:
//
//	backendtest.Run(t, tape.Open, backendtest.Light)
package backendtest

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// Option adjusts the suite.
type Option int

const (
	// Light keeps every case and every tolerance, with fewer lanes, steps and programs. It suits
	// slow backends and emulators. go test -short implies it.
	Light Option = iota
	// Parallel runs the cases side by side. It suits a backend whose time goes into compiling.
	Parallel
)

var cases = []struct {
	name string
	run  func(suite)
}{
	{"BenchmarkValues", suite.benchmarkValues},
	{"BuiltIns", suite.builtIns},
	{"OneStateOneAction", suite.oneStateOneAction},
	{"KeptStates", suite.keptStates},
	{"PairedCopies", suite.pairedCopies},
	{"RandomGraphs", suite.randomGraphs},
	{"SpecialValues", suite.specialValues},
	{"Noise", suite.noise},
	{"Carries", suite.carries},
	{"RaggedHorizons", suite.raggedHorizons},
	{"EarlyEnds", suite.earlyEnds},
	{"EmptyParts", suite.emptyParts},
	{"Products", suite.products},
	{"NarrowSpread", suite.narrowSpread},
	{"NonFiniteRows", suite.nonFiniteRows},
	{"ManyTasks", suite.manyTasks},
	{"ThreadCounts", suite.threadCounts},
	{"ConcurrentRuns", suite.concurrentRuns},
	{"Cancellation", suite.cancellation},
	{"BadTasks", suite.badTasks},
	{"Tables", suite.tables},
	{"Networks", suite.networks},
	{"OtherPrecision", suite.otherPrecision},
	{"NetworkGradients", suite.networkGradients},
	{"FixedNetworks", suite.fixedNetworks},
	{"SeveralNetworks", suite.severalNetworks},
	{"Loops", suite.loops},
	{"RandomGradients", suite.randomGradients},
	{"Kinks", suite.kinks},
	{"GradientNoise", suite.gradientNoise},
	{"LostLanes", suite.lostLanes},
	{"LongGradients", suite.longGradients},
	{"GradientTasks", suite.gradientTasks},
	{"GradientCancellation", suite.gradientCancellation},
	{"Descents", suite.descents},
	{"DescentCancellation", suite.descentCancellation},
	{"UpdateOps", suite.updateOps},
}

// Run holds a backend to the contract of package engine, in both precisions.
func Run(t *testing.T, open func(engine.Options) (engine.Backend, error), options ...Option) {
	all := suite{T: t, opener: open, light: testing.Short() || slices.Contains(options, Light), parallel: slices.Contains(options, Parallel)}
	threads := 2
	if all.parallel {
		threads = max(threads, runtime.NumCPU())
	}
	for _, precision := range []engine.Precision{engine.Float32, engine.Float64} {
		all.sub(string(precision), func(s suite) {
			s.precision = precision
			s.backend = s.open(threads)
			var err error
			s.oracle, err = cpu.Open("plain", engine.Options{Precision: engine.Float64, Threads: 2})
			s.must(err)
			s.Cleanup(func() { s.must(s.oracle.Close()) })
			for _, c := range cases {
				s.sub(c.name, c.run)
			}
		})
	}
}

type suite struct {
	*testing.T
	opener          func(engine.Options) (engine.Backend, error)
	backend, oracle engine.Backend
	precision       engine.Precision
	light, parallel bool
}

func (s suite) in(t *testing.T) suite {
	s.T = t
	return s
}

func (s suite) sub(name string, test func(suite)) {
	s.Run(name, func(t *testing.T) {
		if s.parallel {
			t.Parallel()
		}
		test(s.in(t))
	})
}

// stream sets high bits in each part of the noise's address.
var stream = philox.Stream{Seed: 0xfedc_ba98_7654_3210, Purpose: engine.PurposeDisplay, Iteration: 0x8000_0007}

// batches leave a tile, a warp and a block partly filled.
var batches = []int{1, 7, 255, 4099}

func (s suite) scaled(full, light int) int {
	if s.light {
		return light
	}
	return full
}

// tolerance bounds an element's error after a whole rollout, as a share of 1 + its size.
func (s suite) tolerance() float64 {
	if s.precision == engine.Float32 {
		return 1e-4
	}
	return 1e-11
}

func (s suite) round(x float64) float64 {
	if s.precision == engine.Float32 {
		return float64(float32(x))
	}
	return x
}

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) open(threads int) engine.Backend {
	s.Helper()
	b, err := s.opener(engine.Options{Precision: s.precision, Threads: threads})
	s.must(err)
	s.Cleanup(func() { s.must(b.Close()) })
	if info := b.Info(); info.Name == "" || info.Device == "" || info.Precision != s.precision {
		s.Errorf("opened in %s, the backend describes itself as %+v", s.precision, info)
	}
	return b
}

func (s suite) compile(scan engine.Scan) *engine.Program {
	s.Helper()
	p, err := lower.Scan(scan)
	s.must(err)
	return p
}

func (s suite) load(b engine.Backend, p *engine.Program) engine.Kernel {
	s.Helper()
	kernel, err := b.Load(s.Context(), p)
	s.must(err)
	return kernel
}

func (s suite) runOn(b engine.Backend, p *engine.Program, tasks ...engine.Task) []engine.Result {
	s.Helper()
	results, err := s.load(b, p).Run(s.Context(), tasks)
	s.must(err)
	if len(results) != len(tasks) {
		s.Fatalf("%d tasks gave %d results", len(tasks), len(results))
	}
	return results
}

// rows runs a task, checks its summary against its own rows, and returns them.
func (s suite) rows(p *engine.Program, task engine.Task) (rows [][]float64, result engine.Result) {
	s.Helper()
	task.Rows = true
	result = s.runOn(s.backend, p, task)[0]
	if len(result.Rows) != task.Lanes*p.Width() {
		s.Fatalf("got %d numbers for %d rows of %d", len(result.Rows), task.Lanes, p.Width())
	}
	rows = split(result.Rows, task.Lanes)
	s.checkMoments(p, rows, result)
	s.checkProducts(p, rows, result)
	return rows, result
}

func (s suite) oracleRows(p *engine.Program, task engine.Task) ([][]float64, engine.Result) {
	s.Helper()
	task.Rows = true
	result := s.runOn(s.oracle, p, task)[0]
	return split(result.Rows, task.Lanes), result
}

func split(flat []float64, lanes int) [][]float64 {
	rows, width := make([][]float64, lanes), len(flat)/lanes
	for i := range rows {
		rows[i] = flat[i*width:][:width]
	}
	return rows
}

// agree holds every lane of a task to the oracle's.
func (s suite) agree(p *engine.Program, task engine.Task) [][]float64 {
	s.Helper()
	got, result := s.rows(p, task)
	want, expected := s.oracleRows(p, task)
	for i := range want {
		s.checkRow(i, got[i], want[i])
	}
	if result.Steps != expected.Steps {
		s.Errorf("%d lanes took %d steps, want %d", task.Lanes, result.Steps, expected.Steps)
	}
	return got
}

func (s suite) checkRow(lane int, got, want []float64) {
	s.Helper()
	if at := s.firstGap(got, want); at >= 0 {
		s.Fatalf("lane %d, element %d: got %v, want %v", lane, at, got[at], want[at])
	}
}

// firstGap is the first element out of tolerance, or -1.
func (s suite) firstGap(got, want []float64) int {
	for i := range want {
		if !within(got[i], want[i], s.tolerance()*(1+math.Abs(want[i]))) {
			return i
		}
	}
	return -1
}

// within takes NaN and the infinities to be near themselves alone.
func within(got, want, gap float64) bool {
	if !finite(got) || !finite(want) {
		return got == want || math.IsNaN(got) && math.IsNaN(want)
	}
	return math.Abs(got-want) <= gap
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
