package batch

import (
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/kernels"
)

var (
	network = lane.Network{Inputs: 2, Hidden: []int{5}, Outputs: 2}
	roomy   = Limits{Bytes: 1 << 30, Work: 1 << 40, FullLanes: 1 << 15}
)

func shapeOf(t *testing.T, gradient bool, sharedBytes int) *Shape {
	t.Helper()
	return shapeWith(t, network, gradient, sharedBytes)
}

// shapeWith is that of a program whose params are a network's weights and then the step count.
func shapeWith(t testing.TB, network lane.Network, gradient bool, sharedBytes int) *Shape {
	t.Helper()
	scan := engine.Scan{
		Params: network.Weights() + 1, StartDraws: engine.Draws{Normals: 2},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) { return in.Normals, in.Params.At(network.Weights()) },
		Step:  func(in engine.Inputs) graph.Expr { return graph.Network(network, in.Params, 0, in.Carry) },
		Finish: func(in engine.Inputs) engine.Row {
			return engine.Row{Stats: in.Carry.At(0), Columns: []graph.Expr{in.Carry}, Products: [][2]int{{0, 0}}}
		},
	}
	if gradient {
		scan.Loss, scan.Notes = func(in engine.Inputs) graph.Expr { return in.Carry.At(1) }, 1
	}
	p, err := lower.Scan(scan)
	if err != nil {
		t.Fatal(err)
	}
	return NewShape(kernels.NewLayout(p, engine.Float32, sharedBytes))
}

func taskOf(lanes, steps int) engine.Task {
	return engine.Task{Lanes: lanes, Params: append(make([]float64, network.Weights()), float64(steps))}
}

// batchesOf visits each batch of the tasks, and returns their results.
func batchesOf(s *Shape, limits Limits, tasks []engine.Task, visit func(*Batch)) []engine.Result {
	job := s.NewJob(tasks)
	for b := new(Batch); !job.Taken(); {
		b.Take(job, limits)
		visit(b)
	}
	return job.Results()
}

func mixedTasks() []engine.Task {
	tasks := []engine.Task{taskOf(1, 0), taskOf(40_001, 300), taskOf(65, 100_000), taskOf(777, 7)}
	tasks[3].Rows = true
	return tasks
}

func TestPartsOfTheArenaDoNotOverlap(t *testing.T) {
	for _, s := range []*Shape{shapeOf(t, false, 0), shapeOf(t, true, 0), shapeOf(t, true, 64<<10)} {
		batchesOf(s, roomy, mixedTasks(), func(b *Batch) {
			type part struct{ at, size, alignment int }
			parts := []part{{0, b.tilesAt + len(s.tiles)*sizeOf[tile](), 8}, {b.ArenaSize, 0, 1}}
			for _, p := range view[piece](b.Input)[:len(b.pieces)] {
				lanes := int(p.lanes)
				parts = append(parts, part{p.params, s.paramBytes(), 16}, part{p.summary, s.summaryBytes(), 8},
					part{p.rows, s.rowBytes(lanes), 4}, part{p.carries, s.carryBytes(lanes), 4}, part{p.partials, s.partialBytes(lanes), 8},
					part{p.work, s.groups(lanes) * p.workBytes, 16}, part{p.gradients, s.gradientBytes(lanes), 8})
			}
			parts = slices.DeleteFunc(parts, func(p part) bool { return p.size == 0 && p.at != b.ArenaSize })
			slices.SortFunc(parts, func(a, b part) int { return a.at - b.at })
			for i, p := range parts[:len(parts)-1] {
				if p.at%p.alignment != 0 || p.at+p.size > parts[i+1].at || p.at+p.size > b.ArenaSize {
					t.Errorf("the part %+v is misplaced before %+v", p, parts[i+1])
				}
			}
		})
	}
}

// A task's bits follow from its pieces, so they must not follow from the card.
func TestPiecesCoverTasksAlikeOnAnyCard(t *testing.T) {
	cut := func(s *Shape, limits Limits) (pieces [][2]uint32, batches int) {
		batchesOf(s, limits, mixedTasks(), func(b *Batch) {
			if batches++; len(b.pieces) > 1 && b.ArenaSize > limits.Bytes+1<<12 {
				t.Errorf("a batch takes %d bytes of %d", b.ArenaSize, limits.Bytes)
			}
			for _, p := range b.pieces {
				pieces = append(pieces, [2]uint32{p.firstLane, p.lanes})
			}
		})
		return pieces, batches
	}
	want, few := cut(shapeOf(t, true, 200<<10), roomy)
	got, many := cut(shapeOf(t, true, 0), Limits{Bytes: 48 << 20, Work: 1 << 20, FullLanes: 1 << 15})
	if !slices.Equal(got, want) || few != 1 || many < 3 {
		t.Errorf("the pieces are %v in %d batches, and %v in %d", want, few, got, many)
	}
	lanes := uint32(0)
	for _, p := range got {
		lanes += p[1]
	}
	if lanes != 1+40_001+65+777 {
		t.Errorf("the pieces hold %d lanes", lanes)
	}
}

func TestWayBackGrowsWithTheRootOfTheSteps(t *testing.T) {
	s := shapeOf(t, true, 64<<10)
	if r := s.routeOf(taskOf(1, 1000)); r.legs(1) != 1 {
		t.Errorf("a short horizon takes %d legs", r.legs(1))
	}
	for _, steps := range []int{100_000, engine.MaxSteps} {
		if r := s.routeOf(taskOf(1, steps)); r.stretch*r.stretches() < steps || r.stretch+r.stretches() > 2*4096 {
			t.Errorf("%d steps keep %d starts and a tape of %d", steps, r.stretches(), r.stretch)
		}
	}
}

func TestLaunchesKeepToTheirWork(t *testing.T) {
	limits := Limits{Bytes: 1 << 30, Work: 1 << 31, FullLanes: 256}
	for _, gradient := range []bool{false, true} {
		s := shapeOf(t, gradient, 64<<10)
		batchesOf(s, limits, []engine.Task{taskOf(1000, 1e6)}, func(b *Batch) {
			l := b.Rollout(8, 0)
			turns := l.Arguments[2] - l.Arguments[1]
			work := turns * max(b.stretch, 1) * l.Blocks * s.groupLanes * s.stepCost
			if work > limits.Work || work < limits.Work/2 || !gradient && turns%4 != 0 {
				t.Errorf("a launch of %d turns does %d instructions", turns, work)
			}
		})
	}
}

// The test plays the card: each piece's lanes all give the piece's number.
func TestMergeAddsUpThePieces(t *testing.T) {
	s := shapeOf(t, true, 64<<10)
	got := batchesOf(s, roomy, []engine.Task{taskOf(2*maxPieceLanes, 5)}, func(b *Batch) {
		for i, p := range b.pieces {
			number := float64(i + 1)
			cells := view[float64](b.Output[p.summary-b.OutputAt:][:s.summaryBytes()])
			for j := range cells {
				cells[j] = number * float64(j)
			}
			copy(cells, []float64{number, 0, 5 * maxPieceLanes, 5})
		}
		if b.Merge(); b.KnownTurns() != 1 || b.Turns() != 2 {
			t.Errorf("a second way back makes %d turns of %d", b.Turns(), b.KnownTurns())
		}
	})[0]
	w := network.Weights()
	if got.Mean[0] != 1.5 || got.Steps != 10*maxPieceLanes || !slices.Equal(got.Products[0], []float64{12, 15, 18, 21}) ||
		got.Gradient[0] != 3*8 || got.Gradient[w] != 0 || got.Notes[0] != float64(3*(8+w)) || got.Lost != 3*(9+w) {
		t.Errorf("got %+v", got)
	}
}

// BenchmarkHostShare is all that the host does for a call of 128 networks of two layers of 32.
func BenchmarkHostShare(b *testing.B) {
	wide := lane.Network{Inputs: 2, Hidden: []int{32, 32}, Outputs: 2}
	s := shapeWith(b, wide, true, 64<<10)
	tasks := slices.Repeat([]engine.Task{{Lanes: 128, Params: append(make([]float64, wide.Weights()), 200)}}, 128)
	batch := new(Batch)
	b.ReportAllocs()
	for b.Loop() {
		job := s.NewJob(tasks)
		batch.Take(job, roomy)
		batch.Merge()
		job.Results()
	}
}
