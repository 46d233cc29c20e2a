package feedback

import (
	"fmt"
	"slices"
)

// Certificate is what a training found of a law. It lies beside the Law, in a Handle, so that no law made from
// another inherits it. The zero Certificate is that of a law whose verdict is not known.
type Certificate struct {
	// Status is feasible, borderline or violated, and JudgedOn is model or simulator.
	Status, JudgedOn string
	// Low and High are each input's range in the closed loop, or nil if that is not known.
	Low, High []float64
}

// Verify refuses a certificate that no training gives a law of so many inputs.
func (c Certificate) Verify(inputs int) error {
	switch {
	case !slices.Contains([]string{"feasible", "borderline", "violated"}, c.Status):
		return fmt.Errorf("its certificate has the unknown status %.40q", c.Status)
	case c.JudgedOn != "model" && c.JudgedOn != "simulator":
		return fmt.Errorf("its certificate was judged on %.40q, which is neither model nor simulator", c.JudgedOn)
	case (c.Low != nil || c.High != nil) && (len(c.Low) != inputs || len(c.High) != inputs):
		return fmt.Errorf("it has %d inputs, but its certificate has %d values of low and %d of high", inputs, len(c.Low), len(c.High))
	}
	for i, low := range c.Low {
		if NotFinite(low) || NotFinite(c.High[i]) || low > c.High[i] {
			return fmt.Errorf("its certificate gives input %d no range: %v to %v", i, low, c.High[i])
		}
	}
	return nil
}

// Matched is the certificate of a law whose inputs Law.Matched has moved from one order to another.
func (c Certificate) Matched(from, to []string) Certificate {
	if c.Low != nil {
		places := placesIn(to, from)
		c.Low, c.High = moved(c.Low, places), moved(c.High, places)
	}
	return c
}

// What a certificate says of an input. Every export has these numbers.
const (
	InputOK = iota
	InputOutside
	InputNotANumber
)

// StatusOf is one of those.
func (c Certificate) StatusOf(input []float64) int {
	if slices.ContainsFunc(input, NotFinite) {
		return InputNotANumber
	}
	for i, low := range c.Low {
		if input[i] < low || input[i] > c.High[i] {
			return InputOutside
		}
	}
	return InputOK
}
