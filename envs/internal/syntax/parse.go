package syntax

import (
	"errors"
	"slices"
	"strings"
	"text/scanner"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// The limits on expressions.
const (
	MaxDepth = 200
	// MaxOperations bounds the operators, calls and indices of all that one Parser reads. It leaves room for
	// two indices beside each of the operations that a problem may have.
	MaxOperations = 1_000_000
	// MaxItems bounds the items of all the lists and calls that one Parser reads.
	MaxItems = 2_000_000
)

// Parser reads the expressions of one file. Its zero value works.
type Parser struct {
	scanner scanner.Scanner
	text    *string
	token   token
	err     error

	brackets, operators int // how deep each is nested here
	operations, items   int
}

// Parse reads one expression.
func (p *Parser) Parse(text string) (*Node, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the expression is empty")
	}
	p.start(text)
	n := p.conditional()
	if p.token.class != scanner.EOF {
		p.unexpected("an operator or the end")
	}
	return n, p.err
}

// nested parses one level further in.
func (p *Parser) nested(depth *int, parse func() *Node) *Node {
	if *depth++; *depth > MaxDepth {
		p.fail(p.token.Spot, "the nesting is too deep: the limit is %d", MaxDepth)
	}
	defer func() { *depth-- }()
	return parse()
}

// operation takes the token as an operator.
func (p *Parser) operation() token {
	t := p.advance()
	if p.operations++; p.operations > MaxOperations {
		p.fail(t.Spot, "the compiled program would be too large: the limit is %d scalar operations, and %d operators, calls and indices written in one file",
			model.MaxInstructions, MaxOperations)
	}
	return t
}

func (p *Parser) inner() *Node { return p.nested(&p.brackets, p.conditional) }

func (p *Parser) conditional() *Node {
	last := p.or()
	if p.token.text != "?" {
		return last
	}
	n := &Node{Kind: Conditional, Spot: p.token.Spot}
	for p.token.text == "?" {
		p.operation()
		n.Args = append(n.Args, last, p.nested(&p.operators, p.conditional))
		p.expect(":")
		last = p.or()
	}
	n.Args = append(n.Args, last)
	return n
}

func (p *Parser) chain(kind Kind, operand func() *Node, operators ...string) *Node {
	first := operand()
	if !slices.Contains(operators, p.token.text) {
		return first
	}
	n := &Node{Kind: kind, Args: []*Node{first}, Spot: first.Spot}
	for slices.Contains(operators, p.token.text) {
		t := p.operation()
		n.Joints, n.Args = append(n.Joints, Joint{t.text, t.Spot}), append(n.Args, operand())
	}
	return n
}

func (p *Parser) or() *Node      { return p.chain(Chain, p.and, "or") }
func (p *Parser) and() *Node     { return p.chain(Chain, p.not, "and") }
func (p *Parser) sum() *Node     { return p.chain(Chain, p.product, "+", "-") }
func (p *Parser) product() *Node { return p.chain(Chain, p.signed, "*", "/", "@") }

func (p *Parser) not() *Node {
	if p.token.text != "not" {
		return p.chain(Comparison, p.sum, "<", "<=", ">", ">=", "==", "!=")
	}
	t := p.operation()
	return &Node{Kind: Prefix, Word: t.text, Args: []*Node{p.nested(&p.operators, p.not)}, Spot: t.Spot}
}

func (p *Parser) signed() *Node {
	if p.token.text != "-" && p.token.text != "+" {
		return p.power()
	}
	t := p.operation()
	operand := p.nested(&p.operators, p.signed)
	switch {
	case t.text == "+":
		return operand
	case operand.Kind == Number: // a long list of numbers takes no operations
		operand.Value, operand.Spot = -operand.Value, t.Spot
		p.operations--
		return operand
	}
	return &Node{Kind: Prefix, Word: t.text, Args: []*Node{operand}, Spot: t.Spot}
}

func (p *Parser) power() *Node {
	start := p.token.Offset
	base := p.indexed(p.atom(), start)
	if p.token.text != "^" && p.token.text != "**" {
		return base
	}
	t := p.operation()
	return &Node{Kind: Chain, Args: []*Node{base, p.nested(&p.operators, p.signed)}, Joints: []Joint{{"^", t.Spot}}, Spot: base.Spot}
}

// indexed reads the brackets after a value, which began at start.
func (p *Parser) indexed(of *Node, start int) *Node {
	if p.token.text != "[" {
		return of
	}
	n := &Node{Kind: Index, Spot: p.operation().Spot}
	if n.Args = []*Node{of, p.subscript()}; p.accept(",") {
		n.Args = append(n.Args, p.subscript())
	}
	switch p.token.text {
	case ",":
		p.fail(p.token.Spot, "a matrix takes two indices, and nothing takes more")
	case "]":
		n.Word = (*p.text)[start : p.token.Offset+1]
	}
	if p.expect("]"); p.token.text != "[" {
		return n
	}
	return p.nested(&p.operators, func() *Node { return p.indexed(n, start) })
}

func (p *Parser) subscript() *Node {
	n := &Node{Kind: Slice, Args: []*Node{nil, nil}, Spot: p.token.Spot}
	if p.token.text != ":" {
		n.Args[0] = p.inner()
	}
	if !p.accept(":") {
		return n.Args[0]
	}
	if !slices.Contains([]string{"]", ":", ","}, p.token.text) {
		n.Args[1] = p.inner()
	}
	if p.token.text == ":" {
		p.fail(p.token.Spot, "a slice takes no step")
	}
	return n
}

func (p *Parser) atom() *Node {
	switch t := p.token; {
	case t.class == scanner.Int || t.class == scanner.Float:
		return p.number(p.advance())
	case t.class == scanner.Ident && !reserved(t.text):
		if p.advance(); p.token.text == "." {
			p.refuseDotted(t)
		}
		if p.token.text != "(" {
			return &Node{Kind: Name, Word: t.text, Spot: t.Spot}
		}
		p.operation()
		return &Node{Kind: Call, Word: t.text, Args: p.itemsUntil(")"), Spot: t.Spot}
	case p.accept("["):
		return &Node{Kind: List, Args: p.itemsUntil("]"), Spot: t.Spot}
	case p.accept("("):
		n := p.inner()
		p.expect(")")
		return n
	}
	p.unexpected("a value")
	return &Node{}
}

func (p *Parser) itemsUntil(closing string) (items []*Node) {
	for p.err == nil && p.token.text != closing {
		if p.items++; p.items > MaxItems {
			p.fail(p.token.Spot, "the lists are too long: the limit is %d items in one file", MaxItems)
		}
		if closing == ")" && p.token.text == ":" {
			p.fail(p.token.Spot, "indices go in square brackets and count from 0: the first row is A[0, :]")
		}
		if items = append(items, p.inner()); !p.accept(",") {
			break
		}
	}
	if closing == ")" && p.token.text == "=" && len(items) > 0 && items[len(items)-1].Kind == Name {
		p.fail(p.token.Spot, "arguments take no names; to compare, write ==")
	}
	if closing == "]" && p.token.class < 0 && p.token.class != scanner.EOF {
		p.fail(p.token.Spot, "an operator or a comma is missing before %.40q; a vector is [1, 0], and a matrix is [[1, 0], [0, 1]]", p.token.text)
	}
	p.expect(closing)
	return items
}
