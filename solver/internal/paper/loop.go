// Package paper holds the methods of Rozada, Ding, Marques and Ribeiro (AAAI 2025): one
// primal-dual loop, and the parts that make it exact, approx, sampled or pgdual.
//
// Inside it every signal is a reward: V is signed so that more is better.
package paper

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// iterate is the pair (π, λ), and all else that a step changes. Checkpoints hold its field names.
type iterate struct {
	Iterations int
	Steps      int64
	// K is the policy's row-major weights, and Placement places its features.
	K, Placement []float64
	Lambda       []float64
	// Values and StdErrs are K's, in the user's signs. They are empty before the first step.
	Values, StdErrs []float64
	SGD             sgdState
	Adam            adamState
	Swings          swings
	Stop            string
}

// policyParams is how a rollout's params start.
func (it *iterate) policyParams() []float64 { return slices.Concat(it.K, it.Placement) }

// The parts of a method. Each reads an iterate and may assign its own fields of it, but writes
// into none of its slices, which the last good iterate shares.
type (
	// evaluator sets Values and StdErrs.
	evaluator func(ctx context.Context, it *iterate) error
	// critic estimates Q for the iterate's policy and multipliers.
	critic func(ctx context.Context, it *iterate) (estimate, error)
	// actor returns the next K.
	actor func(q estimate, it *iterate) ([]float64, error)
)

// estimate is Q(s, a) = zᵀ form z, with z = (ψ(s), a).
type estimate struct {
	form *mat.Dense
	// moment is the mean of ψψᵀ over the critic's samples, where the actor needs it.
	moment *mat.Dense
}

// blocks returns the form's rows for the actions: the cross terms, and the curvature.
func (q estimate) blocks(actions int) (cross, curvature mat.Matrix) {
	size, _ := q.form.Dims()
	features := size - actions
	return q.form.Slice(features, size, 0, features), q.form.Slice(features, size, features, size)
}

// loop is the primal-dual iteration.
type loop struct {
	Settings
	spec *model.Spec
	now  iterate

	prepare  evaluator // runs once, before the first evaluation; may be nil
	evaluate evaluator
	critic   critic
	actor    actor
	// converged is nil for the methods whose noise never lets them tell.
	converged func(it *iterate) bool
	law       func(it *iterate) (*feedback.Law, error)
	// judge is nil where the verdict is left to rollouts.
	judge func(ctx context.Context, it *iterate) (method.Outcome, error)
	notes []string

	looksAhead bool
	early      *earlyCritic
}

func (l *loop) Step(ctx context.Context) error {
	next := l.now
	if err := l.advance(ctx, &next); err != nil {
		return fmt.Errorf("iteration %d: %w", l.now.Iterations+1, err)
	}
	next.Swings = next.Swings.record(&next, l.Iterations)
	switch {
	case l.converged != nil && l.converged(&next):
		next.Stop = method.Converged
	case next.Iterations < l.Iterations:
	case l.circling(&next) >= 0:
		next.Stop = method.Circling
	default:
		next.Stop = method.IterationLimit
	}
	l.now = next
	return nil
}

// advance is one iteration. The primal and the dual step both read the old pair.
func (l *loop) advance(ctx context.Context, it *iterate) error {
	if err := l.begin(ctx, it); err != nil {
		return err
	}
	q, err := l.criticize(ctx, it)
	if err != nil {
		return err
	}
	k, err := l.actor(q, it)
	if err != nil {
		return err
	}
	if !finite(k) {
		return l.diverged("the policy's weights", it)
	}
	it.K, it.Lambda = k, l.dualStep(it)
	it.Iterations++
	return l.evaluateAndLookAhead(ctx, it)
}

func (l *loop) begin(ctx context.Context, it *iterate) error {
	if it.Values != nil {
		return nil
	}
	if l.prepare != nil {
		if err := l.prepare(ctx, it); err != nil {
			return err
		}
	}
	return l.evaluateAndLookAhead(ctx, it)
}

// dualStep is λ⁺ = clamp(λ − η (V_g + τλ), 0, λmax).
func (l *loop) dualStep(it *iterate) []float64 {
	lambda := slices.Clone(it.Lambda)
	if l.dualDue(it) {
		for i := range lambda {
			lambda[i] = min(max(lambda[i]-l.DualEta*l.dualGradient(it, i), 0), l.LambdaMax)
		}
	}
	return lambda
}

func (s Settings) dualDue(it *iterate) bool { return it.Iterations%s.DualEvery == 0 }

// dualGradient is V_g + τλ for constraint i.
func (l *loop) dualGradient(it *iterate, i int) float64 {
	c := l.spec.Constraints()[i]
	return c.Sign*(it.Values[i+1]-c.Bound) + l.Tau*it.Lambda[i]
}

// weights gives each signal's weight in the Lagrangian, its sign included.
func weights(spec *model.Spec, lambda []float64) []float64 {
	w := append([]float64{1}, lambda...)
	for i, signal := range spec.Signals {
		w[i] *= signal.Sign
	}
	return w
}

func (l *loop) Progress() method.Progress {
	p := method.Progress{Iterations: l.now.Iterations, Steps: l.now.Steps, Values: l.now.Values, Multipliers: l.now.Lambda, Stop: l.now.Stop}
	if p.Values == nil {
		p.Values = slices.Repeat([]float64{math.NaN()}, len(l.spec.Signals))
	}
	return p
}

func (l *loop) Law() (*feedback.Law, error) { return l.law(&l.now) }

func (l *loop) State() any { return &l.now }

func (l *loop) Finish(ctx context.Context) (outcome method.Outcome, err error) {
	last := l.now
	if l.judge != nil {
		if outcome, err = l.judge(ctx, &last); err != nil {
			return outcome, err
		}
	}
	l.dropEarly(&last)
	l.now = last
	outcome.Notes = slices.Concat(l.notes, l.circlingNotes(&last), tauNotes(l.spec, l.Tau, last.Lambda, last.Stop), outcome.Notes)
	return outcome, nil
}

// tauNotes explains a miss that is by design.
func tauNotes(spec *model.Spec, tau float64, lambda []float64, stop string) (notes []string) {
	for i, c := range spec.Constraints() {
		if miss := tau * lambda[i]; miss > 0 && stop != method.Infeasible {
			notes = append(notes, fmt.Sprintf("tau = %g makes the method aim past the bound of %q, by tau × multiplier = %.3g", tau, c.Name, miss))
		}
	}
	return notes
}

func finite(values []float64) bool {
	for _, v := range values {
		if !(math.Abs(v) <= math.MaxFloat64) {
			return false
		}
	}
	return true
}

// diverged words the likely cause of a NaN or an infinity.
func (s Settings) diverged(what string, it *iterate) error {
	if it.Iterations == 0 {
		return fmt.Errorf("%s became NaN or infinite under the starting policy: the plant is unstable without control, "+
			"or an expression leaves its domain; check the model, or use the method auto", what)
	}
	return fmt.Errorf("%s became NaN or infinite, most likely because eta = %g is too large a step, or else because "+
		"an expression left its domain; lower eta, or use the method auto", what, s.Eta)
}
