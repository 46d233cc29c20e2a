package fit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

// A direction whose curvature is under flat, with each param's own as 1, is one that the log does not see.
const flat = 1e-8

// doubt is what a log leaves open of the params.
type doubt struct {
	// covariance leaves out the unseen directions, which are the columns of a matrix, or nil.
	covariance *mat.SymDense
	unseen     *mat.Dense
	// normal is the curvature of the cost.
	normal *mat.SymDense
}

// doubtOf is the sandwich H⁻¹ Var(Jᵀr) H⁻¹. The residuals of a free run are far from independent, so the variance in
// the middle is that under an autoregression of them.
func (f *fitter) doubtOf(ctx context.Context, e estimate) (d doubt, err error) {
	r := f.reduce(e.misfits, 0)
	middle, err := f.pullVariance(ctx, e, r)
	if err != nil {
		return d, err
	}
	var inverse *mat.SymDense
	d.normal = r.normal
	inverse, d.unseen = pseudoInverse(r.normal, f.ownCurvatures(e))
	var left, sandwich mat.Dense
	left.Mul(inverse, middle)
	sandwich.Mul(&left, inverse)
	// The fit itself has taken up a share of the noise, and the slowest part at that. What is left is both smaller and less persistent.
	taken := min(mat.Trace(&left)/max(f.cost(e), 1), 0.5)
	d.covariance = mat.NewSymDense(len(f.free), nil)
	for i := range f.free {
		for j := range i + 1 {
			d.covariance.SetSym(i, j, sandwich.At(i, j)/square(square(1-taken)))
		}
	}
	return d, nil
}

// ownCurvatures is the cost's in each param alone, with the starts held.
func (f *fitter) ownCurvatures(e estimate) []float64 {
	curvatures := make([]float64, len(f.free))
	for _, m := range e.misfits {
		for i := range curvatures {
			curvatures[i] += m.normal.At(i, i)
		}
	}
	return curvatures
}

func pseudoInverse(normal *mat.SymDense, own []float64) (inverse *mat.SymDense, unseen *mat.Dense) {
	size := len(own)
	units, scaled := make([]float64, size), mat.NewSymDense(size, nil)
	for i := range size {
		if units[i] = 1; own[i] > 0 {
			units[i] = 1 / math.Sqrt(own[i])
		}
		for j := range i + 1 {
			scaled.SetSym(i, j, normal.At(i, j)*units[i]*units[j])
		}
	}
	values, vectors := optim.Eigen(scaled)
	inverse = mat.NewSymDense(size, nil)
	var columns []float64
	for k, value := range values {
		direction := mat.Col(nil, k, vectors)
		if value <= flat {
			for i, share := range direction {
				if math.Abs(share) < 1e-2 {
					direction[i] = 0
				}
			}
		}
		if floats.Mul(direction, units); value > flat {
			inverse.SymRankOne(inverse, 1/value, mat.NewVecDense(size, direction))
		} else {
			columns = append(columns, direction...)
		}
	}
	if columns != nil {
		unseen = mat.DenseCopyOf(mat.NewDense(len(columns)/size, size, columns).T())
	}
	return inverse, unseen
}

// pullVariance is Var(Jᵀr), where J is the readings' derivative in the params as the starts follow them. A shock
// reaches Jᵀr through all the later rows, so J is filtered backwards in time.
func (f *fitter) pullVariance(ctx context.Context, e estimate, r reduced) (*mat.Dense, error) {
	const lead = 1000 // rows before a stretch, whose shocks reach into it
	host, err := f.slopesOnHost()
	if err != nil {
		return nil, err
	}
	params, readings := len(f.free), len(f.shows)
	models, shocks := make([]autoregression, readings), f.residuals(e.weights, e.shots)
	for c, of := range shocks {
		models[c] = of.regress()
		for i, run := range of {
			of[i] = models[c].shocks(run)
		}
	}
	together := mat.NewDense(readings, readings, nil)
	together.Apply(func(a, b int, _ float64) float64 {
		return correlation(shocks[a], shocks[b]) * math.Sqrt(models[a].shock*models[b].shock) * e.scales[a] * e.scales[b]
	}, together)
	sum := mat.NewDense(params, params, nil)
	for i, s := range e.shots {
		if e.misfits[i].diverged {
			continue
		}
		before := min(lead, 4*s.rows)
		reach := mat.NewDense(before+s.rows, readings*params, nil)
		host.start(s.x)
		for row := s.first; row < s.end(); row++ {
			host.step(e.weights, s.stretch, row)
			for k := range readings * params {
				c, param := k/params, k%params
				slope := host.slope(c, param)
				for j := range f.estimated {
					slope -= host.slope(c, params+j) * r.follows[i].At(j, param)
				}
				reach.Set(before+row-s.first, k, slope*e.scales[c])
			}
		}
		for c, model := range models {
			var later [][]float64
			for row := before + s.rows - 1; row >= 0; row-- {
				own := reach.RawRowView(row)[c*params:][:params]
				if row >= before && math.IsNaN(shocks[c][i][row-before]) {
					clear(own)
					continue
				}
				for lag, weight := range model.weights[:min(len(model.weights), len(later))] {
					floats.AddScaled(own, weight, later[len(later)-1-lag])
				}
				later = append(later, own)
			}
		}
		var products mat.Dense
		products.Mul(reach.T(), reach)
		for k := range readings * params {
			for l := range readings * params {
				sum.Set(k%params, l%params, sum.At(k%params, l%params)+together.At(k/params, l/params)*products.At(k, l))
			}
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return sum, nil
}

// undetermined holds for a param that moves along a direction which the log does not see.
func (d doubt) undetermined(param int) bool {
	return d.unseen != nil && floats.Norm(d.unseen.RawRowView(param), 1) > 0
}

func (d doubt) stdErr(param int) float64 {
	if d.undetermined(param) {
		return math.Inf(1)
	}
	return math.Sqrt(max(d.covariance.At(param, param), 0))
}

// confounded groups the params that make up for each other: wholly, or so nearly that each is far less sure than it would be alone.
func (d doubt) confounded(values []float64) (groups [][]int) {
	const alike, vague = 0.98, 0.1
	linked := func(i, j int) bool {
		if d.undetermined(i) || d.undetermined(j) {
			return floats.Dot(d.unseen.RawRowView(i), d.unseen.RawRowView(j)) != 0
		}
		return math.Abs(d.covariance.At(i, j)) > alike*d.stdErr(i)*d.stdErr(j) && d.stdErr(i) > vague*math.Abs(values[i]) && d.stdErr(j) > vague*math.Abs(values[j])
	}
	taken := make([]bool, len(values))
	for first := range values {
		if taken[first] {
			continue
		}
		group := []int{first}
		taken[first] = true
		for k := 0; k < len(group); k++ {
			for j := range values {
				if !taken[j] && linked(group[k], j) {
					group, taken[j] = append(group, j), true
				}
			}
		}
		if slices.Sort(group); len(group) > 1 || d.undetermined(first) {
			groups = append(groups, group)
		}
	}
	return groups
}
