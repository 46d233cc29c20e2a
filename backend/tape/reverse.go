package tape

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// reverse holds the machines of the way back.
type reverse[T float32 | float64] struct {
	loss, step *graph.Derivative[T]
	adjust     *graph.Machine[T]
}

func newReverse[T float32 | float64](plan *engine.Plan, lanes int) (r *reverse[T], err error) {
	r = &reverse[T]{}
	if r.loss, err = graph.NewDerivative[T](plan.Loss, engine.PortCarry, lanes); err != nil {
		return nil, err
	}
	if r.step, err = graph.NewDerivative[T](plan.Step, engine.PortCarry, lanes); err != nil {
		return nil, err
	}
	r.adjust, err = graph.NewMachine[T](plan.Adjust, lanes)
	return r, err
}

func (r *reverse[T]) bind(params []float64) {
	r.loss.Bind(params)
	r.step.Bind(params)
	r.adjust.Bind(params)
}

// trail is what the way forward leaves for the way back: the carry before every stride-th step.
type trail[T float32 | float64] struct {
	steps, stride int
	checkpoints   [][]T
}

// differentiate rolls a carry forward and returns it. It adds the first used lanes' gradient and notes to a result.
func (c *chunk[T]) differentiate(ctx context.Context, carry []T, steps, used int, result *engine.Result) (last []T, err error) {
	path := trail[T]{steps: steps, stride: int(math.Sqrt(float64(steps))) + 1}
	if last, path.checkpoints, err = c.advance(ctx, carry, 0, steps, path.stride); err != nil {
		return nil, err
	}
	lost := append(make([]bool, used), slices.Repeat([]bool{true}, c.lanes-used)...)
	gradient := make([]float64, len(result.Gradient))
	copy(c.reverse.loss.Args[engine.PortCarry], last)
	loss, seed, err := c.reverse.loss.Pull(graph.Repeat[T]([]float64{1}, c.lanes), lost, gradient)
	if err != nil {
		return nil, err
	}
	graph.MarkLost(lost, loss)
	// A lane that is lost on the way back has spoiled the sum, so the way is taken again without it.
	for slices.Contains(lost, false) {
		before := slices.Clone(lost)
		clear(gradient)
		notes, err := c.goBack(ctx, path, seed, lost, gradient)
		if err != nil {
			return nil, err
		}
		if slices.Equal(lost, before) {
			floats.Add(result.Gradient, gradient)
			for i, note := range notes {
				if !lost[i%c.lanes] {
					result.Notes[i/c.lanes] += float64(note)
				}
			}
			break
		}
	}
	for _, isLost := range lost[:used] {
		if isLost {
			result.Lost++
		}
	}
	return last, nil
}

// goBack takes the last carry's adjoint back through every step, and returns the notes.
func (c *chunk[T]) goBack(ctx context.Context, path trail[T], seed []T, lost []bool, gradient []float64) (notes []T, err error) {
	step, adjust := c.reverse.step, c.reverse.adjust
	adjoint := adjust.Args[engine.PortAdjoint]
	clear(adjoint)
	copy(adjoint, seed)
	for i, checkpoint := range slices.Backward(path.checkpoints) {
		first := i * path.stride
		_, carries, err := c.advance(ctx, checkpoint, first, min(first+path.stride, path.steps), 1)
		if err != nil {
			return nil, err
		}
		for j, carry := range slices.Backward(carries) {
			c.prepare(step.Machine, carry, first+j)
			_, pulled, err := step.Pull(adjoint, lost, gradient)
			if err != nil {
				return nil, err
			}
			copy(adjoint, pulled)
			c.prepare(adjust, carry, first+j)
			adjusted, err := adjust.Run()
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			copy(adjoint, adjusted)
		}
	}
	return adjoint[len(seed):], nil
}
