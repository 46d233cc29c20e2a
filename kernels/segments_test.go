package kernels

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// runSegments evaluates them in turn, as the generated code does.
func runSegments(segments []segment, slots, outputs int, ports [][]float64) []float64 {
	live, out := make([]float64, slots), make([]float64, outputs)
	for _, s := range segments {
		values := make([]float64, len(s.Outputs))
		lane.NewEvaluator(&s.Program).Eval(values, append(ports[:portLive:portLive], live)...)
		for _, to := range s.stores {
			if to.live {
				live[to.index] = values[to.from]
			} else {
				out[to.index] = values[to.from]
			}
		}
	}
	return out
}

func TestSegmentsComputeTheWholePart(t *testing.T) {
	ops := []lane.Op{lane.Add, lane.Sub, lane.Mul, lane.Min, lane.Atan2, lane.Select}
	for seed, length := range []int{0, 50, 2 * longestFunction, 5 * longestFunction} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		b := lane.NewBuilder(0, 3, 0, 0, 0)
		values := []lane.Ref{b.Const(0.3), b.Input(engine.PortCarry, 0), b.Input(engine.PortCarry, 1), b.Input(engine.PortCarry, 2)}
		pick := func() lane.Ref { return values[random.IntN(len(values))] }
		for range length {
			op := ops[random.IntN(len(ops))]
			operands := []lane.Ref{values[len(values)-1], pick(), pick()}
			values = append(values, b.Apply(lane.Sin, b.Apply(op, operands[:op.Arity()]...)))
		}
		outputs := append(values[:3:3], values[len(values)-1], values[len(values)-1])
		for range 100 {
			outputs = append(outputs, pick())
		}
		part := b.Finish(outputs...)

		ports := [][]float64{nil, {0.7, -1.1, 2.5}, nil, nil, nil, nil}
		want := make([]float64, len(outputs))
		lane.NewEvaluator(part).Eval(want, ports...)
		segments, slots := split(part)
		if long := length > longestFunction; long != (len(segments) > 1) {
			t.Errorf("%d instructions became %d segments", len(part.Code), len(segments))
		}
		if got := runSegments(segments, slots, len(outputs), ports); !slices.Equal(got, want) {
			t.Errorf("the segments of %d instructions compute something else", len(part.Code))
		}
	}
}

// Slots are local memory, which the driver sets aside for every thread that the card can hold.
func TestMatrixProductKeepsFewValuesAlive(t *testing.T) {
	const side = 100
	b := lane.NewBuilder(side*side, side, 0, 0, 0)
	var products, sums []lane.Ref
	for i := range side * side {
		products = append(products, b.Apply(lane.Mul, b.Input(engine.PortParams, i), b.Input(engine.PortCarry, i%side)))
	}
	for row := range slices.Chunk(products, side) {
		sum := b.Const(0)
		for _, product := range row {
			sum = b.Apply(lane.Add, sum, product)
		}
		sums = append(sums, sum)
	}
	if _, slots := split(b.Finish(sums...)); slots > 2 {
		t.Errorf("%d slots, where a partial sum and a product are enough", slots)
	}
}
