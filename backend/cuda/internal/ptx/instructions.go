//go:build gpu

package main

import (
	"fmt"
	"slices"
	"strings"
)

type instruction struct {
	opcode   string
	operands []operand
}

// statementOrLabel prints one instruction, under its guard if it has one.
func (t *translator) statementOrLabel() {
	guard := ""
	if t.accept("@") {
		guard = t.value(t.operand(), "pred")
	}
	in := instruction{opcode: t.take()}
	if guard == "" && t.accept(":") {
		t.print("%s:;", cName(in.opcode))
		return
	}
	t.list(";", func() { in.operands = append(in.operands, t.operand()) })
	if guard == "" {
		t.print("%s", t.instruction(in))
	} else {
		t.print("if (%s) { %s }", guard, t.instruction(in))
	}
}

func (t *translator) instruction(in instruction) string {
	switch strings.TrimSuffix(in.opcode, ".uni") {
	case "bra":
		t.needOperands(in, 1)
		return "goto " + cName(in.operands[0].word) + ";"
	case "call":
		return t.call(in)
	case "ret":
		return "return;"
	case "trap":
		return "__builtin_trap();"
	case "bar.sync", "barrier.sync", "barrier.sync.aligned":
		if len(in.operands) != 1 || in.operands[0].word != "0" {
			t.refuse("the only barrier is 0, of the whole block")
		}
		return "barrier();"
	}
	switch name, _, _ := strings.Cut(in.opcode, "."); {
	case name == "ld" || name == "st":
		return t.access(in)
	case name == "mov" && slices.ContainsFunc(in.operands, func(o operand) bool { return o.word == "{" }):
		return t.moveParts(in)
	default:
		return t.compute(in)
	}
}

func (t *translator) unknown(in instruction) { t.refuse("unknown instruction %s", in.opcode) }

func (t *translator) needOperands(in instruction, count int) {
	if len(in.operands) != count {
		t.refuse("%s has %d operands, not %d", in.opcode, len(in.operands), count)
	}
}

func (t *translator) call(in instruction) string {
	var callees, addresses []string
	for _, o := range in.operands {
		if o.word != "(" {
			callees = append(callees, o.word)
		}
		for _, parameter := range o.parts {
			if !t.find(parameter.word).onHost {
				t.refuse("%s is no parameter", parameter.word)
			}
			addresses = append(addresses, cName(parameter.word))
		}
	}
	if len(callees) != 1 {
		t.refuse("only a direct call is known")
	}
	return fmt.Sprintf("%s(%s);", cName(callees[0]), strings.Join(addresses, ", "))
}

// access is a load or a store. It traps unless the whole vector is aligned, as a card does.
func (t *translator) access(in instruction) string {
	t.needOperands(in, 2)
	words := strings.Split(in.opcode, ".")
	load, of := words[0] == "ld", scalar(words[len(words)-1])
	if of.bits() < 8 {
		t.unknown(in)
	}
	locate, count := "aligned", 1
	for _, modifier := range words[1 : len(words)-1] {
		switch modifier {
		case "shared":
			locate = "aligned_shared"
		case "v2", "v4":
			count = int(modifier[1] - '0')
		case "global", "local", "const", "param":
		case "nc", "volatile", "ca", "cg", "cs", "lu", "cv", "wb", "wt": // there are no caches
		default:
			t.unknown(in)
		}
	}
	where, what := in.operands[0], in.operands[1]
	if load {
		where, what = what, where
	}
	if len(what.elements()) != count {
		t.refuse("%s moves %d values", in.opcode, count)
	}
	text := fmt.Sprintf("{ %s *at = %s(%s, %d);", of.held(), locate, t.address(where), count*of.bits()/8)
	for i, element := range what.elements() {
		if cell := fmt.Sprintf("at[%d]", i); load {
			text += " " + t.assign(element, cell)
		} else {
			text += fmt.Sprintf(" %s = %s;", cell, t.value(element, of))
		}
	}
	return text + " }"
}

// moveParts packs a vector into a register or unpacks one, lowest part first.
func (t *translator) moveParts(in instruction) string {
	t.needOperands(in, 2)
	whole, to, from := scalar(strings.TrimPrefix(in.opcode, "mov.")), in.operands[0], in.operands[1]
	part := scalar(fmt.Sprint("b", whole.bits()/max(len(to.parts), len(from.parts), 1)))
	if !part.known() {
		t.unknown(in)
	}
	var pieces []string
	if to.word == "{" {
		for i, element := range to.parts {
			pieces = append(pieces, t.assign(element, fmt.Sprintf("(%s)(%s >> %d)", part, t.value(from, whole), i*part.bits())))
		}
		return strings.Join(pieces, " ")
	}
	for i, element := range from.parts {
		pieces = append(pieces, fmt.Sprintf("(u64)(%s)%s << %d", part, t.value(element, part), i*part.bits()))
	}
	return t.assign(to, strings.Join(pieces, " | "))
}
