package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

const (
	mapColumns, mapRows = 40, 24
	// mapShades is as style.css has them.
	mapShades  = 9
	mostMapped = 6 // actions
	// mapWork bounds the instructions and the weights that the maps evaluate.
	mapWork = 400_000_000
	// The episodes that place a map, and the steps kept of each.
	mapEpisodes, mapSteps = 16, 24
)

// policyMap shows how each action depends on the two things that move it most.
type policyMap struct {
	Caption string
	Figures []figure
}

// mapper evaluates a law on points that hold its inputs, and then what it keeps.
type mapper struct {
	law                *feedback.Law
	names              []string    // of the inputs, the states and the learned memory
	visited, starts    [][]float64 // the starts are those of step 0
	low, typical, high []float64
}

// drawPolicyMap gives nil for a policy that its formula describes, and where no episode shows its inputs.
func drawPolicyMap(ctx context.Context, run Run) *policyMap {
	l := run.Law
	if l == nil || l.Linear() && l.Limits == nil && (l.FeatureKind == "linear" || l.FeatureKind == "affine") {
		return nil
	}
	m := &mapper{law: l, names: slices.Concat(l.Inputs, l.States)}
	for i := range l.Memory {
		m.names = append(m.names, fmt.Sprintf("learned memory %d", i))
	}
	actions := min(len(l.Actions), mostMapped, mapWork/lawCost(l)/(mapColumns*mapRows+2*mapEpisodes*len(m.names)))
	if actions == 0 || !m.visit(ctx, run) {
		return nil
	}
	view := &policyMap{Caption: "Each action against the inputs that move it most, over the range that episodes visit. Dots mark visits, and all else is held at its median."}
	for action := range actions {
		m := m
		if l.Choices.At(action).Held { // later steps only repeat it
			m = m.over(m.starts)
		}
		switch axes := m.axes(action); len(axes) {
		case 0:
		case 1:
			view.Figures = append(view.Figures, m.curve(action, axes[0]))
		default:
			view.Figures = append(view.Figures, m.shade(action, axes[0], axes[1]))
		}
	}
	if len(view.Figures) == 0 {
		return nil
	}
	if slices.ContainsFunc(l.Choices, func(c feedback.Choice) bool { return c.Held }) {
		view.Caption += " An action that is decided once is shown at step 0, if the inputs vary there."
	}
	if actions < len(l.Actions) {
		view.Caption += fmt.Sprintf(" The first %d of %s actions are shown.", actions, count(len(l.Actions)))
	}
	return view
}

func lawCost(l *feedback.Law) int {
	cost := 3 * len(l.Weights)
	for _, p := range l.Programs() {
		cost += len(p.Code)
	}
	if choose := l.Choices.Program(); choose != nil {
		cost += 50 * len(choose.Code) // each step builds it anew
	}
	return cost
}

// visit finds where the policy is used, and reports whether it could.
func (m *mapper) visit(ctx context.Context, run Run) bool {
	loop, err := faithfulLoop(run)
	if err != nil {
		return false
	}
	steps, lanes := affordable(run, mapEpisodes)
	task := engine.Task{Stream: philox.Stream{Purpose: engine.PurposeDisplay}, Lanes: lanes, Params: m.law.Weights}
	episodes, err := loop.Trajectories(ctx, task, steps, mapSteps*mapEpisodes/lanes)
	for _, e := range episodes {
		for i, seen := range e.Seen {
			if point := slices.Concat(seen[:len(m.names)-m.law.Memory], e.Memory[i]); finite(floats.Norm(point, 1)) {
				if m.visited = append(m.visited, point); e.Steps[i] == 0 {
					m.starts = append(m.starts, point)
				}
			}
		}
	}
	if err != nil || len(m.starts) == 0 {
		return false
	}
	*m = *m.over(m.visited)
	return true
}

// over is the mapper whose range is that of some points.
func (m *mapper) over(points [][]float64) *mapper {
	placed := &mapper{law: m.law, names: m.names, visited: points, starts: m.starts}
	for j := range m.names {
		values := slices.Sorted(slices.Values(placed.coordinate(j)))
		placed.low, placed.typical, placed.high = append(placed.low, values[0]), append(placed.typical, values[len(values)/2]), append(placed.high, values[len(values)-1])
	}
	return placed
}

func (m *mapper) coordinate(j int) []float64 {
	return column(m.visited, func(point []float64) float64 { return point[j] })
}

// act is an action at a point whose coordinate j is replaced.
func (m *mapper) act(action int, point []float64, j int, value float64) float64 {
	point = slices.Clone(point)
	point[j] = value
	actions, _ := m.law.Step(point[:len(m.law.Inputs)], point[len(m.law.Inputs):])
	return actions[action]
}

// axes lists the coordinates that vary, by how far their range moves an action at visited points.
func (m *mapper) axes(action int) (axes []int) {
	effects := make([]float64, len(m.names))
	for j := range m.names {
		if m.high[j]-m.low[j] <= 1e-9*math.Abs(m.typical[j]) {
			continue
		}
		axes = append(axes, j)
		for k := range mapEpisodes {
			point := m.visited[k*(len(m.visited)-1)/(mapEpisodes-1)]
			if effect := math.Abs(m.act(action, point, j, m.high[j]) - m.act(action, point, j, m.low[j])); finite(effect) {
				effects[j] += effect
			}
		}
	}
	slices.SortStableFunc(axes, func(a, b int) int { return cmp.Compare(effects[b], effects[a]) })
	return axes
}

func (m *mapper) curve(action, j int) figure {
	xs := floats.Span(make([]float64, mapColumns*mapRows/4), m.low[j], m.high[j])
	ys := column(xs, func(x float64) float64 { return m.act(action, m.typical, j, x) })
	c := chart{Title: m.law.Actions[action], Subtitle: roleAction, XLabel: brief(m.names[j]), Lines: []line{{seriesClass(1), xs, ys}}}
	return c.draw(mostPoints)
}

func (m *mapper) shade(action, across, up int) figure {
	xs, ys := floats.Span(make([]float64, mapColumns+1), m.low[across], m.high[across]), floats.Span(make([]float64, mapRows+1), m.low[up], m.high[up])
	values, scale, point := make([]float64, mapColumns*mapRows), emptyAxis(), slices.Clone(m.typical)
	for k := range values {
		i, j := k%mapColumns, k/mapColumns
		point[up] = (ys[j] + ys[j+1]) / 2
		values[k] = m.act(action, point, across, (xs[i]+xs[i+1])/2)
	}
	scale.cover(values...)
	c := chart{
		Title: m.law.Actions[action], XLabel: brief(m.names[across]),
		Subtitle: fmt.Sprintf("from %s (blue) to %s (orange); up is %s", number(scale.low), number(scale.high), brief(m.names[up])),
	}
	dots := line{Class: "dots"}
	for _, point := range m.visited { // a gap after each
		dots.X, dots.Y = append(dots.X, point[across], math.NaN()), append(dots.Y, point[up], point[up])
	}
	c.Lines = []line{dots}
	f, plane, paths := c.draw(len(dots.X)), c.plane(), make([]string, mapShades)
	scale.settle(0)
	for k, value := range values {
		if i, j := k%mapColumns, k/mapColumns; finite(value) {
			cell := line{X: []float64{xs[i], xs[i+1], xs[i+1], xs[i]}, Y: []float64{ys[j], ys[j], ys[j+1], ys[j+1]}}
			paths[min(int(scale.place(value)*mapShades), mapShades-1)] += plane.path(cell)
		}
	}
	for level, path := range paths {
		if path != "" {
			f.Bands = append(f.Bands, shape{Class: fmt.Sprint("shade h", level), Path: path})
		}
	}
	return f
}
