package tape

import (
	"context"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// chunk rolls out a fixed number of lanes. Where a task leaves some spare, their results are dropped.
type chunk[T float32 | float64] struct {
	lanes               int
	start, step, finish *graph.Machine[T]
	products            []*product
	reverse             *reverse[T] // nil without a loss
	uniforms, normals   *noise      // of the steps of the lanes at hand
}

func newChunk[T float32 | float64](plan *engine.Plan, lanes int) (c *chunk[T], err error) {
	c = &chunk[T]{lanes: lanes}
	if c.start, err = graph.NewMachine[T](plan.Start, lanes); err != nil {
		return nil, err
	}
	if c.step, err = graph.NewMachine[T](plan.Step, lanes); err != nil {
		return nil, err
	}
	if c.finish, err = graph.NewMachine[T](plan.Finish, lanes); err != nil {
		return nil, err
	}
	for _, spans := range plan.Products {
		p, err := newProduct(spans, lanes)
		if err != nil {
			return nil, err
		}
		c.products = append(c.products, p)
	}
	if plan.Loss != nil {
		c.reverse, err = newReverse[T](plan, lanes)
	}
	return c, err
}

func (c *chunk[T]) bind(params []float64) {
	for _, m := range []*graph.Machine[T]{c.start, c.step, c.finish} {
		m.Bind(params)
	}
	if c.reverse != nil {
		c.reverse.bind(params)
	}
}

// rollOut runs the lanes from first on, and returns each element of their rows. It adds their steps
// and their gradient to a result.
func (c *chunk[T]) rollOut(ctx context.Context, stream philox.Stream, first, used int, result *engine.Result) (columns [][]float64, err error) {
	for i := range c.lanes {
		c.start.Args[engine.PortIndex][i] = T(first + i)
	}
	fill(c.start.Args[engine.PortUniforms], c.lanes, newNoise(stream, philox.StartUniform, first, used), 0)
	fill(c.start.Args[engine.PortNormals], c.lanes, newNoise(stream, philox.StartNormal, first, used), 0)
	carry, err := c.start.Run()
	if err != nil {
		return nil, err
	}
	steps := 0
	for _, count := range carry[len(carry)-c.lanes:][:used] {
		if count > 0 {
			whole := int(min(count, engine.MaxSteps))
			result.Steps, steps = result.Steps+int64(whole), max(steps, whole)
		}
	}
	c.uniforms, c.normals = newNoise(stream, philox.StepUniform, first, used), newNoise(stream, philox.StepNormal, first, used)
	if c.reverse == nil {
		carry, _, err = c.advance(ctx, carry, 0, steps, 0)
	} else {
		carry, err = c.differentiate(ctx, carry, steps, used, result)
	}
	if err != nil {
		return nil, err
	}
	copy(c.finish.Args[engine.PortCarry], carry)
	rows, err := c.finish.Run()
	if err != nil {
		return nil, err
	}
	return c.widen(rows, used), ctx.Err()
}

// advance takes the steps from first up to end. Unless every is 0, it keeps the carry before every so many.
func (c *chunk[T]) advance(ctx context.Context, carry []T, first, end, every int) (last []T, kept [][]T, err error) {
	for t := first; t < end && err == nil; t++ {
		if every > 0 && (t-first)%every == 0 {
			kept = append(kept, slices.Clone(carry))
		}
		c.prepare(c.step, carry, t)
		if err = ctx.Err(); err == nil {
			carry, err = c.step.Run()
		}
	}
	return slices.Clone(carry), kept, err
}

// prepare gives a machine the inputs of step t.
func (c *chunk[T]) prepare(m *graph.Machine[T], carry []T, t int) {
	copy(m.Args[engine.PortCarry], carry)
	copy(m.Args[engine.PortIndex], graph.Repeat[T]([]float64{float64(t)}, c.lanes))
	fill(m.Args[engine.PortUniforms], c.lanes, c.uniforms, t)
	fill(m.Args[engine.PortNormals], c.lanes, c.normals, t)
}

func (c *chunk[T]) widen(rows []T, used int) [][]float64 {
	columns := make([][]float64, len(rows)/c.lanes)
	for i := range columns {
		columns[i] = make([]float64, used)
		for lane := range used {
			columns[i][lane] = float64(rows[i*c.lanes+lane])
		}
	}
	return columns
}

// noise reads one sequence of draws for a run of lanes.
type noise struct {
	stream philox.Stream
	kind   philox.Kind
	first  int
	blocks [][4]float64 // each lane's latest
	block  int64
}

func newNoise(stream philox.Stream, kind philox.Kind, first, lanes int) *noise {
	return &noise{stream: stream, kind: kind, first: first, blocks: make([][4]float64, lanes), block: -1}
}

// fill gives a port its draws of step t.
func fill[T float32 | float64](port []T, lanes int, n *noise, t int) {
	for draw := int64(t) * int64(len(port)/lanes); len(port) > 0; port, draw = port[lanes:], draw+1 {
		for i := range n.blocks {
			if draw/4 != n.block {
				n.blocks[i] = n.stream.Draws(n.kind, uint32(n.first+i), uint32(draw/4))
			}
			port[i] = T(n.blocks[i][draw%4])
		}
		n.block = draw / 4
	}
}
