// Package check describes a problem, and tries it briefly for what would spoil a training.
package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// Report describes a problem. Its JSON is what dpgpd check --json prints.
type Report struct {
	Format   int     `json:"format"`
	Problem  string  `json:"problem"`
	Discount float64 `json:"discount"`
	Horizon  int     `json:"horizon"`
	// Dt and Substeps are 0 unless a state has a rate.
	Dt       float64 `json:"dt,omitempty"`
	Substeps int     `json:"substeps,omitempty"`
	// Stepping words how a search first covers a step, which may differ from Substeps.
	Stepping string `json:"stepping,omitempty"`
	RunsOn   bool   `json:"runs_on"`

	States        []Variable `json:"states"`
	Actions       []Variable `json:"actions"`
	Noises        []Variable `json:"noises"`
	EpisodeNoises []Variable `json:"episode_noises"`
	Inputs        []Variable `json:"inputs"`
	Features      string     `json:"features"`
	FeatureCount  int        `json:"feature_count"`
	Hidden        []int      `json:"hidden,omitempty"`
	Memory        int        `json:"memory,omitempty"`
	PolicyStates  []Variable `json:"policy_states,omitempty"`
	// Data shows which columns each matrix took: row numbers, and dates saved as numbers, are among them.
	Data []model.Data `json:"data,omitempty"`
	// Fitted is nil unless the file is a fit's. The variables that the fit added are not listed.
	Fitted *solver.FittedModel `json:"fitted,omitempty"`
	// HasBase holds if the starting policy is the problem's own law.
	HasBase bool `json:"has_base,omitempty"`

	Objective   Signal   `json:"objective"`
	Constraints []Signal `json:"constraints"`

	Deterministic   bool     `json:"deterministic"`
	LinearQuadratic bool     `json:"linear_quadratic"`
	Methods         []Method `json:"methods"`

	// Episodes and Steps are the size of the trial of the starting policy.
	Episodes int       `json:"trial_episodes"`
	Steps    int       `json:"trial_steps"`
	Warnings []Warning `json:"warnings"`
}

// Variable is a named vector. An action has bounds for each element, null in JSON where it has none.
type Variable struct {
	Name string          `json:"name"`
	Size int             `json:"size"`
	Min  []solver.Number `json:"min,omitempty"`
	Max  []solver.Number `json:"max,omitempty"`
	// Choice is an action's.
	feedback.Choice
	// Delay has the least and the most steps for each element of an action, and is nil if they are all 0.
	Delay [][2]int `json:"delay,omitempty"`
}

// Signal is the objective, which has a Sense, or a constraint, which has AtLeast, AtMost, or EqualTo with Within.
type Signal struct {
	Name    string   `json:"name,omitempty"`
	Sense   string   `json:"sense,omitempty"`
	Over    string   `json:"over"`
	AtLeast *float64 `json:"at_least,omitempty"`
	AtMost  *float64 `json:"at_most,omitempty"`
	EqualTo *float64 `json:"equal_to,omitempty"`
	Within  *float64 `json:"within,omitempty"`
	// Worst, unless it is 0, is the share of the episodes whose mean counts.
	Worst float64 `json:"worst,omitempty"`
	// PerStep is the constant value whose sum is the bound.
	PerStep *float64 `json:"per_step,omitempty"`
	// Start is the mean under the starting policy, and NaN if no whole finite episodes were run, or too few for its share.
	Start solver.Number `json:"start"`
}

// Method says whether a method applies, or why not.
type Method struct {
	Name    string `json:"name"`
	Applies bool   `json:"applies"`
	Reason  string `json:"reason,omitempty"`
}

// Warning has a Kind for scripts, and a Message for people.
type Warning struct {
	Kind    string `json:"kind"`
	Message string `json:"message"`
}

func (r *Report) warn(kind, format string, args ...any) {
	r.Warnings = append(r.Warnings, Warning{kind, fmt.Sprintf(format, args...)})
}

// Describe checks a problem as it would be trained with these settings. It refuses features past
// their limit, and a chosen method that does not apply.
func Describe(ctx context.Context, problem *envs.Problem, settings solver.Settings) (*Report, error) {
	spec, suggested := *run.Shaped(model.Of(problem), settings), run.Suggested(model.Of(problem), settings.Method)
	basis, err := features.New(&spec, cmp.Or(settings.Features, suggested.Features))
	if err != nil {
		return nil, fmt.Errorf("policy, features: %w", err)
	}
	r := newReport(&spec)
	r.Features, r.FeatureCount, r.Hidden, r.Memory = cmp.Or(settings.Features, suggested.Features, spec.FeatureKind), basis.Size, spec.Hidden, basis.Memory
	if err := r.listMethods(*model.Of(problem), settings, suggested.Method); err != nil {
		return nil, err
	}
	for _, advice := range spec.Advice() {
		r.warn("advice", "%s", advice)
	}
	if err := r.examine(ctx, &spec); err != nil {
		return nil, err
	}
	return r, r.warnOfSettings(problem, settings)
}

// Warnings are those of Describe that a training would not give by itself.
func Warnings(ctx context.Context, problem *envs.Problem, settings solver.Settings) (messages []string, err error) {
	spec := run.Shaped(model.Of(problem), settings)
	r := newReport(spec)
	err = r.examine(ctx, spec)
	for _, warning := range r.Warnings {
		messages = append(messages, warning.Message)
	}
	return messages, err
}

func (r *Report) examine(ctx context.Context, spec *model.Spec) error {
	r.warnOfHorizon(spec)
	r.warnOfIdleActions(spec)
	return r.try(ctx, spec)
}

func newReport(spec *model.Spec) *Report {
	unknown := solver.Number(math.NaN())
	r := &Report{
		Format: 1, Problem: spec.Name, Discount: spec.Discount, Horizon: spec.Horizon, Deterministic: spec.Deterministic(),
		States: variables(model.StatedVariables(spec.States)), Actions: variables(spec.Actions), Noises: variables(model.StatedVariables(spec.Noises)),
		EpisodeNoises: variables(model.StatedVariables(spec.EpisodeNoises)), Inputs: variables(spec.Observations), PolicyStates: variables(spec.PolicyStates), HasBase: spec.HasBase(), Data: spec.Data,
		Objective:   Signal{Sense: "maximize", Over: string(spec.Signals[0].Over), Worst: spec.Signals[0].Worst, Start: unknown},
		Constraints: []Signal{}, Warnings: []Warning{}, Fitted: solver.FittedModelOf(model.Wrap[envs.Problem](spec)),
	}
	if r.RunsOn = spec.RunsOn; spec.Continuous() {
		r.Dt, r.Substeps = spec.Dt, spec.Stepping.Substeps
	}
	if spec.Signals[0].Sign < 0 {
		r.Objective.Sense = "minimize"
	}
	element := 0
	for i := range r.Actions {
		for a := &r.Actions[i]; len(a.Min) < a.Size; element++ {
			a.Choice = spec.Choices.At(element)
			a.Min, a.Max = append(a.Min, solver.Number(spec.Min[element])), append(a.Max, solver.Number(spec.Max[element]))
		}
		for _, delay := range spec.DelaysOf(spec.Actions[i]) {
			r.Actions[i].Delay = append(r.Actions[i].Delay, [2]int{delay.Least, delay.Most})
		}
	}
	for _, c := range spec.Constraints() {
		signal := Signal{Name: c.Name, Over: string(c.Over), AtLeast: &c.Bound, Worst: c.Worst, Start: unknown}
		if c.Sign < 0 {
			signal.AtLeast, signal.AtMost = nil, &c.Bound
		}
		if c.Within > 0 {
			signal.AtMost, signal.EqualTo, signal.Within = nil, &c.Bound, &c.Within
		}
		if c.Over == model.Sum {
			signal.PerStep = new(c.Bound / totalWeight(spec))
		}
		r.Constraints = append(r.Constraints, signal)
	}
	return r
}

func variables(list []model.Variable) []Variable {
	described := make([]Variable, len(list))
	for i, v := range list {
		described[i] = Variable{Name: v.Name, Size: v.Size}
	}
	return described
}

// totalWeight is the discounted sum of 1.
func totalWeight(spec *model.Spec) float64 {
	if spec.Discount == 1 {
		return float64(spec.Horizon)
	}
	return (1 - math.Pow(spec.Discount, float64(spec.Horizon))) / (1 - spec.Discount)
}

// overriding returns the problem's suggestions for each method, with the given shape of policy in place of theirs.
func overriding(spec *model.Spec, given solver.Settings) map[string]map[string]any {
	all := map[string]map[string]any{}
	for _, method := range append(slices.Collect(maps.Keys(spec.Settings)), "") {
		all[method] = spec.Suggested(method)
		if given.Features != "" {
			all[method]["features"] = given.Features
		}
		if given.Hidden != "" {
			all[method]["hidden"] = given.Hidden
		}
		if given.Memory != nil {
			all[method]["memory"] = *given.Memory
		}
	}
	return all
}

func (r *Report) listMethods(spec model.Spec, given solver.Settings, chosen string) error {
	spec.Settings = overriding(&spec, given)
	for _, m := range solver.Methods(model.Wrap[envs.Problem](&spec)) {
		method := Method{Name: m.Method, Applies: m.Err == nil}
		if m.Err != nil {
			if m.Method == chosen {
				return fault.Input("solver: %w", m.Err)
			}
			method.Reason = strings.TrimSuffix(m.Err.Error(), "; use the method auto")
		}
		r.Methods = append(r.Methods, method)
	}
	r.LinearQuadratic = LinearQuadratic(spec)
	return nil
}

// LinearQuadratic asks whether the closed forms would apply, but for the policy's shape, the steps' weights and equalities.
func LinearQuadratic(spec model.Spec) bool {
	spec.FeatureKind, spec.Hidden, spec.Memory, spec.Settings = "affine", nil, 0, nil
	if spec.Signals = slices.Clone(spec.Signals); spec.Discount == 1 {
		spec.Discount = 0.5
	}
	for i, signal := range spec.Signals {
		if spec.Signals[i].Within = 0; signal.Over == model.Average || signal.Over == model.Final {
			spec.Signals[i].Over = model.Sum
		}
	}
	return slices.Contains(solver.Methods(model.Wrap[envs.Problem](&spec)), solver.Applicability{Method: "riccati"})
}

func (r *Report) warnOfHorizon(spec *model.Spec) {
	const much = 0.05
	tail := math.Pow(spec.Discount, float64(spec.Horizon))
	if spec.Discount < 1 && tail > much && slices.ContainsFunc(spec.Signals, func(s model.Signal) bool { return s.Over == model.Sum }) {
		r.warn("horizon", "the horizon of %d steps cuts off %.3g%% of a discounted sum's weight; if the plant runs on after it, %d steps would hold nearly all",
			spec.Horizon, 100*tail, model.DefaultHorizon(spec.Discount))
	}
}

func (r *Report) warnOfIdleActions(spec *model.Spec) {
	if i := slices.Index(spec.ActionsRead(), false); i >= 0 && spec.Unfitted == nil {
		r.warn("idle_action", "the action %s has no effect: no state, objective or constraint reads it", model.ElementNames(spec.Actions)[i])
	}
}

// warnOfSettings only warns, since train's flags can supply what is lacking.
func (r *Report) warnOfSettings(problem *envs.Problem, settings solver.Settings) error {
	on, err := backend.Open("cpu", backend.Options{Threads: 1})
	if err != nil {
		return err
	}
	if _, err := solver.NewTrainer(problem, on, settings); err != nil {
		r.warn("settings", "train would refuse these settings: %v", err)
	}
	return on.Close()
}
