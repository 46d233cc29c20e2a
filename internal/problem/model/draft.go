package model

import (
	"fmt"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/fitted"
)

// Role is what a variable is to a problem.
type Role string

// The roles, as messages word them.
const (
	RoleState        Role = "state"
	RoleAction       Role = "action"
	RoleNoise        Role = "per-step noise"
	RoleEpisodeNoise Role = "per-episode noise"
	RolePolicyState  Role = "policy state"
	RoleAlgebraic    Role = "algebraic variable"
	roleObservation  Role = "observation"
	roleTime         Role = "step number"
	roleUniform      Role = "uniform draw"
	roleNormal       Role = "normal draw"
)

// Entry is a declared variable and what is stated of it. A zero Expr is a key not given.
type Entry struct {
	Variable
	Role Role
	// Value stands for the variable in expressions.
	Value graph.Expr

	Init, Next, Rate, Sample, Min, Max, Base, Draw, Guess, Zero, Values, Delay graph.Expr
	// Replaced is the draw that a noise had before it was given another. It keeps its random numbers, so that the other variables keep theirs.
	Replaced graph.Expr
	// These are an action's.
	Integer, PerEpisode bool

	// added holds if a fit declared it. nominal is the value of a param that varies.
	added   bool
	nominal graph.Expr
	// sent is made by Draft.sent.
	sent graph.Expr
}

// SignalDraft is a signal and its expression.
type SignalDraft struct {
	Signal
	Value graph.Expr
	// Bounds, if not nil, replaces Bound with one for each element of Value.
	Bounds []float64
	// Equality holds even if Within is at fault.
	Equality bool
	// Share is the stated worst, or nil.
	Share *float64
}

// Named is an expression and its text.
type Named struct {
	Name  string
	Value graph.Expr
}

// Draft is a problem being stated, by Go code or from a file. Build checks it all.
type Draft struct {
	Name     string
	Discount float64
	Horizon  int     // 0 for the default
	Dt       float64 // 0 for none
	Substeps int     // 0 for the default
	// RunsOn is nil to leave it to the problem's form. ReadsHorizon says that a number in the plant, the scores or
	// the observation was made from the horizon, which no graph can show.
	RunsOn       *bool
	ReadsHorizon bool

	Objective   *SignalDraft
	Constraints []SignalDraft
	// Observe is nil for a policy that sees the states.
	Observe []Named
	// FeatureKind is empty for the default, and ignored if there is a FeatureList.
	FeatureKind string
	// Clock is nil to leave it to the search.
	Clock *bool
	// FeatureList builds a list of features from what the policy sees, as one flat vector.
	FeatureList func(obs graph.Expr) []Named
	// Hidden is nil to leave the layers to the kind of features.
	Hidden []int
	Memory int
	// Definitions and Data are for the Spec's.
	Definitions []string
	Data        []Data
	Settings    map[string]map[string]any
	// Tolerate, if set, is asked whether a slip may stand. See Slip.
	Tolerate func(slip error) bool
	Fit      *Fit

	fitted   *fitted.Model
	unfitted []string
	open     []OpenNetwork
	opened   bool // by BuildOpen
	doubts
	delayLines

	graph     *graph.Graph
	entries   []*Entry
	leaves    map[graph.Expr]*Entry
	time, obs graph.Expr
	taken     map[string]bool
	sizes     map[Role]int

	indexes     []Index
	indexValues []graph.Expr
}

// maxDraftNodes has room for the dynamics and the scores, each with two indices for each operation.
const maxDraftNodes = 7 * MaxInstructions

// NewDraft starts a problem.
func NewDraft(name string) *Draft {
	d := &Draft{
		Name: name, Settings: map[string]map[string]any{},
		graph: graph.NewSketch(maxDraftNodes, errProgramTooLarge), leaves: map[graph.Expr]*Entry{}, taken: map[string]bool{}, sizes: map[Role]int{},
	}
	d.time = d.leaf(roleTime, "t", 1).Value
	return d
}

func (d *Draft) leaf(role Role, name string, size int) *Entry {
	e := &Entry{Variable: Variable{name, size}, Role: role, Value: d.graph.Input(size)}
	d.leaves[e.Value] = e
	return e
}

// Declare adds a variable. Its keys may be set at any time before Build. If its name or its size is
// at fault, its Value carries the *Error.
func (d *Draft) Declare(role Role, name string, size int) *Entry {
	e := &Entry{Variable: Variable{name, size}, Role: role}
	if err := d.admit(e); err != nil {
		e.Value = graph.Fail(err)
	} else {
		e = d.leaf(role, name, size)
	}
	d.entries = append(d.entries, e)
	return e
}

// Time is the number of the step, from 0.
func (d *Draft) Time() graph.Expr { return d.time }

func notFinite(x float64) bool { return feedback.NotFinite(x) }

func (d *Draft) withRole(role Role) (entries []*Entry) {
	for _, e := range d.entries {
		if e.Role == role {
			entries = append(entries, e)
		}
	}
	return entries
}

func given(x graph.Expr) bool { return x != graph.Expr{} }

// Place locates a key of a problem, as a problem file would spell it.
type Place struct {
	Table string // state, action, noise, algebraic, objective, constraint, policy or policy.state; empty at the top
	Name  string // of the entry, if it has one
	Key   string
}

func (e *Entry) place(key string) Place {
	if e.Role == RoleNoise || e.Role == RoleEpisodeNoise {
		return Place{"noise", e.Name, key}
	}
	if e.Role == RolePolicyState {
		return Place{"policy.state", e.Name, key}
	}
	if e.Role == RoleAlgebraic {
		return Place{"algebraic", e.Name, key}
	}
	return Place{string(e.Role), e.Name, key}
}

func (p Place) String() string {
	text := p.Table
	if p.Name != "" {
		text += fmt.Sprintf(" %.60q", p.Name)
	}
	if text != "" && p.Key != "" {
		text += ", "
	}
	return text + p.Key
}

func (p Place) errorf(format string, args ...any) error {
	return &Error{p, fault.Input(format, args...)}
}

// Error is a fault in the statement of a problem. It matches fault.ErrInput.
type Error struct {
	Place
	Cause error
}

func (e *Error) Error() string {
	if e.Place == (Place{}) {
		return e.Cause.Error()
	}
	return fmt.Sprintf("%v: %v", e.Place, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }
