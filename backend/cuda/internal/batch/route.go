package batch

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// One stretch holds the whole horizon, and no step runs twice, while a lane's tape and the time
// of a leg stay within these. Beyond them a stretch is the root of the steps, or more.
const (
	tapeBytes       = 16 << 10
	legInstructions = 1 << 24
	// recentSteps is RECENT_STEPS in gradient.cu. A stretch is a multiple of it, so that no launch ends with a sum pending.
	recentSteps = 16
)

// route is how gradient.cu takes a task's steps. It is zero for a program that wants no gradient.
type route struct{ steps, stretch int }

// stepCounter is the part of Start that gives the steps. With a gradient it reads only params.
func stepCounter(p *engine.Program) *lane.Program {
	b := lane.NewBuilder(p.Start.Ports...)
	return b.Finish(b.Inline(p.Start, b.Input)[p.Start.Outputs[p.Carry()]])
}

func (s *Shape) routeOf(task engine.Task) route {
	if s.counting == nil {
		return route{}
	}
	steps := s.stepsOf(task)
	roomy := min(tapeBytes/(max(s.program.Carry(), 1)*s.scalar), legInstructions/s.stepCost)
	stretch := max(min(steps, roomy), int(math.Ceil(math.Sqrt(float64(steps)))), 1)
	return route{steps, min(ceilDiv(stretch, recentSteps)*recentSteps, max(steps, 1))}
}

// stepsOf is the most that a task takes in one rollout.
func (s *Shape) stepsOf(task engine.Task) (steps int) {
	if d := task.Descent; d != nil {
		for k := range d.Updates() {
			steps = max(steps, d.Steps(k))
		}
		return steps
	}
	ports, counted := [][]float64{task.Params}, []float64{0}
	for _, width := range s.counting.Ports[1:] {
		ports = append(ports, make([]float64, width)) // for a network in Start, which is never dead code
	}
	lane.NewEvaluator(s.counting).Eval(counted, ports...)
	if counted[0] > 0 {
		steps = int(min(counted[0], engine.MaxSteps))
	}
	return steps
}

func (r route) stretches() int { return max(ceilDiv(r.steps, r.stretch), 1) }

// legs counts those of a route that goes back once or twice.
func (r route) legs(waysBack int) int { return (1+waysBack)*r.stretches() - 1 }

// wayBackBytes are what a group keeps: its recent gradient, and for each lane the adjoint, whether
// it is lost, the stretches' starts and the tape.
func (s *Shape) wayBackBytes(r route) int {
	if s.program.Reverse == nil {
		return 0
	}
	perLane := s.groups(s.layout.Weights) + len(s.program.Reverse.Back.Outputs) + 1 + (r.stretches()+r.stretch)*s.program.Carry()
	return perLane * s.groupLanes * s.scalar
}
