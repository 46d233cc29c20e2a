package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// Sweep is all that a page shows of a sweep.
type Sweep struct {
	Problem string
	// Keys are those of --set that take several values, and Fixed the values of the others.
	Keys   []string
	Fixed  map[string]string
	Groups []SweepGroup
	// Gaps name the shards with work left.
	Gaps []string
}

// SweepGroup is the points that differ only in their seed, and the spread of their objective.
type SweepGroup struct {
	Values             []string // of the sweep's Keys
	Points             []SweepPoint
	Mean, SD, Min, Max float64
}

// SweepPoint is one run.
type SweepPoint struct {
	Name, State, Error string
	Seed               uint64
	Result             *solver.Result // nil unless it has finished
}

// The tables stop here. sweep.csv has every point.
const (
	mostSweepRows     = 500
	mostSweepFailures = 20
)

type sweepPage struct {
	Problem, Tally string
	Notes          []string
	Facts          []fact
	Keys, Signals  []string
	Trends         []trend
	Seeds          *trend
	Groups, Points []sweepRow
	Cut            bool
}

// sweepRow is a group or a point.
type sweepRow struct {
	Labels       []string
	Status, Text string // the class of its badge, and the words on it
	Cells        []string
}

// WriteSweep writes a sweep's page. If it fails, it writes nothing.
func WriteSweep(w io.Writer, s Sweep) error {
	var points []SweepPoint
	for _, g := range s.Groups {
		points = append(points, g.Points...)
	}
	page := sweepPage{
		Problem: s.Problem, Keys: s.Keys, Tally: sweepTally(points), Facts: s.facts(points), Cut: len(points) > mostSweepRows,
		Notes: slices.Concat(firstFew(s.Gaps), firstFew(failures(points))),
	}
	signals := sweepSignals(points)
	for _, signal := range signals {
		page.Signals = append(page.Signals, signal.name)
	}
	if signals != nil {
		page.Trends, page.Seeds = s.trends(signals), s.bySeed(signals)
	}
	for _, g := range s.Groups[:min(len(s.Groups), mostSweepRows)] {
		page.Groups = append(page.Groups, g.row(signals))
	}
	for _, p := range points[:min(len(points), mostSweepRows)] {
		page.Points = append(page.Points, p.row(signals))
	}
	return render(w, "sweep.html", page)
}

// status is the verdict on a point, or else its state.
func (p SweepPoint) status() string {
	if p.Result == nil {
		return p.State
	}
	return p.Result.Status
}

func sweepTally(points []SweepPoint) string {
	order, counts := []string{solver.Feasible, solver.Borderline, solver.Violated}, map[string]int{}
	for _, p := range points {
		if counts[p.status()]++; !slices.Contains(order, p.status()) {
			order = append(order, p.status())
		}
	}
	var parts []string
	for _, status := range order {
		if counts[status] > 0 {
			parts = append(parts, count(counts[status])+" "+status)
		}
	}
	return strings.Join(parts, ", ")
}

func failures(points []SweepPoint) (notes []string) {
	for _, p := range points {
		if p.Error != "" {
			notes = append(notes, p.Name+" failed: "+shorten(p.Error, 600))
		}
	}
	return notes
}

func firstFew(notes []string) []string {
	if more := len(notes) - mostSweepFailures; more > 0 {
		return append(notes[:mostSweepFailures:mostSweepFailures], fmt.Sprintf("… and %s more like these.", count(more)))
	}
	return notes
}

func (s Sweep) facts(points []SweepPoint) []fact {
	var methods, backends []string
	var steps int64
	for _, p := range points {
		if r := p.Result; r != nil {
			methods, backends = append(methods, r.Method), append(backends, fmt.Sprintf("%s (%s, %s)", r.Backend, r.Device, r.Precision))
			steps += r.EnvSteps
		}
	}
	distinct := func(all []string) string {
		slices.Sort(all)
		return cmp.Or(strings.Join(slices.Compact(all), ", "), "–")
	}
	var fixed []fact
	for key, value := range s.Fixed {
		fixed = append(fixed, fact{key, brief(value)})
	}
	slices.SortFunc(fixed, func(a, b fact) int { return strings.Compare(a.Label, b.Label) })
	return append([]fact{
		{"points", count(len(points))}, {"seeds", count(len(s.Groups[0].Points))},
		{"method", distinct(methods)}, {"backend", distinct(backends)}, {"simulated steps", count(steps)},
	}, fixed...)
}

// sweepSignal is a number that every result has.
type sweepSignal struct {
	name, meaning string
	chance        bool
	constraint    int // its position, or -1 for the objective
	multiplier    bool
}

// sweepSignals lists the objective and the constraints, or nothing if no point has finished.
func sweepSignals(points []SweepPoint) []sweepSignal {
	i := slices.IndexFunc(points, func(p SweepPoint) bool { return p.Result != nil })
	if i < 0 {
		return nil
	}
	r := points[i].Result
	signals := []sweepSignal{{name: "objective", meaning: r.Objective.Sense + "d", chance: r.Objective.Over == string(model.Ever), constraint: -1}}
	for i, c := range r.Constraints {
		signals = append(signals, sweepSignal{name: c.Name, meaning: "what the policy uses", chance: c.Chance || c.Over == string(model.Ever), constraint: i})
	}
	return signals
}

// of returns the signal's value at a point, if it has one.
func (s sweepSignal) of(p SweepPoint) (float64, bool) {
	var value solver.Number
	switch {
	case p.Result == nil || s.constraint >= len(p.Result.Constraints):
		return 0, false
	case s.constraint < 0:
		value = p.Result.Objective.Mean
	case s.multiplier:
		value = p.Result.Constraints[s.constraint].Multiplier
	default:
		value = p.Result.Constraints[s.constraint].Mean
	}
	return float64(value), finite(float64(value))
}

func (s sweepSignal) over(points []SweepPoint) (values []float64) {
	for _, p := range points {
		if value, ok := s.of(p); ok {
			values = append(values, value)
		}
	}
	return values
}

func (s sweepSignal) spell(value float64) string {
	if !finite(value) {
		return "–"
	}
	return quantity(value, 0, s.chance)
}

func (g SweepGroup) row(signals []sweepSignal) sweepRow {
	row := sweepRow{Labels: g.Values, Text: sweepTally(g.Points)}
	for _, status := range []string{solver.Feasible, unfinished, "running", "missing", solver.Borderline, "failed", solver.Violated} {
		if slices.ContainsFunc(g.Points, func(p SweepPoint) bool { return p.status() == status }) {
			row.Status = status // the worst
		}
	}
	for i, signal := range signals {
		if i > 0 {
			row.Cells = append(row.Cells, signal.spell(stat.Mean(signal.over(g.Points), nil)))
			continue
		}
		sd := signal.spell(g.SD)
		if finite(g.SD) {
			sd = quantity(g.SD, g.SD, signal.chance)
		}
		row.Cells = append(row.Cells, signal.spell(g.Mean), sd, signal.spell(g.Min), signal.spell(g.Max))
	}
	return row
}

func (p SweepPoint) row(signals []sweepSignal) sweepRow {
	row := sweepRow{Labels: []string{p.Name}, Status: p.status(), Text: p.status()}
	for _, signal := range signals {
		row.Cells = append(row.Cells, signal.spell(stat.Mean(signal.over([]SweepPoint{p}), nil)))
	}
	if p.Result != nil {
		row.Cells = append(row.Cells, count(p.Result.Iterations), p.Result.Stop)
	}
	return row
}
