package auto

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// The blocks of engine.PurposeSetup's streams.
const (
	probeStream  = 0
	visitStreams = 1 << 8
	hostStreams  = 1 << 16
)

// restingAction is 0 where the bounds leave room around it, the middle of a box that does not,
// and otherwise the one bound.
func (a *Auto) restingAction() []float64 {
	rest := make([]float64, a.spec.ActionSize)
	for i := range rest {
		low, high := a.spec.Min[i], a.spec.Max[i]
		if rest[i] = min(max(0, low), high); (low >= 0 || high <= 0) && !math.IsInf(high-low, 0) {
			rest[i] = (low + high) / 2
		}
	}
	return rest
}

// holding is the affine policy that always takes one action.
func (a *Auto) holding(action []float64) weights {
	width := a.spec.ObsSize + 1
	k := make(weights, len(action)*width)
	for i, value := range action {
		k[i*width+width-1] = value
	}
	return k
}

// survey measures the problem's units under constant actions, and makes the first policies.
func (s *search) survey(ctx context.Context) error {
	rest := s.restingAction()
	horizon, at, err := s.longestSound(ctx, func(horizon int) *plant { return s.plantOf(s.affine, horizon) }, s.holding(rest))
	if err != nil {
		return err
	}
	s.RestValue, s.SignalScale = at.Mean[0], make([]float64, len(at.Mean))
	noticeable := make([]float64, len(at.Mean))
	for i, signal := range s.spec.Signals {
		noticeable[i] = at.SD[i]/2 + math.Abs(at.Mean[i]-signal.Bound)/4
		s.SignalScale[i] = firstPositive(math.Abs(signal.Bound), at.SD[i], math.Abs(at.Mean[i]), 1)
	}
	p := s.plantOf(s.affine, horizon)
	if s.ActionScale, err = s.measureActions(ctx, p, rest, at, noticeable); err != nil {
		return err
	}
	nudged := [3][]float64{rest, slices.Clone(rest), slices.Clone(rest)}
	for i, scale := range s.ActionScale {
		rest[i] += scale / 2 * (indicator(rest[i] == s.spec.Min[i]) - indicator(rest[i] == s.spec.Max[i]))
		nudged[1][i], nudged[2][i] = rest[i]+scale/2, rest[i]-scale/2
	}
	// States of an unstable plant are measured before they run away.
	horizon = min(horizon, s.calmSteps(rest))
	visits, err := s.visits(ctx, s.plantOf(s.affine, horizon), s.budget.firstLanes, s.holding(rest), s.holding(nudged[1]), s.holding(nudged[2]))
	if err != nil {
		return err
	}
	return s.seed(ctx, rest, visits)
}

func firstPositive(values ...float64) float64 {
	return values[slices.IndexFunc(values, func(v float64) bool { return v > 0 && v <= math.MaxFloat64 })]
}

// longestSound halves the horizon until a policy's episodes stay finite.
func (s *search) longestSound(ctx context.Context, plantOf func(horizon int) *plant, k weights) (int, estimate, error) {
	for horizon := s.spec.Horizon; ; horizon /= 2 {
		estimates, err := s.evaluate(ctx, plantOf(horizon), s.stream(engine.PurposeSetup, probeStream), s.budget.probeLanes(), k)
		if err != nil {
			return 0, estimate{}, err
		}
		if !estimates[0].Diverged {
			return horizon, estimates[0], nil
		}
		if horizon == 1 {
			return 0, estimate{}, errNoFiniteStep
		}
	}
}

func (b budget) probeLanes() int { return min(b.firstLanes, 64) }

// measureActions finds, by bisection, the least constant change of each action that some signal notices.
func (s *search) measureActions(ctx context.Context, p *plant, rest []float64, at estimate, noticeable []float64) ([]float64, error) {
	const widestExponent, rounds = 64.0, 9
	exponents := make([]float64, len(rest))
	noticed := make([]bool, len(rest))
	for round, jump := 0, widestExponent/2; round < rounds; round, jump = round+1, jump/2 {
		var policies []weights
		for i := range 2 * len(rest) {
			action := slices.Clone(rest)
			action[i/2] += math.Exp2(exponents[i/2]) * float64(1-2*(i%2))
			policies = append(policies, s.holding(action))
		}
		estimates, err := s.evaluate(ctx, p, s.stream(engine.PurposeSetup, probeStream), s.budget.probeLanes(), policies...)
		if err != nil {
			return nil, err
		}
		for i := range exponents {
			if notices(at, estimates[2*i], noticeable) || notices(at, estimates[2*i+1], noticeable) {
				exponents[i], noticed[i] = exponents[i]-jump, true
			} else {
				exponents[i] += jump
			}
		}
	}
	scales := make([]float64, len(rest))
	for i := range scales {
		reach := (s.spec.Max[i] - s.spec.Min[i]) / 2
		if scales[i] = firstPositive(reach, 1); noticed[i] && exponents[i] > 1-widestExponent {
			scales[i] = firstPositive(min(2*math.Exp2(exponents[i]), reach), 1)
		}
	}
	return scales, nil
}

func notices(before, after estimate, noticeable []float64) bool {
	for i, threshold := range noticeable {
		if threshold > 0 && math.Abs(after.Mean[i]-before.Mean[i]) > threshold {
			return true
		}
	}
	return after.Diverged
}

// seed makes the first population: the resting action, and regulators of the linearized plant.
func (s *search) seed(ctx context.Context, rest []float64, visits []rollout.Visit) error {
	sample, err := s.featureSample(visits)
	if err != nil {
		return err
	}
	s.Population = []weights{sample.imitate(func(rollout.Visit) []float64 { return rest })}
	for _, regulator := range s.regulators(rest, visits) {
		s.Population = append(s.Population, sample.imitate(regulator))
	}
	estimates, err := s.evaluate(ctx, s.plant(), s.stream(engine.PurposeTrial, 0), s.Lanes, s.Population...)
	if err != nil {
		return err
	}
	boldest := 0
	for i, e := range estimates {
		if !e.Diverged && (estimates[boldest].Diverged || s.goals(e)[0] > s.goals(estimates[boldest])[0]) {
			boldest = i
		}
	}
	s.Climbs = nil
	for _, i := range slices.Compact([]int{boldest, 0}) {
		if len(s.Climbs) == 0 || !estimates[i].Diverged {
			s.Climbs = append(s.Climbs, s.newClimb(s.Population[i], estimates[i]))
		}
	}
	s.Metric = sample.moments
	return nil
}

// moments are the features' second moments, row-major, and their variances.
type moments struct{ Gram, Variance []float64 }

// featureSample holds the policy's features on some visits.
type featureSample struct {
	moments
	visits   []rollout.Visit
	features [][]float64
	actions  int
}

func (s *search) featureSample(visits []rollout.Visit) (*featureSample, error) {
	basis := s.plant().basis
	l, err := basis.Law(s.Placement, nil)
	if err != nil {
		return nil, err
	}
	n, evaluator := basis.Size, lane.NewEvaluator(l.Features)
	f := &featureSample{moments: moments{make([]float64, n*n), make([]float64, n)}, actions: s.spec.ActionSize}
	for _, v := range visits {
		ψ := make([]float64, n)
		if evaluator.Eval(ψ, v.Obs); allFinite(ψ) {
			f.visits, f.features = append(f.visits, v), append(f.features, ψ)
		}
	}
	average, share := make([]float64, n), 1/float64(len(f.features))
	for _, ψ := range f.features {
		floats.AddScaled(average, share, ψ)
		for i, value := range ψ {
			floats.AddScaled(f.Gram[i*n:][:n], share*value, ψ)
		}
	}
	for i := range n {
		f.Variance[i] = max(f.Gram[i*n+i]-average[i]*average[i], 0)
	}
	return f, nil
}

func (m moments) gram() *mat.Dense { return mat.NewDense(len(m.Variance), len(m.Variance), m.Gram) }

// imitate returns the weights that come nearest to a rule, by least squares.
func (f *featureSample) imitate(rule func(rollout.Visit) []float64) weights {
	n := len(f.Variance)
	cross := mat.NewDense(f.actions, n, nil)
	for i, v := range f.visits {
		for j, action := range rule(v) {
			floats.AddScaled(cross.RawRowView(j), action/float64(len(f.visits)), f.features[i])
		}
	}
	white, _ := whiten(f.gram(), f.Variance)
	return sandwich(cross, white.T(), white)
}
