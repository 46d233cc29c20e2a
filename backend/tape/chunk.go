package tape

import (
	"context"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// chunk rolls out a fixed number of lanes. Where a task leaves some spare, their results are dropped.
type chunk[T float32 | float64] struct {
	lanes               int
	start, step, finish *graph.Machine[T]
	products            []*product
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
	return c, nil
}

func (c *chunk[T]) bind(params []float64) {
	repeated := graph.Repeat[T](params, c.lanes)
	for _, m := range []*graph.Machine[T]{c.start, c.step, c.finish} {
		copy(m.Args[engine.PortParams], repeated)
	}
}

// rollOut runs the lanes from first on, and returns each element of their rows.
func (c *chunk[T]) rollOut(ctx context.Context, stream philox.Stream, first, used int) (columns [][]float64, steps int64, err error) {
	for i := range c.lanes {
		c.start.Args[engine.PortIndex][i] = T(first + i)
	}
	c.draw(c.start, newNoise(stream, philox.StartUniform, first, used), newNoise(stream, philox.StartNormal, first, used))
	carry, err := c.start.Run()
	if err != nil {
		return nil, 0, err
	}
	longest := 0
	for _, count := range carry[len(carry)-c.lanes:][:used] {
		if count > 0 {
			whole := int(min(count, engine.MaxSteps))
			steps, longest = steps+int64(whole), max(longest, whole)
		}
	}
	uniforms, normals := newNoise(stream, philox.StepUniform, first, used), newNoise(stream, philox.StepNormal, first, used)
	for t := 0; t < longest && ctx.Err() == nil; t++ {
		copy(c.step.Args[engine.PortCarry], carry)
		copy(c.step.Args[engine.PortIndex], graph.Repeat[T]([]float64{float64(t)}, c.lanes))
		c.draw(c.step, uniforms, normals)
		if carry, err = c.step.Run(); err != nil {
			return nil, 0, err
		}
	}
	copy(c.finish.Args[engine.PortCarry], carry)
	rows, err := c.finish.Run()
	if err != nil {
		return nil, 0, err
	}
	return c.widen(rows, used), steps, ctx.Err()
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

func (c *chunk[T]) draw(m *graph.Machine[T], uniforms, normals *noise) {
	fill(m.Args[engine.PortUniforms], c.lanes, uniforms)
	fill(m.Args[engine.PortNormals], c.lanes, normals)
}

// noise reads one sequence of draws for a run of lanes.
type noise struct {
	stream philox.Stream
	kind   philox.Kind
	first  int
	blocks [][4]float64 // each lane's latest
	drawn  int64
}

func newNoise(stream philox.Stream, kind philox.Kind, first, lanes int) *noise {
	return &noise{stream: stream, kind: kind, first: first, blocks: make([][4]float64, lanes)}
}

func fill[T float32 | float64](port []T, lanes int, n *noise) {
	for ; len(port) > 0; port, n.drawn = port[lanes:], n.drawn+1 {
		for i := range n.blocks {
			if n.drawn%4 == 0 {
				n.blocks[i] = n.stream.Draws(n.kind, uint32(n.first+i), uint32(n.drawn/4))
			}
			port[i] = T(n.blocks[i][n.drawn%4])
		}
	}
}
