package solver

import (
	"encoding/json"
	"math"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

// resultFormat is the version of Result's JSON.
const resultFormat = 1

// The statuses of a result and of each constraint.
const (
	// Feasible means that the constraints hold together, at 99% confidence.
	Feasible = string(certify.Feasible)
	// Violated means that one fails at that confidence, or that an episode diverged.
	Violated = string(certify.Violated)
	// Borderline means that the episodes could not tell.
	Borderline = string(certify.Borderline)
)

// Number is a float64 that is null in JSON where it is NaN or infinite.
type Number float64

// MarshalJSON implements json.Marshaler.
func (n Number) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(n)) || math.IsInf(float64(n), 0) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}

// UnmarshalJSON implements json.Unmarshaler, and reads null as NaN.
func (n *Number) UnmarshalJSON(data []byte) error {
	*n = Number(math.NaN())
	return json.Unmarshal(data, (*float64)(n))
}

// Estimate is an expectation under a policy, in the user's sign and units.
type Estimate struct {
	Mean   Number `json:"mean"`
	StdErr Number `json:"stderr"`
	// Low and High are one-sided confidence bounds, exact for a chance. On a fitted model, a budget's take in nearly every plant.
	Low  Number `json:"low"`
	High Number `json:"high"`
	// Over is sum, average, final or ever.
	Over string `json:"over"`
	// Worst, unless it is 0, is the share of the episodes that all this is about, taken from the bad end.
	Worst float64 `json:"worst,omitempty"`
}

// Objective is the objective's value.
type Objective struct {
	Estimate
	// Sense is minimize or maximize.
	Sense string `json:"sense"`
}

// Constraint is a budget and how much of it the policy uses. It has AtLeast, AtMost, or EqualTo with Within.
type Constraint struct {
	Name string `json:"name"`
	Estimate
	AtLeast *float64 `json:"at_least,omitempty"`
	AtMost  *float64 `json:"at_most,omitempty"`
	EqualTo *float64 `json:"equal_to,omitempty"`
	Within  *float64 `json:"within,omitempty"`
	// Multiplier is the objective gained per unit by which the bound is loosened.
	Multiplier Number `json:"multiplier"`
	Status     string `json:"status"`
	// Best is the best value that was reached, for a constraint that could not be kept.
	Best *Number `json:"best,omitempty"`
	// Doubt is why a borderline constraint could not be told: heavy_tail, rounding, too_few_episodes, ignored_seed,
	// integration, horizon or uncertain_plant.
	// It is empty where the mean is simply too near the bound.
	Doubt string `json:"doubt,omitempty"`
	// Chance holds if each episode's value is 0 or 1.
	Chance bool `json:"chance,omitempty"`
	// ChanceOtherwise, for any other value that was the same in every episode, bounds the chance that
	// it ever differs. That is all that such a sample shows.
	ChanceOtherwise float64 `json:"chance_otherwise,omitempty"`
}

// Result is a policy and the verdict on it. Its values come from noise that training never saw,
// or from a closed form.
type Result struct {
	Format  int    `json:"format"`
	Problem string `json:"problem"`
	Method  string `json:"method"`
	Backend string `json:"backend"`
	Device  string `json:"device"`
	// Precision is that of the training, and JudgedIn that of the verdict.
	Precision string `json:"precision"`
	JudgedIn  string `json:"judged_in,omitempty"`
	// JudgedOn is model, simulator or table.
	JudgedOn string `json:"judged_on,omitempty"`
	Seed     uint64 `json:"seed"`
	// Status is Feasible, Borderline or Violated.
	Status string `json:"status"`
	// Stop is converged, iteration_limit, step_limit, time_limit, circling or infeasible.
	Stop        string       `json:"stop"`
	Objective   Objective    `json:"objective"`
	Constraints []Constraint `json:"constraints"`
	// Episodes is how many the verdict rests on, and 0 for a closed form.
	Episodes int `json:"episodes"`
	// Diverged counts those that became NaN or infinite.
	Diverged   int `json:"diverged"`
	Iterations int `json:"iterations"`
	// EnvSteps counts every simulated step.
	EnvSteps int64   `json:"env_steps"`
	Seconds  float64 `json:"seconds"`
	// Notes are remarks for people; their wording may change.
	Notes []string `json:"notes,omitempty"`
	// Actions comes from an evaluation on the model.
	Actions []ActionUse `json:"actions,omitempty"`
	// Start is the verdict, on the model, on the controller that a run began from, if it was given one.
	Start *Verdict `json:"start,omitempty"`
	// Model is the verdict on the model, where the result's own is on a simulator or a table.
	Model *Verdict `json:"model,omitempty"`
	// Fitted is nil unless the verdict is on a fitted model.
	Fitted *FittedModel `json:"fitted,omitempty"`
	// SimulatorSteps counts those of the logs that a Learning was fitted to.
	SimulatorSteps int `json:"simulator_steps,omitempty"`
	// Choice comes from a training.
	Choice *Choice `json:"policy,omitempty"`
	// Review is the quick one that ends a training. Its steps are not among EnvSteps.
	Review *Margins `json:"review,omitempty"`
	// BestPossible is nil where it is not known.
	BestPossible *BestPossible  `json:"best_possible"`
	Policy       *policy.Policy `json:"-"`
}

// BestPossible is the best objective of all policies that keep the budgets, which a training finds where a grid can hold the state.
type BestPossible struct {
	Value float64 `json:"value"`
	// Error is the grid's estimate of how far off the value may be, either way.
	Error float64 `json:"error"`
	// Reachable is false for a limit that may be out of reach, as where the policy does not see the whole state.
	Reachable bool `json:"reachable"`
	// Assumes then lists what the limit allows and the policy is denied: sight of the whole state, any kind of policy,
	// a clock, an end at the horizon, or a coin to toss. The words are sight, kind, clock, end and coin.
	Assumes []string `json:"assumes,omitempty"`
}

// ActionUse is the share of steps that an action spends at each of its bounds.
type ActionUse struct {
	Name  string `json:"name"`
	AtMin Number `json:"at_min"`
	AtMax Number `json:"at_max"`
}

// Verdict is the part of a Result that another is compared with.
type Verdict struct {
	Status      string       `json:"status"`
	Objective   Objective    `json:"objective"`
	Constraints []Constraint `json:"constraints"`
	Episodes    int          `json:"episodes"`
	Diverged    int          `json:"diverged"`
}

// Verdict returns that part of the result.
func (r *Result) Verdict() *Verdict {
	return &Verdict{r.Status, r.Objective, r.Constraints, r.Episodes, r.Diverged}
}

// VerdictBeside is the Verdict on only those constraints that another result has. A simulator knows of none that a fit added.
func (r *Result) VerdictBeside(other *Result) *Verdict {
	v := r.Verdict()
	v.Constraints = v.Constraints[:min(len(v.Constraints), len(other.Constraints))]
	return v
}

func newResult(spec *model.Spec, on backend.Backend, p *policy.Policy, v *certify.Verdict) *Result {
	r, info := resultOf(spec, v, "model"), on.Info()
	r.Backend, r.Device, r.Precision, r.JudgedIn, r.Policy = info.Name, info.Device, string(info.Precision), string(engine.Float64), p
	r.Fitted = fittedModelOf(spec)
	return r
}

func resultOf(spec *model.Spec, v *certify.Verdict, judgedOn string) *Result {
	r := &Result{
		Format: resultFormat, Problem: spec.Name, JudgedOn: judgedOn,
		Status: string(v.Status), Constraints: []Constraint{}, Episodes: v.Episodes, Diverged: v.Diverged, Notes: v.Notes,
	}
	for i, signal := range spec.Signals {
		e := v.Signals[i]
		estimate := Estimate{Number(e.Mean), Number(e.StdErr), Number(e.Low), Number(e.High), string(signal.Over), signal.Worst}
		c := Constraint{Name: signal.Name, Estimate: estimate, Status: string(e.Status), Doubt: string(e.Doubt), Chance: e.Chance, ChanceOtherwise: e.Otherwise}
		sense := "maximize"
		if c.AtLeast = &signal.Bound; signal.Sign < 0 {
			sense, c.AtLeast, c.AtMost = "minimize", nil, &signal.Bound
		}
		if signal.Within > 0 {
			c.AtLeast, c.AtMost, c.EqualTo, c.Within = nil, nil, &signal.Bound, &signal.Within
		}
		if i == 0 {
			r.Objective = Objective{estimate, sense}
		} else {
			r.Constraints = append(r.Constraints, c)
		}
	}
	return r
}
