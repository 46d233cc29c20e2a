package gap

import "math"

// Aim is the range that a signal's value on the simulator should lie in.
type Aim struct{ Least, Most float64 }

// Holds reports whether all of some values are within their aims.
func Holds(aims []Aim, values []float64) bool {
	for i, aim := range aims {
		if !(values[i] >= aim.Least && values[i] <= aim.Most) {
			return false
		}
	}
	return true
}

// Blend finds the best point that holds the aims, on the way from one measured policy to another. Their values start with
// the objective, of which more is better. The objective is -Inf if there is no such point.
// A final blend, which nothing will correct, leaves room for the way to bend.
func Blend(aims []Aim, from, to []float64, final bool) (share, objective float64) {
	const points = 1000
	objective, bend := math.Inf(-1), 0.0
	if final {
		bend = curvature
	}
	for k := range points + 1 {
		s, holds := float64(k)/points, true
		for i, aim := range aims {
			way := to[i+1] - from[i+1]
			value, off := from[i+1]+s*way, 4*s*(1-s)*bend*math.Abs(way) // the line is least sure halfway
			holds = holds && value-off >= aim.Least && value+off <= aim.Most
		}
		if there := from[0] + s*(to[0]-from[0]); holds && there > objective {
			share, objective = s, there
		}
	}
	return share, objective
}
