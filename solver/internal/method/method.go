// Package method is what the trainer asks of every method.
package method

import (
	"context"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

// The reasons why a method stops.
const (
	Converged      = "converged"
	IterationLimit = "iteration_limit"
	StepLimit      = "step_limit"
	TimeLimit      = "time_limit"
	Circling       = "circling"
	Infeasible     = "infeasible"
)

// Progress is where a method stands. Its numbers are in the user's signs and units.
type Progress struct {
	Iterations int
	Steps      int64 // every simulated step so far
	// Values holds the objective and then each constraint, as last estimated.
	Values []float64
	// Multipliers hold the objective gained per unit of each budget, so none is negative.
	Multipliers []float64
	// Stage names what the method is doing, if it has several.
	Stage string
	// Stop is empty while there is more to do.
	Stop string
}

// Outcome is what a method adds to its last Progress.
type Outcome struct {
	// Verdict is nil if the method leaves it to the trainer to judge its Law.
	Verdict *certify.Verdict
	// Best holds, by a failing constraint's position, the best value reached or reachable.
	Best  map[int]float64
	Notes []string
	// Precision is that of the search, if it may differ from the backend's.
	Precision engine.Precision
	// Searched is the problem with the stepping of the search, if that may differ from its own.
	Searched *model.Spec
	// Kinds lists those that were compared, if any, with the one that won first.
	Kinds []Kind
	// BestPossible is nil where it is not known.
	BestPossible *BestPossible
}

// BestPossible is the best objective of all policies that keep the budgets. It is Reachable unless it Assumes something that the policy is denied.
type BestPossible struct {
	Value, Error float64
	Reachable    bool
	Assumes      []string
}

// Kind is a kind of policy, and how the best of it did on the episodes that all were compared on.
type Kind struct {
	Law         *feedback.Law // the best of the kind
	Objective   float64
	NearBudgets bool
}

// Method is an iterative search for a policy. Making one checks its input and runs no rollout.
type Method interface {
	// Step runs one iteration. One that fails or is cancelled leaves State as it was.
	Step(ctx context.Context) error
	Progress() Progress
	// Law is the last good policy. There is one before the first step too.
	Law() (*feedback.Law, error)
	// State points to a struct that gob can encode, and that holds all that Step changes: a method
	// made from the same input, with this struct overwritten, goes on with the same bits. Stored
	// checkpoints depend on its field names.
	State() any
	// Finish is called after the last step, which a time limit may bring early. It may change Law
	// and Progress; if it fails or is cancelled, it leaves State as it was.
	Finish(ctx context.Context) (Outcome, error)
}
