package formula

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/envs/internal/syntax"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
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
	"round":    unary(graph.Expr.Round), "ceil": unary(graph.Expr.Ceil), "log10": unary(graph.Expr.Log10), "log2": unary(graph.Expr.Log2),
	"asin": unary(graph.Expr.Asin), "acos": unary(graph.Expr.Acos), "atan": unary(graph.Expr.Atan),
	"sinh": unary(graph.Expr.Sinh), "cosh": unary(graph.Expr.Cosh), "hypot": binary(graph.Expr.Hypot),
	"asinh": unary(graph.Expr.Asinh), "acosh": unary(graph.Expr.Acosh), "atanh": unary(graph.Expr.Atanh),
	"erf": unary(graph.Expr.Erf), "erfc": unary(graph.Expr.Erfc), "erfinv": unary(graph.Expr.Erfinv),
	"log1p": unary(graph.Expr.Log1p), "expm1": unary(graph.Expr.Expm1), "cbrt": unary(graph.Expr.Cbrt), "trunc": unary(graph.Expr.Trunc),
	"fmod": binary(graph.Expr.Fmod), "remainder": binary(graph.Expr.Remainder), "copysign": binary(graph.Expr.Copysign),
	"prod": unary(graph.Expr.Prod), "argmin": unary(graph.Expr.Argmin), "argmax": unary(graph.Expr.Argmax), "cross": binary(graph.Expr.Cross),
	"diag": unary(graph.Expr.Diag), "inv": unary(graph.Expr.Inv), "expm": unary(graph.Expr.Expm), "solve": binary(graph.Expr.Solve),
	"eye": unary(eye), "size": {1, 2, size}, "interp": {3, 5, interp}, "where": {3, 3, nil},
	"uniform": {2, 2, nil}, "normal": {2, 2, nil}, "lognormal": {2, 2, nil},
	"poisson": {1, 1, nil}, "bernoulli": {1, 1, nil}, "exponential": {1, 1, nil}, "choice": {1, 1, nil},
}

var (
	drawsOfOne = map[string]func(*model.Draft, graph.Expr, int) graph.Expr{
		"poisson": (*model.Draft).Poisson, "bernoulli": (*model.Draft).Bernoulli, "exponential": (*model.Draft).Exponential, "choice": (*model.Draft).Choice,
	}
	drawsOfTwo = map[string]func(*model.Draft, graph.Expr, graph.Expr, int) graph.Expr{
		"uniform": (*model.Draft).Uniform, "normal": (*model.Draft).Normal, "lognormal": (*model.Draft).LogNormal,
	}
)

func interp(args ...graph.Expr) graph.Expr {
	switch len(args) {
	case 3:
		return graph.Interp(args[0], args[1], args[2])
	case 5:
		return graph.Interp2(args[0], args[1], args[2], args[3], args[4])
	default:
		return graph.Fail(errors.New("write interp(x, xs, ys), or interp(x, y, xs, ys, table)"))
	}
}

// IsFunction says whether a word names a function.
func IsFunction(word string) bool {
	_, ok := functions[word]
	return ok
}

func (e *Evaluator) lookUp(n *syntax.Node) (function, error) {
	f, ok := functions[n.Word]
	switch fix := syntax.Instead(n.Word); {
	case !ok && e.Has(n.Word):
		return f, n.Errorf("%q is a value, not a function; for its first element write %[1]s[0], and for a product %[1]s*(...)", n.Word)
	case fix != "":
		return f, n.Errorf("unknown function %q; write %s", n.Word, fix)
	case !ok && syntax.Absent(n.Word):
		return f, n.Errorf("unknown function %q; the language has no equivalent", n.Word)
	case !ok:
		return f, n.Errorf("%w", fault.Unknown("function", n.Word, slices.Sorted(maps.Keys(functions))))
	case len(n.Args) >= f.least && len(n.Args) <= f.most:
		return f, nil
	}
	wanted := fmt.Sprint(f.least, " arguments")
	if f.most == math.MaxInt {
		wanted = "1 argument or more"
	} else if f.most > f.least {
		wanted = fmt.Sprintf("%d or %d arguments", f.least, f.most)
	} else if f.least == 1 {
		wanted = "1 argument"
	}
	return f, n.Errorf("%s takes %s, not %d", n.Word, wanted, len(n.Args))
}

func (e *Evaluator) call(n *syntax.Node, in setting) (Value, error) {
	f, err := e.lookUp(n)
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
	if drawsOfOne[n.Word] != nil || drawsOfTwo[n.Word] != nil {
		return e.draw(n, args, in)
	}
	switch n.Word {
	case "where":
		return e.choose(n, args)
	case "size": // it reads no element
		return e.result(n.Spot, f.build(exprs(args)...))
	case "dot":
		return e.dot(n.Spot, args[0], args[1])
	case "inv", "solve", "expm":
		rows, _ := shape(args[0].Expr)
		err = e.charge(n.Spot, rows*max(args[0].Size(), args[len(args)-1].Size())/64)
	case "interp": // its tables stand beside the point, and not in line with it
		points := args[:len(args)/2]
		if err = e.charge(n.Spot, args[len(points)].Size()); err == nil {
			return e.result(n.Spot, f.build(exprs(args)...), points...)
		}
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
	size := 1
	for _, arg := range args {
		if size = max(size, arg.Size()); graph.Columns(arg.Expr) > 0 {
			return Value{}, n.Errorf("%s takes scalars and vectors, not a matrix", n.Word)
		}
	}
	if n.Word == "choice" && size > 1 { // NumPy's would pick one of the elements
		return Value{}, n.Errorf("choice takes a count; to pick from a list, write list[choice(size(list))]")
	}
	if size == 1 && !in.inList {
		size = in.drawSize
	}
	var drawn graph.Expr
	if len(args) == 1 {
		drawn = drawsOfOne[n.Word](e.Draft, args[0].Expr, size)
	} else {
		drawn = drawsOfTwo[n.Word](e.Draft, args[0].Expr, args[1].Expr, size)
	}
	v, err := e.result(n.Spot, drawn, args...)
	v.lone = in.inList && size == 1
	return v, err
}
