package engine

import (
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

	step, index := lane.NewEvaluator(p.Step), []float64{0}
	uniforms, normals = make([]float64, p.Step.Ports[PortUniforms]), make([]float64, p.Step.Ports[PortNormals])
	for t := 0; (visit == nil || visit(t, carry)) && t < steps; t++ {
		task.Fill(uniforms, philox.StepUniform, id, int64(t)*int64(len(uniforms)))
		task.Fill(normals, philox.StepNormal, id, int64(t)*int64(len(normals)))
		index[0] = float64(t)
		step.Eval(carry, task.Params, carry, index, uniforms, normals)
	}

	row = make([]float64, p.Width())
	lane.NewEvaluator(p.Finish).Eval(row, task.Params, carry)
	return row, steps
}
