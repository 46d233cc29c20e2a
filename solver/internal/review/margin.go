package review

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats/scalar"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// Kind is a way in which a plant may differ from its model.
type Kind string

// The kinds: three for an input, three for an action, and two for a param.
const (
	Noise    Kind = "noise"
	BiasLow  Kind = "bias_low"
	BiasHigh Kind = "bias_high"
	GainLow  Kind = "gain_low"
	GainHigh Kind = "gain_high"
	Delay    Kind = "delay"
	Low      Kind = "low"
	High     Kind = "high"
)

// An input or a param is moved by up to farthest times its scale, and a gain by up to mostGain.
const farthest, mostGain = 10, 100

// Margin is how far one quantity may go, in one way, while all else is as modelled.
type Margin struct {
	Kind Kind
	// Nominal is the quantity's value in the model.
	Nominal float64
	// GivesWay names what breaks first, and is empty if nothing did.
	GivesWay string

	element int // of the inputs, the actions or the per-episode noises
	ladder
}

// Limit is the farthest value that was seen to keep every budget.
func (m *Margin) Limit() float64 { return m.valueAt(m.kept) }

func (m *Margin) valueAt(deviation float64) float64 {
	if m.Kind == BiasLow || m.Kind == GainLow || m.Kind == Low {
		return m.Nominal - deviation
	}
	return m.Nominal + deviation
}

// toTry is the next deviation, or 0 once the limit is known to a share of its distance, and to half that share of itself.
func (m *Margin) toTry(share float64) float64 {
	gap := share * m.kept
	if m.Nominal != 0 && share < 1 {
		gap = max(min(gap, share/2*math.Abs(m.Limit())), gap/64)
	}
	return m.next(gap)
}

// Subject is an input, an action or a param, with its margins. An action that takes separate values has no gain, and one that is decided once no delay.
type Subject struct {
	Name string
	// Scale is the spread of an input or of a per-episode noise, the size of a param, and the change of gain that moves an action by its spread.
	Scale   float64
	Margins []*Margin
}

// Spreads gives the standard deviation of each input and of each action, and 0 for one that is always a whole number.
func Spreads(ctx context.Context, backend engine.Backend, spec *model.Spec, l *feedback.Law, stream philox.Stream) (spreads model.Errors, steps int64, err error) {
	visits, steps, err := visit(ctx, backend, spec, l, stream)
	of := func(values []float64) float64 {
		if allWhole(values) {
			return 0
		}
		return stat.PopStdDev(values, nil)
	}
	for i := range spec.ObsSize {
		spreads.Inputs = append(spreads.Inputs, of(finiteOf(visits, func(v rollout.Visit) float64 { return v.Obs[i] })))
	}
	for i := range spec.ActionSize {
		if spreads.Actions = append(spreads.Actions, 0); !spec.Choices.At(i).Discrete() {
			spreads.Actions[i] = of(finiteOf(visits, func(v rollout.Visit) float64 { return v.Action[i] }))
		}
	}
	return spreads, steps, err
}

func visit(ctx context.Context, backend engine.Backend, spec *model.Spec, l *feedback.Law, stream philox.Stream) ([]rollout.Visit, int64, error) {
	const lanes = 256
	loop, err := rollout.OfLaw(spec, l)
	if err != nil {
		return nil, 0, err
	}
	return loop.Visits(ctx, backend, engine.Task{Stream: stream, Lanes: lanes, Params: l.Weights})
}

func finiteOf[T any](items []T, value func(T) float64) (values []float64) {
	for _, item := range items {
		if v := value(item); math.Abs(v) < math.MaxFloat32 {
			values = append(values, v)
		}
	}
	return values
}

func allWhole(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return v != math.Round(v) })
}

// centreOf gives the mean of some values, to the digits that matter beside their spread, and that spread. If they are all one, it gives that and its size.
func centreOf(values []float64) (centre, scale float64, varies bool) {
	if len(values) == 0 || stat.PopStdDev(values, nil) == 0 && math.Abs(values[0]) < math.SmallestNonzeroFloat32 {
		return 0, 1, false
	}
	if least := slices.Min(values); slices.Max(values)-least <= 1e-12*math.Abs(least) {
		return least, math.Abs(least), false
	}
	centre, scale = stat.PopMeanStdDev(values, nil)
	return scalar.Round(centre, int(math.Ceil(-math.Log10(scale/5)))), scale, true
}

func inputsOf(spec *model.Spec, visits []rollout.Visit) (inputs []Subject) {
	for i, name := range model.ElementNames(spec.Observations) {
		s := Subject{Name: name}
		_, s.Scale, _ = centreOf(finiteOf(visits, func(v rollout.Visit) float64 { return v.Obs[i] }))
		for _, kind := range []Kind{Noise, BiasLow, BiasHigh} {
			s.Margins = append(s.Margins, &Margin{Kind: kind, element: i, ladder: smoothLadder(s.Scale, farthest)})
		}
		inputs = append(inputs, s)
	}
	return inputs
}

func actionsOf(spec *model.Spec, visits []rollout.Visit, longestDelay int) (actions []Subject) {
	for i, name := range model.ElementNames(spec.Actions) {
		s, choice := Subject{Name: name, Scale: 1}, spec.Choices.At(i)
		if centre, spread, varies := centreOf(finiteOf(visits, func(v rollout.Visit) float64 { return v.Action[i] })); varies {
			s.Scale = spread / math.Hypot(centre, spread)
		}
		if !choice.Discrete() {
			s.Margins = []*Margin{
				{Kind: GainLow, Nominal: 1, element: i, ladder: smoothLadder(1, 1)},
				{Kind: GainHigh, Nominal: 1, element: i, ladder: smoothLadder(1, mostGain)},
			}
		}
		if !choice.Held {
			s.Margins = append(s.Margins, &Margin{Kind: Delay, element: i, ladder: wholeLadder(float64(longestDelay))})
		}
		actions = append(actions, s)
	}
	return actions
}

// paramsOf covers the noises that can be pinned. One that draws whole numbers may name an option, so it keeps to those that it draws.
func paramsOf(spec *model.Spec, pins []model.Pin, stream philox.Stream) (params []Subject, err error) {
	if len(pins) == 0 {
		return nil, nil
	}
	starts, err := drawStarts(spec, stream)
	for _, pin := range pins {
		for i, name := range model.ElementNames([]model.Variable{pin.Variable}) {
			values := finiteOf(starts, func(x []float64) float64 { return x[spec.StateSize+pin.First+i] })
			if len(values) == 0 {
				continue
			}
			centre, scale, varies := centreOf(values)
			if pin.Param && varies { // a fit's doubt is no measure of how far it may go
				scale = max(scale, math.Abs(centre))
			}
			below := smoothLadder(scale, farthest*max(math.Abs(centre)/scale, 1))
			above := below
			if varies && allWhole(values) {
				centre = math.Round(centre)
				below, above = wholeLadder(centre-slices.Min(values)), wholeLadder(slices.Max(values)-centre)
			}
			params = append(params, Subject{name, scale, []*Margin{
				{Kind: Low, Nominal: centre, element: pin.First + i, ladder: below},
				{Kind: High, Nominal: centre, element: pin.First + i, ladder: above},
			}})
		}
	}
	return params, err
}

func drawStarts(spec *model.Spec, stream philox.Stream) (starts [][]float64, err error) {
	const count = 4096
	program, err := lower.Func(spec.Init.Func)
	if err != nil {
		return nil, err
	}
	evaluator, uniforms, normals := lane.NewEvaluator(program), make([]float64, spec.Init.Uniforms), make([]float64, spec.Init.Normals)
	for i := range uint32(count) {
		stream.Fill(uniforms, philox.StartUniform, i, 0)
		stream.Fill(normals, philox.StartNormal, i, 0)
		starts = append(starts, make([]float64, spec.FullSize))
		evaluator.Eval(starts[i], uniforms, normals)
	}
	return starts, nil
}
