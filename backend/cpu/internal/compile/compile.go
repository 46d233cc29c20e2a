// Package compile turns a program into code for the tile machine, in time linear in its length.
package compile

import (
	"fmt"
	"math"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Image is a compiled program. Its addresses count elements from the start of memory.
type Image struct {
	// Clock computes what Step needs that depends on the step but not on the lane. It runs with
	// a step in each lane, so once for as many steps as a tile has lanes.
	Start, Clock, Step, Finish code.Routine
	// Constants maps a task's params to the cells, which begin at address Cells.
	Constants *lane.Program
	Cells     int
	Size      int   // of memory
	Index     int   // the slot of lane numbers for Start, and of step numbers for Clock
	Steps     int   // the slot where Start leaves the step counts
	Row       []int // the slots where Finish leaves the row
}

// layout numbers the slots that the routines share.
type layout struct {
	index, carry, uniforms, normals int
	shared                          int // slots from here on are temporaries
}

func newLayout(p *engine.Program) layout {
	// A step's last block may hold three draws of later steps.
	room := func(port int) int { return max(p.Start.Ports[port], p.Step.Ports[port]) + 3 }
	l := layout{index: 0, carry: 1}
	l.uniforms = l.carry + p.Carry() + 1
	l.normals = l.uniforms + room(engine.PortUniforms)
	l.shared = l.normals + room(engine.PortNormals)
	return l
}

func (l layout) slot(in *lane.Instr) int {
	first := [engine.NumPorts]int{
		engine.PortCarry: l.carry, engine.PortIndex: l.index, engine.PortUniforms: l.uniforms, engine.PortNormals: l.normals,
	}
	return first[in.Port] + int(in.Index)
}

// compiler holds what the routines of one program share.
type compiler struct {
	layout
	constants *lane.Builder
	cells     []lane.Ref                      // each cell's value among the constants
	runs      map[[code.Sums]lane.Ref]operand // cells that lie side by side
	hasRows   bool
	slots     int // how many are in use
}

// Program compiles p for tiles of this many lanes.
func Program(p *engine.Program, shape code.Shape, lanes int) (*Image, error) {
	c := &compiler{layout: newLayout(p), constants: lane.NewBuilder(p.Params()), runs: map[[code.Sums]lane.Ref]operand{}, hasRows: shape.Rows}
	c.slots = c.shared

	start := c.lower(p.Start, p.Start.Outputs, engine.PortIndex).intoCarry()
	finish, row := c.lower(p.Finish, p.Finish.Outputs).anywhere(c.shared)
	stepper := c.lower(p.Step, p.Step.Outputs)
	step := stepper.intoCarry()
	// The tables outlive a step, so they lie beyond its temporaries.
	clock, tables := c.lower(p.Step, stepper.timed, engine.PortIndex).anywhere(c.slots)
	picks := make([]instr, len(tables))
	for i, table := range tables {
		picks[i] = instr{op: code.Pick, a: slot(table), dst: stepper.places[stepper.timed[i]]}
	}

	size := int64(c.slots)*int64(lanes) + int64(len(c.cells))
	if size > math.MaxInt32/8 {
		return nil, fmt.Errorf("the program keeps %d values at once, which is too many for the cpu backend", c.slots)
	}
	l := linker{lanes: lanes, cells: c.slots * lanes}
	image := &Image{
		Start:     l.link(start, c.draw(p.Start, 0)),
		Clock:     l.link(clock, nil),
		Step:      l.link(append(picks, step...), c.draw(p.Step, 0), c.draw(p.Step, 1), c.draw(p.Step, 2), c.draw(p.Step, 3)),
		Finish:    l.link(finish, nil),
		Constants: c.constants.Finish(c.cells...),
		Cells:     l.cells,
		Size:      int(size),
		Index:     c.index * lanes,
		Steps:     (c.carry + p.Carry()) * lanes,
	}
	for _, n := range row {
		image.Row = append(image.Row, n*lanes)
	}
	return image, nil
}

func (c *compiler) newCell(value lane.Ref) operand {
	c.cells = append(c.cells, value)
	return operand{code.Cell, len(c.cells) - 1}
}

// draw returns the code that puts a step's noise in its slots.
func (c *compiler) draw(p *lane.Program, step int) []instr {
	return append(
		drawBlocks(code.Uniforms, c.uniforms, p.Ports[engine.PortUniforms], step),
		drawBlocks(code.Normals, c.normals, p.Ports[engine.PortNormals], step)...)
}

// drawBlocks moves down what the last step left over, and draws blocks until there are enough.
func drawBlocks(op code.Op, first, count, step int) (list []instr) {
	have := -step * count & 3
	for i := range have {
		list = append(list, move(first+i, first+count+i)...)
	}
	for ; have < count; have += 4 {
		list = append(list, instr{op: op, dst: slot(first + have)})
	}
	return list
}
