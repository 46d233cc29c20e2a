package optim

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// WidestShape is the most dimensions in which an Evolution learns the shape of its steps.
const WidestShape = 128

// Evolution is the evolution strategy with covariance matrix adaptation (Hansen, 2016). It needs
// only the ranks of its offspring. gonum's runs to its end in one call, and cannot be checkpointed.
type Evolution struct {
	Mean []float64
	Size float64 // of a step, in each dimension
	// Shape is the steps' covariance, and Root its square root. Both are nil in many dimensions.
	Shape, Root []float64
	// SizePath and ShapePath are fading sums of the mean's moves.
	SizePath, ShapePath []float64
}

// NewEvolution starts at the origin.
func NewEvolution(dimensions int, size float64) Evolution {
	e := Evolution{Mean: make([]float64, dimensions), Size: size, SizePath: make([]float64, dimensions), ShapePath: make([]float64, dimensions)}
	if dimensions <= WidestShape {
		e.Shape = Identity(dimensions).RawMatrix().Data
		e.Root = e.Shape
	}
	return e
}

func (e Evolution) shaped(normals []float64) []float64 {
	step := slices.Clone(normals)
	for i := 0; e.Root != nil && i < len(step); i++ {
		step[i] = floats.Dot(e.Root[i*len(step):][:len(step)], normals)
	}
	return step
}

// Offspring is the point that some standard normals stand for.
func (e Evolution) Offspring(normals []float64) []float64 {
	return floats.AddScaledTo(make([]float64, len(normals)), e.Mean, e.Size, e.shaped(normals))
}

// Next takes the normals of a generation, best first.
func (e Evolution) Next(ranked [][]float64) Evolution {
	weights := make([]float64, len(ranked)/2)
	for i := range weights {
		weights[i] = math.Log(float64(len(weights))+0.5) - math.Log(float64(i+1))
	}
	floats.Scale(1/floats.Sum(weights), weights)
	n, parents := float64(len(e.Mean)), 1/floats.Dot(weights, weights)
	move := make([]float64, len(e.Mean))
	for i, weight := range weights {
		floats.AddScaled(move, weight, ranked[i])
	}
	follow := func(path, move []float64, rate float64) []float64 {
		next := floats.ScaleTo(make([]float64, len(path)), 1-rate, path)
		floats.AddScaled(next, math.Sqrt(rate*(2-rate)*parents), move)
		return next
	}
	sizeRate := (parents + 2) / (n + parents + 5)
	next := Evolution{Mean: e.Offspring(move), SizePath: follow(e.SizePath, move, sizeRate), ShapePath: follow(e.ShapePath, e.shaped(move), 4/(n+4))}
	// A path longer than chance would make it means that the steps are too short.
	byChance := math.Sqrt(n) * (1 - 1/(4*n))
	next.Size = e.Size * math.Exp(min(sizeRate/(1+sizeRate)*(floats.Norm(next.SizePath, 2)/byChance-1), 1))
	if e.Shape == nil {
		return next
	}
	pathRate := 2 / ((n+1.3)*(n+1.3) + parents)
	rankRate := min(1-pathRate, 2*(parents-2+1/parents)/((n+2)*(n+2)+parents))
	shape := mat.NewSymDense(len(move), floats.ScaleTo(make([]float64, len(e.Shape)), 1-pathRate-rankRate, e.Shape))
	shape.SymRankOne(shape, pathRate, mat.NewVecDense(len(move), next.ShapePath))
	for i, weight := range weights {
		shape.SymRankOne(shape, rankRate*weight, mat.NewVecDense(len(move), e.shaped(ranked[i])))
	}
	next.Shape, next.Root = shape.RawSymmetric().Data, Apply(shape, func(v float64) float64 { return math.Sqrt(max(v, 0)) }).RawMatrix().Data
	return next
}

// Recentred is the evolution at the origin, with steps of some mean size in each dimension, and a shape that is a share nearer to round.
func (e Evolution) Recentred(size, roundness float64) Evolution {
	n := len(e.Mean)
	if e.Mean, e.Size = make([]float64, n), size; e.Shape == nil {
		return e
	}
	scale := float64(n) / mat.NewDense(n, n, e.Shape).Trace()
	scaled := func(factor float64, values []float64) []float64 {
		return floats.ScaleTo(make([]float64, len(values)), factor, values)
	}
	e.Shape, e.Root, e.ShapePath = scaled(scale*(1-roundness), e.Shape), scaled(math.Sqrt(scale), e.Root), scaled(math.Sqrt(scale), e.ShapePath)
	for i := range n {
		e.Shape[i*n+i] += roundness
	}
	return e
}
