package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/problem/strict"
)

const (
	// samplePoints is the budget of a page's sample episodes.
	samplePoints = 60_000
	// sampleWork is the instructions that a run's episodes may take, so that its page is written in a moment.
	sampleWork   = 20_000_000
	mostEpisodes = 8
	mostSteps    = 20_000
	// The states get a chart for each element if they are few, else for each variable; so do the actions.
	fewPanels  = 12
	mostPanels = 64
)

// samples are the charts of some episodes under each run's policy.
type samples struct {
	Caption string
	Figures []figure
	Legend  []key
	Notes   []string
}

// panel is the elements of the states, or of the actions, that share a chart.
type panel struct {
	name, role  string
	first, size int
}

// The roles of a panel.
const (
	roleState  = "state"
	roleAction = "action"
)

// drawSamples draws runs that have the same variables, within one of so many shares of the page.
// All runs meet the same noise.
func drawSamples(ctx context.Context, runs []Run, shares int) (samples, error) {
	var s samples
	episodes := make([][]rollout.Trajectory, len(runs))
	for i, run := range runs {
		if run.Law == nil {
			continue
		}
		var err error
		if episodes[i], err = simulate(ctx, run, len(runs) > 1); ctx.Err() != nil {
			return s, ctx.Err()
		} else if err != nil {
			s.Notes = append(s.Notes, fmt.Sprintf("No episode of %s could be run: %s", brief(run.Name), shorten(err.Error(), 300)))
		} else if s.Caption == "" {
			s.Caption = caption(run.Spec, episodes[i], len(runs) > 1)
		}
	}
	if s.Caption == "" {
		return s, nil
	}
	var charts []chart
	lines := 0
	for _, p := range slices.Concat(s.panels(model.StatedVariables(runs[0].Spec.States), roleState), s.panels(runs[0].Spec.Actions, roleAction)) {
		c := p.chart(runs, episodes)
		charts, lines = append(charts, c), lines+len(c.Lines)
	}
	for _, c := range charts {
		s.Figures = append(s.Figures, c.draw(pointsPerLine(samplePoints/shares, lines)))
	}
	s.Legend = legend(runs)
	return s, nil
}

// simulate keeps every step, so that thinning can keep the spikes.
func simulate(ctx context.Context, run Run, justOne bool) ([]rollout.Trajectory, error) {
	loop, err := faithfulLoop(run)
	if err != nil {
		return nil, err
	}
	steps, lanes := affordable(run, mostEpisodes)
	if justOne || run.Spec.StateSize-run.Spec.OnTheWay()+run.Spec.ActionSize > 2*fewPanels {
		lanes = 1
	}
	task := engine.Task{Stream: philox.Stream{Purpose: engine.PurposeDisplay}, Lanes: lanes, Params: run.Law.Weights}
	return loop.Trajectories(ctx, task, steps, steps)
}

// faithfulLoop integrates the plant as a verdict does, whatever its substeps.
func faithfulLoop(run Run) (*rollout.Loop, error) {
	spec, err := strict.Faithful(run.Spec)
	if err != nil {
		return nil, err
	}
	return rollout.OfLaw(spec, run.Law)
}

// affordable is how many steps of how many episodes a page may run.
func affordable(run Run, most int) (steps, episodes int) {
	const recordingCost = 50
	cost := run.Spec.Dynamics.Length() + lawCost(run.Law) + recordingCost
	if steps = min(run.Spec.Horizon, mostSteps, max(sampleWork/cost, 50)); run.Spec.Deterministic() {
		return steps, 1
	}
	return steps, min(max(sampleWork/cost/steps, 1), most)
}

func caption(spec *model.Spec, episodes []rollout.Trajectory, compared bool) string {
	text := "One episode under the policy."
	if compared {
		text = "One episode under each policy, all on the same noise."
	} else if len(episodes) > 1 {
		text = fmt.Sprintf("%d episodes under the policy, with the first in bold.", len(episodes))
	}
	if steps := len(episodes[0].Steps); steps < spec.Horizon {
		text += fmt.Sprintf(" The first %s of %s steps are shown.", count(steps), count(spec.Horizon))
	}
	return text
}

func (s *samples) panels(variables []model.Variable, role string) []panel {
	var list []panel
	if names := model.ElementNames(variables); len(names) <= fewPanels {
		for i, name := range names {
			list = append(list, panel{name, role, i, 1})
		}
		return list
	}
	first := 0
	for _, v := range variables {
		list, first = append(list, panel{v.Name, role, first, v.Size}), first+v.Size
	}
	if len(list) > mostPanels {
		s.Notes = append(s.Notes, fmt.Sprintf("The first %d of %d %ss are shown.", mostPanels, len(list), role))
	}
	return list[:min(len(list), mostPanels)]
}

func (p panel) chart(runs []Run, episodes [][]rollout.Trajectory) chart {
	c := chart{Title: p.name, Subtitle: p.role, XLabel: "step", XWhole: true}
	if !slices.ContainsFunc(runs, func(r Run) bool { return r.Spec.Dt == 0 }) {
		c.XLabel, c.XWhole = "time", false
	}
	// A comparison has lines for each run, so it draws only some elements of a long vector.
	stride := 1
	if len(runs) > 1 {
		stride = (p.size + 2) / 3
	}
	if p.size > 1 {
		c.Subtitle += fmt.Sprintf(", %d of its %d elements in one episode", (p.size+stride-1)/stride, p.size)
	}
	for r, run := range runs {
		unit := run.Spec.Dt
		if c.XWhole {
			unit = 1
		}
		for n, e := range slices.Backward(episodes[r]) {
			x, rows := column(e.Steps, func(step int) float64 { return float64(step) * unit }), e.States
			if p.role == roleAction {
				rows = e.Actions
			}
			for i := 0; i < p.size && (n == 0 || p.size == 1); i += stride {
				c.Lines = append(c.Lines, line{p.class(len(runs), r, n, i), x, column(rows, func(row []float64) float64 { return row[p.first+i] })})
			}
		}
	}
	if spec := runs[0].Spec; p.role == roleAction && p.size == 1 {
		c.Rules = limitsInReach(&c, spec.Min[p.first], spec.Max[p.first])
	}
	return c
}

// class colours a line by its run in a comparison, and else by its element and role.
func (p panel) class(runs, run, episode, element int) string {
	if runs > 1 {
		return seriesClass(run)
	}
	if p.role == roleAction {
		element++
	}
	if episode > 0 {
		return seriesClass(element%colours) + " faint"
	}
	return seriesClass(element % colours)
}

// limitsInReach leaves out a limit that is so far off that it would flatten the lines.
func limitsInReach(c *chart, limits ...float64) []rule {
	var rules []rule
	y := c.plane().y
	for _, limit := range limits {
		if span := y.high - y.low; limit >= y.low-span && limit <= y.high+span {
			rules = append(rules, rule{"bound", limit})
		}
	}
	return rules
}
