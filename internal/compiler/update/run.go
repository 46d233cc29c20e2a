package update

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Machine runs the two kinds of op that take an update's time.
type Machine interface {
	Map(op *engine.Op, memory []float64)
	Multiply(op *engine.Op, memory []float64)
}

// Descend runs a task's descent. It reads what rollOut returns before it calls that again, and allocates nothing between.
func Descend(ctx context.Context, task engine.Task, m Machine, rollOut func(engine.Task) (*engine.Result, error)) (total engine.Result, err error) {
	d := task.Descent
	memory := make([]float64, d.Size)
	copy(memory, d.Memory)
	task.Descent, task.Params = nil, slices.Clone(task.Params)
	for row := range slices.Chunk(d.Schedule, d.Row.Len()) {
		copy(d.Row.In(memory), row)
		Run(m, d.Before, memory)
		copy(task.Params, d.Params.In(memory))
		r, err := rollOut(task)
		if err != nil {
			return total, err
		}
		if err := ctx.Err(); err != nil {
			return total, err
		}
		if r.Steps != int64(row[0])*int64(task.Lanes) {
			return total, fmt.Errorf("the schedule has %v steps where the rollout took %d", row[0], r.Steps/int64(task.Lanes))
		}
		copy(d.Means.In(memory), r.Mean)
		copy(d.Gradient.In(memory), r.Gradient)
		copy(d.Notes.In(memory), r.Notes)
		Run(m, d.After, memory)
		task.Iteration, total.Steps = task.Iteration+1, total.Steps+r.Steps
	}
	total.Memory = slices.Clone(memory[:d.Kept])
	return total, nil
}

// Run runs some of an update's ops.
func Run(m Machine, ops []engine.Op, memory []float64) {
	for i := 0; i < len(ops); i++ {
		switch op := &ops[i]; op.Kind {
		case engine.Map:
			m.Map(op, memory)
		case engine.Multiply:
			m.Multiply(op, memory)
		case engine.Orthonormalize:
			orthonormalize(op.Views[0].In(memory), op.Views[0].Columns)
		case engine.Skip:
			if memory[op.Views[0].At] == 0 {
				i += op.Count
			}
		}
	}
}

func orthonormalize(rows []float64, width int) {
	for ; len(rows) > 0; rows = rows[width:] {
		row := rows[:width]
		square := floats.Dot(row, row)
		floats.Scale(math.Sqrt(square)/square, row)
		for later := rows[width:]; len(later) > 0; later = later[width:] {
			floats.AddScaled(later[:width], -floats.Dot(row, later[:width]), row)
		}
	}
}

// Plain is the machine that defines the ops, one number at a time.
type Plain []*lane.Evaluator

// NewPlain prepares to run an update.
func NewPlain(u *engine.Update) (p Plain) {
	for _, body := range u.Bodies {
		p = append(p, lane.NewEvaluator(body))
	}
	return p
}

// Map implements Machine.
func (p Plain) Map(op *engine.Op, memory []float64) {
	values, rows := make([]float64, len(op.Views)), len(op.Views)-op.Scalars
	for i := rows; i < len(values); i++ {
		values[i] = memory[op.Views[i].At]
	}
	for column := range op.Views[0].Columns {
		for i := op.Written; i < rows; i++ {
			values[i] = memory[op.Views[i].Cell(0, column)]
		}
		p[op.Body].Eval(values[:op.Written], values[rows:], values[op.Written:rows])
		for i, value := range values[:op.Written] {
			memory[op.Views[i].Cell(0, column)] = value
		}
	}
}

// Multiply implements Machine.
func (Plain) Multiply(op *engine.Op, memory []float64) {
	to, left, right := op.Views[0], op.Views[1], op.Views[2]
	for i := range to.Rows {
		for j := range to.Columns {
			sum := 0.0
			for k := range left.Columns {
				sum += memory[left.Cell(i, k)] * memory[right.Cell(k, j)]
			}
			if op.Keep != 0 {
				sum += op.Keep * memory[to.Cell(i, j)]
			}
			memory[to.Cell(i, j)] = sum
		}
	}
}
