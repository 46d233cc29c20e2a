// Package optim holds the optimizers that auto is made of. None knows a problem or a policy. Each keeps
// its state in exported fields, for checkpoints, or in the memory of an update.
package optim

import (
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/update"
)

// The shares of the past that each of Soap's averages keeps at a step.
const (
	momentumMemory = 0.9
	varianceMemory = 0.99
	axesMemory     = 0.98
)

const (
	// StepsPerTurn is how often the axes should be turned, which costs far more than a step.
	StepsPerTurn = 30
	// widestTurn is the longest side of a matrix that is turned at all.
	widestTurn = 160
	// An axis whose second moment is far under leastMoment stays as it is, where rounding would spin it.
	leastMoment = 1e-9
)

// Matrix is the shape of one of a gradient's, which lie end to end. So many of its first rows and columns start on axes of their own.
type Matrix struct {
	Rows, Columns           int
	MixedRows, MixedColumns int
}

// Soap is Adam for some matrices, run along the principal axes of their gradients' rows and columns
// (Vyas et al., 2024). Correlated inputs or outputs then do not slow it.
type Soap struct {
	matrices           []soapMatrix
	momentum, variance engine.View // along the axes
	filled             engine.View // the share of the variance's average that steps have filled
}

type soapMatrix struct {
	first         int
	rows, columns side
}

// side holds its axes as rows, and its second moments along them. One that does not turn has no moments, and axes
// only for what is mixed. The rest of it is scaled.
type side struct {
	size                 int
	ofRows               bool
	axes, moments, scale engine.View
}

// NewSoap claims the cells of its state.
func NewSoap(b *update.Builder, matrices ...Matrix) *Soap {
	newSide := func(size int, ofRows bool, mixed int) side {
		if size == 1 || size > widestTurn {
			return side{size: size, ofRows: ofRows, axes: b.Matrix(mixed, mixed), scale: b.Cells(1)}
		}
		return side{size, ofRows, b.Matrix(size, size), b.Matrix(size, size), b.Cells(1)}
	}
	s, size := &Soap{}, 0
	for _, m := range matrices {
		s.matrices = append(s.matrices, soapMatrix{size, newSide(m.Rows, true, m.MixedRows), newSide(m.Columns, false, m.MixedColumns)})
		size += m.Rows * m.Columns
	}
	s.momentum, s.variance, s.filled = b.Cells(size), b.Cells(size), b.Cells(1)
	return s
}

// Start sets a matrix's first axes, so that its gradient G counts as rows × G × columnsᵀ. Those cover what is mixed, and
// are nil if nothing is. Any other columns are scaled.
func (s *Soap) Start(memory []float64, matrix int, rows, columns mat.Matrix, scale float64) {
	s.matrices[matrix].rows.start(memory, rows, 1)
	s.matrices[matrix].columns.start(memory, columns, scale)
}

func (s side) start(memory []float64, mixed mat.Matrix, scale float64) {
	memory[s.scale.At] = scale
	for i := range s.axes.Rows {
		memory[s.axes.Cell(i, i)] = scale
	}
	if mixed != nil {
		mat.NewDense(s.axes.Rows, s.axes.Rows, s.axes.In(memory)).Copy(mixed)
	}
}

func (m soapMatrix) in(all engine.View) engine.View {
	return all.Part(m.first, m.rows.size, m.columns.size)
}

// apply multiplies this side of a matrix by a square one, and scales what that does not reach.
func (s side) apply(b *update.Builder, to, by, from engine.View) {
	if by.Rows < s.size {
		b.Map(func(c *update.Columnwise) { c.Set(to.Flat(), c.Each(from.Flat()).Mul(c.Scalar(s.scale))) })
	}
	switch {
	case by.Rows == 0:
	case s.ofRows:
		to.Rows, from.Rows = by.Rows, by.Rows
		b.Multiply(to, by, from)
	default:
		to.Columns, from.Columns = by.Rows, by.Rows
		b.Multiply(to, from, by.T())
	}
}

// Step adds the ops that turn a gradient into the direction to subtract, in place, and then those of use. Along the
// axes its elements are about 1 at most. A gradient that is 0 or not finite skips them all. The axes turn where turn is not 0.
func (s *Soap) Step(b *update.Builder, gradient, turn engine.View, use func()) {
	along, spare, sound := b.Cells(gradient.Len()), b.Cells(gradient.Len()), b.Cells(1)
	for _, m := range s.matrices {
		m.columns.apply(b, m.in(spare), m.columns.axes, m.in(gradient))
		m.rows.apply(b, m.in(along), m.rows.axes, m.in(spare))
	}
	b.Orthonormalize(along)
	b.Map(func(c *update.Columnwise) {
		first, filled := c.Each(along.Part(0, 1, 1)), c.Each(s.filled)
		c.Set(s.filled, c.Set(sound, first.Equal(first)).Select(filled.Mul(varianceMemory).Add(1-varianceMemory), filled))
	})
	b.If(sound, func() {
		for _, m := range s.matrices {
			m.rows.note(b, m.in(along))
			m.columns.note(b, m.in(along).T())
		}
		b.If(turn, func() { s.turn(b, along, spare) })
		b.Map(func(c *update.Columnwise) {
			g := c.Each(along)
			momentum := c.Set(s.momentum, c.Each(s.momentum).Mul(momentumMemory).Add(g.Mul(1-momentumMemory)))
			variance := c.Set(s.variance, c.Each(s.variance).Mul(varianceMemory).Add(g.Square().Mul(1-varianceMemory)))
			c.Set(along, momentum.Div(variance.Div(c.Scalar(s.filled)).Sqrt().Add(1e-7)))
		})
		for _, m := range s.matrices {
			m.columns.apply(b, m.in(spare), m.columns.axes.T(), m.in(along))
			m.rows.apply(b, m.in(gradient), m.rows.axes.T(), m.in(spare))
		}
		use()
	})
}

func (s side) note(b *update.Builder, gradient engine.View) {
	if s.moments.Len() > 0 {
		b.AddProduct(s.moments, axesMemory, gradient, gradient.T())
	}
}

// turn takes a step of the QR algorithm on each side's moments, and carries the averages over to the new axes.
func (s *Soap) turn(b *update.Builder, gradient, spare engine.View) {
	largest := 0
	for _, m := range s.matrices {
		largest = max(largest, m.rows.moments.Len(), m.columns.moments.Len())
	}
	changes, products := b.Cells(largest), b.Cells(largest)
	for _, m := range s.matrices {
		for _, side := range []side{m.rows, m.columns} {
			if side.moments.Len() == 0 {
				continue
			}
			change, product := changes.Part(0, side.size, side.size), products.Part(0, side.size, side.size)
			carry := func(all engine.View) {
				b.Copy(m.in(spare).Flat(), m.in(all).Flat())
				side.apply(b, m.in(all), change, m.in(spare))
			}
			b.Copy(change.Flat(), side.moments.Flat())
			b.Map(func(c *update.Columnwise) { c.Set(change.Diagonal(), c.Each(change.Diagonal()).Add(leastMoment)) })
			b.Orthonormalize(change)
			b.Orthonormalize(change) // rounding leaves the weak axes askew, and Adam would magnify what leaks into them
			b.Multiply(product, change, side.axes)
			b.Copy(side.axes.Flat(), product.Flat())
			b.Multiply(product, change, side.moments)
			b.Multiply(side.moments, product, change.T())
			carry(gradient)
			carry(s.momentum)
			b.Map(func(c *update.Columnwise) { c.Set(change.Flat(), c.Each(change.Flat()).Square()) })
			carry(s.variance)
		}
	}
}
