package callmerge

import (
	"context"
	"slices"
	"time"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// call is one member's Run.
type call struct {
	member   *member
	tasks    []engine.Task
	results  []engine.Result
	err      error
	answered chan struct{}
}

func (c *call) isAnswered() bool {
	select {
	case <-c.answered:
		return true
	default:
		return false
	}
}

// answer wakes the caller, unless it has been woken. The group's mutex is held.
func (c *call) answer(results []engine.Result, err error) {
	if !c.isAnswered() {
		c.results, c.err = results, err
		c.member.addCalls(-1)
		close(c.answered)
	}
}

// queue holds the calls of one program.
type queue struct {
	kernel           engine.Kernel
	waiting, running []*call
	cancel           context.CancelFunc // of the running calls
	timer            *time.Timer        // ends the patience of the waiting calls
	// The waiting calls hold for stragglers through one other call at most.
	holding, held bool
}

func (q *queue) stopTimer() {
	if q.timer != nil {
		q.timer.Stop()
		q.timer = nil
	}
}

func (g *Group) enqueue(k *kernel, c *call) *queue {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	q := g.queues[k.program.Key]
	if q == nil {
		q = &queue{kernel: k.loaded}
		g.queues[k.program.Key] = q
	}
	q.waiting = append(q.waiting, c)
	c.member.called[k.program.Key] = true
	c.member.addCalls(1)
	g.dispatch()
	return q
}

// abandon answers a cancelled call, and cancels a merged call that nobody waits for any more.
func (g *Group) abandon(q *queue, c *call, err error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	c.answer(nil, err)
	q.waiting = slices.DeleteFunc(q.waiting, (*call).isAnswered)
	if q.running != nil && !slices.ContainsFunc(q.running, func(c *call) bool { return !c.isAnswered() }) {
		q.cancel()
	}
	g.dispatch()
}

// dispatch moves every queue on after a change. The mutex is held.
func (g *Group) dispatch() {
	for key, q := range g.queues {
		switch {
		case q.running != nil:
		case len(q.waiting) == 0:
			q.stopTimer()
			delete(g.queues, key)
		case g.busy == 0 && !q.held && g.hasStragglers(key):
			q.stopTimer()
			q.holding = true
		case g.busy == 0 && !g.preparesForDescents(q):
			g.start(q)
		case q.timer == nil:
			g.startLater(q)
		}
	}
}

// preparesForDescents reports whether a queue has descents while others have shorter calls, which most likely lead to
// more descents. One that missed the call would wait for all of it.
func (g *Group) preparesForDescents(q *queue) bool {
	descends := func(c *call) bool { return len(c.tasks) > 0 && c.tasks[0].Descent != nil }
	if !slices.ContainsFunc(q.waiting, descends) {
		return false
	}
	for _, other := range g.queues {
		if calls := slices.Concat(other.waiting, other.running); len(calls) > 0 && !slices.ContainsFunc(calls, descends) {
			return true
		}
	}
	return false
}

// hasStragglers reports whether a smaller call of another program may bring its members to this one next.
func (g *Group) hasStragglers(key string) bool {
	here := map[*member]bool{}
	for _, c := range g.queues[key].waiting {
		here[c.member] = true
	}
	for _, other := range g.queues {
		calls := other.waiting // all count, so that two queues never hold for each other
		if other.running != nil {
			calls = slices.DeleteFunc(slices.Clone(other.running), func(c *call) bool { return here[c.member] })
		}
		if len(calls) < len(here) && slices.ContainsFunc(calls, func(c *call) bool { return c.member.called[key] }) {
			return true
		}
	}
	return false
}

func (g *Group) startLater(q *queue) {
	var timer *time.Timer
	timer = time.AfterFunc(max(g.patience, g.took/patienceDivisor), func() {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		if q.timer == timer {
			g.start(q)
		}
	})
	q.timer = timer
}

func (g *Group) start(q *queue) {
	q.stopTimer()
	ctx, cancel := context.WithCancel(context.Background())
	q.running, q.waiting, q.cancel = q.waiting, nil, cancel
	q.holding, q.held = false, false
	go func(calls []*call) {
		defer cancel()
		began := time.Now()
		results, errs := runTogether(ctx, q.kernel, calls)
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.took = time.Since(began)
		for i, c := range calls {
			c.answer(results[i], errs[i])
		}
		q.running = nil
		for _, other := range g.queues {
			other.held = other.holding
		}
		g.dispatch()
	}(q.running)
}

// runTogether makes one call of many. If that fails, say for want of memory, each runs alone, so
// that a member meets only the errors that it would have met on its own.
func runTogether(ctx context.Context, kernel engine.Kernel, calls []*call) ([][]engine.Result, []error) {
	var tasks []engine.Task
	for _, c := range calls {
		tasks = append(tasks, c.tasks...)
	}
	merged, err := kernel.Run(ctx, tasks)
	results, errs := make([][]engine.Result, len(calls)), make([]error, len(calls))
	for i, c := range calls {
		switch n := len(c.tasks); {
		case err == nil:
			results[i], merged = merged[:n:n], merged[n:]
		case len(calls) == 1:
			errs[i] = err
		case !c.isAnswered():
			results[i], errs[i] = kernel.Run(ctx, c.tasks)
		}
	}
	return results, errs
}
