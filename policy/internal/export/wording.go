package export

import (
	"fmt"
	"strings"
)

// Verdict is the sentences with which an export begins.
func (s subject) Verdict() (lines []string) {
	switch c := s.Certificate; c.Status {
	case "":
		lines = []string{"Verdict: not known. This controller is NOT CERTIFIED to keep its budgets.", "It was never judged, or was edited since, or its file holds no verdict."}
	case "feasible":
		lines = []string{fmt.Sprintf("Verdict: feasible, on the %s.", c.JudgedOn)}
	default:
		lines = []string{fmt.Sprintf("Verdict: %s, on the %s. This controller is NOT CERTIFIED to keep its budgets.", c.Status, c.JudgedOn)}
	}
	if s.bits == 32 {
		lines = append(lines, s.rounding())
	}
	return lines
}

// rounding words what the check of a float32 export found.
func (s subject) rounding() string {
	if len(s.HoldsIn) == 0 {
		return "Its budgets were not checked in float32, TF32 or bfloat16."
	}
	text := fmt.Sprintf("The verdict on its budgets holds in %s.", strings.Join(s.HoldsIn, ", "))
	if len(s.FailsIn) > 0 {
		text += fmt.Sprintf(" It does not hold with its products' operands in %s.", strings.Join(s.FailsIn, " or "))
	}
	return text
}

// Safety is the sentences on the safe action and the status.
func (s subject) Safety() []string {
	lines := []string{"Where an input, an action or the next memory is NaN or infinite, the memory stays as it was,"}
	switch {
	case s.NoSafeAction:
		lines = append(lines, "and every action is NaN. This copy is for a simulator; to deploy one, use dpgpd export.")
	case s.Limits == nil:
		lines = append(lines, "and it gives the safe action: for each action, the allowed value nearest 0.")
	default:
		lines = append(lines, "and it gives the safe action: for each action, the allowed value nearest 0. An action that has",
			"been decided for the episode stays, and a bound that varies holds unless it rests on that input.")
	}
	if s.Certificate.Low == nil {
		return append(lines, "The range of its inputs is not known, so their status is never outside.")
	}
	return append(lines, "The status of an input is outside if it leaves the range of the closed loop that was judged.")
}

// Seen words an input's range.
func (s subject) Seen(input int) string {
	if s.Certificate.Low == nil {
		return ""
	}
	return fmt.Sprintf(", judged from %.7g to %.7g", s.Certificate.Low[input], s.Certificate.High[input])
}
