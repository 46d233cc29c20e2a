package auto

import (
	"context"

	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/method"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/grid"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
)

const (
	// Grids and their network take up to so many times the search's effort while its answer seems far from theirs, and up to mostFar.
	farShare, mostFar = 2, 12 * lab.Second
	// The answer that they are compared with is estimated on this share of their cheap effort.
	comparingShare = 0.1
	// A network that must follow a grid's jumps has layers at least as wide as after so many doublings.
	pupilDoublings = 3
	// Its certificate may cost so many times the usual.
	taughtSample = 4
)

// gridStage follows the plan, where a grid can hold the state. It finds the best possible value, and may start a network.
type gridStage struct {
	// Stop is the search's, which waits while the stage is under way.
	Stop string
	// Solved holds once grids have been tried, on the simulation whose search Began at that effort.
	Solved bool
	Began  float64
	Figure *grid.Figure
	// Taught holds if a network that was fitted to the grid's policy became the champion.
	Taught bool
}

// stepOrSolve is a step of the plan, or of the stage that follows it.
func (t *training) stepOrSolve(ctx context.Context) error {
	if t.Grid.Stop != "" {
		return t.solveGrids(ctx)
	}
	err := t.step(ctx)
	if err == nil && t.stop != "" && !t.gridsSolved() && grid.Suits(t.Problem) && t.Aim.Within(t.best().At, goal.Near) {
		t.Grid, t.stop = gridStage{Stop: t.stop}, ""
	}
	return err
}

func (t *training) gridsSolved() bool { return t.Grid.Solved && t.Grid.Began == t.Began }

func (t *training) stageOrGrid() string {
	if t.Grid.Stop != "" {
		return "solving grids"
	}
	return t.stage()
}

func (t *training) solveGrids(ctx context.Context) error {
	// A search that has used its limit up still leaves a little of the reserve.
	left := max(t.leftToSearch(lab.Affine), t.left(lab.Affine)/10)
	champion, g := t.best(), grid.Search{Cheap: min(grid.CheapAfter(t.spent()), left), Pupil: t.pupilShape()}
	limit := t.Effort + max(min(max(min(farShare*t.spent(), mostFar), grid.Promising*g.Cheap), left/2), g.Cheap)
	var err error
	if g.Candidate = champion; t.Cost(champion.Shape, lab.Evaluating, t.Archive.Lanes) < comparingShare*g.Cheap {
		g.Candidate, err = t.EvaluateOne(ctx, t.Fresh(), t.Affordable(champion.Shape, comparingShare*g.Cheap), champion)
	}
	if err == nil {
		_, err = g.Advance(ctx, t.Lab, t.Aim, limit)
	}
	if err != nil {
		return err
	}
	stop := t.Grid.Stop
	if t.Grid = (gridStage{Solved: true, Began: t.Began, Figure: g.Figure}); !g.Taught {
		t.stop = stop
		return nil
	}
	// The round ends again, so that a new champion is audited, and mended if it is outside its budgets.
	t.Settled, t.At = nil, len(t.Entries)
	t.Archive.Spare(g.Refuges...)
	_, err = t.offer(ctx, g.Best())
	t.Grid.Taught = t.best().Same(g.Best())
	return err
}

// pupilShape is that of the network for a grid's policy, or zero if the problem allows none that can be fitted to actions alone.
func (t *training) pupilShape() lab.Shape {
	champion := t.best().Shape
	shape := t.ladder.widened(with(champion, t.ladder.top()), pupilDoublings)
	if len(shape.Hidden) == 0 || shape.Features == lab.GivenFeatures || t.Network(shape).Outputs != t.Spec.ActionSize {
		return lab.Shape{}
	}
	return shape
}

// certificateEpisodes are more for a grid's network, since what it gains is small beside the usual standard error.
func (t *training) certificateEpisodes() int {
	if !t.Grid.Taught || t.config.Episodes > 0 {
		return t.episodesFor(t.best())
	}
	allowance := t.allowance(t.best().Shape)
	allowance.Usual = min(taughtSample*allowance.Usual, allowance.Most)
	return allowance.Episodes(t.Lab, t.Aim, t.best())
}

// bestPossible is nil unless grids settled on the last simulation, and the verdict bears them out.
func (t *training) bestPossible(verdict *certify.Verdict) *method.BestPossible {
	figure, objective := t.Grid.Figure, verdict.Signals[0]
	if figure == nil || !t.gridsSolved() || verdict.Status != certify.Feasible ||
		!(t.Problem.Signals[0].Sign*(objective.Mean-figure.Value) <= figure.Error+3*objective.StdErr) {
		return nil
	}
	var assumes []string
	assume := func(what string, denied bool) {
		if denied {
			assumes = append(assumes, what)
		}
	}
	assume("sight", !figure.Seen)
	assume("kind", !t.ladder.grows || t.Problem.KeptIntegrators() != nil)
	assume("clock", t.Problem.MayGainFromAClock() && !t.ladder.triesClock && !t.ladder.asked.Clock)
	assume("end", len(t.Problem.Lasting()) > 0)
	assume("coin", figure.Tossed)
	return &method.BestPossible{Value: figure.Value, Error: figure.Error, Reachable: assumes == nil, Assumes: assumes}
}
