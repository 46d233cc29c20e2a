package check

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// halving compares episodes with their twins that are integrated in steps of half the length.
type halving struct {
	*plant
	fine function
	// For each state: its range, the twins' widest gap, and the most that the errors of an
	// episode's single steps add up to.
	low, high, gap, errors []float64
}

func (r *Report) warnOfStep(p *plant) error {
	const much = 0.01
	refined, err := p.Refined()
	if err != nil {
		return fmt.Errorf("halving the step: %w", err)
	}
	n := p.StateSize
	h := &halving{p, p.compile(refined), make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n)}
	if p.err != nil {
		return p.err
	}
	floats.AddConst(math.Inf(1), h.low)
	floats.AddConst(math.Inf(-1), h.high)
	episodes, steps := p.trialSize()
	for i := range min(episodes, 16) {
		h.episode(steps, i%2 == 1)
	}
	changes := h.changes()
	if i := floats.MaxIdx(changes); changes[i] > much {
		amount := fmt.Sprintf("%.2g%% of its range", 100*changes[i])
		if changes[i] > 0.99 {
			amount = "all its range or more"
		}
		r.warn("integration", "halving the Runge-Kutta step changes the trajectory of %s by %s; raise substeps above %d, or shorten dt",
			model.ElementNames(p.States)[i], amount, p.Substeps)
	}
	return nil
}

// episode takes random actions if stirred, since a plant at rest shows no error.
func (h *halving) episode(steps int, stirred bool) {
	coarse := h.init()
	fine, action, errors := coarse, h.resting, make([]float64, h.StateSize)
	for step := range steps {
		if stirred {
			action = h.sample()[h.FullSize:]
			for i, a := range action {
				action[i] = min(max(a, h.Min[i]), h.Max[i])
			}
		}
		now, before := []float64{float64(step)}, fine
		w := h.noise(before, now)
		oneStep := h.next(before, action, w, now)
		if coarse, fine = h.next(coarse, action, w, now), h.fine(before, action, w, now); !(floats.Norm(fine, 1) < math.MaxFloat64) {
			return
		}
		for i := range errors {
			errors[i] += distance(oneStep[i], fine[i])
			h.low[i], h.high[i] = min(h.low[i], before[i], fine[i]), max(h.high[i], before[i], fine[i])
			h.gap[i], h.errors[i] = max(h.gap[i], distance(coarse[i], fine[i])), max(h.errors[i], errors[i])
		}
	}
}

func distance(a, b float64) float64 {
	if math.IsNaN(a - b) {
		return math.Inf(1)
	}
	return math.Abs(a - b)
}

// changes gives each state's gap as a share of its range. An unstable or chaotic plant parts the
// twins however short the step, so a gap counts only as far as the steps' own errors explain it.
func (h *halving) changes() []float64 {
	const amplification, rounding = 10, 1e-10
	changes := make([]float64, h.StateSize)
	for i := range changes {
		if change := min(h.gap[i], amplification*h.errors[i]); change > 0 {
			changes[i] = change / (h.high[i] - h.low[i] + rounding*(1+math.Abs(h.high[i])))
		}
	}
	return changes
}
