package model

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

// checkDelay returns an action's delay, and the range of each of its elements.
func (d *Draft) checkDelay(e *Entry, horizon int) (steps graph.Expr, delays []Delay, err error) {
	at := e.place("delay")
	if !given(e.Delay) {
		return graph.Zeros(e.Size), make([]Delay, e.Size), nil
	}
	if steps, err = d.check(at, e.Delay, e.Size, RoleEpisodeNoise); err != nil {
		return steps, nil, err
	}
	for _, input := range graph.Inputs(steps) {
		if read := d.leaves[input]; read.added {
			return steps, nil, at.errorf("it reads the free param %s, and a fit cannot estimate whole steps; fit each delay in turn, and compare the errors", strings.Trim(read.Name, "()"))
		}
	}
	drawn, err := d.ofDraws(at, steps)
	if err != nil {
		return steps, nil, err
	}
	if value, found := fractionOf(drawn); found {
		return steps, nil, at.errorf("it counts whole steps, and can be %.6g; round it, or draw it as choice(4), which is 0 to 3", value)
	}
	for _, within := range drawnSpans(drawn) {
		least, most := math.Round(within.low), math.Round(within.high)
		switch {
		case least == most && least < 0:
			return steps, nil, at.errorf("%v is out of range: an action cannot arrive before it is decided", least)
		case math.IsInf(most, 1):
			return steps, nil, at.errorf("its greatest value is not known, and the policy must keep that many actions; bound it, as in clip(lag, 0, 10)")
		case least < 0:
			return steps, nil, at.errorf("it may be negative, and an action cannot arrive before it is decided; bound it, as in max(lag, 0)")
		case most >= MaxStates:
			return steps, nil, at.errorf("%.12g is out of range: the limit is %d steps. Take longer steps", most, MaxStates-1)
		case least >= float64(horizon):
			return steps, nil, at.errorf("no action would arrive within the horizon of %d steps; a delay counts steps, not time", horizon)
		}
		delays = append(delays, Delay{Least: int(least), Most: int(most)})
	}
	return steps, delays, nil
}

// ofDraws is a value of the per-episode noise, as a program of (uniforms, normals).
func (d *Draft) ofDraws(at Place, value graph.Expr) (*lane.Program, error) {
	noises := d.withRole(RoleEpisodeNoise)
	draw, err := d.sampler(drawsOf(noises), noises)
	if err != nil {
		return nil, err
	}
	f, err := graph.Sketch(func(args ...graph.Expr) graph.Expr {
		b := graph.Binding{}
		if len(noises) > 0 {
			spread(b, noises, draw.Call(args...))
		}
		return b.Rebuild(value)
	}, draw.Uniforms, draw.Normals)
	var p *lane.Program
	if err == nil {
		p, err = lower.FuncWithin(f, maxLowered)
	}
	if err != nil {
		return nil, at.errorf("%w", err)
	}
	return p, nil
}

// fractionOf tries some episodes for a value that is not whole. The plant rounds any that is too rare to be met here.
func fractionOf(p *lane.Program) (value float64, found bool) {
	const tries = 256
	evaluator, random := lane.NewEvaluator(p), rand.New(rand.NewPCG(0, 0))
	uniforms, normals, values := make([]float64, p.Ports[0]), make([]float64, p.Ports[1]), make([]float64, len(p.Outputs))
	for range tries {
		for i := range uniforms {
			uniforms[i] = random.Float64()
		}
		for i := range normals {
			normals[i] = random.NormFloat64()
		}
		evaluator.Eval(values, uniforms, normals)
		if i := slices.IndexFunc(values, func(x float64) bool { return !(math.Abs(x-math.Round(x)) <= 1e-9) }); i >= 0 {
			return values[i], true
		}
	}
	return 0, false
}

// drawnSpans is spans for a program of (uniforms, normals). It also follows round, whose parts alone would span too much.
func drawnSpans(p *lane.Program) []span {
	rounded := roundings(p)
	return spansBy(p, func(i int, all []span) span {
		in := &p.Code[i]
		switch x, rounds := rounded[i]; {
		case rounds:
			return span{math.RoundToEven(all[x].low), math.RoundToEven(all[x].high)}
		case in.Op == lane.Input && in.Port == 0:
			return span{lowestDraw, highestDraw}
		case in.Op == lane.Select && p.Code[in.Args[2]].Op == lane.Const && math.IsNaN(p.Code[in.Args[2]].Value): // as for an index that is NaN
			return all[in.Args[1]]
		default:
			return spanOf(in, all, span{0, 1})
		}
	})
}

// roundings finds the values that round another, by building each candidate again: a builder gives equal values one Ref.
func roundings(p *lane.Program) map[int]lane.Ref {
	f, _ := graph.Sketch(func(x ...graph.Expr) graph.Expr { return x[0].Round() }, 1) // neither can fail on a scalar
	round, _ := lower.Func(f)
	b, operands, found := lane.NewBuilder(p.Ports...), map[lane.Ref]lane.Ref{}, map[int]lane.Ref{}
	values := b.Inline(p, b.Input)
	for _, in := range p.Code {
		if in.Op == lane.Floor {
			operands[b.Inline(round, func(_, _ int) lane.Ref { return values[in.Args[0]] })[round.Outputs[0]]] = in.Args[0]
		}
	}
	for i, value := range values {
		if x, is := operands[value]; is && int(x) < i {
			found[i] = x
		}
	}
	return found
}
