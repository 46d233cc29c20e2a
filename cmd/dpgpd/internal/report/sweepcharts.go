package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/solver"
)

const (
	// mostSeries is how many combinations of the other keys a chart tells apart.
	mostSeries = colours
	// mostTrends and mostMarks, which is for each chart, keep the page small.
	mostTrends = 6
	mostMarks  = 600
	// sweepLogRatio turns an axis of values such as 0.001, 0.01, 0.1 logarithmic.
	sweepLogRatio = 50
)

// trend is the charts of one key, or of the seed.
type trend struct {
	Title, Note string
	Legend      []key
	Figures     []figure
}

// series is the groups that differ in one key alone, in the order of its values.
type series struct {
	label  string
	x      []float64
	groups []SweepGroup
}

// trends draws each key whose values are numbers, the bounds first.
func (s Sweep) trends(signals []sweepSignal) []trend {
	var bounds, others []trend
	for k, name := range s.Keys {
		all := s.seriesAlong(k)
		if all == nil {
			continue
		}
		bound := slices.IndexFunc(signals[1:], func(c sweepSignal) bool { return "bound."+c.name == name })
		if bound < 0 {
			shown := signals[:min(len(signals), 3)]
			others = append(others, drawTrend("Objective against "+brief(name), chart{XLabel: brief(name)}, all, shown))
			continue
		}
		used := signals[1+bound]
		price := sweepSignal{name: "multiplier", meaning: "the price of the budget", constraint: bound, multiplier: true}
		frame := chart{XLabel: "bound on " + brief(used.name), XPercent: used.chance}
		bounds = append(bounds, drawTrend("Objective against the budget on "+brief(used.name), frame, all, []sweepSignal{signals[0], used, price}))
	}
	trends := slices.Concat(bounds, others)
	return trends[:min(len(trends), mostTrends)]
}

// seriesAlong returns nil if a value of the kth key is no number.
func (s Sweep) seriesAlong(k int) []*series {
	value := func(g SweepGroup) float64 {
		x, err := strconv.ParseFloat(g.Values[k], 64)
		if err != nil {
			return math.NaN()
		}
		return x
	}
	if slices.ContainsFunc(s.Groups, func(g SweepGroup) bool { return !finite(value(g)) }) {
		return nil
	}
	var all []*series
	byLabel := map[string]*series{}
	for _, g := range slices.SortedStableFunc(slices.Values(s.Groups), func(a, b SweepGroup) int { return cmp.Compare(value(a), value(b)) }) {
		label := s.label(g, k)
		if byLabel[label] == nil {
			byLabel[label] = &series{label: label}
			all = append(all, byLabel[label])
		}
		one := byLabel[label]
		one.x, one.groups = append(one.x, value(g)), append(one.groups, g)
	}
	return all
}

// label names a group by all its keys but one.
func (s Sweep) label(g SweepGroup, without int) string {
	var parts []string
	for k, value := range g.Values {
		if k != without {
			parts = append(parts, s.Keys[k]+"="+value)
		}
	}
	return strings.Join(parts, " ")
}

func drawTrend(title string, frame chart, all []*series, signals []sweepSignal) trend {
	t := trend{Title: title}
	if len(all) > mostSeries {
		t.Note, all = fmt.Sprintf("The charts show the first %d of %s combinations.", mostSeries, count(len(all))), all[:mostSeries]
	}
	for i, one := range all {
		if len(all) > 1 {
			t.Legend = append(t.Legend, key{one.label, seriesClass(i)})
		}
	}
	for _, signal := range signals {
		c := frame
		c.Title, c.Subtitle, c.YPercent, c.YLogRatio = signal.name, signal.meaning, signal.chance, sweepLogRatio
		if isGeometric(all[0].x) {
			c.XLogRatio = sweepLogRatio
		}
		for i, one := range all {
			one.addTo(&c, seriesClass(i), signal, mostMarks/(len(all)*len(one.x)))
		}
		t.Figures = append(t.Figures, c.draw(pointsPerLine(mostPoints, len(all))))
	}
	return t
}

// isGeometric holds for sorted values that are spaced more like 1, 10, 100 than like 1, 50, 100.
func isGeometric(x []float64) bool {
	first, middle, last := math.Abs(x[0]), math.Abs(x[(len(x)-1)/2]+x[len(x)/2])/2, math.Abs(x[len(x)-1])
	return math.Abs(middle-math.Sqrt(first*last)) < math.Abs(middle-(first+last)/2)
}

// addTo marks every point. The line and the band leave out the violated ones, whose objective no
// policy may reach within that budget.
func (s *series) addTo(c *chart, class string, signal sweepSignal, marksPerGroup int) {
	mean, spread := line{Class: class}, band{Class: class}
	for i, g := range s.groups {
		c.Marks = append(c.Marks, groupMarks(g, s.x[i], class, signal, marksPerGroup)...)
		kept := slices.DeleteFunc(slices.Clone(g.Points), func(p SweepPoint) bool { return p.status() == solver.Violated })
		if values := signal.over(kept); len(values) > 0 {
			mean.X, mean.Y = append(mean.X, s.x[i]), append(mean.Y, stat.Mean(values, nil))
			spread.Low, spread.High = append(spread.Low, slices.Min(values)), append(spread.High, slices.Max(values))
		}
	}
	if spread.X = mean.X; !c.XWhole { // seeds have no order
		c.Lines, c.Bands = append(c.Lines, mean), append(c.Bands, spread)
	}
}

// groupMarks keeps, of each status, about most marks: the least, the greatest and some between.
func groupMarks(g SweepGroup, x float64, class string, signal sweepSignal, most int) (kept []mark) {
	for _, status := range []string{solver.Feasible, solver.Borderline, solver.Violated} {
		if status != solver.Feasible {
			class = "hollow " + status
		}
		var marks []mark
		for _, p := range g.Points {
			if y, ok := signal.of(p); ok && p.status() == status {
				marks = append(marks, mark{class, fmt.Sprintf("%s: %s, %s", p.Name, signal.spell(y), status), x, y})
			}
		}
		slices.SortStableFunc(marks, func(a, b mark) int { return cmp.Compare(a.Y, b.Y) })
		n := min(len(marks), max(most, 2))
		for i := range n {
			kept = append(kept, marks[i*(len(marks)-1)/max(n-1, 1)])
		}
	}
	return kept
}

// bySeed sets the seeds side by side, where the groups are few enough to tell apart.
func (s Sweep) bySeed(signals []sweepSignal) *trend {
	if len(s.Groups[0].Points) < 2 || len(s.Groups) > mostSeries {
		return nil
	}
	var all []*series
	for _, g := range s.Groups {
		one := &series{label: s.label(g, -1)}
		for i, p := range g.Points {
			one.x, one.groups = append(one.x, float64(p.Seed)), append(one.groups, SweepGroup{Points: g.Points[i : i+1]})
		}
		all = append(all, one)
	}
	t := drawTrend("", chart{XLabel: "seed", XWhole: true}, all, signals[:min(len(signals), 3)])
	return &t
}
