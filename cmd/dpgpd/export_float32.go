package main

import (
	"context"
	"math"
	"os"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// checkFloat32 judges a policy, and the same in float32, on one noise and a plant in float64. It
// refuses the second where a budget's verdict is worse for the rounding.
func checkFloat32(ctx context.Context, c *console, from string, p *policy.Policy) error {
	if info, err := os.Stat(from); err == nil && !info.IsDir() {
		c.note("warning: a policy alone has no problem, so its budgets were not checked in float32; export the run's folder to check them")
		return nil
	}
	r, err := run.Open(from)
	if err != nil {
		return err
	}
	problem, err := r.Source.Problem()
	if err != nil && r.Source.Unread {
		c.note("warning: the budgets were not checked in float32: %v", err)
		return nil
	}
	if err != nil {
		return err
	}
	on, err := backend.Open("cpu", backend.Options{})
	if err != nil {
		return err
	}
	defer on.Close()
	double, err := solver.Evaluate(ctx, problem, on, p, solver.Settings{})
	if err != nil {
		return err
	}
	single, err := solver.Evaluate(ctx, problem, on, feedback.Wrap[policy.Policy](feedback.Of(p).InFloat32()), solver.Settings{})
	if err != nil {
		return err
	}
	const advice = "nothing was written. Export it in f64, or give the policy inputs that lie near 0, such as an error in place of a temperature"
	if single.Diverged > double.Diverged {
		return fault.Input("in float32 the closed loop diverges in %s; %s", counted(int64(single.Diverged), "episode"), advice)
	}
	for i, after := range single.Constraints {
		if before := double.Constraints[i]; roundingHurts(before, after) {
			return fault.Input("in float32 the budget %q is %s at %.7g, where in float64 it is %s at %.7g; %s", after.Name, after.Status, after.Mean, before.Status, before.Mean, advice)
		}
	}
	if before, after := float64(double.Objective.Mean), float64(single.Objective.Mean); math.Abs(after-before) > 0.01*math.Abs(before) {
		c.note("warning: in float32 the objective is %.4g, where in float64 it is %.4g", after, before)
	}
	c.note("checked in float32: no budget is worse for it, over %s", counted(int64(single.Episodes), "episode"))
	return nil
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
