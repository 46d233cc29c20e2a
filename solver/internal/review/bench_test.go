package review

import "testing"

func TestAChanceBreaksOnlyOnMoreEpisodesThanMayChangeByChance(t *testing.T) {
	b := &bench{Review: &Review{Standings: []Standing{{Above: 0.0005, Chance: true}}}}
	for failed, breaks := range map[int]bool{1: false, 2: false, 3: true, 30: true} {
		after := make([]float64, 1000)
		for i := range failed {
			after[i] = 1
		}
		if used := b.shareUsed(0, make([]float64, 1000), after); used > 1 != breaks {
			t.Errorf("%d more failures use %v of the room", failed, used)
		}
	}
}
