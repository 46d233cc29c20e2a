package policy

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

// Controller runs a policy through one episode, and holds what it keeps between steps. It serves one goroutine.
type Controller struct {
	law  *feedback.Law
	kept []float64
}

// Memory counts the numbers that the policy keeps between steps: its states, and its learned memory.
func (p *Policy) Memory() int { return p.parts().Kept() }

// Start returns a controller at the start of an episode.
func (p *Policy) Start() *Controller { return &Controller{feedback.Of(p), p.parts().Start()} }

// Act takes one step, and returns its action, in float64 and within the bounds.
//
// Where an input, the action or the next memory is NaN or infinite, the controller stays as it was. It returns an
// error, and with it the safe action, as the exports do: for each element, the allowed value nearest 0.
// With any other error, the action is nil.
func (c *Controller) Act(input []float64) ([]float64, error) {
	if c == nil {
		return nil, errEmpty
	}
	if err := checkInput(c.law, input); err != nil {
		return nil, err
	}
	action, next := c.law.Step(input, c.kept)
	if err := c.checkFinite(input, action, next); err != nil {
		return c.law.SafeAction(input, c.kept), err
	}
	c.kept = next
	return action, nil
}

func checkInput(l *feedback.Law, input []float64) error {
	if l == nil {
		return errEmpty
	}
	if len(input) != len(l.Inputs) {
		return fault.Input("the policy takes %d inputs, not %d", len(l.Inputs), len(input))
	}
	return nil
}

func (c *Controller) checkFinite(input, action, next []float64) error {
	if i := slices.IndexFunc(input, feedback.NotFinite); i >= 0 {
		return fault.Input("the input %.60q is %v", c.law.Inputs[i], input[i])
	}
	if i := slices.IndexFunc(action, feedback.NotFinite); i >= 0 {
		return fault.Input("the action %.60q is %v for this input", c.law.Actions[i], action[i])
	}
	if i := slices.IndexFunc(next, feedback.NotFinite); i >= 0 {
		return fault.Input("the policy's memory would hold %v after this input", next[i])
	}
	return nil
}
