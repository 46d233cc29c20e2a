package rollout

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

// Load compiles a scan and loads it on a backend.
func Load(ctx context.Context, backend engine.Backend, scan engine.Scan) (engine.Kernel, error) {
	program, err := lower.Scan(scan)
	if err != nil {
		return nil, err
	}
	return backend.Load(ctx, program)
}

// RunOne runs a single task.
func RunOne(ctx context.Context, kernel engine.Kernel, task engine.Task) (engine.Result, error) {
	results, err := kernel.Run(ctx, []engine.Task{task})
	if err != nil {
		return engine.Result{}, err
	}
	return results[0], nil
}

// Returns rolls the policy out from the problem's start. Its stats are each signal's value in the user's
// sign, and then 1 for an episode that diverged. They are its whole row, unless the substeps are adaptive: the
// substeps tried then follow, and the steps that had to take one whatever its error.
func (l *Loop) Returns() engine.Scan {
	return engine.Scan{
		Params: l.PolicyParams(), StartDraws: l.Init.Draws, StepDraws: l.Noise.Draws,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(l.Begin(l.Init.Call(in.Uniforms, in.Normals)).Pack(), graph.Vector(1)), graph.Of(l.Horizon)
		},
		Step: func(in engine.Inputs) graph.Expr {
			carry := graph.Read(in.Carry)
			e := l.Unpack(carry)
			discount, nextDiscount := l.Decay(l.Discount, carry.Take(1), in.Index)
			move := l.Decide(in.Params, e.State, in.Index, in.Uniforms, in.Normals)
			return graph.Concat(l.Advance(e, move, in.Index, discount).Pack(), nextDiscount)
		},
		Finish: func(in engine.Inputs) engine.Row {
			e := l.Unpack(graph.Read(in.Carry))
			return engine.Row{Stats: graph.Concat(l.End(e)), Columns: []graph.Expr{e.strain}}
		},
	}
}

// Leading keeps the first columns of some lanes' rows.
func Leading(rows []float64, lanes, columns int) []float64 {
	if len(rows) == lanes*columns {
		return rows
	}
	kept := make([]float64, 0, lanes*columns)
	for row := range slices.Chunk(rows, len(rows)/lanes) {
		kept = append(kept, row[:columns]...)
	}
	return kept
}

// Gradient is Returns with the gradient of a weighted sum of the signals. Their weights follow the
// policy's params. An episode that diverged is lost.
func (l *Loop) Gradient() engine.Scan {
	l = l.Differentiable()
	scan := l.Returns()
	scan.Params += len(l.Signals)
	scan.Loss = func(in engine.Inputs) graph.Expr {
		values, diverged := l.End(l.Unpack(graph.Read(in.Carry)))
		return diverged.Select(math.NaN(), values.Dot(graph.Read(in.Params).Skip(l.PolicyParams()).Take(len(l.Signals))))
	}
	return scan
}

// Trajectory is one episode, at some of its steps.
type Trajectory struct {
	Steps []int
	// States and Actions hold, for each of Steps, the states and the clipped action taken there.
	States, Actions [][]float64
	// Seen holds the Obs of each Move, and Memory the learned memory that it read.
	Seen, Memory [][]float64
}

// Trajectories runs episodes on the host, on the noise of the first lanes of Returns. It covers
// the first steps of each, and keeps at most points of them, evenly spaced.
func (l *Loop) Trajectories(ctx context.Context, task engine.Task, steps, points int) ([]Trajectory, error) {
	recorded := l.StateSize + l.ActionSize + l.SeenSize() + l.Memory
	program, err := lower.Scan(engine.Scan{
		Params: l.PolicyParams(), StartDraws: l.Init.Draws, StepDraws: l.Noise.Draws,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			return graph.Concat(graph.Zeros(recorded), l.StateAt(l.Init.Call(in.Uniforms, in.Normals)).Pack()), graph.Of(steps)
		},
		Step: func(in engine.Inputs) graph.Expr {
			s := l.UnpackState(graph.Read(in.Carry).Skip(recorded))
			move := l.Decide(in.Params, s, in.Index, in.Uniforms, in.Normals)
			return graph.Concat(s.X.Slice(0, l.StateSize), move.Action, move.Obs, s.Memory, l.After(s, move, in.Index).Pack())
		},
		Finish: func(engine.Inputs) engine.Row { return engine.Row{Stats: graph.Vector()} },
	})
	if err != nil {
		return nil, err
	}
	stride := (steps + points - 1) / points
	episodes := make([]Trajectory, task.Lanes)
	for i := range episodes {
		e := &episodes[i]
		program.Trace(task, i, func(done int, carry []float64) bool {
			if done > 0 && (done-1)%stride == 0 {
				record := slices.Clone(carry[:recorded])
				take := func(size int) (part []float64) {
					part, record = record[:size:size], record[size:]
					return part
				}
				e.Steps, e.States, e.Actions = append(e.Steps, done-1), append(e.States, take(l.StateSize)), append(e.Actions, take(l.ActionSize))
				e.Seen, e.Memory = append(e.Seen, take(l.SeenSize())), append(e.Memory, take(l.Memory))
			}
			return ctx.Err() == nil
		})
	}
	return episodes, ctx.Err()
}
