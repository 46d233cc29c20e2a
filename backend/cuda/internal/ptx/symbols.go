//go:build gpu

package main

import (
	"fmt"
	"slices"
	"strings"
)

// symbol is a register, or a variable, whose value is its address.
type symbol struct {
	c        string
	writable bool
	onHost   bool // the address is the host's, which takes 64 bits
}

// The double launches along x alone.
func specialRegisters() map[string]symbol {
	registers := map[string]symbol{}
	for name, unused := range map[string]string{"tid": "0", "ctaid": "0", "ntid": "1", "nctaid": "1"} {
		registers["%"+name+".x"] = symbol{c: name}
		registers["%"+name+".y"] = symbol{c: unused}
		registers["%"+name+".z"] = symbol{c: unused}
	}
	return registers
}

// cName keeps clear of C's own names. Compilers take a dollar for a letter.
func cName(name string) string { return "p_" + strings.ReplaceAll(name, "%", "$$") }

func (t *translator) declare(name string, s symbol) { t.scopes[len(t.scopes)-1][name] = s }

func (t *translator) find(name string) symbol {
	for _, scope := range slices.Backward(t.scopes) {
		if s, ok := scope[name]; ok {
			return s
		}
	}
	t.refuse("unknown name %s", name)
	return symbol{}
}

func (t *translator) scalarType() scalar {
	word := t.take()
	s := scalar(strings.TrimPrefix(word, "."))
	if !s.known() {
		t.refuse("unknown type %s", word)
	}
	return s
}

func (t *translator) registers() {
	of := t.scalarType()
	if of != "pred" {
		of = of.unsigned()
	}
	add := func(name string) {
		t.declare(name, symbol{c: cName(name), writable: true})
		t.print("%s %s;", of, cName(name))
	}
	t.list(";", func() {
		name := t.take()
		if !t.accept("<") {
			add(name)
			return
		}
		for i := range t.number() {
			add(fmt.Sprint(name, i))
		}
		t.expect(">")
	})
}

// declaration is a variable or a parameter, of any space.
type declaration struct {
	name             string
	of               scalar
	count, alignment int
}

func (d declaration) bytes() int { return d.count * d.of.bits() / 8 }

func (t *translator) declaration() declaration {
	d := declaration{count: 1}
	if t.accept(".align") {
		d.alignment = t.number()
	}
	d.of = t.scalarType()
	d.alignment = max(d.alignment, d.of.bits()/8, 1)
	if t.accept(".ptr") { // what follows is about the memory that it points to
		t.accept(".global")
		if t.accept(".align") {
			t.number()
		}
	}
	d.name = t.take()
	if t.accept("[") {
		d.count = 0
		t.list("]", func() { d.count = t.number() })
	}
	return d
}

// array declares a variable in the host's memory, where a space's addresses are the generic ones.
func (t *translator) array(d declaration) string {
	t.declare(d.name, symbol{c: "(u64)" + cName(d.name), onHost: true})
	return fmt.Sprintf("_Alignas(%d) %s %s[%d]", d.alignment, d.of.held(), cName(d.name), d.count)
}

func (t *translator) variable() {
	switch space := t.take(); space {
	case ".global", ".const":
		d := t.declaration()
		t.print("static %s = {%s};", t.array(d), strings.Join(t.initializer(d.of), ", "))
	case ".local":
		d := t.declaration()
		t.print("%s; poison(%s, %d);", t.array(d), cName(d.name), d.bytes())
	case ".param":
		t.print("%s;", t.array(t.declaration()))
	case ".shared":
		d := t.sharedDeclaration()
		address := roundUp(t.staticShared, d.alignment)
		t.declare(d.name, symbol{c: fmt.Sprint(address)})
		t.staticShared = address + d.bytes()
	default:
		t.refuse("unknown directive %s", space)
	}
	t.expect(";")
}

func (t *translator) initializer(of scalar) (values []string) {
	if t.accept("=") {
		for _, element := range t.operand().elements() {
			values = append(values, t.value(element, of))
		}
	}
	return values
}

// sharedAlignment is what the double gives a block's shared memory.
const sharedAlignment = 16

func (t *translator) sharedDeclaration() declaration {
	d := t.declaration()
	if d.alignment > sharedAlignment {
		t.refuse("shared memory is aligned to %d bytes at most", sharedAlignment)
	}
	return d
}

// dynamicShared follows the static variables, as on a card.
func (t *translator) dynamicShared() {
	if !t.accept(".shared") {
		t.refuse("nothing but shared memory can be external")
	}
	t.declare(t.sharedDeclaration().name, symbol{c: "STATIC_SHARED"})
	t.expect(";")
}

func roundUp(size, unit int) int { return (size + unit - 1) / unit * unit }
