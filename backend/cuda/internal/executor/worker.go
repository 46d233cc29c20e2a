//go:build gpu

package executor

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/driver"
)

// streams is how many calls are on the card at once. A small call mostly waits, and a second fills the gaps.
const streams = 2

// worker is the threads that drive the card, one for each stream. They serve their callers in turn.
type worker struct {
	card    *driver.Context
	inbox   chan func()
	closing chan struct{}
	stop    func() error

	mu   sync.Mutex
	idle []*driver.Stream // a stack, so that a lone caller fills only one arena
}

func startWorker(card *driver.Card) (*worker, error) {
	w := &worker{inbox: make(chan func()), closing: make(chan struct{})}
	started, closed := make(chan error), make(chan error, 1)
	w.stop = sync.OnceValue(func() error {
		close(w.closing)
		return <-closed
	})
	go func() { closed <- w.own(card, started) }()
	if err := <-started; err != nil {
		return nil, errors.Join(err, w.stop())
	}
	return w, nil
}

// own is the first thread, which takes the card, and releases it after the others have ended.
func (w *worker) own(card *driver.Card, started chan<- error) (err error) {
	runtime.LockOSThread() // never unlocked, so the thread ends with its context
	if w.card, err = card.Attach(); err != nil {
		started <- err
		return nil
	}
	for i := 0; i < streams && err == nil; i++ {
		var stream *driver.Stream
		stream, err = w.card.NewStream()
		w.idle = append(w.idle, stream)
	}
	var others sync.WaitGroup
	for i := 1; i < streams && err == nil; i++ {
		entered := make(chan error)
		others.Go(func() {
			runtime.LockOSThread()
			entered <- w.card.Enter()
			w.serve()
		})
		err = <-entered
	}
	started <- err
	w.serve()
	others.Wait()
	return w.card.Close()
}

func (w *worker) serve() {
	for {
		select {
		case work := <-w.inbox:
			work()
		case <-w.closing:
			return
		}
	}
}

func (w *worker) withStream(work func(*driver.Stream) error) error {
	w.mu.Lock()
	stream := w.idle[len(w.idle)-1]
	w.idle = w.idle[:len(w.idle)-1]
	w.mu.Unlock()
	err := work(stream)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idle = append(w.idle, stream)
	return err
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

// do runs work on a thread of the card. If the caller is cancelled, the work may outlive the call.
func (w *worker) do(ctx context.Context, work func(*driver.Stream) error) error {
	done := make(chan error, 1)
	select {
	case w.inbox <- func() { done <- w.withStream(work) }:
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
