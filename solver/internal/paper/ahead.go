package paper

import (
	"context"
	"slices"
	"sync"
)

// A policy's values and its critic need nothing of each other, so on a GPU they run together: the
// critic runs an iteration early. No checkpoint holds its result, and no bit depends on it.

// earlyCritic is the critic's work for the iterate that it left as after.
type earlyCritic struct {
	q     estimate
	after iterate // its Steps are the critic's alone
}

func (e *earlyCritic) serves(it *iterate) bool {
	return e != nil && e.after.Iterations == it.Iterations && slices.Equal(e.after.K, it.K) && slices.Equal(e.after.Lambda, it.Lambda)
}

// evaluateAndLookAhead drops an early critic's error, which the next iteration meets in its turn.
func (l *loop) evaluateAndLookAhead(ctx context.Context, it *iterate) error {
	if l.looksAhead && it.Iterations < l.Iterations {
		early := &earlyCritic{after: *it}
		early.after.Steps = 0
		var critic sync.WaitGroup
		defer critic.Wait()
		critic.Go(func() {
			var err error
			if early.q, err = l.critic(ctx, &early.after); err == nil {
				l.early = early
			}
		})
	}
	return l.evaluate(ctx, it)
}

// criticize takes the early critic's work, if there is any for this iterate.
func (l *loop) criticize(ctx context.Context, it *iterate) (estimate, error) {
	if !l.early.serves(it) {
		return l.critic(ctx, it)
	}
	it.SGD, it.Steps = l.early.after.SGD, it.Steps+l.early.after.Steps
	return l.early.q, nil
}

// dropEarly counts the steps of an early critic that a time limit has left unused.
func (l *loop) dropEarly(it *iterate) {
	if l.early.serves(it) {
		it.Steps += l.early.after.Steps
	}
	l.early = nil
}
