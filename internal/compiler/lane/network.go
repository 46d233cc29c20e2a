package lane

// Network is the shape of a chain of matrix products. Its units are its inputs and then each hidden
// layer's. A hidden layer is the Ramp of a matrix times the layer before, plus a bias. The outputs
// are a matrix times all the units, so with no hidden layers a network is one product.
//
// Its weights are the outputs' rows, and then each hidden layer's rows, each followed by its bias.
type Network struct {
	Inputs  int
	Hidden  []int
	Outputs int
}

// Layer is one matrix of a network.
type Layer struct {
	Rows, Columns int
	// First is the place of its first weight, and Stride the distance between its rows.
	First, Stride int
	// From is the first unit that it reads, and To the first that a hidden layer writes.
	From, To int
}

// Units counts the inputs and the hidden units.
func (n Network) Units() int {
	units := n.Inputs
	for _, width := range n.Hidden {
		units += width
	}
	return units
}

// Last is the layer that gives the outputs.
func (n Network) Last() Layer {
	units := n.Units()
	return Layer{Rows: n.Outputs, Columns: units, Stride: units, To: units}
}

// Layers lists the hidden layers, from the inputs on.
func (n Network) Layers() []Layer {
	layers := make([]Layer, len(n.Hidden))
	before := Layer{Rows: n.Inputs}
	first := n.Outputs * n.Units()
	for i, width := range n.Hidden {
		layers[i] = Layer{Rows: width, Columns: before.Rows, First: first, Stride: before.Rows + 1, From: before.To, To: before.To + before.Rows}
		before, first = layers[i], first+width*layers[i].Stride
	}
	return layers
}

// Weights counts the weights and the biases.
func (n Network) Weights() int {
	count := n.Outputs * n.Units()
	for _, l := range n.Layers() {
		count += l.Rows * l.Stride
	}
	return count
}

// Effort is the work of one pass, in the simple operations of Program.Effort.
func (n Network) Effort() float64 {
	const weight, hiddenUnit = 0.8, 5
	return weight*float64(n.Weights()) + hiddenUnit*float64(n.Units()-n.Inputs)
}

// Row is the weights of one row, with its bias if it has one.
func (l Layer) Row(weights []float64, row int) []float64 {
	return weights[l.First+row*l.Stride:][:l.Stride]
}

// Ramp is the activation: 0 below 0, z²/2 up to 1, and z − ½ beyond. It has a continuous slope, and needs no exp.
func Ramp(z float64) float64 {
	slope := RampSlope(z)
	return slope * (z - slope/2)
}

// RampSlope is Ramp's derivative.
func RampSlope(z float64) float64 { return min(max(z, 0), 1) }

// Pass is one evaluation of a network in float64, kept for the way back. It serves one goroutine.
type Pass struct {
	Inputs, Outputs []float64

	layers                  []Layer
	last                    Layer
	units, slopes, adjoints []float64
}

// NewPass makes room for an evaluation.
func (n Network) NewPass() *Pass {
	units := make([]float64, n.Units())
	return &Pass{
		Inputs: units[:n.Inputs], Outputs: make([]float64, n.Outputs), layers: n.Layers(), last: n.Last(),
		units: units, slopes: make([]float64, len(units)), adjoints: make([]float64, len(units)),
	}
}

// Forward computes Outputs from Inputs. Each sum starts at its bias, and runs in the order of the units.
func (p *Pass) Forward(weights []float64) {
	for _, l := range p.layers {
		for i := range l.Rows {
			row := l.Row(weights, i)
			z := addProducts(row[l.Columns], row, p.units[l.From:l.To])
			p.units[l.To+i], p.slopes[l.To+i] = Ramp(z), RampSlope(z)
		}
	}
	for i := range p.Outputs {
		p.Outputs[i] = addProducts(0, p.last.Row(weights, i), p.units)
	}
}

func addProducts(sum float64, weights, values []float64) float64 {
	for i, value := range values {
		sum += float64(weights[i] * value)
	}
	return sum
}

// Backward takes the outputs' adjoints, adds to the weights' gradient unless that is nil, and returns the inputs' adjoints.
func (p *Pass) Backward(weights, outputs, gradient []float64) []float64 {
	clear(p.adjoints)
	pull := func(l Layer, row int, adjoint float64) {
		for j, weight := range l.Row(weights, row)[:l.Columns] {
			p.adjoints[l.From+j] += adjoint * weight
		}
		if gradient == nil {
			return
		}
		sums := l.Row(gradient, row)
		for j, unit := range p.units[l.From:l.To] {
			sums[j] += adjoint * unit
		}
		if l.Stride > l.Columns {
			sums[l.Columns] += adjoint
		}
	}
	for i, adjoint := range outputs {
		pull(p.last, i, adjoint)
	}
	for k := len(p.layers) - 1; k >= 0; k-- {
		l := p.layers[k]
		for i := range l.Rows {
			pull(l, i, p.adjoints[l.To+i]*p.slopes[l.To+i])
		}
	}
	return p.adjoints[:len(p.Inputs)]
}
