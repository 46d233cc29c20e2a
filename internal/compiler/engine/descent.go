package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Descent makes a task of a program with a Reverse into many gradients in a row, none of which leaves the backend:
//
//	for each row of Schedule:
//		memory[Row] = row; run Before
//		roll out, with memory[Params] for the task's leading params, on the stream's next Iteration
//		memory[Means], memory[Gradient], memory[Notes] = the leading elements of those results; run After
//
// Of its Result, only Memory and Steps are set. Nothing may change a Descent once it is in a task.
type Descent struct {
	*Update
	// Memory has the first Kept cells. The others start at 0.
	Memory []float64
	// Schedule has its rows end to end. Each starts with the steps that its rollout will take.
	Schedule []float64
}

// Updates counts the rows of the schedule.
func (d *Descent) Updates() int { return len(d.Schedule) / d.Row.Len() }

// Steps are those of one lane in an update's rollout.
func (d *Descent) Steps(update int) int { return int(d.Schedule[update*d.Row.Len()]) }

// Update is arithmetic on a memory of float64 cells. Package update builds it.
type Update struct {
	Size, Kept int
	// These are runs of cells.
	Params, Row, Means, Gradient, Notes View
	Before, After                       []Op
	// Bodies are what its maps apply. Key is equal for two updates only if those are.
	Bodies []*lane.Program
	Key    string
}

// View is a matrix in the memory.
type View struct {
	At, Rows, Columns int
	Down, Across      int // the distances between rows, and between columns
}

// Len counts the cells.
func (v View) Len() int { return v.Rows * v.Columns }

// Cell is where an element lies.
func (v View) Cell(row, column int) int { return v.At + row*v.Down + column*v.Across }

// In is the cells of a view that is one run of them.
func (v View) In(memory []float64) []float64 { return memory[v.At:][:v.Len()] }

// T is the transpose.
func (v View) T() View { return View{v.At, v.Columns, v.Rows, v.Across, v.Down} }

// Part is a matrix made of the cells of a run, from one on.
func (v View) Part(first, rows, columns int) View {
	return View{v.At + first, rows, columns, columns, 1}
}

// Flat is a run as one row.
func (v View) Flat() View { return v.Part(0, 1, v.Len()) }

// Diagonal is that of a square matrix, as a row.
func (v View) Diagonal() View { return View{v.At, 1, v.Rows, 0, v.Down + v.Across} }

// OpKind says what an Op does with its views.
type OpKind int

const (
	// Map applies a body to each column of some rows, first the Written ones and then those that it reads. The body's
	// port 0 has the last Scalars of them, which are single cells and the same for each column, and port 1 has the others.
	// Columns do not depend on each other.
	Map OpKind = iota
	// Multiply sets the first view, whose Across is 1, to Keep times itself plus the product of the other two.
	// A Keep of 0 forgets even NaN.
	Multiply
	// Orthonormalize is modified Gram-Schmidt on the rows of a run, which are at most MostOrthonormal.
	// A row with no finite, positive length becomes NaN.
	Orthonormalize
	// Skip passes over the next Count ops if its cell is 0.
	Skip
)

// MostOrthonormal lets a block of a card give each row a thread.
const MostOrthonormal = 512

// Op is one instruction of an Update. Views that it writes are disjoint from the others or, in a map, equal to them.
type Op struct {
	Kind                   OpKind
	Views                  []View
	Body, Written, Scalars int
	Keep                   float64
	Count                  int
}

func (p *Program) checkDescent(task Task) error {
	d := task.Descent
	switch {
	case p.Reverse == nil || task.Rows:
		return errors.New("a descent needs a gradient, and gives no rows")
	case len(d.Memory) != d.Kept || len(d.Schedule) == 0 || len(d.Schedule)%d.Row.Len() != 0:
		return fmt.Errorf("a memory of %d and a schedule of %d do not fit %d kept cells and rows of %d", len(d.Memory), len(d.Schedule), d.Kept, d.Row.Len())
	case max(d.Params.Len(), d.Gradient.Len()) > p.Params() || d.Means.Len() > p.Stats || d.Notes.Len() > p.Reverse.Notes:
		return errors.New("the update reads or writes more than the program has")
	}
	for row := range slices.Chunk(d.Schedule, d.Row.Len()) {
		if steps := row[0]; !(steps >= 0 && steps <= MaxSteps) {
			return fmt.Errorf("a rollout cannot take %v steps", steps)
		}
	}
	return nil
}
