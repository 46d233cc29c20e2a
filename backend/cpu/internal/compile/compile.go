// Package compile turns a program into code for the tile machine, in time linear in its length.
package compile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Image is a compiled program. Its addresses count elements from the start of memory.
type Image struct {
	Start, Finish code.Routine
	Step          Stepper
	// Constants maps a task's params to the cells, which begin at address Cells.
	Constants *lane.Program
	Cells     int
	// Weights says which param each number from WeightsAt on holds. Fixed, the weights of the fixed networks, count as further params.
	Weights   []int32
	Fixed     []float64
	WeightsAt int
	Tables    []*lane.Table
	Loops     []*code.Loop
	Size      int   // of memory, without the tape that follows it
	Index     int   // the slot of lane numbers for Start, and of step numbers for a Clock
	Carry     int   // the first slot of the carry
	Steps     int   // the slot where Start leaves the step counts
	Row       []int // the slots where Finish leaves the row
	Reverse   *Reverse
}

// Stepper is code that runs at each step.
type Stepper struct {
	// Clock computes what Body needs that depends on the step but not on the lane. It runs with
	// a step in each lane, so once for as many steps as a tile has lanes.
	Clock, Body code.Routine
}

// Reverse is the code of the way back.
type Reverse struct {
	// Record is Step, which also leaves a record on the tape. Back takes the last one off.
	Record, Back Stepper
	Seed         code.Routine
	Adjoint      int // its first slot
	// RecordSize is a record's length, and Networks is where the networks' part of it begins.
	RecordSize, Networks int
	// SeedSize is what Seed uses of the tape, past the last record.
	SeedSize int
	// Sums says which param's gradient each vector from SumsAt on adds up to.
	Sums   []int32
	SumsAt int
}

// FillCells computes the cells from a task's params. It rounds after every op, as a lane would.
// v is room for a value of each of the Constants' instructions.
func FillCells[T float32 | float64](m *Image, memory []T, v, params []float64) {
	for i := range v {
		switch in := &m.Constants.Code[i]; in.Op {
		case lane.Const:
			v[i] = in.Value
		case lane.Input:
			v[i] = params[in.Index]
		default:
			v[i] = in.Eval(v[in.Args[0]], v[in.Args[1]], v[in.Args[2]])
		}
		v[i] = float64(T(v[i]))
	}
	for i, out := range m.Constants.Outputs {
		memory[m.Cells+i] = T(v[out])
	}
}

// Routines lists all of the image's code.
func (m *Image) Routines() []*code.Routine {
	routines := []*code.Routine{&m.Start, &m.Step.Clock, &m.Step.Body, &m.Finish}
	if r := m.Reverse; r != nil {
		routines = append(routines, &r.Record.Clock, &r.Record.Body, &r.Seed, &r.Back.Clock, &r.Back.Body)
	}
	return append(routines, m.turns()...)
}

func (m *Image) turns() (routines []*code.Routine) {
	for _, loop := range m.Loops {
		routines = append(routines, &loop.Body, &loop.Back)
	}
	return routines
}

// Bodies lists the routines that run at each step.
func (m *Image) Bodies() []*code.Routine {
	if r := m.Reverse; r != nil {
		return append(m.turns(), &m.Step.Body, &r.Record.Body, &r.Back.Body)
	}
	return append(m.turns(), &m.Step.Body)
}

// layout numbers the slots that the routines share.
type layout struct {
	index, carry, uniforms, normals, adjoint int
	units                                    int   // the workspace of the network being run: its units, or on the way back their adjoints
	loopSlots                                []int // the workspace of the loop being run, by its depth
	shared                                   int   // slots from here on are temporaries
}

func newLayout(p *engine.Program) layout {
	// A step's last block may hold three draws of later steps.
	room := func(port int) int { return max(p.Start.Ports[port], p.Step.Ports[port]) + 3 }
	workspace, loops := 0, []int(nil)
	for _, part := range p.Parts() {
		loops = loopRoom(loops, part, 0)
		for _, at := range part.Calls() {
			call := part.Code[at].Call
			workspace = max(workspace, call.Units()+call.Outputs)
		}
	}
	l := layout{index: 0, carry: 1}
	l.uniforms = l.carry + p.Carry() + 1
	l.normals = l.uniforms + room(engine.PortUniforms)
	l.units = l.normals + room(engine.PortNormals)
	l.adjoint = l.units + workspace
	l.shared = l.adjoint
	if p.Reverse != nil {
		l.shared += len(p.Reverse.Back.Outputs)
	}
	for _, operands := range loops {
		l.loopSlots, l.shared = append(l.loopSlots, l.shared), l.shared+operands
	}
	return l
}

func (l layout) slot(in *lane.Instr) int {
	first := [...]int{
		engine.PortCarry: l.carry, engine.PortIndex: l.index, engine.PortUniforms: l.uniforms, engine.PortNormals: l.normals, engine.PortAdjoint: l.adjoint,
	}
	return first[in.Port] + int(in.Index)
}

// compiler holds what the routines of one program share.
type compiler struct {
	layout
	shape         code.Shape
	record        record
	constants     *lane.Builder
	cells         []lane.Ref                      // each cell's value among the constants
	runs          map[[code.Sums]lane.Ref]operand // cells that lie side by side
	weights, sums []int32
	packed        map[matrixKey]int // where each matrix is among the weights
	params        int
	fixed         []float64
	fixedAt       map[[sha256.Size]byte]int // where each table is among them
	tables        []*lane.Table
	loops         []*code.Loop
	slots         int // how many are in use
	// unlinked waits for the sizes of all the regions of memory.
	unlinked []func(linker)
}

// Program compiles p for tiles of this many lanes.
func Program(p *engine.Program, shape code.Shape, lanes int) (*Image, error) {
	c := &compiler{
		layout: newLayout(p), shape: shape, constants: lane.NewBuilder(p.Params()),
		runs: map[[code.Sums]lane.Ref]operand{}, packed: map[matrixKey]int{}, params: p.Params(), fixedAt: map[[sha256.Size]byte]int{},
	}
	c.slots = c.shared
	image := &Image{Index: c.index * lanes, Carry: c.carry * lanes, Steps: (c.carry + p.Carry()) * lanes}
	c.define(&image.Start, c.lower(p.Start, passPlain, engine.PortIndex).into(c.carry), c.draw(p.Start, 0))
	finish, row := c.lower(p.Finish, passPlain).anywhere(c.shared)
	c.define(&image.Finish, finish, nil)
	for _, n := range row {
		image.Row = append(image.Row, n*lanes)
	}
	c.defineStepper(&image.Step, p.Step, passPlain)
	if p.Reverse != nil {
		if !readsOnce(p.Reverse.Back) {
			return nil, errors.New("the program goes back twice through one call of a network, which the cpu backend cannot do")
		}
		c.record = c.newRecord(p.Step, p.Reverse)
		r := &Reverse{Adjoint: c.adjoint * lanes, RecordSize: c.record.size * lanes, Networks: c.record.ports * lanes, SeedSize: c.record.seed * lanes}
		c.defineStepper(&r.Record, p.Step, passRecord)
		c.define(&r.Seed, c.lower(p.Reverse.Seed, passRecord).into(c.adjoint), nil)
		c.defineStepper(&r.Back, p.Reverse.Back, passBack)
		image.Reverse = r
	}
	return image, c.link(image, lanes)
}

func (c *compiler) define(r *code.Routine, body []instr, prologues ...[]instr) {
	c.unlinked = append(c.unlinked, func(l linker) { *r = l.link(body, prologues...) })
}

func (c *compiler) defineStepper(s *Stepper, part *lane.Program, p pass) {
	body, home := c.lower(part, p), c.carry
	prologues := [][]instr{c.draw(part, 0), c.draw(part, 1), c.draw(part, 2), c.draw(part, 3)}
	if p == passBack {
		home, prologues = c.adjoint, [][]instr{nil}
	}
	step := c.record.around(body.into(home), p)
	// The clock's results outlive a step, so they lie beyond its temporaries.
	clock, results := c.lowerSome(part, body.timed, analyze(part, body.timed, []int{engine.PortIndex}, false, p), p).anywhere(c.slots)
	picks := make([]instr, len(results))
	for i, result := range results {
		picks[i] = instr{op: code.Pick, a: slot(result), dst: body.places[body.timed[i]]}
	}
	c.define(&s.Clock, clock, nil)
	c.define(&s.Body, append(picks, step...), prologues...)
}

// link lays memory out: slots, the sums of the gradient, cells and packed weights.
func (c *compiler) link(image *Image, lanes int) error {
	vector := c.shape.VectorLanes(lanes)
	if int64(c.slots)*int64(lanes)+int64(len(c.sums))*int64(vector)+int64(len(c.cells)+len(c.weights)) > math.MaxInt32/8 {
		return fmt.Errorf("the program keeps %d values at once, which is too many for the cpu backend", c.slots+len(c.sums)/c.shape.Vectors)
	}
	l := linker{lanes: lanes, vector: vector, sums: c.slots * lanes}
	l.cells = l.sums + len(c.sums)*vector
	l.weights = l.cells + len(c.cells)
	for _, link := range c.unlinked {
		link(l)
	}
	image.Constants, image.Cells, image.Tables, image.Loops = c.constants.Finish(c.cells...), l.cells, c.tables, c.loops
	image.Weights, image.WeightsAt, image.Size = c.weights, l.weights, (l.weights+len(c.weights)+lanes-1)/lanes*lanes
	if image.Fixed = c.fixed; image.Reverse != nil {
		image.Reverse.Sums, image.Reverse.SumsAt = c.sums, l.sums
	}
	return nil
}

func (c *compiler) newCell(value lane.Ref) operand {
	c.cells = append(c.cells, value)
	return operand{mode: code.Cell, n: len(c.cells) - 1}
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
