package grid

import "math"

// axis is evenly spaced, in a number of the state or in its logarithm.
type axis struct {
	low, gap float64
	count    int
	// One that wraps starts again a gap past its last node, and an exact one has a node for every value.
	logarithmic, wraps, exact bool
}

func (a axis) node(i int) float64 {
	if a.logarithmic {
		return math.Exp(a.low + a.gap*float64(i))
	}
	return a.low + a.gap*float64(i)
}

func (a axis) width() float64 { return a.gap * float64(a.count-1) }

// mesh is the product of some axes. A table has a value for each of its nodes, with the first axis changing fastest.
type mesh struct {
	axes  []axis
	nodes int
	// spots holds where the state last located lies.
	spots [mostAxes]spot
}

// spot is a place on an axis: some way from the second of four nodes, given as offsets in a table, to the third.
type spot struct {
	at  [4]int
	way float64
	// A cell at an end has its missing node at the far side. exact holds on the second node itself.
	first, last, exact, straight bool
}

func newMesh(axes []axis) *mesh {
	m := &mesh{axes: axes, nodes: 1}
	for _, a := range axes {
		m.nodes = min(m.nodes*a.count, math.MaxInt32)
	}
	return m
}

// states lists the nodes.
func (m *mesh) states() []float64 {
	states := make([]float64, 0, m.nodes*len(m.axes))
	for i := range m.nodes {
		for _, a := range m.axes {
			states, i = append(states, a.node(i%a.count)), i/a.count
		}
	}
	return states
}

// at interpolates a table. It is NaN for a state that is not finite.
func (m *mesh) at(table, state []float64) float64 {
	if !m.locate(state) {
		return math.NaN()
	}
	return m.read(table, len(m.axes)-1)
}

// warily is at, but promises no more outside the mesh than at its side, since a cubic far from its nodes may say anything.
func (m *mesh) warily(table, state []float64) float64 {
	var inside [mostAxes]float64
	for i, a := range m.axes {
		if inside[i] = state[i]; !a.wraps {
			inside[i] = span{a.node(0), a.node(a.count - 1)}.clip(state[i])
		}
	}
	return min(m.at(table, state), m.at(table, inside[:]))
}

func (m *mesh) locate(state []float64) bool {
	stride := 1
	for i := range m.axes {
		a, s, value := &m.axes[i], &m.spots[i], state[i]
		if a.logarithmic {
			value = math.Log(max(value, math.SmallestNonzeroFloat32))
		}
		place := (value - a.low) / a.gap
		if !(math.Abs(place) < math.MaxInt32) {
			return false
		}
		cell := int(math.Floor(place))
		if a.wraps {
			*s = spot{way: place - float64(cell)}
			for k, node := 0, cell-1-a.count*int(math.Floor(float64(cell-1)/float64(a.count))); k < len(s.at); k++ {
				if s.at[k], node = node*stride, node+1; node == a.count {
					node = 0
				}
			}
		} else if place == float64(cell) && cell >= 0 && cell < a.count || a.count == 1 {
			s.exact, s.at[1] = true, min(max(cell, 0), a.count-1)*stride
		} else {
			cell = min(max(cell, 0), a.count-2)
			s.way, s.first, s.last, s.exact, s.straight = place-float64(cell), cell == 0, cell == a.count-2, false, a.count < len(s.at)
			if s.at = [4]int{(cell - 1) * stride, cell * stride, (cell + 1) * stride, (cell + 2) * stride}; s.straight {
				s.at[0], s.at[3] = s.at[1], s.at[2]
			} else if s.first {
				s.at[0] = 3 * stride
			} else if s.last {
				s.at[3] = (cell - 2) * stride
			}
		}
		stride *= a.count
	}
	return true
}

// read interpolates along the axes up to one, at the state last located.
func (m *mesh) read(table []float64, upTo int) float64 {
	s := &m.spots[upTo]
	switch {
	case upTo == 0 && s.exact:
		return table[s.at[1]]
	case upTo == 0:
		return s.between(table[s.at[0]], table[s.at[1]], table[s.at[2]], table[s.at[3]])
	case s.exact:
		return m.read(table[s.at[1]:], upTo-1)
	default:
		return s.between(m.read(table[s.at[0]:], upTo-1), m.read(table[s.at[1]:], upTo-1), m.read(table[s.at[2]:], upTo-1), m.read(table[s.at[3]:], upTo-1))
	}
}

// between is the cubic through four values where they bend alike, and nearer to a line where they do not, so that a kink
// or a cliff raises no false peak beside it. Past an end it only bends down, as a policy would seek out any gain there.
func (s *spot) between(a, b, c, d float64) float64 {
	line, left, right := b+s.way*(c-b), a-2*b+c, b-2*c+d
	bend := left + (right-left)*(1+s.way)*(1.0/3)
	if s.first || s.last {
		if left, right = b-2*c+d, c-2*d+a; s.last {
			left, right = a-2*b+c, d-2*a+b
		}
		if bend = left; s.straight || left > 0 && (s.way < 0 || s.way > 1) {
			return line
		}
	}
	// The bend is held between 0 and twice the lesser side's.
	if bend = min(max(bend, min(2*max(left, right), 0)), max(2*min(left, right), 0)); math.IsNaN(bend) {
		return line
	}
	return line + s.way*(s.way-1)*0.5*bend
}

// interpolated counts the axes that are not exact.
func (m *mesh) interpolated() (count int) {
	for _, a := range m.axes {
		if !a.exact {
			count++
		}
	}
	return count
}

// readEffort is that of one value.
func (m *mesh) readEffort() float64 {
	return 500*float64(len(m.axes)) + 450*(math.Pow(4, float64(m.interpolated()))-1)/3
}
