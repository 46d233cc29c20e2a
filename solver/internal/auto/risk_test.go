package auto

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

var twoChances = plant{
	horizon: 1, init: "uniform(0, 1)", next: "x + u", action: unitBox, minimize: "x + u^2",
	and: budget("x < 0.1", "sum", 0.5) + "[[constraint]]\nname = 'other'\nvalue = 'x > 0.8'\nat_most = 0.5\n",
}

// verdictOfEachTry judges one policy at every try that the certificate may take.
func verdictOfEachTry(t *testing.T, episodes int) (verdicts []*certify.Verdict) {
	s := twoChances.surveyed(t, Config{})
	s.Episodes = episodes
	for try := range riskShares {
		verdicts = append(verdicts, must(s.judge(t.Context(), affine(0, 0), try)))
	}
	return verdicts
}

func TestAllTriesAndConstraintsTogetherSpendOnePercent(t *testing.T) {
	spent := 0.0
	for _, v := range verdictOfEachTry(t, 4096) {
		for _, e := range v.Signals[1:] {
			// An exact bound's risk is how often a true chance at the bound would give so few events.
			episodes := float64(v.Episodes)
			spent += distuv.Binomial{N: episodes, P: e.High}.CDF(math.Round(e.Mean * episodes))
		}
	}
	// The figure is the documented one, so that a change of certify.Risk fails too.
	if !(spent <= 0.01+1e-8 && spent > 0.009) {
		t.Errorf("the bounds spend a risk of %g, want 0.01 or a little less", spent)
	}
}

func TestEachTryDrawsItsOwnNoise(t *testing.T) {
	// A long try takes a stream for each chunk, and must not run into the next try's.
	short, long := verdictOfEachTry(t, rollout.ChunkEpisodes), verdictOfEachTry(t, 2*rollout.ChunkEpisodes)
	var chunkMeans []float64
	for try := range short {
		first := short[try].Signals[0].Mean
		chunkMeans = append(chunkMeans, first, 2*long[try].Signals[0].Mean-first)
	}
	for i, mean := range chunkMeans {
		for j, earlier := range chunkMeans[:i] {
			if near(mean, earlier, 1e-10) {
				t.Errorf("chunk %d of try %d repeats chunk %d of try %d", i%2, i/2, j%2, j/2)
			}
		}
	}
}
