package certify

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestOnlyCopiesAreTakenForCopies(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	draw := func(count, values int) (episodes [][]float64) {
		for range count {
			episodes = append(episodes, []float64{float64(r.IntN(values)), float64(r.IntN(20) / 19)})
		}
		return episodes
	}
	for _, values := range []int{1, 2, 3, 52, 1000, 1e9} {
		for range 20 {
			episodes := draw(1+r.IntN(2000), values)
			_, _, found := firstCopy(episodes)
			slices.SortStableFunc(episodes, func(a, b []float64) int { return int(a[0] - b[0]) })
			if _, _, sorted := firstCopy(episodes); found || sorted {
				t.Fatalf("%d independent episodes of %d values were taken for copies", len(episodes), values)
			}
		}
		if block := draw(100, values); values > 2 {
			if copied, original, found := firstCopy(slices.Repeat(block, 4)); !found || (copied-original)%100 != 0 {
				t.Errorf("of %d values: got %d, %d, %v", values, copied, original, found)
			}
		}
	}
}
