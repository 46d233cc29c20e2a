package auto

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

const (
	// coupled is how many directions get cross terms in the models. A policy with no more
	// weights than this is modelled whole.
	coupled = 6
	// memory is how many past steps are among the directions. They bend the path along valleys,
	// as conjugate gradients do.
	memory = 2
)

// subspace is the few directions that an iteration moves in: the critic's proximal step for every
// choice of multipliers, and the last steps.
type subspace struct {
	origin weights
	axes   []weights // orthonormal in the metric
}

func (b *subspace) point(u []float64) weights {
	k := slices.Clone(b.origin)
	for i, axis := range b.axes {
		floats.AddScaled(k, u[i], axis)
	}
	return k
}

// span asks the critic for this iteration's directions, and adapts its sample size.
func (s *search) span(ctx context.Context, c *climb) (*subspace, error) {
	lagrangian := s.lagrangian(c)
	halves, err := s.criticize(ctx, c, s.perturbation(c), lagrangian)
	if err != nil {
		return nil, err
	}
	c.ActionSD = mean(halves[0].actionSD, halves[1].actionSD)
	var gram, curvature, noise mat.Dense
	gram.Add(halves[0].gram, halves[1].gram)
	gram.Scale(0.5, &gram)
	curvature.Add(halves[0].curvature, halves[1].curvature)
	noise.Sub(halves[0].curvature, halves[1].curvature)
	m := newMetric(&gram, mean(halves[0].featureVariance, halves[1].featureVariance), s.ActionScale,
		&curvature, noise.Norm(2)/math.Sqrt(float64(s.spec.ActionSize)))

	var normals [][]float64
	var ascents [2][]float64 // of the Lagrangian, by each half
	goals := s.goals(c.At)
	for h := range halves {
		ascents[h] = make([]float64, len(c.K))
	}
	for i := range s.spec.Signals {
		first, second := m.ascent(halves[0].gradients[i]), m.ascent(halves[1].gradients[i])
		floats.AddScaled(ascents[0], lagrangian[i], first)
		floats.AddScaled(ascents[1], lagrangian[i], second)
		if normal := mean(first, second); i > 0 && s.Only == 0 && (c.Lambda[i] > 0 || goals[i] < 2*farthest*c.Radius*floats.Norm(normal, 2)) {
			normals = append(normals, normal)
		}
	}
	c.Noisy = isNoisy(ascents, normals)

	// Scaling all the gains trades objective for budget and leaves the kinks where they are, as no gradient does.
	directions := [][]float64{m.coordinates(c.K)}
	for _, step := range c.History {
		directions = append(directions, m.coordinates(step))
	}
	directions = append(append(directions, mean(ascents[0], ascents[1])), normals...)
	wanted := max(len(directions), 3)
	if len(c.K) <= coupled {
		wanted = len(c.K)
	}
	// Random directions fill in where gradients vanish.
	for i := range wanted {
		directions = append(directions, m.coordinates(m.step(s.normals(len(c.K), s.Critiques, i))))
	}
	b := &subspace{origin: c.K}
	for _, z := range orthonormal(directions, wanted) {
		b.axes = append(b.axes, m.step(z))
	}
	return b, nil
}

// normals returns standard normals for the host's own use.
func (s *search) normals(size, round, index int) []float64 {
	z := make([]float64, size)
	s.stream(engine.PurposeSetup, hostStreams+round).Fill(z, philox.StartNormal, uint32(index), 0)
	return z
}

func mean(a, b []float64) []float64 {
	sum := floats.AddTo(make([]float64, len(a)), a, b)
	floats.Scale(0.5, sum)
	return sum
}

// isNoisy reports whether two estimates of a direction, along the constraints, mostly disagree.
func isNoisy(ascents [2][]float64, normals [][]float64) bool {
	first, second := slices.Clone(ascents[0]), slices.Clone(ascents[1])
	for _, normal := range orthonormal(normals, len(normals)) {
		floats.AddScaled(first, -floats.Dot(first, normal), normal)
		floats.AddScaled(second, -floats.Dot(second, normal), normal)
	}
	return floats.Dot(first, second) < 0.5*floats.Norm(first, 2)*floats.Norm(second, 2)
}

// orthonormal is Gram-Schmidt, which drops what adds nothing and stops at a count.
func orthonormal(vectors [][]float64, count int) (basis [][]float64) {
	for _, vector := range vectors {
		v, length := slices.Clone(vector), floats.Norm(vector, 2)
		for _, axis := range slices.Concat(basis, basis) { // twice is enough
			floats.AddScaled(v, -floats.Dot(v, axis), axis)
		}
		if rest := floats.Norm(v, 2); rest > 1e-6*length && len(basis) < count {
			floats.Scale(1/rest, v)
			basis = append(basis, v)
		}
	}
	return basis
}

// stencil lists the points that fix a quadratic: ±h on each axis, then one point between each coupled pair.
func stencil(size int, h float64) (points [][]float64) {
	for i := range 2 * size {
		u := make([]float64, size)
		u[i/2] = h * float64(1-2*(i%2))
		points = append(points, u)
	}
	for i := range min(size, coupled) {
		for j := range i {
			u := make([]float64, size)
			u[i], u[j] = h/math.Sqrt2, h/math.Sqrt2
			points = append(points, u)
		}
	}
	return points
}

// interpolate fits each goal's quadratic through its value at the origin and on the stencil.
func interpolate(origin []float64, size int, h float64, on []trial) []quadratic {
	models := make([]quadratic, len(origin))
	for g, level := range origin {
		q := newQuadratic(level, size)
		for i := range size {
			up, down := on[2*i].goals[g], on[2*i+1].goals[g]
			q.slope[i], q.bend[i*size+i] = (up-down)/(2*h), (up-level+down-level)/(h*h)
		}
		between := on[2*size:]
		for i := range min(size, coupled) {
			for j := range i {
				cross := 2 * (between[0].goals[g] - q.at(between[0].u)) / (h * h)
				q.bend[i*size+j], q.bend[j*size+i], between = cross, cross, between[1:]
			}
		}
		models[g] = q
	}
	return models
}
