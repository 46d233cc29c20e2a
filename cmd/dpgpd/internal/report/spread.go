package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/episodes"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

const (
	// spreadWork is the instructions, on vector kernels, that the episodes of a spread may take.
	spreadWork                   = 1 << 30
	fewestToSpread, mostToSpread = 64, 4096
)

// grid is a table of text, for the template "grid".
type grid struct {
	Head []string
	Rows [][]string
}

// spread shows how the model's episodes vary around their means.
type spread struct {
	Episodes         string
	Signals, Actions grid
	Worst            samples
}

// drawSpread gives nil where there is no policy, or no time for enough episodes.
func drawSpread(ctx context.Context, run Run) (*spread, error) {
	spec := new(*run.Spec)
	spec.RunsOn, spec.Fitted = false, nil // the page shows no later stretch, and no single plant
	if run.Law == nil {
		return nil, nil
	}
	cost := (spec.Dynamics.Length() + spec.Scores.Length() + len(run.Law.Features.Code) + len(run.Law.Weights) + 50) * spec.Horizon
	lanes := min(spreadWork/cost, mostToSpread)
	if lanes < fewestToSpread {
		return nil, nil
	}
	if spec.Deterministic() {
		lanes = 1
	}
	on, err := backend.Open("cpu", backend.Options{})
	if err != nil {
		return nil, err
	}
	defer on.Close()
	tally := episodes.NewTally(spec)
	result, err := solver.EvaluateEach(ctx, model.Wrap[envs.Problem](spec), on, feedback.Wrap[policy.Policy](run.Law), solver.Settings{Episodes: lanes}, tally.Add)
	if err != nil {
		return nil, ctx.Err() // the sample episodes say why a policy cannot run
	}
	s := &spread{Episodes: count(lanes), Actions: grid{Head: []string{"share of steps", "at its min", "at its max"}}}
	for _, use := range result.Actions {
		if use.AtMin+use.AtMax > 0 && len(s.Actions.Rows) < mostPanels {
			s.Actions.Rows = append(s.Actions.Rows, []string{use.Name, fmt.Sprintf("%.1f%%", 100*use.AtMin), fmt.Sprintf("%.1f%%", 100*use.AtMax)})
		}
	}
	if lanes == 1 {
		return s, nil
	}
	s.Signals.Head = episodes.SpreadHeader(len(spec.Constraints()))
	for _, signal := range tally.Spreads() {
		row := []string{signal.Name}
		for _, value := range signal.Quantiles() {
			row = append(row, number(float64(value)))
		}
		if row = append(row, ""); signal.PastBound != nil {
			row[len(row)-1] = significant(100**signal.PastBound, 3) + "%"
		}
		s.Signals.Rows = append(s.Signals.Rows, row[:len(s.Signals.Head)])
	}
	if picks := tally.Picks(); spec.StateSize-spec.OnTheWay()+spec.ActionSize <= 2*fewPanels && spec.Horizon <= mostSteps && cost*len(picks) <= sampleWork {
		s.Worst, err = drawPicks(ctx, run, picks)
	}
	return s, err
}

// drawPicks draws the typical episodes as one series, and each worst one as another.
func drawPicks(ctx context.Context, run Run, picks []episodes.Pick) (s samples, err error) {
	replay, err := episodes.NewReplay(run.Spec, run.Law, 0)
	if err != nil {
		return s, err
	}
	runs, series := []Run{{Name: "typical", Spec: run.Spec}}, make([][]rollout.Trajectory, 1)
	for _, pick := range picks {
		var e rollout.Trajectory
		if err := replay.Run(ctx, pick.Episode, func(step episodes.Step) bool {
			e.Steps, e.States, e.Actions = append(e.Steps, step.Number), append(e.States, step.States), append(e.Actions, step.Actions)
			return true
		}); err != nil {
			return s, err
		}
		if pick.Worst != "" {
			runs, series = append(runs, Run{Name: "worst " + pick.Worst, Spec: run.Spec}), append(series, nil)
		}
		series[len(series)-1] = append(series[len(series)-1], e)
	}
	if len(runs) == 1 {
		return s, nil
	}
	panels := slices.Concat(s.panels(model.StatedVariables(run.Spec.States), roleState), s.panels(run.Spec.Actions, roleAction))
	for _, p := range panels {
		c := p.chart(runs, series)
		s.Figures = append(s.Figures, c.draw(pointsPerLine(samplePoints/3, len(panels)*len(c.Lines))))
	}
	s.Caption, s.Legend = "The worst of these episodes, beside those whose objective is nearest the median.", legend(runs)
	return s, nil
}

// sideBySide sets a result beside the model's verdict and the starting controller's. It has no rows if there are neither.
func sideBySide(r *solver.Result) (g grid) {
	if r == nil || r.Model == nil && r.Start == nil {
		return g
	}
	g = grid{[]string{""}, [][]string{{"status"}, {"objective"}}}
	for _, c := range r.Constraints {
		g.Rows = append(g.Rows, []string{c.Name})
	}
	add := func(name string, v *solver.Verdict) {
		if v == nil || len(v.Constraints) != len(r.Constraints) {
			return
		}
		g.Head, g.Rows[0] = append(g.Head, name), append(g.Rows[0], v.Status)
		estimates := []solver.Estimate{v.Objective.Estimate}
		for _, c := range v.Constraints {
			estimates = append(estimates, c.Estimate)
		}
		for i, e := range estimates {
			text := significant(float64(e.Mean), 7)
			if e.Over == string(model.Ever) || i > 0 && v.Constraints[i-1].Chance {
				text = quantity(float64(e.Mean), float64(e.StdErr), true)
			} else if e.StdErr > 0 {
				text = resolved(float64(e.Mean), float64(e.StdErr)) + " ± " + significant(float64(e.StdErr), 2)
			}
			g.Rows[i+1] = append(g.Rows[i+1], text)
		}
	}
	if r.Model != nil {
		add("on the "+r.JudgedOn, r.Verdict())
		add("on the model", r.Model)
	} else {
		add("trained", r.Verdict())
	}
	add("the starting controller, on the model", r.Start)
	return g
}
