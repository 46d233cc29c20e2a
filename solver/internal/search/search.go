// Package search is the contract between the ways of searching and the race that shares effort among them.
package search

import (
	"context"

	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
)

// Searcher is one way to look for a better policy. It is a pointer to a struct that is registered with gob, and whose
// exported fields are all of its state, since it is stored and loaded between any two calls.
type Searcher interface {
	// Advance works until a further step would take the lab's Effort past a limit. It reports whether it has no use for more.
	Advance(ctx context.Context, l *lab.Lab, aim goal.Aim, limit float64) (done bool, err error)
	// Best is the policy to judge it by. The caller estimates it.
	Best() lab.Candidate
}
