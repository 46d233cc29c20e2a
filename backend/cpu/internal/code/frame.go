package code

import (
	"math/bits"

	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// MaxLanes is the width of the widest tile.
const MaxLanes = 128

// Frame is the machine's state outside its memory. Assembly reads it, so it has the same layout
// on every architecture.
type Frame struct {
	Uniforms, Normals Noise
	Words             [4][MaxLanes]float32 // a block on its way from Philox to Box-Muller
	Entries           [Phases]uint32       // in bytes
	Next              uint32               // the instruction to run, in bytes
	Step, End         uint32               // counted from the start of the tables that Pick reads
	Tape              uint32               // the address of the tape's head
}

// Noise is one sequence of draws for a tile. Of the first three rounds of Philox, only one
// multiplication depends on both the lane and the block. The part that ignores the block is here.
type Noise struct {
	// Second is xored into word 2 after round two; Third0 and Third2 into words 0 and 2 after round
	// three; and Third3 is word 3 then.
	Second, Third0, Third2, Third3 [MaxLanes]uint32
	Keys                           [philox.Rounds][2]uint32
	First                          uint32 // xored with Block, word 0 after round one
	Block                          uint32 // the next to draw
	_                              [10]uint32
}

// Reset moves to a block of a sequence, for the lanes from first on.
func (n *Noise) Reset(stream philox.Stream, kind philox.Kind, first, lanes int, block uint32) {
	key, counter := stream.Key(), stream.Counter(kind, 0, 0)
	for round := range n.Keys {
		n.Keys[round] = key
		key[0], key[1] = key[0]+philox.KeyStep0, key[1]+philox.KeyStep1
	}
	high, word1 := bits.Mul32(philox.Multiplier1, counter[2])
	n.First, n.Block = high^n.Keys[0][0], block
	for i := range lanes {
		high1, low1 := bits.Mul32(philox.Multiplier0, uint32(first+i))
		high2, low2 := bits.Mul32(philox.Multiplier1, high1^counter[3]^n.Keys[0][1])
		high3, low3 := bits.Mul32(philox.Multiplier0, high2^word1^n.Keys[1][0])
		n.Second[i], n.Third0[i], n.Third2[i], n.Third3[i] = low1^n.Keys[1][1], low2^n.Keys[2][0], high3^n.Keys[2][1], low3
	}
}
