// Package lane is the program that one lane of a batch runs.
package lane

import "math"

// Op is a scalar operation.
type Op uint8

// The ops. Comparisons give 0 or 1, and 0 on NaN. Min and Max give NaN if either operand is NaN.
// Select(c, x, y) is x where c is not 0 (so also where c is NaN), whatever y holds.
const (
	Const Op = iota
	Input
	Neg
	Abs
	Sqrt
	Exp
	Log
	Sin
	Cos
	Tanh
	Floor
	Add
	Sub
	Mul
	Div
	Pow
	Atan2
	Min
	Max
	Less
	LessEq
	Equal
	Select
	// NumOps is one past the last op on numbers alone.
	NumOps

	// Lookup reads Instr.Table at its operand.
	Lookup
	// Forward runs a network, and Backward takes its outputs' adjoints back to its inputs, adding to
	// the gradient of its weights. Both use Instr.Call, and neither is dead code unless the network is fixed.
	Forward
	Backward
	// Repeat and Unwind are a loop and its way back. Both use Instr.Loop.
	Repeat
	Unwind
	// Element is result number Instr.Index of any of those four.
	Element

	// Slope and OneWay give their first operand, and only mark the way back. No backend meets them.
	Slope
	OneWay
	endOps
)

var ops = [endOps]struct {
	name  string // also the op's name in stored policies
	arity int
	eval  func(a, b, c float64) float64
}{
	Const:  {"const", 0, nil},
	Input:  {"input", 0, nil},
	Neg:    {"neg", 1, func(a, _, _ float64) float64 { return -a }},
	Abs:    {"abs", 1, unary(math.Abs)},
	Sqrt:   {"sqrt", 1, unary(math.Sqrt)},
	Exp:    {"exp", 1, unary(math.Exp)},
	Log:    {"log", 1, unary(math.Log)},
	Sin:    {"sin", 1, unary(math.Sin)},
	Cos:    {"cos", 1, unary(math.Cos)},
	Tanh:   {"tanh", 1, unary(math.Tanh)},
	Floor:  {"floor", 1, unary(math.Floor)},
	Add:    {"add", 2, func(a, b, _ float64) float64 { return a + b }},
	Sub:    {"sub", 2, func(a, b, _ float64) float64 { return a - b }},
	Mul:    {"mul", 2, func(a, b, _ float64) float64 { return a * b }},
	Div:    {"div", 2, func(a, b, _ float64) float64 { return a / b }},
	Pow:    {"pow", 2, func(a, b, _ float64) float64 { return math.Pow(a, b) }},
	Atan2:  {"atan2", 2, func(a, b, _ float64) float64 { return atan2(a, b) }},
	Min:    {"min", 2, func(a, b, _ float64) float64 { return min(a, b) }},
	Max:    {"max", 2, func(a, b, _ float64) float64 { return max(a, b) }},
	Less:   {"less", 2, func(a, b, _ float64) float64 { return truth(a < b) }},
	LessEq: {"less_eq", 2, func(a, b, _ float64) float64 { return truth(a <= b) }},
	Equal:  {"equal", 2, func(a, b, _ float64) float64 { return truth(a == b) }},
	Select: {"select", 3, choose},

	Lookup:   {"lookup", 1, nil},
	Forward:  {"forward", 0, nil},
	Backward: {"backward", 0, nil},
	Repeat:   {"repeat", 0, nil},
	Unwind:   {"unwind", 0, nil},
	Element:  {"element", 1, nil},
	Slope:    {"slope", 2, first},
	OneWay:   {"one_way", 2, first},
}

func first(a, _, _ float64) float64 { return a }

// Marks reports whether the op only marks the way back.
func (op Op) Marks() bool { return op == Slope || op == OneWay }

func (op Op) known() bool { return op != NumOps && op < endOps }

func unary(f func(float64) float64) func(a, b, c float64) float64 {
	return func(a, _, _ float64) float64 { return f(a) }
}

// atan2 mends math.Atan2, which gives +π for a negative y where y/x underflows.
func atan2(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) }

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func choose(condition, then, otherwise float64) float64 {
	if condition != 0 {
		return then
	}
	return otherwise
}

func (op Op) String() string {
	if !op.known() {
		return "invalid"
	}
	return ops[op].name
}

// Arity is the number of Instr.Args that the op reads.
func (op Op) Arity() int { return ops[op].arity }

// Eval defines the ops that need nothing but their operands. Operands past the arity are ignored.
func (op Op) Eval(a, b, c float64) float64 { return ops[op].eval(a, b, c) }
