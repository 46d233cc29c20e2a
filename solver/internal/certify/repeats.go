package certify

import (
	"fmt"
	"math"
)

// repeatChance is about the most chance that independent episodes are taken for copies.
const repeatChance = 1e-6

// firstCopy finds a stretch of episodes that repeats an earlier one in order, as when workers share a seed or
// a log is pasted twice. It returns the first of them and the episode that it copies. Episodes with few possible
// values repeat by chance, so each counts by how rare its values are.
func firstCopy(episodes [][]float64) (copied, original int, found bool) {
	keys, counts := make([]string, len(episodes)), map[string]float64{}
	for i, episode := range episodes {
		keys[i] = fmt.Sprint(episode)
		counts[keys[i]]++
	}
	n, latest := float64(len(episodes)), map[string]int{}
	lag, surprise := 0, 0.0
	for i, key := range keys {
		if lag == 0 || keys[i-lag] != key {
			lag, surprise, copied = 0, 0, i
			if before, seen := latest[key]; seen {
				lag = i - before
			}
		}
		// Equal neighbours are no evidence, since a table may be sorted.
		if latest[key] = i; lag > 0 && keys[i-1] != key {
			surprise += math.Log(n / counts[key])
		}
		if surprise > math.Log(n*n/repeatChance) {
			return copied, copied - lag, true
		}
	}
	return 0, 0, false
}
