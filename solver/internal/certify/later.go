package certify

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// window is some stretches of one horizon, counted from 1, over which each signal is averaged.
type window struct {
	first, last int
	// proves holds if the budgets must be shown to hold in it. In the others, they must not be shown to break.
	proves bool
}

func (w window) String() string {
	if w.first == w.last {
		return fmt.Sprint("stretch ", w.first)
	}
	return fmt.Sprintf("stretches %d to %d", w.first, w.last)
}

// windows go from the farthest, where a loop that does not last shows it soonest.
var windows = []window{{129, 256, false}, {17, 32, false}, {2, 2, false}, {2, 8, true}}

const (
	// farthestStep is the last that a window which proves nothing may reach.
	farthestStep = 1 << 21
	fewestLanes  = 32
	// laterIterations is where the windows' noise begins among a verdict's iterations, and how much of it each has.
	laterIterations = 1 << 16
	// The objective has decayed if it is worse by this many times its first size and spread.
	decay = 2
)

// shares are the sizes at which a window's sample is looked at, in steps, as shares of the verdict's own.
func (w window) shares() []float64 {
	if w.proves {
		return []float64{1.0 / 16, 1, 3, 8}
	}
	return []float64{1.0 / 32, 1.0 / 4, 1}
}

// Later is a signal after the horizon, in the window where it was worst.
type Later struct {
	Estimate
	// Far holds if that lies beyond the stretches in which the budgets must be shown to hold.
	Far bool
	in  window
}

// outweighs reports whether a nearer window says more of a signal than a farther one did. One that passes with little
// proof says less than the one that proves.
func (l Later) outweighs(farther Later, spec *model.Spec, signal int) bool {
	if signal == 0 {
		return !(spec.Signals[0].Sign*(l.Mean-farther.Mean) > 0)
	}
	return farther.Status == Feasible || l.Status != Feasible && farther.Status != Violated
}

// Lasts runs only the later stretches of a trial. It gives each signal that must last, by its place.
func (t Trial) Lasts(ctx context.Context, risk float64) (later map[int]Later, steps int64, err error) {
	h := &hearing{Trial: t}
	later, err = h.runOnwards(ctx, risk)
	return later, h.steps, err
}

func (h *hearing) runOnwards(ctx context.Context, risk float64) (map[int]Later, error) {
	lasting := h.Spec.Lasting()
	if len(lasting) == 0 {
		return nil, nil
	}
	kernel, err := h.load(ctx, h.Spec, (*rollout.Loop).Stretches)
	if err != nil {
		return nil, err
	}
	worst := map[int]Later{}
	for n, w := range windows {
		if w.last*h.Spec.Horizon > farthestStep && w.first > 2 {
			continue
		}
		v, err := h.judgeWindow(ctx, kernel, w, uint32(n+1)*laterIterations, risk)
		if err != nil {
			return nil, err
		}
		for _, i := range lasting {
			now := Later{v.Signals[i], w.first > 2, w}
			if v.Diverged > 0 {
				now.Mean, now.Status = math.NaN(), Violated
			} else if now.Status == Borderline && !w.proves {
				now.Status = Feasible
			}
			if before, seen := worst[i]; !seen || now.outweighs(before, h.Spec, i) {
				worst[i] = now
			}
		}
		if v.Diverged > 0 {
			break
		}
	}
	return worst, nil
}

// judgeWindow takes more episodes until it is clear whether the budgets hold.
func (h *hearing) judgeWindow(ctx context.Context, kernel engine.Kernel, w window, iteration uint32, risk float64) (v *Verdict, err error) {
	tally, lanes := newTally(h.Spec), 0
	for i := range tally.known {
		if known := &tally.known[i]; known.ends && w.first < w.last {
			known.ends, known.jump = false, known.high-known.low
		}
	}
	task := engine.Task{Stream: h.Stream, Params: append(slices.Clone(h.Law.Weights), float64(w.first), float64(w.last))}
	task.Iteration += iteration
	for _, share := range w.shares() {
		for wanted := min(max(int(share*float64(h.Episodes))/w.last, fewestLanes), h.Episodes); lanes < wanted; task.Iteration++ {
			task.Lanes = min(wanted-lanes, rollout.ChunkEpisodes)
			batch, err := h.run(ctx, kernel, task)
			if err != nil {
				return nil, err
			}
			tally.add(batch.rows)
			lanes += task.Lanes
		}
		v = tally.verdict(risk / float64(len(w.shares())))
		open := func(i int) bool {
			e := v.Signals[i]
			return e.Status == Borderline && (w.proves || statusOf(h.Spec.Signals[i], e.Mean, e.Mean, 0) != Feasible)
		}
		broken := func(i int) bool { return v.Signals[i].Status == Violated }
		if lasting := h.Spec.Lasting(); slices.ContainsFunc(lasting, broken) || !slices.ContainsFunc(lasting, open) {
			break
		}
	}
	return v, nil
}

// Decayed reports whether an objective is far worse after the horizon, given its sign and its first mean and spread.
func (l Later) Decayed(sign, mean, spread float64) bool {
	return !(sign*(mean-l.Mean) <= decay*(math.Abs(mean)+spread)+3*l.StdErr)
}

// judgeLater doubts each budget that does not last.
func (h *hearing) judgeLater(ctx context.Context, v *Verdict, risk float64) (err error) {
	const advice = "The plant is taken to run on; if the task really ends at the horizon, state runs_on = false"
	v.Later, err = h.runOnwards(ctx, risk)
	for _, i := range h.Spec.Lasting()[:len(v.Later)] {
		later, signal, first := v.Later[i], h.Spec.Signals[i], v.Signals[i]
		switch {
		case math.IsNaN(later.Mean):
			for _, i := range h.Spec.Lasting() {
				v.doubt(i, Horizon)
			}
			v.note("episodes that go on past the horizon of %d steps become NaN or infinite, by the end of stretch %d. %s", h.Spec.Horizon, later.in.last, advice)
			return err
		case i == 0:
			if later.Decayed(signal.Sign, first.Mean, first.StdErr*math.Sqrt(float64(v.Episodes))) {
				v.note("the objective does not last: it is %.4g in %v of %d steps. %s", later.Mean, later.in, h.Spec.Horizon, advice)
			}
		case later.Status == Violated:
			v.doubt(i, Horizon)
			v.note("%q does not last: it is %.4g in %v of %d steps. %s", signal.Name, later.Mean, later.in, h.Spec.Horizon, advice)
		case later.Status == Borderline && first.Status == Feasible:
			v.doubt(i, Horizon)
			v.note("%q may not last: it is %.4g ± %.2g in %v of %d steps, which is too near its bound to tell. %s", signal.Name, later.Mean, later.StdErr, later.in, h.Spec.Horizon, advice)
		}
	}
	return err
}
