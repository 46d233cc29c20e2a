package descend

import (
	"testing"

	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

func TestTheLevelFollowsThePolicyToTheBestWorstShare(t *testing.T) {
	// The worst 5% have the mean 2.063(1 + u) + (u - 3)², which is least at u = 1.969. They then begin at 1.645(1 + u) + (u - 3)².
	b := labtest.Plant{Horizon: 1, Init: "0", Next: "x", Noisy: true, Action: "min = -1\nmax = 9", Minimize: "(1 + u)*w + (u - 3)^2", And: "worst = 0.05"}.Surveyed(t)
	const effort = lab.Second / 20
	start := labtest.Affine(0, 8)
	d := New(start, start, FromLeader[0], effort)
	got := b.Run(d, effort)
	if level := d.Memory[b.Places(lab.Affine).Dials.Levels.First]; !labtest.Near(got.Weights[1], 1.969, 0.1) || !labtest.Near(level, 5.947, 0.4) {
		t.Errorf("it ends at %v, with the level %v", got.Weights, level)
	}
}
