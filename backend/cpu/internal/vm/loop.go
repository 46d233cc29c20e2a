package vm

import (
	"slices"

	"github.com/dpgpd/dpgpd/backend/cpu/internal/code"
)

// turns runs a loop in the middle of a routine, and leaves the frame as it found it.
func (m *Machine[T]) turns(in *code.Instr) {
	f, loop := m.frame, m.loops[in.B]
	entries, next, step, end := f.Entries, f.Next, f.Step, f.End
	state, below := m.Memory[in.Dst:][:loop.Size*m.lanes], len(m.states)
	for left := int(m.Memory[in.A]); left > 0 && (!loop.Stops || slices.Contains(state[:m.used], 0)); left-- {
		if loop.Unwinds {
			if m.states = append(m.states, state...); left == 1 {
				break
			}
		}
		m.Run(&loop.Body, 0, 1)
	}
	for len(m.states) > below {
		m.states = m.states[:len(m.states)-copy(state, m.states[len(m.states)-len(state):])]
		m.Run(&loop.Back, 0, 1)
	}
	f.Entries, f.Next, f.Step, f.End = entries, next, step, end
}
