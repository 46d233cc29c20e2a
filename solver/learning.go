package solver

import (
	"context"
	"errors"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/policy"
)

// Collector is a Simulator that adds noise of a size to each action, and also gives a log of its episodes.
type Collector func(ctx context.Context, p *policy.Policy, episodes int, seed int32, explore float64) (values [][]float64, log []byte, err error)

// Batch is what one call of a Collector gave. Real steps are scarce, so it is worth keeping.
type Batch struct {
	Policy  *policy.Policy
	Explore float64
	// Values has each episode's, as a Simulator gives them.
	Values [][]float64
	Log    Log
}

// Learning trains on a plant whose problem has a [fit] table. In rounds it collects a log, fits the model to all the logs so
// far, and trains on that. It then certifies, on episodes that no round saw, the best policy that really held the budgets.
type Learning struct {
	Simulator Simulator
	Collector Collector
	// Steps bounds those of the logs, and Episodes those that choose and certify the policy. 0 takes a default.
	Steps, Episodes int
	// Past holds the batches of an earlier sitting, in order, which it goes on from.
	Past []Batch

	// Each of these may be nil. Collected is told of each new batch before anything else is done with it,
	// Fitted of each fitted problem file, and Trained of each round's policy, with its values on the model.
	Collected func(Batch) error
	Fitted    func(text []byte) error
	Trained   func(*policy.Policy, Iterate) error
	Progress  func(text string)
}

// Run learns, with settings for the method auto.
func (l Learning) Run(_ context.Context, _ *envs.Problem, _ backend.Backend, _ Settings) (*Result, error) {
	return nil, errors.ErrUnsupported
}
