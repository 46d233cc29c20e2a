package auto

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

type threaded struct {
	engine.Backend
	threads int
}

func (b threaded) Info() engine.Info {
	info := b.Backend.Info()
	info.Threads = b.threads
	return info
}

// paired answers a call only once another is in flight.
type paired struct {
	engine.Kernel
	meeting chan struct{}
}

func (k paired) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	select {
	case k.meeting <- struct{}{}:
	case <-k.meeting:
	case <-time.After(time.Minute):
		return nil, errors.New("no other call came")
	}
	return k.Kernel.Run(ctx, tasks)
}

func TestTwoHeatsOverlapAndChangeNoResult(t *testing.T) {
	var ends [][]descent
	for _, threads := range []int{1, 2} {
		s := halfway.shaped("hidden = [4]").surveyed(t, Config{MaxSteps: 2e8}).at(racing)
		s.backend = threaded{s.backend, threads}
		r := must(s.openRace(t.Context(), s.top()))
		r.Descents = r.Descents[:3] // their episodes are whole, so each heat makes as many calls
		if kernel := must(s.kernel(t.Context(), s.top(), differentiating)); threads == 2 {
			s.families[s.top()].kernels[kernelKey{differentiating, engine.Float32}] = paired{kernel, make(chan struct{})}
		}
		check(s.runLaps(t.Context(), &r, s.planLaps(&r)))
		ends = append(ends, r.Descents)
	}
	if ends[0][2].Updates == 0 || !reflect.DeepEqual(ends[0], ends[1]) {
		t.Errorf("after %d updates, one heat gave %v, and two %v", ends[0][2].Updates, ends[0][2].Weights, ends[1][2].Weights)
	}
}

func TestShortEpisodesBuyMoreUpdatesForTheSameEffort(t *testing.T) {
	s := plant{horizon: longHorizon, init: "1", next: "x + u", minimize: "x^2"}.surveyed(t, Config{}).at(racing)
	r := race{Descents: []descent{*s.descentOf(t, affine(0, 0), recipes[gentle]), *s.descentOf(t, affine(0, 0), brief)}}
	s.openLeg(&r)
	before := s.Steps
	check(s.runLaps(t.Context(), &r, s.planLaps(&r)))
	whole, short := r.Descents[0].Updates, r.Descents[1].Updates
	if steps := int64(r.Lanes * (whole*longHorizon + short*longHorizon/10)); short < 4*whole || s.Steps-before != steps {
		t.Errorf("%d and %d updates, charged as %d steps and not %d", whole, short, s.Steps-before, steps)
	}
}
