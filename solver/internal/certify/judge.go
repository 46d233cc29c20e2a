package certify

import (
	"context"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
)

// Judge rolls a policy out in float64, and is wrong in calling it feasible, or violated, with a chance of at
// most risk. It uses 2^20 of the stream's iterations, from its own on.
func Judge(ctx context.Context, backend engine.Backend, spec *model.Spec, l *feedback.Law, stream philox.Stream, episodes int, risk float64) (*Verdict, error) {
	return Trial{Backend: engine.In(engine.Float64, backend), Spec: spec, Law: l, Stream: stream, Episodes: episodes}.Judge(ctx, risk)
}

// Trial is the episodes of one verdict, in the backend's precision.
type Trial struct {
	Backend  engine.Backend
	Spec     *model.Spec
	Law      *feedback.Law
	Stream   philox.Stream
	Episodes int // 0 takes DefaultEpisodes
	// Watch, if not nil, sees the stats of Loop.Returns for each episode, in order.
	Watch func(rows []float64) error
	// Inner stands in for a Verdict's, where only the later stretches are run.
	Inner []Range
}

// hearing is a trial under way.
type hearing struct {
	Trial
	steps int64
}

// Judge runs the trial.
func (t Trial) Judge(ctx context.Context, risk float64) (*Verdict, error) {
	h := &hearing{Trial: t}
	step, err := h.settleStep(ctx)
	if err != nil {
		return nil, err
	}
	h.Episodes = h.episodes()
	plain, err := h.load(ctx, h.Spec, (*rollout.Loop).Returns)
	if err != nil {
		return nil, err
	}
	ports, err := h.newPortsCheck(ctx)
	if err != nil {
		return nil, err
	}
	tally, task := newTally(h.Spec), engine.Task{Stream: t.Stream, Params: t.Law.Weights}
	for left := h.Episodes; left > 0; left -= rollout.ChunkEpisodes {
		task.Lanes = min(left, rollout.ChunkEpisodes)
		batch, err := h.run(ctx, plain, task)
		if err == nil {
			err = ports.add(ctx, task, batch.rows)
		}
		if err == nil {
			err = step.mend(ctx, task, batch)
		}
		if err == nil && t.Watch != nil {
			err = t.Watch(batch.rows)
		}
		if err != nil {
			return nil, err
		}
		tally.add(batch.rows)
		task.Iteration++
	}
	if err := h.addRareOutcomes(ctx, tally); err != nil {
		return nil, err
	}
	v := tally.verdict(risk)
	if v.Diverged == 0 {
		if err := h.judgePlants(ctx, tally, v, risk); err != nil {
			return nil, err
		}
		step.amend(v)
		if err = ports.amend(ctx, plain, v); err == nil && v.Status != Violated {
			err = h.judgeLater(ctx, v, risk)
		}
	}
	v.Spec, v.Steps = h.Spec, h.steps
	return v, err
}

// episodes is the size of the sample. The default depends on the stepping so far.
func (h *hearing) episodes() int {
	if h.Episodes > 0 {
		return h.Episodes
	}
	return DefaultEpisodes(h.Spec)
}

// load compiles a scan of the closed loop, with draws as fine as the precision allows.
func (h *hearing) load(ctx context.Context, spec *model.Spec, scanOf func(*rollout.Loop) engine.Scan) (engine.Kernel, error) {
	loop, err := rollout.OfLaw(spec, h.Law)
	if err != nil {
		return nil, err
	}
	scan := scanOf(loop)
	if h.precise() {
		scan = rounding.Dithered(scan)
	}
	return rollout.Load(ctx, h.Backend, scan)
}

func (h *hearing) precise() bool { return h.Backend.Info().Precision == engine.Float64 }

// batch is some episodes.
type batch struct {
	// rows holds each signal's value, and then 1 for an episode that diverged.
	rows []float64
	// forced lists the episodes that had to take a substep whatever its error.
	forced []int
}

func (h *hearing) width() int { return len(h.Spec.Signals) + 1 }

// run takes a kernel whose rows are those of Loop.Returns.
func (h *hearing) run(ctx context.Context, kernel engine.Kernel, task engine.Task) (b batch, err error) {
	task.Rows = true
	result, err := rollout.RunOne(ctx, kernel, task)
	if err != nil {
		return b, err
	}
	for episode, width := 0, len(result.Rows)/task.Lanes; width > h.width() && episode < task.Lanes; episode++ {
		if result.Rows[(episode+1)*width-1] > 0 {
			b.forced = append(b.forced, episode)
		}
	}
	h.steps, b.rows = h.steps+result.Steps, rollout.Leading(result.Rows, task.Lanes, h.width())
	return b, nil
}

// doubt makes a constraint that had passed borderline.
func (v *Verdict) doubt(signal int, why Doubt) {
	if e := &v.Signals[signal]; e.Status == Feasible || e.Status == Borderline && e.Doubt == "" {
		e.Status, e.Doubt = Borderline, why
	}
	if v.Status == Feasible {
		v.Status = Borderline
	}
}
