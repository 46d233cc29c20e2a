package auto

import (
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

// With a mean effort of 1/4, the best leaves half of x, whatever the search's own margin.
func TestATrainingFindsTheBestPossibleWithinTheUsersBounds(t *testing.T) {
	ending := labtest.Halfway
	ending.Minimize += " + 0*t"
	for name, c := range map[string]struct {
		plant    labtest.Plant
		features string
		assumes  []string
	}{"that ends": {ending, "", nil}, "of a stated kind": {ending, "affine", []string{"kind", "clock"}}, "that runs on": {labtest.Halfway, "", []string{"end"}}} {
		a := open(t, c.plant, Config{Features: c.features, MaxSteps: 4e8})
		searched(t, a)
		if best := labtest.Must(a.Finish(t.Context())).BestPossible; best == nil || !labtest.Near(best.Value, 0.25, best.Error) || best.Error > 0.0025 || best.Reachable != (c.assumes == nil) || !slices.Equal(best.Assumes, c.assumes) {
			t.Errorf("a task %s: got %+v", name, best)
		}
	}
}

func TestABestThatTakesACoinTossIsNotCalledReachable(t *testing.T) {
	a := open(t, labtest.Plant{Horizon: 1, Init: "0", Next: "x", Noisy: true, Action: "values = [0, 1]", Minimize: "2 - u + 0.1*w", And: labtest.Budget("u", "sum", 0.5)}, Config{MaxSteps: 4e8})
	searched(t, a)
	if best := labtest.Must(a.Finish(t.Context())).BestPossible; best == nil || !labtest.Near(best.Value, 1.5, best.Error) || best.Reachable || !slices.Contains(best.Assumes, "coin") {
		t.Errorf("got %+v", best)
	}
}
