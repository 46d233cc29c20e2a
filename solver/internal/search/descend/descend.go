// Package descend takes primal-dual gradient steps on practice episodes. docs/auto.md has the equations.
package descend

import (
	"context"
	"encoding/gob"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/frame"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	warmUp = 30.0 // updates, over which the rate rises, or a tenth of a short descent
	// Running means move these shares of the way in each update.
	slowPace, fastPace = 0.02, 0.2
	exposureWeight     = 0.1
	// stress is how hard practice pushes its draws outwards, on a fragile plant.
	stress = 16
	// A price's logarithm moves by up to priceTravel over a whole descent and priceStep in an update, within ±priceRange.
	priceTravel, priceStep, priceRange = 60.0, 0.05, 8.0
	// An excess counts for at most greatestExcess units, and one that stays small for up to 1/leastSwing times its size.
	greatestExcess, leastSwing = 30.0, 0.2
	// More updates gain more than larger batches do, up to about this many.
	enoughUpdates = 3000
)

func init() { gob.Register(&Descent{}) }

// Descent has a progress that runs from 0 to 1. Most of what makes practice differ from the problem has fallen away by the end.
type Descent struct {
	lab.Candidate
	Recipe Recipe
	// Around is the policy whose states the frame is to be fitted to.
	Around lab.Candidate
	// Effort is all that it may spend.
	Effort, Progress float64
	Updates          int
	// Gained is the most of the objective that it has won, which may be far more than the search took to be its worth.
	Gained float64

	Frame  frame.Frame
	Layers []optim.Soap
	// By goal: its relative price's logarithm, its recent violation, and the usual size of that.
	LogPrices, Excess, Swing []float64
	// Gauges are the usual gaps of the comparisons, and Adjoints the usual size of the adjoint in each part of an episode.
	Gauges, Adjoints []float64
	// Average is a running mean of the weights, which wavers less than they do.
	Average []float64
}

// New descends from a policy, and from its Prices if it has any.
func New(start, around lab.Candidate, r Recipe, effort float64) *Descent {
	return &Descent{Candidate: start, Around: around, Recipe: r, Effort: effort, Average: start.Weights}
}

// Best implements search.Searcher.
func (d *Descent) Best() lab.Candidate {
	return lab.Candidate{Shape: d.Shape, Weights: d.Average, Prices: d.Prices}
}

// Advance implements search.Searcher.
func (d *Descent) Advance(ctx context.Context, l *lab.Lab, aim goal.Aim, limit float64) (done bool, err error) {
	bias, err := d.shortBias(ctx, l)
	for d.Progress < 1 && err == nil {
		lanes, progress := d.batch(l)
		whole := l.Cost(d.Shape, lab.Differentiating, lanes)
		if l.Effort+whole > limit {
			return false, nil
		}
		if d.Layers == nil {
			if err := d.begin(ctx, l, aim); err != nil {
				return false, err
			}
		}
		before, aim := l.Effort, aim
		aim.Worth = max(aim.Worth, d.Gained)
		reports, err := l.Differentiate(ctx, lanes, d.Candidate, d.dials(l, aim))
		if err != nil {
			return false, err
		}
		progress *= (l.Effort - before) / whole // short episodes buy more updates
		d.stepWeights(reports[0])
		d.stepPrices(aim, vec.Moved(l.Offset(extrapolate(l.Spec, reports[0].Values, d.length(l))), vec.Indicator(d.length(l) < l.Spec.Horizon), bias), progress)
		d.Progress += progress
	}
	return true, err
}

// shortBias is what whole episodes add to the means that the next short ones suggest, once those have stopped growing.
func (d *Descent) shortBias(ctx context.Context, l *lab.Lab) ([]float64, error) {
	bias, length, stream := make([]float64, len(l.Spec.Signals)), d.length(l), l.Fresh()
	if length == l.Spec.Horizon || len(bias) == 1 || d.Recipe.Grows && d.Progress < grownBy {
		return bias, nil
	}
	for i, steps := range []int{l.Spec.Horizon, length} {
		reports, err := l.Practise(ctx, stream, 2*lab.FewLanes, l.PlainDials(steps), d.Best())
		if err != nil || !reports[0].Sound() {
			return make([]float64, len(bias)), err
		}
		floats.AddScaled(bias, float64(1-2*i), extrapolate(l.Spec, reports[0].Values, steps))
	}
	return bias, nil
}

// batch gives the next update's lanes, and the progress that it makes on whole episodes. What enough updates
// leave of the effort goes to larger batches at the end.
func (d *Descent) batch(l *lab.Lab) (lanes int, progress float64) {
	meanCost := func(last int) float64 {
		return sharpBy*l.Cost(d.Shape, lab.Differentiating, lab.FewLanes) + (1-sharpBy)*l.Cost(d.Shape, lab.Differentiating, last)
	}
	last := lab.FewLanes
	for !l.Spec.Deterministic() && d.Effort/meanCost(2*last) > enoughUpdates*math.Sqrt(float64(last)/lab.FewLanes) {
		last *= 2
	}
	if lanes = last; d.Progress < sharpBy {
		lanes = lab.FewLanes
	}
	return lanes, meanCost(last) / d.Effort
}

func (d *Descent) begin(ctx context.Context, l *lab.Lab, aim goal.Aim) (err error) {
	sampling := l.Near()
	sampling.Noise, sampling.Length, sampling.Halts = d.Recipe.Noise, d.length(l), d.Recipe.Halts
	if d.Frame, err = l.FrameAround(ctx, d.Around, sampling); err != nil {
		return err
	}
	d.Weights, d.Around = awaken(d.Weights, l.Normals(len(d.Weights)), d.Frame, l.Spec.ActionSize), lab.Candidate{}
	d.Average, d.Gauges, d.Adjoints = slices.Clone(d.Weights), l.Gauges, make([]float64, lab.EpisodeParts)
	goals := len(aim.Goals)
	d.LogPrices, d.Excess, d.Swing = slices.Repeat([]float64{d.Recipe.FirstPrice}, goals), make([]float64, goals), slices.Repeat([]float64{1}, goals)
	for i, price := range d.Prices {
		d.LogPrices[i] = min(max(math.Log(price*aim.PriceUnit(i)/aim.Worth), -priceRange/2), priceRange)
	}
	for _, layer := range d.Frame.Matrices() {
		d.Layers = append(d.Layers, optim.NewSoap(layer.Rows, layer.Stride))
	}
	return nil
}

func (d *Descent) dials(l *lab.Lab, aim goal.Aim) lab.Dials[[]float64] {
	r, prices, noise, blur := d.Recipe, make([]float64, len(l.Spec.Signals)), until(quietBy, d.Progress), until(sharpBy, d.Progress)
	for i, g := range aim.Goals {
		prices[g.Signal] -= g.Sign * math.Exp((d.LogPrices[i]+d.push(i))*vec.Indicator(i > 0)) / aim.PriceUnit(i)
	}
	most := float64(tightCap)
	if r.Loose {
		most = looseCap
	}
	flag := func(holds bool) []float64 { return vec.One(vec.Indicator(holds)) }
	return lab.Dials[[]float64]{
		Prices: prices, White: vec.Scaled(r.Noise*noise, l.ActionUnits),
		PerGauge: lab.PerGauge(d.Gauges), Spread: d.Frame.Spread,
		Caps:   vec.Each(d.Adjoints, func(usual float64) float64 { return vec.FirstPositive(min(most*usual, vec.Huge), vec.Huge) }),
		Length: vec.One(float64(d.length(l))), Width: vec.One(lab.SharpWidth * math.Pow(lab.SmoothWidth/lab.SharpWidth, blur)),
		Through: flag(r.Through), Fade: vec.One(r.Fade * (1 + blur) / 2), Halt: flag(r.Halts && noise > 0),
		Inward: vec.Scaled(noise, flag(!r.Saturates)), Exposure: vec.One(exposureWeight), Stress: vec.Scaled(stress, flag(l.Fragile)),
	}
}

// push is a goal's recent excess, as far as it moves its price.
func (d *Descent) push(goal int) float64 { return min(max(d.Excess[goal], -1), 1) }

// stepWeights is the primal step.
func (d *Descent) stepWeights(r lab.Report) {
	d.Updates++
	share := max(8/float64(7+d.Updates), slowPace)
	d.Gauges, d.Adjoints = lab.Regauge(d.Gauges, r.Gaps, share), r.Adjoints
	gradient := d.Frame.Gradient(r.Gradient)
	length := floats.Norm(gradient, 2)
	if !(length > 0 && length < math.Inf(1)) {
		return
	}
	floats.Scale(1/length, gradient)
	for i, layer := range d.Frame.Matrices() {
		part := gradient[layer.First:][:layer.Rows*layer.Stride]
		copy(part, d.Layers[i].Step(part))
	}
	rate := d.Recipe.Rate * min(max(float64(d.Updates)/warmUp, 10*d.Progress), 1) * (1 + math.Cos(math.Pi*d.Progress)) / 2
	floats.AddScaled(d.Weights, -rate, d.Frame.Weights(gradient))
	floats.Scale(1-share, d.Average)
	floats.AddScaled(d.Average, share, d.Weights)
}

// stepPrices is the dual step, which goes with some progress.
func (d *Descent) stepPrices(aim goal.Aim, means []float64, progress float64) {
	values := aim.Values(goal.Estimate{Mean: means})
	if gained := min(math.Abs(values[0]), values[0]-aim.Goals[0].Sign*aim.RestValue); gained > d.Gained && gained < vec.Huge {
		d.Gained += fastPace * (gained - d.Gained)
	}
	d.Prices = make([]float64, len(values))
	for i := 1; i < len(values); i++ {
		if excess := min(max(-values[i]/aim.Unit(i), -1), greatestExcess); !math.IsNaN(excess) {
			d.Swing[i] += slowPace * (math.Abs(excess) - d.Swing[i])
			d.Excess[i] += fastPace * (excess/min(max(d.Swing[i], leastSwing), 1) - d.Excess[i])
		}
		d.LogPrices[i] = min(max(d.LogPrices[i]+min(priceTravel*progress, priceStep)*d.push(i), -priceRange), d.highestPrice())
		d.Prices[i] = math.Exp(d.LogPrices[i]) * aim.Worth / aim.PriceUnit(i)
	}
}

// extrapolate scales the sums of a short episode up to the horizon.
func extrapolate(spec *model.Spec, means []float64, length int) []float64 {
	means = slices.Clone(means)
	for i, signal := range spec.Signals {
		if signal.Over == model.Sum && spec.Discount < 1 {
			means[i] *= (1 - math.Pow(spec.Discount, float64(spec.Horizon))) / (1 - math.Pow(spec.Discount, float64(length)))
		} else if signal.Over == model.Sum || signal.Over == model.Average {
			means[i] *= float64(spec.Horizon) / float64(length)
		}
	}
	return means
}
