package graph

import (
	"slices"
	"testing"
)

// checkMachine runs a function of one pair twice, on three lanes, against the same in plain Go.
func checkMachine(t *testing.T, body func(x Expr) Expr, plain func(a, b float64) float64) *Machine[float64] {
	t.Helper()
	f, err := Define(func(args ...Expr) Expr { return body(args[1]) }, 0, 2, 1)
	if err != nil {
		t.Fatal(err)
	}
	m, err := NewMachine[float64](f, 3)
	if err != nil {
		t.Fatal(err)
	}
	for _, x := range [][]float64{{1, 2, 3, 4, 5, 6}, {-7, 0, 9, 2, -1, 8}} {
		copy(m.Args[1], x)
		got, err := m.Run()
		if want := []float64{plain(x[0], x[3]), plain(x[1], x[4]), plain(x[2], x[5])}; err != nil || !slices.Equal(got, want) {
			t.Errorf("on %v: got %v, %v; want %v", x, got, err, want)
		}
		if !slices.Equal(m.Args[1], x) {
			t.Errorf("the argument %v became %v", x, m.Args[1])
		}
	}
	return m
}

func TestMachineRunsFunctionsWithNoWork(t *testing.T) {
	checkMachine(t, func(Expr) Expr { return Vector(4) }, func(_, _ float64) float64 { return 4 })
	checkMachine(t, func(x Expr) Expr { return x.At(1) }, func(_, b float64) float64 { return b })
}

// Each link of the chain is the last use of the one before on its page, where gorgonia works in
// place, and all are read again from the last pages.
func TestMachineKeepsValuesThatLaterPagesRead(t *testing.T) {
	const links = 1500
	m := checkMachine(t, func(x Expr) Expr {
		chain, step := []Expr{x.At(0)}, x.At(1)
		for i := range links {
			chain = append(chain, chain[i].Add(step))
		}
		return Concat(chain...).Sum()
	}, func(a, b float64) float64 { return (links + 1) * (a + b*links/2) })
	if len(m.tapes) < 2 {
		t.Errorf("the graph has %d page", len(m.tapes))
	}
}
