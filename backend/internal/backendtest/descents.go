package backendtest

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/update"
)

// steeringUpdate trains the network of a spoiled program with every kind of op. A row is the steps, a rate and whether to turn.
func (s suite) steeringUpdate(p *engine.Program) *engine.Update {
	b, layer := &update.Builder{}, steering.Layers()[0]
	b.Params = b.Cells(p.Params())
	moments, axes, means, notes := b.Matrix(layer.Rows, layer.Rows), b.Matrix(layer.Rows, layer.Rows), b.Cells(p.Stats), b.Cells(p.Reverse.Notes)
	b.KeepAll()
	b.Row, b.Means, b.Gradient, b.Notes = b.Cells(3), b.Cells(p.Stats), b.Cells(steering.Weights()), b.Cells(p.Reverse.Notes)
	rate, turn, weights := b.Row.Part(1, 1, 1), b.Row.Part(2, 1, 1), b.Params.Part(0, 1, steering.Weights())
	gradient, turned := b.Gradient.Part(layer.First, layer.Rows, layer.Stride), b.Matrix(layer.Rows, layer.Stride)
	b.Copy(b.Params.Part(p.Params()-1, 1, 1), b.Row.Part(0, 1, 1))
	b.RollOut()
	b.Orthonormalize(b.Gradient)
	b.AddProduct(moments, 0.9, gradient, gradient.T())
	b.If(turn, func() {
		b.Copy(axes.Flat(), moments.Flat())
		b.Map(func(c *update.Columnwise) { c.Set(axes.Diagonal(), c.Each(axes.Diagonal()).Add(0.5)) })
		b.Orthonormalize(axes)
	})
	b.Multiply(turned, axes.T(), gradient)
	b.Copy(gradient.Flat(), turned.Flat())
	b.Map(func(c *update.Columnwise) {
		c.Set(weights, c.Each(weights).Sub(c.Each(b.Gradient).Tanh().Mul(c.Scalar(rate))))
	})
	for _, pair := range [][2]engine.View{{means, b.Means}, {notes, b.Notes}} {
		b.Map(func(c *update.Columnwise) { c.Set(pair[0], c.Each(pair[0]).Add(c.Each(pair[1]).Mul(c.Scalar(rate)))) })
	}
	u, err := b.Finish()
	s.must(err)
	return u
}

// descending gives a task so many updates, whose rollouts differ in length.
func descending(task engine.Task, u *engine.Update, updates int) engine.Task {
	task.Descent = &engine.Descent{Update: u, Memory: make([]float64, u.Kept)}
	copy(task.Descent.Memory, task.Params)
	for k := range updates {
		task.Descent.Schedule = append(task.Descent.Schedule, float64(3+k%4+15*(k%25/24)), 0.02/float64(1+k/10), float64(1-min(k%7, 1)))
	}
	return task
}

// agreeOnDescent holds a result to the plain machine, on the oracle's gradients.
func (s suite) agreeOnDescent(p *engine.Program, task engine.Task, got engine.Result) {
	s.Helper()
	want, err := update.Descend(s.Context(), task, update.NewPlain(task.Descent.Update), func(next engine.Task) (*engine.Result, error) {
		return &s.runOn(s.oracle, p, next)[0], nil
	})
	s.must(err)
	if len(got.Memory) != len(want.Memory) || got.Steps != want.Steps {
		s.Fatalf("got %d cells after %d steps, want %d after %d", len(got.Memory), got.Steps, len(want.Memory), want.Steps)
	}
	if at := s.firstGap(got.Memory, want.Memory); at >= 0 {
		s.Errorf("after %d updates of %d lanes, cell %d is %v, want %v", task.Descent.Updates(), task.Lanes, at, got.Memory[at], want.Memory[at])
	}
}

// descents mixes long ones and short, one that loses lanes on the way back, and a single batch.
func (s suite) descents() {
	p := s.compile(spoiled(steered(engine.Draws{Normals: 2}, steering), steering))
	u := s.steeringUpdate(p)
	tasks := []engine.Task{
		descending(spoiledTask(steering, s.scaled(200, 70), 0, infiniteSlope, 5, 1), u, 3),
		spoiledTask(steering, 9, 4, healthy, 1, 0),
		descending(spoiledTask(steering, 11, 0, healthy, 1, 0), u, 100),
		descending(spoiledTask(steering, 1, 0, healthy, 1, 0), u, 1),
	}
	results := s.runOn(s.backend, p, tasks...)
	for i, task := range tasks {
		if i != 2 {
			s.checkSame("alone", s.runOn(s.backend, p, task)[0], results[i])
		}
		if task.Descent != nil {
			s.agreeOnDescent(p, task, results[i])
		}
	}
	if moved := results[2].Memory[:len(tasks[2].Params)-1]; !finite(slices.Max(moved)) || s.firstGap(moved, tasks[2].Params[:len(moved)]) < 0 {
		s.Errorf("a hundred updates led to %v", moved)
	}
}

func (s suite) descentCancellation() {
	p := s.compile(spoiled(steered(engine.Draws{Normals: 2}, steering), steering))
	task, u := spoiledTask(steering, 67, 0, healthy, 1, 0), s.steeringUpdate(p)
	s.checkCancellation(p, descending(task, u, 1), descending(task, u, 1<<20))
}

// updateOps runs each on sizes that leave a tile or a block partly filled, with every factor transposed and not.
func (s suite) updateOps() {
	p, b := s.compile(spoiled(steered(engine.Draws{Normals: 2}, steering), steering)), &update.Builder{}
	b.RollOut()
	factor := func(rows, columns int, transposed bool) engine.View {
		if transposed {
			return b.Matrix(columns, rows).T()
		}
		return b.Matrix(rows, columns)
	}
	for i, size := range [][3]int{{1, 1, 1}, {1, 70, 70}, {33, 17, 9}, {17, 1, 35}, {9, 5, 16}, {3, 0, 2}, {8, 8, 8}, {40, 3, 31}} {
		b.AddProduct(b.Matrix(size[0], size[2]), float64(i%3)/2, factor(size[0], size[1], i&1 > 0), factor(size[1], size[2], i&2 > 0))
	}
	for _, size := range [][2]int{{1, 1}, {1, 700}, {3, 5}, {70, 150}} {
		b.Orthonormalize(b.Matrix(size[0], size[1]))
	}
	for _, columns := range []int{0, 1, 65, 1100} {
		first, second, scalar := b.Cells(columns), b.Cells(columns), b.Cells(1)
		b.Map(func(c *update.Columnwise) {
			c.Set(first, c.Each(second))
			c.Set(second, c.Each(first).Abs().Pow(c.Scalar(scalar).Cos()).Min(3))
		})
	}
	zero, infinite, forgotten := b.Cells(3), b.Cells(3), b.Cells(1)
	b.Orthonormalize(zero)
	b.Orthonormalize(infinite)
	b.Multiply(forgotten, b.Cells(1), b.Cells(1))
	b.KeepAll()
	b.Row = b.Cells(1)
	u, err := b.Finish()
	s.must(err)

	task, random := spoiledTask(steering, 1, 1, healthy, 1, 0), rand.New(rand.NewPCG(1, 2))
	task.Descent = &engine.Descent{Update: u, Schedule: []float64{1}}
	for range u.Kept {
		task.Descent.Memory = append(task.Descent.Memory, random.NormFloat64())
	}
	clear(zero.In(task.Descent.Memory))
	task.Descent.Memory[infinite.At+1], task.Descent.Memory[forgotten.At] = 1e200, math.NaN()
	s.agreeOnDescent(p, task, s.runOn(s.backend, p, task)[0])
}
