package faults_test

import (
	"fmt"
	"testing"

	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/solver"
)

func feasibleWithin(low, high solver.Number) func(*solver.Result) bool {
	return func(r *solver.Result) bool {
		return r.Status == solver.Feasible && r.Objective.Mean >= low && r.Objective.Mean <= high
	}
}

// traps are problems on which a search can lose what it had. Those with brief steps are in the quick test.
var traps = []struct {
	file  string
	brief int64
	right func(*solver.Result) bool
}{
	{"slack-band", 0, feasibleWithin(0, 0.0063)},
	{"least-time", 0, feasibleWithin(0, 33)},
	{"floor", 1e8, feasibleWithin(0, 3.8)},
	{"log-utility", 1e8, feasibleWithin(24.25, 24.2676)},
	// No stable affine policy keeps the bound of 10, and those that come near it run away in rare episodes.
	{"dead-zone", 1e8, func(r *solver.Result) bool { return r.Status != solver.Feasible && r.Diverged == 0 }},
	{"lost-optimum", 1e8, feasibleWithin(0, 0.01)},
	{"lot-size", 0, feasibleWithin(131, 134.1)},
	{"starts-empty", 1e9, feasibleWithin(-4.0001, -3.96)},
}

func TestTheSearchAvoidsEachTrap(t *testing.T) {
	for _, trap := range traps {
		if trap.brief == 0 {
			continue
		}
		if r := train(t, trap.file, "", solver.Settings{MaxSteps: trap.brief}); !trap.right(r) {
			t.Errorf("%s: %+v", trap.file, r)
		}
	}
}

func TestTheSearchAvoidsEachTrapOnFiveSeeds(t *testing.T) {
	testtool.Long(t)
	for _, trap := range traps {
		for seed := range uint64(5) {
			t.Run(fmt.Sprint(trap.file, "/", seed), func(t *testing.T) {
				if r := train(t, trap.file, "", solver.Settings{Seed: &seed}); !trap.right(r) {
					t.Errorf("%+v", r)
				}
			})
		}
	}
}
