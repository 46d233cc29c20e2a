// Package gap learns how a constraint's value on a simulator follows its value on the model, and so
// where the model's bound must lie for the simulator to keep the real one.
package gap

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

// Reading is one policy's value on the model, and its estimate on the simulator.
type Reading struct{ Model, Simulator, StdErr float64 }

// Gap holds one constraint's readings, oldest first.
type Gap struct {
	// Signal is the constraint as the user stated it.
	model.Signal
	Chance   bool
	Readings []Reading
}

// curvature is the share of its distance from the aim by which a reading may be off the line.
const curvature = 0.1

// errorsWide is about how many standard errors a verdict's interval spans.
const errorsWide = 5

// Add takes a policy's value on the model, and its estimate over so many of the simulator's episodes.
func (g *Gap) Add(onModel float64, e certify.Estimate, episodes int) {
	r := Reading{onModel, e.Mean, e.StdErr}
	if g.Chance = e.Chance; e.Chance { // a count of 0 is not a certain one
		p := (e.Mean*float64(episodes) + 1) / float64(episodes+2)
		r.StdErr = math.Sqrt(p * (1 - p) / float64(episodes))
	} else if width := e.High - e.Low; g.Worst > 0 && e.StdErr == 0 && !math.IsInf(width, 0) { // nor is a share of one value
		r.StdErr = width / errorsWide
	}
	g.Readings = append(g.Readings, r)
}

// origin is where both values vanish, if one is a multiple of the other.
func (g *Gap) origin() float64 {
	if g.Chance && g.Sign > 0 {
		return 1
	}
	return 0
}

// Solve gives the model's value at which the simulator's should be aim, the line's slope, and the standard
// error of the simulator's value there. The line is fitted to the readings nearest the aim. Until they
// show a slope, it takes a cost to be a multiple of the model's, and anything else to be offset from it.
func (g *Gap) Solve(aim float64) (value, slope, stdErr float64) {
	last, origin := g.Readings[len(g.Readings)-1], g.origin()
	prior := 1.0
	if ratio := (last.Simulator - origin) / (last.Model - origin); ratio > 0 && (aim-origin)*(last.Model-origin) > 0 && g.Within == 0 {
		prior = min(max(ratio, 0.25), 1000)
	}
	weights, total, x, y := make([]float64, len(g.Readings)), 0.0, 0.0, 0.0
	for i, r := range g.Readings {
		off := math.Hypot(r.StdErr, curvature*(r.Simulator-aim)) + 1e-12*math.Abs(aim) + 1e-100
		weights[i] = 1 / (off * off)
		total, x, y = total+weights[i], x+weights[i]*r.Model, y+weights[i]*r.Simulator
	}
	x, y = x/total, y/total
	xx := 1 / (prior * prior) // the prior is good to about its own size
	xy := prior * xx
	for i, r := range g.Readings {
		xx, xy = xx+weights[i]*(r.Model-x)*(r.Model-x), xy+weights[i]*(r.Model-x)*(r.Simulator-y)
	}
	slope = max(xy/xx, prior/5)
	value = x + (aim-y)/slope
	stdErr = math.Sqrt(1/total + (value-x)*(value-x)/xx*curvature*curvature)
	if floor := origin + (last.Model-origin)/10; g.Within == 0 && (aim-origin)*(last.Model-origin) > 0 && (value-floor)*(last.Model-origin) < 0 && (g.Chance || prior != 1) {
		value = floor // a cost cannot be asked to pass 0
	}
	if g.Chance {
		value = min(max(value, 0.001*g.Bound), 1-0.001*(1-g.Bound))
	}
	return value, slope, stdErr
}
