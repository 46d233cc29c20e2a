package paper

import (
	"cmp"
	"context"
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/lq"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// Riccati is the oracle for linear-quadratic problems. An iteration is one Newton step on the
// dual. It fills in the defaults of s.
func Riccati(spec *model.Spec, _ engine.Backend, s *Settings) (method.Method, error) {
	c, err := newClosedForm("riccati", spec, s.Features)
	if err != nil {
		return nil, err
	}
	s.Iterations, s.LambdaMax = cmp.Or(s.Iterations, dualSteps), cmp.Or(s.LambdaMax, math.Inf(1))
	r := &riccati{closedForm: c, iterations: s.Iterations}
	if r.dual, r.now.Point, err = c.start(s); err != nil {
		return nil, err
	}
	return r, nil
}

type riccati struct {
	*closedForm
	dual       lq.Dual
	iterations int
	now        struct {
		Iterations int
		Point      lq.Point
		Stop       string
	}
}

func (r *riccati) Step(ctx context.Context) error {
	type step struct {
		point    lq.Point
		progress lq.Progress
		err      error
	}
	from := r.now.Point
	next, err := detach(ctx, true, func() (s step) {
		s.point, s.progress, s.err = r.dual.Step(ctx, from)
		return s
	})
	if err = cmp.Or(err, next.err); err != nil {
		return err
	}
	r.now.Point = next.point
	r.now.Iterations++
	switch progress := next.progress; {
	case progress == lq.Solved:
		r.now.Stop = method.Converged
	case progress == lq.Infeasible:
		r.now.Stop = method.Infeasible
	case progress == lq.Stuck || r.now.Iterations >= r.iterations:
		r.now.Stop = method.IterationLimit
	}
	return nil
}

func (r *riccati) Progress() method.Progress {
	return method.Progress{Iterations: r.now.Iterations, Values: r.signed(r.now.Point.Values), Multipliers: r.now.Point.Lambda, Stop: r.now.Stop}
}

func (r *riccati) Law() (*feedback.Law, error) { return r.lawOf(r.now.Point.K) }

func (r *riccati) State() any { return &r.now }

func (r *riccati) Finish(ctx context.Context) (method.Outcome, error) {
	outcome, infeasible, err := r.judge(ctx, r.Progress().Values)
	switch {
	case infeasible:
		r.now.Stop = method.Infeasible
	case r.now.Stop == method.IterationLimit && r.now.Iterations < r.iterations:
		outcome.Notes = append(outcome.Notes, "the multipliers reached a point past which the Riccati equation has no unique solution, "+
			"as a bound that asks for large states or actions can cause; this policy may not be the best, so try the method auto")
	}
	outcome.Notes = append(outcome.Notes, tauNotes(r.spec, r.dual.Tau, r.now.Point.Lambda, r.now.Stop)...)
	return outcome, err
}
