//go:build gpu

package main

import "strings"

// operand is a word, or a group of operands: {a vector}, (a call's list) or [a base + an offset].
type operand struct {
	word  string // or the group's opening mark
	parts []operand
}

func (t *translator) operand() operand {
	o := operand{word: t.take()}
	add := func() { o.parts = append(o.parts, t.operand()) }
	switch o.word {
	case "-", "!":
		o.word += t.take()
	case "{":
		t.list("}", add)
	case "(":
		t.list(")", add)
	case "[":
		for add(); t.accept("+"); {
			add()
		}
		t.expect("]")
	}
	return o
}

func (o operand) elements() []operand {
	if o.word == "{" {
		return o.parts
	}
	return []operand{o}
}

// value reads an operand, whose bits the instruction takes for a type.
func (t *translator) value(o operand, as scalar) string {
	if name, negated := strings.CutPrefix(o.word, "!"); negated {
		return "!" + t.find(name).c
	}
	if strings.IndexByte("-0123456789", o.word[0]) >= 0 {
		bits, ok := as.literal(o.word)
		if !ok {
			t.refuse("unknown constant %s of type %s", o.word, as)
		}
		return bits
	}
	s := t.find(o.word)
	if s.onHost && as.bits() < 64 {
		t.refuse("the address of %s needs 64 bits", o.word)
	}
	return s.c
}

// assign widens a signed value by its sign if the register is larger, in C as in PTX.
func (t *translator) assign(to operand, value string) string {
	if to.word == "_" {
		return value + ";"
	}
	s := t.find(to.word)
	if !s.writable {
		t.refuse("%s cannot be written", to.word)
	}
	return s.c + " = " + value + ";"
}

func (t *translator) address(o operand) string {
	if o.word != "[" {
		t.refuse("%s is no address", o.word)
	}
	var terms []string
	for _, part := range o.parts {
		terms = append(terms, t.value(part, "u64"))
	}
	return strings.Join(terms, " + ")
}
