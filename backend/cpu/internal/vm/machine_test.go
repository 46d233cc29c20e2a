package vm

import "testing"

func TestMemoryThatGrowsStepByStepSeldomMoves(t *testing.T) {
	m, moves := New[float32](Paths()[0], 100, nil), 0
	m.Memory[7] = 3
	for size := 100; size < 100_000; size += 100 {
		if before := &m.Memory[0]; &m.Reserve(size)[0] != before {
			moves++
		}
	}
	if moves > 10 || m.Memory[7] != 3 {
		t.Errorf("it moved %d times, and holds %v", moves, m.Memory[7])
	}
}
