package lower

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// maxJacobian is lower than maxInstructions, since an explicit step can stand in for the implicit one that needs it.
const maxJacobian = 1 << 21

// Jacobian gives, by rows, the derivative of each element of a function in each element of its first
// argument. One that is 0 everywhere is the constant 0.
func Jacobian(f *graph.Func) (*lane.Program, error) {
	source, err := emit(f, maxInstructions, true)
	if err != nil {
		return nil, err
	}
	b := lane.NewBuilder(source.Ports...)
	s := newSweep(b, source, b.Input)
	var rows [][]lane.Ref
	for _, out := range source.Outputs {
		clear(s.adjoints)
		clear(s.elements)
		s.give(out, s.number(1))
		s.run()
		rows = append(rows, s.adjointsOf(0, source.Ports[0]))
		if err := checkLength(b.Len(), maxJacobian); err != nil {
			return nil, err
		}
	}
	return b.Finish(slices.Concat(rows...)...), nil
}
