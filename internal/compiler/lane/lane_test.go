package lane

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const width = 3

// randomProgram is not simplified. Its constants are those that the simplifier's rules look for.
func randomProgram(random *rand.Rand, length int) *Program {
	constants := []float64{0, 1, -1, 2, 0.5, 3, -2, 0.25, 0.1, 5, math.Inf(1), math.Inf(-1)}
	p := &Program{Ports: []int{width}}
	for i := range length {
		in := Instr{Op: Op(random.IntN(int(NumOps)))}
		switch {
		case i < width || in.Op == Input:
			in = Instr{Op: Input, Index: int32(i % width)}
		case in.Op == Const || random.IntN(4) == 0:
			in = Instr{Op: Const, Value: constants[random.IntN(len(constants))]}
		}
		for j := range in.Operands() {
			in.Args[j] = Ref(random.IntN(i))
		}
		p.Code, p.Outputs = append(p.Code, in), append(p.Outputs, Ref(i))
	}
	return p
}

func simplified(p *Program) *Program {
	b, refs := NewBuilder(p.Ports...), make([]Ref, len(p.Code))
	for i, in := range p.Code {
		switch in.Op {
		case Const:
			refs[i] = b.Const(in.Value)
		case Input:
			refs[i] = b.Input(int(in.Port), int(in.Index))
		default:
			refs[i] = b.Apply(in.Op, []Ref{refs[in.Args[0]], refs[in.Args[1]], refs[in.Args[2]]}[:in.Op.Arity()]...)
		}
	}
	return b.Finish(refs...)
}

func eval(p *Program, ports ...[]float64) []float64 {
	values := make([]float64, len(p.Outputs))
	NewEvaluator(p).Eval(values, ports...)
	return values
}

// mayDepart holds where the simplifier says that it leaves IEEE arithmetic: at 0*x, and where
// the sign of a zero counts. A power of 0.5 is a square root, which differs at -Inf.
func mayDepart(op Op, a, b float64) bool {
	switch op {
	case Mul:
		return (a == 0 || b == 0) && math.IsNaN(a*b)
	case Div:
		return b == 0
	case Atan2:
		return a == 0
	case Pow:
		return a == 0 || math.IsInf(a, -1)
	default:
		return false
	}
}

// Each simplified value is its op on the simplified operands, so no rounding builds up in the comparison.
func TestSimplifierKeepsValues(t *testing.T) {
	random, removed := rand.New(rand.NewPCG(1, 1)), 0
	for range 5000 {
		p := randomProgram(random, 25)
		simple := simplified(p)
		if err := simple.Verify(); err != nil {
			t.Fatal(err)
		}
		removed += len(p.Code) - len(simple.Code)
		got := eval(simple, []float64{random.NormFloat64(), 3 * random.Float64(), []float64{-4, 0, math.NaN()}[random.IntN(3)]})
		for i, in := range p.Code {
			a, b, c := got[in.Args[0]], got[in.Args[1]], got[in.Args[2]]
			if in.Op.Arity() == 0 || mayDepart(in.Op, a, b) {
				continue
			}
			want := in.Op.Eval(a, b, c)
			rounded := in.Op == Pow && math.Abs(got[i]-want) <= 1e-13*math.Abs(want)
			if got[i] != want && !rounded && (!math.IsNaN(got[i]) || !math.IsNaN(want)) {
				t.Fatalf("%v(%v, %v, %v) became %v, want %v", in.Op, a, b, c, got[i], want)
			}
		}
	}
	if removed < 5000 {
		t.Errorf("only %d instructions were simplified away", removed)
	}
}

func TestBuilderSharesAndDropsCode(t *testing.T) {
	b := NewBuilder(2, 1)
	x, y := b.Input(0, 0), b.Input(1, 0)
	if b.Apply(Add, x, y) != b.Apply(Add, y, x) || b.Apply(Sub, x, y) == b.Apply(Sub, y, x) {
		t.Error("operands swap for sums, and only for them")
	}
	if nan := b.Const(math.NaN()); nan != b.Const(math.NaN()) || b.Const(0) == b.Const(math.Copysign(0, -1)) {
		t.Error("constants are not told apart by their bits")
	}
	p := b.Finish(b.Apply(Div, y, b.Const(3)), b.Apply(Div, y, b.Const(4)))
	want := []Instr{{Op: Input, Port: 1}, {Op: Const, Value: 3}, {Op: Div, Args: [3]Ref{0, 1}}, {Op: Const, Value: 0.25}, {Op: Mul, Args: [3]Ref{0, 3}}}
	if !slices.Equal(p.Code, want) {
		t.Errorf("got %v, want %v", p.Code, want)
	}
	if !slices.Equal(p.Reads(1), []bool{true, false, true, false, true}) || slices.Contains(p.Reads(0), true) {
		t.Errorf("the ports are read by %v and %v", p.Reads(0), p.Reads(1))
	}
}

func TestOpsOnNaN(t *testing.T) {
	nan := math.NaN()
	got := fmt.Sprint(Min.Eval(nan, 1, 0), Min.Eval(1, nan, 0), Max.Eval(1, nan, 0), Less.Eval(nan, 1, 0), LessEq.Eval(1, nan, 0),
		Equal.Eval(nan, nan, 0), Select.Eval(1, 2, nan), Select.Eval(0, nan, 3), Select.Eval(nan, 4, 5))
	if want := "NaN NaN NaN 0 0 0 2 3 4"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestVerifyNamesTheFault(t *testing.T) {
	for want, p := range map[string]Program{
		"negative width":         {Ports: []int{-1}},
		"unknown op":             {Code: []Instr{{Op: NumOps}}},
		"element 2 of port 0":    {Ports: []int{2}, Code: []Instr{{Op: Input, Index: 2}}},
		"element -1 of port 0":   {Ports: []int{2}, Code: []Instr{{Op: Input, Index: -1}}},
		"element 0 of port 1":    {Ports: []int{2}, Code: []Instr{{Op: Input, Port: 1}}},
		"value 1, which is not":  {Code: []Instr{{}, {Op: Add, Args: [3]Ref{0, 1}}}},
		"value -1, which is not": {Code: []Instr{{}, {Op: Neg, Args: [3]Ref{-1}}}},
		"output 1 is value 1":    {Code: []Instr{{}}, Outputs: []Ref{0, 1}},
	} {
		if err := p.Verify(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPrint(t *testing.T) {
	d := Dialect{
		Assign: "%s = %s; ",
		Ops:    [NumOps]string{Sub: "%s - %s", Max: "%[1]s > %[2]s ? %[1]s : %[2]s"},
		Const:  func(value float64) string { return fmt.Sprintf("(%v)", value) },
		Input:  func(port, index int) string { return fmt.Sprintf("in%d[%d]", port, index) },
	}
	b := NewBuilder(1, 3)
	x, c := b.Input(1, 2), b.Const(-2)
	statements, outputs := d.Print(b.Finish(b.Apply(Max, b.Apply(Sub, x, c), x), c, x), "t")
	if got, want := fmt.Sprint(statements, outputs), "t2 = in1[2] - (-2); t3 = t2 > in1[2] ? t2 : in1[2]; [t3 (-2) in1[2]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestJSONKeepsEveryBit(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	code := randomProgram(random, 2000).Code
	for _, value := range []float64{math.NaN(), math.Copysign(0, -1), 5e-324, -math.MaxFloat64, random.NormFloat64()} {
		code = append(code, Instr{Op: Const, Value: value})
	}
	data, err := json.Marshal(code)
	var back []Instr
	if err != nil || json.Unmarshal(data, &back) != nil {
		t.Fatalf("no round trip: %v", err)
	}
	same := func(a, b Instr) bool {
		return math.Float64bits(a.Value) == math.Float64bits(b.Value) && a.Op == b.Op && a.Args == b.Args && a.Index == b.Index
	}
	if !slices.EqualFunc(code, back, same) {
		t.Error("the code came back changed")
	}
}

// Stored policies hold these names, so none may change.
func TestOpNamesAreFrozen(t *testing.T) {
	var names []string
	for op := range NumOps {
		names = append(names, op.String())
	}
	for _, name := range strings.Fields("const input neg abs sqrt exp log sin cos tanh floor add sub mul div pow atan2 min max less less_eq equal select") {
		if !slices.Contains(names, name) {
			t.Errorf("no op is named %s", name)
		}
	}
}

func TestJSONRefusesWhatIsNoInstruction(t *testing.T) {
	for _, text := range []string{`null`, `3`, `""`, `"neg"`, `"add 1"`, `"add 1 2 3"`, `"tan 1"`, `"invalid 1"`, `"const one"`, `"const 1 2"`, `"const 1e999"`, `"neg 1.5"`, `"neg 4294967296"`} {
		var code []Instr
		if err := json.Unmarshal([]byte("["+text+"]"), &code); err == nil || !strings.Contains(err.Error(), "not an instruction") {
			t.Errorf("%s: got %v, %v", text, code, err)
		}
	}
}
