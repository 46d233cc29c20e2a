package model

import (
	"math"
	"strings"
)

// Slip returns the error of a statement that has a meaning but cannot be meant, or nil if it is tolerated.
func (d *Draft) Slip(err error) error {
	if err == nil || d.Tolerate != nil && d.Tolerate(err) {
		return nil
	}
	return err
}

func (d *Draft) refuseSlips(s *Spec) error {
	for i := range s.Constraints() {
		if err := d.Slip(s.checkShare(i)); err != nil {
			return err
		}
	}
	return d.refuseShortTables(s)
}

// checkShare refuses a bound above 1 on a share of time or a chance.
func (s *Spec) checkShare(constraint int) error {
	c := s.Constraints()[constraint]
	if c.Over == Sum || c.Bound <= 1 {
		return nil
	}
	if value := spans(s.Scores, span{0, 1})[1+constraint]; value.low != 0 || math.Abs(value.high-1) > 1e-9 {
		return nil
	}
	what := "a chance"
	if c.Over == Average {
		what = "a share of time"
	}
	c.Name, _, _ = strings.Cut(c.Name, "[") // an element's bound stands with its vector's
	return c.boundPlace().errorf("the value is %s, which cannot pass 1; for %v%%, write %.12g", what, c.Bound, c.Bound/100)
}
