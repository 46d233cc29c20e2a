package lq

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// term is a product of two variables, the lesser first. Variable 0 is the constant 1.
type term [2]int32

// poly is a polynomial of degree two at most, or the reason why a value is none.
type poly struct {
	terms  map[term]float64
	degree int
	// squares holds for a sum of squares, whose square root exists.
	squares bool
	// flaw is 1 more than the position of the first instruction that is no such polynomial, or 0.
	flaw lane.Ref
	// radicand is the square of a value that is no polynomial itself, such as a norm.
	radicand *poly
}

func constant(value float64) poly {
	return poly{terms: map[term]float64{{}: value}, squares: value >= 0}
}

func variable(v int) poly { return poly{terms: map[term]float64{{0, int32(v)}: 1}, degree: 1} }

// sorted lists the terms in a fixed order, so that sums over them have the same bits in every run.
func (p poly) sorted() []term {
	return slices.SortedFunc(maps.Keys(p.terms), func(a, b term) int { return slices.Compare(a[:], b[:]) })
}

func (p poly) finite() bool {
	for _, c := range p.terms {
		if math.IsNaN(c) || math.IsInf(c, 0) {
			return false
		}
	}
	return true
}

// plus is p + factor·q. It takes over p's terms.
func (p poly) plus(factor float64, q poly) poly {
	for t, c := range q.terms {
		p.terms[t] += factor * c
	}
	return poly{terms: p.terms, degree: max(p.degree, q.degree), squares: p.squares && q.squares && factor >= 0}
}

// times is p·q, whose degrees add up to two at most.
func (p poly) times(q poly) poly {
	product := poly{terms: make(map[term]float64), degree: p.degree + q.degree, squares: p.squares && q.squares}
	for s, b := range p.terms {
		for t, c := range q.terms {
			factors := []int32{s[0], s[1], t[0], t[1]}
			slices.Sort(factors)
			product.terms[term(factors[2:])] += float64(b * c) // two addends at most, so their order is free
		}
	}
	return product
}

// port is one input of a program: each element's polynomial and its name.
type port struct {
	values []poly
	names  []string
}

// expansion turns a program's values into polynomials.
type expansion struct {
	*lane.Program
	ports     []port
	maxDegree int
	values    []poly
	uses      []int // how many readers each value has left
	work      int   // the terms handled so far
}

// maxWork admits a dense cost of the most states, and keeps a file of many such from taking hours.
const maxWork = 1 << 25

// expand returns a program's outputs. Those that are not polynomials of maxDegree have a flaw.
func expand(p *lane.Program, maxDegree int, ports ...port) (*expansion, []poly) {
	e := &expansion{p, ports, maxDegree, make([]poly, len(p.Code)), make([]int, len(p.Code)), 0}
	for i := range p.Code {
		for _, arg := range p.Code[i].Operands() {
			e.uses[arg]++
		}
	}
	for _, out := range p.Outputs {
		e.uses[out]++
	}
	for i := range p.Code {
		e.values[i] = e.value(lane.Ref(i))
		for _, arg := range p.Code[i].Operands() {
			if e.uses[arg]--; e.uses[arg] == 0 {
				e.values[arg] = poly{}
			}
		}
	}
	outputs := make([]poly, len(p.Outputs))
	for i, out := range p.Outputs {
		outputs[i] = e.values[out]
	}
	return e, outputs
}

func (e *expansion) value(at lane.Ref) poly {
	in, flawed := &e.Code[at], poly{flaw: at + 1}
	x, y := e.values[in.Args[0]], e.values[in.Args[1]]
	switch {
	case e.work > maxWork || in.HasElements():
		return flawed
	case in.Op == lane.Const:
		return constant(in.Value)
	case in.Op == lane.Input:
		if p := e.ports[in.Port].values[in.Index]; p.flaw == 0 {
			p.terms = maps.Clone(p.terms)
			return p
		}
		return flawed
	case in.Op == lane.Mul && in.Args[0] == in.Args[1] && x.radicand != nil && x.radicand.degree <= e.maxDegree:
		return poly{terms: maps.Clone(x.radicand.terms), degree: x.radicand.degree, squares: true}
	}
	constants := true
	for _, arg := range in.Operands() {
		if e.values[arg].flaw != 0 {
			return poly{flaw: e.values[arg].flaw}
		}
		constants = constants && e.values[arg].degree == 0
	}
	switch e.work += cost(in.Op, len(x.terms), len(y.terms), x.degree+y.degree <= e.maxDegree); {
	case constants: // such as a noise with no spread
		return constant(in.Eval(x.terms[term{}], y.terms[term{}], e.values[in.Args[2]].terms[term{}]))
	case in.Op == lane.Neg:
		return x.times(constant(-1))
	case in.Op == lane.Add && len(y.terms) > len(x.terms):
		return e.own(in.Args[1]).plus(1, x)
	case in.Op == lane.Add:
		return e.own(in.Args[0]).plus(1, y)
	case in.Op == lane.Sub:
		return e.own(in.Args[0]).plus(-1, y)
	case in.Op == lane.Mul && x.degree+y.degree <= e.maxDegree:
		product := x.times(y)
		product.squares = product.squares || in.Args[0] == in.Args[1]
		return product
	case in.Op == lane.Div && y.degree == 0:
		return x.times(constant(1 / y.terms[term{}]))
	case in.Op == lane.Sqrt && x.squares:
		flawed.radicand = new(e.own(in.Args[0]))
	case in.Op == lane.Abs && x.degree == 1:
		e.work += len(x.terms) * len(x.terms)
		flawed.radicand = new(x.times(x))
	}
	return flawed
}

// cost is how many terms an op handles, on operands of x and y terms.
func cost(op lane.Op, x, y int, multiplies bool) int {
	switch {
	case op == lane.Mul && multiplies:
		return x * y
	case op == lane.Add:
		return min(x, y)
	case op == lane.Sub:
		return y
	}
	return x
}

// own returns a value whose terms the caller may change. A long sum is thus built in place.
func (e *expansion) own(ref lane.Ref) poly {
	p := e.values[ref]
	if e.uses[ref] > 1 {
		e.work += len(p.terms)
		p.terms = maps.Clone(p.terms)
	}
	return p
}

var operators = map[lane.Op]string{lane.Add: "+", lane.Sub: "-", lane.Mul: "*", lane.Div: "/", lane.Pow: "^", lane.Less: "<", lane.LessEq: "<=", lane.Equal: "=="}

// describeFlaw writes an output's first flawed term in the user's names.
func (e *expansion) describeFlaw(output poly) string {
	const depth = 4
	return e.describe(output.flaw-1, depth, false)
}

func (e *expansion) describe(at lane.Ref, depth int, nested bool) string {
	in := &e.Code[at]
	switch {
	case in.Op == lane.Const:
		return strconv.FormatFloat(in.Value, 'g', 4, 64)
	case in.Op == lane.Input:
		return e.ports[in.Port].names[in.Index]
	case in.Op == lane.Element:
		return e.describe(in.Args[0], depth, nested)
	case in.Call != nil:
		return "a network"
	case in.Loop != nil:
		return "the root of an algebraic equation"
	case depth == 0:
		return "..."
	}
	operand := func(i int, nested bool) string { return e.describe(in.Args[i], depth-1, nested) }
	var text string
	switch symbol, infix := operators[in.Op]; {
	case in.Op == lane.Mul && in.Args[0] == in.Args[1]:
		return operand(0, true) + "^2"
	case infix:
		text = operand(0, true) + " " + symbol + " " + operand(1, true)
	case in.Op == lane.Neg:
		text = "-" + operand(0, true)
	case in.Op == lane.Select:
		text = operand(0, true) + " ? " + operand(1, true) + " : " + operand(2, true)
	case in.Op.Arity() == 1:
		return fmt.Sprintf("%v(%s)", in.Op, operand(0, false))
	default:
		return fmt.Sprintf("%v(%s, %s)", in.Op, operand(0, false), operand(1, false))
	}
	if nested {
		return "(" + text + ")"
	}
	return text
}
