package reproduce

import (
	"math"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/solver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSeedsSideBySideEqualSeedsAlone(t *testing.T) {
	problem, on := must(envs.BuiltIn("burgers")), must(backend.Open("cpu", backend.Options{}))
	defer on.Close()
	settings := solver.Settings{Method: "sampled", Iterations: 6, Rollouts: 64, Episodes: 64}
	trainings := must(trainSeeds(t.Context(), problem, on, settings, 2, &counter{watch: func(int, string) {}}))
	var alone [2]float64
	for seed := range alone {
		settings.Seed = new(uint64(seed))
		alone[seed] = float64(must(solver.Train(t.Context(), problem, on, settings)).Objective.Mean)
	}
	got := newRow(entry{}, trainings).Objective
	if sd := math.Abs(alone[0]-alone[1]) / math.Sqrt2; sd == 0 || math.Abs(got.Mean-(alone[0]+alone[1])/2) > 1e-12 || math.Abs(got.SD-sd) > 1e-12 {
		t.Errorf("side by side %+v, alone %v", got, alone)
	}
	if c := newCurve(entry{}, trainings); len(c.iterations) != 6 || c.iterations[5] != 6 || c.series[0][5].SD == 0 {
		t.Errorf("got the curve %+v", c)
	}
}

func TestAFailedSeedIsNamedAndLeftOut(t *testing.T) {
	on := must(backend.Open("cpu", backend.Options{}))
	defer on.Close()
	settings := solver.Settings{Method: "pgdual", Eta: 1e3, Iterations: 20, Rollouts: 64}
	trainings, err := trainSeeds(t.Context(), must(envs.BuiltIn("burgers")), on, settings, 2, &counter{watch: func(int, string) {}})
	if len(trainings) != 0 || err == nil || !strings.Contains(err.Error(), "seed 1: iteration") {
		t.Errorf("got %d trainings and %v", len(trainings), err)
	}
}

func TestThePapersSettingsReachItsValues(t *testing.T) {
	testtool.Long(t)
	on := must(backend.Open("cpu", backend.Options{}))
	defer on.Close()
	// These are independent runs of the same method; the paper's own are read off its figures.
	sampled := map[string]struct{ want, share float64 }{"nav-abs": {-7232, 0.01}, "nav-zone": {-59700, 0.02}, "burgers": {-22.7, 0.05}}
	for _, row := range must(must(New(t.TempDir(), 1, false)).Run(t.Context(), on, func(int, string) {})) {
		want, share := row.Paper, 0.08
		if row.Method == "sampled" {
			want, share = sampled[row.Problem].want, sampled[row.Problem].share
		}
		if math.Abs(row.Objective.Mean/want-1) > share {
			t.Errorf("%s on %s ended at %v, want %v", row.Label, row.Problem, row.Objective, want)
		}
		if row.Method == "sampled" && row.Problem != "nav-zone" && math.Abs(row.Constraint.Mean/row.Bound-1) > 0.1 {
			t.Errorf("%s on %s ended with the constraint at %v, want %v", row.Label, row.Problem, row.Constraint, row.Bound)
		}
	}
}
