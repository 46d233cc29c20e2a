// Package survey measures a problem's units under constant actions, and makes the first policies.
package survey

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/solver/internal/search/frame"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// widestRange is how many times the least noticed change an action's range may be, and still be its unit.
	// A range under looseBound always is.
	widestRange, looseBound = 1000, 100
	// restNoise stirs the resting plant, in the actions' units.
	restNoise = 0.5
)

var errNoFiniteStep = errors.New("the first step gives NaN or infinity under every constant action that was tried; look for a log, a root or a division in the problem, or run check")

type surveyor struct{ *lab.Lab }

// Run fills in the lab's units. It returns an aim with no margins, and policies of a linear shape: the resting one first.
func Run(ctx context.Context, l *lab.Lab, shape lab.Shape) (aim goal.Aim, policies []lab.Candidate, err error) {
	s, stream := surveyor{l}, l.Fresh()
	s.Gauges, s.ActionUnits = slices.Repeat([]float64{1}, s.Comparisons()), slices.Repeat([]float64{1}, s.Spec.ActionSize)
	rest, length, at, err := s.findRest(ctx, stream)
	if err == nil {
		err = s.CheckPrecision(ctx, s.holding(rest), lab.FewLanes)
	}
	if err != nil {
		return aim, nil, err
	}
	aim = goal.Aim{Goals: goal.Goals(s.Spec), Chance: s.Chances, Never: s.Never(), Margins: make([]float64, len(at.Values)), RestValue: at.Values[0]}
	for i, signal := range s.Spec.Signals {
		// A bound is its own unit, unless it is an offset that dwarfs all that the signal does.
		size, reach := math.Abs(signal.Bound), at.Spreads[i]+math.Abs(at.Values[i]-signal.Bound)
		if s.Chances[i] {
			size, reach = min(size, 1-size), 1
		}
		aim.Units = append(aim.Units, vec.FirstPositive(min(size, 10*reach), size, at.Spreads[i], reach, 1))
	}
	aim.Worth = aim.WorthAt(at.Values[0], at.Spreads[0])
	s.SignalUnits = slices.Concat(vec.One(max(aim.Units[0], math.Abs(at.Values[0]))), aim.Units[1:])
	if s.ActionUnits, err = s.measureActions(ctx, stream, rest, length, at); err != nil {
		return aim, nil, err
	}
	s.Calm = min(length, s.calmSteps(rest)) // an unstable plant is measured before it runs away
	if policies, err = s.firstPolicies(ctx, shape, rest); err != nil {
		return aim, nil, err
	}
	for i := 0; i < 6 && len(s.Gauges) > 0; i++ { // each brings the gauges up to 30 times nearer
		reports, err := s.Practise(ctx, s.Fresh(), lab.FewLanes/4, s.PlainDials(s.Calm), policies[0])
		if err != nil {
			return aim, nil, err
		}
		s.Gauges = lab.Regauge(s.Gauges, reports[0].Gaps)
	}
	return aim, policies, nil
}

// restingAction is 0 where the bounds leave room around it, the middle of a box that does not,
// and otherwise the one bound. On top of a base law it is 0.
func (s surveyor) restingAction() []float64 {
	rest := make([]float64, s.Spec.ActionSize)
	for i := 0; i < len(rest) && !s.Spec.HasBase(); i++ {
		low, high := s.Spec.Min[i], s.Spec.Max[i]
		if rest[i] = min(max(0, low), high); (low >= 0 || high <= 0) && !math.IsInf(high-low, 0) {
			rest[i] = (low + high) / 2
		}
	}
	return rest
}

// holding is the affine policy that always takes one action.
func (s surveyor) holding(action []float64) lab.Candidate {
	last := s.Network(lab.Affine).Last()
	c := s.Zero(lab.Affine)
	for i, value := range action {
		last.Row(c.Weights, i)[last.Stride-1] = value
	}
	return c
}

// findRest returns a constant action, and how long its episodes stay finite. That is the resting
// action if it lasts a step; a logarithm of the action, say, needs another.
func (s surveyor) findRest(ctx context.Context, stream philox.Stream) (rest []float64, length int, at lab.Report, err error) {
	for _, shift := range []float64{0, 1, -1, 1e-3, -1e-3, 1e3, -1e3} {
		rest = vec.Each(s.restingAction(), func(action float64) float64 { return action + shift })
		for length = s.Spec.Horizon; length > 0; length /= 2 {
			reports, err := s.Practise(ctx, stream, lab.FewLanes, s.PlainDials(length), s.holding(rest))
			if err != nil {
				return nil, 0, at, err
			}
			if at = reports[0]; at.Sound() {
				return rest, length, at, nil
			}
		}
	}
	return nil, 0, at, errNoFiniteStep
}

// measureActions finds, by bisection, the least constant change of each action that some signal notices.
// An action's unit is half its range, unless that is a large number and far more: such a bound only stands for none.
func (s surveyor) measureActions(ctx context.Context, stream philox.Stream, rest []float64, length int, at lab.Report) ([]float64, error) {
	const widestExponent, rounds = 64.0, 9
	notices := func(after lab.Report) bool {
		for i, signal := range s.Spec.Signals {
			if enough := at.Spreads[i]/2 + math.Abs(at.Values[i]-signal.Bound)/4; enough > 0 && math.Abs(after.Values[i]-at.Values[i]) > enough {
				return true
			}
		}
		return false
	}
	exponents, noticed := make([]float64, len(rest)), make([]bool, len(rest))
	for round, jump := 0, widestExponent/2; round < rounds; round, jump = round+1, jump/2 {
		var policies []lab.Candidate
		for i := range 2 * len(rest) {
			action := slices.Clone(rest)
			action[i/2] += math.Exp2(exponents[i/2]) * float64(1-2*(i%2))
			policies = append(policies, s.holding(action))
		}
		reports, err := s.Practise(ctx, stream, lab.FewLanes/4, s.PlainDials(length), append(policies, s.holding(rest))...)
		if err != nil {
			return nil, err
		}
		at = reports[len(policies)]
		for i := range exponents {
			up, down := reports[2*i], reports[2*i+1]
			if seen := notices(up) || notices(down); seen || !up.Sound() || !down.Sound() {
				// A huge change that only overflows says nothing of the plant.
				exponents[i], noticed[i] = exponents[i]-jump, seen || exponents[i] < widestExponent/4
			} else {
				exponents[i] += jump
			}
		}
	}
	units := make([]float64, len(rest))
	for i := range units {
		reach := (s.Spec.Max[i] - s.Spec.Min[i]) / 2
		if units[i] = vec.FirstPositive(reach, 1); noticed[i] && exponents[i] > 1-widestExponent && reach >= max(looseBound, widestRange*math.Exp2(exponents[i])) {
			units[i] = 2 * math.Exp2(exponents[i])
		}
	}
	return units, nil
}

// firstPolicies are the resting one, the one that is off, regulators of the linearized plant, and the nearest to the user's.
func (s surveyor) firstPolicies(ctx context.Context, shape lab.Shape, rest []float64) ([]lab.Candidate, error) {
	stirred := s.Near()
	stirred.Noise, stirred.Length, stirred.Halts = restNoise, s.Calm, false
	imitate, spread, err := s.imitator(ctx, shape, s.holding(rest), stirred)
	if err != nil {
		return nil, err
	}
	policies := []lab.Candidate{s.holding(rest), s.Zero(shape)}
	if !shape.Equal(lab.Affine) {
		policies[0] = imitate(func(frame.Visit) []float64 { return rest })
	}
	policies = append(policies, vec.Each(s.regulators(rest, spread), imitate)...)
	if s.Given == nil {
		return policies, nil
	}
	undisturbed := s.Near()
	undisturbed.Noise = 0
	if imitate, _, err = s.imitator(ctx, shape, s.GivenPolicy(), undisturbed); err != nil {
		return nil, err
	}
	return append(policies, imitate(func(v frame.Visit) []float64 { return v.Action })), nil
}

// imitator fits policies of a linear shape to rules, on the states that another policy visits. It also gives those states' spreads.
func (s surveyor) imitator(ctx context.Context, shape lab.Shape, visitor lab.Candidate, how lab.Sampling) (func(rule func(frame.Visit) []float64) lab.Candidate, []float64, error) {
	visits, err := s.Visit(ctx, visitor, how)
	if err != nil {
		return nil, nil, err
	}
	law, err := s.Law(s.Zero(shape))
	if err != nil {
		return nil, nil, err
	}
	evaluator := lane.NewEvaluator(law.Features)
	for i, v := range visits {
		visits[i].Features = make([]float64, len(law.Features.Outputs))
		evaluator.Eval(visits[i].Features, slices.Concat(v.Seen, make([]float64, s.Spec.SeenSize()))[:s.Spec.SeenSize()])
	}
	visits = frame.Typical(visits)
	f := s.Frame(shape, visits)
	return func(rule func(frame.Visit) []float64) lab.Candidate {
		return lab.Candidate{Shape: shape, Weights: f.Imitate(visits, rule)}
	}, f.Spread, nil
}
