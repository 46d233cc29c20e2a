package check

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/strict"
)

const divergenceAdvice = "if the plant is unstable until it is controlled, the method auto starts from a policy that steadies it; if not, check the dynamics' signs"

// trial is the rollouts of the starting policy.
type trial struct {
	*plant
	steps int
	// The names of the elements that are watched.
	stateNames, noiseNames, inputNames, actionNames, signalNames []string
	// peaks holds each state's largest magnitude up to the end of each quarter of the steps.
	peaks [4][]float64
	// fault is the first that ended an episode, and held the first index outside its table.
	fault, held *Warning
}

func (r *Report) try(ctx context.Context, spec *model.Spec) error {
	started, err := strict.Start(spec)
	if err != nil {
		return err
	}
	if spec.Continuous() {
		r.Stepping = started.Stepping.String()
	}
	if started != spec {
		r.warn("integration", "with %v, this plant goes far from its equations; a search that simulates it starts with %v", spec.Stepping, started.Stepping)
	}
	p, err := newPlant(started)
	if err != nil {
		return err
	}
	if r.Episodes, r.Steps = p.trialSize(); spec.Deterministic() {
		r.Episodes = 1
	}
	t := newTrial(p, r.Steps)
	for i := 0; i < r.Episodes && t.fault == nil && ctx.Err() == nil; i++ {
		t.episode()
	}
	if t.held != nil {
		r.Warnings = append(r.Warnings, *t.held)
	}
	if t.fault != nil {
		r.Warnings = append(r.Warnings, *t.fault)
	} else if i := t.fastGrowing(); i >= 0 {
		r.warn("divergence", "under the starting policy %s diverges, to %.2g within %d steps; %s", t.stateNames[i], t.peaks[3][i], r.Steps, divergenceAdvice)
	}
	if t.fault == nil {
		if err := r.measure(ctx, p); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func newTrial(p *plant, steps int) *trial {
	label := func(kind string, variables []model.Variable) (names []string) {
		for _, name := range model.ElementNames(variables) {
			names = append(names, "the "+kind+" "+name)
		}
		return names
	}
	t := &trial{
		plant: p, steps: steps, stateNames: append(label("state", p.States), label("noise", p.EpisodeNoises)...),
		noiseNames: label("noise", p.Noises), inputNames: label("observation", p.Observations), actionNames: label("action", p.Actions), signalNames: []string{"the objective"},
	}
	for _, name := range p.FeatureNames {
		t.inputNames = append(t.inputNames, "the feature "+name)
	}
	for _, c := range p.Constraints() {
		t.signalNames = append(t.signalNames, "the constraint "+c.Name)
	}
	for i := range t.peaks {
		t.peaks[i] = make([]float64, p.FullSize)
	}
	return t
}

// episode runs until its end or a fault.
func (t *trial) episode() {
	x, kept := t.init(), t.law.Start()
	for step := 0; step < t.steps && t.watchState(x, step); step++ {
		now := []float64{float64(step)}
		w := t.noise(x, now)
		obs := t.observe(x, w, now)
		action, next := t.act(obs, kept)
		t.watch(t.noiseNames, w, step)
		t.watch(t.inputNames, append(obs, t.features(slices.Concat(obs, kept))...), step)
		t.watch(t.actionNames, action, step)
		t.watchScores(t.score(x, action, w, now), false, step)
		t.watchIndexes(t.indexes(x, action, w, now), step)
		x, kept = t.next(x, action, w, now), next
	}
	if t.watchState(x, t.steps) && t.steps == t.Horizon {
		t.watchScores(t.score(x, t.resting, make([]float64, t.NoiseSize), []float64{float64(t.Horizon)}), true, t.Horizon)
	}
}

// watchScores looks at the signals that count at the end, or at the others.
func (t *trial) watchScores(scores []float64, final bool, step int) {
	for i, signal := range t.Signals {
		if (signal.Over == model.Final) != final {
			scores[i] = 0
		}
	}
	t.watch(t.signalNames, scores, step)
}

func (t *trial) watchIndexes(values []float64, step int) {
	for i, value := range values {
		if index := t.Indexes[i]; t.held == nil && (value < 0 || value >= float64(index.Length)) {
			t.held = &Warning{"index", fmt.Sprintf("at step %d of the starting policy, the index in %s is %g, outside 0 to %d; it is held at the end", step, index.Text, math.Floor(value), index.Length-1)}
		}
	}
}

// watch notes the first value that is not finite.
func (t *trial) watch(names []string, values []float64, step int) {
	i := slices.IndexFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })
	if i < 0 || t.fault != nil {
		return
	}
	what := "NaN; look for the root or the log of a negative number, or for 0/0"
	if len(t.Algebraics) > 0 {
		what += ", or for an algebraic equation that has no solution near its guess"
	}
	if math.IsInf(values[i], 0) {
		what = "infinite; look for a division by 0, log(0), or an exp or a power that diverges"
	}
	t.fault = &Warning{"nan", fmt.Sprintf("at step %d of the starting policy, %s is %s", step, names[i], what)}
}

// watchState reports whether the episode can go on.
func (t *trial) watchState(x []float64, step int) bool {
	t.watch(t.stateNames, x, step)
	quarter := max(4*step-1, 0) / t.steps
	for i, value := range x {
		if math.Abs(value) > math.MaxFloat32 && t.fault == nil {
			t.fault = &Warning{"divergence", fmt.Sprintf("under the starting policy %s diverges, to %.2g at step %d; %s", t.stateNames[i], value, step, divergenceAdvice)}
		}
		for _, peaks := range t.peaks[quarter:] {
			peaks[i] = max(peaks[i], math.Abs(value))
		}
	}
	return t.fault == nil
}

// fastGrowing finds a state that keeps growing faster than a chain of integrators does, or gives -1.
func (t *trial) fastGrowing() int {
	const growth = 4
	for i, half := range t.peaks[1] {
		if half > 0 && t.peaks[2][i] > growth*half && t.peaks[3][i] > growth*t.peaks[2][i] {
			return i
		}
	}
	return -1
}
