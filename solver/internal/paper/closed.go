package paper

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/lq"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// closedForm is a linear-quadratic problem. Its gains read (s, 1), whatever the stored policy does.
type closedForm struct {
	*lq.Problem
	spec  *model.Spec
	basis *features.Basis // linear or affine
	notes []string
}

// newClosedForm says why the method name cannot take the problem, if it cannot.
//
// The best of all policies is affine. So it is also the best with quadratic or rbf features, and
// the best with linear ones where it has no offset. For other features it is not the answer.
func newClosedForm(name string, spec *model.Spec, kind string) (*closedForm, error) {
	if err := checkDiscounted(name, spec); err != nil {
		return nil, err
	}
	if err := checkLinear(name, spec, kind); err != nil {
		return nil, err
	}
	problem, err := lq.Read(spec)
	if err != nil {
		return nil, fault.Input("the method %s needs a linear-quadratic problem, and this is not one: %w; use the method auto", name, err)
	}
	c := &closedForm{Problem: problem, spec: spec}
	if kind == "" {
		kind = spec.FeatureKind
	}
	switch {
	case kind == "list":
		return nil, fault.Input("the method %s cannot keep to a list of features; set the features to affine, or use the method auto", name)
	case kind == "linear" && !problem.Centred():
		return nil, fault.Input("the problem has linear terms or offsets, so the method %s needs a policy with an offset; set the features to affine, or use the method auto", name)
	case kind == "auto":
		kind = "affine"
	case kind != "linear" && kind != "affine":
		c.notes = append(c.notes, fmt.Sprintf("the best policy of a linear-quadratic problem is affine, so the %s features were left out", kind))
		kind = "affine"
	}
	if !c.horizonIsLong() {
		c.notes = append(c.notes, fmt.Sprintf("the values are those of an infinite horizon; an episode's %d steps hold %.4g%% of its weight", spec.Horizon, 100*(1-c.tail())))
	}
	if c.basis, err = features.New(spec, kind); err != nil || name != "approx" {
		return c, err
	}
	return c, checkCriticSize(name, spec.StateSize+1, spec.ActionSize)
}

// tail is the share of a discounted sum's weight that lies past the horizon.
func (c *closedForm) tail() float64 { return math.Pow(c.Discount, float64(c.spec.Horizon)) }

// horizonIsLong holds from the default horizon on.
func (c *closedForm) horizonIsLong() bool { return c.tail() <= 1.000001e-4 }

// close takes a gain on s or on (s, 1), by rows.
func (c *closedForm) close(k []float64) (*lq.Policy, bool) {
	gain := mat.NewDense(c.Actions, c.States+1, nil)
	gain.Copy(mat.NewDense(c.Actions, len(k)/c.Actions, k))
	return c.Close(gain)
}

// signed turns costs into the user's signs.
func (c *closedForm) signed(costs []float64) []float64 {
	values := make([]float64, len(costs))
	for i, cost := range costs {
		values[i] = 0 - c.spec.Signals[i].Sign*cost // a zero stays +0
	}
	return values
}

func (c *closedForm) evaluator(s Settings) evaluator {
	return func(_ context.Context, it *iterate) error {
		policy, stable := c.close(it.K)
		if stable {
			it.Values, it.StdErrs = c.signed(policy.Values()), make([]float64, len(c.Costs))
		}
		if !stable || !finite(it.Values) {
			return fmt.Errorf("the policy made the plant unstable, so its values are infinite: eta = %g is too large a step, or the problem rewards large states; lower eta", s.Eta)
		}
		return nil
	}
}

func (c *closedForm) lawOf(k []float64) (*feedback.Law, error) {
	var weights []float64
	for row := range slices.Chunk(k, c.States+1) {
		weights = append(weights, row[:c.basis.Size]...)
	}
	return c.basis.Law(nil, weights)
}

// dualSteps is many times what Newton's method takes on the dual.
const dualSteps = 200

// judge gives the verdict on exact values. Where they miss a bound, it finds out whether every policy does.
func (c *closedForm) judge(ctx context.Context, values []float64) (outcome method.Outcome, infeasible bool, err error) {
	outcome = method.Outcome{Verdict: certify.Exact(c.spec, values), Notes: slices.Clone(c.notes)}
	if outcome.Verdict.Status == certify.Feasible {
		return outcome, false, nil
	}
	// An objective that has no best policy without τ leaves the question open.
	point, progress, err := lq.Dual{Problem: c.Problem, Max: math.Inf(1)}.Solve(ctx, dualSteps)
	if err != nil || progress != lq.Infeasible {
		return outcome, false, ctx.Err()
	}
	best := c.signed(point.Values)[1:]
	outcome.Best = map[int]float64{}
	for i, slope := range point.Slope {
		if slope > 1e-9*boundSize(c.spec.Constraints()[i]) {
			outcome.Best[i] = best[i]
		}
	}
	note := "no policy keeps all the bounds together"
	if constraint := c.spec.Constraints()[0]; len(best) == 1 {
		note = fmt.Sprintf("no policy keeps %q at its bound of %g: the best that any reaches is %.6g", constraint.Name, constraint.Bound, best[0])
	}
	outcome.Notes = append(outcome.Notes, note)
	return outcome, true, nil
}

// start is the dual's first point. It refuses a plant or a cost that has no best policy.
func (c *closedForm) start(s *Settings) (lq.Dual, lq.Point, error) {
	dual := lq.Dual{Problem: c.Problem, Tau: s.Tau, Max: s.LambdaMax}
	point, err := dual.Start()
	if err != nil {
		err = fault.Input("%w", err)
	}
	return dual, point, err
}
