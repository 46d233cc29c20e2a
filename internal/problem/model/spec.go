// Package model turns the statement of a problem into checked functions of flat vectors.
package model

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/fitted"
	"github.com/dpgpd/dpgpd/internal/problem/integrate"
)

// The limits on a problem.
const (
	MaxStates         = 256
	MaxActions        = 256
	MaxNoises         = 1024 // per step, and per episode
	MaxObservations   = 1024
	MaxConstraints    = 32
	MaxFeatures       = 1024
	MaxCriticFeatures = 4096
	MaxHorizon        = 1_000_000
	MaxSubsteps       = 1000
	MaxLayers         = feedback.MaxLayers
	MaxLayerWidth     = feedback.MaxLayerWidth
	MaxMemory         = feedback.MaxMemory
	MaxWeights        = 1 << 22
	MaxNameLength     = 100
	// LeastWorst is the smallest share of episodes that a signal may be the mean of.
	LeastWorst = 1e-4
	// MaxInstructions bounds the scalar operations of each compiled part, such as the dynamics of one step.
	MaxInstructions = 300_000
)

// Over is how a signal's steps make up the value of an episode.
type Over string

// The ways to score a signal.
const (
	Sum     Over = "sum"
	Average Over = "average"
	Final   Over = "final"
	Ever    Over = "ever"
	Max     Over = "max"
	Min     Over = "min"
)

// Extreme holds for the ways that one moment of an episode decides.
func (o Over) Extreme() bool { return o == Ever || o == Max || o == Min }

// Variable is a named vector.
type Variable struct {
	Name string
	Size int
}

// ElementNames names each element of the variables: x, or p[0] and p[1].
func ElementNames(variables []Variable) []string {
	var names []string
	for _, v := range variables {
		if v.Size == 1 {
			names = append(names, v.Name)
			continue
		}
		for i := range v.Size {
			names = append(names, fmt.Sprintf("%s[%d]", v.Name, i))
		}
	}
	return names
}

// Signal is the objective or a constraint. Its values and its bound are in the user's sign.
type Signal struct {
	Name string
	// Sign is 1 where more is better (maximize, at least), and -1 where less is.
	Sign  float64
	Bound float64
	// Within is above 0 for an equality, which holds that near its Bound. Its Sign is -1.
	Within float64
	Over   Over
	// Worst, unless it is 0, is the share of the episodes whose mean counts, taken from the bad end. It is under 1.
	Worst float64
	// StateOnly holds if the signal reads no action and no per-step noise.
	StateOnly bool
}

// Range is where a constraint's expectation must lie. One end is infinite, but for an equality.
func (s Signal) Range() (low, high float64) {
	switch {
	case s.Within > 0:
		return s.Bound - s.Within, s.Bound + s.Within
	case s.Sign > 0:
		return s.Bound, math.Inf(1)
	default:
		return math.Inf(-1), s.Bound
	}
}

// Sampler is a function whose last two arguments are uniform and normal draws.
type Sampler struct {
	*graph.Func
	engine.Draws
}

// Spec is a checked problem. It is immutable, and its functions work on flat vectors:
// x holds the states and then the per-episode noise, a the actions, w the per-step noise.
type Spec struct {
	Name          string
	Discount      float64
	Horizon       int
	HorizonStated bool
	Dt            float64 // 0 unless stated
	// RunsOn holds if the controller stays in service after the horizon.
	RunsOn bool
	// Stepping is how Move, Next and Dynamics cover a step: at first, as the problem asked.
	Stepping integrate.Stepping

	States, EpisodeNoises, Actions, Noises, Algebraics, Observations []Variable
	// StateSize counts the states alone, and FullSize all of x.
	StateSize, FullSize, ActionSize, NoiseSize, ObsSize int
	// Observed holds if the policy sees a stated list, and not simply the states.
	Observed bool
	// Min and Max are infinite where an action has no constant bound.
	Min, Max []float64
	// Choices says which actions take separate values, and which are decided once.
	Choices feedback.Choices
	// Delays has one for each element of the actions, and is nil if none is ever late.
	Delays []Delay
	// Signals holds the objective and then the constraints.
	Signals []Signal

	Init    Sampler     // (draws) → x
	Sample  Sampler     // (draws) → x and a, from the distribution that the paper's critics are fitted on
	Noise   Sampler     // (x, t, draws) → w
	Observe *graph.Func // (x, w, t) → what the policy sees
	Score   *graph.Func // (x, a, w, t) → each signal
	Next    *graph.Func // (x, a, w, t) → x
	Arrived *graph.Func // (x, a, w, t) → the actions that the plant gets; nil without Delays
	// Move is a whole step, under the problem's own laws if those given are nil.
	Move func(x, a, w, t graph.Expr, under *Laws) Moved
	// Dynamics is Next, lowered. Strained has Moved.Strain as further outputs.
	Dynamics, Strained *lane.Program
	// Laws, Scores and Inputs are as the problem wrote them, for analysis: unlike the functions above, they give no NaN
	// for a comparison with one. Laws holds the rate of each element of x that HasRate, and the others' next values.
	Laws, Scores, Inputs *lane.Program
	HasRate              []bool

	laws, scores *graph.Func
	motion       *motion
	undelayed    *lane.Program
	keeping      *keeping

	// FeatureKind is auto, linear, affine, quadratic, rbf, neural or list.
	FeatureKind  string
	FeatureList  *graph.Func // (seen) → features, for a list
	FeatureNames []string    // of a list
	// Hidden holds the width of each hidden layer. Nil leaves it to the kind of features.
	Hidden []int
	// Memory counts the numbers that the policy learns to keep from step to step.
	Memory int
	// Clock says whether the policy counts its steps. Nil leaves it to the search.
	Clock *bool
	// Calibrated holds if the bounds were moved by a gap that was measured for the starting policy, and so holds only near it.
	Calibrated bool

	// PolicyStates are what the user's own part of the controller keeps, starting at PolicyInit.
	PolicyStates []Variable
	PolicyInit   []float64
	// Each of these is nil where the problem has none. seen is the observation, and then the policy's states.
	Base    *graph.Func // (seen) → a
	Limits  *graph.Func // (seen) → each action's min, and then each max, all between Min and Max
	Advance *graph.Func // (seen, a) → the policy's states
	// Definitions holds "name = formula" for the names that the observations read, down to variables and params.
	Definitions []string
	// Data lists what was read from tables.
	Data []Data

	// Indexes lists the indices that vary, and IndexValues, (x, a, w, t), gives each. It is nil if there are none.
	Indexes     []Index
	IndexValues *graph.Func

	// Pins is nil if the plant reads no per-episode noise.
	Pins *Pins
	// Params lists those of a file. Varying reads it again, with some of them as per-episode noises that keep their values.
	Params  []Variable
	Varying func(params []string) (*Spec, error)
	// Errors is nil but for a search that is WithErrors.
	Errors *Errors

	// Fit is nil unless the problem is a file with a [fit] table, and Fitted until that has been fitted.
	Fit    *Fit
	Fitted *fitted.Model
	// Unfitted names the plant's networks that are still 0.
	Unfitted []string

	// Settings holds the solver settings that the problem suggests for each method, and under ""
	// for all methods. Keys are those of a file's [solver] table.
	Settings map[string]map[string]any
}

// Data is a param that was read from a table.
type Data struct {
	Name    string   `json:"name"`
	File    string   `json:"file"`
	Rows    int      `json:"rows"`
	Columns []string `json:"columns"`
	// Values holds the numbers row by row, and is not to be changed.
	Values []float64 `json:"-"`
}

// SeenSize counts what the features read: the observation, and then the policy's states.
func (s *Spec) SeenSize() int { return s.ObsSize + len(s.PolicyInit) }

// HasBase reports whether the problem states a law that the learned part adds to.
func (s *Spec) HasBase() bool { return s.Base != nil }

// HasOwnParts reports whether the controller has a base law, states, or bounds that vary.
func (s *Spec) HasOwnParts() bool { return s.Base != nil || s.Limits != nil || s.Advance != nil }

// HasNoise reports whether a noise of either kind has this name.
func (s *Spec) HasNoise(name string) bool {
	return slices.ContainsFunc(slices.Concat(s.EpisodeNoises, s.Noises), func(v Variable) bool { return v.Name == name })
}

// Constraints is Signals without the objective.
func (s *Spec) Constraints() []Signal { return s.Signals[1:] }

// Deterministic holds if every episode is the same.
func (s *Spec) Deterministic() bool {
	return s.Init.Draws == engine.Draws{} && s.Noise.Draws == engine.Draws{}
}

// Suggested returns the settings that the problem suggests for a method.
func (s *Spec) Suggested(method string) map[string]any {
	settings := map[string]any{}
	maps.Copy(settings, s.Settings[""])
	maps.Copy(settings, s.Settings[method])
	return settings
}

// WithBound returns a copy with another bound on one constraint.
func (s *Spec) WithBound(constraint int, bound float64) (*Spec, error) {
	changed := *s
	changed.Signals = slices.Clone(s.Signals)
	changed.Constraints()[constraint].Bound = bound
	return &changed, cmp.Or(changed.Constraints()[constraint].checkBound(), changed.checkShare(constraint))
}

// Handle is the underlying type of envs.Problem, which keeps the Spec out of the public API.
type Handle struct{ spec *Spec }

type handle interface{ ~struct{ spec *Spec } }

// Wrap returns the public face of a spec: model.Wrap[envs.Problem](s).
func Wrap[P handle](s *Spec) *P {
	p := P(Handle{s})
	return &p
}

// Of returns the spec behind a problem, and nil for a nil or zero problem.
func Of[P handle](p *P) *Spec {
	if p == nil {
		return nil
	}
	return Handle(*p).spec
}
