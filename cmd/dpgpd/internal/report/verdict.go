package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// unfinished is the status of a run that has no result.
const unfinished = "unfinished"

// verdict is the top of a run's page.
type verdict struct {
	Status, Sentence, Basis string
	Fitted, BestPossible    string
	Notes                   []string
	Scores                  []score // the objective, then the constraints
}

// score is a signal's value, and for a constraint how it stands to its bound.
type score struct {
	Name, Goal, Status         string
	Value, Interval, Remainder string
	Multiplier                 string
	Gauge                      *gauge
}

// gauge shows an estimate on a scale around its bound.
type gauge struct {
	Left, Bound, Right             string // labels
	LowAt, MeanAt, HighAt, BoundAt string
	Limits                         []string
	Zones                          []zone
}

// zone is a stretch of a gauge, within the bounds or past one.
type zone struct {
	At, Width string
	Past      bool
}

func newVerdict(run Run) verdict {
	r := run.Result
	if r == nil {
		v := verdict{Status: unfinished, Sentence: "This run has not finished, so its policy has not been judged."}
		if len(run.History) > 0 {
			v.Basis = "The values are the method's own estimates at its last iteration, and certify nothing."
		}
		v.Scores = scores(run)
		return v
	}
	v := verdict{Status: r.Status, Sentence: sentence(r), Fitted: FittedVerdict(r), BestPossible: BestPossible(r), Scores: scores(run)}
	switch {
	case r.JudgedOn == "simulator":
		v.Basis = fmt.Sprintf("The values are the saved policy's, over %s episodes of the simulator that no round of training saw.", count(r.Episodes))
	case r.Episodes == 0:
		v.Basis = "The values are the saved policy's, in closed form."
	case run.Spec.Deterministic():
		v.Basis = "The problem has no noise, so one episode gives the saved policy's values."
	default:
		v.Basis = fmt.Sprintf("The values are the saved policy's, over %s episodes of noise that training never saw. Each end of an interval holds with 99%% confidence or more.", count(r.Episodes))
	}
	for _, note := range r.Notes[:min(len(r.Notes), 2*model.MaxConstraints)] {
		v.Notes = append(v.Notes, shorten(note, 600))
	}
	return v
}

func sentence(r *solver.Result) string {
	named := func(status string) string {
		var names []string
		for _, c := range r.Constraints {
			if c.Status == status {
				names = append(names, brief(c.Name))
			}
		}
		return strings.Join(names, ", ")
	}
	confidence := ", at 99% confidence."
	if r.Episodes <= 1 {
		confidence = "."
	}
	switch {
	case r.Diverged > 0:
		return fmt.Sprintf("The plant diverged under this policy in %s of %s episodes.", count(r.Diverged), count(r.Episodes))
	case r.Status == solver.Feasible && len(r.Constraints) == 0:
		return "The problem has no budgets to keep."
	case r.Status == solver.Feasible:
		return "The policy keeps every budget" + confidence
	case r.Status == solver.Borderline && (named(solver.Borderline) == "" || doubted(r, "integration")):
		return "The simulation cannot vouch for these values: see the notes."
	case r.Status == solver.Borderline && doubted(r, "horizon"):
		return "The policy is not shown to keep its budget on " + named(solver.Borderline) + " after the horizon."
	case r.Status == solver.Borderline && doubted(r, "uncertain_plant"):
		return "The log is not enough to tell whether the policy keeps its budget on " + named(solver.Borderline) + "."
	case r.Status == solver.Borderline:
		return "The episodes cannot tell whether the policy keeps its budget on " + named(solver.Borderline) + "."
	case named(solver.Violated) == "":
		return "The objective is not a finite number under this policy."
	default:
		return "The policy breaks its budget on " + named(solver.Violated) + confidence
	}
}

// BestPossible says how far a result is from the best of all policies. It is empty where that is not known.
func BestPossible(r *solver.Result) string {
	best := r.BestPossible
	if best == nil {
		return ""
	}
	chance, short := r.Objective.Over == string(model.Ever), best.Value-float64(r.Objective.Mean)
	if r.Objective.Sense == "minimize" {
		short = -short
	}
	scale, unit, within := 1.0, "", ""
	if chance {
		scale, unit = 100, " points"
	}
	if len(r.Constraints) > 0 {
		within = " within the budgets"
	}
	figure := fmt.Sprintf("%s ± %s%s, by dynamic programming on a grid.", quantity(best.Value, best.Error, chance), significant(scale*best.Error, 2), unit)
	distance := fmt.Sprintf("This policy is %s%s short of it", significant(scale*short, 2), unit)
	if share := short / math.Abs(best.Value); !(short > best.Error+2*float64(r.Objective.StdErr)) {
		distance = "This policy matches it, as near as the grid and the episodes can tell"
	} else if !chance && share < 1 {
		distance += ", or " + significant(100*share, 2) + "%"
	}
	if best.Reachable {
		return fmt.Sprintf("The best possible%s is %s %s.", within, figure, distance)
	}
	return fmt.Sprintf("No policy%s can do better than %s %s. That limit may be out of reach%s.", within, figure, distance, allowing(best.Assumes))
}

// freedoms words what a best possible value may assume of a policy.
var freedoms = map[string]string{
	"sight": "sees the whole state and every per-episode draw exactly",
	"kind":  "is of any kind",
	"clock": "knows the time",
	"end":   "ignores what follows the horizon",
	"coin":  "tosses a coin to meet a budget",
}

func allowing(assumes []string) string {
	var phrases []string
	for _, word := range assumes {
		if phrase, ok := freedoms[word]; ok {
			phrases = append(phrases, phrase)
		}
	}
	if phrases == nil {
		return ""
	}
	return ": it allows a policy that " + strings.Join(phrases, ", and that ")
}

func doubted(r *solver.Result, doubt string) bool {
	return slices.ContainsFunc(r.Constraints, func(c solver.Constraint) bool { return c.Doubt == doubt })
}

func scores(run Run) []score {
	all := make([]score, len(run.Spec.Signals))
	for i, signal := range run.Spec.Signals {
		s := &all[i]
		*s = score{Name: signal.Name, Goal: goal(run.Spec, i), Value: "–"}
		if run.Result != nil && i > len(run.Result.Constraints) { // a simulator knows of no budget that a fit added
			continue
		}
		if i > 0 && run.Result != nil && run.Result.Constraints[i-1].Chance {
			signal.Over = model.Ever // any value that is 0 or 1 reads as a percentage
			s.Goal = measure(run.Spec, signal) + " " + demand(signal)
		}
		chance := signal.Over == model.Ever
		switch r := run.Result; {
		case r != nil && i == 0:
			s.Value, s.Interval = estimate(r.Objective.Estimate, math.NaN(), chance)
		case r != nil:
			c := r.Constraints[i-1]
			s.Value, s.Interval = estimate(c.Estimate, signal.Bound, chance)
			s.Status, s.Multiplier, s.Gauge = c.Status, number(float64(c.Multiplier)), newGauge(c.Estimate, signal)
			if chance && c.Multiplier > 0 {
				s.Multiplier += ", or " + number(float64(c.Multiplier)/100) + " a point"
			}
			s.Remainder = remainder(float64(c.Mean), signal)
			// A budget that can be kept on its own has no best value worth the name.
			if least, most := signal.Range(); c.Best != nil && (float64(*c.Best) < least || float64(*c.Best) > most) {
				s.Remainder += "; the best reached is " + quantity(float64(*c.Best), 0, chance)
			}
		case len(run.History) > 0:
			s.Value = quantity(signalValue(run.History[len(run.History)-1], i), 0, chance)
		}
	}
	return all
}

func signalValue(it solver.Iterate, signal int) float64 {
	if signal == 0 {
		return it.Objective
	}
	return it.Constraints[signal-1]
}

// measure words how a signal's steps are scored.
func measure(spec *model.Spec, signal model.Signal) string {
	over := map[model.Over]string{model.Sum: "sum", model.Average: "average", model.Final: "final value", model.Ever: "chance", model.Max: "greatest value", model.Min: "least value"}[signal.Over]
	if signal.Over == model.Sum && spec.Discount < 1 {
		over = "discounted sum"
	}
	if signal.Worst > 0 {
		return over + ", " + WorstShare(signal.Worst)
	}
	return over
}

// WorstShare words a signal of which only a share of the episodes counts.
func WorstShare(share float64) string { return "mean of the worst " + stated(share, true) }

// goal words what is asked of a signal: "average, minimized" or "chance at most 5%".
func goal(spec *model.Spec, i int) string {
	signal := spec.Signals[i]
	switch {
	case i == len(spec.StatedSignals()):
		return "share of steps outside the log's region " + demand(signal)
	case i > 0:
		return measure(spec, signal) + " " + demand(signal)
	case signal.Sign < 0:
		return measure(spec, signal) + ", minimized"
	default:
		return measure(spec, signal) + ", maximized"
	}
}

// demand words a constraint's bound.
func demand(signal model.Signal) string {
	side, chance := "at least", signal.Over == model.Ever
	if signal.Within > 0 {
		side = "within " + stated(signal.Within, chance) + " of"
	} else if signal.Sign < 0 {
		side = "at most"
	}
	return side + " " + stated(signal.Bound, chance)
}

// estimate spells a mean to the digits that its interval supports, or else that part it from its bound.
func estimate(e solver.Estimate, bound float64, chance bool) (value, interval string) {
	mean, low, high := float64(e.Mean), float64(e.Low), float64(e.High)
	if !(high > low) {
		return quantity(mean, min(math.Abs(mean-bound), math.Abs(mean)*1e-4), chance), ""
	}
	width := (high - low) / 2
	return quantity(mean, width, chance), quantity(low, width, chance) + " to " + quantity(high, width, chance)
}

// remainder words the room between a mean and its bound, in the signal's own units.
func remainder(mean float64, signal model.Signal) string {
	low, high := signal.Range()
	room, unit := min(mean-low, high-mean), ""
	if signal.Over == model.Ever {
		if room, unit = 100*room, " points"; significant(math.Abs(room), 2) == "1" {
			unit = " point"
		}
	}
	switch {
	case !finite(room):
		return "not a finite number"
	case math.Abs(room) <= 1e-9*math.Abs(signal.Bound):
		return "on the bound"
	case room > 0:
		return significant(room, 2) + unit + " to spare"
	default:
		return significant(-room, 2) + unit + " past the bound"
	}
}

func newGauge(e solver.Estimate, signal model.Signal) *gauge {
	mean, bound, chance := float64(e.Mean), signal.Bound, signal.Over == model.Ever
	if !finite(mean) {
		return nil
	}
	reach := emptyAxis()
	reach.cover(math.Abs(bound)/2000, math.Abs(mean-bound), math.Abs(float64(e.Low)-bound), math.Abs(float64(e.High)-bound))
	half := 1.0
	if reach.high > 1/hugest {
		unit := math.Pow10(decade(reach.high))
		half = unit * math.Ceil(1.1*reach.high/unit)
	}
	scale := axis{low: bound - half, high: bound + half}
	if signal.Within > 0 { // a narrow band must still show
		half = max(2*signal.Within, 1.1*math.Abs(mean-bound))
		scale = axis{low: bound - half, high: bound + half}
	}
	if chance {
		scale.low, scale.high = max(scale.low, 0), min(scale.high, 1)
	}
	at := func(n solver.Number) string {
		if math.IsNaN(float64(n)) {
			n = e.Mean
		}
		return percentage(scale.place(float64(n)))
	}
	g := &gauge{
		Left: quantity(scale.low, half, chance), Right: quantity(scale.high, half, chance),
		LowAt: at(e.Low), MeanAt: at(e.Mean), HighAt: at(e.High), BoundAt: at(solver.Number(bound)),
	}
	low, high := signal.Range()
	edges := []float64{0, scale.place(low), scale.place(high), 1}
	for i, edge := range edges[:3] {
		if edges[i+1] > edge {
			g.Zones = append(g.Zones, zone{percentage(edge), percentage(edges[i+1] - edge), i != 1})
		}
	}
	for _, limit := range []float64{low, high} {
		if finite(limit) {
			g.Limits = append(g.Limits, at(solver.Number(limit)))
		}
	}
	if place := scale.place(bound); place > 0.25 && place < 0.75 { // else its label would meet that of an end
		g.Bound = quantity(bound, half, chance)
	}
	return g
}
