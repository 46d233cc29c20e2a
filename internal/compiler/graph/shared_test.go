package graph

import (
	"math"
	"runtime"
	"testing"
	"weak"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

func mustShare(t *testing.T, body func(x ...Expr) Expr) *Func {
	t.Helper()
	f, err := Shared(body, 64, 2)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestOnlyEqualFunctionsAreShared(t *testing.T) {
	network := func(first int, hidden ...int) func(x ...Expr) Expr {
		return func(x ...Expr) Expr {
			return Network(lane.Network{Inputs: 2, Hidden: hidden, Outputs: 1}, x[0], first, x[1])
		}
	}
	names := map[*Func]string{}
	for name, body := range map[string]func(x ...Expr) Expr{
		"a sum":            func(x ...Expr) Expr { return x[1].Add(0) },
		"another constant": func(x ...Expr) Expr { return x[1].Add(math.Copysign(0, -1)) },
		"another op":       func(x ...Expr) Expr { return x[1].Sub(0) },
		"an argument":      func(x ...Expr) Expr { return x[0] },
		"another argument": func(x ...Expr) Expr { return x[1] },
		"an element":       func(x ...Expr) Expr { return x[0].Slice(0, 1) },
		"another element":  func(x ...Expr) Expr { return x[0].Slice(1, 2) },
		"another operand":  func(x ...Expr) Expr { return x[1].Slice(0, 1) },
		"a table":          func(x ...Expr) Expr { return Lookup(lane.NewTable([]float64{1}), x[1]) },
		"another table":    func(x ...Expr) Expr { return Lookup(lane.NewTable([]float64{2}), x[1]) },
		"a network":        network(0, 3),
		"other weights":    network(1, 3),
		"another layer":    network(0, 4),
	} {
		f := mustShare(t, body)
		if other, taken := names[f]; taken {
			t.Errorf("%s was taken for %s", name, other)
		}
		if names[f] = name; mustShare(t, body) != f {
			t.Errorf("%s was built twice", name)
		}
	}
}

func TestSharingKeepsNoFunctionAlive(t *testing.T) {
	held := weak.Make(mustShare(t, func(x ...Expr) Expr { return x[0].Mul(7) }))
	if runtime.GC(); held.Value() != nil {
		t.Error("a function outlived its last user")
	}
}
