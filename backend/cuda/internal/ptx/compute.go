//go:build gpu

package main

import (
	"fmt"
	"slices"
	"strings"
)

// operation is an opcode that computes one register from others. It becomes a C function.
type operation struct {
	of        scalar   // T in the formula
	signature []scalar // the result, then a, b, c and d
	formula   string

	rounding        string // a mode of fenv.h, or empty for the nearest
	flush, saturate bool
}

var roundings = map[string]string{"rn": "", "rz": "FE_TOWARDZERO", "rm": "FE_DOWNWARD", "rp": "FE_UPWARD"}

func (t *translator) compute(in instruction) string {
	name := strings.ReplaceAll(in.opcode, ".", "_")
	op, ok := t.operations[in.opcode]
	if !ok {
		if op, ok = operationOf(in.opcode); !ok {
			t.unknown(in)
		}
		t.operations[in.opcode] = op
		t.head.WriteString(op.function(name))
	}
	t.needOperands(in, len(op.signature))
	var arguments []string
	for i, o := range in.operands[1:] {
		arguments = append(arguments, t.value(o, op.signature[i+1]))
	}
	if op.carries() {
		arguments = append(arguments, "&carry")
	}
	return t.assign(in.operands[0], fmt.Sprintf("%s(%s)", name, strings.Join(arguments, ", ")))
}

func (op operation) carries() bool { return strings.Contains(op.formula, "carry") }

// operationOf takes out the modifiers that mean the same in every float instruction. A row must match all the rest.
func operationOf(opcode string) (op operation, ok bool) {
	words := strings.Split(opcode, ".")
	op.of, words = scalar(words[len(words)-1]), words[:len(words)-1]
	if !op.of.known() {
		return op, false
	}
	if op.of.float() || slices.Contains(words, "f32") || slices.Contains(words, "f64") {
		words = slices.DeleteFunc(words, op.takeModifier)
	}
	if len(words) > 1 && words[0] == "cvt" {
		to := scalar(words[len(words)-1])
		op.signature = []scalar{to, op.of}
		op.formula = conversion(strings.Join(words[1:len(words)-1], "."), to, op.of)
		return op, op.formula != ""
	}
	name := strings.Join(words, ".")
	for _, r := range rows {
		if slices.Contains(strings.Fields(r.names), name) && slices.Contains(strings.Fields(r.types), string(op.of)) {
			types := map[rune]scalar{'T': op.of, 'U': op.of.unsigned(), 'W': op.of.wide(), 'I': "u32", 'P': "pred"}
			for _, letter := range r.signature {
				op.signature = append(op.signature, types[letter])
			}
			op.formula = r.formula
			return op, true
		}
	}
	return op, false
}

func (op *operation) takeModifier(word string) bool {
	switch rounding, rounds := roundings[word]; {
	case rounds:
		op.rounding = rounding
	case word == "ftz":
		op.flush = true
	case word == "sat":
		op.saturate = true
	default:
		return false
	}
	return true
}

func (op operation) function(name string) string {
	var parameters []string
	var body strings.Builder
	line := func(format string, values ...any) { fmt.Fprintf(&body, "  "+format+"\n", values...) }
	flushed := func(s scalar, bits string) string {
		if op.flush && s == "f32" {
			return "flush(" + bits + ")"
		}
		return bits
	}

	line("typedef %s T; typedef %s U; typedef %s W; enum { N = %d, FTZ = %t };",
		op.of, op.of.unsigned(), op.of.wide(), op.of.bits(), op.flush)
	qualifier := ""
	if op.rounding != "" {
		qualifier = "volatile " // or the compiler may move the arithmetic past the change of mode
		line("fesetround(%s);", op.rounding)
	}
	for i, s := range op.signature[1:] {
		given := fmt.Sprint("given", i)
		parameters = append(parameters, fmt.Sprint(s.held(), " ", given))
		if s.float() {
			given = fmt.Sprintf("%s_of(%s)", s, flushed(s, given))
		}
		line("%s%s %c = %s;", qualifier, s, 'a'+i, given)
	}
	if op.carries() {
		parameters = append(parameters, "u32 *carry")
	}
	result, value := op.signature[0], "result"
	line("%s%s result = %s;", qualifier, result, op.formula)
	if op.rounding != "" {
		line("fesetround(FE_TONEAREST);")
	}
	if result.float() {
		if op.saturate {
			value = "saturate(result)"
		}
		value = flushed(result, fmt.Sprintf("bits_of_%s(%s)", result, value))
	}
	line("return %s;", value)
	return fmt.Sprintf("OPERATION %s %s(%s) {\n%s}\n", result.held(), name, strings.Join(parameters, ", "), &body)
}
