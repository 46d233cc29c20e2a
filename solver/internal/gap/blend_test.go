package gap

import (
	"math"
	"testing"
)

func TestABlendGoesAsFarAsItsAimsAllow(t *testing.T) {
	free, atMost := Aim{math.Inf(-1), math.Inf(1)}, Aim{math.Inf(-1), 0.6}
	if share, _ := Blend([]Aim{atMost}, []float64{2, 0}, []float64{4, 1}, false); share != 0.6 {
		t.Errorf("one that will be measured goes %v of the way", share)
	}
	for _, c := range []struct {
		aims             []Aim
		from, to         []float64
		share, objective float64
	}{
		// Halfway, the line gives 0.5, and may be off by 0.1.
		{[]Aim{free, atMost}, []float64{2, 9, 0}, []float64{4, -9, 1}, 0.5, 3},
		{[]Aim{atMost}, []float64{4, 1}, []float64{2, 0}, 0.5, 3},
		{[]Aim{atMost}, []float64{4, 0}, []float64{2, 1}, 0, 4},
		{[]Aim{atMost}, []float64{4, 1}, []float64{2, 0.7}, 0, math.Inf(-1)},
		{[]Aim{atMost}, []float64{4, 1}, []float64{2, math.NaN()}, 0, math.Inf(-1)},
	} {
		if share, objective := Blend(c.aims, c.from, c.to, true); math.Abs(share-c.share) > 0.002 || objective != c.objective && !(math.Abs(objective-c.objective) < 0.004) {
			t.Errorf("%+v: got %v and %v", c, share, objective)
		}
	}
}
