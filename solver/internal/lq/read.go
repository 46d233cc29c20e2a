// Package lq proves that a problem is linear-quadratic, reads its matrices, and solves it in
// closed form over the infinite horizon.
//
// Inside it every signal is a cost. The state is y = (s, 1), so that constant and linear terms
// need no case of their own, and z = (y, a).
package lq

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Problem is a discounted linear-quadratic problem. It is immutable.
type Problem struct {
	Discount        float64
	States, Actions int
	// Dynamics maps z to the mean of the next y, and Noise is that y's covariance.
	Dynamics, Noise *mat.Dense
	// Start is E yyᵀ at step 0.
	Start *mat.Dense
	// Costs holds the objective and then each constraint: its mean at a step is zᵀ cost z.
	Costs []*mat.Dense
	// Limits holds the most that each constraint's cost may sum to.
	Limits []float64
}

// Read returns a problem's matrices, or says what is the first thing that is not linear-quadratic.
// The problem's signals must be discounted sums.
func Read(spec *model.Spec) (*Problem, error) {
	if err := checkStructure(spec); err != nil {
		return nil, err
	}
	r := newReader(spec)
	p := &Problem{Discount: spec.Discount, States: spec.StateSize, Actions: spec.ActionSize}
	for _, c := range spec.Constraints() {
		p.Limits = append(p.Limits, -c.Sign*c.Bound)
	}
	for _, read := range []func(*Problem) error{r.readNoise, r.readDynamics, r.readCosts, r.readStart} {
		if err := read(p); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func checkStructure(spec *model.Spec) error {
	if spec.Observed {
		return errors.New("its policy sees what observe lists, not the whole state")
	}
	if len(spec.EpisodeNoises) > 0 {
		return fmt.Errorf("the noise %q is drawn per episode", spec.EpisodeNoises[0].Name)
	}
	for i, name := range model.ElementNames(spec.Actions) {
		if !math.IsInf(spec.Min[i], 0) || !math.IsInf(spec.Max[i], 0) {
			return fmt.Errorf("the action %s is clipped to its bounds", name)
		}
	}
	return nil
}

// reader numbers the variables: 1, the states, the actions, and then the draws, each standardized.
type reader struct {
	spec                       *model.Spec
	states, actions, noises, t port
	firstDraw                  int
}

func variables(first int, names []string) port {
	p := port{names: names}
	for i := range names {
		p.values = append(p.values, variable(first+i))
	}
	return p
}

func newReader(spec *model.Spec) *reader {
	return &reader{
		spec: spec, firstDraw: 1 + spec.StateSize + spec.ActionSize,
		states:  variables(1, model.ElementNames(spec.States)),
		actions: variables(1+spec.StateSize, model.ElementNames(spec.Actions)),
		t:       port{[]poly{{flaw: 1}}, []string{"t"}},
	}
}

// position is where a variable other than a draw lies in z.
func (r *reader) position(v int32) int {
	switch n := r.spec.StateSize; {
	case v == 0:
		return n
	case int(v) <= n:
		return int(v) - 1
	default:
		return int(v)
	}
}

func (r *reader) draws(d engine.Draws) []port {
	uniforms := variables(r.firstDraw, slices.Repeat([]string{"uniform(0, 1)"}, d.Uniforms))
	for i, standard := range uniforms.values {
		uniforms.values[i] = constant(0.5).plus(1/math.Sqrt(12), standard)
	}
	return []port{uniforms, variables(r.firstDraw+d.Uniforms, slices.Repeat([]string{"normal(0, 1)"}, d.Normals))}
}

// check names the first output that is flawed or not finite. what is a format for its name.
func check(e *expansion, outputs []poly, what string, names []string) error {
	for i, output := range outputs {
		if output.flaw != 0 && e.work > maxWork {
			return fmt.Errorf(what+" is too large to expand: the limit is %d terms", names[i], maxWork)
		}
		if output.flaw != 0 {
			return fmt.Errorf(what+" has the term %s", names[i], e.describeFlaw(output))
		}
		if !output.finite() {
			return fmt.Errorf(what+" has a coefficient that is NaN or infinite", names[i])
		}
	}
	return nil
}

func (r *reader) readNoise(*Problem) error {
	program, err := lower.Func(r.spec.Noise.Func)
	if err != nil {
		return err
	}
	e, values := expand(program, 1, append([]port{r.states, r.t}, r.draws(r.spec.Noise.Draws)...)...)
	r.noises = port{values, model.ElementNames(r.spec.Noises)}
	return check(e, values, "the draw of %s", r.noises.names)
}

func (r *reader) readDynamics(p *Problem) error {
	e, next := expand(r.spec.Laws, 1, r.states, r.actions, r.noises, r.t)
	if err := check(e, next, "the update of %s", r.states.names); err != nil {
		return err
	}
	if r.spec.Continuous() {
		flow(r.spec, next)
		if err := check(e, next, "the update of %s", r.states.names); err != nil {
			return err
		}
	}
	p.Dynamics, p.Noise = r.moments(next, r.spec.Noise.Draws)
	return nil
}

func (r *reader) readStart(p *Problem) error {
	program, err := lower.Func(r.spec.Init.Func)
	if err != nil {
		return err
	}
	e, start := expand(program, 1, r.draws(r.spec.Init.Draws)...)
	if err := check(e, start, "the init of %s", r.states.names); err != nil {
		return err
	}
	mean, covariance := r.moments(start, r.spec.Init.Draws)
	covariance.RankOne(covariance, 1, mean.ColView(p.States), mean.ColView(p.States))
	p.Start = covariance
	return nil
}

// moments takes a state that is affine in z and the draws. It returns the map from z to the mean
// of y, and y's covariance.
func (r *reader) moments(state []poly, d engine.Draws) (mean, covariance *mat.Dense) {
	n := len(state)
	mean = mat.NewDense(n+1, r.firstDraw, nil)
	mean.Set(n, n, 1)
	spread := mat.NewDense(n+1, max(d.Uniforms+d.Normals, 1), nil)
	for i, element := range state {
		for t, c := range element.terms {
			if draw := int(t[1]) - r.firstDraw; draw >= 0 {
				spread.Set(i, draw, c)
			} else {
				mean.Set(i, r.position(t[1]), c)
			}
		}
	}
	return mean, product(spread, spread.T())
}

func (r *reader) readCosts(p *Problem) error {
	e, scores := expand(r.spec.Scores, 2, r.states, r.actions, r.noises, r.t)
	names := []string{"the objective"}
	for _, c := range r.spec.Constraints() {
		names = append(names, fmt.Sprintf("the constraint %q", c.Name))
	}
	if err := check(e, scores, "%s", names); err != nil {
		return err
	}
	for k, score := range scores {
		cost := mat.NewDense(r.firstDraw, r.firstDraw, nil)
		for _, t := range score.sorted() {
			half := -r.spec.Signals[k].Sign * score.terms[t] / 2
			if int(t[1]) >= r.firstDraw { // a draw has mean 0 and variance 1
				if t[0] != t[1] {
					continue
				}
				t = term{}
			}
			i, j := r.position(t[0]), r.position(t[1])
			cost.Set(i, j, cost.At(i, j)+half)
			cost.Set(j, i, cost.At(j, i)+half)
		}
		p.Costs = append(p.Costs, cost)
	}
	return nil
}

// Centred holds if nothing pulls the state or the action away from zero, so that the best policy
// has no offset.
func (p *Problem) Centred() bool {
	for _, m := range append([]*mat.Dense{p.Dynamics}, p.Costs...) {
		for i, v := range mat.Col(nil, p.States, m) {
			if i != p.States && v != 0 {
				return false
			}
		}
	}
	return true
}
