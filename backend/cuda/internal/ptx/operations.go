//go:build gpu

package main

import (
	"fmt"
	"slices"
)

// row defines instructions by a formula in C, of the operands a, b, c and d.
//
// Its signature has a letter for the result and then each operand: T is the instruction's type, of N bits,
// U is unsigned and as wide, W is twice as wide, I is u32 and P is a predicate. The formula may use T, U, W, N and FTZ.
// Rounding, .ftz and .sat of floats are no part of a name: see operationOf.
type row struct{ names, types, signature, formula string }

const (
	signed   = "s16 s32 s64 "
	unsigned = "u16 u32 u64 "
	integers = signed + unsigned
	bits     = "b16 b32 b64 "
	floats   = "f32 f64 "
	carrying = "s32 u32 s64 u64"
)

var rows = slices.Concat(moves, integerArithmetic, bitArithmetic, floatArithmetic, comparisons())

var moves = []row{
	{"mov", "pred", "PP", "a"},
	{"mov", integers + bits + floats, "UU", "a"},
	{"selp", integers + bits + floats, "UUUP", "c ? a : b"},
	{"cvta.global cvta.local cvta.const cvta.param cvta.to.global cvta.to.local cvta.to.const cvta.to.param", "u64", "TT", "a"},
	{"cvta.shared", "u64", "TI", "window + a"},
	{"cvta.to.shared", "u64", "TT", "a - window"},
}

var integerArithmetic = []row{
	{"add", integers, "TTT", "a + b"},
	{"sub", integers, "TTT", "a - b"},
	{"add.sat", "s32", "TTT", "clamp((W)a + b, -0x80000000ll, 0x7fffffff)"},
	{"sub.sat", "s32", "TTT", "clamp((W)a - b, -0x80000000ll, 0x7fffffff)"},
	{"mul.lo", integers, "TTT", "a * b"},
	{"mul.hi", integers, "TTT", "(W)a * b >> N"},
	{"mul.wide", "s16 u16 s32 u32", "WTT", "(W)a * b"},
	{"mad.lo", integers, "TTTT", "a * b + c"},
	{"mad.hi", integers, "TTTT", "((W)a * b >> N) + c"},
	{"mad.wide", "s16 u16 s32 u32", "WTTW", "(W)a * b + c"},
	// A card does not trap on a division by zero, or on one that overflows.
	{"div", integers, "TTT", "b ? (W)a / b : -1"},
	{"rem", integers, "TTT", "b ? (W)a % b : -1"},
	{"neg", signed, "TT", "-a"},
	{"abs", signed, "TT", "a < 0 ? -a : a"},
	{"min", integers, "TTT", "a < b ? a : b"},
	{"max", integers, "TTT", "a > b ? a : b"},

	{"add.cc", carrying, "UUU", "carry_out((u128)a + b, N, carry)"},
	{"addc", carrying, "UUU", "a + b + *carry"},
	{"addc.cc", carrying, "UUU", "carry_out((u128)a + b + *carry, N, carry)"},
	{"sub.cc", carrying, "UUU", "carry_out((u128)a - b, N, carry)"},
	{"subc", carrying, "UUU", "a - b - *carry"},
	{"subc.cc", carrying, "UUU", "carry_out((u128)a - b - *carry, N, carry)"},
	{"mad.lo.cc", carrying, "UTTU", "carry_out((u128)(U)(a * b) + c, N, carry)"},
	{"mad.hi.cc", carrying, "UTTU", "carry_out((u128)(U)((W)a * b >> N) + c, N, carry)"},
	{"madc.lo", carrying, "UTTU", "a * b + c + *carry"},
	{"madc.hi", carrying, "UTTU", "((W)a * b >> N) + c + *carry"},
	{"madc.lo.cc", carrying, "UTTU", "carry_out((u128)(U)(a * b) + c + *carry, N, carry)"},
	{"madc.hi.cc", carrying, "UTTU", "carry_out((u128)(U)((W)a * b >> N) + c + *carry, N, carry)"},
}

var bitArithmetic = []row{
	{"and", bits + "pred", "TTT", "a & b"},
	{"or", bits + "pred", "TTT", "a | b"},
	{"xor", bits + "pred", "TTT", "a ^ b"},
	{"not", bits, "TT", "~a"},
	{"not", "pred", "TT", "!a"},
	{"cnot", bits, "TT", "!a"},
	{"shl", bits, "TTI", "b < N ? a << b : 0"},
	{"shr", bits + unsigned, "TTI", "b < N ? a >> b : 0"},
	{"shr", signed, "TTI", "a >> (b < N ? b : N - 1)"},
	{"shf.l.wrap", "b32", "TTTI", "((W)b << N | a) << c % N >> N"},
	{"shf.r.wrap", "b32", "TTTI", "((W)b << N | a) >> c % N"},
	{"shf.l.clamp", "b32", "TTTI", "((W)b << N | a) << (c < N ? c : N) >> N"},
	{"shf.r.clamp", "b32", "TTTI", "((W)b << N | a) >> (c < N ? c : N)"},
	{"popc", "b32 b64", "IT", "__builtin_popcountll(a)"},
	{"clz", "b32 b64", "IT", "N - bit_length(a)"},
	{"bfind", "u32 u64", "IT", "bit_length(a) - 1"},
	{"bfind.shiftamt", "u32 u64", "IT", "a ? N - bit_length(a) : -1"},
	{"brev", "b32 b64", "TT", "reverse(a) >> (64 - N)"},
	{"bfe", "u32 u64", "TTII", "field(a, b, c)"},
	{"bfe", "s32 s64", "TTII", "signed_field(a, b, c)"},
	{"bfi", "b32 b64", "TTTII", "insert(a, b, c, d)"},
	{"prmt", "b32", "TTTT", "permute((W)b << N | a, c)"},
}

var floatArithmetic = []row{
	{"add", floats, "TTT", "a + b"},
	{"sub", floats, "TTT", "a - b"},
	{"mul", floats, "TTT", "a * b"},
	{"div div.full", floats, "TTT", "a / b"},
	{"fma mad", "f32", "TTTT", "__builtin_fmaf(a, b, c)"},
	{"fma mad", "f64", "TTTT", "__builtin_fma(a, b, c)"},
	{"rcp", floats, "TT", "1 / a"},
	{"sqrt sqrt.approx", "f32", "TT", "__builtin_sqrtf(a)"},
	{"sqrt", "f64", "TT", "__builtin_sqrt(a)"},
	{"neg", floats, "TT", "-a"},
	{"abs", floats, "TT", "__builtin_fabs(a)"},
	{"copysign", floats, "UUU", "a >> (N - 1) << (N - 1) | (U)(b << 1) >> 1"},
	{"min", floats, "TTT", "b != b || below(a, b) ? a : b"},
	{"max", floats, "TTT", "b != b || below(b, a) ? a : b"},
	{"min.NaN", "f32", "TTT", "a != a || below(a, b) ? a : b"},
	{"max.NaN", "f32", "TTT", "a != a || below(b, a) ? a : b"},
	{"testp.finite", floats, "PT", "__builtin_isfinite(a)"},
	{"testp.infinite", floats, "PT", "__builtin_isinf(a)"},
	{"testp.number", floats, "PT", "a == a"},
	{"testp.notanumber", floats, "PT", "a != a"},

	{"rcp.approx", "f32", "TT", "1 / a"},
	{"div.approx", "f32", "TTT", "a * (__builtin_fabs(b) > 0x1p126 ? 0 / b : 1 / b)"},
	{"rsqrt.approx", "f32", "TT", "1 / __builtin_sqrt(a)"},
	{"ex2.approx", "f32", "TT", "__builtin_exp2(a)"},
	{"tanh.approx", "f32", "TT", "__builtin_tanh(a)"},
	// These are off by as much as in the double's device.h, so that tolerances face NVIDIA's limits.
	{"lg2.approx", "f32", "TT", "__builtin_log2(a) + 0x1p-22"},
	{"sin.approx", "f32", "TT", "__builtin_sin(a) + 0x1.8p-22"},
	{"cos.approx", "f32", "TT", "__builtin_cos(a) - 0x1.cp-22"},
	// With .ftz these see and give a number's upper word alone.
	{"rcp.approx", "f64", "TT", "FTZ ? coarse(1 / coarse(a)) : 1 / a"},
	{"rsqrt.approx", "f64", "TT", "FTZ ? coarse(1 / __builtin_sqrt(coarse(a))) : 1 / __builtin_sqrt(a)"},
}

// comparisons are setp's, each alone and joined with a further predicate.
func comparisons() (all []row) {
	for _, c := range []struct{ name, types, formula string }{
		{"eq", integers + bits + floats, "a == b"},
		{"ne", integers + bits + floats, "a < b || a > b"},
		{"lt", integers + floats, "a < b"},
		{"le", integers + floats, "a <= b"},
		{"gt", integers + floats, "a > b"},
		{"ge", integers + floats, "a >= b"},
		{"lo", unsigned, "a < b"},
		{"ls", unsigned, "a <= b"},
		{"hi", unsigned, "a > b"},
		{"hs", unsigned, "a >= b"},
		{"equ", floats, "!(a < b || a > b)"},
		{"neu", floats, "a != b"},
		{"ltu", floats, "!(a >= b)"},
		{"leu", floats, "!(a > b)"},
		{"gtu", floats, "!(a <= b)"},
		{"geu", floats, "!(a < b)"},
		{"num", floats, "a == a && b == b"},
		{"nan", floats, "a != a || b != b"},
	} {
		all = append(all, row{"setp." + c.name, c.types, "PTT", c.formula})
		for join, operator := range map[string]string{"and": "&", "or": "|", "xor": "^"} {
			all = append(all, row{"setp." + c.name + "." + join, c.types, "PTTP", fmt.Sprintf("(%s) %s c", c.formula, operator)})
		}
	}
	return all
}

var wholeNumbers = map[string]string{"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}

// conversion is the formula of a cvt, or empty if it is unknown.
func conversion(modifier string, to, from scalar) string {
	if to.bits() < 8 || from.bits() < 8 {
		return ""
	}
	limits := fmt.Sprintf("0, ((s128)1 << %d) - 1", to.bits())
	if to.signed() {
		limits = fmt.Sprintf("-((s128)1 << %[1]d), ((s128)1 << %[1]d) - 1", to.bits()-1)
	}
	switch whole, rounds := wholeNumbers[modifier]; {
	case rounds && from.float() && to.float():
		return "__builtin_" + whole + "(a)"
	case rounds && from.float():
		ofNaN := "0"
		if from == "f64" || to.bits() == 64 {
			ofNaN = fmt.Sprint("1ull << ", to.bits()-1)
		}
		return fmt.Sprintf("a != a ? %s : clamp(integer(__builtin_%s(a)), %s)", ofNaN, whole, limits)
	case modifier == "sat":
		return "clamp(a, " + limits + ")"
	case modifier == "" && (to.float() || !from.float()):
		return "a"
	}
	return ""
}
