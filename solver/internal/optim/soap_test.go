package optim

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/update"
)

// soapAtWork runs Soap on one matrix, and turns at every step for which turns holds.
type soapAtWork struct {
	*Soap
	u                    *engine.Update
	memory               []float64
	gradient, turn, used engine.View
}

func startSoap(t *testing.T, m Matrix) *soapAtWork {
	b := &update.Builder{}
	s := &soapAtWork{Soap: NewSoap(b, m), gradient: b.Cells(m.Rows * m.Columns), turn: b.Cells(1), used: b.Cells(m.Rows * m.Columns)}
	s.Step(b, s.gradient, s.turn, func() { b.Copy(s.used, s.gradient) })
	var err error
	if s.u, err = b.Finish(); err != nil {
		t.Fatal(err)
	}
	s.memory = make([]float64, s.u.Size)
	s.Start(s.memory, 0, nil, nil, 1)
	return s
}

func (s *soapAtWork) step(turns bool, gradient ...float64) []float64 {
	copy(s.gradient.In(s.memory), gradient)
	if s.memory[s.turn.At] = 0; turns {
		s.memory[s.turn.At] = 1
	}
	update.Run(update.NewPlain(s.u), s.u.After, s.memory)
	return slices.Clone(s.used.In(s.memory))
}

func (s *soapAtWork) matrix(v engine.View) *mat.Dense {
	return mat.NewDense(v.Rows, v.Columns, v.In(s.memory))
}

func unit(v []float64) []float64 { return floats.ScaleTo(v, 1/floats.Norm(v, 2), v) }

func TestSoapWithNothingToTurnIsAdam(t *testing.T) {
	const size = widestTurn + 1
	random, soap := rand.New(rand.NewPCG(1, 2)), startSoap(t, Matrix{Rows: 1, Columns: size})
	first, second := unit(normals(random, size)), unit(normals(random, size))
	soap.step(true, first...)
	want := make([]float64, size)
	for i := range want {
		a, b := first[i], second[i]
		want[i] = (1 - momentumMemory) * (momentumMemory*a + b) / math.Sqrt((varianceMemory*a*a+b*b)/(varianceMemory+1))
	}
	near(t, "the direction", soap.step(false, second...), want, 1e-5)
}

// A steady gradient U·S·Vᵀ comes to give the direction U·Vᵀ, whatever S is.
func TestSoapEvensOutAGradientsSingularValues(t *testing.T) {
	u := mat.NewDense(2, 2, []float64{0.6, -0.8, 0.8, 0.6})
	v := mat.NewDense(3, 2, []float64{1. / 3, 2. / 3, 2. / 3, 1. / 3, 2. / 3, -2. / 3})
	var gradient, want mat.Dense
	gradient.Product(u, mat.NewDiagDense(2, []float64{30, 1}), v.T())
	want.Mul(u, v.T())
	soap := startSoap(t, Matrix{Rows: 2, Columns: 3})
	for step := range 3000 {
		soap.step(step%StepsPerTurn == 0, gradient.RawMatrix().Data...)
	}
	near(t, "the direction", soap.step(false, gradient.RawMatrix().Data...), want.RawMatrix().Data, 1e-5)
}

func TestSoapsAxesFollowTheGradients(t *testing.T) {
	soap := startSoap(t, Matrix{Rows: 1, Columns: 2})
	soap.step(true, 100, 0)
	for step := range 40 * StepsPerTurn {
		soap.step(step%StepsPerTurn == 0, 3, 4)
	}
	axes := soap.matrices[0].columns.axes.In(soap.memory)
	near(t, "the main axis", []float64{math.Abs(axes[0]), math.Abs(axes[1])}, []float64{0.6, 0.8}, 1e-6)
}

func TestTurningKeepsTheAverages(t *testing.T) {
	random, soap := rand.New(rand.NewPCG(1, 2)), startSoap(t, Matrix{Rows: 3, Columns: 4})
	momentum, energy := make([]float64, 12), 0.0
	for step := range 2*StepsPerTurn + 1 {
		gradient := unit(normals(random, 12))
		soap.step(step > 0 && step%StepsPerTurn == 0, gradient...)
		floats.Scale(momentumMemory, momentum)
		floats.AddScaled(momentum, 1-momentumMemory, gradient)
		energy += (1 - varianceMemory) * (1 - energy)
	}
	var turnedBack mat.Dense
	m := soap.matrices[0]
	turnedBack.Product(soap.matrix(m.rows.axes).T(), soap.matrix(m.in(soap.momentum)), soap.matrix(m.columns.axes))
	near(t, "the momentum", turnedBack.RawMatrix().Data, momentum, 1e-12)
	near(t, "the total variance", []float64{floats.Sum(soap.variance.In(soap.memory))}, []float64{energy}, 1e-12)
}

func TestFirstAxesAreAChangeOfCoordinates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, width := range []int{3, 5, widestTurn + 1} {
		rows, block, columns := mat.NewDense(2, 2, normals(random, 4)), mat.NewDense(3, 3, normals(random, 9)), Identity(width)
		columns.Scale(7, columns)
		columns.Copy(block)
		mixed, plain := startSoap(t, Matrix{2, width, 2, 3}), startSoap(t, Matrix{Rows: 2, Columns: width})
		mixed.Start(mixed.memory, 0, rows, block, 7)
		for step := range 5 {
			var restated, want mat.Dense
			gradient := normals(random, 2*width)
			restated.Product(rows, mat.NewDense(2, width, gradient), columns.T())
			want.Product(rows.T(), mat.NewDense(2, width, plain.step(step == 3, restated.RawMatrix().Data...)), columns)
			near(t, "the direction", mixed.step(step == 3, gradient...), want.RawMatrix().Data, 1e-9)
		}
	}
}

func TestAWideSideTakesMemoryInProportion(t *testing.T) {
	if size := startSoap(t, Matrix{1, 5000, 1, 4}).u.Size; size > 7*5000 {
		t.Errorf("it takes %d cells", size)
	}
}

func TestAnUnsoundGradientLeavesNoTrace(t *testing.T) {
	troubled, calm := startSoap(t, Matrix{Rows: 2, Columns: 2}), startSoap(t, Matrix{Rows: 2, Columns: 2})
	want := calm.step(true, 1, 2, 3, 5)
	troubled.step(true, 1, 2, 3, 5)
	for _, bad := range []float64{0, math.NaN(), math.Inf(1), 1e200} {
		near(t, "the last direction used", troubled.step(true, 0, 0, 0, bad), want, 0)
	}
	near(t, "the next direction", troubled.step(false, 4, 1, 1, 2), calm.step(false, 4, 1, 1, 2), 0)
}
