package model

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// defaultTail is the discount weight at which the default horizon ends.
const defaultTail = 1e-4

// FeatureKinds are the kinds of features that have a name.
var FeatureKinds = []string{"auto", "linear", "affine", "quadratic", "rbf", "neural"}

var namePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

// CheckName refuses what cannot name a variable, a param or a constraint.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fault.Input("%.60q is not a name: use letters, digits and _, starting with a letter", name)
	}
	if len(name) > MaxNameLength {
		return fault.Input("the name is too long: the limit is %d characters", MaxNameLength)
	}
	if slices.Contains([]string{"and", "or", "not"}, name) {
		return fault.Input("%q is reserved, and cannot be a name", name)
	}
	return nil
}

// CheckTitle refuses what cannot name a problem. Any other text may, and stays text wherever it is written.
func CheckTitle(name string) error {
	if utf8.RuneCountInString(name) > MaxNameLength || strings.ContainsFunc(name, unicode.IsControl) {
		return fault.Input("%.60q cannot name a problem: use one line of at most %d characters", name, MaxNameLength)
	}
	return nil
}

func claimName(taken map[string]bool, at Place) error {
	if err := CheckName(at.Name); err != nil {
		return &Error{at, err}
	}
	if taken[at.Name] {
		return at.errorf("the name is used twice")
	}
	taken[at.Name] = true
	return nil
}

// DefaultHorizon is the first T with discount^T ≤ 1e-4, for a discount strictly between 0 and 1.
func DefaultHorizon(discount float64) int {
	return int(max(1, min(math.Ceil(math.Log(defaultTail)/math.Log(discount)-1e-9), math.MaxInt32)))
}

// CheckDiscount refuses a discount that is out of range, or that needs a horizon and has none.
func CheckDiscount(discount float64, horizonStated bool) error {
	switch {
	case !(discount > 0 && discount <= 1):
		return fault.Input("%v is out of range: it must be above 0 and at most 1", discount)
	case horizonStated:
	case discount == 1:
		return fault.Input("a discount of 1 needs a stated horizon")
	case DefaultHorizon(discount) > MaxHorizon:
		return fault.Input("%v needs a horizon past the limit of %d steps; state a shorter horizon", discount, MaxHorizon)
	}
	return nil
}

func (d *Draft) settleTime(s *Spec) error {
	s.Discount, s.Horizon, s.HorizonStated = d.Discount, d.Horizon, d.Horizon != 0
	s.Dt = d.Dt
	if err := CheckDiscount(d.Discount, s.HorizonStated); err != nil {
		return &Error{Place{Key: "discount"}, err}
	}
	switch {
	case d.Horizon < 0 || d.Horizon > MaxHorizon:
		return Place{Key: "horizon"}.errorf("%d is out of range: the limit is 1 to %d steps", d.Horizon, MaxHorizon)
	case !(d.Dt >= 0) || math.IsInf(d.Dt, 0):
		return Place{Key: "dt"}.errorf("%v is not a positive duration", d.Dt)
	case d.Substeps < 0 || d.Substeps > MaxSubsteps:
		return Place{Key: "substeps"}.errorf("%d is out of range: the limit is 1 to %d", d.Substeps, MaxSubsteps)
	}
	if !s.HorizonStated {
		s.Horizon = DefaultHorizon(d.Discount)
	}
	return nil
}

// admit counts a new variable, unless its name or its size is at fault.
func (d *Draft) admit(e *Entry) error {
	if err := claimName(d.taken, e.place("name")); err != nil {
		return err
	}
	limit := map[Role]int{RoleState: MaxStates, RoleAction: MaxActions, RoleNoise: MaxNoises, RoleEpisodeNoise: MaxNoises, RolePolicyState: MaxStates, RoleAlgebraic: MaxStates}[e.Role]
	if e.Size < 1 {
		return e.place("size").errorf("%d is out of range: a size is 1 or more", e.Size)
	}
	if e.Size > limit-d.sizes[e.Role] {
		return e.place("size").errorf("too many %s elements: the limit is %d", e.Role, limit)
	}
	d.sizes[e.Role] += e.Size
	return nil
}

func (d *Draft) settleVariables(s *Spec) error {
	lists := map[Role]*[]Variable{RoleState: &s.States, RoleAction: &s.Actions, RoleNoise: &s.Noises, RoleEpisodeNoise: &s.EpisodeNoises, RolePolicyState: &s.PolicyStates, RoleAlgebraic: &s.Algebraics}
	for _, e := range d.entries {
		if err := e.Value.Err(); err != nil {
			return err
		}
		*lists[e.Role] = append(*lists[e.Role], e.Variable)
	}
	s.StateSize, s.ActionSize, s.NoiseSize = d.sizes[RoleState], d.sizes[RoleAction], d.sizes[RoleNoise]
	s.FullSize = s.StateSize + d.sizes[RoleEpisodeNoise]
	if s.StateSize == 0 {
		return Place{}.errorf("the problem has no state")
	}
	if s.ActionSize == 0 {
		return Place{}.errorf("the problem has no action")
	}
	return nil
}

// check returns x at the given size, or any size for 0, if it is sound and reads only these roles.
func (d *Draft) check(at Place, x graph.Expr, size int, mayRead ...Role) (graph.Expr, error) {
	switch {
	case !given(x):
		return x, at.errorf("missing")
	case x.Err() != nil:
		return x, at.errorf("%w", x.Err())
	case x.Size() == 0:
		return x, at.errorf("the value is an empty list")
	case size == 1 && x.Size() != 1:
		return x, at.errorf("%s stands where a scalar belongs; reduce it with sum, mean or norm, or pick an element", graph.Describe(x))
	case x.Size() != 1 && graph.Columns(x) > 0:
		return x, at.errorf("the sizes differ: %s stands where a vector belongs; concat joins vectors, and dot multiplies by a matrix", graph.Describe(x))
	case x.Size() != 1 && size > 0 && x.Size() != size:
		return x, at.errorf("the sizes differ: %s stands where a vector of %d belongs", graph.Describe(x), size)
	}
	if values, _ := graph.Values(x); slices.ContainsFunc(values, math.IsNaN) {
		return x, at.errorf("the value is NaN")
	}
	for _, input := range graph.Inputs(x) {
		switch read, ours := d.leaves[input]; {
		case !ours:
			return x, at.errorf("it reads a variable of another problem")
		case slices.Contains(mayRead, read.Role):
		case read.Role == roleUniform || read.Role == roleNormal:
			return x, at.errorf("%s may stand only in init, draw and sample; declare a noise for it", read.Name)
		default:
			return x, at.errorf("it cannot read the %s %q%s", read.Role, read.Name, d.insteadOfHeld(at, input))
		}
	}
	if size == 0 {
		size = x.Size()
	}
	return graph.Reshape(graph.Broadcast(x, size), 0), nil
}

func (d *Draft) reads(x graph.Expr, roles ...Role) bool {
	return slices.ContainsFunc(graph.Inputs(x), func(input graph.Expr) bool { return slices.Contains(roles, d.leaves[input].Role) })
}
