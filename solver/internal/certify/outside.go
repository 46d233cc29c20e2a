package certify

import (
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Outside judges a simulator's episodes. Each is a value for each signal, and may end with a fingerprint, which counts
// only in telling episodes apart. If the model has no noise, and the simulator gives the same on several seeds, that is exact.
func Outside(spec *model.Spec, episodes [][]float64, risk float64) (*Verdict, error) {
	return judgeOutside(spec, episodes, risk, true)
}

// Trials is Outside for a rig or a log, which has noise whatever the model has.
func Trials(spec *model.Spec, episodes [][]float64, risk float64) (*Verdict, error) {
	return judgeOutside(spec, episodes, risk, false)
}

// judgeOutside trusts the model only for which signals are chances, and how far a condition moves each.
func judgeOutside(spec *model.Spec, episodes [][]float64, risk float64, simulated bool) (*Verdict, error) {
	t := newTally(spec)
	if len(episodes) == 0 {
		return nil, fault.Input("there are no episodes")
	}
	var rows []float64
	values := episodes
	if simulated {
		values = spec.SignalsOf(episodes)
	}
	for n, episode := range values {
		if len(episode) != len(spec.Signals) {
			return nil, fault.Input("episode %d has %d values, and the problem has an objective and %d constraints", n+1, len(episode), len(spec.Constraints()))
		}
		for i, value := range episode {
			name := spec.Signals[i].Name
			if i == 0 {
				name = "objective"
			}
			if math.IsNaN(value) || math.IsInf(value, 0) {
				return nil, fault.Input("in episode %d, %q is %v", n+1, name, value)
			}
			if t.known[i].isChance() && value != 0 && value != 1 {
				return nil, fault.Input("in episode %d, %q is %v; it is a chance, so each episode gives 0 or 1", n+1, name, value)
			}
		}
		rows = append(append(rows, episode...), 0)
	}
	for i, known := range t.known {
		if !known.isChance() {
			t.known[i] = anything
			t.known[i].jump = known.jump
		}
	}
	identical := !slices.ContainsFunc(episodes, func(e []float64) bool { return !slices.Equal(e, episodes[0]) })
	t.exact = t.exact && identical && simulated && len(episodes) > 1
	t.add(rows)
	v := t.verdict(risk)
	// A count, such as the steps that a pole stayed up, may well be the same each time. No budget may rest on that.
	counted := len(spec.Constraints()) == 0 && episodes[0][0] == math.Round(episodes[0][0])
	if identical && !t.exact && len(episodes) > 1 && counted {
		v.note("all the episodes gave the same whole number. If that is not to be expected, the simulator may be ignoring its seed (DPGPD_SEED)")
	} else if identical && !t.exact && len(episodes) > 1 {
		v.Distrust("all the episodes are identical")
	} else if copied, original, found := firstCopy(episodes); found {
		v.Distrust(fmt.Sprintf("the episodes from number %d on repeat those from number %d", copied+1, original+1))
	}
	v.askForMore(spec)
	return v, nil
}

// Distrust takes back a verdict whose episodes are not independent.
func (v *Verdict) Distrust(evidence string) {
	v.Status, v.Notes = Borderline, nil
	for i := range v.Signals {
		v.Signals[i].Status, v.Signals[i].Doubt = Borderline, IgnoredSeed
	}
	v.note("%s, so they are not independent, and nothing is certified. A simulator may be ignoring or reusing its seed (DPGPD_SEED)", evidence)
}

// askForMore says how many episodes would settle a value that lies inside its bound.
func (v *Verdict) askForMore(spec *model.Spec) {
	for i, constraint := range spec.Constraints() {
		e, n := v.Signals[i+1], float64(v.Episodes)
		least, most := constraint.Range()
		switch {
		case e.Status != Borderline || e.Doubt == HeavyTail || e.Doubt == IgnoredSeed || e.needed > n:
		case v.Episodes < 2:
			v.note("one episode says nothing of the spread of %q: give more episodes", constraint.Name)
		case e.Mean > least && e.Mean < most:
			short := max((e.High-e.Mean)/(most-e.Mean), (e.Mean-e.Low)/(e.Mean-least))
			if e.StdErr > 0 {
				short *= short
			}
			v.note("if its mean stays where it is, %q needs about %.0f more episodes to be certified", constraint.Name, math.Ceil(n*(1.2*short-1)))
		default:
			v.note("the mean of %q is at or past its bound, so more episodes are unlikely to certify it", constraint.Name)
		}
	}
}
