package graph

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Each test shows a trap in gorgonia itself, and then that the builder avoids it.

func counting(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(i)
	}
	return values
}

// through builds body as a gorgonia graph, and evaluates what is read back from it.
func through(body func(x ...Expr) Expr, args ...[]float64) ([]float64, error) {
	sizes, constants := make([]int, len(args)), make([]Expr, len(args))
	for i, arg := range args {
		sizes[i], constants[i] = len(arg), Vector(arg...)
	}
	f, err := Define(body, sizes...)
	if err != nil {
		return nil, err
	}
	values, _ := Values(f.Call(constants...))
	return values, nil
}

func wantThrough(t *testing.T, want []float64, body func(x ...Expr) Expr, args ...[]float64) {
	t.Helper()
	if got, err := through(body, args...); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func trap(t *testing.T, sprung bool) {
	t.Helper()
	if !sprung {
		t.Error("gorgonia no longer has this trap")
	}
}

func rawVector(g *gorgonia.ExprGraph, name string, size int) *gorgonia.Node {
	return gorgonia.NewVector(g, tensor.Float64, gorgonia.WithShape(size), gorgonia.WithName(name))
}

// Random numbers enter as inputs too, so no two draws are ever merged.
func TestInputsOfOneShapeStayApart(t *testing.T) {
	g := gorgonia.NewGraph()
	for _, input := range []func() *gorgonia.Node{
		func() *gorgonia.Node { return rawVector(g, "", 2) },
		func() *gorgonia.Node { return rawVector(g, "x", 2) },
		func() *gorgonia.Node { return gorgonia.GaussianRandomNode(g, tensor.Float64, 0, 1, 2) },
	} {
		first := input()
		trap(t, input() == first)
	}
	wantThrough(t, []float64{4, 5}, func(x ...Expr) Expr { return x[0].Sub(x[1]) }, []float64{5, 7}, []float64{1, 2})
}

func TestConstantsThatDifferInTheMiddleStayApart(t *testing.T) {
	for _, shape := range [][]int{{20}, {9, 9}} {
		size := tensor.Shape(shape).TotalSize()
		a, b, g := counting(size), counting(size), gorgonia.NewGraph()
		b[size/2]++
		raw := func(values []float64) *gorgonia.Node {
			return g.AddNode(gorgonia.NewConstant(tensor.New(tensor.WithShape(shape...), tensor.WithBacking(values))))
		}
		trap(t, raw(a) == raw(b))
		wantThrough(t, []float64{float64(size / 2)}, func(x ...Expr) Expr { return x[0].Dot(b).Sub(x[0].Dot(a)) }, a)
	}
}

func TestConstantsKeepTheirPrecision(t *testing.T) {
	g := gorgonia.NewGraph()
	trap(t, g.AddNode(gorgonia.NewConstant(float32(0.1))) == g.AddNode(gorgonia.NewConstant(0.1)))
	rounded := float64(float32(0.1))
	wantThrough(t, []float64{rounded, 0.1}, func(x ...Expr) Expr { return Concat(x[0].Mul(rounded), x[0].Mul(0.1)) }, []float64{1})
}

func TestSlicesAt0And256StayApart(t *testing.T) {
	x := rawVector(gorgonia.NewGraph(), "x", 300)
	trap(t, gorgonia.Must(gorgonia.Slice(x, gorgonia.S(0))) == gorgonia.Must(gorgonia.Slice(x, gorgonia.S(256))))
	wantThrough(t, []float64{0, 256, 0, 1, 256, 257}, func(x ...Expr) Expr {
		return Concat(x[0].At(0), x[0].At(256), x[0].Slice(0, 2), x[0].Slice(256, 258))
	}, counting(300))
}

func TestShapesKeepTheirAxes(t *testing.T) {
	g := gorgonia.NewGraph()
	matrix := func(rows, cols int) *gorgonia.Node {
		return gorgonia.NewMatrix(g, tensor.Float64, gorgonia.WithShape(rows, cols), gorgonia.WithName(fmt.Sprint("m", rows, cols)))
	}
	trap(t, gorgonia.Must(gorgonia.Slice(matrix(3, 2), nil, gorgonia.S(0, 1))).Dims() == 1)
	trap(t, gorgonia.Must(gorgonia.Slice(matrix(1, 2), nil, gorgonia.S(0, 1))).Shape().TotalSize() <= 1)
	_, err := gorgonia.Add(matrix(3, 1), rawVector(g, "v", 3))
	trap(t, err == nil)
	trap(t, gorgonia.Must(gorgonia.Slice(rawVector(g, "w", 5), gorgonia.S(0, 5, 2))).Shape()[0] != 3)

	wantThrough(t, []float64{6}, func(x ...Expr) Expr { return x[0].Slice(0, 1).Dot(x[1].At(0)) }, []float64{2}, []float64{3})
	wantThrough(t, []float64{0, 2, 4}, func(x ...Expr) Expr { return Gather(x[0], 3, func(i int) int { return 2 * i }) }, counting(5))
	if _, err := through(func(x ...Expr) Expr { return Reshape(x[0], 1).Add(x[0]) }, counting(3)); err == nil {
		t.Error("a 3×1 matrix was added to a vector")
	}
}

func TestProductsKeepTheirOrderAndExtremesTakeScalars(t *testing.T) {
	square := [][]float64{{1, 2}, {3, 4}}
	wantThrough(t, []float64{21, 43, 31, 42, 1, 5, 5, 10}, func(x ...Expr) Expr {
		return Concat(Of(square).Dot(x[0]), x[0].Dot(square), x[0].Min(5), x[0].Max(5))
	}, []float64{1, 10})
	wantThrough(t, []float64{math.Inf(-1)}, func(x ...Expr) Expr { return x[0].Div(0) }, []float64{-1})
}

// Among this many additions, some of gorgonia's 32-bit hashes are likely to collide.
func TestALongSumIsRight(t *testing.T) {
	const terms = 70_000
	wantThrough(t, []float64{terms * (terms - 1) / 2}, func(x ...Expr) Expr {
		sum := x[0]
		for i := range terms {
			sum = sum.Add(i)
		}
		return sum
	}, []float64{0})
}

// Pages make a collision rare, so this test seeks one out: two inputs whose names hash alike.
func TestCollidingHashesGiveNoWrongNode(t *testing.T) {
	first, second := collidingNames(t)
	g := New()
	input := func(named int) Expr {
		g.named = named - 1
		return g.Input(1)
	}
	a, b := input(first), input(second)
	raw := gorgonia.Must(gorgonia.Neg(a.node.ref))
	trap(t, gorgonia.Must(gorgonia.Neg(b.node.ref)) == raw)

	f, err := NewFunc(Concat(a.Neg(), b.Neg()), a, b)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := Values(f.Call(Of(1), Of(2))); !slices.Equal(got, []float64{-1, -2}) || len(g.pages) < 2 {
		t.Errorf("got %v on %d pages", got, len(g.pages))
	}
}

func collidingNames(t *testing.T) (first, second int) {
	seen, g := map[uint32]int{}, New()
	for g.named < 5_000_000 {
		if g.named%16 == 0 {
			g.pages = nil
			g.turnPage()
		}
		hash := gorgonia.Must(gorgonia.Neg(g.newInput(1))).Hashcode()
		if earlier, ok := seen[hash]; ok {
			return earlier, g.named
		}
		seen[hash] = g.named
	}
	t.Fatal("no two names collide")
	return 0, 0
}

func TestOneFunctionServesManyGoroutines(t *testing.T) {
	f, err := Define(func(x ...Expr) Expr { return x[0].Square().Sum() }, 3)
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { wantThrough(t, []float64{5}, f.Call, counting(3)) })
	}
	group.Wait()
}

func TestAnUnknownOpIsNamed(t *testing.T) {
	g := New()
	x := g.Input(2)
	foreign := Expr{node: &node{graph: g, ref: gorgonia.Must(gorgonia.Sigmoid(x.node.ref)), size: 2}}
	if _, err := NewFunc(foreign.Add(1), x); err == nil || !strings.Contains(err.Error(), "sigmoid") {
		t.Errorf("got %v", err)
	}
}

func TestEveryOpIsReadBackAsItself(t *testing.T) {
	args := [][]float64{{0.3, 2}, {1.7, 2}, {5, 6}}
	for laneOp := lane.Neg; laneOp < lane.NumOps; laneOp++ {
		want := []float64{laneOp.Eval(0.3, 1.7, 5), laneOp.Eval(2, 2, 6)}
		wantThrough(t, want, func(x ...Expr) Expr { return Map(laneOp, []any{x[0], x[1], x[2]}[:laneOp.Arity()]...) }, args...)
	}
}
