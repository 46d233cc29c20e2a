package descend

import (
	"fmt"
	"math"
	"sync"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/update"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// sizes are all that a rule depends on.
type sizes struct {
	Network lane.Network
	lab.Places
	// Signals has that of each goal.
	Signals []int
}

// rule is the update that a backend runs around each gradient, and the places of its numbers.
type rule struct {
	*engine.Update
	sizes
	soap *optim.Soap

	weights, average engine.View
	// gained is the most of the objective that it has won, which may be far more than the search took to be its worth.
	gained engine.View
	// By goal: its relative price's logarithm, its recent violation, and the usual size of that.
	logPrices, excess, swing engine.View
	// gauges are the usual gaps of the comparisons, and adjoints the usual size of the adjoint in each part of an episode.
	gauges, adjoints engine.View

	// The host sets these. signalOf has a row for each goal, with a 1 at its signal.
	worth, restValue, cap, actionUnits engine.View
	signs, units, priceUnits, signalOf engine.View
	tailSigns                          engine.View

	// now is the row of the schedule. A goal's value is its signal's mean × scales + shifts.
	now            moment[engine.View]
	scales, shifts engine.View
}

var rules sync.Map // by their sizes

func ruleOf(l *lab.Lab, shape lab.Shape, aim goal.Aim) (*rule, error) {
	s := sizes{l.Network(shape), l.Places(shape), vec.Each(aim.Goals, func(g goal.Goal) int { return g.Signal })}
	once, _ := rules.LoadOrStore(fmt.Sprint(s), sync.OnceValues(func() (*rule, error) { return newRule(s) }))
	return once.(func() (*rule, error))()
}

func newRule(s sizes) (r *rule, err error) {
	b, goals, weights := &update.Builder{}, len(s.Signals), s.Network.Weights()
	b.Params = b.Cells(s.ParamCount)
	r = &rule{
		sizes: s, weights: b.Params.Part(0, 1, weights), average: b.Cells(weights), gained: b.Cells(1),
		logPrices: b.Cells(goals), excess: b.Cells(goals), swing: b.Cells(goals), gauges: b.Cells(s.Gaps.Len), adjoints: b.Cells(lab.EpisodeParts),
		worth: b.Cells(1), restValue: b.Cells(1), cap: b.Cells(1), actionUnits: b.Cells(s.Dials.White.Len),
		signs: b.Cells(goals), units: b.Cells(goals), priceUnits: b.Cells(goals), signalOf: b.Matrix(goals, s.Dials.Prices.Len), tailSigns: b.Cells(s.Dials.Levels.Len),
	}
	matrices := []optim.Matrix{{Rows: s.Network.Outputs, Columns: s.Network.Units(), MixedRows: s.Network.Outputs, MixedColumns: s.Network.Inputs}}
	for k, layer := range s.Network.Layers() {
		matrices = append(matrices, optim.Matrix{Rows: layer.Rows, Columns: layer.Stride, MixedColumns: s.Network.Inputs * int(vec.Indicator(k == 0))})
	}
	r.soap = optim.NewSoap(b, matrices...)
	b.KeepAll()

	for _, field := range r.now.fields() {
		*field = b.Cells(1)
	}
	r.scales, r.shifts = b.Cells(goals), b.Cells(goals)
	b.Row = r.now.length.Part(0, 1, b.Size-b.Kept)
	b.Means, b.Gradient, b.Notes = b.Cells(s.Tails.First+s.Tails.Len), b.Cells(weights), b.Cells(lab.EpisodeParts)

	r.setDials(b)
	b.RollOut()
	r.followSizes(b)
	r.followLevels(b)
	r.stepWeights(b)
	r.stepPrices(b)
	r.Update, err = b.Finish()
	return r, err
}

func part(of engine.View, s engine.Span) engine.View { return of.Part(s.First, 1, s.Len) }

// ofObjective and ofConstraints are the two parts of what is by goal.
func ofObjective(v engine.View) engine.View   { return v.Part(0, 1, 1) }
func ofConstraints(v engine.View) engine.View { return v.Part(1, 1, v.Len()-1) }

// push is a goal's recent excess, as far as it moves its price.
func push(excess graph.Expr) graph.Expr { return excess.Clip(-1, 1) }

// setDials sets those that change from one update to the next.
func (r *rule) setDials(b *update.Builder) {
	dial := func(s engine.Span) engine.View { return part(b.Params, s) }
	prices := b.Cells(len(r.Signals))
	b.Map(func(c *update.Columnwise) {
		c.Set(dial(r.Dials.Length), c.Each(r.now.length))
		c.Set(dial(r.Dials.Width), c.Each(r.now.width))
		c.Set(dial(r.Dials.Fade), c.Each(r.now.fade))
		c.Set(dial(r.Dials.Halt), c.Each(r.now.halt))
		c.Set(dial(r.Dials.Inward), c.Each(r.now.inward))
		c.Set(ofObjective(prices), c.Each(ofObjective(r.signs)).Neg().Div(c.Each(r.worth).Max(c.Each(r.gained))))
	})
	b.Map(func(c *update.Columnwise) {
		each := func(v engine.View) graph.Expr { return c.Each(ofConstraints(v)) }
		c.Set(ofConstraints(prices), each(r.signs).Neg().Mul(each(r.logPrices).Add(push(each(r.excess))).Exp()).Div(each(r.priceUnits)))
	})
	b.Multiply(dial(r.Dials.Prices), prices, r.signalOf)
	b.Map(func(c *update.Columnwise) {
		c.Set(dial(r.Dials.White), c.Each(r.actionUnits).Mul(c.Scalar(r.now.noise)))
	})
	b.Map(func(c *update.Columnwise) { c.Set(dial(r.Dials.PerGauge), graph.Of(1).Div(c.Each(r.gauges))) })
	b.Map(func(c *update.Columnwise) {
		most := c.Each(r.adjoints).Mul(c.Scalar(r.cap))
		c.Set(dial(r.Dials.Caps), most.Greater(0).Select(most.Min(vec.Huge), vec.Huge))
	})
}

// followSizes moves each gauge some of the way to where its comparison's mean gap is 1, and notes the adjoint's sizes.
func (r *rule) followSizes(b *update.Builder) {
	b.Map(func(c *update.Columnwise) {
		gauge, gap := c.Each(r.gauges), c.Each(part(b.Means, r.Gaps))
		next := gauge.Mul(gap.Max(lab.LeastGap).Pow(c.Scalar(r.now.share)))
		c.Set(r.gauges, gap.Greater(0).And(next.Greater(1/vec.Huge)).And(next.Less(vec.Huge)).Select(next, gauge))
	})
	b.Map(func(c *update.Columnwise) { c.Set(r.adjoints, c.Each(b.Notes).Mul(c.Scalar(r.now.perNote))) })
}

// stepWeights is the primal step.
func (r *rule) stepWeights(b *update.Builder) {
	r.soap.Step(b, b.Gradient, r.now.turn, func() {
		b.Map(func(c *update.Columnwise) {
			weight := c.Set(r.weights, c.Each(r.weights).Sub(c.Each(b.Gradient).Mul(c.Scalar(r.now.rate))))
			c.Set(r.average, towards(c.Each(r.average), weight, c.Scalar(r.now.share)))
		})
	})
}

// stepPrices is the dual step.
func (r *rule) stepPrices(b *update.Builder) {
	means := b.Cells(len(r.Signals))
	for i, signal := range r.Signals {
		b.Copy(means.Part(i, 1, 1), b.Means.Part(signal, 1, 1))
	}
	value := func(c *update.Columnwise, of func(engine.View) engine.View) graph.Expr {
		return c.Each(of(means)).Mul(c.Each(of(r.scales))).Add(c.Each(of(r.shifts)))
	}
	b.Map(func(c *update.Columnwise) {
		objective, before := value(c, ofObjective), c.Each(r.gained)
		gained := objective.Abs().Min(objective.Sub(c.Each(r.restValue)))
		c.Set(r.gained, gained.Greater(before).And(gained.Less(vec.Huge)).Select(towards(before, gained, fastPace), before))
	})
	b.Map(func(c *update.Columnwise) {
		each := func(v engine.View) graph.Expr { return c.Each(ofConstraints(v)) }
		latest := value(c, ofConstraints).Neg().Div(each(r.units)).Clip(-1, greatestExcess)
		known := latest.Less(math.Inf(1))
		swing := c.Set(ofConstraints(r.swing), known.Select(towards(each(r.swing), latest.Abs(), slowPace), each(r.swing)))
		excess := c.Set(ofConstraints(r.excess), known.Select(towards(each(r.excess), latest.Div(swing.Clip(leastSwing, 1)), fastPace), each(r.excess)))
		c.Set(ofConstraints(r.logPrices), each(r.logPrices).Add(push(excess).Mul(c.Scalar(r.now.priceStep))).Max(-priceRange).Min(c.Scalar(r.now.highestPrice)))
	})
}

func towards(from, to graph.Expr, share any) graph.Expr { return from.Add(to.Sub(from).Mul(share)) }
