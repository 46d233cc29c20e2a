package check

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// halving compares an episode with its twin that is integrated in steps of half the length.
type halving struct {
	*plant
	fine function
	// For each state: its range, the twins' widest gap, and the errors of single steps.
	low, high, gap []float64
	errors         [][]float64
}

// warnOfStep goes by the median episode, since one that strays into a singularity, as Euler angles
// have, shows an error that no step would cure.
func (r *Report) warnOfStep(p *plant) error {
	const much = 0.01
	refined, err := p.Refined()
	if err != nil {
		return fmt.Errorf("halving the step: %w", err)
	}
	fine, n := p.compile(refined), p.StateSize
	if p.err != nil {
		return p.err
	}
	episodes, steps := p.trialSize()
	for stirred, actions := range []string{"the starting policy", "random actions within their bounds"} {
		changes := make([][]float64, n)
		for range min(max(episodes/2, 1), 9) {
			h := &halving{p, fine, slices.Repeat([]float64{math.Inf(1)}, n), slices.Repeat([]float64{math.Inf(-1)}, n), make([]float64, n), make([][]float64, n)}
			h.episode(steps, stirred == 1)
			for i, change := range h.changes() {
				changes[i] = append(changes[i], change)
			}
		}
		medians := make([]float64, n)
		for i := range medians {
			medians[i] = slices.Sorted(slices.Values(changes[i]))[len(changes[i])/2]
		}
		if i := floats.MaxIdx(medians); medians[i] > much {
			amount := fmt.Sprintf("%.2g%% of its range", 100*medians[i])
			if medians[i] > 0.99 {
				amount = "all its range or more"
			}
			r.warn("integration", "halving the Runge-Kutta step changes the trajectory of %s by %s, under %s; raise substeps above %d, or shorten dt",
				model.ElementNames(p.States)[i], amount, actions, p.Substeps)
			break
		}
	}
	return nil
}

// episode takes random actions if stirred, since a plant at rest shows no error.
func (h *halving) episode(steps int, stirred bool) {
	coarse := h.init()
	fine, kept := coarse, h.law.Start()
	for step := range steps {
		now, before := []float64{float64(step)}, fine
		w := h.noise(before, now)
		var action []float64
		action, kept = h.act(h.observe(before, w, now), kept)
		if stirred {
			action = h.sample()[h.FullSize:]
			for i, a := range action {
				action[i] = min(max(a, h.Min[i]), h.Max[i])
			}
		}
		oneStep := h.next(before, action, w, now)
		if coarse, fine = h.next(coarse, action, w, now), h.fine(before, action, w, now); !(floats.Norm(fine, 1) < math.MaxFloat64) {
			return
		}
		for i := range h.errors {
			h.low[i], h.high[i] = min(h.low[i], before[i], fine[i]), max(h.high[i], before[i], fine[i])
			h.gap[i], h.errors[i] = max(h.gap[i], distance(coarse[i], fine[i])), append(h.errors[i], distance(oneStep[i], fine[i]))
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
		if change := min(h.gap[i], amplification*floats.Sum(h.errors[i])); change > 0 {
			changes[i] = change / (h.high[i] - h.low[i] + rounding*(1+math.Abs(h.high[i])))
		}
	}
	return changes
}
