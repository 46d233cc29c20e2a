package accept

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/search/archive"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

// trial is at a policy, and knows only some others.
func trial(t *testing.T, p labtest.Plant, own lab.Candidate, known ...lab.Candidate) *Trial {
	b, a := p.Surveyed(t), &archive.Archive{Spares: known}
	labtest.Must(a.Offer(t.Context(), b.Lab, b.Aim, 1<<14, own))
	labtest.Must(b.Evaluate(t.Context(), b.Fresh(), lab.FewLanes, known...))
	b.Aim.Never = b.Never()
	tr := &Trial{Lab: b.Lab, Aim: b.Aim, Archive: a, Episodes: b.Distinct(1 << 14), Left: func(lab.Shape) float64 { return lab.Second }}
	tr.Aim.Margins = Margins(b.Lab, b.Aim, a.Leaders[0].At, tr.Episodes, 0)
	labtest.Check(tr.moveTo(t.Context(), a.Leaders[0]))
	return tr
}

func retreated(t *testing.T, tr *Trial) []float64 {
	labtest.Check(tr.retreat(t.Context(), tr.onSamples(true)))
	return tr.climb.Weights
}

func TestAPolicyIsAimedJustInsideItsBoundFromEitherSide(t *testing.T) {
	for _, gain := range []float64{-0.45, -0.53} {
		own := labtest.Affine(gain, 0)
		own.Prices = []float64{0, 1}
		policy, verdict, err := trial(t, labtest.Halfway, own).Run(t.Context(), nil)
		if err != nil || verdict.Status != certify.Feasible || !labtest.Near(policy.Weights[0], -0.492, 0.005) {
			t.Errorf("from %v it is %v at %v: %v", gain, verdict.Status, policy.Weights, err)
		}
	}
}

func TestATrialReturnsToABetterPolicyOnlyIfItKeepsTheBudget(t *testing.T) {
	for known, want := range map[float64]float64{-0.45: -0.45, -0.1: -0.2, -0.7: -0.2} {
		tr := trial(t, labtest.Halfway, labtest.Affine(-0.2, 0))
		labtest.Must(tr.Archive.Offer(t.Context(), tr.Lab, tr.Aim, 0, labtest.Affine(known, 0)))
		if labtest.Check(tr.reconsider(t.Context())); tr.climb.Weights[0] != want {
			t.Errorf("knowing %v it is at %v, want %v", known, tr.climb.Weights[0], want)
		}
	}
}

func TestARetreatGoesLittleFurtherThanItMust(t *testing.T) {
	// Without a known policy that is safe, the slope leads there.
	for _, known := range []float64{0, -2} {
		if got := retreated(t, trial(t, labtest.Halfway, labtest.Affine(-0.55, 0), labtest.Affine(known, 0))); !labtest.Near(got[0], -0.45, 0.05) {
			t.Errorf("knowing %v it is at %v, and the budget allows -0.5", known, got)
		}
	}
}

func TestADescentRegainsWhatAimingANetworkLost(t *testing.T) {
	// u = −0.05 is on the bound of 5%, which with its margins allows about −0.15.
	p := labtest.Plant{Horizon: 1, Init: "0", Next: "x", Noisy: true, Action: labtest.UnitBox, Minimize: "-u", And: labtest.Budget("u + w > 1.6", "ever", 0.05)}
	tr := trial(t, p, labtest.Affine(0, -1))
	tr.Archive.Leaders, tr.Effort = nil, lab.Second
	labtest.Must(tr.Archive.Offer(t.Context(), tr.Lab, tr.Aim, 0, tr.Lift(labtest.Affine(0, -0.05), lab.Shape{Features: "affine", Hidden: []int{4}})))
	if labtest.Check(tr.regain(t.Context())); tr.climb.At.Mean[0] > 0.35 || tr.climb.At.Mean[1] > 0.05 {
		t.Errorf("it ends with the values %v", tr.climb.At.Mean)
	}
}

func TestWithNoSafePolicyTheNearestIsKept(t *testing.T) {
	p := labtest.Function(1, "-u")
	p.And = labtest.Budget("1 + abs(u)", "sum", 0.5)
	if got := retreated(t, trial(t, p, labtest.Affine(0, 2), labtest.Affine(0, 0.8), labtest.Affine(0, 1))); got[1] != 0.8 {
		t.Errorf("it is at %v", got)
	}
}

func TestARetreatFromDivergenceKeepsMostOfTheGain(t *testing.T) {
	const brink, vast = "1e-9*sqrt(0.9998 - u) - u", "1e15*(u > 0.9998) - u"
	for _, c := range []struct {
		cost        string
		from, least float64
	}{{brink, 1, 0.95}, {vast, 1, 0.95}, {brink, 1.6, 0.3}} {
		tr := trial(t, labtest.Plant{Horizon: 1, Init: "uniform(0, 1)", Next: "x", Minimize: c.cost}, labtest.Affine(c.from, 0), labtest.Affine(0, 0))
		if got := retreated(t, tr)[0]; got < c.least || got > 0.9998 {
			t.Errorf("%+v: it is at %v, and gains to 0.9998 are safe", c, got)
		}
	}
}

func TestAWindfallIsNoCrash(t *testing.T) {
	p := labtest.Plant{Horizon: 1, Init: "uniform(0, 1)", Next: "x", Minimize: "-1e5*(u > 0.9998)"}
	if policy, _, err := trial(t, p, labtest.Affine(1, 0), labtest.Affine(0, 0)).Run(t.Context(), nil); err != nil || policy.Weights[0] != 1 {
		t.Errorf("it gave up a prize for %v: %v", policy.Weights, err)
	}
}

func TestAConstraintWithNoInsideIsBackedAwayFrom(t *testing.T) {
	p := labtest.Plant{Horizon: 2, Init: "0", Next: "u + 0.1*w", Noisy: true, Minimize: "-u", And: labtest.Budget("max(x - 1, 0)", "sum", 0)}
	// Three standard deviations are too few for a large sample, and seven are plenty.
	tr := trial(t, p, labtest.Affine(0, 0.7), labtest.Affine(0, 0))
	tr.Archive.Spares = nil
	if got := retreated(t, tr); !labtest.Near(got[1], 0.4, 0.2) {
		t.Errorf("it is at %v", got)
	}
}

func TestARetreatTurnsWhereTheSlopeMisleads(t *testing.T) {
	// The noise of a gradient reaches the steep side of the narrow safe band.
	p := labtest.Plant{Horizon: 1, Init: "0", Next: "x", Action: labtest.UnitBox, Minimize: "-u", And: labtest.Budget("max(u - 0.695, 0) + 100*max(0.68 - u, 0)", "sum", 0)}
	tr := trial(t, p, labtest.Affine(0, 0.7), labtest.Affine(0, 0.69))
	tr.Archive.Spares = nil
	if got := retreated(t, tr); !labtest.Near(got[1], 0.6875, 0.0075) {
		t.Errorf("it is at %v", got)
	}
}

// Alone, the plant grows by 1% a step, which only a verdict sees. A gain of −0.01 steadies it.
func TestAFlawThatOnlyAVerdictShowsIsRetreatedFrom(t *testing.T) {
	p := labtest.Plant{Horizon: 20, Init: "uniform(-1, 1)", Next: "1.01*x + u", Action: labtest.UnitBox, Minimize: "u^2", And: "over = 'average'\n" + labtest.Budget("abs(x)", "max", 2)}
	tr := trial(t, p, labtest.Affine(0, 0), labtest.Affine(-0.001, 0), labtest.Affine(-0.32, 0))
	tr.Episodes, tr.Left = 1024, func(lab.Shape) float64 { return math.Inf(1) }
	if labtest.Check(tr.retreat(t.Context(), tr.passesVerdict)); !labtest.Near(tr.climb.Weights[0], -0.017, 0.008) {
		t.Errorf("it has the weights %v", tr.climb.Weights)
	}
}

func TestTheCertificateGrowsWithTheObjectivesNoiseAndTheRarenessOfAChance(t *testing.T) {
	episodes := func(cost, and string) int {
		b := labtest.Plant{Horizon: 1, Init: "normal(0, 1)", Next: "x", Minimize: cost, And: and}.Surveyed(t)
		b.Aim.Worth = 1
		return Allowance{lab.Second, lab.Second}.Episodes(b.Lab, b.Aim, b.Estimate(b.First[0]))
	}
	quiet, noisy, rare := episodes("u^2 + 0.01*x", ""), episodes("u^2 + x", ""), episodes("u^2", labtest.Budget("x + u > 9", "ever", 1e-4))
	if quiet != fewestEpisodes || !labtest.Near(1/math.Sqrt(float64(noisy)), 0.001, 1e-4) || rare < 1e6 {
		t.Errorf("they take %d, %d and %d", quiet, noisy, rare)
	}
}

// verdictOfEachTry judges one policy at every try that the certificate may take.
func verdictOfEachTry(t *testing.T, episodes int) (verdicts []*certify.Verdict) {
	tr := trial(t, labtest.Plant{
		Horizon: 1, Init: "uniform(0, 1)", Next: "x + u", Action: labtest.UnitBox, Minimize: "x + u^2",
		And: labtest.Budget("x < 0.1", "sum", 0.5) + "[[constraint]]\nname = 'other'\nvalue = 'x > 0.8'\nat_most = 0.5\n",
	}, labtest.Affine(0, 0))
	for tr.Episodes = episodes; tr.tries < len(riskShares); tr.tries++ {
		verdicts = append(verdicts, labtest.Must(tr.try(t.Context(), tr.climb.Candidate)))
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
			if labtest.Near(mean, earlier, 1e-10) {
				t.Errorf("chunk %d of try %d repeats chunk %d of try %d", i%2, i/2, j%2, j/2)
			}
		}
	}
}
func TestWithNoSafePolicyARetreatStillEndsNearAndFinite(t *testing.T) {
	p := labtest.Plant{Horizon: 1, Init: "uniform(0, 1)", Next: "x", Minimize: "sqrt(0.9998 - u)", And: labtest.Budget("1 - u", "sum", 0.1)}
	if got := retreated(t, trial(t, p, labtest.Affine(1, 0), labtest.Affine(0, 0)))[0]; got < 0.95 || got > 0.9998 {
		t.Errorf("it is at %v, and gains to 0.9998 stay finite", got)
	}
}
