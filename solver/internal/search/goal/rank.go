package goal

import (
	"math"

	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// Reach is how far past its aim a constraint may be, in its PriceUnit, and still count as mendable. The wider it is, the less a violation costs.
type Reach float64

// The reaches.
const (
	Kept   Reach = 0                           // a policy that is to be certified as it is
	Barely Reach = math.SmallestNonzeroFloat64 // the same, but with room for the noise of a small sample
	Near   Reach = 0.03                        // one that a few steps will bring to its bounds
	Far    Reach = 1                           // one that is still on its way
)

const (
	// chancePenalty is what a chance's excess costs, in units of the objective's worth.
	chancePenalty = 3
	// mostPriced bounds what an unused budget is taken to be worth, since a price is rough.
	mostPriced = 0.01
)

// Rank is the key that orders policies, least first: by the episodes that diverge, by the violation if that is out of
// reach, and by the loss. The loss is what the objective would be on the bounds, as a share of its worth, by the
// policy's own prices for each goal. With none, an unused budget is worth nothing.
func (a Aim) Rank(e Estimate, prices []float64, reach Reach) []float64 {
	values := a.Values(e)
	priced, unpriced, outside := 0.0, 0.0, false
	for i := 1; i < len(values); i++ {
		excess, unit, doubt := -values[i], a.PriceUnit(i), 2*a.StdErr(e, i)*vec.Indicator(reach > Kept)
		outside = outside || !(excess <= a.noise(e, i)+float64(reach)*unit+doubt)
		if reach == Kept {
			continue
		}
		if prices != nil {
			near := min(excess, float64(Near)*a.Unit(i)+doubt)
			priced, excess = priced+prices[i]*near/a.Worth, excess-near
		}
		unpriced = math.Hypot(unpriced, max(excess, 0)/unit*math.Pow(chancePenalty, vec.Indicator(a.Chance[a.Goals[i].Signal])))
	}
	loss := -values[0]/a.Worth + min(max(priced, -mostPriced), 3*mostPriced) + unpriced/float64(1+reach)
	return []float64{e.Diverged, a.Violation(values) * vec.Indicator(outside), loss}
}

// Gain is how much better one key is than an earlier one: the share by which it cuts the divergence or the violation
// or, where neither has any, what it takes off the loss.
func Gain(before, after []float64) float64 {
	for i := range len(before) - 1 {
		if before[i] > 0 || after[i] > 0 {
			return (before[i] - after[i]) / max(before[i], after[i]) / mostNoise
		}
	}
	return before[len(before)-1] - after[len(after)-1]
}

// mostNoise is how many times more a violation wavers than a loss does.
const mostNoise = 20
