//go:build gpu

package executor

import (
	"context"
	"sync"
	"time"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/batch"
	"github.com/dpgpd/dpgpd/backend/cuda/internal/driver"
)

// module is a source on its way to the card. Its other fields are set before ready is closed.
type module struct {
	ready     chan struct{}
	functions map[string]driver.Function
	err       error
}

// load compiles in the background. Printing a large program is slow too, so it happens there as well.
// Once the module is on the card, prepare runs on a thread of the card, unless it is nil.
func (b *Backend) load(write func() string, names []string, prepare func(*driver.Context, *module) error) *module {
	m := &module{ready: make(chan struct{})}
	go func() {
		select {
		case b.compiling <- struct{}{}:
		case <-b.worker.closing:
			return
		}
		defer close(m.ready)
		b.loading.count(1)
		defer b.loading.count(-1)
		source := write()
		image, err := b.compiler.Cached(source)
		<-b.compiling
		if m.err = err; err != nil {
			return
		}
		m.err = b.worker.do(context.Background(), func(*driver.Stream) (err error) {
			card := b.worker.card
			if m.functions, err = card.Load(image, source, names...); err != nil || prepare == nil {
				return err
			}
			return prepare(card, m)
		})
	}()
	return m
}

// stopwatch runs while any of some jobs does.
type stopwatch struct {
	mu      sync.Mutex
	jobs    int
	since   time.Time
	elapsed time.Duration
}

// count notes jobs that begin or end, and returns the time so far.
func (s *stopwatch) count(jobs int) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.jobs > 0 {
		s.elapsed += now.Sub(s.since)
	}
	s.jobs, s.since = s.jobs+jobs, now
	return s.elapsed
}

func (m *module) failed() bool {
	select {
	case <-m.ready:
		return m.err != nil
	default:
		return false
	}
}

func (m *module) launch(stream *driver.Stream, launches ...batch.Launch) error {
	for _, l := range launches {
		if err := stream.Launch(m.functions[l.Kernel], l.Blocks, l.Threads, l.SharedBytes, l.Arguments...); err != nil {
			return err
		}
	}
	return nil
}
