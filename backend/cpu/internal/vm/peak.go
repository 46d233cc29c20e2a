package vm

import (
	"math"
	"time"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
)

// Peak is the best rate of multiply-adds, per second, over some short bursts. The plain path has none.
func Peak[T Float](p *Path) (rate float64) {
	const bursts, steps = 50, 8
	if p.isPlain() {
		return 0
	}
	spin := &code.Routine{Code: []code.Instr{{Form: code.Form{Op: code.Spin}, Count: math.MaxUint16}, {}}}
	Bind[T](p, spin)
	m, work := New[T](p, 0, nil), steps*math.MaxUint16*p.Height*code.BlockWidth*p.VectorLanes(Lanes[T](p))
	for range bursts {
		start := time.Now()
		m.Run(spin, 0, steps)
		rate = max(rate, float64(work)/time.Since(start).Seconds())
	}
	return rate
}
