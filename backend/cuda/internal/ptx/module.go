//go:build gpu

package main

import (
	_ "embed"
	"fmt"
	"strings"
)

//go:embed runtime.h
var runtimeHeader string

// translator prints C as it reads. PTX's scopes, labels and functions each become C's.
type translator struct {
	tokens
	module       string
	scopes       []map[string]symbol
	staticShared int // bytes so far

	operations map[string]operation // by opcode, those that have a function in head
	head, body strings.Builder
}

func translate(module string) (source string, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			err = r.error
		default:
			panic(r)
		}
	}()
	t := &translator{tokens: tokens{rest: module, line: 1}, module: module, operations: map[string]operation{}}
	t.scopes = []map[string]symbol{specialRegisters()}
	t.advance()
	t.beginStatement(module)
	if t.next != ".version" {
		return "", fmt.Errorf("not PTX: it starts with %.20q", module)
	}
	for t.next != "" {
		t.topLevel()
	}
	return fmt.Sprintf("#define STATIC_SHARED %d\n%s\n%s\n%s", roundUp(t.staticShared, sharedAlignment), runtimeHeader, &t.head, &t.body), nil
}

func (t *translator) print(format string, values ...any) {
	fmt.Fprintf(&t.body, format+"\n", values...)
}

func (t *translator) topLevel() {
	t.beginStatement(t.module)
	switch {
	case t.accept(".version"), t.accept(".target"):
		t.take()
	case t.accept(".address_size"):
		t.expect("64")
	case t.accept(".visible"), t.accept(".weak"):
	case t.accept(".entry"):
		t.kernel()
	case t.accept(".func"):
		t.function()
	case t.accept(".extern"):
		t.dynamicShared()
	default:
		t.variable()
	}
}

func (t *translator) enter() { t.scopes = append(t.scopes, map[string]symbol{}) }
func (t *translator) leave() { t.scopes = t.scopes[:len(t.scopes)-1] }

func (t *translator) parameters() (list []declaration) {
	if t.accept("(") {
		t.list(")", func() {
			t.expect(".param")
			list = append(list, t.declaration())
		})
	}
	return list
}

// kernel prints the two exports by which the double launches one.
func (t *translator) kernel() {
	name := t.take()
	t.enter()
	t.print("void double_entry_%s(void **values) {", name)
	for i, p := range t.parameters() {
		t.print("%s; __builtin_memcpy(%s, values[%d], %d);", t.array(p), cName(p.name), i, p.bytes())
	}
	mostThreads := 1024
	for t.next != "{" {
		switch directive := t.take(); directive {
		case ".maxntid":
			for mostThreads = t.number(); t.accept(","); {
				mostThreads *= t.number()
			}
		case ".minnctapersm", ".maxnreg": // advice to the assembler
			t.number()
		default:
			t.refuse("unknown directive %s", directive)
		}
	}
	t.functionBody()
	t.print("int double_admit_%s(u32 blocks, u32 threads) { nctaid = blocks; ntid = threads; return threads <= %d; }", name, mostThreads)
}

// function takes its result and its parameters by address, since the caller declares them all.
func (t *translator) function() {
	t.enter()
	results, name := t.parameters(), t.take()
	var pointers []string
	for _, p := range append(results, t.parameters()...) {
		t.declare(p.name, symbol{c: "(u64)" + cName(p.name), onHost: true})
		pointers = append(pointers, "void *"+cName(p.name))
	}
	t.accept(".noreturn")
	t.print("static void %s(%s)", cName(name), strings.Join(pointers, ", "))
	if t.accept(";") {
		t.print(";")
		t.leave()
		return
	}
	t.print("{")
	t.functionBody()
}

func (t *translator) functionBody() {
	t.print("u32 carry = 0;")
	t.expect("{")
	t.block()
}

// block reads to the end of the scope that was entered last.
func (t *translator) block() {
	for !t.accept("}") {
		t.beginStatement(t.module)
		switch {
		case t.accept("{"):
			t.enter()
			t.print("{")
			t.block()
		case t.accept(".reg"):
			t.registers()
		case t.accept(".pragma"):
			t.list(";", func() { t.take() })
		case strings.HasPrefix(t.next, "."):
			t.variable()
		default:
			t.statementOrLabel()
		}
	}
	t.print("}")
	t.leave()
}
