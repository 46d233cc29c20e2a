package policy

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

// Verdict is the status that the policy's training ended with: feasible, borderline or violated. It is "" for a policy that
// was never judged, was edited since, or comes from a file that an earlier version wrote. A later evaluation does not change it.
func (p *Policy) Verdict() string { return feedback.CertificateOf(p).Status }

// Range returns the least and the greatest value of each input that Status takes as ordinary, or nil if they are not known.
func (p *Policy) Range() (low, high []float64) {
	c := feedback.CertificateOf(p)
	return slices.Clone(c.Low), slices.Clone(c.High)
}

// Status says whether an input is one that the verdict speaks of.
type Status int

const (
	// StatusOK means that every element is finite, and within the Range if that is known.
	StatusOK Status = feedback.InputOK
	// StatusOutside means that an element is outside the Range. The policy still acts on it.
	StatusOutside Status = feedback.InputOutside
	// StatusNotANumber means that an element is NaN or infinite, so that Act gives the safe action.
	StatusNotANumber Status = feedback.InputNotANumber
)

// Status judges an input. It fails, with StatusNotANumber, only for one of the wrong length.
func (p *Policy) Status(input []float64) (Status, error) {
	if err := checkInput(feedback.Of(p), input); err != nil {
		return StatusNotANumber, err
	}
	return Status(feedback.CertificateOf(p).StatusOf(input)), nil
}
