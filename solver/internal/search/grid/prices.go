package grid

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"

	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// A grid gets so many solutions for each budget, at most.
	solvesPerBudget = 12
	// The box's first radius is this share of a price. Where it stops a fall, that is taken to go on so many times as far.
	firstRadius, pastTheBox = 0.12, 3
	// leastRadius is a share of the price that trades a budget's unit for the objective's worth.
	leastRadius = 0.015
)

// cut is a policy's objective, and then by how much it clears each bound. Its Lagrangian is a plane under the dual function.
type cut []float64

func (c cut) at(prices []float64) float64 { return c[0] + floats.Dot(c[1:], prices) }

// dual is the search for the least value of the dual function, by cutting planes within a box around the best prices.
type dual struct {
	prices, radii []float64
	// cuts has that of the best prices first.
	cuts []cut
	// cleared over moved is the slope of each bound's clearance in the logarithm of its price, by least squares over all grids.
	moved, cleared []float64
	// priced holds once a grid has borne the prices out.
	priced bool
}

// cutOf is that of a solution's policy.
func (s *solver) cutOf(v *solution) cut {
	means := slices.Clone(v.signals)
	for i, signal := range s.Signals {
		means[i] *= signal.Sign
	}
	return s.cutAt(means)
}

// cutAt is that of a policy whose signals have some means.
func (s *solver) cutAt(means []float64) cut {
	c := make(cut, len(s.goals))
	for i, g := range s.goals {
		c[i] = g.Sign * (means[g.Signal] - g.Bound)
	}
	return c
}

// pricingOf gives each signal's weight in the Lagrangian.
func (s *solver) pricingOf(prices []float64) []float64 {
	pricing := make([]float64, len(s.Signals))
	for i, price := range slices.Concat(vec.One(1), prices) {
		g := s.goals[i]
		pricing[g.Signal] += price * g.Sign * s.Signals[g.Signal].Sign
	}
	return pricing
}

// minimize goes on from the solution at the prices so far. It returns that at the best ones, and how much less the dual
// function may be at others. It makes do with what the limit allows, less some effort that it keeps back.
func (s *solver) minimize(ctx context.Context, best *solution, tolerance, kept float64) (_ *solution, gap float64, err error) {
	d := &s.dual
	d.cuts, d.radii = []cut{s.cutOf(best)}, nil
	for i, price := range s.prices {
		if d.radii = append(d.radii, max(firstRadius*price, leastRadius*s.scale/s.units[i])); !s.priced { // a search's own are rough
			d.radii[i] /= firstRadius
		}
	}
	for solves := 0; len(d.prices) > 0; solves++ {
		prices, least, bounded := d.lowest(s.scale)
		if gap = max(d.cuts[0].at(d.prices)-least, 0); !bounded {
			gap *= pastTheBox
		}
		s.priced = s.priced || bounded && gap <= tolerance && solves > 0
		if !(gap > tolerance) || solves == solvesPerBudget*len(d.prices) || s.lab.Effort+1.2*best.effort+kept > s.limit {
			break
		}
		v, err := s.solve(ctx, s.pricingOf(prices))
		if err != nil {
			return nil, 0, err
		}
		if d.add(prices, s.cutOf(v), bounded) {
			best = v
		}
	}
	return best, gap, nil
}

// add reports whether some prices are the best yet. The box grows if it was what stopped them.
func (d *dual) add(prices []float64, c cut, bounded bool) (better bool) {
	if d.learn(prices, c); c.at(prices) >= d.cuts[0].at(d.prices) {
		d.cuts = append(d.cuts, c)
		return false
	}
	if d.prices, d.cuts = prices, slices.Insert(d.cuts, 0, c); !bounded {
		d.radii = vec.Scaled(pastTheBox, d.radii)
	}
	return true
}

// learn adds how the cut at some other prices differs from the best.
func (d *dual) learn(prices []float64, c cut) {
	d.moved, d.cleared = slices.Clone(d.moved), slices.Clone(d.cleared)
	for i, price := range prices {
		if change := math.Log(price / d.prices[i]); math.Abs(change) < math.MaxFloat64 {
			d.moved[i], d.cleared[i] = d.moved[i]+change*change, d.cleared[i]+change*(c[i+1]-d.cuts[0][i+1])
		}
	}
}

// clearing guesses the prices at which the bounds are cleared by some amounts, by a short step of Newton's from a cut at the best.
func (d *dual) clearing(from cut, amounts []float64) []float64 {
	const longest = 0.7
	guess := slices.Clone(d.prices)
	for i, amount := range amounts {
		if d.cleared[i] > 0 {
			guess[i] *= math.Exp(span{-longest, longest}.clip((amount - from[i+1]) * d.moved[i] / d.cleared[i]))
		}
	}
	return guess
}

// lowest finds where the cuts allow the least value, and whether it is they that stop it and not the box.
func (d *dual) lowest(scale float64) (prices []float64, least float64, bounded bool) {
	n, rows := len(d.prices), len(d.cuts)+len(d.prices)
	low, widths := make([]float64, n), make([]float64, n)
	for i, price := range d.prices {
		low[i] = max(price-d.radii[i], 0)
		widths[i] = price + d.radii[i] - low[i]
	}
	// The unknowns are each price's share of its width, the fall from the highest cut at the low corner, and the slacks.
	top := floats.Max(vec.Each(d.cuts, func(c cut) float64 { return c.at(low) }))
	a, b, costs, basis := mat.NewDense(rows, n+1+rows, nil), slices.Repeat(vec.One(1), rows), make([]float64, n+1+rows), make([]int, rows)
	for row := range rows {
		basis[row] = n + 1 + row
		a.Set(row, basis[row], 1)
		if row < n {
			a.Set(row, row, 1)
			continue
		}
		c := d.cuts[row-n]
		for i, width := range widths {
			a.Set(row, i, c[i+1]*width/scale)
		}
		a.Set(row, n, 1)
		b[row] = (top - c.at(low)) / scale
	}
	costs[n] = -1
	fall, x, err := lp.Simplex(costs, a, b, 1e-10, basis)
	if err != nil {
		return d.prices, math.Inf(-1), true
	}
	prices, bounded = slices.Clone(low), true
	for i, share := range x[:n] {
		prices[i] += max(share, 0) * widths[i]
		bounded = bounded && share < 1-1e-6 && (share > 1e-6 || low[i] == 0)
	}
	return prices, top + fall*scale, bounded
}
