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
	// Centres and Units are those of the features. Constant is the one that is always 1, or -1.
	Centres, Units []float64
	Constant       int
}

// newFrame fits a frame to some visits. The ridge keeps nearly collinear features from taking huge
// weights, which would cancel only on the states seen.
func newFrame(network lane.Network, visits []visit, actionUnits []float64, states int, ridge float64) frame {
	f := frame{Network: network, Outputs: slices.Clone(actionUnits)}
	for len(f.Outputs) < network.Outputs {
		f.Outputs = append(f.Outputs, memoryUnit)
	}
	if len(visits) == 0 {
		f.White, f.Spread = optim.Identity(network.Inputs).RawMatrix().Data, slices.Repeat([]float64{1}, states)
		return f
	}
	for i := range states {
		f.Spread = append(f.Spread, spreadOf(column(visits, func(v visit) float64 { return v.x[i] })))
	}
	f.standardize(visits)
	f.whiten(visits, ridge)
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

// standardize finds the features' units, and centres them if one is the constant 1.
func (f *frame) standardize(visits []visit) {
	n := len(visits[0].features)
	f.Centres, f.Units, f.Constant = make([]float64, n), make([]float64, n), -1
	for j := range n {
		if !slices.ContainsFunc(visits, func(v visit) bool { return v.features[j] != 1 }) {
			f.Constant = j
		}
	}
	for j := range n {
		values := column(visits, func(v visit) float64 { return v.features[j] })
		if f.Units[j] = firstPositive(floats.Norm(values, 2)/math.Sqrt(float64(len(values))), 1); f.Constant >= 0 && j != f.Constant {
			f.Centres[j], f.Units[j] = stat.Mean(values, nil), spreadOf(values)
		}
	}
}

// ranges says how far some visits take each feature from its centre.
func (f frame) ranges(visits []visit) []float64 {
	ranges := make([]float64, len(f.Units))
	for j := range ranges {
		ranges[j] = floats.Norm(column(visits, func(v visit) float64 { return v.features[j] - f.Centres[j] }), 2) / math.Sqrt(float64(len(visits)))
	}
	return ranges
}

func (f frame) outgrownBy(visits []visit) bool {
	return slices.ContainsFunc(floats.DivTo(make([]float64, len(f.Units)), f.ranges(visits), f.Units), func(ratio float64) bool { return ratio > outgrown })
}

// widened has units that cover some further visits. None narrows: a policy in a rut would shrink them to nothing.
func (f frame) widened(visits []visit) frame {
	ranges := f.ranges(visits)
	for j, unit := range f.Units {
		ranges[j] = max(ranges[j], unit)
	}
	f.Units = ranges
	f.whiten(visits, networkRidge)
	return f
}

// carry restates what was learned in this frame for a wider one. A weight that was sized for a
// feature's old range would rule the policy over its new one, so it shrinks as the range grew.
func (f frame) carry(learned []float64, wider frame) []float64 {
	learned = slices.Clone(learned)
	for _, layer := range f.matrices()[:min(2, 1+len(f.Network.Hidden))] {
		for i := range layer.Rows {
			row := layer.Row(learned, i)
			for j, unit := range f.Units {
				lost := row[j] * (1 - unit/wider.Units[j])
				if row[j] -= lost; f.Constant >= 0 {
					row[f.Constant] += lost * f.Centres[j]
				}
			}
		}
	}
	return learned
}

// whiten standardizes the features, and takes out their correlations.
func (f *frame) whiten(visits []visit, ridge float64) {
	n, white := len(f.Units), optim.Identity(f.Network.Inputs)
	f.White = white.RawMatrix().Data
	standard, sample := white.Slice(0, n, 0, n).(*mat.Dense), mat.NewDense(len(visits), n, nil)
	for j, unit := range f.Units {
		if f.Constant >= 0 {
			standard.Set(j, f.Constant, -f.Centres[j]/unit)
		}
		standard.Set(j, j, 1/unit)
		for i, v := range visits {
			sample.Set(i, j, (v.features[j]-f.Centres[j])/unit)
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
