package auto

import (
	"testing"

	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

// With a mean effort of 1/4, the best leaves half of x, whatever the search's own margin.
func TestATrainingFindsTheBestPossibleWithinTheUsersBounds(t *testing.T) {
	ending := labtest.Halfway
	ending.Minimize += " + 0*t"
	for name, c := range map[string]struct {
		plant     labtest.Plant
		features  string
		reachable bool
	}{"that ends": {ending, "", true}, "of a stated kind": {ending, "affine", false}, "that runs on": {labtest.Halfway, "", false}} {
		a := open(t, c.plant, Config{Features: c.features, MaxSteps: 4e8})
		searched(t, a)
		if best := labtest.Must(a.Finish(t.Context())).BestPossible; best == nil || !labtest.Near(best.Value, 0.25, best.Error) || best.Error > 0.0025 || best.Reachable != c.reachable {
			t.Errorf("a task %s: got %+v", name, best)
		}
	}
}
