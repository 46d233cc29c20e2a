//go:build gpu

package main

import (
	"fmt"
	"strconv"
	"strings"
)

// tokens reads PTX a word or a mark at a time. An opcode is one word, with its modifiers.
type tokens struct {
	rest      string
	next      string // empty at the end
	line      int    // of next
	statement place  // what an error is about
}

type place struct {
	line int
	text string // to the end of the module
}

// refusal is the panic that ends a translation, so that the grammar need not pass errors up.
type refusal struct{ error }

func (t *tokens) refuse(format string, values ...any) {
	text, _, _ := strings.Cut(t.statement.text, "\n")
	panic(refusal{fmt.Errorf("line %d: %s, in %.100q", t.statement.line, fmt.Sprintf(format, values...), strings.Join(strings.Fields(text), " "))})
}

func (t *tokens) beginStatement(module string) {
	t.statement = place{t.line, module[len(module)-len(t.rest)-len(t.next):]}
}

func (t *tokens) take() string {
	if t.next == "" {
		t.refuse("the module ends early")
	}
	taken := t.next
	t.advance()
	return taken
}

func (t *tokens) accept(token string) bool {
	found := t.next == token
	if found {
		t.advance()
	}
	return found
}

func (t *tokens) expect(token string) {
	if !t.accept(token) {
		t.refuse("%q where %q should be", t.next, token)
	}
}

func (t *tokens) number() int {
	word := t.take()
	n, err := strconv.Atoi(word)
	if err != nil {
		t.refuse("%q where a number should be", word)
	}
	return n
}

// list reads items between commas, and the mark that ends them.
func (t *tokens) list(end string, item func()) {
	for first := true; !t.accept(end); first = false {
		if !first {
			t.expect(",")
		}
		item()
	}
}

func (t *tokens) advance() {
	for {
		length := tokenLength(t.rest)
		t.next, t.rest = t.rest[:length], t.rest[length:]
		if length == 0 || t.next[0] > ' ' && !strings.HasPrefix(t.next, "//") {
			return
		}
		if t.next == "\n" {
			t.line++
		}
	}
}

// tokenLength takes a space or a comment for a token too.
func tokenLength(text string) int {
	if strings.HasPrefix(text, "//") {
		comment, _, _ := strings.Cut(text, "\n")
		return len(comment)
	}
	if strings.HasPrefix(text, `"`) {
		return strings.IndexByte(text[1:], '"') + 2
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '.' && i > 0 && text[0] == '.': // directives need no space between them
			return i
		case strings.HasPrefix(text[i:], "::"):
			i++
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', strings.IndexByte("_$%.", c) >= 0:
		default:
			return max(i, 1)
		}
	}
	return len(text)
}
