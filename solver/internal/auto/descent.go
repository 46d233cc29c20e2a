package auto

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

// descent is one start of the race: primal-dual gradient steps on practice episodes. Its progress runs
// from 0 to 1, and whatever makes practice differ from the problem has fallen away by the end.
type descent struct {
	Candidate
	Recipe recipe
	Origin []float64 // the weights that it started from
	Frame  frame
	Layers []optim.Soap
	// LogPrices and Excess have an element for each goal: its multiplier's logarithm, and its recent relative violation.
	LogPrices, Excess []float64
	// Gauges are the usual gaps of the comparisons, and Adjoints the usual size of the adjoint in each part of an episode.
	Gauges, Adjoints []float64
	// Average is a running mean of the weights. It wavers less than they do, so it is what the race judges.
	Average []float64
	// Judged and JudgedPrices are the average and the multipliers' logarithms at the end of the last leg.
	Judged, JudgedPrices []float64
	Updates              int
}

func (s *search) newDescent(start Candidate, r recipe, f frame) descent {
	d := descent{
		Candidate: start, Origin: start.Weights, Average: start.Weights, Recipe: r, Frame: f, Gauges: s.Gauges, Adjoints: make([]float64, episodeParts),
		LogPrices: slices.Repeat([]float64{r.FirstPrice}, len(s.goalsOf)), Excess: make([]float64, len(s.goalsOf)),
	}
	for _, layer := range f.matrices() {
		d.Layers = append(d.Layers, optim.NewSoap(layer.Rows, layer.Stride))
	}
	return d
}

func (d descent) clone() descent {
	d.Weights, d.LogPrices, d.Excess, d.Layers = slices.Clone(d.Weights), slices.Clone(d.LogPrices), slices.Clone(d.Excess), slices.Clone(d.Layers)
	for i, layer := range d.Layers {
		d.Layers[i] = layer.Clone()
	}
	return d
}

// until falls from 1 to 0 by some progress.
func until(end, progress float64) float64 { return max(1-progress/end, 0) }

// length grows geometrically, from the recipe's first to the horizon.
func (r recipe) length(horizon int, progress float64) int {
	if r.Grown == 0 {
		return horizon
	}
	first := min(max(float64(horizon)*shortestShare, fewestSteps), float64(horizon))
	return int(math.Round(float64(horizon) * math.Pow(first/float64(horizon), 1-math.Pow(min(progress/r.Grown, 1), 1+r.Lingers))))
}

// highestPrice bounds the multipliers' logarithms. Where episodes halt, a learner's mishaps would
// drive them so high at first that it learned only to stand still.
func (r recipe) highestPrice(progress float64) float64 {
	if !r.Halts {
		return logPriceRange
	}
	return learnersPrice + (logPriceRange-learnersPrice)*max(progress-noiseEnds, 0)/(1-noiseEnds)
}

// outing is like the recipe's own episodes at some progress.
func (r recipe) outing(horizon int, progress float64, lanes int) outing {
	return outing{noise: max(r.Noise*until(noiseEnds, progress), probeNoise/4), length: r.length(horizon, progress), halts: r.Halts, lanes: lanes}
}

func (s *search) dialsOf(d *descent, progress float64) dials[[]float64] {
	r, prices, noise := d.Recipe, make([]float64, len(s.spec.Signals)), until(noiseEnds, progress)
	prices[0] = -s.spec.Signals[0].Sign / s.Worth
	for i, g := range s.goalsOf[1:] {
		prices[g.signal] -= g.sign * math.Exp(d.LogPrices[i+1]+min(d.Excess[i+1], 1)) / s.priceUnit(g.signal)
	}
	caps := slices.Repeat([]float64{blownUp}, episodeParts)
	for i, usual := range d.Adjoints {
		caps[i] = firstPositive(min(r.Cap*usual, blownUp), blownUp)
	}
	return dials[[]float64]{
		Prices: prices, White: scaled(r.Noise*noise, s.ActionUnits), Steady: scaled(r.Steady*noise, s.ActionUnits),
		PerGauge: reciprocals(d.Gauges), Spread: d.Frame.Spread, Caps: caps,
		Length: one(float64(r.length(s.spec.Horizon, progress))), Width: one(r.LastWidth * math.Pow(firstWidth/r.LastWidth, until(sharpBy, progress))),
		Through: one(r.Through), Fade: one(r.LastFade + (r.Fade-r.LastFade)*until(sharpBy, progress)), Halt: one(indicator(r.Halts && noise > 0)),
		Inward: one(indicator(!r.Saturates)), Exposure: one(exposureWeight), Stress: one(stress * indicator(s.Stressed)),
	}
}

// priceUnit is the change of a signal that a multiplier of 1 trades for the objective's worth.
func (s *search) priceUnit(signal int) float64 {
	if s.isChance[signal] {
		return 1
	}
	return s.SignalUnits[signal]
}

// update takes one primal and one dual step, while the progress grows by pace.
func (s *search) update(d *descent, r engine.Result, lanes int, progress, pace float64) {
	report, length := s.families[d.Family].report(r), d.Recipe.length(s.spec.Horizon, progress)
	d.Updates++
	d.At = estimate{Mean: s.extrapolate(report.values, length), SD: report.spreads}
	d.Gauges = regauge(d.Gauges, report.gaps, max(4/float64(3+d.Updates), gaugePace))
	d.Adjoints = scaled(episodeParts/float64(lanes*length), r.Notes)

	if gradient := d.Frame.gradient(r.Gradient); optim.Finite(gradient) && floats.Norm(gradient, 2) > 0 {
		floats.Scale(1/floats.Norm(gradient, 2), gradient)
		for i, layer := range d.Frame.matrices() {
			part := gradient[layer.First:][:layer.Rows*layer.Stride]
			copy(part, d.Layers[i].Step(part))
		}
		rate := d.Recipe.Rate * min(float64(d.Updates)/warmUp, 1) * (lastRate + (1+math.Cos(math.Pi*progress))/2)
		floats.AddScaled(d.Weights, -rate, d.Frame.weights(gradient))
		d.Average = moved(d.Average, max(averagePace, 8/float64(7+d.Updates)), moved(d.Weights, -1, d.Average))
	}

	for i, goal := range s.goals(d.At) {
		if i == 0 || math.IsNaN(goal) {
			continue
		}
		d.Excess[i] += excessPace * (min(max(-goal/s.unit(i), -1), greatestExcess) - d.Excess[i])
		if progress >= d.Recipe.Free {
			d.LogPrices[i] = min(max(d.LogPrices[i]+min(dualPace*pace, 0.1)*min(d.Excess[i], 1), -logPriceRange), d.Recipe.highestPrice(progress))
		}
	}
}

// regauge moves each gauge some of the way to where its comparison's mean gap is 1.
func regauge(gauges, gaps []float64, share float64) []float64 {
	gauges = slices.Clone(gauges)
	for i, gap := range gaps {
		if next := gauges[i] * math.Pow(max(gap, 0.01), share); gap > 0 && next > 1/blownUp && next < blownUp {
			gauges[i] = next
		}
	}
	return gauges
}

// extrapolate scales the sums of a short episode up to the horizon.
func (s *search) extrapolate(values []float64, length int) []float64 {
	values = slices.Clone(values)
	for i, signal := range s.spec.Signals {
		if signal.Over == model.Sum && s.spec.Discount < 1 {
			values[i] *= (1 - math.Pow(s.spec.Discount, float64(s.spec.Horizon))) / (1 - math.Pow(s.spec.Discount, float64(length)))
		} else if signal.Over == model.Sum || signal.Over == model.Average {
			values[i] *= float64(s.spec.Horizon) / float64(length)
		}
	}
	return values
}

// kindle gives a policy hidden layers and a memory that see its inputs, and do not yet change its actions.
func (s *search) kindle(weights []float64, f frame) []float64 {
	step, last := s.normals(len(weights)), f.Network.Last()
	actions, features := s.spec.ActionSize, f.Network.Inputs-(last.Rows-s.spec.ActionSize)
	clear(step[:actions*last.Stride])
	weights = slices.Clone(weights)
	for i := actions; i < last.Rows; i++ {
		kept := 1 - math.Pow(slowestMemory, float64(i-actions+1)/float64(last.Rows-actions+1))
		row := last.Row(step, i)
		floats.Scale((1-kept)/(memoryUnit*math.Sqrt(float64(features))), row)
		clear(row[features:])
		last.Row(weights, i)[features+i-actions] = kept
	}
	for k, layer := range f.Network.Layers() {
		for i := range layer.Rows {
			row := layer.Row(step, i)
			floats.Scale(math.Sqrt(float64(min(k+1, 2))/float64(layer.Stride)), row)
			// The corner of each ramp lies among the values that its unit will see.
			if layer.Row(weights, i)[layer.Columns] = 0.5; k > 0 {
				row[layer.Columns] -= floats.Sum(row[:layer.Columns]) / 8
			}
		}
	}
	floats.Add(weights, f.weights(step))
	return weights
}
