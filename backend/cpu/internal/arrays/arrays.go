// Package arrays runs an update's maps and products in a path's vector code.
package arrays

import (
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/compile"
	"github.com/dpgpd/dpgpd/backend/cpu/internal/vm"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Compiler compiles each set of bodies once.
type Compiler struct {
	Path   *vm.Path
	images sync.Map // by the update's Key
}

// Machine implements update.Machine. It serves one goroutine.
type Machine struct {
	path   *vm.Path
	bodies []body
	// left and right are room for copies of a product's factors.
	left, right, block []float64
}

type body struct {
	*compile.Image
	machine         *vm.Machine[float64]
	scalars, values []float64
}

// Machine returns a new one for an update.
func (c *Compiler) Machine(u *engine.Update) (*Machine, error) {
	once, _ := c.images.LoadOrStore(u.Key, sync.OnceValues(func() ([]*compile.Image, error) { return c.compile(u.Bodies) }))
	images, err := once.(func() ([]*compile.Image, error))()
	m := &Machine{path: c.Path, block: vm.Aligned[float64](c.Path.Group * c.Path.Group / 2)}
	for i, image := range images {
		machine := vm.New[float64](c.Path, image.Size, image.Tables)
		// Spare lanes keep these. Zeros would send a power to its slow way.
		floats.AddConst(1, machine.Memory[image.Carry:image.Steps])
		m.bodies = append(m.bodies, body{image, machine, make([]float64, u.Bodies[i].Ports[0]), make([]float64, len(image.Constants.Code))})
	}
	return m, err
}

// compile makes each body the Finish of a rollout, whose params are the scalars and whose lanes are the columns.
func (c *Compiler) compile(bodies []*lane.Program) (images []*compile.Image, err error) {
	for _, finish := range bodies {
		scalars, rows := finish.Ports[0], finish.Ports[1]
		idle := func(outputs int) *lane.Program {
			return &lane.Program{Ports: []int{scalars, rows, 1, 0, 0}, Code: []lane.Instr{{Op: lane.Const}}, Outputs: make([]lane.Ref, outputs)}
		}
		image, err := compile.Program(&engine.Program{Start: idle(rows + 1), Step: idle(rows), Finish: finish}, c.Path.Shape, vm.Lanes[float64](c.Path))
		if err != nil {
			return nil, err
		}
		vm.Bind[float64](c.Path, &image.Finish)
		images = append(images, image)
	}
	return images, nil
}

// Map implements update.Machine.
func (m *Machine) Map(op *engine.Op, memory []float64) {
	b, lanes, rows := &m.bodies[op.Body], vm.Lanes[float64](m.path), len(op.Views)-op.Scalars
	for i := range b.scalars {
		b.scalars[i] = memory[op.Views[rows+i].At]
	}
	compile.FillCells(b.Image, b.machine.Memory, b.values, b.scalars)
	for first, columns := 0, op.Views[0].Columns; first < columns; first += lanes {
		count := min(lanes, columns-first)
		for i := range rows - op.Written {
			v := &op.Views[op.Written+i]
			move(b.machine.Slot(b.Carry+i*lanes), 1, memory[v.At+first*v.Across:], v.Across, count)
		}
		b.machine.Run(&b.Finish, 0, 1)
		for i := range op.Written {
			v := &op.Views[i]
			move(memory[v.At+first*v.Across:], v.Across, b.machine.Slot(b.Row[i]), 1, count)
		}
	}
}

func move(to []float64, toStride int, from []float64, fromStride, count int) {
	if toStride == 1 && fromStride == 1 {
		copy(to[:count], from)
		return
	}
	for i := range count {
		to[i*toStride] = from[i*fromStride]
	}
}
