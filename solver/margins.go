package solver

import (
	"cmp"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/solver/internal/review"
)

// marginsFormat is the version of Margins' JSON.
const marginsFormat = 1

// Margins is the result of a review. Each limit is the farthest value that was seen to keep every budget, while all else
// was as modelled, and nil if nothing gave way. With no budgets, it is where the objective worsens by a tenth.
// GivesWay has, by each limit's key in JSON, the name of a constraint, or objective, or divergence.
type Margins struct {
	Format  int    `json:"format"`
	Problem string `json:"problem"`
	// Status is the verdict on the model itself. If that breaks a budget, Broken names it and every margin is nothing.
	Status  string          `json:"status"`
	Broken  string          `json:"broken,omitempty"`
	Inputs  []InputMargins  `json:"inputs"`
	Actions []ActionMargins `json:"actions"`
	Params  []ParamMargins  `json:"params"`
	// LeftOut names the params that cannot vary, that the plant does not read or that are too many, and what a quick review could not afford.
	LeftOut []string `json:"left_out,omitempty"`
	// AtRest holds if no input ever changes on the model, so that the margins cannot show where the loop is unstable.
	AtRest bool `json:"at_rest,omitempty"`
	// Quick holds for the review that ends a training: it has no params, and its limits are good to about a factor of two.
	Quick bool   `json:"quick"`
	Seed  uint64 `json:"seed"`
	// Episodes is how many each case ran.
	Episodes int     `json:"episodes"`
	EnvSteps int64   `json:"env_steps"`
	Seconds  float64 `json:"seconds"`
}

// InputMargins are those of what the policy sees.
type InputMargins struct {
	Name string `json:"name"`
	// Spread is the input's standard deviation in the closed loop, or its size if it is constant.
	Spread float64 `json:"spread"`
	// Noise is the standard deviation of a white one that is added.
	Noise    *float64          `json:"noise"`
	BiasLow  *float64          `json:"bias_low"`
	BiasHigh *float64          `json:"bias_high"`
	GivesWay map[string]string `json:"gives_way"`
}

// ActionMargins are those of what the plant gets.
type ActionMargins struct {
	Name string `json:"name"`
	// Scale is the change of gain that moves the action by its spread: 1 for an action around 0, and less for one far from it.
	Scale    float64  `json:"scale"`
	GainLow  *float64 `json:"gain_low"`
	GainHigh *float64 `json:"gain_high"`
	// Delay is in whole steps.
	Delay    *float64          `json:"delay"`
	GivesWay map[string]string `json:"gives_way"`
}

// ParamMargins are those of a param, or of a per-episode noise that is pinned.
type ParamMargins struct {
	Name string `json:"name"`
	// Value is a noise's mean. Scale is its standard deviation, and a param's size.
	Value    float64           `json:"value"`
	Scale    float64           `json:"scale"`
	Low      *float64          `json:"low"`
	High     *float64          `json:"high"`
	GivesWay map[string]string `json:"gives_way"`
}

// Margin is one limit that was found.
type Margin struct {
	// Kind is the limit's key in JSON, and Nominal the value in the model.
	Name, Kind     string
	Limit, Nominal float64
	// Share is the distance between them over the input's Spread, or the action's or the param's Scale.
	// For a delay it is a tenth for each step, up to the first that breaks.
	Share    float64
	GivesWay string
}

// Ranked lists the limits that were found, the tightest first.
func (m *Margins) Ranked() (ranked []Margin) {
	if m == nil {
		return nil
	}
	add := func(name string, givesWay map[string]string, nominal, scale float64, limits map[review.Kind]*float64) {
		for kind, limit := range limits {
			if limit == nil {
				continue
			}
			found := Margin{name, string(kind), *limit, nominal, math.Abs(*limit-nominal) / scale, givesWay[string(kind)]}
			if kind == review.Delay {
				found.Share = (*limit + 1) / 10
			}
			ranked = append(ranked, found)
		}
	}
	for _, in := range m.Inputs {
		add(in.Name, in.GivesWay, 0, in.Spread, map[review.Kind]*float64{review.Noise: in.Noise, review.BiasLow: in.BiasLow, review.BiasHigh: in.BiasHigh})
	}
	for _, a := range m.Actions {
		add(a.Name, a.GivesWay, 1, a.Scale, map[review.Kind]*float64{review.GainLow: a.GainLow, review.GainHigh: a.GainHigh})
		add(a.Name, a.GivesWay, 0, 1, map[review.Kind]*float64{review.Delay: a.Delay})
	}
	for _, p := range m.Params {
		add(p.Name, p.GivesWay, p.Value, p.Scale, map[review.Kind]*float64{review.Low: p.Low, review.High: p.High})
	}
	slices.SortFunc(ranked, func(a, b Margin) int {
		return cmp.Or(cmp.Compare(float32(a.Share), float32(b.Share)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return ranked
}
