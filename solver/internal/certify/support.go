package certify

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// support is what a problem's graph shows of a value, under any policy.
type support struct {
	low, high float64
	ends      bool    // it is always low or high
	timed     bool    // it depends on the step's number at most
	jump      float64 // the most that one condition, by holding or not, is known to change it
}

var (
	anything = support{low: math.Inf(-1), high: math.Inf(1)}
	truth    = support{high: 1, ends: true}
)

func exactly(x float64) support { return support{low: x, high: x, ends: true, timed: true} }

// among is the support of a value that lies among these, or with ends is one of them.
func among(ends bool, values ...float64) support {
	s := support{low: slices.Min(values), high: slices.Max(values)}
	if math.IsNaN(s.low) {
		return anything
	}
	s.ends = ends && !math.IsInf(s.high-s.low, 0) && !slices.ContainsFunc(values, func(x float64) bool { return x != s.low && x != s.high })
	return s
}

func (s support) or(t support) support { return among(s.ends && t.ends, s.low, s.high, t.low, t.high) }

func (s support) isChance() bool { return s.ends && s.low == 0 && s.high == 1 }

// size is the greatest magnitude, and 0 if none is known.
func (s support) size() float64 {
	if size := max(-s.low, s.high); size < math.Inf(1) {
		return size
	}
	return 0
}

// corners is the support of an op that is monotone in each operand.
func corners(op lane.Op, a, b support) support {
	var values []float64
	for _, x := range []float64{a.low, a.high} {
		for _, y := range []float64{b.low, b.high} {
			if op == lane.Mul && (x == 0 || y == 0) {
				values = append(values, 0)
			} else {
				values = append(values, op.Eval(x, y, 0))
			}
		}
	}
	return among(a.ends && b.ends, values...)
}

func supportOf(in *lane.Instr, a, b, c support) support {
	s := anything
	switch none := exactly(0); in.Op {
	case lane.Less, lane.LessEq, lane.Equal:
		s = truth
	case lane.Select:
		if s = b.or(c); !a.timed {
			s.jump = max(b.size(), c.size())
		}
		s.jump = max(s.jump, b.jump, c.jump)
	case lane.Add, lane.Sub, lane.Min, lane.Max:
		s = corners(in.Op, a, b)
		s.jump = max(a.jump, b.jump)
	case lane.Mul:
		if s = corners(in.Op, a, b); in.Args[0] == in.Args[1] {
			s.low = max(s.low, 0)
		}
		s.jump = max(a.jump*b.size(), b.jump*a.size())
	case lane.Div:
		if b.low > 0 || b.high < 0 {
			s = corners(in.Op, a, b)
			s.jump = a.jump / min(math.Abs(b.low), math.Abs(b.high))
		}
	case lane.Abs:
		if s = corners(in.Op, a, none); a.low < 0 && a.high > 0 && !a.ends {
			s.low = 0
		}
		s.jump = a.jump
	case lane.Neg:
		s = corners(in.Op, a, none)
		s.jump = a.jump
	case lane.Sqrt, lane.Exp, lane.Log, lane.Tanh, lane.Floor:
		s = corners(in.Op, a, none)
	case lane.Sin, lane.Cos:
		s = among(false, -1, 1)
	case lane.Lookup:
		s = among(true, in.Table.Values...)
	default:
	}
	return s
}

// supportsOf follows a program from the supports of its inputs.
func supportsOf(p *lane.Program, input func(port, index int) support) []support {
	values := make([]support, len(p.Code))
	for i := range p.Code {
		in, s := &p.Code[i], &values[i]
		switch in.Op {
		case lane.Const:
			*s = exactly(in.Value)
		case lane.Input:
			*s = input(int(in.Port), int(in.Index))
		default:
			if in.Op == lane.Select && math.IsNaN(values[in.Args[2]].low) { // an episode that takes the NaN has diverged
				*s = values[in.Args[1]]
				continue
			}
			*s = supportOf(in, values[in.Args[0]], values[in.Args[1]], values[in.Args[2]])
			s.timed = !slices.ContainsFunc(in.Operands(), func(arg lane.Ref) bool { return !values[arg].timed })
		}
		if width := s.high - s.low; s.ends && !s.timed || s.jump > width {
			s.jump = width
		}
	}
	outputs := make([]support, len(p.Outputs))
	for i, out := range p.Outputs {
		outputs[i] = values[out]
	}
	return outputs
}

// drawn is the support of each number that a sampler gives. Its last two ports are uniforms and normals.
func drawn(sampler model.Sampler) []support {
	p, err := lower.Func(sampler.Func)
	if err != nil { // a problem that was built has been lowered before
		return slices.Repeat([]support{anything}, sampler.Size())
	}
	return supportsOf(p, func(port, _ int) support {
		if port == len(p.Ports)-2 {
			return among(false, 0, 1)
		}
		return anything
	})
}

// stepSupports is the support of each signal at one step.
func stepSupports(spec *model.Spec) []support {
	states, noises := drawn(spec.Init), drawn(spec.Noise)
	input := func(port, index int) support {
		switch port {
		case 0:
			return support{low: states[index].low, high: states[index].high, ends: states[index].ends}
		case 1:
			return among(false, spec.Min[index], spec.Max[index])
		case 2:
			return noises[index]
		default:
			return support{high: float64(spec.Horizon), timed: true}
		}
	}
	// A flag or a clipped state settles at once. What still spreads after a few steps has no known limit.
	for round, settled := 0, false; !settled; round++ {
		settled = true
		for i, next := range supportsOf(spec.Laws, input) {
			if spec.HasRate[i] {
				next = anything
			}
			if next = next.or(states[i]); next != states[i].or(states[i]) {
				if states[i], settled = next, false; round >= 4 {
					states[i] = anything
				}
			}
		}
	}
	return supportsOf(spec.Scores, input)
}

// supports is the support of each signal's value for an episode.
func supports(spec *model.Spec) []support {
	all, steps := stepSupports(spec), float64(spec.Horizon)
	for i, signal := range spec.Signals {
		switch s := &all[i]; {
		case signal.Over == model.Ever:
			*s = truth
		case spec.Horizon == 1:
		case signal.Over == model.Average:
			s.ends, s.jump = false, s.jump/steps
		case signal.Over == model.Sum:
			weight := steps
			if spec.Discount < 1 {
				weight = (1 - math.Pow(spec.Discount, steps)) / (1 - spec.Discount)
			}
			s.ends, s.low, s.high = false, s.low*weight, s.high*weight
		}
	}
	return all
}

// Chances marks each of spec.Signals that is the plain mean of values that are 0 or 1. It walks the problem's
// programs, so keep the answer.
func Chances(spec *model.Spec) []bool {
	var chances []bool
	for i, s := range supports(spec) {
		chances = append(chances, s.isChance() && spec.Signals[i].Worst == 0)
	}
	return chances
}
