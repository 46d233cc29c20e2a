package philox

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

func TestPublishedKnownAnswers(t *testing.T) {
	const ones = 0xffffffff
	for _, c := range []struct {
		counter [4]uint32
		key     [2]uint32
		want    [4]uint32
	}{
		{[4]uint32{}, [2]uint32{}, [4]uint32{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
		{[4]uint32{ones, ones, ones, ones}, [2]uint32{ones, ones}, [4]uint32{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
		{[4]uint32{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, [2]uint32{0xa4093822, 0x299f31d0}, [4]uint32{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
	} {
		if got := Block(c.counter, c.key); got != c.want {
			t.Errorf("Block(%x, %x) = %x, want %x", c.counter, c.key, got, c.want)
		}
	}
}

func TestDrawsFollowTheirDistributions(t *testing.T) {
	const n = 200_000
	for kind, cdf := range map[Kind]func(float64) float64{StepUniform: distuv.UnitUniform.CDF, StepNormal: distuv.UnitNormal.CDF} {
		draws := make([]float64, n)
		Stream{Seed: 1}.Fill(draws, kind, 0, 0)
		if r := stat.Correlation(draws[1:], draws[:n-1], nil); math.Abs(r) > 4/math.Sqrt(n) {
			t.Errorf("kind %d: neighbours correlate by %g", kind, r)
		}
		slices.Sort(draws)
		distance := 0.0
		for i, x := range draws {
			distance = max(distance, math.Abs(cdf(x)-(float64(i)+0.5)/n))
		}
		if distance > 1.95/math.Sqrt(n) {
			t.Errorf("kind %d: Kolmogorov distance %g", kind, distance)
		}
	}
}

func TestFillStartsAnywhere(t *testing.T) {
	s := Stream{Seed: 7, Purpose: 2, Iteration: 3}
	whole, part := make([]float64, 16), make([]float64, 7)
	s.Fill(whole, StepNormal, 5, 0)
	s.Fill(part, StepNormal, 5, 6)
	if !slices.Equal(part, whole[6:13]) {
		t.Errorf("got %v, want %v", part, whole[6:13])
	}
}
