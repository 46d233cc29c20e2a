package report

import (
	"math"
	"strconv"
)

// axis maps the values along one side of a chart to the range from 0 to 1.
type axis struct {
	low, high float64
	// log is 1 or -1, the sign of the values, on a logarithmic axis, and 0 on a linear one.
	log float64
}

// hugest keeps the differences of values finite.
const hugest = 1e300

func emptyAxis() axis { return axis{low: math.Inf(1), high: math.Inf(-1)} }

func (a *axis) cover(values ...float64) {
	for _, v := range values {
		if finite(v) {
			v = min(max(v, -hugest), hugest)
			a.low, a.high = min(a.low, v), max(a.high, v)
		}
	}
}

// settle gives an axis a width, and makes it logarithmic if its ends differ by over logRatio, which may be 0 for never.
func (a *axis) settle(logRatio float64) {
	size := max(math.Abs(a.low), math.Abs(a.high))
	switch {
	case a.low > a.high || size < 1/hugest:
		a.low, a.high = -1, 1
	case a.high-a.low <= 1e-9*size:
		a.low, a.high = a.low-size/10, a.high+size/10
	case logRatio > 0 && a.low > 1/hugest && a.high > logRatio*a.low:
		a.log = 1
	case logRatio > 0 && a.high < -1/hugest && a.low < logRatio*a.high:
		a.log = -1
	}
}

func (a axis) warp(v float64) float64 {
	if v = min(max(v, a.low), a.high); a.log != 0 {
		return a.log * math.Log10(a.log*v)
	}
	return v
}

func (a axis) place(v float64) float64 {
	return (a.warp(v) - a.warp(a.low)) / (a.warp(a.high) - a.warp(a.low))
}

// tick is a labelled place on an axis.
type tick struct {
	value float64
	Label string
	At    string
}

// ticks returns two to six round values. With whole set, none lies between whole numbers.
func (a axis) ticks(percent, whole bool) []tick {
	low, high := a.warp(a.low), a.warp(a.high)
	step := math.Pow10(decade((high - low) / 5))
	for _, factor := range []float64{1, 2, 5, 10} {
		if (high-low)/(step*factor) <= 5 {
			step *= factor
			break
		}
	}
	if whole || a.log != 0 {
		step = max(step, 1)
	}
	var ticks []tick
	first := math.Ceil(low/step - 1e-9)
	for i := range int(math.Floor(high/step+1e-9)-first) + 1 {
		value, gap := (first+float64(i))*step, step
		if a.log != 0 {
			value = a.log * math.Pow(10, a.log*value)
			gap = value
		}
		ticks = append(ticks, tick{value: value, Label: quantity(value, gap, percent)})
	}
	return ticks
}

// percentage spells a share of a chart's side.
func percentage(share float64) string {
	return trimZeros(strconv.FormatFloat(100*share, 'f', 1, 64)) + "%"
}
