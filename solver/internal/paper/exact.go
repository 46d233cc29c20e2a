package paper

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// Exact is D-PGPD: Q and V in closed form. It fills in the defaults of s.
func Exact(spec *model.Spec, _ engine.Backend, s *Settings) (method.Method, error) {
	l, _, err := newExact("exact", spec, s)
	if err != nil {
		return nil, err
	}
	return l, nil
}

func newExact(name string, spec *model.Spec, s *Settings) (*loop, *closedForm, error) {
	c, err := newClosedForm(name, spec, s.Features)
	if err != nil {
		return nil, nil, err
	}
	if err := s.settle(name, c.States+1+c.Actions); err != nil {
		return nil, nil, err
	}
	if _, _, err := c.start(s); err != nil {
		return nil, nil, err
	}
	first, err := c.Stabilize()
	if err != nil {
		return nil, nil, err
	}
	l := &loop{
		Settings: *s, spec: spec, evaluate: c.evaluator(*s), critic: c.critic(s.Tau), actor: proximal(c.Actions, s.Eta, s.Tau),
		law: func(it *iterate) (*feedback.Law, error) { return c.lawOf(it.K) },
		now: iterate{K: mat.DenseCopyOf(first.K).RawMatrix().Data, Lambda: make([]float64, len(c.Limits))},
	}
	if slices.ContainsFunc(l.now.K, func(k float64) bool { return k != 0 }) {
		l.notes = []string{"the plant is unstable without control, so the search started from a stabilizing policy, not from zero"}
	}
	l.converged = func(it *iterate) bool { return l.dualSettled(it) && c.greedy(it, l.Tau) }
	l.judge = func(ctx context.Context, it *iterate) (method.Outcome, error) {
		if err := l.begin(ctx, it); err != nil {
			return method.Outcome{}, err
		}
		outcome, infeasible, err := c.judge(ctx, it.Values)
		if infeasible {
			it.Stop = method.Infeasible
		}
		return outcome, err
	}
	return l, c, nil
}

// critic is Q in closed form.
func (c *closedForm) critic(tau float64) critic {
	return func(_ context.Context, it *iterate) (estimate, error) {
		policy, _ := c.close(it.K) // it is stable, since it has values
		q := policy.Q(c.Lagrangian(it.Lambda, tau))
		q.Scale(-1, q)
		for i := c.States + 1; i <= c.States+c.Actions; i++ {
			q.Set(i, i, q.At(i, i)+tau/2) // the primal step charges the first action
		}
		return estimate{form: q}, nil
	}
}

// The two tests of a saddle point. Neither reads η, so short steps don't pass for convergence.

// dualSettled holds if λ minimizes the Lagrangian of the iterate's policy.
func (l *loop) dualSettled(it *iterate) bool {
	for i, c := range l.spec.Constraints() {
		gradient := l.dualGradient(it, i)
		blocked := gradient > 0 && it.Lambda[i] == 0 || gradient < 0 && it.Lambda[i] == l.LambdaMax
		if !blocked && math.Abs(gradient) > 1e-10*boundSize(c) {
			return false
		}
	}
	return true
}

// greedy holds if the policy maximizes the Lagrangian of the iterate's λ.
func (c *closedForm) greedy(it *iterate, tau float64) bool {
	policy, _ := c.close(it.K)
	best, ok := policy.Greedy(policy.Q(c.Lagrangian(it.Lambda, tau)))
	if !ok {
		return false
	}
	best.Sub(best, policy.K)
	return mat.Norm(best, 2) <= 1e-9*mat.Norm(policy.K, 2)
}
