package tape

import (
	"gonum.org/v1/gonum/floats"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// product is the graph of left × right in float64, with a lane in each column of left and each row of right.
// A narrow factor is padded with zeros to two elements, since gorgonia takes fewer for a vector.
type product struct {
	engine.Product
	lanes, width int
	left, right  []float64
	result       *gorgonia.Node
	machine      gorgonia.VM
}

func newProduct(spans engine.Product, lanes int) (*product, error) {
	p, g := &product{Product: spans, lanes: lanes, width: max(spans.Right.Len, 2)}, gorgonia.NewGraph()
	factor := func(name string, data *[]float64, rows, cols int) *gorgonia.Node {
		*data = make([]float64, rows*cols)
		value := tensor.New(tensor.WithShape(rows, cols), tensor.WithBacking(*data))
		return gorgonia.NewMatrix(g, tensor.Float64, gorgonia.WithName(name), gorgonia.WithShape(rows, cols), gorgonia.WithValue(value))
	}
	var err error
	p.result, err = gorgonia.Mul(factor("left", &p.left, max(spans.Left.Len, 2), lanes), factor("right", &p.right, lanes, p.width))
	if err != nil {
		return nil, err
	}
	p.machine = gorgonia.NewTapeMachine(g)
	return p, nil
}

// addTo adds the product over one chunk's lanes to sums.
func (p *product) addTo(sums []float64, columns [][]float64) error {
	clear(p.left)
	clear(p.right)
	for i, column := range columns[p.Left.First:][:p.Left.Len] {
		copy(p.left[i*p.lanes:], column)
	}
	for j, column := range columns[p.Right.First:][:p.Right.Len] {
		for lane, value := range column {
			p.right[lane*p.width+j] = value
		}
	}
	p.machine.Reset()
	if err := p.machine.RunAll(); err != nil {
		return err
	}
	padded := p.result.Value().Data().([]float64)
	for i := range p.Left.Len {
		floats.Add(sums[i*p.Right.Len:][:p.Right.Len], padded[i*p.width:][:p.Right.Len])
	}
	return nil
}
