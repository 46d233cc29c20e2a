package grid

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
)

const (
	// A task holds so many points. Params cannot be indexed, so each lane passes over them all.
	taskPoints = 32
	// callRows bounds the memory of one call.
	callRows = 1 << 14
	// The efforts of a call, of a task, of each draw, and of each number that comes back.
	callEffort, taskEffort, drawEffort, numberEffort = 3e5, 2e5, 100, 200
)

// stepper takes single steps of a plant on the backend, and pays for them.
type stepper struct {
	*plant
	lab    *lab.Lab
	kernel engine.Kernel
	// limit is the lab's Effort that no work may pass.
	limit, rowEffort float64
}

func newStepper(ctx context.Context, l *lab.Lab, p *plant, limit float64) (*stepper, error) {
	kernel, err := rollout.Load(ctx, l.On(), p.scan())
	return &stepper{p, l, kernel, limit, p.effort + float64(2*taskPoints*p.pointSize()+drawEffort*len(p.draws)+numberEffort*p.rowSize())}, err
}

// pointSize is that of a state and an action.
func (p *plant) pointSize() int { return p.size + p.ActionSize }

// rowSize is that of a next state and the signals' terms.
func (p *plant) rowSize() int { return p.size + len(p.Signals) }

// scan has a lane for each point and node of the noise. Its params are t, the weights, whether the noise is random
// instead, each draw's first node and count of them, and the points.
func (p *plant) scan() engine.Scan {
	return engine.Scan{
		Params: 2 + len(p.Signals) + 2*len(p.draws) + taskPoints*p.pointSize(), StartDraws: p.Noise.Draws,
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			params, place := graph.Read(in.Params), in.Index
			t, weights, random := params.Take(1), params.Take(len(p.Signals)), params.Take(1)
			drawn := graph.Read(graph.Concat(in.Uniforms, in.Normals))
			var draws []graph.Expr
			for _, d := range p.draws {
				first, count := params.Take(1), params.Take(1)
				rest := place.Add(0.5).Div(count).Floor()
				node := graph.Lookup(lane.NewTable(d.table), first.Add(place).Sub(rest.Mul(count)))
				draws, place = append(draws, random.Select(drawn.Take(1), node)), rest
			}
			point := params.Take(p.pointSize())
			for i := 1; i < taskPoints; i++ {
				point = place.Equal(i).Select(params.Take(p.pointSize()), point)
			}
			return p.step.Call(point.Slice(0, p.size), point.Slice(p.size, p.pointSize()), t, graph.Concat(draws...), weights), graph.Vector(0)
		},
		Step: func(in engine.Inputs) graph.Expr { return in.Carry },
		Finish: func(in engine.Inputs) engine.Row {
			return engine.Row{Stats: graph.Vector(), Columns: []graph.Expr{in.Carry}}
		},
	}
}

// errSpent is the errBeyond of a limit on the effort.
var errSpent = fmt.Errorf("%w within its effort", errBeyond)

// pay gives errSpent for work that would pass the limit.
func (s *stepper) pay(steps int, effort float64) error {
	if s.lab.Effort+effort > s.limit {
		return errSpent
	}
	s.lab.PayForOwn(int64(steps), effort)
	return nil
}

// each steps from some points at every node of a rule, and shows each point's rows with their weights. Several rules, of
// one size, share the points. With none, each point takes one random step.
func (s *stepper) each(ctx context.Context, t int, points []float64, rules []rule, visit func(point int, rows, weights []float64)) error {
	random := 0.0
	if rules == nil {
		random, rules = 1, []rule{{slices.Repeat([]nodes{{weights: []float64{1}}}, len(s.draws)), []float64{1}}}
	}
	count, nodes, head := len(points)/s.pointSize(), len(rules[0].weights), slices.Concat([]float64{float64(t)}, s.weights(t), []float64{random})
	share := min(taskPoints, (count+len(rules)-1)/len(rules), max(callRows/nodes, 1))
	ruleAt := func(point int) rule { return rules[(point/share+t)%len(rules)] }
	for first := 0; first < count; {
		var tasks []engine.Task
		end := first
		for ; end < count && (end-first)*nodes < callRows; end = min(end+share, count) {
			params := append(make([]float64, 0, len(head)+2*len(s.draws)+taskPoints*s.pointSize()), head...)
			for _, n := range ruleAt(end).of {
				params = append(params, float64(n.first), float64(len(n.weights)))
			}
			own := points[end*s.pointSize() : min(end+share, count)*s.pointSize()]
			task := engine.Task{Lanes: len(own) / s.pointSize() * nodes, Params: append(params, own...)[:cap(params)], Rows: true}
			if random > 0 {
				task.Stream = s.lab.Fresh()
			}
			tasks = append(tasks, task)
		}
		rows := (end - first) * nodes
		if err := s.pay(rows, callEffort+taskEffort*float64(len(tasks))+s.rowEffort*float64(rows)); err != nil {
			return err
		}
		results, err := s.kernel.Run(ctx, tasks)
		if err != nil {
			return err
		}
		for _, r := range results {
			weights := ruleAt(first).weights
			for rows := range slices.Chunk(r.Rows, nodes*s.rowSize()) {
				visit(first, rows, weights)
				first++
			}
		}
	}
	return nil
}

// advance takes a random step from each point, and returns the states.
func (s *stepper) advance(ctx context.Context, t int, points []float64) (states []float64, err error) {
	err = s.each(ctx, t, points, nil, func(_ int, row, _ []float64) { states = append(states, row[:s.size]...) })
	return states, err
}

// sample is some states and their weights.
type sample struct{ states, weights []float64 }

// starts stands for the start's distribution.
func (p *plant) starts(fineness, shift int) sample {
	r, evaluator := ruleOf(p.startDraws, fineness, shift), lane.NewEvaluator(p.start)
	starts, draws := sample{make([]float64, len(r.weights)*p.size), r.weights}, make([]float64, len(p.startDraws))
	for i := range r.weights {
		rest := i
		for j, n := range r.of {
			draws[j], rest = p.startDraws[j].table[n.first+rest%len(n.weights)], rest/len(n.weights)
		}
		evaluator.Eval(starts.states[i*p.size:][:p.size], draws[:p.start.Ports[0]], draws[p.start.Ports[0]:])
	}
	return starts
}

// uniforms are fresh.
func (s *stepper) uniforms(count int) []float64 {
	draws := s.lab.Normals(count)
	for i, z := range draws {
		draws[i] = math.Erfc(-z/math.Sqrt2) / 2
	}
	return draws
}

// randomStarts draws the first states of some episodes.
func (s *stepper) randomStarts(episodes int) []float64 {
	states, evaluator := make([]float64, episodes*s.size), lane.NewEvaluator(s.start)
	for state := range slices.Chunk(states, s.size) {
		evaluator.Eval(state, slices.Concat(s.uniforms(s.Init.Uniforms), s.lab.Normals(s.Init.Normals)), slices.Concat(s.uniforms(s.Noise.Uniforms), s.lab.Normals(s.Noise.Normals)))
	}
	return states
}
