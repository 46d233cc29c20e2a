package optim

import "math"

// Coupled is how many axes get cross terms in the models.
const Coupled = 6

// Stencil lists the points that fix a quadratic: ±h on each axis, then one point between each coupled pair.
func Stencil(size int, h float64) (points [][]float64) {
	for i := range 2 * size {
		u := make([]float64, size)
		u[i/2] = h * float64(1-2*(i%2))
		points = append(points, u)
	}
	for i := range min(size, Coupled) {
		for j := range i {
			u := make([]float64, size)
			u[i], u[j] = h/math.Sqrt2, h/math.Sqrt2
			points = append(points, u)
		}
	}
	return points
}

// Interpolate fits a quadratic to each of some functions, from their values at the origin and at each point of the Stencil.
func Interpolate(size int, h float64, origin []float64, values [][]float64) []Quadratic {
	points, models := Stencil(size, h), make([]Quadratic, len(origin))
	for f, level := range origin {
		q := newQuadratic(level, size)
		for i := range size {
			up, down := values[2*i][f], values[2*i+1][f]
			q.Slope[i], q.Bend[i*size+i] = (up-down)/(2*h), (up-level+down-level)/(h*h)
		}
		between := 2 * size
		for i := range min(size, Coupled) {
			for j := range i {
				cross := 2 * (values[between][f] - q.At(points[between])) / (h * h)
				q.Bend[i*size+j], q.Bend[j*size+i], between = cross, cross, between+1
			}
		}
		models[f] = q
	}
	return models
}
