package certify

import (
	"context"
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/rounding"
)

const (
	// One episode in portsShare, and at least portsFewest, run again with float32 ports. So do that many of a worst share.
	portsShare, portsFewest = 8, 256
	// portsTolerance is the share of a signal's scale that rounding the ports may cost any policy.
	portsTolerance = 1e-6
)

// portsCheck measures what rounding the policy's ports does. It is nil where there is no budget to check, or all is float32 already.
type portsCheck struct {
	*hearing
	rounded engine.Kernel
	shifts  rounding.Shifts
}

func (h *hearing) newPortsCheck(ctx context.Context) (*portsCheck, error) {
	if !h.precise() || len(h.Spec.Constraints()) == 0 {
		return nil, nil
	}
	scan, err := rounding.AtPorts(h.Spec, func(spec *model.Spec) (*rollout.Loop, error) { return rollout.OfLaw(spec, h.Law) })
	if err != nil {
		return nil, err
	}
	rounded, err := rollout.Load(ctx, h.Backend, rounding.Dithered(scan))
	return &portsCheck{h, rounded, make(rounding.Shifts, h.width())}, err
}

// add runs some of a task's episodes again.
func (p *portsCheck) add(ctx context.Context, task engine.Task, rows []float64) error {
	if p == nil {
		return nil
	}
	fewest := portsFewest
	if share := model.LeastShare(p.Spec.Constraints()); share < 1 {
		fewest = max(fewest, int(portsFewest/share*float64(task.Lanes)/float64(p.Episodes)))
	}
	task.Lanes = max(task.Lanes/portsShare, min(task.Lanes, fewest))
	again, err := p.run(ctx, p.rounded, task)
	p.shifts.Add(p.Spec.CountedRows(rows[:len(again.rows)], p.width()), p.Spec.CountedRows(again.rows, p.width()))
	return err
}

// amend moves each interval by the shift that rounding showed, and doubts those that then fail.
func (p *portsCheck) amend(ctx context.Context, plain engine.Kernel, v *Verdict) error {
	if p == nil {
		return nil
	}
	var idle engine.Result
	for i, signal := range p.Spec.Signals {
		e, shift := &v.Signals[i], p.shifts.Clear(i)
		if e.Status != Feasible || shift == 0 || statusOf(signal, e.Low+shift, e.High+shift, 0) == Feasible {
			continue
		}
		if idle.Mean == nil {
			var err error
			if idle, err = rollout.RunOne(ctx, plain, engine.Task{Stream: p.Stream, Lanes: min(p.Episodes, 16), Params: make([]float64, len(p.Law.Weights))}); err != nil {
				return err
			}
			p.steps += idle.Steps
		}
		if statusOf(signal, e.Low+shift, e.High+shift, portsTolerance*rounding.Scale(signal, e.Mean, idle.Mean[i])) == Feasible {
			continue
		}
		if v.doubt(i, Rounding); math.Abs(shift) <= e.StdErr {
			e.Doubt = ""
		}
		v.note("%q holds in float64, but moves by %+.3g to %.6g when the policy's inputs and actions are rounded to float32, as in ONNX. Observe differences from a set point rather than large values, and keep actions away from thresholds",
			signal.Name, shift, e.Mean+shift)
	}
	return nil
}
