package tape

import (
	"context"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/update"
)

// A task runs in chunks of a power of two of lanes, so that a few graphs serve every batch.
const (
	fewestLanes = 2
	mostLanes   = 2048
	mostValues  = 1 << 23 // in all the nodes of a chunk's graphs

	// These count, roughly, what a network's unit takes, and what the way back makes of a value.
	valuesPerUnit  = 10
	valuesPerValue = 4
)

type kernel[T float32 | float64] struct {
	program *engine.Program
	values  int           // of one lane
	turn    chan struct{} // full while a Run has the chunks
	chunks  map[int]*chunk[T]
}

func newKernel[T float32 | float64](p *engine.Program) engine.Kernel {
	k := &kernel[T]{program: p, turn: make(chan struct{}, 1), chunks: map[int]*chunk[T]{}}
	for _, part := range []*graph.Func{p.Plan.Start, p.Plan.Step, p.Plan.Finish} {
		for _, n := range part.Nodes[engine.PortParams+1:] {
			k.values += n.Size + valuesPerUnit*n.Network.Units()
		}
	}
	if p.Plan.Loss != nil {
		k.values *= valuesPerValue
	}
	return k
}

func (k *kernel[T]) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	if err := k.program.Check(tasks); err != nil {
		return nil, err
	}
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	results := make([]engine.Result, len(tasks))
	for i, task := range tasks {
		if err := k.run(ctx, task, &results[i]); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (k *kernel[T]) chunkFor(task engine.Task) (c *chunk[T], err error) {
	lanes := fewestLanes
	for lanes < min(task.Lanes, mostLanes) && 2*lanes*k.values <= mostValues {
		lanes *= 2
	}
	if k.chunks[lanes] == nil {
		if c, err = newChunk[T](k.program.Plan, lanes); err != nil {
			return nil, err
		}
		k.chunks[lanes] = c
	}
	return k.chunks[lanes], nil
}

func (k *kernel[T]) run(ctx context.Context, task engine.Task, result *engine.Result) (err error) {
	if task.Descent != nil {
		*result, err = update.Descend(ctx, task, update.NewPlain(task.Descent.Update), func(next engine.Task) (*engine.Result, error) {
			var one engine.Result
			return &one, k.run(ctx, next, &one)
		})
		return err
	}
	c, err := k.chunkFor(task)
	if err != nil {
		return err
	}
	c.bind(task.Params)
	for _, product := range k.program.Products {
		result.Products = append(result.Products, make([]float64, product.Left.Len*product.Right.Len))
	}
	if plan := k.program.Plan; plan.Loss != nil {
		result.Gradient, result.Notes = make([]float64, len(task.Params)), make([]float64, plan.Adjust.Size()-plan.Step.Size())
	}
	totals := make([]engine.Moments, k.program.Stats)
	for first := 0; first < task.Lanes; first += c.lanes {
		columns, err := c.rollOut(ctx, task.Stream, first, min(c.lanes, task.Lanes-first), result)
		if err != nil {
			return err
		}
		for i := range totals {
			totals[i].Merge(moments(columns[i]))
		}
		for i, p := range c.products {
			if err := p.addTo(result.Products[i], columns); err != nil {
				return err
			}
		}
		if task.Rows {
			result.Rows = appendRows(result.Rows, columns)
		}
	}
	for _, total := range totals {
		result.Mean, result.Variance = append(result.Mean, total.Mean), append(result.Variance, total.Variance())
	}
	return nil
}

func moments(values []float64) engine.Moments {
	count := float64(len(values))
	if count == 1 {
		return engine.Moments{Count: 1, Mean: values[0]}
	}
	mean, variance := stat.PopMeanVariance(values, nil)
	return engine.Moments{Count: count, Mean: mean, Squares: max(variance, 0) * count}
}

func appendRows(rows []float64, columns [][]float64) []float64 {
	for lane := 0; len(columns) > 0 && lane < len(columns[0]); lane++ {
		for _, column := range columns {
			rows = append(rows, column[lane])
		}
	}
	return rows
}
