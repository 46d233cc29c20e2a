package auto

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// A lap spends on every descent the effort of one update on whole episodes. Short ones buy several.
type lap struct {
	progress, pace float64
	updates        []int           // by descent
	streams        []philox.Stream // by update: the descents share their noise
}

// planLaps lays out one iteration of a race, and pays for it. No lap's plan depends on another's results,
// so the descents need not wait for each other.
func (s *search) planLaps(r *race) (laps []lap) {
	f, effort := r.Descents[0].Family, max(s.legEffort(r), 1)
	from, end := 0.0, legs[r.Leg].progress
	if r.Leg > 0 {
		from = legs[r.Leg-1].progress
	}
	for pause := min(r.Progress+(end-from)/iterationsInLeg, end); r.Progress < pause; {
		progress := max(from+(end-from)*min((s.Effort-r.Began)/effort, 1), r.Progress)
		l := lap{progress: progress, pace: progress - r.Progress}
		for _, d := range r.Descents {
			length := d.Recipe.length(s.spec.Horizon, progress)
			updates := int(s.cost(f, differentiating, r.Lanes, s.spec.Horizon) / s.cost(f, differentiating, r.Lanes, length))
			for len(l.streams) < updates {
				l.streams = append(l.streams, s.fresh())
			}
			for range updates {
				s.pay(f, differentiating, r.Lanes, length)
			}
			l.updates = append(l.updates, updates)
		}
		laps, r.Progress = append(laps, l), progress
	}
	return laps
}

// runLaps splits the descents into two heats, so that the backend serves one while the host updates the other.
func (s *search) runLaps(ctx context.Context, r *race, laps []lap) error {
	kernel, err := s.kernel(ctx, r.Descents[0].Family, differentiating)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	heats := min(2, len(r.Descents), s.backend.Info().Threads)
	for heat := range heats {
		group.Go(func() error {
			for _, l := range laps {
				for update, stream := range l.streams {
					var due []*descent
					for i := heat; i < len(r.Descents); i += heats {
						if update < l.updates[i] {
							due = append(due, &r.Descents[i])
						}
					}
					if err := s.updateAll(ctx, kernel, due, engine.Task{Stream: stream, Lanes: r.Lanes}, l.progress, l.pace*indicator(update == 0)); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// updateAll is one update of some descents, in one backend call.
func (s *search) updateAll(ctx context.Context, kernel engine.Kernel, descents []*descent, task engine.Task, progress, pace float64) error {
	if len(descents) == 0 {
		return nil
	}
	family, tasks := s.families[descents[0].Family], make([]engine.Task, len(descents))
	for i, d := range descents {
		tasks[i] = task
		tasks[i].Params = family.params(s.params(d.Candidate), s.dialsOf(d, progress))
	}
	results, err := kernel.Run(ctx, tasks)
	if err != nil {
		return err
	}
	var host errgroup.Group
	host.SetLimit(s.backend.Info().Threads)
	for i, d := range descents {
		update := func() error {
			s.update(d, results[i], task.Lanes, progress, pace)
			return nil
		}
		if len(descents) == 1 || family.linear() { // waking a thread would take longer
			_ = update()
		} else {
			host.Go(update)
		}
	}
	return host.Wait()
}
