package cpu_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/backend/cpu/internal/vm"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// The memory of one op on blocks. It holds slots, then sums and then weights.
const (
	slotA, slotC, slotDst, slotHead, slotTape, blockSlots = 1, 8, 13, 20, 2, 44
	blockSums, blockWeights                               = 128, 64
)

// eighths are so coarse that no op on blocks rounds them, and reach all three pieces of the ramp.
func eighths(r *rand.Rand, count int) (values []float64) {
	for range count {
		values = append(values, float64(r.IntN(25)-12)/8)
	}
	return values
}

// runBlock runs an op on some lanes, a tile at a time. It returns each lane's slots after it, and what the sums gained.
func runBlock[T vm.Float](path *vm.Path, in code.Instr, lanes [][]float64, weights []float64) (after [][]float64, gains []float64) {
	width := vm.Lanes[T](path)
	vector := path.VectorLanes(width)
	sumsAt, weightsAt := blockSlots*width, blockSlots*width+blockSums*vector
	slot := func(n int) uint32 { return uint32(n * width) }
	in.A, in.C, in.Dst, in.Tape, in.Sums, in.B = slot(slotA), slot(slotC), slot(slotDst), slot(slotTape), uint32(sumsAt+vector), uint32(weightsAt)
	routine := &code.Routine{Code: []code.Instr{in, {}}}
	vm.Bind[T](path, routine)
	vm.BindNarrow[T](path, routine)
	gains = make([]float64, blockSums)
	for tile := range slices.Chunk(lanes, width) {
		m := vm.New[T](path, weightsAt+blockWeights, nil)
		for i, slots := range tile {
			for n, value := range slots {
				m.Memory[n*width+i] = T(value)
			}
		}
		sums := m.Memory[sumsAt:weightsAt]
		for i := range sums {
			sums[i] = T(i % 7)
		}
		for i, weight := range weights {
			m.Memory[weightsAt+i] = T(weight)
		}
		m.Fill(len(tile))
		m.WindTo(slotHead * width)
		m.Run(routine, 0, 1)
		for i := range tile {
			slots := make([]float64, blockSlots)
			for n := range slots {
				slots[n] = float64(m.Memory[n*width+i])
			}
			after = append(after, slots)
		}
		for i, sum := range sums {
			gains[i/vector] += float64(sum) - float64(i%7)
		}
	}
	return after, gains
}

func checkBlocks[T vm.Float](t *testing.T, path, plain *vm.Path) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, form := range code.Forms() {
		kind, height := form.Op.Block()
		if height == 0 || !path.Has(form.Op) {
			continue
		}
		for _, size := range []struct{ lanes, count, more uint16 }{{128, 5, 3}, {112, 1, 0}, {64, 0, 4}, {50, 3, 1}} {
			in := code.Instr{Form: form, Count: size.count}
			if kind == code.Rows || kind == code.RowsBack {
				in.More = size.more
			}
			lanes, weights := make([][]float64, size.lanes), eighths(r, blockWeights)
			for i := range lanes {
				lanes[i] = eighths(r, blockSlots)
			}
			got, gotGains := runBlock[T](path, in, lanes, weights)
			want, wantGains := runBlock[T](plain, in, lanes, weights)
			if !slices.EqualFunc(got, want, slices.Equal) {
				t.Errorf("%v on %+v leaves other slots than the plain path", form, size)
			}
			if !slices.Equal(gotGains, wantGains) {
				t.Errorf("%v on %+v adds %v to the sums, want %v", form, size, gotGains, wantGains)
			}
		}
	}
}

func TestBlocksMatchThePlainPath(t *testing.T) {
	paths := vm.Paths()
	plain := paths[len(paths)-1]
	for _, path := range paths[:len(paths)-1] {
		t.Run(path.Name+"/f32", func(t *testing.T) { checkBlocks[float32](t, path, plain) })
		t.Run(path.Name+"/f64", func(t *testing.T) { checkBlocks[float64](t, path, plain) })
	}
}

func TestGoingBackTwiceThroughACallIsRefused(t *testing.T) {
	shape := lane.Network{Inputs: 1, Hidden: []int{1}, Outputs: 1}
	call := func(b *lane.Builder) lane.Ref { return b.Forward(shape, 0, inputs(b, engine.PortCarry, 1)) }
	p := iterate(1, shape.Weights(), 1, 0, func(b *lane.Builder) []lane.Ref { return []lane.Ref{b.Element(call(b), 0)} })
	seed, back := lane.NewBuilder(p.Finish.Ports...), lane.NewBuilder(append(slices.Clone(p.Step.Ports), 2)...)
	forward, adjoint := call(back), inputs(back, engine.PortAdjoint, 2)
	back.Backward(forward, adjoint[:1])
	p.Reverse = &engine.Reverse{
		Seed: seed.Finish(seed.Const(1), seed.Const(0)),
		Back: back.Finish(back.Element(back.Backward(forward, adjoint[:1]), 0), adjoint[1]),
	}
	if err := p.Seal(); err != nil {
		t.Fatal(err)
	}
	if _, err := open(t, "", engine.Float32, 1).Load(t.Context(), p); err == nil || !strings.Contains(err.Error(), "twice") {
		t.Errorf("got %v", err)
	}
}
