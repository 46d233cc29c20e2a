package auto

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
)

// frame is the coordinates that a search steps in. In them the features are uncorrelated and of unit
// size, and so are the actions: rescaling or mixing either changes no step.
type frame struct {
	Network lane.Network
	// White maps the network's inputs to the frame's, and is square and row-major.
	White []float64
	// Outputs has each output's unit, and Spread each state's.
	Outputs, Spread []float64
}

// newFrame fits a frame to some visits. The ridge keeps nearly collinear features from taking huge
// weights, which would cancel only on the states seen.
func newFrame(network lane.Network, visits []visit, actionUnits []float64, states int, ridge float64) frame {
	f := frame{Network: network, Outputs: slices.Clone(actionUnits)}
	for len(f.Outputs) < network.Outputs {
		f.Outputs = append(f.Outputs, memoryUnit)
	}
	white := optim.Identity(network.Inputs)
	if len(visits) == 0 {
		f.White, f.Spread = white.RawMatrix().Data, slices.Repeat([]float64{1}, states)
		return f
	}
	for i := range states {
		f.Spread = append(f.Spread, spreadOf(column(visits, func(v visit) float64 { return v.x[i] })))
	}
	n := len(visits[0].features)
	white.Slice(0, n, 0, n).(*mat.Dense).Copy(whiten(visits, ridge))
	f.White = white.RawMatrix().Data
	return f
}

func column(visits []visit, of func(visit) float64) []float64 {
	values := make([]float64, len(visits))
	for i, v := range visits {
		values[i] = of(v)
	}
	return values
}

// spreadOf is the standard deviation or, for values that are all alike, their size.
func spreadOf(values []float64) float64 {
	centre, spread := stat.PopMeanStdDev(values, nil)
	if spread > 1e-12*math.Abs(centre) {
		return spread
	}
	return firstPositive(math.Abs(centre), 1)
}

// whiten centres the features if one of them is the constant 1, scales them, and takes out their correlations.
func whiten(visits []visit, ridge float64) *mat.Dense {
	n := len(visits[0].features)
	constant := -1
	for j := range n {
		if !slices.ContainsFunc(visits, func(v visit) bool { return v.features[j] != 1 }) {
			constant = j
		}
	}
	standard, sample := mat.NewDense(n, n, nil), mat.NewDense(len(visits), n, nil)
	for j := range n {
		values := column(visits, func(v visit) float64 { return v.features[j] })
		centre, unit := 0.0, firstPositive(floats.Norm(values, 2)/math.Sqrt(float64(len(values))), 1)
		if constant >= 0 && j != constant {
			centre, unit = stat.Mean(values, nil), spreadOf(values)
			standard.Set(j, constant, -centre/unit)
		}
		standard.Set(j, j, 1/unit)
		for i, value := range values {
			sample.Set(i, j, (value-centre)/unit)
		}
	}
	if n > mostWhitened {
		return standard
	}
	var moments mat.SymDense
	moments.SymOuterK(1/float64(len(visits)), sample.T())
	for j := range n { // a feature that never stirred keeps its unit
		moments.SetSym(j, j, 1)
	}
	standard.Mul(optim.Apply(&moments, func(v float64) float64 { return math.Sqrt((1 + ridge) / (max(v, 0) + ridge)) }), mat.DenseCopyOf(standard))
	return standard
}

// typicalVisits leaves out those that are not finite, and those of the few episodes that ran away.
func typicalVisits(visits []visit) []visit {
	visits = slices.DeleteFunc(visits, func(v visit) bool { return !optim.Finite(v.x) || !optim.Finite(v.features) })
	for i := 0; len(visits) > 0 && i < len(visits[0].x); i++ {
		sorted := slices.Sorted(slices.Values(column(visits, func(v visit) float64 { return v.x[i] })))
		low, high := sorted[len(sorted)/10], sorted[len(sorted)*9/10]
		if reach := farOut * (high - low); reach > 0 {
			visits = slices.DeleteFunc(visits, func(v visit) bool { return v.x[i] < low-reach || v.x[i] > high+reach })
		}
	}
	return visits
}

// matrices lists the network's layers in the order of their weights.
func (f frame) matrices() []lane.Layer {
	return append([]lane.Layer{f.Network.Last()}, f.Network.Layers()...)
}

// weights is the change of the weights that a step in the frame stands for.
func (f frame) weights(step []float64) []float64 { return f.transform(step, false) }

// gradient restates a gradient of the weights in the frame.
func (f frame) gradient(of []float64) []float64 { return f.transform(of, true) }

func (f frame) transform(from []float64, transposed bool) []float64 {
	n, to := f.Network.Inputs, slices.Clone(from[:f.Network.Weights()])
	for k, layer := range f.matrices() {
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

// stretch is the step that scales all of a policy's outputs.
func (f frame) stretch(weights []float64) []float64 {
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

// imitate returns the weights, with no hidden layers, that come nearest to a rule on the visits that the frame was fitted to.
func (f frame) imitate(visits []visit, rule func(visit) []float64) []float64 {
	last, moments := f.Network.Last(), make([]float64, f.Network.Weights())
	for _, v := range visits {
		for i, action := range rule(v) {
			floats.AddScaled(last.Row(moments, i), action/(f.Outputs[i]*f.Outputs[i]*float64(len(visits))), v.features)
		}
	}
	return f.weights(f.gradient(moments))
}
