package engine

// Moments is the count, mean and sum of squared deviations of some values. Backends compute them
// for fixed groups of lanes, and merge the groups in lane order.
type Moments struct{ Count, Mean, Squares float64 }

// Merge adds another group's values.
func (m *Moments) Merge(other Moments) {
	if m.Count == 0 {
		*m = other
		return
	}
	count, gap := m.Count+other.Count, other.Mean-m.Mean
	m.Squares += other.Squares + gap*gap*m.Count*other.Count/count
	m.Mean += gap * other.Count / count
	m.Count = count
}

// Variance is the sample variance, and 0 for a single value.
func (m *Moments) Variance() float64 {
	if m.Count < 2 {
		return 0
	}
	return m.Squares / (m.Count - 1)
}
