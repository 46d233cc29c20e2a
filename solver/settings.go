package solver

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

// Settings choose and tune a method. The zero value works: a field left at zero takes the
// problem's suggestion, and failing that the method's default. The JSON names are the keys of a
// problem file's [solver] table.
type Settings struct {
	// Method is auto (the default), sampled, approx, exact, pgdual or riccati.
	Method string `json:"method,omitempty"`
	// Features overrides the problem's: auto, linear, affine, quadratic, rbf or neural.
	Features string `json:"features,omitempty"`
	// Hidden overrides the widths of the problem's hidden layers, as in "32,32". "0" means none.
	Hidden string `json:"hidden,omitempty"`
	// Memory overrides how many numbers the policy learns to keep from step to step.
	Memory *int `json:"memory,omitempty"`
	// Init is a policy for auto to start from. If it keeps the budgets, the result is no worse.
	Init *policy.Policy `json:"-"`
	// Seed addresses all the noise. The default is 0.
	Seed *uint64 `json:"seed,omitempty"`
	// Iterations is the most that are run.
	Iterations int `json:"iterations,omitempty"`
	// TimeLimit ends the search after this many seconds. The policy is judged all the same.
	TimeLimit float64 `json:"time_limit,omitempty"`
	// MaxSteps bounds auto's simulated steps. One with a derivative counts for several.
	MaxSteps int64 `json:"max_steps,omitempty"`
	// Width multiplies the starts that auto races, and its effort. The default is 1.
	Width int `json:"width,omitempty"`
	// Episodes is how many the certificate takes.
	Episodes int `json:"episodes,omitempty"`

	// Critic is lstsq (the default) or sgd, for sampled.
	Critic string `json:"critic,omitempty"`
	// Eta is the step size of the paper's methods, and Adam's rate for pgdual.
	Eta float64 `json:"eta,omitempty"`
	// Tau is the regularization: by default 0.01, and 0 for riccati.
	Tau *float64 `json:"tau,omitempty"`
	// LambdaMax caps the multipliers of the paper's methods. By default they have no cap.
	LambdaMax float64 `json:"lambda_max,omitempty"`
	// Samples is the number that the critic is fitted on, per iteration.
	Samples int `json:"samples,omitempty"`
	// Rollouts is the number that estimate the constraints' values, per iteration.
	Rollouts int `json:"rollouts,omitempty"`
	// DualEta is pgdual's step size for the multipliers, which it steps every DualEvery iterations.
	DualEta   float64 `json:"dual_eta,omitempty"`
	DualEvery int     `json:"dual_every,omitempty"`
}

// fields maps each key to its field.
func (s *Settings) fields() map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range reflect.ValueOf(s).Elem().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key != "-" {
			fields[key] = value
		}
	}
	return fields
}

// Set assigns the setting with that JSON name. value is a string, a number, or a number's text.
func (s *Settings) Set(key string, value any) error {
	fields := s.fields()
	field, ok := fields[key]
	if !ok {
		return fault.Unknown("solver setting", key, slices.Sorted(maps.Keys(fields)))
	}
	text, isText := value.(string)
	if key == "hidden" && !isText {
		text, isText = strings.Trim(fmt.Sprint(value), "[]"), true
	}
	if field.Kind() == reflect.String {
		if !isText {
			return fault.Input("the setting %s takes a word, not %v", key, value)
		}
		field.SetString(text)
		return s.check()
	}
	if !isText {
		encoded, _ := json.Marshal(value) // what has no JSON form is refused below, as no number
		text = string(encoded)
	}
	if _, err := strconv.ParseUint(text, 10, 64); err != nil {
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return fault.Input("the setting %s takes a finite number, not %.40v", key, value)
		}
		text = strconv.FormatFloat(number, 'f', -1, 64) // 1e3 is a whole number too
	}
	if json.Unmarshal([]byte(text), field.Addr().Interface()) != nil {
		return fault.Input("the setting %s takes a whole number from 0 up, not %.40v", key, value)
	}
	if field.IsZero() {
		return fault.Input("the setting %s must be above 0", key)
	}
	return s.check()
}

func (s *Settings) check() error {
	for _, word := range []struct {
		what, value string
		choices     []string
	}{{"method", s.Method, methodNames}, {"critic", s.Critic, []string{"lstsq", "sgd"}}, {"kind of features", s.Features, model.FeatureKinds}} {
		if word.value != "" && !slices.Contains(word.choices, word.value) {
			return fault.Unknown(word.what, word.value, word.choices)
		}
	}
	if _, err := s.shape(&model.Spec{}); err != nil {
		return err
	}
	limits := map[string]float64{"iterations": 1e9, "episodes": certify.MaxEpisodes, "samples": 1 << 24, "rollouts": 1 << 24, "time_limit": 1e9, "width": 1024}
	fields := s.fields()
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		field := reflect.Indirect(fields[key])
		if !field.IsValid() || field.Kind() == reflect.String {
			continue
		}
		number := field.Convert(reflect.TypeFor[float64]()).Float()
		if !(number >= 0) || math.IsInf(number, 0) {
			return fault.Input("the setting %s cannot be %v: it must be finite and not negative", key, number)
		}
		if limit, ok := limits[key]; ok && number > limit {
			return fault.Input("the setting %s cannot be %.0f: the limit is %.0f", key, number, limit)
		}
	}
	return nil
}

// shape returns the problem with the hidden layers and the memory that the settings ask for.
func (s *Settings) shape(spec *model.Spec) (*model.Spec, error) {
	shaped := *spec
	if s.Hidden != "" {
		var err error
		if shaped.Hidden, err = model.ParseHidden(s.Hidden); err != nil {
			return nil, err
		}
	}
	if s.Memory != nil {
		shaped.Memory = *s.Memory
	}
	return &shaped, model.CheckNetwork(shaped.Hidden, shaped.Memory)
}

// withSuggestions fills the zero fields from the problem, and names the method.
func (s Settings) withSuggestions(spec *model.Spec) (Settings, error) {
	if s.Method == "" {
		s.Method, _ = spec.Suggested("")["method"].(string)
	}
	if s.Method == "" {
		s.Method = "auto"
	}
	var suggested Settings
	values := spec.Suggested(s.Method)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if err := suggested.Set(key, values[key]); err != nil {
			return s, fault.Input("problem %.60q, solver: %w", spec.Name, err)
		}
	}
	fallback := suggested.fields()
	for key, field := range s.fields() {
		if field.IsZero() {
			field.Set(fallback[key])
		}
	}
	if s.Seed == nil {
		s.Seed = new(uint64)
	}
	return s, s.check()
}
