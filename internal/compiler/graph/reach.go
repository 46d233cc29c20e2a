package graph

// Reach is a reading of a table at a place that varies, and is held at the table's ends.
type Reach struct {
	// At is the index or interp's point, and Row the row that is read for it.
	At, Row Expr
	// First and Last are the table's first and last index, or point.
	First, Last float64
	// Between holds for interp, which ends at Last. An index reads the last row until Last + 1.
	Between bool
	// Text is how the user wrote it, if that is known.
	Text string
	// Meant holds if the user evidently wants the end held.
	Meant bool
}

// Reaches lists those that were made in a sketch, in order. The caller may set their Text and Meant.
func (g *Graph) Reaches() []Reach { return g.reaches }

func (r Reach) note() {
	if n := r.Row.node; n != nil && n.graph != nil && n.graph.sketch {
		n.graph.reaches = append(n.graph.reaches, r)
	}
}

// reach is held, for one axis of x.
func (x Expr) reach(index any, length int) Expr {
	row := held(index, length)
	if x.run != nil {
		Reach{At: Of(index), Row: row, Last: float64(length - 1)}.note()
	}
	return row
}

// reachBetween is locate, for interp. Two points are a ramp, and no table.
func reachBetween(x, points Expr) (interval, share Expr) {
	interval, share = locate(x, points)
	if values, _ := Values(points); len(values) > 2 {
		Reach{At: x, Row: interval, First: values[0], Last: values[len(values)-1], Between: true}.note()
	}
	return interval, share
}
