package plantlog

import (
	"fmt"
	"math"
	"slices"
)

const (
	// jitter is how far one step may be from the usual one: each of its two stamps may be a quarter off.
	jitter = 0.5
	// Over paceRows, jitter cancels, so a change of pace by paceTolerance shows.
	paceRows, paceTolerance = 64, 0.1
	dtTolerance             = 0.02

	ignoreTime = "To leave the time unchecked, write --map time="
)

// unitRatios are those between the units of time, from nanoseconds to years.
var unitRatios = []float64{1, 24, 60, 168, 365.25, 1e3, 1440, 3600, 8766, 6e4, 86400, 604800, 1e6, 2629800, 3.6e6, 31557600, 8.64e7, 1e9}

// clock is a log's column of time.
type clock struct {
	times []float64
	dated bool    // the times are seconds, read from stamps
	step  float64 // the usual one
}

// checkTime refuses a log in which a row is not one step after the row before.
func (r *reader) checkTime(stretches []stretch, dt float64) error {
	c, err := r.readClock()
	if err != nil {
		return fmt.Errorf("%w. %s", err, ignoreTime)
	}
	if c.times == nil {
		return r.checkGaps(stretches)
	}
	c.step = usualStep(c.times, stretches)
	wobble := 0.0
	for _, s := range stretches {
		for row := s.first + 1; row < s.end; row++ {
			gain := c.times[row] - c.times[row-1]
			if why := c.stepFault(gain); why != "" {
				return r.errorf("line %d, %.60s: %s. %s", r.table.Line(row), r.name(r.time), why, ignoreTime)
			}
			wobble = max(wobble, math.Abs(gain-c.step))
		}
	}
	isIndex := r.cells[r.time] == "" && !c.dated
	for _, s := range stretches {
		if err := r.checkPace(c, s); err != nil {
			return err
		}
		steps := float64(s.end - s.first - 1)
		step := (c.times[s.end-1] - c.times[s.first]) / steps
		if countsRows := isIndex || step == 1 && !c.dated; dt > 0 && !countsRows && !isUnitRatio(step/dt, dtTolerance+wobble/steps/step) {
			return r.errorf("from line %d, %.60s: the log's step is %s, but the problem's dt is %g; set dt to the log's step, or resample the log. %s",
				r.table.Line(s.first), r.name(r.time), c.spell(step), dt, ignoreTime)
		}
	}
	return nil
}

// readClock gives no times for a log that has none.
func (r *reader) readClock() (c clock, err error) {
	if r.time == absent {
		return c, nil
	}
	if c.dated = r.table.HasText(r.time); c.dated {
		c.times, err = r.table.Stamps(r.time)
	} else {
		c.times, err = r.table.Numbers(r.time)
	}
	if hole := slices.IndexFunc(c.times, math.IsNaN); hole >= 0 {
		err = r.errorf("line %d, %.60s: the time is missing", r.table.Line(hole), r.name(r.time))
	}
	if err != nil && r.cells[r.time] == "" { // an index of labels
		return clock{}, nil
	}
	return c, err
}

// checkGaps refuses an empty row within an experiment, where no clock shows whether it stands for a step.
func (r *reader) checkGaps(stretches []stretch) error {
	for _, gap := range r.table.Gaps() {
		_, between := slices.BinarySearchFunc(stretches, gap.Row, func(s stretch, row int) int { return s.first - row })
		if !between && !r.keys.Complete {
			return r.errorf(`line %d is empty. If it is a step, give it its actions and leave the readings empty; if another experiment starts there, `+
				`add a column episode; if it is only spacing, state missing = "none"`, gap.Line)
		}
	}
	return nil
}

// usualStep is the mean of the steps near the median, which alone would be off where the stamps are rounded.
// It is 0 if time never advances.
func usualStep(times []float64, stretches []stretch) float64 {
	gains := make([]float64, 0, len(times))
	for _, s := range stretches {
		for row := s.first + 1; row < s.end; row++ {
			if gain := times[row] - times[row-1]; gain > 0 {
				gains = append(gains, gain)
			}
		}
	}
	if len(gains) == 0 {
		return 0
	}
	slices.Sort(gains)
	median, sum, count := gains[(len(gains)-1)/2], 0.0, 0.0
	for _, gain := range gains {
		if gain >= median/2 && gain < 1.75*median {
			sum, count = sum+gain, count+1
		}
	}
	return sum / count
}

func (c clock) stepFault(gain float64) string {
	switch {
	case gain < 0:
		return fmt.Sprintf("time goes back by %s; if another experiment starts here, add a column episode, and otherwise sort the rows by time", c.spell(-gain))
	case gain == 0:
		return "time stands still; remove a row that is repeated, or write the times with more digits"
	case gain > (1+jitter)*c.step:
		return fmt.Sprintf("time moves on by %s, and the usual step is %s; add each missing row with its actions and an empty reading, or start a new episode here",
			c.spell(gain), c.spell(c.step))
	case gain < (1-jitter)*c.step:
		return fmt.Sprintf("time moves on by only %s, and the usual step is %s; a log needs even steps, so remove the row or resample the log", c.spell(gain), c.spell(c.step))
	}
	return ""
}

func (r *reader) checkPace(c clock, s stretch) error {
	for row := s.first; row+paceRows < s.end; row++ {
		if step := (c.times[row+paceRows] - c.times[row]) / paceRows; math.Abs(step/c.step-1) > paceTolerance {
			return r.errorf("lines %d to %d, %.60s: the step is %s here, and %s over the whole log; a log needs even steps, so resample it. %s",
				r.table.Line(row), r.table.Line(row+paceRows), r.name(r.time), c.spell(step), c.spell(c.step), ignoreTime)
		}
	}
	return nil
}

func isUnitRatio(ratio, tolerance float64) bool {
	return slices.ContainsFunc(unitRatios, func(unit float64) bool {
		return math.Abs(ratio/unit-1) <= tolerance || math.Abs(ratio*unit-1) <= tolerance
	})
}

func (c clock) spell(duration float64) string {
	if c.dated {
		return fmt.Sprintf("%.6g s", duration)
	}
	return fmt.Sprintf("%.6g", duration)
}
