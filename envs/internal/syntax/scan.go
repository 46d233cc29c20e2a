package syntax

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"text/scanner"
)

// token is a number, a word, an operator or, with no text, the end.
type token struct {
	class rune // scanner.Ident, scanner.Int, scanner.Float, scanner.EOF or a character
	text  string
	Spot
}

// pairs are the operators of two characters. Most are not ours, and are read only to be named.
var pairs = []string{"**", "<=", ">=", "==", "!=", "&&", "||", "//", "~=", "<>", ".*", "./", ".^", "=<", "=>"}

// instead says what to write for what other languages and word processors have.
var instead = map[string]string{
	"&&": "and", "&": "and", "||": "or", "|": "or, or abs(x)", "!": "not", "~": "not", "=": "==", "~=": "!=", "<>": "!=",
	"=<": "<=", "=>": ">=", "%": "mod(x, y), or 0.02 for 2%", "//": "floor(x/y)", "\\": "solve(A, b)", ".": "transpose(x) for x.T, and sum(x) for x.sum()", "'": "transpose(x)",
	".*": "*", "./": "/", ".^": "^", "if": "condition ? x : y", ";": "a matrix as [[a, b], [c, d]]",
	"−": "-", "–": "-", "×": "*", "·": "*", "÷": "/", "≤": "<=", "≥": ">=", "≠": "!=", "²": "^2", "³": "^3",
	"\u00a0": "a plain space",
}

func (p *Parser) start(text string) {
	p.text, p.err, p.brackets, p.operators = &text, nil, 0, 0
	p.scanner.Init(strings.NewReader(text))
	p.scanner.Mode = scanner.ScanIdents | scanner.ScanFloats
	p.scanner.Error = func(*scanner.Scanner, string) {} // what it objects to is refused as a token
	p.advance()
}

// advance moves to the next token, and returns the one that it leaves. After a fault all tokens are the end.
func (p *Parser) advance() token {
	left := p.token
	if p.err != nil {
		return left
	}
	p.token = token{class: p.scanner.Scan(), Spot: Spot{p.text, len(*p.text)}}
	if p.token.class == scanner.EOF {
		return left
	}
	first, end := p.scanner.Offset, p.scanner.Pos().Offset
	if p.token.class > 0 && first+2 <= len(*p.text) && slices.Contains(pairs, (*p.text)[first:first+2]) {
		p.scanner.Next()
		end++
	}
	p.token.text, p.token.Offset = (*p.text)[first:end], first
	return left
}

func (p *Parser) fail(at Spot, format string, args ...any) {
	if p.err == nil {
		p.err, p.token = at.Errorf(format, args...), token{class: scanner.EOF}
	}
}

func (p *Parser) accept(text string) bool {
	if p.token.text != text {
		return false
	}
	p.advance()
	return true
}

func (p *Parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected(strconv.Quote(text))
	}
}

func (p *Parser) unexpected(wanted string) {
	t := p.token
	fix, foreign := instead[t.text]
	switch {
	case t.class == scanner.EOF:
		p.fail(t.Spot, "the expression ends where %s belongs", wanted)
	case foreign:
		p.fail(t.Spot, "%q is not part of the language; write %s", t.text, fix)
	case t.class < 0 && !reserved(t.text) || t.text == "(":
		p.fail(t.Spot, "an operator or a comma is missing before %.40q; a product needs its *", t.text)
	default:
		p.fail(t.Spot, "%.40q stands where %s belongs", t.text, wanted)
	}
}

// refuseDotted knows the habits of Python, such as np.sin and x.T. The token is the dot after a name.
func (p *Parser) refuseDotted(name token) {
	dot, last := p.token, name
	for p.accept(".") && p.token.class == scanner.Ident {
		last = p.advance()
	}
	switch {
	case last == name:
		p.fail(dot.Spot, "a dot cannot follow a name")
	case Absent(last.text):
		p.fail(last.Spot, "the language has no %q, nor an equivalent", last.text)
	case last.text == "remainder" && name.text != "math": // only math's is the language's
		p.fail(name.Spot, "names take no prefix such as %.40s.; write mod(x, y)", name.text)
	case slices.Contains([]string{"np", "numpy", "jnp", "math", "scipy", "torch", "random", "linalg"}, name.text):
		p.fail(name.Spot, "names take no prefix such as %s.; write %.40s", name.text, cmp.Or(Instead(last.text), last.text))
	case last.text == "T":
		p.fail(dot.Spot, "\".T\" is not part of the language; write transpose(%.40s)", name.text)
	default:
		p.fail(dot.Spot, "values have no methods; write %.60s", cmp.Or(Instead(last.text), last.text+"("+name.text+")"))
	}
}

func reserved(word string) bool { return word == "and" || word == "or" || word == "not" }

// number takes plain decimals alone, of all that the scanner knows from Go.
func (p *Parser) number(t token) *Node {
	value, err := strconv.ParseFloat(t.text, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		p.fail(t.Spot, "the number %.40s is out of range", t.text)
	case err != nil || strings.ContainsAny(t.text, "_xX"):
		p.fail(t.Spot, "%.40q is not a decimal number", t.text)
	}
	return &Node{Kind: Number, Value: value, Spot: t.Spot}
}
