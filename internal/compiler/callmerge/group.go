// Package callmerge lets many trainings fill one backend: their calls of equal programs go out as one.
//
// A result's bits depend on its task alone, so a member computes just what it would on its own.
package callmerge

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lift"
)

const (
	// Brief is a patience that is long enough for the small solve between two calls, and short beside a compile or a save.
	Brief = 2 * time.Millisecond
	// Where calls are long, one waits for the last call's time over this: on a GPU, each part of a
	// split call takes about as long as the whole.
	patienceDivisor = 8
)

// Group merges the calls of its members. A program has one merged call running at a time. The
// next goes out when every member waits for a result, or when its patience ends. Members that
// have fallen out of step are let catch up, or their small calls would never merge again.
type Group struct {
	backend  engine.Backend
	patience time.Duration

	mutex  sync.Mutex
	busy   int               // members that have a call still to make
	queues map[string]*queue // by Program.Key, while they have calls waiting or running
	took   time.Duration     // by the merged call that ended last
}

// New returns a group with no members, whose calls wait so long for those that are busy on the host.
// The backend stays the caller's to close.
func New(backend engine.Backend, patience time.Duration) *Group {
	return &Group{backend: backend, patience: patience, queues: map[string]*queue{}}
}

// Join returns the backend of a new member, such as one goroutine's trainer. Closing it leaves
// the group, so that the others stop waiting for this member.
func (g *Group) Join() engine.Backend {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.busy++
	return &member{group: g, called: map[string]bool{}}
}

type member struct {
	group *Group
	calls int // waiting or running
	// A burst lasts until the member has no calls. These are the most at once in this one, and in the last.
	burst, lastBurst int
	left             bool
	called           map[string]bool // by Program.Key
}

func (m *member) Info() engine.Info { return m.group.backend.Info() }

func (m *member) Load(ctx context.Context, p *engine.Program) (engine.Kernel, error) {
	loaded, err := m.group.backend.Load(ctx, p)
	if err != nil {
		return nil, err
	}
	if lifted, ok := loaded.(lift.Kernel); ok { // programs that differ only in their numbers merge too
		lifted.Shared = &kernel{member: m, program: lifted.General, loaded: lifted.Shared}
		return lifted, nil
	}
	return &kernel{member: m, program: p, loaded: loaded}, nil
}

func (m *member) Close() error {
	g := m.group
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if m.isBusy() {
		g.busy--
	}
	m.left = true
	g.dispatch()
	return nil
}

// isBusy also holds between the calls that a member makes side by side. If the first of them set
// every queue off, the last member's second call would miss its launch in each round.
func (m *member) isBusy() bool { return !m.left && m.burst < max(m.lastBurst, 1) }

// addCalls keeps the group's count of busy members. The caller holds the mutex.
func (m *member) addCalls(n int) {
	if m.isBusy() {
		m.group.busy--
	}
	m.calls += n
	if m.burst = max(m.burst, m.calls); m.calls == 0 {
		m.burst, m.lastBurst = 0, m.burst
	}
	if m.isBusy() {
		m.group.busy++
	}
}

type kernel struct {
	member  *member
	program *engine.Program
	loaded  engine.Kernel
}

func (k *kernel) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	if err := k.program.Check(tasks); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// A cancelled caller takes its memory back while the merged call still runs.
	c := &call{member: k.member, tasks: slices.Clone(tasks), answered: make(chan struct{})}
	for i := range c.tasks {
		c.tasks[i].Params = slices.Clone(c.tasks[i].Params)
	}
	g := k.member.group
	q := g.enqueue(k, c)
	select {
	case <-c.answered:
	case <-ctx.Done():
		g.abandon(q, c, ctx.Err())
	}
	return c.results, c.err
}
