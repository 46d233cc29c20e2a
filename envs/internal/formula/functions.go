package formula

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/envs/internal/syntax"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
)

type function struct {
	least, most int // arguments
	build       func(args ...graph.Expr) graph.Expr
}

func unary(f func(graph.Expr) graph.Expr) function {
	return function{1, 1, func(args ...graph.Expr) graph.Expr { return f(args[0]) }}
}

func binary(f func(graph.Expr, any) graph.Expr) function {
	return function{2, 2, func(args ...graph.Expr) graph.Expr { return f(args[0], args[1]) }}
}

// extreme reduces one argument, and compares two element by element.
func extreme(reduce func(graph.Expr) graph.Expr, pair func(graph.Expr, any) graph.Expr) function {
	return function{1, math.MaxInt, func(args ...graph.Expr) graph.Expr {
		if len(args) == 1 {
			return reduce(args[0])
		}
		return pair(args[0], args[1])
	}}
}

var functions = map[string]function{
	"abs": unary(graph.Expr.Abs), "sign": unary(graph.Expr.Sign), "sqrt": unary(graph.Expr.Sqrt),
	"exp": unary(graph.Expr.Exp), "log": unary(graph.Expr.Log), "floor": unary(graph.Expr.Floor),
	"sin": unary(graph.Expr.Sin), "cos": unary(graph.Expr.Cos), "tan": unary(graph.Expr.Tan), "tanh": unary(graph.Expr.Tanh),
	"sum": unary(graph.Expr.Sum), "mean": unary(graph.Expr.Mean), "norm": unary(graph.Expr.Norm),
	"transpose": unary(graph.Expr.Transpose),
	"atan2":     binary(graph.Expr.Atan2), "mod": binary(graph.Expr.Mod), "dot": binary(graph.Expr.Dot),
	"min": extreme(graph.Expr.Least, graph.Expr.Min), "max": extreme(graph.Expr.Greatest, graph.Expr.Max),
	"clip":     {3, 3, func(args ...graph.Expr) graph.Expr { return args[0].Clip(args[1], args[2]) }},
	"concat":   {1, math.MaxInt, concat},
	"linspace": {3, 3, linspace},
	"uniform":  {2, 2, nil}, "normal": {2, 2, nil},
}

// IsFunction says whether a word names a function.
func IsFunction(word string) bool {
	_, ok := functions[word]
	return ok
}

// instead says what to write for functions that other languages have.
var instead = map[string]string{
	"pow": "x^y", "ln": "log(x)", "log10": "log(x)/log(10)", "atan": "atan2(x, 1)", "asin": "atan2(x, sqrt(1 - x^2))",
	"acos": "atan2(sqrt(1 - x^2), x)", "ceil": "-floor(-x)", "round": "floor(x + 0.5)", "clamp": "clip(x, low, high)",
	"minimum": "min(x, y)", "maximum": "max(x, y)", "where": "condition ? x : y", "if": "condition ? x : y",
	"sinh": "(exp(x) - exp(-x))/2", "cosh": "(exp(x) + exp(-x))/2", "zeros": "linspace(0, 0, n)", "ones": "linspace(1, 1, n)",
}

func lookUp(n *syntax.Node) (function, error) {
	f, ok := functions[n.Word]
	switch fix, foreign := instead[n.Word]; {
	case foreign:
		return f, n.Errorf("unknown function %q; write %s", n.Word, fix)
	case !ok:
		return f, n.Errorf("%w", fault.Unknown("function", n.Word, slices.Sorted(maps.Keys(functions))))
	case len(n.Args) >= f.least && len(n.Args) <= f.most:
		return f, nil
	}
	wanted := fmt.Sprint(f.least, " arguments")
	if f.most > f.least {
		wanted = "1 argument or more"
	} else if f.least == 1 {
		wanted = "1 argument"
	}
	return f, n.Errorf("%s takes %s, not %d", n.Word, wanted, len(n.Args))
}

func (e *Evaluator) call(n *syntax.Node, in setting) (Value, error) {
	f, err := lookUp(n)
	if err != nil {
		return Value{}, err
	}
	var args []Value
	if n.Word == "concat" {
		args, err = e.items(n, in)
	} else {
		args, err = e.evalAll(n.Args, in)
	}
	if err != nil {
		return Value{}, err
	}
	switch n.Word {
	case "uniform", "normal":
		return e.draw(n, args, in)
	case "dot":
		err = e.charge(n.Spot, args[0].Size()*max(graph.Columns(args[1].Expr), 1))
	case "min", "max":
		for ; err == nil && len(args) > 2; args = args[1:] {
			args[1], err = e.result(n.Spot, f.build(args[0].Expr, args[1].Expr), args[:2]...)
		}
	}
	if err != nil {
		return Value{}, err
	}
	return e.result(n.Spot, f.build(exprs(args)...), args...)
}

func (e *Evaluator) draw(n *syntax.Node, args []Value, in setting) (Value, error) {
	if in.drawSize == 0 {
		return Value{}, n.Errorf("%s may stand only in init, draw and sample; declare a [[noise]] for it, and read that", n.Word)
	}
	if graph.Columns(args[0].Expr) > 0 || graph.Columns(args[1].Expr) > 0 {
		return Value{}, n.Errorf("%s takes scalars and vectors, not a matrix", n.Word)
	}
	size := max(args[0].Size(), args[1].Size())
	if size == 1 && !in.inList {
		size = in.drawSize
	}
	sample := e.Draft.Normal
	if n.Word == "uniform" {
		sample = e.Draft.Uniform
	}
	v, err := e.result(n.Spot, sample(args[0].Expr, args[1].Expr, size), args...)
	v.lone = in.inList && size == 1
	return v, err
}
