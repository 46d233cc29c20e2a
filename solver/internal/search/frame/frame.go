// Package frame holds the coordinates that a search steps in.
package frame

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// A ridge, a share of a feature's variance, keeps nearly collinear ones from taking huge weights that cancel only on the states seen.
	linearRidge, networkRidge = 1e-4, 0.1
	// hiddenUnit and MemoryUnit are the sizes of a step in a weight on a hidden unit, and in one that feeds the memory.
	hiddenUnit, MemoryUnit = 2.0, 0.3
	farOut                 = 20  // a visit this many ranges from the rest ran away
	mostWhitened           = 400 // features; more are only scaled
)

// Visit is the closed loop at one step of an episode.
type Visit struct{ X, Seen, Features, Action []float64 }

// Frame is a set of coordinates in which the features are uncorrelated and of unit
// size, and so are the actions: rescaling or mixing either changes no step.
type Frame struct {
	Network lane.Network
	// White maps the network's inputs to the frame's, and is square and row-major.
	White []float64
	// Outputs has each output's unit, and Spread each state's.
	Outputs, Spread []float64
	// Centres and Units are those of the features. Constant is the one that is always 1, or -1.
	Centres, Units []float64
	Constant       int
}

// New fits a frame to some visits.
func New(network lane.Network, visits []Visit, actionUnits []float64, states int) Frame {
	f := Frame{Network: network, Outputs: slices.Clone(actionUnits)}
	for len(f.Outputs) < network.Outputs {
		f.Outputs = append(f.Outputs, MemoryUnit)
	}
	if len(visits) == 0 {
		f.White, f.Spread = optim.Identity(network.Inputs).RawMatrix().Data, slices.Repeat([]float64{1}, states)
		return f
	}
	for i := range states {
		f.Spread = append(f.Spread, spreadOf(vec.Each(visits, func(v Visit) float64 { return v.X[i] })))
	}
	f.standardize(visits)
	f.whiten(visits)
	return f
}

// spreadOf is the standard deviation or, for values that are all alike, their size.
func spreadOf(values []float64) float64 {
	centre, spread := stat.PopMeanStdDev(values, nil)
	if spread > 1e-12*math.Abs(centre) {
		return spread
	}
	return vec.FirstPositive(math.Abs(centre), 1)
}

// standardize finds the features' units, and centres them if one is the constant 1.
func (f *Frame) standardize(visits []Visit) {
	n := len(visits[0].Features)
	f.Centres, f.Units, f.Constant = make([]float64, n), make([]float64, n), -1
	for j := range n {
		if !slices.ContainsFunc(visits, func(v Visit) bool { return v.Features[j] != 1 }) {
			f.Constant = j
		}
	}
	for j := range n {
		values := vec.Each(visits, func(v Visit) float64 { return v.Features[j] })
		if f.Units[j] = vec.FirstPositive(floats.Norm(values, 2)/math.Sqrt(float64(len(values))), 1); f.Constant >= 0 && j != f.Constant {
			f.Centres[j], f.Units[j] = stat.Mean(values, nil), spreadOf(values)
		}
	}
}

// whiten standardizes the features, and takes out their correlations.
func (f *Frame) whiten(visits []Visit) {
	ridge := linearRidge
	if f.Network.Weights() > len(f.Units)*f.Network.Outputs {
		ridge = networkRidge
	}
	n, white := len(f.Units), optim.Identity(f.Network.Inputs)
	f.White = white.RawMatrix().Data
	standard, sample := white.Slice(0, n, 0, n).(*mat.Dense), mat.NewDense(len(visits), n, nil)
	for j, unit := range f.Units {
		if f.Constant >= 0 {
			standard.Set(j, f.Constant, -f.Centres[j]/unit)
		}
		standard.Set(j, j, 1/unit)
		for i, v := range visits {
			sample.Set(i, j, (v.Features[j]-f.Centres[j])/unit)
		}
	}
	if n > mostWhitened {
		return
	}
	var moments mat.SymDense
	moments.SymOuterK(1/float64(len(visits)), sample.T())
	for j := range n { // a feature that never stirred keeps its unit
		moments.SetSym(j, j, 1)
	}
	standard.Mul(optim.Apply(&moments, func(v float64) float64 { return math.Sqrt((1 + ridge) / (max(v, 0) + ridge)) }), mat.DenseCopyOf(standard))
}

// Typical leaves out those that are not finite, and those of the few episodes that ran away.
func Typical(visits []Visit) []Visit {
	visits = slices.DeleteFunc(visits, func(v Visit) bool { return !optim.Finite(v.X) || !optim.Finite(v.Features) })
	for i := 0; len(visits) > 0 && i < len(visits[0].X); i++ {
		sorted := slices.Sorted(slices.Values(vec.Each(visits, func(v Visit) float64 { return v.X[i] })))
		low, high := sorted[len(sorted)/10], sorted[len(sorted)*9/10]
		if reach := farOut * (high - low); reach > 0 {
			visits = slices.DeleteFunc(visits, func(v Visit) bool { return v.X[i] < low-reach || v.X[i] > high+reach })
		}
	}
	return visits
}

// Matrices lists the network's layers in the order of their weights.
func (f Frame) Matrices() []lane.Layer {
	return append([]lane.Layer{f.Network.Last()}, f.Network.Layers()...)
}

// Weights is the change of the weights that a step in the frame stands for.
func (f Frame) Weights(step []float64) []float64 { return f.transform(step, false) }

// Gradient restates a gradient of the weights in the frame.
func (f Frame) Gradient(of []float64) []float64 { return f.transform(of, true) }

func (f Frame) transform(from []float64, transposed bool) []float64 {
	n, to := f.Network.Inputs, slices.Clone(from[:f.Network.Weights()])
	for k, layer := range f.Matrices() {
		for i := range layer.Rows {
			row := layer.Row(to, i)
			if k <= 1 { // it reads the inputs
				mix(row[:n], f.White, layer.Row(from, i)[:n], transposed)
			}
			switch k {
			case 0:
				floats.Scale(f.Outputs[i], row)
				floats.Scale(hiddenUnit, row[n:])
			case 1:
				floats.Scale(1/hiddenUnit, row)
			}
		}
	}
	return to
}

// Factors restate the gradient of one of the Matrices in the frame. One multiplies its rows, one the columns that read
// the inputs, and one the other columns. An identity is nil.
func (f Frame) Factors(matrix int) (rows, inputs mat.Matrix, others float64) {
	switch n := f.Network.Inputs; matrix {
	case 0:
		return mat.NewDiagDense(len(f.Outputs), f.Outputs), mat.NewDense(n, n, f.White), hiddenUnit
	case 1:
		return nil, mat.NewDense(n, n, vec.Scaled(1/hiddenUnit, f.White)), 1 / hiddenUnit
	default:
		return nil, nil, 1
	}
}

// mix sets dst to a row times a square matrix, or times its transpose.
func mix(dst, matrix, row []float64, transposed bool) {
	clear(dst)
	for i, x := range row {
		if other := matrix[i*len(row):][:len(row)]; transposed {
			dst[i] = floats.Dot(other, row)
		} else {
			floats.AddScaled(dst, x, other)
		}
	}
}

// Stretch is the step that scales all of a policy's outputs.
func (f Frame) Stretch(weights []float64) []float64 {
	n, last, step := f.Network.Inputs, f.Network.Last(), make([]float64, len(weights))
	var lu mat.LU
	lu.Factorize(mat.NewDense(n, n, f.White))
	for i := range last.Rows {
		row := last.Row(step, i)
		floats.ScaleTo(row, 1/hiddenUnit, last.Row(weights, i))
		_ = lu.SolveVecTo(mat.NewVecDense(n, row[:n]), true, mat.NewVecDense(n, last.Row(weights, i)[:n])) // any direction near it will do
		floats.Scale(1/f.Outputs[i], row)
	}
	return step
}

// Imitate returns the weights, with no hidden layers, that come nearest to a rule on the visits that the frame was fitted to.
func (f Frame) Imitate(visits []Visit, rule func(Visit) []float64) []float64 {
	last, moments := f.Network.Last(), make([]float64, f.Network.Weights())
	for _, v := range visits {
		for i, action := range rule(v) {
			floats.AddScaled(last.Row(moments, i), action/(f.Outputs[i]*f.Outputs[i]*float64(len(visits))), v.Features)
		}
	}
	return f.Weights(f.Gradient(moments))
}
