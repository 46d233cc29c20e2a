package export

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// trial is a law, and inputs for it that float32 holds exactly.
type trial struct {
	name   string
	law    *feedback.Law
	inputs [][]float64
}

const states = 10_000

// hostile would end a comment or a string, continue a line, or change a file's encoding.
const hostile = "coding: utf-16 */ \"\"\" ''' \n#error text\r\nimport missing\x00 \xff é \u2028 %s {{.}} ??/\n\\"

// physical draws inputs of unlike units: a temperature, a pressure, and then plain numbers.
// One row in eight lies far out.
func physical(random *rand.Rand, rows, width int) [][]float64 {
	inputs := make([][]float64, rows)
	for i := range inputs {
		for j := range width {
			value := random.NormFloat64() * float64(1+9*(i%8/7))
			if j < 2 {
				value = []float64{300, 101325}[j] * (1 + value/300)
			}
			inputs[i] = append(inputs[i], float64(float32(value)))
		}
	}
	return inputs
}

// ofKind has four actions, with every mix of bounds, whose large terms cancel on typical inputs.
func ofKind(t *testing.T, kind string, width, rows int) trial {
	t.Helper()
	random := rand.New(rand.NewPCG(uint64(width), uint64(len(kind))))
	b := envs.New(kind, 0.9)
	x, hidden, u := b.State("x", make([]float64, width)), b.State("hidden", 0), b.Action("u", 4)
	x.Next(x.Add(u.Sum()))
	hidden.Next(hidden)
	b.Minimize(envs.Sum(x.Square().Sum()))
	b.Observe("seen", x)
	if kind != "list" {
		b.Features(kind)
	} else {
		b.FeatureList(func(o envs.Expr) []envs.Expr {
			v := o.At(2)
			return []envs.Expr{o.At(0), envs.Value(1), v.Tan().Clip(-2, 3), v.Mod(0.3), v.Greater(0).Select(v.Log(), v.Sign()), o.At(1).Cos()}
		})
	}
	problem, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	basis, err := features.New(model.Of(problem), "")
	if err != nil {
		t.Fatal(err)
	}
	inputs, weights := physical(random, rows, width), make([]float64, 4*basis.Size)
	for i := range weights {
		weights[i] = random.NormFloat64() / math.Sqrt(float64(basis.Size))
	}
	l, err := basis.Law(basis.Place(inputs[:100]), weights)
	if err != nil {
		t.Fatal(err)
	}
	typical := make([]float64, basis.Size)
	lane.NewEvaluator(l.Features).Eval(typical, inputs[0])
	for _, row := range l.Rows() {
		row[1] /= 300
		row[0] = -floats.Dot(row[1:], typical[1:]) / typical[0]
	}
	l.Min[0], l.Max[0], l.Max[1], l.Min[2] = quantile(l, inputs, 0, 10), quantile(l, inputs, 0, 70), quantile(l, inputs, 1, 80), quantile(l, inputs, 2, 20)
	return trial{fmt.Sprint(kind, basis.Size), l, inputs}
}

// quantile makes a bound that an action meets on some inputs, and not on others.
func quantile(l *feedback.Law, inputs [][]float64, action, percent int) float64 {
	var values []float64
	for _, input := range inputs[:100] {
		values = append(values, l.Act(input)[action])
	}
	slices.Sort(values)
	return values[percent]
}

// ofCode has hostile names, and one action: the last value of the code, which follows three inputs.
func ofCode(name string, inputs [][]float64, code ...lane.Instr) trial {
	code = append([]lane.Instr{{Op: lane.Input}, {Op: lane.Input, Index: 1}, {Op: lane.Input, Index: 2}}, code...)
	b := &lane.Program{Ports: []int{3}, Code: code, Outputs: []lane.Ref{lane.Ref(len(code) - 1)}}
	return trial{name, &feedback.Law{
		Problem: hostile, Inputs: []string{hostile, "int", "*/"}, Actions: []string{hostile}, FeatureNames: []string{hostile},
		Features: b, Weights: []float64{1}, Min: []float64{math.Inf(-1)}, Max: []float64{math.Inf(1)},
	}, inputs}
}

// specials are what these inputs stand for, since a controller would not compute on the values themselves.
var specials = [][2]float64{{101, math.Inf(1)}, {102, math.Inf(-1)}, {103, math.NaN()}}

// unmasked lets specials into the code, and out of it: a NaN as it is, and an infinity at a bound.
func unmasked(tr trial) trial {
	l, p := tr.law, &lane.Program{Ports: []int{3}}
	add := func(in lane.Instr) lane.Ref {
		p.Code = append(p.Code, in)
		return lane.Ref(len(p.Code) - 1)
	}
	moved := make([]lane.Ref, len(l.Features.Code))
	for i, in := range l.Features.Code {
		moved[i] = add(in.Renamed(func(arg lane.Ref) lane.Ref { return moved[arg] }))
		for j := 0; in.Op == lane.Input && j < len(specials); j++ {
			is := add(lane.Instr{Op: lane.Equal, Args: [3]lane.Ref{moved[i], add(lane.Instr{Op: lane.Const, Value: specials[j][0]})}})
			// In this order, onnxruntime keeps the sign of a zero.
			isNot := add(lane.Instr{Op: lane.Equal, Args: [3]lane.Ref{is, add(lane.Instr{Op: lane.Const})}})
			moved[i] = add(lane.Instr{Op: lane.Select, Args: [3]lane.Ref{isNot, moved[i], add(lane.Instr{Op: lane.Const, Value: specials[j][1]})}})
		}
	}
	p.Outputs = moved[len(moved)-1:]
	l.Features, l.NoSafeAction, l.Min[0], l.Max[0] = p.FirstOutputs(1), true, max(l.Min[0], -0x1p127), min(l.Max[0], 0x1p127)
	return tr
}

// awkward is every triple of the values at which ops tend to differ between languages.
func awkward() (inputs [][]float64) {
	values := []float64{0, math.Copysign(0, -1), 1, -1, 0.5, -2.5, 3, -3, 20.25, 0x1p-40, -0x1p24, specials[0][0], specials[1][0], specials[2][0]}
	for _, a := range values {
		for _, b := range values {
			for _, c := range values {
				inputs = append(inputs, []float64{a, b, c})
			}
		}
	}
	return inputs
}

func trials(t *testing.T) []trial {
	t.Helper()
	all := []trial{ofKind(t, "quadratic", 43, states), ofKind(t, "rbf", 12, states)}
	for _, kind := range []string{"linear", "affine", "quadratic", "rbf", "list"} {
		all = append(all, ofKind(t, kind, 3, states))
	}
	edges := awkward()
	for op := lane.Neg; op < lane.NumOps; op++ {
		all = append(all, unmasked(ofCode(op.String(), edges, lane.Instr{Op: op, Args: [3]lane.Ref{0, 1, 2}})))
	}
	constant := func(value float64) lane.Instr { return lane.Instr{Op: lane.Const, Value: value} }
	clipped := ofCode("clipped", edges, lane.Instr{Op: lane.Neg})
	clipped.law.Min[0], clipped.law.Max[0] = -0.1, 2
	// In float32, this atan2 would be wrong from its second digit.
	fine := ofCode("fine_atan2", physical(rand.New(rand.NewPCG(1, 2)), 100, 3), lane.Instr{Op: lane.Atan2, Args: [3]lane.Ref{1, 0}},
		constant(math.Atan2(101325, 300)), lane.Instr{Op: lane.Sub, Args: [3]lane.Ref{3, 4}})
	fine.law.Weights[0] = 1e5
	return slices.Concat(all, []trial{
		unmasked(clipped), fine,
		ofCode("constant", edges, constant(1), constant(0), lane.Instr{Op: lane.Div, Args: [3]lane.Ref{3, 4}}, lane.Instr{Op: lane.Tanh, Args: [3]lane.Ref{5}}),
		ofCode("negative", edges, constant(-2), lane.Instr{Op: lane.Neg, Args: [3]lane.Ref{3}}, lane.Instr{Op: lane.Sub, Args: [3]lane.Ref{4, 3}}),
		unmasked(ofCode("special", edges, constant(math.NaN()), constant(math.Inf(-1)), lane.Instr{Op: lane.Select, Args: [3]lane.Ref{0, 3, 4}})),
		unmasked(ofCode("self", edges, lane.Instr{Op: lane.Equal}, lane.Instr{Op: lane.Min, Args: [3]lane.Ref{3, 3}})),
	})
}
