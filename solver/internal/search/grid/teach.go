package grid

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/frame"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// teachingShare of the effort is kept for the network, which takes no more than mostTeaching.
	teachingShare, mostTeaching = 0.3, 2.5 * lab.Second
	// In each lesson, the grid labels up to so many states that the network visits, and the network is fitted to all so far.
	lessons, lessonVisits = 6, 1 << 15
	batch, firstRate      = 256, 0.015
	// An error under this share of an action's unit counts by its square, and a larger one by its size, so that the network takes a side where the policy jumps.
	softness = 0.3
)

// teach fits a network to a solution's policy. Its first states are those of another policy.
func (s *solver) teach(ctx context.Context, v *solution, visitor lab.Candidate, shape lab.Shape) (pupil lab.Candidate, err error) {
	s.pricing = v.pricing
	if !visitor.Shape.Within(shape) {
		return pupil, errBeyond
	}
	pupil = s.lab.Lift(visitor, shape)
	var examples, step []float64
	var f frame.Frame
	for lesson := range lessons {
		end := s.lab.Effort + (s.limit-s.lab.Effort)/float64(lessons-lesson)
		each := float64(s.Horizon/3+1)*s.lab.StepEffort(shape) + s.decisionEffort(s.mesh, s.level)
		visits, err := s.visits(ctx, pupil, int(min(max((end-s.lab.Effort)/each/3, lab.SomeLanes), lessonVisits)))
		if err != nil {
			return pupil, err
		}
		if examples, err = s.label(ctx, v, visits, examples); err != nil {
			return pupil, err
		}
		if lesson == 0 {
			f = s.lab.Frame(shape, vec.Each(visits, func(v visit) frame.Visit { return frame.Visit{X: v.state, Features: v.features} }))
			step = randomLayers(f.Network, s.lab.Normals(f.Network.Weights()))
		}
		if err := s.fit(ctx, f, examples, step, firstRate*(1-float64(lesson)/lessons), end); err != nil {
			return pupil, err
		}
		pupil = lab.Candidate{Shape: shape, Weights: f.Weights(step)}
	}
	return pupil, nil
}

// label appends an example for each visit: its features, its weight, and the least and the most that each output should be.
// Any output past a limit serves for an action on it. A state counts for more where more hangs on its action.
func (s *solver) label(ctx context.Context, v *solution, visits []visit, examples []float64) ([]float64, error) {
	for len(visits) > 0 {
		t, count := visits[0].t, 0
		var states []float64
		for ; count < len(visits) && visits[count].t == t; count++ {
			states = append(states, visits[count].state...)
		}
		next, _ := s.tableAt(v, t+1)
		d, err := s.decide(ctx, t, states, next, s.level.care)
		if err != nil {
			return nil, err
		}
		points := d.points(nil, d.actions)
		for i, visit := range visits[:count] {
			weight := math.Sqrt((d.values[i]-d.worst[i])*math.Pow(s.discount, float64(t))/s.scale + 1e-5)
			if !(weight < vec.Huge) {
				continue
			}
			examples = append(append(examples, visit.features...), weight)
			for j, base := range visit.base {
				action, element := points[i*s.pointSize()+s.size+j]-base, i*s.ActionSize+j
				wanted := span{action, action}
				if d.actions[element] <= d.limits[element].low {
					wanted.low = -vec.Huge
				}
				if d.actions[element] >= d.limits[element].high {
					wanted.high = vec.Huge
				}
				examples = append(examples, wanted.low, wanted.high)
			}
		}
		visits = visits[count:]
	}
	return examples, nil
}

// randomLayers is a network in a frame's coordinates, with random hidden units that nothing reads yet.
func randomLayers(network lane.Network, normals []float64) []float64 {
	step := make([]float64, len(normals))
	for _, layer := range network.Layers() {
		for i := range layer.Rows {
			floats.ScaleTo(layer.Row(step, i), math.Sqrt(2/float64(layer.Stride)), layer.Row(normals, i))
		}
	}
	return step
}

// fit moves a step in a frame towards some examples, by Adam at a rate that falls from its highest, until the lab's Effort reaches an end.
func (s *solver) fit(ctx context.Context, f frame.Frame, examples, step []float64, highest, end float64) error {
	if len(examples) == 0 || len(examples) > lane.MaxTable {
		return errBeyond
	}
	kernel, err := rollout.Load(ctx, s.lab.On(), s.fittingScan(f.Network, examples))
	if err != nil {
		return err
	}
	each := callEffort + (2.5*batch+1000)*float64(len(step))
	updates := int((end-s.lab.Effort-buildEffort)/each) - 1
	if updates < 1 {
		return errBeyond
	}
	if err := s.pay(0, buildEffort+each*float64(updates)); err != nil {
		return err
	}
	momentum, variance := make([]float64, len(step)), make([]float64, len(step))
	for k := range updates {
		result, err := rollout.RunOne(ctx, kernel, engine.Task{Stream: s.lab.Fresh(), Lanes: batch, Params: f.Weights(step)})
		if err != nil {
			return err
		}
		rate := highest * min(float64(k+1)/50, 1-float64(k)/float64(updates))
		for i, slope := range f.Gradient(result.Gradient) {
			slope += 1e-30 // a dead unit's averages would sink to subnormals, which are slow
			momentum[i], variance[i] = 0.9*momentum[i]+0.1*slope, 0.99*variance[i]+0.01*slope*slope
			step[i] -= rate * momentum[i] / (math.Sqrt(variance[i]) + 1e-12)
		}
	}
	if !optim.Finite(step) {
		return errBeyond
	}
	return nil
}

// fittingScan has each lane draw one example.
func (s *solver) fittingScan(network lane.Network, examples []float64) engine.Scan {
	width, table := network.Inputs+1+2*s.ActionSize, lane.NewTable(slices.Clone(examples))
	return engine.Scan{
		Params: network.Weights(), StepDraws: engine.Draws{Uniforms: 1},
		Start: func(engine.Inputs) (graph.Expr, graph.Expr) { return graph.Vector(0), graph.Vector(1) },
		Step: func(in engine.Inputs) graph.Expr {
			count := len(examples) / width
			example := graph.Read(graph.Lookup(table, in.Uniforms.Mul(count).Floor().Min(count-1).Mul(width).Add(graph.Count(width))))
			outputs, weight, loss := graph.Network(network, in.Params, 0, example.Take(network.Inputs)), example.Take(1), in.Carry
			for j, unit := range s.lab.ActionUnits {
				miss := example.Take(1).Sub(outputs.At(j)).Max(outputs.At(j).Sub(example.Take(1))).Max(0)
				loss = loss.Add(miss.Div(unit).Hypot(softness).Mul(weight))
			}
			return loss
		},
		Finish: func(in engine.Inputs) engine.Row { return engine.Row{Stats: in.Carry} },
		Loss:   func(in engine.Inputs) graph.Expr { return in.Carry },
	}
}
