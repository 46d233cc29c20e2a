package cpu_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

var stream = philox.Stream{Seed: 0x123456789abcdef, Purpose: engine.PurposeDisplay, Iteration: 77}

// onEveryPath runs a test for each path and precision of this processor.
func onEveryPath(t *testing.T, test func(t *testing.T, b engine.Backend)) {
	for _, path := range cpu.Paths() {
		for _, precision := range []engine.Precision{engine.Float32, engine.Float64} {
			t.Run(path+"/"+string(precision), func(t *testing.T) { test(t, open(t, path, precision, 2)) })
		}
	}
}

func open(t testing.TB, path string, precision engine.Precision, threads int) engine.Backend {
	b, err := cpu.Open(path, engine.Options{Precision: precision, Threads: threads})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { b.Close() })
	return b
}

func load(t testing.TB, b engine.Backend, p *engine.Program) engine.Kernel {
	t.Helper()
	if err := p.Seal(); err != nil {
		t.Fatal(err)
	}
	kernel, err := b.Load(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	return kernel
}

func run(t testing.TB, b engine.Backend, p *engine.Program, tasks ...engine.Task) []engine.Result {
	t.Helper()
	results, err := load(t, b, p).Run(t.Context(), tasks)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

func inputs(b *lane.Builder, port, count int) (refs []lane.Ref) {
	for i := range count {
		refs = append(refs, b.Input(port, i))
	}
	return refs
}

// startOnly is the program that takes no steps, and whose row is what build returns.
func startOnly(params, uniforms, normals int, build func(b *lane.Builder) []lane.Ref) *engine.Program {
	start := lane.NewBuilder(params, 0, 1, uniforms, normals)
	row := build(start)
	step, finish := lane.NewBuilder(params, len(row), 1, 0, 0), lane.NewBuilder(params, len(row), 0, 0, 0)
	return &engine.Program{
		Start:  start.Finish(append(row, start.Const(0))...),
		Step:   step.Finish(inputs(step, engine.PortCarry, len(row))...),
		Finish: finish.Finish(inputs(finish, engine.PortCarry, len(row))...),
	}
}

// randomPart draws a tangle of ops, with values that are shared, passed through and repeated.
func randomPart(r *rand.Rand, apply func(b *lane.Builder, pick func() lane.Ref) lane.Ref, outputs int, ports ...int) (*lane.Builder, []lane.Ref) {
	b := lane.NewBuilder(ports...)
	pool := []lane.Ref{b.Const(2), b.Const(-3)}
	for port, width := range ports {
		pool = append(pool, inputs(b, port, width)...)
	}
	var expression func(depth int) lane.Ref
	expression = func(depth int) lane.Ref {
		if r.IntN(4) >= depth {
			return pool[r.IntN(len(pool))]
		}
		return apply(b, func() lane.Ref { return expression(depth - 1) })
	}
	for range r.IntN(12) {
		pool = append(pool, expression(3))
	}
	refs := make([]lane.Ref, outputs)
	for i := range refs {
		refs[i] = expression(r.IntN(6))
	}
	return b, refs
}

func anyOp(r *rand.Rand) func(b *lane.Builder, pick func() lane.Ref) lane.Ref {
	return func(b *lane.Builder, pick func() lane.Ref) lane.Ref {
		op := lane.Neg + lane.Op(r.IntN(int(lane.NumOps-lane.Neg)))
		return b.Apply(op, []lane.Ref{pick(), pick(), pick()}[:op.Arity()]...)
	}
}

func randomProgram(r *rand.Rand, steps int, apply func(b *lane.Builder, pick func() lane.Ref) lane.Ref) *engine.Program {
	const params = 3
	carry := 1 + r.IntN(6)
	start, first := randomPart(r, apply, carry, params, 0, 1, r.IntN(6), r.IntN(6))
	step, next := randomPart(r, apply, carry, params, carry, 1, r.IntN(6), r.IntN(6))
	finish, row := randomPart(r, apply, 3, params, carry, 0, 0, 0)
	return &engine.Program{
		Start:  start.Finish(append(first, start.Const(float64(steps)))...),
		Step:   step.Finish(next...),
		Finish: finish.Finish(append(row, inputs(finish, engine.PortCarry, carry)...)...),
	}
}

// checkExact holds every other lane, which is some in each vector, to the scalar definition.
func checkExact(t *testing.T, b engine.Backend, p *engine.Program, task engine.Task, seed uint64) {
	t.Helper()
	rows := run(t, b, p, task)[0].Rows
	for i := int(seed % 2); i < task.Lanes; i += 2 {
		want, _ := p.Trace(task, i, nil)
		if got := rows[i*len(want):][:len(want)]; !slices.EqualFunc(got, want, same) {
			t.Fatalf("seed %d, lane %d: got %v, want %v", seed, i, got, want)
		}
	}
}

func same(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }
