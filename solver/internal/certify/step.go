package certify

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
	"github.com/dpgpd/dpgpd/internal/problem/strict"
)

const (
	// One episode in stepShare, from stepFewest to stepMost, runs again with finer steps. A small worst share takes more.
	stepShare, stepFewest, stepMost = 32, 256, 1 << 13
	// A shift is measurable if it passes a share of the verdict's standard error, and also one of the signal's size or of
	// its distance from its bound. None under a share of its size is.
	measurableError, measurableSize, measurableRoom, immeasurable = 0.25, 1e-3, 0.1, 1e-9
)

// Comparison is two simulations of the same episodes. A worst share's values are as Signal.Counted has them, each
// simulation's at its own level.
type Comparison struct {
	// Shifts holds the second's values less the first's, where neither diverged.
	Shifts rounding.Shifts
	// Values holds the second's there.
	Values []engine.Moments
	// OnlyFirst and OnlySecond count the episodes that diverged in one of the two.
	OnlyFirst, OnlySecond int
}

func (h *hearing) compare(first, second []float64) Comparison {
	width := h.width()
	first, second = h.Spec.CountedRows(first, width), h.Spec.CountedRows(second, width)
	c := Comparison{Shifts: make(rounding.Shifts, width), Values: make([]engine.Moments, width)}
	for at := 0; at < len(second); at += width {
		switch a, b := first[at:][:width], second[at:][:width]; {
		case a[width-1] > b[width-1]:
			c.OnlyFirst++
		case a[width-1] < b[width-1]:
			c.OnlySecond++
		case a[width-1] == 0:
			c.Shifts.Add(a, b)
			for i, value := range b {
				c.Values[i].Merge(engine.Moments{Count: 1, Mean: value})
			}
		}
	}
	return c
}

// Shift is a signal's mean shift, and 0 if chance explains it.
func (c Comparison) Shift(signal int) float64 {
	if c.Shifts[signal].Count == 0 {
		return 0
	}
	return c.Shifts.Clear(signal)
}

// Against runs the trial's episodes on its own problem, and then calls for the same ones on any other of its steppings.
func (t Trial) Against(ctx context.Context) (against func(other *model.Spec) (Comparison, error), steps *int64, err error) {
	h, task := &hearing{Trial: t}, engine.Task{Stream: t.Stream, Lanes: t.Episodes, Params: t.Law.Weights}
	own, err := h.runOn(ctx, t.Spec, task)
	return func(other *model.Spec) (Comparison, error) {
		rival, err := h.runOn(ctx, other, task)
		if err != nil {
			return Comparison{}, err
		}
		return h.compare(rival.rows, own.rows), nil
	}, &h.steps, err
}

func (h *hearing) runOn(ctx context.Context, spec *model.Spec, task engine.Task) (batch, error) {
	kernel, err := h.load(ctx, spec, (*rollout.Loop).Returns)
	if err != nil {
		return batch{}, err
	}
	return h.run(ctx, kernel, task)
}

// stepCheck is what is known of the integration's error. It is nil if no state has a rate.
type stepCheck struct {
	*hearing
	// finer compares the verdict's steps with finer ones. It covers forced substeps only if it met some.
	finer     Comparison
	metForced bool
	// spare is for episodes that strain the verdict's steps, and unsettled counts those that strain it too.
	spare     engine.Kernel
	unsettled int
}

// settleStep makes the steps adaptive, and tightens them until tighter ones move no signal.
func (h *hearing) settleStep(ctx context.Context) (*stepCheck, error) {
	if !h.Spec.Continuous() {
		return nil, nil
	}
	level := strict.Close
	if h.Spec.Deterministic() && h.precise() { // it costs nothing, and such a policy ends very near its bounds
		level = strict.Closer
	}
	var err error
	if h.Spec, h.steps, err = strict.Under(ctx, h.Backend, h.Spec, h.Law, h.Stream, level); err != nil || !h.precise() {
		return nil, err
	}
	episodes := h.episodes()
	lanes := max(min(max(episodes/stepShare, stepFewest), stepMost), min(2*EpisodesForWorst(h.Spec.Signals...), rollout.ChunkEpisodes))
	task := engine.Task{Stream: h.Stream, Lanes: min(episodes, lanes), Params: h.Law.Weights}
	coarse, err := h.runOn(ctx, h.Spec, task)
	for err == nil {
		var finer *model.Spec
		var fine batch
		if level++; len(coarse.forced) == 0 {
			finer, err = h.Spec.Stepped(strict.At(level, h.Spec.Stepping))
		} else { // another method may cope
			finer, err = h.refit(ctx, level)
		}
		if err == nil {
			fine, err = h.runOn(ctx, finer, task)
		}
		check := &stepCheck{hearing: h, finer: h.compare(coarse.rows, fine.rows), metForced: len(coarse.forced) > 0}
		if err != nil || level == strict.Closest || check.settled() {
			return check, err
		}
		h.Spec, coarse = finer, fine
	}
	return nil, err
}

func (h *hearing) refit(ctx context.Context, level strict.Level) (*model.Spec, error) {
	spec, steps, err := strict.Under(ctx, h.Backend, h.Spec, h.Law, h.Stream, level)
	h.steps += steps
	return spec, err
}

func (c *stepCheck) settled() bool {
	for i := range c.Spec.Signals {
		if c.moves(i) {
			return false
		}
	}
	return c.finer.OnlyFirst+c.finer.OnlySecond == 0
}

// moves reports whether finer steps move a signal measurably.
func (c *stepCheck) moves(signal int) bool {
	values := c.finer.Values[signal]
	size := max(math.Abs(values.Mean), math.Abs(c.Spec.Signals[signal].Bound))
	least := measurableSize * size
	if low, high := c.Spec.Signals[signal].Range(); signal > 0 {
		least = min(least, measurableRoom*math.Abs(min(values.Mean-low, high-values.Mean)))
	}
	return math.Abs(c.finer.Shift(signal)) > max(measurableError*math.Sqrt(values.Variance()/float64(c.episodes())), least, immeasurable*size, 0x1p-40)
}

// mend runs the episodes again that were too rare for the comparison to meet, and too stiff for the verdict's steps.
func (c *stepCheck) mend(ctx context.Context, task engine.Task, b batch) error {
	if c == nil || c.metForced || len(b.forced) == 0 {
		return nil
	}
	if c.spare == nil {
		by := strict.At(strict.Close, c.Spec.Stepping)
		by.Implicit, by.Substeps = true, strict.At(strict.Closest, by).Substeps
		spec, err := c.Spec.Stepped(by)
		if by.Implicit = false; errors.Is(err, graph.ErrTooLarge) {
			spec, err = c.Spec.Stepped(by)
		}
		if err == nil {
			c.spare, err = c.load(ctx, spec, (*rollout.Loop).Returns)
		}
		if err != nil {
			return err
		}
		c.Spec = spec // for the trials that follow the sample, which would meet such episodes too
	}
	task.Lanes = slices.Max(b.forced) + 1
	again, err := c.run(ctx, c.spare, task)
	if err != nil {
		return err
	}
	for _, episode := range b.forced {
		copy(b.rows[episode*c.width():][:c.width()], again.rows[episode*c.width():])
		if _, forced := slices.BinarySearch(again.forced, episode); forced {
			c.unsettled++
		}
	}
	return nil
}

// amend doubts the verdict where finer steps would change it, or where no steps were fine enough.
func (c *stepCheck) amend(v *Verdict) {
	if c == nil {
		return
	}
	if parted := c.unsettled + c.finer.OnlySecond; parted > 0 {
		for i := range v.Signals {
			v.doubt(i, Integration)
		}
		v.note("%d episodes could not be integrated accurately, even in %d substeps for each step. Look for a rate that jumps back and forth, or that has no limit", parted, strict.At(strict.Closest, c.Spec.Stepping).Substeps)
		return
	}
	for i, signal := range c.Spec.Signals {
		e, shift := v.Signals[i], c.finer.Shift(i)
		if c.moves(i) {
			v.doubt(i, Integration)
			v.note("%s still moves, by %+.3g, when the finest steps are made finer. The plant may be chaotic, or a rate may jump back and forth: smooth it, as with tanh for sign", title(c.Spec, i), shift)
		} else if e.Status == Feasible && shift != 0 && statusOf(signal, e.Low+shift, e.High+shift, exactTolerance*math.Abs(signal.Bound)) != Feasible {
			v.doubt(i, "")
			v.note("%q is so near its bound that finer steps, which move it by %+.3g, could break it", signal.Name, shift)
		}
	}
}

func title(spec *model.Spec, signal int) string {
	if signal == 0 {
		return "the objective"
	}
	return `"` + spec.Signals[signal].Name + `"`
}
