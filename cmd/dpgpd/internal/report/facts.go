package report

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// mostOverrides bounds the values of --set that a run lists.
const mostOverrides = 64

func (r Run) method() string {
	if r.Result != nil {
		return r.Result.Method
	}
	return r.Settings.Method
}

func trainingFacts(run Run) []fact {
	facts := []fact{{"method", brief(run.method())}}
	if r := run.Result; r != nil {
		if r.SimulatorSteps > 0 {
			facts = append(facts, fact{"logged steps of the simulator", count(r.SimulatorSteps)})
		}
		return append(facts,
			fact{"stop", strings.ReplaceAll(brief(r.Stop), "_", " ")}, fact{"iterations", count(r.Iterations)},
			fact{"simulated steps", count(r.EnvSteps)}, fact{"seconds", significant(r.Seconds, 3)},
			fact{"backend", brief(r.Backend + " (" + r.Device + ", " + r.Precision + ")")})
	}
	if n := len(run.History); n > 0 {
		last := run.History[n-1]
		facts = append(facts, fact{"iterations", count(last.Iteration)}, fact{"simulated steps", count(last.EnvSteps)})
	}
	return facts
}

// settingFacts lists the solver's settings under the keys that users type, and then the overrides.
func settingFacts(run Run) []fact {
	var settings map[string]json.RawMessage
	if data, err := json.Marshal(run.Settings); err != nil || json.Unmarshal(data, &settings) != nil {
		return []fact{{"solver", "a setting is not a finite number"}}
	}
	var facts []fact
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		facts = append(facts, fact{"solver." + name, brief(strings.Trim(string(settings[name]), `"`))})
	}
	for _, name := range slices.Sorted(maps.Keys(run.Set))[:min(len(run.Set), mostOverrides)] {
		if !slices.ContainsFunc(facts, func(f fact) bool { return f.Label == name }) {
			facts = append(facts, fact{name, brief(run.Set[name])})
		}
	}
	return facts
}

func problemFacts(spec *model.Spec) []fact {
	facts := []fact{
		{"states", list(model.ElementNames(model.StatedVariables(spec.States)))},
		{"discount", stated(spec.Discount, false)}, {"horizon", count(spec.Horizon) + " steps"},
	}
	if spec.Dt > 0 {
		facts = append(facts, fact{"dt", stated(spec.Dt, false)})
	}
	return facts
}
