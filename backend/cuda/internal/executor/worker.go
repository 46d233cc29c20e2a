//go:build gpu

package executor

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/driver"
)

// worker is the thread that owns the card's context. It serves its callers in turn.
type worker struct {
	inbox   chan func(*driver.Context)
	closing chan struct{}
	stop    func() error
}

func startWorker(card *driver.Card) (*worker, error) {
	w := &worker{inbox: make(chan func(*driver.Context)), closing: make(chan struct{})}
	outcome := make(chan error)
	w.stop = sync.OnceValue(func() error {
		close(w.closing)
		return <-outcome
	})
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with its context
		attached, err := card.Attach()
		if outcome <- err; err == nil {
			w.serve(attached)
			outcome <- attached.Close()
		}
	}()
	return w, <-outcome
}

func (w *worker) serve(card *driver.Context) {
	for {
		select {
		case work := <-w.inbox:
			work(card)
		case <-w.closing:
			return
		}
	}
}

// refuse returns the reason, if any, not to start work.
func (w *worker) refuse(ctx context.Context) error {
	select {
	case <-w.closing:
		return errClosed
	default:
		return ctx.Err()
	}
}

// do runs work on the card's thread. If the caller is cancelled, the work may outlive the call.
func (w *worker) do(ctx context.Context, work func(*driver.Context) error) error {
	done := make(chan error, 1)
	select {
	case w.inbox <- func(card *driver.Context) { done <- work(card) }:
	case <-w.closing:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	failure, err := await(ctx, w, done)
	return cmp.Or(err, failure)
}

func await[T any](ctx context.Context, w *worker, reply <-chan T) (value T, err error) {
	select {
	case value = <-reply:
		return value, nil
	case <-w.closing:
		return value, errClosed
	case <-ctx.Done():
		return value, ctx.Err()
	}
}
