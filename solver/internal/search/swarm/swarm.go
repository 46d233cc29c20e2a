// Package swarm is an evolution strategy that gives each lane a linear policy of its own, and one episode. It needs no
// derivative, and tries a hundred policies for the cost of estimating one, so it suits plants that touch and slip.
package swarm

import (
	"context"
	"encoding/gob"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// Lanes is a generation, and the widest tile of a CPU.
	Lanes = 128
	// At first, a candidate's actions differ from the centre's by so many of their units: Wide to look for a new way, and
	// Narrow to better one. That shrinks by a schedule, since the ranks of single episodes would shrink it until they showed only luck.
	Wide, Narrow, lastReach = 2.0, 0.4, 0.15
	// stride is how far the centre moves towards the better half, and roundness the share of its shape that the cloud forgets.
	stride, roundness = 1.8, 0.01
	// Over this last share of the search the stride falls to 0, so that the centre stops wavering.
	slowingShare = 0.3
	// Following the better half finds new ways, but overlooks how badly the worse half fail. Between these values of
	// the progress, the centre goes over to following the mean.
	boldUntil, soberFrom = 0.15, 0.4
	// A relative price's logarithm starts at firstPrice, and moves by up to priceStep in a generation, as far as highestPrice.
	firstPrice, priceStep, highestPrice = -3.5, 0.05, 8.0
	// It falls by at most priceFall over the whole search. A swarm that stands still needs no price, and with none the
	// first way of moving that it found would be far over its budget.
	priceFall = 3
	// excessPace is the share of the way that the recent violation moves in a generation.
	excessPace = 0.3
	// The features are first measured under this noise on the actions, and their spreads may then double in a generation.
	firstNoise, mostGrowth = 0.5, 2
)

func init() { gob.Register(&Swarm{}) }

// Swarm has a progress that runs from 0 to 1.
type Swarm struct {
	lab.Cloud
	Evolution optim.Evolution
	// By goal: its relative price's logarithm, and its recent violation.
	LogPrices, Excess []float64
	Reach             float64
	// Effort is all that it may spend.
	Effort, Progress float64
	Generations      int
}

// New searches from a linear policy, with a first reach.
func New(start lab.Candidate, reach, effort float64) *Swarm {
	return &Swarm{Cloud: lab.Cloud{Centre: lab.Candidate{Shape: start.Shape, Weights: start.Weights}}, Reach: reach, Effort: effort}
}

// Best implements search.Searcher.
func (s *Swarm) Best() lab.Candidate { return s.Centre }

// Advance implements search.Searcher.
func (s *Swarm) Advance(ctx context.Context, l *lab.Lab, aim goal.Aim, limit float64) (done bool, err error) {
	for err == nil && s.Progress < 1 && l.Effort+l.Cost(s.Centre.Shape, lab.Scattering, Lanes) <= limit {
		before := l.Effort
		if s.LogPrices == nil {
			err = s.begin(ctx, l, aim)
		} else {
			err = s.breed(ctx, l, aim)
		}
		s.Progress += (l.Effort - before) / s.Effort
	}
	return s.Progress >= 1, err
}

func (s *Swarm) begin(ctx context.Context, l *lab.Lab, aim goal.Aim) error {
	f, err := l.FrameAround(ctx, s.Centre, lab.Sampling{Noise: firstNoise, Length: min(l.Calm, max(l.Spec.Horizon/10, 20)), Lanes: Lanes, Halts: true})
	if err != nil {
		return err
	}
	features := f.Network.Inputs
	s.Units, s.Means, s.Spreads, s.Constant = f.Outputs, make([]float64, features), slices.Repeat([]float64{1}, features), make([]float64, features)
	copy(s.Means, f.Centres)
	if copy(s.Spreads, f.Units); f.Units != nil && f.Constant >= 0 {
		s.Constant[f.Constant] = 1
	}
	s.Evolution, s.LogPrices = optim.NewEvolution(len(s.Centre.Weights), 1), slices.Repeat([]float64{firstPrice}, len(aim.Goals))
	s.Excess = make([]float64, len(aim.Goals))
	return nil
}

func (s *Swarm) breed(ctx context.Context, l *lab.Lab, aim goal.Aim) error {
	reach := s.Reach * math.Pow(lastReach/s.Reach, s.Progress)
	evolution := s.Evolution.Recentred(reach/math.Sqrt(float64(len(s.Means))), roundness)
	flight, err := l.Scatter(ctx, s.Cloud, evolution, Lanes)
	if err != nil {
		return err
	}
	losses, keys := s.price(l, aim, flight), make([][]float64, Lanes)
	for lane := range keys {
		keys[lane] = []float64{flight.Lost[lane], losses[lane]}
	}
	s.Evolution = evolution.Next(vec.Pick(flight.Normals, vec.Order(keys)))
	step := s.Evolution.Mean
	if slope := descent(losses, flight); slope != nil {
		sober := min(max((s.Progress-boldUntil)/(soberFrom-boldUntil), 0), 1)
		step = vec.Moved(vec.Scaled(1-sober, step), sober, evolution.Offspring(slope))
	}
	s.Centre.Weights = vec.Moved(s.Centre.Weights, stride*min((1-s.Progress)/slowingShare, 1), s.Weights(step))
	s.Generations++
	s.whiten(flight.Seen)
	return nil
}

// descent is the normals' correlation with a low loss, which leads down the loss's mean. It is nil if some lane has no loss, or all have the same.
func descent(losses []float64, flight lab.Flight) []float64 {
	mean, spread := stat.MeanStdDev(losses, nil)
	if slices.Max(flight.Lost) > 0 || !(spread > 0 && spread < math.Inf(1)) {
		return nil
	}
	slope := make([]float64, len(flight.Normals[0]))
	for lane, normals := range flight.Normals {
		floats.AddScaled(slope, (mean-losses[lane])/spread/Lanes, normals)
	}
	return slope
}

// price gives each lane's Lagrangian as a loss, and then takes the dual step.
func (s *Swarm) price(l *lab.Lab, aim goal.Aim, flight lab.Flight) (losses []float64) {
	losses, prices, worth := make([]float64, Lanes), make([]float64, len(aim.Goals)), aim.Worth
	for i, g := range aim.Goals {
		offset := l.Offset(make([]float64, len(flight.Values)))[g.Signal]
		values := vec.Each(flight.Values[g.Signal], func(value float64) float64 { return aim.Value(g, value+offset) })
		mean, price := soundMean(values, flight.Lost), 1.0
		if i == 0 { // the swarm may win far more than the search took to be the objective's worth
			worth = max(worth, min(math.Abs(mean), mean-g.Sign*aim.RestValue))
		} else {
			s.Excess[i] += excessPace * (min(max(-mean/aim.Unit(i), -1), 1) - s.Excess[i])
			excess := s.Excess[i]
			prices[i] = math.Exp(s.LogPrices[i]) * worth / aim.PriceUnit(i)
			price, s.LogPrices[i] = prices[i]*math.Exp(excess), min(max(s.LogPrices[i]+priceStep*excess, firstPrice-priceFall*s.Progress), highestPrice)
		}
		losses = vec.Moved(losses, -price, values)
	}
	s.Centre.Prices = prices
	return losses
}

// soundMean is over the lanes that did not blow up, and 0 if all did.
func soundMean(values, lost []float64) float64 {
	sum, count := 0.0, 0.0
	for lane, value := range values {
		if lost[lane] == 0 {
			sum, count = sum+value, count+1
		}
	}
	return sum / max(count, 1)
}

// whiten gives the features that a generation saw as much say in their means and spreads as each earlier one has.
// That changes the next steps, and not the centre's policy.
func (s *Swarm) whiten(seen []float64) {
	share, centred := 1/float64(s.Generations+1), slices.Contains(s.Constant, 1)
	for j := 0; j < len(s.Means) && seen != nil; j++ {
		shift, square := share*seen[j]*vec.Indicator(centred), share*seen[len(s.Means)+j]
		if variance := 1 - share + square - shift*shift; s.Constant[j] == 0 && square > 0 && variance > 0 { // one that never stirs keeps its unit
			s.Means[j] += min(max(shift, -mostGrowth), mostGrowth) * s.Spreads[j]
			s.Spreads[j] *= min(math.Sqrt(variance), mostGrowth)
		}
	}
}
