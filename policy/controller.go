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

// Act takes one step, and returns its action, in float64 and within the bounds. It fails, so that no
// actuator gets it, where the action would be NaN or infinite. The controller then stays as it was.
func (c *Controller) Act(input []float64) ([]float64, error) {
	if c == nil || c.law == nil {
		return nil, errEmpty
	}
	if len(input) != len(c.law.Inputs) {
		return nil, fault.Input("the policy takes %d inputs, not %d", len(c.law.Inputs), len(input))
	}
	action, next := c.law.Step(input, c.kept)
	if i := slices.IndexFunc(action, feedback.NotFinite); i >= 0 {
		return nil, fault.Input("the action %.60q is %v for this input", c.law.Actions[i], action[i])
	}
	if i := slices.IndexFunc(next, feedback.NotFinite); i >= 0 {
		return nil, fault.Input("the policy's memory would hold %v after this input", next[i])
	}
	c.kept = next
	return action, nil
}
