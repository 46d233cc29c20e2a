package fit

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

// shotsPerTask ride in a task's params, so that new starts compile nothing.
const shotsPerTask = 32

// shot is a free run over a stretch, from an x that holds the params too.
type shot struct {
	stretch
	x []float64
}

// misfit is how a shot fared. With r for its scaled residuals, and J for the derivative of what it shows in the unknowns:
type misfit struct {
	squares  []float64     // of each reading's residuals, unscaled
	pull     []float64     // Jᵀr
	normal   *mat.SymDense // JᵀJ
	diverged bool
}

// embedded is a change of x that moves some places by some amounts, and nothing else.
func embedded(size int, places []int, amounts graph.Expr) graph.Expr {
	return graph.Gather(graph.Concat(graph.Vector(0), amounts), size, func(i int) int { return 1 + slices.Index(places, i) })
}

// changes reads, for each unknown, how the felt states change with it, and gives the change of x.
func (p *plant) changes(from *graph.Cursor) (changes []graph.Expr) {
	for _, place := range p.unknowns() {
		places, amounts := p.felt, from.Take(len(p.felt))
		if place >= p.StateSize {
			places, amounts = append(slices.Clone(places), place), graph.Concat(amounts, graph.Vector(1))
		}
		changes = append(changes, embedded(p.FullSize, places, amounts))
	}
	return changes
}

// firstChanges is what changes reads at the start of a shot.
func (p *plant) firstChanges() (amounts []float64) {
	for _, place := range p.unknowns() {
		for _, state := range p.felt {
			if amounts = append(amounts, 0); state == place {
				amounts[len(amounts)-1] = 1
			}
		}
	}
	return amounts
}

// advance is one step of a run with its derivatives: the next x and changes, then the readings and their derivative in each unknown.
func (p *plant) advance(params graph.Expr, carry *graph.Cursor, given, t graph.Expr) (moved graph.Expr, shown []graph.Expr) {
	x := carry.Take(p.FullSize)
	next, shown := p.sloped(params, x, given, t, p.changes(carry))
	parts := []graph.Expr{next[0], graph.Read(x).Skip(p.StateSize).Take(p.FullSize - p.StateSize)}
	for _, change := range next[1:] {
		parts = append(parts, graph.Pick(change, p.felt))
	}
	return graph.Concat(parts...), shown
}

// shooting has a shot in each lane. Its params are the weights, each reading's scale, and each shot's stretch and x.
func (f *fitter) shooting() engine.Scan {
	readings, unknowns, width := len(f.shows), len(f.unknowns()), 3+f.FullSize
	sums := readings + unknowns + unknowns*(unknowns+1)/2
	return engine.Scan{
		Params: f.weights + readings + shotsPerTask*width,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			own := graph.Zeros(width)
			for i, shots := 0, graph.Read(in.Params).Skip(f.weights+readings); i < shotsPerTask; i++ {
				own = in.Index.Equal(i).Select(shots.Take(width), own)
			}
			return graph.Concat(graph.Zeros(sums), own, graph.Vector(f.firstChanges()...)), own.At(1)
		},
		Step: func(in engine.Inputs) graph.Expr {
			carry := graph.Read(in.Carry)
			sum, place := carry.Take(sums), carry.Take(3)
			row := place.At(0).Add(in.Index)
			moved, shown := f.advance(in.Params, carry, cells(f.given, row), place.At(2).Add(in.Index))
			reading, scale := cells(f.readings, row), graph.Read(in.Params).Skip(f.weights).Take(readings)
			counted := func(value graph.Expr) graph.Expr { return reading.Equal(reading).Select(value, 0) }
			residual := counted(f.misses(reading.Sub(shown[0])))
			added, slopes := []graph.Expr{residual.Square()}, shown[1:]
			for i := range slopes {
				slopes[i] = counted(slopes[i].Mul(scale))
				added = append(added, slopes[i].Mul(residual.Mul(scale)).Sum())
			}
			for i, left := range slopes {
				for _, right := range slopes[i:] {
					added = append(added, left.Mul(right).Sum())
				}
			}
			return in.Index.Less(place.At(1)).Select(graph.Concat(sum.Add(graph.Concat(added...)), place, moved), in.Carry)
		},
		Finish: func(in engine.Inputs) engine.Row {
			return engine.Row{Stats: graph.Vector(), Columns: []graph.Expr{in.Carry.Slice(0, sums)}}
		},
	}
}

// shoot runs shots on the backend, in float64.
func (f *fitter) shoot(ctx context.Context, weights, scales []float64, shots []shot) (misfits []misfit, err error) {
	if f.shooter == nil {
		if f.shooter, err = rollout.Load(ctx, engine.In(engine.Float64, f.on), f.shooting()); err != nil {
			return nil, err
		}
	}
	var tasks []engine.Task
	for group := range slices.Chunk(shots, shotsPerTask) {
		params := slices.Concat(weights, scales)
		for _, s := range group {
			params = append(append(params, float64(s.first), float64(s.rows), float64(s.t)), s.x...)
		}
		tasks = append(tasks, engine.Task{Lanes: len(group), Rows: true, Params: append(params, make([]float64, (shotsPerTask-len(group))*(3+f.FullSize))...)})
	}
	results, err := f.shooter.Run(ctx, tasks)
	if err != nil {
		return nil, err
	}
	unknowns := len(f.unknowns())
	for i, result := range results {
		for row := range slices.Chunk(result.Rows, len(result.Rows)/tasks[i].Lanes) {
			m := misfit{squares: row[:len(scales)], pull: row[len(scales):][:unknowns], diverged: !optim.Finite(row)}
			if m.diverged {
				clear(row)
			}
			if unknowns > 0 {
				m.normal = mat.NewSymDense(unknowns, nil)
			}
			for j, at := 0, len(scales)+unknowns; j < unknowns; j++ {
				for k := j; k < unknowns; k, at = k+1, at+1 {
					m.normal.SetSym(j, k, row[at])
				}
			}
			misfits = append(misfits, m)
		}
	}
	return misfits, nil
}
