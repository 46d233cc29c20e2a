package certify

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

func worstOfNormal(share float64) float64 {
	return distuv.UnitNormal.Prob(distuv.UnitNormal.Quantile(share)) / share
}

// greatestShare is the mean of the greatest of some values, as a user would work it out.
func greatestShare(values []float64, share float64) (mean float64) {
	within := share * float64(len(values))
	for i, value := range slices.Backward(slices.Sorted(slices.Values(values))) {
		mean += value * min(max(within-float64(len(values)-1-i), 0), 1) / within
	}
	return mean
}

// losses gives the loss that a share p of the episodes pass, and the mean of the greatest share.
type losses struct {
	passed func(p float64) float64
	worst  float64
}

func lossesOf(share float64) map[string]losses {
	pareto := func(shape float64) losses {
		return losses{func(p float64) float64 { return math.Pow(p, -shape) }, math.Pow(share, -shape) / (1 - shape)}
	}
	atoms := func(first, second, size float64) losses { // their chances are multiples of the share
		return losses{func(p float64) float64 {
			return max(math.Ceil(first*share-p), 0) + size*max(math.Ceil(second*share-p), 0)
		}, min(first, 1) + size*second}
	}
	z := distuv.UnitNormal.Quantile
	return map[string]losses{
		"normal":         {func(p float64) float64 { return -z(p) }, worstOfNormal(share)},
		"uniform":        {func(p float64) float64 { return 1 - p }, 1 - share/2},
		"exponential":    {func(p float64) float64 { return -math.Log(p) }, 1 - math.Log(share)},
		"lognormal":      {func(p float64) float64 { return math.Exp(-z(p)) }, math.Exp(0.5) * distuv.UnitNormal.CDF(1+z(share)) / share},
		"pareto 0.3":     pareto(0.3),
		"pareto 0.7":     pareto(0.7),
		"within an atom": atoms(1.8, 0.3, 1),
		"past its edge":  atoms(0.9, 0, 0),
		"on its edge":    atoms(1, 0.3, 0.1),
		"rare and big": {func(p float64) float64 {
			return 1 - p + 10*max(math.Ceil(0.25*share-p), 0)
		}, 1 - share/2 + 2.5},
	}
}

// missesOf counts the samples whose interval lies wholly on the good side of the truth, and on the bad. A bound just
// past the truth would make the first wrongly feasible, and one just short of it the second wrongly violated.
func missesOf(r *rand.Rand, l losses, signal model.Signal, size, trials int) (feasible, violated, tight int) {
	values := make([]float64, size)
	for range trials {
		for i := range values {
			values[i] = -signal.Sign * l.passed(1-r.Float64())
		}
		var plain sample
		w := worstShare{signal, newRanking(signal.Worst)}
		plain.add(values)
		w.add(values)
		e := w.estimate(&plain, anything, Risk)
		signal.Bound = -signal.Sign * (l.worst - 1e-9)
		if statusOf(signal, e.Low, e.High, 0) == Feasible {
			feasible++
		}
		signal.Bound = -signal.Sign * (l.worst + 1e-9)
		if statusOf(signal, e.Low, e.High, 0) == Violated {
			violated++
		}
		if e.High-e.Low <= 12*e.StdErr {
			tight++
		}
	}
	return feasible, violated, tight
}

func wantCoverage(t *testing.T, share float64, within, trials int) {
	t.Helper()
	for name, l := range lossesOf(share) {
		signal := model.Signal{Sign: float64(len(name)%2*2 - 1), Worst: share}
		feasible, violated, tight := missesOf(rand.New(rand.NewPCG(1, 1)), l, signal, int(float64(within)/share), trials)
		t.Logf("%-14s %5d in %-5g: of %d, %d wrongly feasible, %d wrongly violated, %d tight", name, within, share, trials, feasible, violated, tight)
		expected := float64(trials) * Risk
		if float64(max(feasible, violated)) > expected+3*math.Sqrt(expected) || within >= 200 && slices.Contains([]string{"normal", "uniform", "exponential"}, name) && 2*tight < trials {
			t.Errorf("%s, with %d in a share of %g, misses too often or is too wide", name, within, share)
		}
	}
}

func TestBothEndsCoverAWorstShare(t *testing.T) {
	wantCoverage(t, 0.5, 200, 200)
	wantCoverage(t, 0.1, fewestWorst, 600)
}

func TestBothEndsCoverWorstSharesOfAnySize(t *testing.T) {
	testtool.Long(t)
	for _, c := range []struct {
		share          float64
		within, trials int
	}{{0.5, fewestRanked / 2, 5000}, {0.5, 1000, 2000}, {0.05, 20, 5000}, {0.05, 70, 2000}, {0.05, 300, 1000}, {0.001, 20, 500}} {
		wantCoverage(t, c.share, c.within, c.trials)
	}
}

func TestARankingForgetsOnlyWhatCannotMatter(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for name, draw := range map[string]func() float64{"smooth": r.ExpFloat64, "whole": func() float64 { return math.Floor(400 * r.ExpFloat64()) }} {
		values := make([]float64, 200_000)
		for i := range values {
			values[i] = draw()
		}
		for _, share := range []float64{0.001, 0.5} {
			signal := model.Signal{Sign: -1, Worst: share}
			whole, parts, most := worstShare{signal, newRanking(share)}, worstShare{signal, newRanking(share)}, 0
			whole.add(values)
			for part := range slices.Chunk(values, 1000) {
				parts.add(part)
				most = max(most, len(parts.losses.clumps))
			}
			plain := sampleOf(100, draw)
			got, want := parts.estimate(plain, anything, Risk), whole.estimate(plain, anything, Risk)
			if math.Abs(got.Mean/greatestShare(values, share)-1)+math.Abs(got.High/want.High-1)+math.Abs(got.Low/want.Low-1) > 1e-10 || most > len(values)/10 {
				t.Errorf("%s, %g: it kept %d and gives %+v, want %+v", name, share, most, got, want)
			}
		}
	}
}

const twoDraws = "noise = [{name = 'w', draw = 'normal(0, 1)'}, {name = 'z', draw = 'uniform(0, 1)'}]\nstate = [{name = 'x', init = 0, next = 'x'}]\n"

func TestAWorstShareIsThatOfTheEpisodesShown(t *testing.T) {
	spec := walk(4, "w", "worst = 0.001\nat_least = -7.2")
	var values []float64
	v := must(Trial{Backend: cpu(t), Spec: spec, Law: affine(spec, 0, 0, 0), Stream: philox.Stream{Seed: 1}, Watch: func(rows []float64) error {
		for row := range slices.Chunk(rows, 3) {
			values = append(values, -row[1])
		}
		return nil
	}}.Judge(t.Context(), Risk))
	e := v.Signals[1]
	if v.Status != Feasible || v.Episodes != 320_000 || math.Abs(e.Mean+greatestShare(values, 0.001)) > 1e-9 || math.Abs(e.Mean+2*worstOfNormal(0.001)) > 4*e.StdErr {
		t.Errorf("got %+v", v)
	}
}

func TestVerdictsOnWorstShares(t *testing.T) {
	for name, c := range map[string]struct {
		budget string
		status Status
		doubt  Doubt
		note   string
		want   float64
	}{
		"inside":               {"value = 'w', worst = 0.1, at_most = 1.9", Feasible, "", "", worstOfNormal(0.1)},
		"outside":              {"value = 'w', worst = 0.1, at_least = -1.6", Violated, "", "", -worstOfNormal(0.1)},
		"too few":              {"value = 'w', worst = 0.001, at_most = 100", Borderline, TooFewEpisodes, "at least 20000 episodes", worstOfNormal(0.001)},
		"under one":            {"value = 'w', worst = 0.0001, at_most = 100", Borderline, TooFewEpisodes, "worst 0.01%", worstOfNormal(0.0001)},
		"few, and far outside": {"value = 'w', worst = 0.0001, at_most = 2", Violated, "", "", worstOfNormal(0.0001)},
		"few, and clipped":     {"value = 'z', worst = 0.0001, at_most = 1", Feasible, "", "", 1},
		"0 or 1":               {"value = 'z < 0.02', worst = 0.1, at_most = 0.3", Feasible, "", "", 0.2},
		"1 or 0":               {"value = '3*(z > 0.02)', worst = 0.1, at_least = 2.7", Violated, "", "", 2.4},
		"always 1":             {"value = 'z < 0.5', worst = 0.1, at_most = 0.99", Violated, "", "", 1},
		"seldom 1":             {"value = 'z < 1e-9', worst = 0.1, at_most = 0.001", Borderline, TooFewEpisodes, "46050 episodes", 0},
		"a constant":           {"value = 'max(w - 100, 2)', worst = 0.1, at_most = 2.5", Feasible, "", "chance of a worse value than 2", 2},
		"never":                {"value = 'max(w - 100, 0)', worst = 0.1, at_most = 0", Feasible, "", "under 0.00058", 0},
		"a heavy tail":         {"value = 'z^-1.2', worst = 0.2, at_most = 1e6", Borderline, HeavyTail, "too heavy", math.NaN()},
		"a heavy good side":    {"value = 'z^-1.2', worst = 0.2, at_least = 1", Feasible, "", "", (math.Pow(0.8, -0.2) - 1) / 0.2 / 0.2},
		"a rare loss":          {"value = 'w + 1e7*(z < 1e-8)', worst = 0.05, at_most = 3", Violated, "", "includes +2", worstOfNormal(0.05) + 2},
		"a rare gain":          {"value = 'w - 1e9*(z < 1e-8)', worst = 0.05, at_most = 3", Borderline, "", "", worstOfNormal(0.05)},
		"an unseen jump":       {"value = 'w + 100*(abs(z - 0.3) < 1e-7)', worst = 0.05, at_most = 2.6", Borderline, "", "can change it by 100", worstOfNormal(0.05)},
	} {
		t.Run(name, func(t *testing.T) {
			v := idle(t, 8000, once+"horizon = 1\n"+twoDraws, c.budget)
			if wantVerdict(t, v, c.status, c.doubt, c.note); v.Signals[1].Chance || math.Abs(v.Signals[1].Mean-c.want) > 4*v.Signals[1].StdErr {
				t.Errorf("got %+v, want %v", v.Signals[1], c.want)
			}
		})
	}
	if Chances(walk(1, "z < u", "worst = 0.5\nat_most = 0.5"))[1] {
		t.Error("a worst share is no chance")
	}
}

func TestAWorstShareOfNoNoiseOrOfNaN(t *testing.T) {
	const budget = "value = '%s', worst = 0.01, at_most = 2"
	v := idle(t, 0, once+"horizon = 1\nstate = [{name = 'x', init = 2, next = 'x'}]", fmt.Sprintf(budget, "x"))
	if e := v.Signals[1]; v.Status != Feasible || v.Episodes != 1 || e.Low != 2 || e.High != 2 {
		t.Errorf("got %+v", v)
	}
	for _, value := range []string{"log(w + 3)", "log(-z)", "-1/(z > 0.01)"} {
		wantVerdict(t, idle(t, 4000, once+"horizon = 1\n"+twoDraws, fmt.Sprintf(budget, value)), Violated, "", "NaN or infinite")
	}
}

func TestAnObjectiveWithTooSmallAShareSaysSo(t *testing.T) {
	v := idle(t, 1000, "objective = {maximize = 'w', worst = 0.001}\nhorizon = 1\n"+twoDraws, "value = 'w', at_most = 1")
	if wantVerdict(t, v, Feasible, "", "the objective's worst 0.1%"); !math.IsInf(v.Signals[0].Low, -1) || v.Signals[0].High > -1 {
		t.Errorf("got %+v", v.Signals[0])
	}
}

func TestTheWorstShareOfATableInAnyOrder(t *testing.T) {
	r, spec := rand.New(rand.NewPCG(4, 4)), walk(1, "w", "worst = 0.05\nat_most = 2.5")
	values := make([]float64, 70_000)
	for i := range values {
		values[i] = r.NormFloat64()
	}
	judge := func(values []float64) *Verdict {
		var rows [][]float64
		for _, value := range values {
			rows = append(rows, []float64{0, value})
		}
		return must(Trials(spec, rows, Risk))
	}
	if v := judge(values[:100]); len(v.Notes) != 1 || v.Signals[1].Doubt != TooFewEpisodes {
		t.Errorf("got %+v", v)
	}
	slices.Sort(values)
	if v := judge(values); v.Status != Feasible || math.Abs(v.Signals[1].Mean-greatestShare(values, 0.05)) > 1e-10 {
		t.Errorf("got %+v", v)
	}
}

func TestAWorstSharesMarginPassesAsOftenAsItsLeewaySays(t *testing.T) {
	const episodes, trials = 2000, 200
	r, spec := rand.New(rand.NewPCG(2, 2)), walk(1, "w", "worst = 0.1\nat_least = 0")
	judge := func(size int, worst float64) *Verdict {
		tally, rows := newTally(spec), make([]float64, 3*size)
		for i := range size {
			rows[3*i+1] = worst + worstOfNormal(0.1) + r.NormFloat64()
		}
		tally.add(rows)
		return tally.verdict(Risk)
	}
	margin, passed := judge(episodes, 0).Margin(spec, 1, episodes, Risk, 1), 0
	for range trials {
		if judge(episodes, margin).Status == Feasible {
			passed++
		}
	}
	if passed < 0.75*trials || passed > 0.95*trials { // one standard error is 84%
		t.Errorf("a margin of %g passed %d of %d times", margin, passed, trials)
	}
	if few := judge(100, 0); !(few.Margin(spec, 1, episodes, Risk, 1) < 2*margin) || !math.IsInf(few.Margin(spec, 1, 100, Risk, 1), 1) {
		t.Error("a small pilot should give a margin for a large sample, and none for a small one")
	}
}

// Each plant's mean lasts, and so does the worst share of its episodes' means over several stretches.
func TestAWorstShareMustLastInEachStretch(t *testing.T) {
	const plant = forEver + "horizon = 1\nnoise = [{name = 'w', draw = 'normal(0, 1)'}]\nstate = [{name = 'age', init = 1, next = 'age + 1'}]\n"
	for name, c := range map[string]struct {
		spread, note string
	}{
		"steady":           {"1", ""},
		"calmer":           {"1/age", ""},
		"wider from 2 on":  {"(age > 1 and age < 9 ? 1.3 : 1)", "stretches 2 to 8"},
		"wider in 5":       {"(age == 5 ? 1.6 : 1)", "stretch 5 "},
		"wider from 37 on": {"(age > 36 ? 2 : 1)", "stretches 37 to 260"},
		"wider around 100": {"(age > 68 and age < 101 ? 2 : 1)", "stretch 100 "},
	} {
		for _, bound := range []string{"at_most = 2", "at_least = -2"} {
			t.Run(name, func(t *testing.T) {
				v := idle(t, 8000, plant, fmt.Sprintf("value = 'w*%s', over = 'average', worst = 0.1, %s", c.spread, bound))
				if c.note != "" {
					wantVerdict(t, v, Borderline, Horizon, c.note)
				} else if wantVerdict(t, v, Feasible, "", ""); c.spread == "1" && math.Abs(math.Abs(v.Later[1].Mean)-worstOfNormal(0.1)) > 4*v.Later[1].StdErr {
					t.Errorf("later it is %+v", v.Later[1])
				}
			})
		}
	}
}

// Of a plant whose stretches are all alike, the later interval covers the first stretch's truth.
func TestTheLaterIntervalCoversAWorstShare(t *testing.T) {
	const trials, risk = 200, 0.05
	r, spec := rand.New(rand.NewPCG(5, 5)), walk(1, "w", "over = 'average'\nworst = 0.1\nat_most = 9")
	spec.RunsOn = true
	h, proving, missed := &hearing{Trial: Trial{Spec: spec}}, reaches[len(reaches)-1], map[bool]float64{}
	for range trials {
		whole, groups := h.tallyOfCounted(proving.whole()), make([]*tally, rollout.Groups)
		for g := range groups {
			groups[g] = h.tallyOver(proving.groups(g, g))
		}
		for _, lanes := range []int{200, 400} {
			rows := make([]float64, lanes*(rollout.Groups+1))
			for i := range rows {
				if i%(rollout.Groups+1) < rollout.Groups {
					rows[i] = r.NormFloat64()
				}
			}
			h.addGroups(rows, whole, groups)
		}
		found, _ := h.weigh(proving, whole, groups, risk)
		if e := found[1]; e.High < worstOfNormal(0.1) || e.Low > worstOfNormal(0.1) {
			missed[e.High < worstOfNormal(0.1)]++
		} else if e.High-e.Low > 0.3 { // one stretch alone gives twice that
			t.Fatalf("it is too wide: %+v", e)
		}
	}
	if expected := trials * risk; max(missed[true], missed[false]) > expected+3*math.Sqrt(expected) {
		t.Errorf("of %d, %v were too low and %v too high", trials, missed[true], missed[false])
	}
}

// Rounding carries the action over a threshold, which widens the value and leaves its mean as it is.
func TestRoundingThatMovesOnlyTheWorstShareIsDoubted(t *testing.T) {
	spec := walk(1, "w*(1 + (u >= 0.5))", "worst = 0.01\nat_most = 4")
	wantVerdict(t, judge(t, spec, 8000, 0, 0, 0.5-1e-9), Borderline, Rounding, "float32")
	wantVerdict(t, judge(t, spec, 8000, 0, 0, 0.499), Feasible, "", "")
}

// One Runge-Kutta step damps this spring, and so narrows x about its mean of 0.
func TestSteppingsAreComparedByTheirWorstShares(t *testing.T) {
	own := model.Of(must(envs.Parse("p.toml", []byte(once+`discount = 1
horizon = 2
dt = 1
action = [{name = 'u'}]
state = [{name = 'x', init = 'normal(0, 1)', rate = '2.4*v'}, {name = 'v', init = 'normal(0, 1)', rate = 'u - 2.4*x'}]
constraint = [{name = 'c', value = 'x', over = 'final', worst = 0.1, at_most = 5}]`), nil)))
	trial := Trial{Backend: cpu(t), Spec: judge(t, own, 300, 0, 0, 0).Spec, Law: affine(own, 0, 0, 0), Episodes: 2000}
	against, _, err := trial.Against(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	const turn = 2.4 * 2.4
	const cosine, sine = 1 - turn/2 + turn*turn/24, 2.4 * (1 - turn/6) // as one step has them
	const kept = cosine*cosine + sine*sine
	c := must(against(own))
	if stdErr := math.Sqrt(c.Values[1].Variance() / 2000); math.Abs(c.Values[1].Mean-worstOfNormal(0.1)) > 4*stdErr || math.Abs(c.Shift(1)-(1-kept)*worstOfNormal(0.1)) > 4*stdErr {
		t.Errorf("got %+v", c)
	}
}

func TestRemarksHeedWorstSharesAndChoices(t *testing.T) {
	for _, c := range []struct{ action, value, share, want string }{
		{"min = 0", "u*(w + 0.8)", "", "without limit"},
		{"min = 0", "u*(w + 0.8)", ", worst = 0.05", ""},
		{"min = 0, max = 1", "1", "", "sits at its bound"},
		{"values = [0, 1]", "1", "", ""},
		{"min = 0, max = 1, integer = true", "1", "", ""},
		{"min = 0, max = 1, per = 'episode'", "1", "", ""},
	} {
		spec := model.Of(must(envs.Parse("p.toml", fmt.Appendf(nil, "discount = 1\nhorizon = 1\nobjective.maximize = 'u'\n%saction = [{name = 'u', %s}]\nconstraint = [{name = 'c', value = %q, at_least = 0%s}]",
			twoDraws, c.action, c.value, c.share), nil)))
		weights := make([]float64, spec.SeenSize()+1)
		weights[len(weights)-1] = 2
		notes, _, err := Remarks(t.Context(), cpu(t), spec, affine(spec, weights...), 0)
		if got := strings.Join(notes, " "); err != nil || !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
