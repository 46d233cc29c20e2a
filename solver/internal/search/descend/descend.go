// Package descend takes primal-dual gradient steps on practice episodes. docs/auto.md has the equations.
// The host writes a schedule, and the backend runs the rule on each of its rows.
package descend

import (
	"context"
	"encoding/gob"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// Running means move these shares of the way in each update.
	slowPace, fastPace = 0.02, 0.2
	exposureWeight     = 0.1
	// stress is how hard practice pushes its draws outwards, on a plant that crashes rarely.
	stress = 16
	// A price's logarithm moves by up to priceTravel over a whole descent and priceStep in an update, within ±priceRange.
	priceTravel, priceStep, priceRange = 60.0, 0.05, 8.0
	// An excess counts for at most greatestExcess units, and one that stays small for up to 1/leastSwing times its size.
	greatestExcess, leastSwing = 30.0, 0.2
)

func init() { gob.Register(&Descent{}) }

// Descent has a progress that runs from 0 to 1. Most of what makes practice differ from the problem has fallen away by the end.
type Descent struct {
	// Candidate has a running mean of the weights, which wavers less than they do.
	lab.Candidate
	Recipe Recipe
	// Around is the policy whose states the frame is to be fitted to.
	Around lab.Candidate
	// Effort is all that it may spend.
	Effort, Progress float64
	Updates          int
	// Memory is its rule's, once it has begun.
	Memory []float64
}

// New descends from a policy, and from its Prices if it has any.
func New(start, around lab.Candidate, r Recipe, effort float64) *Descent {
	return &Descent{Candidate: lab.Candidate{Shape: start.Shape, Weights: start.Weights, Prices: start.Prices}, Around: around, Recipe: r, Effort: effort}
}

// Best implements search.Searcher.
func (d *Descent) Best() lab.Candidate { return d.Candidate }

// Advance implements search.Searcher.
func (d *Descent) Advance(ctx context.Context, l *lab.Lab, aim goal.Aim, limit float64) (done bool, err error) {
	r, err := ruleOf(l, d.Shape, aim)
	if err != nil {
		return false, err
	}
	bias, err := d.shortBias(ctx, l)
	if d.Memory == nil && err == nil && l.Effort+l.Cost(d.Shape, lab.Differentiating, lab.FewLanes) <= limit {
		err = d.begin(ctx, l, aim, r)
	}
	for d.Memory != nil && err == nil {
		lanes, rows := d.schedule(l, aim, bias, limit-l.Effort)
		if rows == nil {
			break
		}
		err = d.follow(ctx, l, aim, r, lanes, rows)
	}
	return d.Progress >= 1, err
}

// shortBias is what whole episodes add to the means that the next short ones suggest, once those have stopped growing.
func (d *Descent) shortBias(ctx context.Context, l *lab.Lab) ([]float64, error) {
	bias, length, stream := make([]float64, len(l.Spec.Signals)), d.length(l.Spec, l.GradientCost(d.Shape)), l.Fresh()
	if length == l.Spec.Horizon || len(bias) == 1 || d.Recipe.Grows && d.Progress < grownBy {
		return bias, nil
	}
	for i, steps := range []int{l.Spec.Horizon, length} {
		reports, err := l.Practise(ctx, stream, 2*lab.FewLanes, l.PlainDials(steps), d.Best())
		if err != nil || !reports[0].Sound() {
			return make([]float64, len(bias)), err
		}
		for signal, mean := range reports[0].Values {
			bias[signal] += float64(1-2*i) * stretch(l.Spec, signal, steps) * mean
		}
	}
	return bias, nil
}

// begin fits a frame, which gives the optimizer its first axes.
func (d *Descent) begin(ctx context.Context, l *lab.Lab, aim goal.Aim, r *rule) error {
	sampling := l.Near()
	sampling.Noise, sampling.Length, sampling.Halts = d.Recipe.Noise, d.length(l.Spec, l.GradientCost(d.Shape)), d.Recipe.Halts
	f, err := l.FrameAround(ctx, d.Around, sampling)
	if err != nil {
		return err
	}
	d.Weights, d.Around = awaken(d.Weights, l.Normals(len(d.Weights)), f, len(l.OutputUnits(d.Shape))), lab.Candidate{}
	d.Memory = make([]float64, r.Kept)
	copy(d.Memory, l.PracticeParams(d.Candidate, lab.Dials[[]float64]{Spread: f.Spread, Through: vec.One(vec.Indicator(d.Recipe.Through)), Exposure: vec.One(exposureWeight)}))
	copy(r.average.In(d.Memory), d.Weights)
	copy(r.gauges.In(d.Memory), l.Gauges)
	for i, g := range aim.Goals {
		d.Memory[r.signalOf.Cell(i, g.Signal)], r.logPrices.In(d.Memory)[i], r.swing.In(d.Memory)[i] = 1, d.Recipe.FirstPrice, 1
	}
	for i, price := range d.Prices {
		r.logPrices.In(d.Memory)[i] = min(max(math.Log(price*aim.PriceUnit(i)/aim.Worth), -priceRange/2), priceRange)
	}
	for k := range f.Matrices() {
		rows, inputs, others := f.Factors(k)
		r.soap.Start(d.Memory, k, rows, inputs, others)
	}
	return nil
}

// follow has the backend run a schedule, towards an aim that may have moved since the last.
func (d *Descent) follow(ctx context.Context, l *lab.Lab, aim goal.Aim, r *rule, lanes int, schedule []float64) error {
	memory := slices.Clone(d.Memory)
	memory[r.worth.At], memory[r.restValue.At] = aim.Worth, aim.Goals[0].Sign*aim.RestValue
	memory[r.cap.At] = d.Recipe.cap() / model.LeastShare(l.Spec.Signals) // the worst episodes are meant to count for more
	memory[part(r.Params, r.Dials.Stress).At] = stress * vec.Indicator(l.CrashesRarely)
	copy(r.actionUnits.In(memory), l.OutputUnits(d.Shape))
	for i, g := range aim.Goals {
		r.signs.In(memory)[i], r.units.In(memory)[i], r.priceUnits.In(memory)[i] = g.Sign, aim.Unit(i), aim.PriceUnit(i)
	}
	if err := d.setLevels(ctx, l, r, memory, schedule); err != nil {
		return err
	}
	memory, err := l.Descend(ctx, d.Shape, lanes, &engine.Descent{Update: r.Update, Memory: memory, Schedule: schedule})
	if err != nil {
		return err
	}
	d.Memory, d.Weights, d.Prices = memory, slices.Clone(r.average.In(memory)), make([]float64, len(aim.Goals))
	for i := 1; i < len(d.Prices); i++ {
		d.Prices[i] = math.Exp(r.logPrices.In(memory)[i]) * max(aim.Worth, memory[r.gained.At]) / aim.PriceUnit(i)
	}
	return nil
}
