package cpu_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// format describes a precision.
type format struct {
	round             func(float64) float64
	ulp, least, great float64
}

func formatOf(b engine.Backend) format {
	if b.Info().Precision == engine.Float32 {
		return format{func(x float64) float64 { return float64(float32(x)) }, 0x1p-23, 0x1p-126, math.MaxFloat32}
	}
	return format{func(x float64) float64 { return x }, 0x1p-52, 0x1p-1022, math.MaxFloat64}
}

// exactOp keeps values to small whole numbers, where no precision or fusing changes a result.
func exactOp(r *rand.Rand) func(b *lane.Builder, pick func() lane.Ref) lane.Ref {
	ops := []lane.Op{lane.Neg, lane.Abs, lane.Add, lane.Sub, lane.Mul, lane.Min, lane.Max, lane.Less, lane.LessEq, lane.Equal, lane.Select}
	return func(b *lane.Builder, pick func() lane.Ref) lane.Ref {
		x, y, z := pick(), pick(), pick()
		switch r.IntN(8) {
		case 0:
			return b.Apply(lane.Mul, x, x)
		case 1:
			return b.Apply(lane.Add+lane.Op(r.IntN(2)), x, b.Apply(lane.Mul, y, z))
		case 2:
			return b.Apply(lane.Floor, b.Apply(lane.Div, x, b.Apply(lane.Add, b.Apply(lane.Abs, y), b.Const(1))))
		case 3:
			return b.Apply(lane.Floor, b.Apply(lane.Sqrt, b.Apply(lane.Abs, x)))
		}
		op := ops[r.IntN(len(ops))]
		return b.Apply(op, []lane.Ref{x, y, z}[:op.Arity()]...)
	}
}

// onWholeNumbers rewrites a part to draw small whole numbers, and to keep its carry small.
func onWholeNumbers(p *lane.Program, bounded int) *lane.Program {
	b := lane.NewBuilder(p.Ports...)
	refs := make([]lane.Ref, len(p.Code))
	for i, in := range p.Code {
		switch in.Op {
		case lane.Const:
			refs[i] = b.Const(in.Value)
		case lane.Input:
			if refs[i] = b.Input(int(in.Port), int(in.Index)); in.Port >= engine.PortUniforms {
				refs[i] = b.Apply(lane.Floor, b.Apply(lane.Mul, refs[i], b.Const(4)))
			}
		default:
			refs[i] = b.Apply(in.Op, []lane.Ref{refs[in.Args[0]], refs[in.Args[1]], refs[in.Args[2]]}[:in.Op.Arity()]...)
		}
	}
	var outputs []lane.Ref
	for i, out := range p.Outputs {
		if outputs = append(outputs, refs[out]); i < bounded && p.Code[out].Op != lane.Input {
			outputs[i] = b.Apply(lane.Min, b.Apply(lane.Max, refs[out], b.Const(-5)), b.Const(5))
		}
	}
	return b.Finish(outputs...)
}

func TestWholeNumberProgramsAreExact(t *testing.T) {
	onEveryPath(t, func(t *testing.T, b engine.Backend) {
		for seed := range uint64(400) {
			r := rand.New(rand.NewPCG(seed, 2))
			p := randomProgram(r, r.IntN(7), exactOp(r))
			p.Start, p.Step, p.Finish = onWholeNumbers(p.Start, p.Carry()), onWholeNumbers(p.Step, p.Carry()), onWholeNumbers(p.Finish, 3)
			checkExact(t, b, p, engine.Task{Stream: stream, Lanes: 130, Params: []float64{1, -2, 4}, Rows: true}, seed)
		}
	})
}

func TestNoiseIsAccurate(t *testing.T) {
	p := startOnly(0, 6, 7, func(b *lane.Builder) []lane.Ref {
		return append(inputs(b, engine.PortUniforms, 6), inputs(b, engine.PortNormals, 7)...)
	})
	onEveryPath(t, func(t *testing.T, b engine.Backend) {
		task := engine.Task{Stream: stream, Lanes: 5000, Rows: true}
		rows := run(t, b, p, task)[0].Rows
		for i := range task.Lanes {
			want, _ := p.Trace(task, i, nil)
			got := rows[i*len(want):][:len(want)]
			// A normal's error is a few ulps of its radius, which is under 5 here.
			near := func(a, b2 float64) bool { return math.Abs(a-b2) <= 12*formatOf(b).ulp }
			if !slices.Equal(got[:6], want[:6]) || !slices.EqualFunc(got[6:], want[6:], near) {
				t.Fatalf("lane %d: got %v, want %v", i, got, want)
			}
		}
	})
}

// operandsFor returns edge cases, and numbers of every size and near every turning point.
func operandsFor(f format) (pairs [][2]float64) {
	edges := []float64{0, 1, -1, 0.5, 2, -2, 3, 10, 88.5, -87, 709, -708, math.Pi, f.least, f.great, -f.great, math.Inf(1), math.Inf(-1), math.NaN()}
	for _, a := range edges {
		for _, b := range edges {
			pairs = append(pairs, [2]float64{f.round(a), f.round(b)})
		}
	}
	r := rand.New(rand.NewPCG(3, 4))
	draw := func() float64 {
		octaves := []float64{1, 4, 10, 45, math.Log2(f.great) - 4}[r.IntN(5)]
		return f.round(math.Exp2(octaves*(2*r.Float64()-1)) * float64(1-2*r.IntN(2)))
	}
	for len(pairs) < 6000 {
		pairs = append(pairs, [2]float64{draw(), draw()})
	}
	return pairs
}

// evaluate applies op to each pair. The operands pass through the carry, so that they are not hoisted.
func evaluate(t *testing.T, b engine.Backend, op lane.Op, pairs [][2]float64) (values []float64) {
	const lanes = 40
	p := startOnly(2*lanes, 0, 0, func(b *lane.Builder) []lane.Ref {
		operands := []lane.Ref{b.Const(0), b.Const(0)}
		for i := range 2 * lanes {
			mine := b.Apply(lane.Equal, b.Input(engine.PortIndex, 0), b.Const(float64(i/2)))
			operands[i%2] = b.Apply(lane.Select, mine, b.Input(engine.PortParams, i), operands[i%2])
		}
		return []lane.Ref{b.Apply(op, append(operands, b.Const(7))[:op.Arity()]...)}
	})
	var tasks []engine.Task
	for chunk := range slices.Chunk(pairs, lanes) {
		task := engine.Task{Lanes: lanes, Rows: true}
		for _, pair := range chunk {
			task.Params = append(task.Params, pair[:]...)
		}
		tasks = append(tasks, task)
	}
	for _, result := range run(t, b, p, tasks...) {
		values = append(values, result.Rows...)
	}
	return values
}

func TestOpsAreAccurateOverTheWholeRange(t *testing.T) {
	onEveryPath(t, func(t *testing.T, b engine.Backend) {
		f := formatOf(b)
		pairs := operandsFor(f)
		for op := lane.Neg; op < lane.NumOps; op++ {
			for i, got := range evaluate(t, b, op, pairs) {
				x, y := pairs[i][0], pairs[i][1]
				want := f.round(op.Eval(x, y, 7))
				if !same(got, want) && !(math.Abs(got-want) <= allowance(op, x, y, want, f)) {
					t.Errorf("%v(%v, %v) = %v, want %v", op, x, y, got, want)
					break
				}
			}
		}
	})
}

func allowance(op lane.Op, x, y, want float64, f format) float64 {
	if math.IsInf(want, 0) {
		return 0
	}
	fewUlps := 3*f.ulp*math.Abs(want) + f.least
	switch op {
	case lane.Exp, lane.Log, lane.Tanh, lane.Atan2:
		return fewUlps
	case lane.Sin, lane.Cos:
		// Go's own reduction errs by this much near a zero.
		return fewUlps + min(math.Abs(x), 1<<29)*0x1p-80
	case lane.Pow:
		// Rounding the logarithm costs an ulp for each unit of y log x. Go's repeated
		// squaring costs a float64's for each unit of y.
		return fewUlps*(1+min(math.Abs(y*math.Log(math.Abs(x))), 750)) + math.Abs(want)*0x1p-52*min(math.Abs(y), 1e6)
	default:
		return f.least
	}
}

func TestSubnormalsWorkAgainAfterARun(t *testing.T) {
	for _, precision := range []engine.Precision{engine.Float32, engine.Float64} {
		// With one thread, the tiles run on this goroutine.
		result := run(t, open(t, "", precision, 1), walk(), engine.Task{Lanes: 1, Params: []float64{3}})[0]
		if tiny := float64(result.Steps) * math.SmallestNonzeroFloat64; math.Float64bits(tiny) != 3 {
			t.Errorf("%s leaves subnormals flushed", precision)
		}
	}
}

// randomRows draws sums of weighted values, most of which share their values as a matrix's rows do.
func randomRows(r *rand.Rand, b *lane.Builder, params int) (row []lane.Ref) {
	xs := inputs(b, engine.PortUniforms, 5+r.IntN(6))
	for i, x := range xs {
		xs[i] = b.Apply(lane.Floor, b.Apply(lane.Mul, x, b.Const(5)))
	}
	weight := func() lane.Ref { return b.Input(engine.PortParams, r.IntN(params)) }
	for range 1 + r.IntN(12) {
		sum := []lane.Ref{b.Const(0), b.Const(0), weight(), xs[0]}[r.IntN(4)]
		for _, x := range xs {
			if sum = b.Apply(lane.Add, sum, b.Apply(lane.Mul, weight(), x)); r.IntN(40) == 0 {
				row = append(row, sum)
			}
		}
		if row = append(row, sum); r.IntN(10) == 0 {
			xs[r.IntN(len(xs))] = b.Apply(lane.Abs, sum)
		}
	}
	return row
}

func TestRowsOfAMatrixAreExact(t *testing.T) {
	onEveryPath(t, func(t *testing.T, b engine.Backend) {
		for seed := range uint64(100) {
			r := rand.New(rand.NewPCG(seed, 5))
			task := engine.Task{Stream: stream, Lanes: 129, Rows: true}
			for range 2000 {
				task.Params = append(task.Params, float64(r.IntN(7)-3))
			}
			p := startOnly(len(task.Params), 10, 0, func(b *lane.Builder) []lane.Ref { return randomRows(r, b, len(task.Params)) })
			checkExact(t, b, p, task, seed)
		}
	})
}

func TestAVeryDeepSumIsExact(t *testing.T) {
	const terms = 20_000
	p := startOnly(0, 0, 0, func(b *lane.Builder) []lane.Ref {
		sum := b.Const(0)
		for i := range terms {
			sum = b.Apply(lane.Add, sum, b.Apply(lane.Less, b.Const(float64(i)), b.Input(engine.PortIndex, 0)))
		}
		return []lane.Ref{sum}
	})
	onEveryPath(t, func(t *testing.T, b engine.Backend) {
		for i, got := range run(t, b, p, engine.Task{Lanes: 400, Rows: true})[0].Rows {
			if got != float64(i) {
				t.Fatalf("lane %d counts %v numbers below its own", i, got)
			}
		}
	})
}

func TestAPartlyFullTileHasTheBitsOfAFullOne(t *testing.T) {
	onEveryPath(t, func(t *testing.T, b engine.Backend) {
		for seed := range uint64(100) {
			r := rand.New(rand.NewPCG(seed, 3))
			p := randomProgram(r, 5, anyOp(r))
			var tasks []engine.Task
			for _, lanes := range []int{128, 1, 64, 65, 100, 112, 113} { // each side of the narrow handlers' widths
				tasks = append(tasks, engine.Task{Stream: stream, Lanes: lanes, Params: []float64{0.3, -1.7, 4}, Rows: true})
			}
			results := run(t, b, p, tasks...)
			for i, r := range results {
				if !slices.EqualFunc(r.Rows, results[0].Rows[:len(r.Rows)], same) {
					t.Fatalf("seed %d: a task of %d lanes has other rows", seed, tasks[i].Lanes)
				}
			}
		}
	})
}
