// Package batch spreads the tiles of a call over threads, and reduces their rows in lane order.
package batch

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/arrays"
	"github.com/dpgpd/dpgpd/backend/cpu/internal/compile"
	"github.com/dpgpd/dpgpd/backend/cpu/internal/vm"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// A call runs in rounds: the threads roll out some tiles, and then reduce them. These bound a round.
const (
	tilesPerThread = 256
	bytesPerThread = 4 << 20
	leastLanes     = 1024 // however wide the rows, so that each visit to a large product does much
)

type kernel[T vm.Float] struct {
	program  *engine.Program
	image    *compile.Image
	path     *vm.Path
	lanes    int // of a tile
	threads  int
	panel    panel
	sumCount int // of a tile: the gradient and the notes
	capacity int // of a round, in tiles
	workers  sync.Pool
	rounds   sync.Pool
	updates  arrays.Compiler
}

// Load compiles a program for a path.
func Load[T vm.Float](p *engine.Program, path *vm.Path, threads int) (engine.Kernel, error) {
	threads = min(threads, 4*runtime.NumCPU()) // more would only cost memory
	lanes := vm.Lanes[T](path)
	image, err := compile.Program(p, path.Shape, lanes)
	if err != nil {
		return nil, err
	}
	vm.Bind[T](path, image.Routines()...)
	vm.BindNarrow[T](path, image.Bodies()...)
	k := &kernel[T]{program: p, image: image, path: path, lanes: lanes, threads: threads, panel: newPanel(p.Products, path.Group, lanes)}
	if p.Reverse != nil {
		k.sumCount = p.Params() + p.Reverse.Notes
	}
	tileBytes := 8 * (k.panel.size + k.sumCount + 3*p.Stats + 1)
	if k.capacity = threads * min(max(bytesPerThread/tileBytes, 1), tilesPerThread); len(p.Products) > 0 {
		k.capacity = max(k.capacity, leastLanes/lanes)
	}
	k.updates.Path = path
	k.workers.New = func() any { return newWorker(k) }
	k.rounds.New = func() any { return new(round) }
	return k, nil
}

// tile is a run of one task's lanes, and what its rollout leaves.
type tile struct {
	task, first, lanes int
	steps              int64
	moments            []engine.Moments
	panel, sums        []float64
	lost               int
}

// round holds the tiles in flight, and the memory behind them.
type round struct {
	tiles        []tile
	stripes      []stripe
	moments      []engine.Moments
	panels, sums []float64
}

// call is one Run.
type call[T vm.Float] struct {
	*kernel[T]
	*round
	ctx     context.Context
	tasks   []engine.Task
	results []engine.Result
	totals  []engine.Moments // Stats of them for each task
	next    atomic.Int64     // the first job that no thread has taken
	running sync.WaitGroup
	// rollOutJob and multiplyJob are made once, so that a call can run again without allocating.
	rollOutJob, multiplyJob func()
}

func (k *kernel[T]) Run(ctx context.Context, tasks []engine.Task) ([]engine.Result, error) {
	if err := k.program.Check(tasks); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(tasks, func(task engine.Task) bool { return task.Descent != nil }) {
		return k.descendAll(ctx, tasks)
	}
	c := k.newCall(ctx, tasks)
	defer k.rounds.Put(c.round)
	if err := c.run(); err != nil {
		return nil, err
	}
	return c.results, nil
}

func (k *kernel[T]) newCall(ctx context.Context, tasks []engine.Task) *call[T] {
	c := &call[T]{kernel: k, round: k.rounds.Get().(*round), ctx: ctx, tasks: tasks}
	c.rollOutJob, c.multiplyJob = c.rollOutTiles, c.multiplyStripes
	c.allocate()
	return c
}

func (c *call[T]) run() error {
	for task, first := 0, 0; task < len(c.tasks) && c.ctx.Err() == nil; {
		task, first = c.plan(task, first)
		c.share(len(c.tiles), c.rollOutJob)
		c.merge()
		c.planStripes()
		c.share(len(c.stripes), c.multiplyJob)
	}
	c.summarize()
	return c.ctx.Err()
}

func (c *call[T]) allocate() {
	p := c.program
	c.results, c.totals = make([]engine.Result, len(c.tasks)), make([]engine.Moments, len(c.tasks)*p.Stats)
	tiles := 0
	for i, task := range c.tasks {
		result := &c.results[i]
		result.Mean, result.Variance = make([]float64, p.Stats), make([]float64, p.Stats)
		for _, product := range p.Products {
			result.Products = append(result.Products, make([]float64, product.Left.Len*product.Right.Len))
		}
		if p.Reverse != nil {
			result.Gradient, result.Notes = make([]float64, p.Params()), make([]float64, p.Reverse.Notes)
		}
		if task.Rows {
			result.Rows = make([]float64, task.Lanes*p.Width())
		}
		tiles = min(tiles+(task.Lanes+c.lanes-1)/c.lanes, c.capacity)
	}
	if cap(c.tiles) < tiles {
		c.tiles, c.moments, c.panels = make([]tile, tiles), make([]engine.Moments, tiles*p.Stats), vm.Aligned[float64](tiles*c.panel.size)
		c.sums = make([]float64, tiles*c.sumCount)
	}
}

// plan fills the round with tiles from this lane of this task on, and returns where it stopped.
func (c *call[T]) plan(task, first int) (int, int) {
	c.tiles = c.tiles[:0]
	for n := 0; n < c.capacity && task < len(c.tasks); n++ {
		c.tiles = append(c.tiles, tile{
			task: task, first: first, lanes: min(c.lanes, c.tasks[task].Lanes-first),
			moments: c.moments[n*c.program.Stats:][:c.program.Stats], panel: c.panels[n*c.panel.size:][:c.panel.size],
			sums: c.sums[n*c.sumCount:][:c.sumCount],
		})
		if first += c.lanes; first >= c.tasks[task].Lanes {
			task, first = task+1, 0
		}
	}
	return task, first
}

// share runs work on as many threads as there are jobs for, the caller's among them.
func (c *call[T]) share(jobs int, work func()) {
	c.next.Store(0)
	for range min(jobs, c.threads) - 1 {
		c.running.Go(work)
	}
	work()
	c.running.Wait()
}

// take returns the next job, unless there are none left or the call is cancelled.
func (c *call[T]) take(jobs int) (job int, ok bool) {
	job = int(c.next.Add(1) - 1)
	return job, job < jobs && c.ctx.Err() == nil
}

func (c *call[T]) rollOutTiles() {
	w := c.workers.Get().(*worker[T])
	defer c.workers.Put(w)
	bound := -1
	for job, ok := c.take(len(c.tiles)); ok; job, ok = c.take(len(c.tiles)) {
		t := &c.tiles[job]
		if t.task != bound {
			bound = t.task
			w.bind(c.tasks[t.task].Params)
		}
		w.rollOut(c.ctx, &c.tasks[t.task], t, c.results[t.task].Rows)
	}
}

func (c *call[T]) merge() {
	for i := range c.tiles {
		t := &c.tiles[i]
		result := &c.results[t.task]
		result.Steps, result.Lost = result.Steps+t.steps, result.Lost+t.lost
		floats.Add(result.Gradient, t.sums[:len(result.Gradient)])
		floats.Add(result.Notes, t.sums[len(result.Gradient):])
		for j, moments := range t.moments {
			c.totals[t.task*len(t.moments)+j].Merge(moments)
		}
	}
}

func (c *call[T]) summarize() {
	for i, result := range c.results {
		for j := range result.Mean {
			total := &c.totals[i*len(result.Mean)+j]
			result.Mean[j], result.Variance[j] = total.Mean, total.Variance()
		}
		for j, product := range c.program.Products {
			if product.Left == product.Right {
				mirror(result.Products[j], product.Left.Len)
			}
		}
	}
}
