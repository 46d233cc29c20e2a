package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// arithmetic is one to which a runtime may round the operands of a float32 model's products.
type arithmetic struct {
	name string
	bits int
	off  string // how to forbid it
}

var onnxArithmetics = []arithmetic{
	{"TF32", feedback.TF32Bits, "pass --noTF32 to TensorRT's trtexec, or use_tf32=0 to onnxruntime's CUDA provider"},
	{"bfloat16", feedback.BFloat16Bits, "set OpenVINO's INFERENCE_PRECISION_HINT to f32"},
}

// inFloat32 writes a policy in float32 once it is checked, with what the check found.
func (e *exported) inFloat32(ctx context.Context, c *console, w io.Writer, from string, p *policy.Policy) error {
	if err := p.ExportFloat32(io.Discard, e.Format, e.Name); err != nil { // before the check, which is slow
		return err
	}
	var coarser []arithmetic
	if e.Format != "c" {
		coarser = onnxArithmetics
	}
	l := *feedback.Of(p)
	var err error
	if l.HoldsIn, l.FailsIn, err = checkFloat32(ctx, c, from, feedback.Of(p), coarser); err != nil {
		return err
	}
	return feedback.Certified[policy.Policy](&l, feedback.CertificateOf(p)).ExportFloat32(w, e.Format, e.Name)
}

// checkFloat32 judges a law in float64, float32 and the coarser arithmetics, on one noise and a plant
// in float64. It names those in which the verdict holds, and those in which it fails. Only a failure
// in float32 is refused, since an export has no operator that runtimes round further by default.
func checkFloat32(ctx context.Context, c *console, from string, l *feedback.Law, coarser []arithmetic) (holds, fails []string, err error) {
	problem, err := problemToCheck(c, from)
	if problem == nil || err != nil {
		return nil, nil, err
	}
	on, err := backend.Open("cpu", backend.Options{})
	if err != nil {
		return nil, nil, err
	}
	defer on.Close()
	judge := func(l *feedback.Law) (*solver.Result, error) {
		return solver.Evaluate(ctx, problem, on, feedback.Wrap[policy.Policy](l), solver.Settings{})
	}
	double, err := judge(l)
	if err != nil {
		return nil, nil, err
	}
	single, err := judge(l.InFloat32())
	if err != nil {
		return nil, nil, err
	}
	if harm := harmOf(double, single); harm != "" {
		return nil, nil, fault.Input("in float32 %s; nothing was written. Export it in f64, or give the policy inputs that lie near 0, such as an error in place of a temperature", harm)
	}
	warnOfObjective(c, "float32", double, single)
	holds = []string{"float32"}
	for _, a := range coarser {
		coarse, err := judge(l.WithOperands(a.bits))
		if err != nil {
			return nil, nil, err
		}
		if harm := harmOf(double, coarse); harm != "" {
			fails = append(fails, a.name)
			c.note("warning: in %s %s. The model has no MatMul, which is what runtimes round by default; to be sure, %s", a.name, harm, a.off)
			continue
		}
		warnOfObjective(c, a.name, double, coarse)
		holds = append(holds, a.name)
	}
	c.note("checked in %s: no budget is worse for it, over %s", strings.Join(holds, ", "), counted(int64(single.Episodes), "episode"))
	return holds, fails, nil
}

// problemToCheck warns, and returns nil, where there is no problem to read.
func problemToCheck(c *console, from string) (*envs.Problem, error) {
	if info, err := os.Stat(from); err == nil && !info.IsDir() {
		c.note("warning: a policy alone has no problem, so its budgets were not checked in float32; export the run's folder to check them")
		return nil, nil
	}
	r, err := run.Open(from)
	if err != nil {
		return nil, err
	}
	problem, err := r.Model()
	if err != nil && r.Source.Unread {
		c.note("warning: the budgets were not checked in float32: %v", err)
		return nil, nil
	}
	return problem, err
}

// harmOf says how rounding made a verdict worse, or is "".
func harmOf(double, rounded *solver.Result) string {
	if rounded.Diverged > double.Diverged {
		return "the closed loop diverges in " + counted(int64(rounded.Diverged), "episode")
	}
	for i, after := range rounded.Constraints {
		if before := double.Constraints[i]; roundingHurts(before, after) {
			return fmt.Sprintf("the budget %q is %s at %.7g, where in float64 it is %s at %.7g", after.Name, after.Status, after.Mean, before.Status, before.Mean)
		}
	}
	return ""
}

func warnOfObjective(c *console, arithmetic string, double, rounded *solver.Result) {
	if before, after := float64(double.Objective.Mean), float64(rounded.Objective.Mean); math.Abs(after-before) > 0.01*math.Abs(before) {
		c.note("warning: in %s the objective is %.4g, where in float64 it is %.4g", arithmetic, after, before)
	}
}

// roundingHurts compares a budget's two verdicts. A budget that training has used up is often borderline
// on new noise, in either precision; there the rounding must move it by far less than the noise does.
func roundingHurts(before, after solver.Constraint) bool {
	if after.Status == solver.Feasible || before.Status == solver.Violated {
		return false
	}
	shift := float64(after.Mean - before.Mean)
	switch {
	case after.AtLeast != nil:
		shift = -shift
	case after.EqualTo != nil:
		shift = math.Abs(float64(after.Mean)-*after.EqualTo) - math.Abs(float64(before.Mean)-*after.EqualTo)
	}
	return !(shift <= float64(before.StdErr)/2)
}
