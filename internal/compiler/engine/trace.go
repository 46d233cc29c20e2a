package engine

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// Trace runs one lane on the host in float64, and returns its row and its step count.
// If visit is not nil, it sees the carry after 0, 1, ... steps, until it returns false.
func (p *Program) Trace(task Task, laneNumber int, visit func(steps int, carry []float64) bool) (row []float64, steps int) {
	id := uint32(laneNumber)
	uniforms, normals := make([]float64, p.Start.Ports[PortUniforms]), make([]float64, p.Start.Ports[PortNormals])
	task.Fill(uniforms, philox.StartUniform, id, 0)
	task.Fill(normals, philox.StartNormal, id, 0)
	carry := make([]float64, p.Carry()+1)
	lane.NewEvaluator(p.Start).Eval(carry, task.Params, nil, []float64{float64(laneNumber)}, uniforms, normals)
	carry, steps = carry[:p.Carry()], int(carry[p.Carry()])

	step, ports := lane.NewEvaluator(p.Step), p.stepPorts(task, id)
	for t := 0; (visit == nil || visit(t, carry)) && t < steps; t++ {
		step.Eval(carry, ports(t, carry)...)
	}

	row = make([]float64, p.Width())
	lane.NewEvaluator(p.Finish).Eval(row, task.Params, carry)
	return row, steps
}

// stepPorts returns the function that lays out a lane's ports at a step.
func (p *Program) stepPorts(task Task, id uint32) func(t int, carry []float64) [][]float64 {
	uniforms, normals := make([]float64, p.Step.Ports[PortUniforms]), make([]float64, p.Step.Ports[PortNormals])
	ports := [][]float64{task.Params, nil, {0}, uniforms, normals}
	return func(t int, carry []float64) [][]float64 {
		task.Fill(uniforms, philox.StepUniform, id, int64(t)*int64(len(uniforms)))
		task.Fill(normals, philox.StepNormal, id, int64(t)*int64(len(normals)))
		ports[PortCarry], ports[PortIndex][0] = carry, float64(t)
		return ports
	}
}

// TraceBack runs one lane forward and back on the host in float64. It returns nil for a lane that is lost.
func (p *Program) TraceBack(task Task, laneNumber int) (gradient, notes []float64) {
	var carries [][]float64
	_, steps := p.Trace(task, laneNumber, func(_ int, carry []float64) bool {
		carries = append(carries, slices.Clone(carry))
		return true
	})
	adjoint := make([]float64, len(p.Reverse.Seed.Outputs))
	lane.NewEvaluator(p.Reverse.Seed).Eval(adjoint, task.Params, carries[steps])
	back, ports := lane.NewEvaluator(p.Reverse.Back), p.stepPorts(task, uint32(laneNumber))
	back.Gradient = make([]float64, p.Params())
	for t := steps - 1; t >= 0; t-- {
		back.Eval(adjoint, append(ports(t, carries[t]), adjoint)...)
	}
	if adjoint[len(adjoint)-1] != 0 {
		return nil, nil
	}
	return back.Gradient, adjoint[p.Carry():][:p.Reverse.Notes]
}
