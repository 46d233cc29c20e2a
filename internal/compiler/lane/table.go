package lane

import (
	"crypto/sha256"
	"encoding/binary"
)

// MaxTable keeps every place in a table exact in float32.
const MaxTable = 1 << 24

// Table is constant data that Lookup reads, or the weights of a fixed network. It is immutable.
type Table struct {
	Values []float64
	// Digest is equal for two tables only if their values are.
	Digest [sha256.Size]byte
}

// NewTable takes over 1 to MaxTable values.
func NewTable(values []float64) *Table {
	data, _ := binary.Append(nil, binary.LittleEndian, values) // a slice of floats always has an encoding
	return &Table{values, sha256.Sum256(data)}
}

// At defines Lookup: the place is rounded down and held at the ends, and NaN reads the first value.
func (t *Table) At(place float64) float64 {
	if !(place > 0) {
		return t.Values[0]
	}
	return t.Values[int(min(place, float64(len(t.Values)-1)))]
}
