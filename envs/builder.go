package envs

import (
	"cmp"
	"fmt"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Builder states a problem. Its calls mirror the keys of a problem file, and Build reports the
// first fault. Get one from New; it serves one goroutine.
type Builder struct{ draft *model.Draft }

// New starts a problem whose rewards are discounted by this factor per step.
func New(name string, discount float64) *Builder {
	b := &Builder{model.NewDraft(name)}
	b.draft.Discount = discount
	return b
}

// get lets a Builder that New did not make take calls, until Build refuses it.
func (b *Builder) get() *model.Draft {
	if b == nil || b.draft == nil {
		return model.NewDraft("")
	}
	return b.draft
}

// entryOf lets a zero State or Action take calls. Any expression that reads one is at fault.
func entryOf(entry *model.Entry) *model.Entry { return cmp.Or(entry, new(model.Entry)) }

// Build checks the problem and returns it.
func (b *Builder) Build() (*Problem, error) {
	if b == nil || b.draft == nil {
		return nil, fault.Input("the Builder was not made by envs.New")
	}
	spec, err := b.draft.Build()
	if err != nil {
		return nil, err
	}
	return model.Wrap[Problem](spec), nil
}

// Horizon sets the steps in an episode. By default an episode ends where the discount reaches 1e-4.
func (b *Builder) Horizon(steps int) { b.get().Horizon = steps }

// RunsOn says whether the controller stays in service after the horizon, so that its budgets must last. By default it
// does if the objective is an average or discounted, nothing is final, and nothing but the controller reads Time.
func (b *Builder) RunsOn(runsOn bool) { b.get().RunsOn = &runsOn }

// Integrate sets a step's duration, for states with a Rate, and the Runge-Kutta steps with which a search starts to cover it.
func (b *Builder) Integrate(dt float64, substeps int) { b.get().Dt, b.get().Substeps = dt, substeps }

// Time is the number of the step, from 0.
func (b *Builder) Time() Expr { return b.get().Time() }

// Uniform is size independent draws between low and high. It may stand in a state's Init, a
// noise's draw or a Sample.
func (b *Builder) Uniform(size int, low, high any) Expr {
	return b.get().Uniform(graph.Of(low), graph.Of(high), size)
}

// Normal is size independent normal draws. It may stand where Uniform may.
func (b *Builder) Normal(size int, mean, sd any) Expr {
	return b.get().Normal(graph.Of(mean), graph.Of(sd), size)
}

// LogNormal is the exponential of Normal.
func (b *Builder) LogNormal(size int, mu, sigma any) Expr {
	return b.get().LogNormal(graph.Of(mu), graph.Of(sigma), size)
}

// Exponential is size independent waiting times. It may stand where Uniform may.
func (b *Builder) Exponential(size int, mean any) Expr {
	return b.get().Exponential(graph.Of(mean), size)
}

// Poisson is size independent counts. It may stand where Uniform may.
func (b *Builder) Poisson(size int, mean any) Expr { return b.get().Poisson(graph.Of(mean), size) }

// Bernoulli is size independent draws, each 1 with a chance and otherwise 0. It may stand where Uniform may.
func (b *Builder) Bernoulli(size int, chance any) Expr {
	return b.get().Bernoulli(graph.Of(chance), size)
}

// Choice is size independent draws from 0 to count - 1. It may stand where Uniform may.
func (b *Builder) Choice(size int, count any) Expr { return b.get().Choice(graph.Of(count), size) }

// State is a state variable. It stands for its value in expressions.
type State struct {
	Expr
	entry *model.Entry
}

// State declares a state of init's size. init may read per-episode noise and earlier states.
// The state also needs a Next or a Rate.
func (b *Builder) State(name string, init any) State {
	value := graph.Of(init)
	entry := b.get().Declare(model.RoleState, name, max(value.Size(), 1))
	entry.Init = value
	return State{entry.Value, entry}
}

// Next sets the state's value after a step.
func (s State) Next(value any) { entryOf(s.entry).Next = graph.Of(value) }

// Rate sets the state's time derivative. See Builder.Integrate.
func (s State) Rate(value any) { entryOf(s.entry).Rate = graph.Of(value) }

// Sample sets the distribution on which the paper's methods fit their critic. The default is the start's.
func (s State) Sample(value any) { entryOf(s.entry).Sample = graph.Of(value) }

// Algebraic is a variable that an equation decides. It stands for its value in expressions.
type Algebraic struct {
	Expr
	entry *model.Entry
}

// Algebraic declares a variable of the size of guess, from which Newton's method starts. It also needs a Zero.
func (b *Builder) Algebraic(name string, guess any) Algebraic {
	value := graph.Of(guess)
	entry := b.get().Declare(model.RoleAlgebraic, name, max(value.Size(), 1))
	entry.Guess = value
	return Algebraic{entry.Value, entry}
}

// Zero sets the expression, of the variable's size, that its value makes 0.
func (a Algebraic) Zero(value any) { entryOf(a.entry).Zero = graph.Of(value) }

// Action is an action variable. It stands for its clipped value in expressions.
type Action struct {
	Expr
	entry *model.Entry
}

// Action declares an action with no bounds.
func (b *Builder) Action(name string, size int) Action {
	entry := b.get().Declare(model.RoleAction, name, size)
	return Action{entry.Value, entry}
}

// Bounds limits the action, by a number or one per element. An infinite bound is none.
// Bounds may read what Base may.
func (a Action) Bounds(low, high any) {
	entryOf(a.entry).Min, entryOf(a.entry).Max = graph.Of(low), graph.Of(high)
}

// Integer lets the action take only the whole numbers within its Bounds.
func (a Action) Integer() { entryOf(a.entry).Integer = true }

// Values lets each element of the action take only one of these numbers.
func (a Action) Values(values ...float64) { entryOf(a.entry).Values = graph.Vector(values...) }

// PerEpisode has the action decided once, at step 0, and then held.
func (a Action) PerEpisode() { entryOf(a.entry).PerEpisode = true }

// Delay sets the whole steps that the action takes to reach the plant: a number, one per element, or a bounded expression
// of per-episode noise. The plant and the signals then read the action that arrives, and the policy keeps those on their way.
func (a Action) Delay(steps any) { entryOf(a.entry).Delay = graph.Of(steps) }

// Base sets the user's own law for the action, which the learned part adds to. It may read the policy's
// states and what the policy sees: the states, or the very expressions that Observe was given.
func (a Action) Base(value any) { entryOf(a.entry).Base = graph.Of(value) }

// Sample sets the distribution on which the paper's methods fit their critic. The default is
// uniform in the bounds, or in [-1, 1].
func (a Action) Sample(value any) { entryOf(a.entry).Sample = graph.Of(value) }

// PolicyState is a number or a vector that the controller keeps, such as an integrator or a filter.
type PolicyState struct {
	Expr
	entry *model.Entry
}

// PolicyState declares a state of the controller, of the size of init, a constant. It also needs a Next.
func (b *Builder) PolicyState(name string, init any) PolicyState {
	value := graph.Of(init)
	entry := b.get().Declare(model.RolePolicyState, name, max(value.Size(), 1))
	entry.Init = value
	return PolicyState{entry.Value, entry}
}

// Next sets the state's value after a step. It may read the clipped actions, and what Action.Base may.
func (s PolicyState) Next(value any) { entryOf(s.entry).Next = graph.Of(value) }

// Noise declares a variable drawn afresh at every step. draw may read the states and Time.
func (b *Builder) Noise(name string, draw any) Expr { return b.noise(model.RoleNoise, name, draw) }

// EpisodeNoise declares a variable drawn once per episode, such as an uncertain parameter.
func (b *Builder) EpisodeNoise(name string, draw any) Expr {
	return b.noise(model.RoleEpisodeNoise, name, draw)
}

func (b *Builder) noise(role model.Role, name string, draw any) Expr {
	value := graph.Of(draw)
	entry := b.get().Declare(role, name, max(value.Size(), 1))
	entry.Draw = value
	return entry.Value
}

// Signal is a per-step scalar, and the way its steps make up an episode's value.
// The objective and the constraints are expectations of that value. A vector makes a constraint
// of each element, but for Ever, which asks whether any element holds.
type Signal struct {
	value Expr
	over  model.Over
	worst *float64
}

// Worst makes the signal the mean of a share of the episodes, taken from the bad end (CVaR), in place of the mean of all.
func (s Signal) Worst(share float64) Signal {
	s.worst = &share
	return s
}

// Sum is the discounted sum of the steps.
func Sum(value any) Signal { return Signal{value: graph.Of(value), over: model.Sum} }

// Average is the plain mean of the steps.
func Average(value any) Signal { return Signal{value: graph.Of(value), over: model.Average} }

// Final is the value on the state after the last step.
func Final(value any) Signal { return Signal{value: graph.Of(value), over: model.Final} }

// Ever is 1 if the condition is not 0 at some step, so its expectation is a chance.
func Ever(condition any) Signal { return Signal{value: graph.Of(condition), over: model.Ever} }

// Max is the greatest value at any step.
func Max(value any) Signal { return Signal{value: graph.Of(value), over: model.Max} }

// Min is the least value at any step.
func Min(value any) Signal { return Signal{value: graph.Of(value), over: model.Min} }

func (s Signal) draft(name string, sign, bound float64) *model.SignalDraft {
	return &model.SignalDraft{Signal: model.Signal{Name: name, Sign: sign, Bound: bound, Over: s.over}, Value: s.value, Share: s.worst}
}

// Maximize sets the objective.
func (b *Builder) Maximize(s Signal) { b.get().Objective = s.draft("", 1, 0) }

// Minimize sets the objective.
func (b *Builder) Minimize(s Signal) { b.get().Objective = s.draft("", -1, 0) }

// AtLeast adds a constraint.
func (b *Builder) AtLeast(name string, s Signal, bound float64) {
	b.get().Constraints = append(b.get().Constraints, *s.draft(name, 1, bound))
}

// AtMost adds a constraint.
func (b *Builder) AtMost(name string, s Signal, bound float64) {
	b.get().Constraints = append(b.get().Constraints, *s.draft(name, -1, bound))
}

// EqualTo adds a constraint whose expectation must lie within a distance, above 0, of a value.
func (b *Builder) EqualTo(name string, s Signal, value, within float64) {
	c := s.draft(name, -1, value)
	c.Equality, c.Within = true, within
	b.get().Constraints = append(b.get().Constraints, *c)
}

// Observe adds to what the policy sees: an expression of anything but actions.
// With no call, the policy sees every state.
func (b *Builder) Observe(name string, value any) {
	b.get().Observe = append(b.get().Observe, model.Named{Name: name, Value: graph.Of(value)})
}

// Features sets the policy's features: "linear", "affine", "quadratic", "rbf", "neural", which is affine with
// hidden layers sized for the problem, or "auto" (the default), which is affine unless "neural" does better.
func (b *Builder) Features(kind string) { b.get().FeatureKind, b.get().FeatureList = kind, nil }

// Hidden puts hidden layers of these widths on top of the features.
func (b *Builder) Hidden(widths ...int) { b.get().Hidden = append([]int{}, widths...) }

// Memory gives the policy numbers that it learns to keep from step to step.
func (b *Builder) Memory(size int) { b.get().Memory = size }

// Clock says whether the policy counts its steps. By default it does if the plant does not run on, the features
// are "auto", and that gains. A policy with a clock has a Memory, so it acts through Start.
func (b *Builder) Clock(clock bool) { b.get().Clock = &clock }

// FeatureList sets the policy's features to expressions of what it sees, given as one vector.
// No constant is added.
func (b *Builder) FeatureList(list func(obs Expr) []Expr) {
	b.get().FeatureList = func(obs Expr) (named []model.Named) {
		if list == nil {
			return nil
		}
		for i, feature := range list(obs) {
			named = append(named, model.Named{Name: fmt.Sprint("feature", i), Value: feature})
		}
		return named
	}
}

// Suggest gives defaults for a method's settings, or for every method's if method is "".
// The keys are those of a problem file's [solver] table.
func (b *Builder) Suggest(method string, settings map[string]any) {
	b.get().Settings[method] = settings
}
