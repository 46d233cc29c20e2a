package certify

import (
	"context"
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
)

const (
	// One episode in portsShare, and at least portsFewest, run again with float32 ports.
	portsShare, portsFewest = 8, 256
	// portsTolerance is the share of a signal's scale that rounding the ports may cost any policy.
	portsTolerance = 1e-6
)

// Judge rolls a policy out in float64, and is wrong in calling it feasible, or violated, with a chance of at
// most risk. It uses the stream's iterations from its own on, one for each 65,536 episodes.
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
	// Watch, if not nil, sees the rows of Loop.Returns, in order.
	Watch func(rows []float64) error
}

// Judge runs the trial.
func (t Trial) Judge(ctx context.Context, risk float64) (*Verdict, error) {
	if t.Episodes <= 0 {
		t.Episodes = DefaultEpisodes(t.Spec)
	}
	plain, rounded, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	tally, shifts, steps := newTally(t.Spec), make(rounding.Shifts, len(t.Spec.Signals)+1), int64(0)
	task := engine.Task{Stream: t.Stream, Params: t.Law.Weights, Rows: true}
	for left := t.Episodes; left > 0; left -= rollout.ChunkEpisodes {
		task.Lanes = min(left, rollout.ChunkEpisodes)
		result, err := rollout.RunOne(ctx, plain, task)
		if err == nil && t.Watch != nil {
			err = t.Watch(result.Rows)
		}
		if err != nil {
			return nil, err
		}
		tally.add(result.Rows)
		steps += result.Steps
		if rounded != nil {
			task.Lanes = max(task.Lanes/portsShare, min(task.Lanes, portsFewest))
			again, err := rollout.RunOne(ctx, rounded, task)
			if err != nil {
				return nil, err
			}
			shifts.Add(result.Rows, again.Rows)
			steps += again.Steps
		}
		task.Iteration++
	}
	v := tally.verdict(risk)
	v.Steps = steps
	if rounded != nil && v.Diverged == 0 {
		err = t.checkPorts(ctx, plain, v, shifts)
	}
	return v, err
}

// load leaves rounded nil where there is no budget to check, or all is float32 already.
func (t Trial) load(ctx context.Context) (plain, rounded engine.Kernel, err error) {
	loop, err := rollout.OfLaw(t.Spec, t.Law)
	if err != nil {
		return nil, nil, err
	}
	if t.Backend.Info().Precision != engine.Float64 {
		plain, err = rollout.Load(ctx, t.Backend, loop.Returns())
		return plain, nil, err
	}
	if plain, err = rollout.Load(ctx, t.Backend, rounding.Dithered(loop.Returns())); err != nil || len(t.Spec.Constraints()) == 0 {
		return plain, nil, err
	}
	scan, err := rounding.AtPorts(t.Spec, func(spec *model.Spec) (*rollout.Loop, error) { return rollout.OfLaw(spec, t.Law) })
	if err == nil {
		rounded, err = rollout.Load(ctx, t.Backend, rounding.Dithered(scan))
	}
	return plain, rounded, err
}

// checkPorts moves each interval by the shift that rounding showed, and doubts those that then fail.
func (t Trial) checkPorts(ctx context.Context, plain engine.Kernel, v *Verdict, shifts rounding.Shifts) error {
	var idle engine.Result
	for i, signal := range t.Spec.Signals {
		e, shift := &v.Signals[i], shifts.Clear(i)
		if e.Status != Feasible || shift == 0 || statusOf(signal, e.Low+shift, e.High+shift, 0) == Feasible {
			continue
		}
		if idle.Mean == nil {
			var err error
			if idle, err = rollout.RunOne(ctx, plain, engine.Task{Stream: t.Stream, Lanes: min(t.Episodes, 16), Params: make([]float64, len(t.Law.Weights))}); err != nil {
				return err
			}
			v.Steps += idle.Steps
		}
		if statusOf(signal, e.Low+shift, e.High+shift, portsTolerance*rounding.Scale(signal, e.Mean, idle.Mean[i])) == Feasible {
			continue
		}
		if e.Status = Borderline; v.Status == Feasible {
			v.Status = Borderline
		}
		if !(math.Abs(shift) <= e.StdErr) {
			e.Doubt = Rounding
		}
		v.note("%q holds in float64, but moves by %+.3g to %.6g when the policy's inputs and actions are rounded to float32, as in ONNX. Observe differences from a set point rather than large values, and keep actions away from thresholds",
			signal.Name, shift, e.Mean+shift)
	}
	return nil
}
