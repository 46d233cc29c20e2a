package auto

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

var errNoFiniteStep = errors.New("the first step gives NaN or infinity under every constant action that was tried; look for a log, a root or a division in the problem, or run check")

// restingAction is 0 where the bounds leave room around it, the middle of a box that does not,
// and otherwise the one bound. On top of a base law it is 0.
func (a *Auto) restingAction() []float64 {
	rest := make([]float64, a.spec.ActionSize)
	for i := 0; i < len(rest) && !a.spec.HasBase(); i++ {
		low, high := a.spec.Min[i], a.spec.Max[i]
		if rest[i] = min(max(0, low), high); (low >= 0 || high <= 0) && !math.IsInf(high-low, 0) {
			rest[i] = (low + high) / 2
		}
	}
	return rest
}

// holding is the affine policy that always takes one action.
func (a *Auto) holding(action []float64) Candidate {
	last := a.families[probing].Network.Last()
	c := Candidate{Family: probing, Weights: make([]float64, last.Rows*last.Stride)}
	for i, value := range action {
		last.Row(c.Weights, i)[last.Stride-1] = value
	}
	return c
}

// survey measures the problem's units under constant actions, and makes the first policies.
func (s *search) survey(ctx context.Context) (done bool, err error) {
	stream := s.fresh()
	s.Gauges, s.ActionUnits = slices.Repeat([]float64{1}, s.relaxed.comparisons()), slices.Repeat([]float64{1}, s.spec.ActionSize)
	rest, length, at, err := s.findRest(ctx, stream)
	if err != nil {
		return false, err
	}
	if err := s.checkPrecision(ctx, s.holding(rest), probeLanes); err != nil {
		return false, err
	}
	s.RestValue, s.SignalUnits = at.values[0], make([]float64, len(at.values))
	for i, signal := range s.spec.Signals {
		// A bound is its own unit, unless it is an offset that dwarfs all that the signal does.
		size, reach := math.Abs(signal.Bound), at.spreads[i]+math.Abs(at.values[i]-signal.Bound)
		if s.isChance[i] {
			size, reach = min(size, 1-size), 1
		}
		s.SignalUnits[i] = firstPositive(min(size, 10*reach), size, at.spreads[i], reach, 1)
	}
	s.Worth = s.worth(estimate{Mean: at.values, SD: at.spreads})
	if s.ActionUnits, err = s.measureActions(ctx, stream, rest, length, at); err != nil {
		return false, err
	}
	// States of an unstable plant are measured before they run away.
	s.Calm = min(length, s.calmSteps(rest))
	return true, s.seed(ctx, rest)
}

// findRest returns a constant action, and how long its episodes stay finite. That is the resting
// action if it lasts a step; a logarithm of the action, say, needs another.
func (s *search) findRest(ctx context.Context, stream philox.Stream) (rest []float64, length int, at practiceReport, err error) {
	for _, shift := range []float64{0, 1, -1, 1e-3, -1e-3, 1e3, -1e3} {
		rest = each(s.restingAction(), func(action float64) float64 { return action + shift })
		for length = s.spec.Horizon; length > 0; length /= 2 {
			reports, err := s.practise(ctx, stream, probeLanes, s.plainDials(length), s.holding(rest))
			if err != nil {
				return nil, 0, at, err
			}
			if at = reports[0]; at.sound() {
				return rest, length, at, nil
			}
		}
	}
	return nil, 0, at, errNoFiniteStep
}

// measureActions finds, by bisection, the least constant change of each action that some signal notices.
// An action's unit is half its range, unless that is a large number and far more: such a bound only stands for none.
func (s *search) measureActions(ctx context.Context, stream philox.Stream, rest []float64, length int, at practiceReport) ([]float64, error) {
	const widestExponent, rounds = 64.0, 9
	notices := func(after practiceReport) bool {
		for i, signal := range s.spec.Signals {
			if enough := at.spreads[i]/2 + math.Abs(at.values[i]-signal.Bound)/4; enough > 0 && math.Abs(after.values[i]-at.values[i]) > enough {
				return true
			}
		}
		return false
	}
	exponents, noticed := make([]float64, len(rest)), make([]bool, len(rest))
	for round, jump := 0, widestExponent/2; round < rounds; round, jump = round+1, jump/2 {
		var policies []Candidate
		for i := range 2 * len(rest) {
			action := slices.Clone(rest)
			action[i/2] += math.Exp2(exponents[i/2]) * float64(1-2*(i%2))
			policies = append(policies, s.holding(action))
		}
		reports, err := s.practise(ctx, stream, probeLanes/4, s.plainDials(length), append(policies, s.holding(rest))...)
		if err != nil {
			return nil, err
		}
		at = reports[len(policies)]
		for i := range exponents {
			up, down := reports[2*i], reports[2*i+1]
			if seen := notices(up) || notices(down); seen || !up.sound() || !down.sound() {
				// A huge change that only overflows says nothing of the plant.
				exponents[i], noticed[i] = exponents[i]-jump, seen || exponents[i] < widestExponent/4
			} else {
				exponents[i] += jump
			}
		}
	}
	units := make([]float64, len(rest))
	for i := range units {
		reach := (s.spec.Max[i] - s.spec.Min[i]) / 2
		if units[i] = firstPositive(reach, 1); noticed[i] && exponents[i] > 1-widestExponent && reach >= max(looseBound, widestRange*math.Exp2(exponents[i])) {
			units[i] = 2 * math.Exp2(exponents[i])
		}
	}
	return units, nil
}

// seed makes the first policies: the resting one, the user's, and regulators of the linearized plant.
func (s *search) seed(ctx context.Context, rest []float64) error {
	first := s.ladder[0]
	s.Rest = s.holding(rest)
	s.Starts = nil
	if s.families[first].linear() {
		visits, err := s.visitFor(ctx, first, s.Rest, outing{noise: surveyNoise, length: s.Calm, lanes: frameVisits})
		if err != nil {
			return err
		}
		f := s.frameOf(first, visits)
		imitation := func(rule func(visit) []float64) Candidate {
			return Candidate{Family: first, Weights: f.imitate(visits, rule)}
		}
		if first != probing {
			s.Rest = imitation(func(visit) []float64 { return rest })
		}
		s.Starts = []Candidate{s.Rest}
		for _, regulator := range s.regulators(rest, visits) {
			s.Starts = append(s.Starts, imitation(regulator))
		}
		s.Known = append(s.Known, s.Starts[1:]...)
	}
	if s.initial != nil {
		if s.Known = append(s.Known, *s.initial); s.initial.Family == first {
			s.Starts = append([]Candidate{*s.initial}, s.Starts...)
		} else if start, err := s.imitateInitial(ctx, first); err != nil {
			return err
		} else {
			s.Starts = append(s.Starts, start)
		}
	}
	if s.Inherited.Weights != nil {
		s.Known = append(s.Known, s.Inherited)
	}
	if s.Inherited.Weights != nil && s.Inherited.Family == first {
		s.Starts = append(s.Starts, s.Inherited)
	}
	if s.Rest.Family != first {
		s.Rest = s.Starts[0]
	}
	if slices.ContainsFunc(rest, func(u float64) bool { return u != 0 }) { // it rests half on, and off may be the only safe policy
		s.Known = append(s.Known, Candidate{Family: first, Weights: make([]float64, len(s.Rest.Weights))})
	}
	s.Known, s.Leader = append(s.Known, s.Rest), s.Starts[0]
	for range 6 { // each brings the gauges up to 30 times nearer
		reports, err := s.practise(ctx, s.fresh(), probeLanes/4, s.plainDials(s.Calm), s.Leader)
		if err != nil || len(s.Gauges) == 0 {
			return err
		}
		s.Gauges = regauge(s.Gauges, reports[0].gaps, 1)
	}
	return nil
}

// visitFor samples one policy's states, with the features that another family has there.
func (s *search) visitFor(ctx context.Context, f int, c Candidate, o outing) ([]visit, error) {
	visits, err := s.visit(ctx, c, o)
	if err != nil || f == c.Family {
		return visits, err
	}
	l, err := s.law(Candidate{Family: f, Weights: make([]float64, s.families[f].Network.Weights())})
	if err != nil {
		return nil, err
	}
	evaluator := lane.NewEvaluator(l.Features)
	for i := range visits {
		visits[i].features = make([]float64, len(l.Features.Outputs))
		evaluator.Eval(visits[i].features, visits[i].obs)
	}
	return typicalVisits(visits), nil
}

// imitateInitial comes as near to the user's policy as a linear family can.
func (s *search) imitateInitial(ctx context.Context, f int) (Candidate, error) {
	visits, err := s.visitFor(ctx, f, *s.initial, s.near(0))
	return Candidate{Family: f, Weights: s.frameOf(f, visits).imitate(visits, func(v visit) []float64 { return v.learned })}, err
}
