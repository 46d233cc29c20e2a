// Package philox defines the random numbers that every backend reproduces, lane for lane.
//
// A draw is a pure function of its address, so nothing has generator state. These streams are
// frozen: stored runs resume on them.
package philox

import (
	"math"
	"math/bits"
)

// The multipliers and key increments of Philox4x32-10 (Salmon et al., SC 2011).
const (
	Multiplier0 = 0xD2511F53
	Multiplier1 = 0xCD9E8D57
	KeyStep0    = 0x9E3779B9
	KeyStep1    = 0xBB67AE85
	Rounds      = 10
)

// Block is Philox4x32-10.
func Block(counter [4]uint32, key [2]uint32) [4]uint32 {
	c0, c1, c2, c3 := counter[0], counter[1], counter[2], counter[3]
	k0, k1 := key[0], key[1]
	for range Rounds {
		high0, low0 := bits.Mul32(Multiplier0, c0)
		high1, low1 := bits.Mul32(Multiplier1, c2)
		c0, c1, c2, c3 = high1^c1^k0, low1, high0^c3^k1, low0
		k0, k1 = k0+KeyStep0, k1+KeyStep1
	}
	return [4]uint32{c0, c1, c2, c3}
}

// Kind names one of a lane's four sequences of draws.
type Kind uint32

// With n draws of a kind per step, draw j of step t is number t*n + j of its sequence.
const (
	StartUniform Kind = iota
	StartNormal
	StepUniform
	StepNormal
)

// Stream addresses the noise of one batch.
type Stream struct {
	Seed      uint64
	Purpose   uint32 // below 2^30
	Iteration uint32
}

// Key is the stream's Philox key.
func (s Stream) Key() [2]uint32 { return [2]uint32{uint32(s.Seed), uint32(s.Seed >> 32)} }

// Counter is the Philox counter that yields draws 4*block to 4*block + 3 of a sequence.
func (s Stream) Counter(kind Kind, lane, block uint32) [4]uint32 {
	return [4]uint32{lane, block, s.Iteration, s.Purpose<<2 | uint32(kind)}
}

// Draws returns draws 4*block to 4*block + 3 of a lane's sequence.
func (s Stream) Draws(kind Kind, lane, block uint32) (draws [4]float64) {
	words := Block(s.Counter(kind, lane, block), s.Key())
	if kind == StartNormal || kind == StepNormal {
		draws[0], draws[1] = Normals(words[0], words[1])
		draws[2], draws[3] = Normals(words[2], words[3])
		return draws
	}
	for i, word := range words {
		draws[i] = Uniform(word)
	}
	return draws
}

// Fill writes a lane's draws first, first + 1, ... to dst.
func (s Stream) Fill(dst []float64, kind Kind, lane uint32, first int64) {
	for len(dst) > 0 {
		draws := s.Draws(kind, lane, uint32(first/4))
		n := copy(dst, draws[first%4:])
		dst, first = dst[n:], first+int64(n)
	}
}

// Uniform maps a word into (0, 1). The result is exact in float32.
func Uniform(word uint32) float64 { return (float64(word>>9) + 0.5) * 0x1p-23 }

// Normals is Box-Muller on uniforms rounded to float32, so that both precisions start alike.
// The angle spans half a turn, which needs no range reduction; the radius's sign gives the other half.
func Normals(radiusWord, angleWord uint32) (float64, float64) {
	radius := math.Sqrt(-2 * math.Log(float64(float32(radiusWord>>1|1))*0x1p-31))
	if radiusWord&1 == 1 {
		radius = -radius
	}
	sin, cos := math.Sincos(math.Pi * float64(float32(int32(angleWord))) * 0x1p-32)
	return radius * cos, radius * sin
}
