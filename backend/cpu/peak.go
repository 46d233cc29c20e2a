package cpu

import (
	"github.com/dpgpd/dpgpd/backend/cpu/internal/vm"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// PeakMultiplyAdds measures how many multiply-adds one core does in a second on a vector path, with
// all operands in registers. It is 0 for any other path.
func PeakMultiplyAdds(path string, precision engine.Precision) float64 {
	for _, p := range vm.Paths() {
		if p.Name == path && precision == engine.Float32 {
			return vm.Peak[float32](p)
		} else if p.Name == path {
			return vm.Peak[float64](p)
		}
	}
	return 0
}
