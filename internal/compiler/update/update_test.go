package update_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/update"
)

func after(t *testing.T, b *update.Builder, memory ...float64) []float64 {
	t.Helper()
	u, err := b.Finish()
	if err != nil {
		t.Fatal(err)
	}
	update.Run(update.NewPlain(u), u.After, memory)
	return memory
}

func TestOpsOnSmallNumbers(t *testing.T) {
	nan := math.NaN()
	for name, c := range map[string]struct {
		build      func(*update.Builder)
		from, want []float64
	}{
		"a product with a transpose": {
			func(b *update.Builder) { b.AddProduct(b.Cells(2), 0.5, b.Cells(2), b.Matrix(2, 2).T()) },
			[]float64{2, 4, 1, 10, 1, 2, 3, 4}, []float64{22, 45, 1, 10, 1, 2, 3, 4},
		},
		"two rows": {
			func(b *update.Builder) { b.Orthonormalize(b.Matrix(2, 2)) },
			[]float64{3, 4, 0, 7}, []float64{0.6, 0.8, -0.8, 0.6},
		},
		"rows with no length": {
			func(b *update.Builder) { b.Orthonormalize(b.Cells(1)); b.Orthonormalize(b.Cells(2)) },
			[]float64{0, 1, 1e300}, []float64{nan, nan, nan},
		},
		"a swap on a diagonal": {
			func(b *update.Builder) {
				diagonal, row, scalar := b.Matrix(2, 2).Diagonal(), b.Cells(2), b.Cells(1)
				b.Map(func(c *update.Columnwise) {
					c.Set(row, c.Each(diagonal))
					c.Set(diagonal, c.Each(row).Sub(c.Scalar(scalar)))
				})
			},
			[]float64{1, 2, 3, 4, 50, 60, 1}, []float64{49, 2, 3, 59, 1, 4, 1},
		},
		"a skip within another": {
			func(b *update.Builder) {
				yes, no, first, second := b.Cells(1), b.Cells(1), b.Cells(1), b.Cells(1)
				b.If(yes, func() {
					b.If(no, func() { b.Copy(first, yes) })
					b.Copy(second, yes)
				})
			},
			[]float64{7, 0, 1, 2}, []float64{7, 0, 1, 7},
		},
	} {
		b := &update.Builder{}
		c.build(b)
		same := func(a, b float64) bool { return math.Abs(a-b) < 1e-15 || math.IsNaN(a) && math.IsNaN(b) }
		if got := after(t, b, c.from...); !floats.EqualFunc(got, c.want, same) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestViewsThatDoNotFitAreRefused(t *testing.T) {
	for name, build := range map[string]func(*update.Builder){
		"rows of two lengths":   func(b *update.Builder) { b.Copy(b.Cells(2), b.Cells(3)) },
		"a product's factors":   func(b *update.Builder) { b.Multiply(b.Cells(2), b.Cells(3), b.Matrix(2, 3)) },
		"a product in place":    func(b *update.Builder) { row := b.Cells(2); b.Multiply(row, row, b.Matrix(2, 2)) },
		"columns taken as rows": func(b *update.Builder) { b.Orthonormalize(b.Matrix(3, 2).T()) },
		"too many rows":         func(b *update.Builder) { b.Orthonormalize(b.Matrix(engine.MostOrthonormal+1, 1000)) },
	} {
		b := &update.Builder{}
		build(b)
		if _, err := b.Finish(); err == nil || !strings.Contains(err.Error(), "do not fit") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAKeyFollowsTheBodiesAlone(t *testing.T) {
	key := func(size int, factors ...float64) string {
		b := &update.Builder{}
		for _, factor := range factors {
			row := b.Cells(size)
			b.Map(func(c *update.Columnwise) { c.Set(row, c.Each(row).Mul(factor)) })
		}
		u, _ := b.Finish()
		return u.Key
	}
	if key(1, 2, 3) != key(9, 3, 2, 2) || key(1, 2, 3) == key(1, 2, 4) {
		t.Error("it does not")
	}
}

func TestADescentFeedsEachRolloutFromTheLast(t *testing.T) {
	b := &update.Builder{}
	b.Params = b.Cells(1)
	b.KeepAll()
	b.Row, b.Means, b.Gradient, b.Notes = b.Cells(2), b.Cells(1), b.Cells(1), b.Cells(1)
	b.Map(func(c *update.Columnwise) { c.Set(b.Params, c.Each(b.Params).Add(c.Each(b.Row.Part(1, 1, 1)))) })
	b.RollOut()
	b.Map(func(c *update.Columnwise) {
		c.Set(b.Params, c.Each(b.Gradient).Mul(c.Each(b.Means)).Add(c.Each(b.Notes)))
	})
	u, _ := b.Finish()
	task := engine.Task{Lanes: 2, Params: []float64{0, 9}, Descent: &engine.Descent{Update: u, Memory: []float64{1}, Schedule: []float64{5, 1, 5, 10}}}
	var seen []float64
	rollOut := func(next engine.Task) (*engine.Result, error) {
		seen = append(append(seen, next.Params...), float64(next.Iteration))
		return &engine.Result{Steps: 10, Mean: []float64{3}, Gradient: next.Params, Notes: []float64{0.5}}, nil
	}
	got, err := update.Descend(t.Context(), task, update.NewPlain(u), rollOut)
	if err != nil || got.Steps != 20 || !slices.Equal(got.Memory, []float64{50}) || !slices.Equal(seen, []float64{2, 9, 0, 16.5, 9, 1}) {
		t.Errorf("got %+v and %v, by way of %v", got, err, seen)
	}
	task.Descent.Schedule[2] = 4
	if _, err := update.Descend(t.Context(), task, update.NewPlain(u), rollOut); err == nil {
		t.Error("a schedule with the wrong steps passed")
	}
}
