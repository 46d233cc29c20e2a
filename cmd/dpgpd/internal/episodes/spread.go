// Package episodes shows what a mean hides: how episodes spread, and what happens in the worst of them.
package episodes

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

const (
	// mostKept is how many of the first episodes the quantiles rest on.
	mostKept = 1 << 17
	// typicalCount episodes are picked, and the worst of at most worstCount signals.
	typicalCount, worstCount = 3, 5
)

// Spread is how a signal's value varies over episodes, of which any that diverged count only as past the bound.
type Spread struct {
	Name   string        `json:"name"`
	Min    solver.Number `json:"min"`
	P5     solver.Number `json:"p5"`
	Median solver.Number `json:"median"`
	P95    solver.Number `json:"p95"`
	P99    solver.Number `json:"p99"`
	Max    solver.Number `json:"max"`
	// PastBound is the share of episodes whose own value breaks a constraint's bound.
	PastBound *float64 `json:"past_bound,omitempty"`
	// Worst is the number, from 0, of the first episode that diverged, or else of that with the worst value.
	Worst int `json:"worst_episode"`
}

// Quantiles lists them from Min to Max, as SpreadHeader does.
func (s Spread) Quantiles() []solver.Number {
	return []solver.Number{s.Min, s.P5, s.Median, s.P95, s.P99, s.Max}
}

// SpreadHeader heads a table of each signal's name, its Quantiles and, with any constraints, its PastBound.
func SpreadHeader(constraints int) []string {
	header := []string{"per episode", "least", "5%", "median", "95%", "99%", "greatest"}
	if constraints > 0 {
		return append(header, "past its bound")
	}
	return header
}

// Names heads a table of episodes: objective, and then each constraint's name.
func Names(spec *model.Spec) []string {
	names := []string{"objective"}
	for _, constraint := range spec.Constraints() {
		names = append(names, constraint.Name)
	}
	return names
}

// Tally gathers episodes in order.
type Tally struct {
	spec    *model.Spec
	count   int
	signals []signal
}

type signal struct {
	first          []float64
	low, high, bad float64
	past, worst    int
}

// NewTally starts with none.
func NewTally(spec *model.Spec) *Tally {
	return &Tally{spec: spec, signals: slices.Repeat([]signal{{low: math.Inf(1), high: math.Inf(-1), bad: math.Inf(-1)}}, len(spec.Signals))}
}

// Add takes an episode, as solver.EvaluateEach gives it. It never fails.
func (t *Tally) Add(episode []float64) error {
	for i, value := range episode {
		s, stated := &t.signals[i], t.spec.Signals[i]
		if t.count < mostKept {
			s.first = append(s.first, value)
		}
		bad := -stated.Sign * value
		if math.IsNaN(value) {
			bad = math.Inf(1)
		} else if s.low, s.high = min(s.low, value), max(s.high, value); stated.Within > 0 {
			bad = math.Abs(value - stated.Bound)
		}
		if bad > s.bad {
			s.bad, s.worst = bad, t.count
		}
		if least, most := stated.Range(); !(value >= least && value <= most) {
			s.past++
		}
	}
	t.count++
	return nil
}

// Spreads describes each signal.
func (t *Tally) Spreads() []Spread {
	var spreads []Spread
	for i, name := range Names(t.spec) {
		s := t.signals[i]
		sorted := slices.DeleteFunc(slices.Sorted(slices.Values(s.first)), math.IsNaN)
		at := func(share float64) solver.Number {
			if len(sorted) == 0 {
				return solver.Number(math.NaN())
			}
			return solver.Number(stat.Quantile(share, stat.Empirical, sorted, nil))
		}
		spread := Spread{name, solver.Number(s.low), at(0.05), at(0.5), at(0.95), at(0.99), solver.Number(s.high), nil, s.worst}
		if i > 0 {
			spread.PastBound = new(float64(s.past) / float64(t.count))
		}
		spreads = append(spreads, spread)
	}
	return spreads
}

// Pick is an episode worth a look.
type Pick struct {
	Episode int
	// Worst names the signal for which it is the worst, and is empty for a typical one.
	Worst string
	// Unchosen is set where all episodes are taken.
	Unchosen bool
}

// All picks each of so many episodes.
func All(count int) []Pick {
	picks := make([]Pick, count)
	for i := range picks {
		picks[i] = Pick{Episode: i, Unchosen: true}
	}
	return picks
}

// Picks gives the episodes whose objective is nearest the median, and then the worst for each signal that varies.
func (t *Tally) Picks() (picks []Pick) {
	objective := t.signals[0].first
	order := make([]int, len(objective))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(objective[a], objective[b]) })
	for _, episode := range order[max(len(order)-typicalCount, 0)/2:][:min(len(order), typicalCount)] {
		picks = append(picks, Pick{Episode: episode})
	}
	for i, name := range Names(t.spec) {
		s := t.signals[i]
		known := slices.ContainsFunc(picks, func(p Pick) bool { return p.Episode == s.worst && p.Worst != "" })
		if (s.low < s.high || math.IsInf(s.bad, 1)) && !known && len(picks) < typicalCount+worstCount {
			picks = append(picks, Pick{Episode: s.worst, Worst: name})
		}
	}
	return picks
}
