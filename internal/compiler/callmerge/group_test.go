package callmerge

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lift"
)

const (
	callTime = time.Second // on the bubble's clock
	poison   = 13          // the param that the echo backend fails on
)

var errPoison = errors.New("poison")

// echo answers each task with its param, and notes the size of each call.
type echo struct {
	engine.Backend
	mutex     sync.Mutex
	sizes     []int
	cancelled int
}

func (e *echo) Load(context.Context, *engine.Program) (engine.Kernel, error) { return e, nil }

func (e *echo) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	select {
	case <-time.After(callTime):
	case <-ctx.Done():
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if ctx.Err() != nil {
		e.cancelled++
		return nil, ctx.Err()
	}
	e.sizes = append(e.sizes, len(tasks))
	var results []engine.Result
	for _, task := range tasks {
		if task.Params[0] == poison {
			return nil, errPoison
		}
		results = append(results, engine.Result{Mean: task.Params})
	}
	return results, nil
}

// ask runs one task per value, and checks that the answers are its own.
func ask(ctx context.Context, t *testing.T, on engine.Backend, key string, values ...float64) error {
	kernel, err := on.Load(ctx, &engine.Program{Key: key, Start: &lane.Program{Ports: []int{1}}})
	if err != nil {
		return err
	}
	var tasks []engine.Task
	for _, value := range values {
		tasks = append(tasks, engine.Task{Lanes: int(value), Params: []float64{value}})
	}
	results, err := kernel.Run(ctx, tasks)
	if err == nil && !slices.EqualFunc(results, values, func(r engine.Result, v float64) bool { return r.Mean[0] == v }) {
		t.Errorf("asked %v, got %v", values, results)
	}
	return err
}

// together runs n members to their end, in a bubble that fails on a deadlock.
func together(t *testing.T, n int, body func(t *testing.T, i int, on engine.Backend)) *echo {
	backend := &echo{}
	synctest.Test(t, func(t *testing.T) {
		group := New(backend, Brief)
		members := make([]engine.Backend, n)
		for i := range members {
			members[i] = group.Join()
		}
		var running sync.WaitGroup
		for i, on := range members {
			running.Go(func() {
				defer on.Close()
				body(t, i, on)
			})
		}
		running.Wait()
		synctest.Wait()
		if group.busy != 0 || len(group.queues) != 0 {
			t.Errorf("%d busy members and %d queues are left", group.busy, len(group.queues))
		}
	})
	return backend
}

func want(t *testing.T, got, wanted error) {
	t.Helper()
	if !errors.Is(got, wanted) {
		t.Errorf("got the error %v, want %v", got, wanted)
	}
}

func TestCallsMergeAsMembersLeave(t *testing.T) {
	backend := together(t, 4, func(t *testing.T, i int, on engine.Backend) {
		for round := range i + 1 {
			want(t, ask(t.Context(), t, on, "a", float64(100+i), float64(200+round)), nil)
		}
	})
	if !slices.Equal(backend.sizes, []int{8, 6, 4, 2}) {
		t.Errorf("the calls had %v tasks", backend.sizes)
	}
}

// lifting is a backend whose programs differ only in the constant that their key spells.
type lifting struct{ *echo }

func (l lifting) Load(_ context.Context, p *engine.Program) (engine.Kernel, error) {
	general := &engine.Program{Key: "general", Start: &lane.Program{Ports: []int{2}}}
	return lift.Kernel{Original: p, General: general, Constants: []float64{float64(len(p.Key))}, Shared: l.echo}, nil
}

func TestProgramsThatDifferOnlyInNumbersMerge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := lifting{&echo{}}
		group := New(backend, Brief)
		var running sync.WaitGroup
		for key, on := range map[string]engine.Backend{"a": group.Join(), "bb": group.Join()} {
			running.Go(func() {
				defer on.Close()
				kernel, _ := on.Load(t.Context(), &engine.Program{Key: key, Start: &lane.Program{Ports: []int{1}}})
				results, err := kernel.Run(t.Context(), []engine.Task{{Lanes: 1, Params: []float64{7}}})
				if err != nil || !slices.Equal(results[0].Mean, []float64{7, float64(len(key))}) {
					t.Errorf("%s got %v (error: %v)", key, results, err)
				}
			})
		}
		if running.Wait(); !slices.Equal(backend.sizes, []int{2}) {
			t.Errorf("the calls had %v tasks", backend.sizes)
		}
	})
}

func TestProgramsRunSideBySide(t *testing.T) {
	backend := together(t, 6, func(t *testing.T, i int, on engine.Backend) {
		start := time.Now()
		want(t, ask(t.Context(), t, on, string(rune('a'+i%3)), float64(i+1)), nil)
		if time.Since(start) != callTime {
			t.Errorf("member %d waited %v", i, time.Since(start))
		}
	})
	if !slices.Equal(backend.sizes, []int{2, 2, 2}) {
		t.Errorf("the calls had %v tasks", backend.sizes)
	}
}

func TestASlowMemberHoldsNobodyUp(t *testing.T) {
	together(t, 2, func(t *testing.T, i int, on engine.Backend) {
		time.Sleep(time.Duration(i) * time.Hour)
		start := time.Now()
		want(t, ask(t.Context(), t, on, "a", 1), nil)
		if time.Since(start) > callTime+Brief {
			t.Errorf("member %d waited %v", i, time.Since(start))
		}
	})
}

func TestLongCallsWaitLongerButNotLong(t *testing.T) {
	backend := together(t, 3, func(t *testing.T, i int, on engine.Backend) {
		want(t, ask(t.Context(), t, on, "a", 1), nil)
		time.Sleep([]time.Duration{0, callTime / 10, callTime / 4}[i]) // as for a save
		want(t, ask(t.Context(), t, on, "a", 1), nil)
	})
	if !slices.Equal(backend.sizes, []int{3, 2, 1}) {
		t.Errorf("the calls had %v tasks", backend.sizes)
	}
}

func TestStragglersCatchUp(t *testing.T) {
	backend := together(t, 8, func(t *testing.T, i int, on engine.Backend) {
		for call := i / 7; call < 12; call++ { // the last member starts a call ahead
			want(t, ask(t.Context(), t, on, string(rune('a'+call%2)), 1), nil)
		}
	})
	if later := backend.sizes[6:12]; slices.Min(later) != 8 {
		t.Errorf("the calls had %v tasks", backend.sizes)
	}
}

func TestCallsMadeSideBySideAllMerge(t *testing.T) {
	const members, rounds = 4, 6
	backend := together(t, members, func(t *testing.T, _ int, on engine.Backend) {
		for round := range rounds {
			var second sync.WaitGroup
			second.Go(func() {
				time.Sleep(Brief / 2)
				want(t, ask(t.Context(), t, on, "b", 1), nil)
			})
			want(t, ask(t.Context(), t, on, "a", 1), nil)
			second.Wait()
			if round == 0 { // which shows the group their habit, and may part them
				time.Sleep(time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)))
			}
		}
	})
	if later := backend.sizes[len(backend.sizes)-2*(rounds-1):]; slices.Min(later) != members {
		t.Errorf("the calls had %v tasks", backend.sizes)
	}
}

func TestCallsThatOverlapWaitOnlyOnce(t *testing.T) {
	const calls = 6
	together(t, 1, func(t *testing.T, _ int, on engine.Backend) {
		for range 2 {
			start := time.Now()
			var heats sync.WaitGroup
			for i, key := range []string{"a", "b"} {
				heats.Go(func() {
					time.Sleep(time.Duration(i) * callTime / 2)
					for range calls {
						want(t, ask(t.Context(), t, on, key, 1), nil)
					}
				})
			}
			if heats.Wait(); time.Since(start) > calls*callTime+callTime/2 {
				t.Errorf("%d calls took %v", calls, time.Since(start))
			}
		}
	})
}

// inTurn is a backend that runs one call at a time.
type inTurn struct {
	*echo
	turn chan struct{}
}

func (b inTurn) Load(context.Context, *engine.Program) (engine.Kernel, error) { return b, nil }

func (b inTurn) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	b.turn <- struct{}{}
	defer func() { <-b.turn }()
	return b.echo.Run(ctx, tasks)
}

func TestMembersWithTwoCallsFallBackInStep(t *testing.T) {
	const members, rounds = 5, 12
	for early := 1; early < members; early++ {
		synctest.Test(t, func(t *testing.T) {
			backend := inTurn{&echo{}, make(chan struct{}, 1)}
			group := New(backend, Brief)
			var running sync.WaitGroup
			for i := range members {
				on := group.Join()
				running.Go(func() {
					defer on.Close()
					if i >= early {
						time.Sleep(callTime / 2)
					}
					for range rounds {
						var second sync.WaitGroup
						second.Go(func() { want(t, ask(t.Context(), t, on, "b", 1), nil) })
						want(t, ask(t.Context(), t, on, "a", 1), nil)
						second.Wait()
					}
				})
			}
			if running.Wait(); slices.Min(backend.sizes[rounds:2*rounds-4]) != members {
				t.Errorf("with %d members early, the calls had %v tasks", early, backend.sizes)
			}
		})
	}
}

func TestAFailureStaysWithItsMember(t *testing.T) {
	together(t, 4, func(t *testing.T, i int, on engine.Backend) {
		switch err := ask(t.Context(), t, on, "a", []float64{poison, 0, 1, 2}[i]); i {
		case 0:
			want(t, err, errPoison)
		case 1:
			if err == nil {
				t.Error("a task of no lanes ran")
			}
		default:
			want(t, err, nil)
		}
	})
}

func TestOnlyTheLastCancellationStopsACall(t *testing.T) {
	for quitters, cancelled := range map[int]int{2: 0, 3: 1} {
		backend := together(t, 3, func(t *testing.T, i int, on engine.Backend) {
			if i >= quitters {
				want(t, ask(t.Context(), t, on, "a", 1), nil)
				return
			}
			ctx, cancel := context.WithTimeout(t.Context(), callTime/time.Duration(2+i))
			defer cancel()
			start := time.Now()
			want(t, ask(ctx, t, on, "a", 2), context.DeadlineExceeded)
			if time.Since(start) >= callTime {
				t.Error("a cancelled member waited for the merged call")
			}
		})
		if backend.cancelled != cancelled {
			t.Errorf("with %d of 3 members cancelled, %d calls were", quitters, backend.cancelled)
		}
	}
}

func TestRandomMembersAllGetTheirOwnAnswers(t *testing.T) {
	for seed := range uint64(20) {
		together(t, 16, func(t *testing.T, i int, on engine.Backend) {
			random := rand.New(rand.NewPCG(seed, uint64(i)))
			for range random.IntN(20) {
				time.Sleep(time.Duration(random.IntN(4)) * time.Millisecond)
				var second sync.WaitGroup
				if key := string(rune('a' + random.IntN(3))); random.IntN(2) == 0 {
					second.Go(func() { want(t, ask(t.Context(), t, on, key, 1), nil) })
				}
				value := float64(1 + random.IntN(40))
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(40))*callTime/4)
				err := ask(ctx, t, on, string(rune('a'+random.IntN(3))), value)
				if ctx.Err() == nil && (err != nil) != (value == poison) {
					t.Errorf("the value %v gave the error %v", value, err)
				}
				cancel()
				second.Wait()
			}
		})
	}
}
