package feedback

import "math"

// The significant bits of each arithmetic, with the leading one. All have float32's range.
const (
	Float32Bits  = 24
	TF32Bits     = 11
	BFloat16Bits = 8
)

// WithOperands is InFloat32 for a runtime that rounds both operands of each matrix product to fewer
// bits. Biases stay float32, and the products' sums are not rounded.
func (l *Law) WithOperands(bits int) *Law {
	coarse, network := l.partsInFloat32(), l.Network()
	coarse.OperandBits = bits
	for _, layer := range append(network.Layers(), network.Last()) {
		for _, row := range coarse.RowsOf(layer) {
			for i, weight := range row[:layer.Columns] {
				fraction, exponent := math.Frexp(weight)
				row[i] = float64(float32(math.Ldexp(math.RoundToEven(math.Ldexp(fraction, bits)), exponent-bits)))
			}
		}
	}
	return coarse
}
