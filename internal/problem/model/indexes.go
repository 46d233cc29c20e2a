package model

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// maxIndexes bounds the indices that a problem keeps for checking.
const maxIndexes = 64

// Index is an index that varies. It is held at the ends where it is below 0, or is Length or more.
type Index struct {
	Text   string // as in "speed[t + 1]"
	Length int
}

// NoteIndex keeps an index that varies, or a vector of them, for Spec.Indexes.
func (d *Draft) NoteIndex(index Index, value graph.Expr) {
	if len(d.indexes) < maxIndexes {
		// The element that lies farthest out stands for a vector.
		least := value.Least()
		d.indexes, d.indexValues = append(d.indexes, index), append(d.indexValues, least.Less(0).Select(least, value.Greatest()))
	}
}

// settleIndexes keeps those that a step can compute.
func (d *Draft) settleIndexes(s *Spec) (err error) {
	var values []graph.Expr
	for i, index := range d.indexes {
		if value, err := d.check(Place{}, d.indexValues[i], 1, stepRoles...); err == nil && !slices.Contains(s.Indexes, index) {
			s.Indexes, values = append(s.Indexes, index), append(values, value)
		}
	}
	if len(values) > 0 {
		if s.IndexValues, err = d.stepFunc(s, graph.Concat(values...)); err != nil {
			return Place{}.errorf("the indices: %w", err)
		}
	}
	return nil
}
