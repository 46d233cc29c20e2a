package certify

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// DefaultEpisodes is enough for a tight interval, yet takes a moment at any horizon and stepping. A small chance
// or worst share gets more, if 2^30 steps can certify it.
func DefaultEpisodes(spec *model.Spec) int {
	if spec.Deterministic() {
		return 1
	}
	const mostEffort = 1 << 37
	episodes := min(1<<17, max(int(min(1<<26, mostEffort/spec.Effort()))/spec.Horizon, 256))
	most := float64(max(1<<30/spec.Horizon, 256))
	for i, chance := range Chances(spec) {
		if needed := EpisodesForChance(spec.Signals[i], share(spec, Risk)); i > 0 && chance && needed <= most {
			episodes = max(episodes, int(min(4*needed, most)))
		}
	}
	for _, signal := range spec.Signals {
		if needed := float64(EpisodesForWorst(signal)); needed <= most {
			episodes = max(episodes, int(min(16*needed, most)))
		}
	}
	return episodes
}

// EpisodesForChance is the fewest episodes that can certify a chance's bound: those with no bad event among them.
func EpisodesForChance(chance model.Signal, risk float64) float64 {
	low, high := chance.Range()
	if allowed := min(high, 1-low); allowed > 0 {
		return math.Ceil(math.Log(risk) / math.Log1p(-min(allowed, 1)))
	}
	return math.Inf(1)
}

// Margin is how far inside its range the true mean of spec.Signals[signal] must lie, for a verdict on so many
// episodes at that risk to pass although its sample comes out worse by leeway standard errors. v is a pilot
// on a like policy. The margin is infinite if none will do.
func (v *Verdict) Margin(spec *model.Spec, signal, episodes int, risk, leeway float64) float64 {
	e, n, risk := v.Signals[signal], float64(episodes), share(spec, risk)
	if v.drawn != nil {
		e = v.drawn[signal]
	}
	least, most := spec.Signals[signal].Range()
	if e.Chance {
		return max(chanceMargin(most, n, risk, leeway), chanceMargin(1-least, n, risk, leeway))
	}
	reach := 0.0
	if !math.IsInf(most, 0) {
		reach = e.High - e.Mean
	}
	if !math.IsInf(least, 0) {
		reach = max(reach, e.Mean-e.Low)
	}
	if e.needed > n {
		return math.Inf(1)
	}
	if e.needed > float64(v.Episodes) && e.StdErr > 0 { // so small a pilot shows no tail
		reach = e.StdErr
	}
	if reach == 0 {
		return 0
	}
	// What the pilot's interval has beyond a normal one is owed to its tail, and shrinks no slower than the rest.
	ratio := float64(v.Episodes) / n
	tail := max(reach-distuv.UnitNormal.Quantile(1-v.risk)*e.StdErr, 0) * math.Log(risk) / math.Log(v.risk)
	if e.StdErr == 0 {
		return tail * ratio
	}
	return (distuv.UnitNormal.Quantile(1-risk)+leeway)*e.StdErr*math.Sqrt(ratio) + tail*max(ratio, math.Sqrt(ratio))
}

func chanceMargin(allowed, episodes, risk, leeway float64) float64 {
	if allowed >= 1 {
		return 0
	}
	if binomialUpper(0, episodes, risk) > allowed {
		return math.Inf(1)
	}
	passes, fails := 0.0, allowed
	for range 20 {
		p := (passes + fails) / 2
		if binomialUpper(episodes*p+leeway*math.Sqrt(episodes*p*(1-p)), episodes, risk) <= allowed {
			passes = p
		} else {
			fails = p
		}
	}
	return allowed - passes
}
