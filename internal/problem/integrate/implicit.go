package integrate

import (
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// gamma is the diagonal of ROS34PW2, of Rang and Angermann (2005). It is L-stable, and has order 3 with any
// matrix for the Jacobian, which therefore needs no derivative.
const gamma = 4.3586652150845900e-01

// The method's weights, restated so that no stage multiplies by the Jacobian. The rows of rosenbrockStages
// give each stage's point, then the result and then its error; those of rosenbrockCarry add to each stage's rate.
var rosenbrockStages, rosenbrockCarry = func() (stages, carry *mat.Dense) {
	var inverse mat.Dense
	_ = inverse.Inverse(mat.NewDense(4, 4, []float64{ // triangular, with gamma on its diagonal
		gamma, 0, 0, 0,
		-8.7173304301691801e-01, gamma, 0, 0,
		-9.0338057013044082e-01, 5.4180672388095326e-02, gamma, 0,
		2.4212380706095346e-01, -1.2232505839045147e+00, 5.4526025533510214e-01, gamma,
	}))
	stages, carry = new(mat.Dense), new(mat.Dense)
	stages.Mul(mat.NewDense(6, 4, []float64{
		0, 0, 0, 0,
		8.7173304301691801e-01, 0, 0, 0,
		8.4457060015369423e-01, -1.1299064236484185e-01, 0, 0,
		0, 0, 1, 0,
		2.4212380706095346e-01, -1.2232505839045147e+00, 1.5452602553351020e+00, gamma,
		2.4212380706095346e-01 - 3.7810903145369372e-01, -1.2232505839045147e+00 + 9.6042292212423178e-02, 1.5452602553351020e+00 - 0.5, gamma - 2.1793326075422950e-01,
	}), &inverse)
	carry.Scale(-gamma, &inverse)
	return stages, carry
}()

func (s System) rosenbrock(y, rate, h, held graph.Expr) attempt {
	const stages = 4
	length := h.Mul(gamma)
	w, err := s.factor(y, length, held)
	if err != nil {
		return attempt{y: graph.Fail(err), error: graph.Fail(err), settle: func(graph.Expr) graph.Expr { return graph.Fail(err) }}
	}
	changes := []graph.Expr{w.solve(rate.Mul(length))}
	for i := 1; i < stages; i++ {
		rate = s.Rate(y.Add(combination(rosenbrockStages.RawRowView(i)[:i], changes)), held)
		changes = append(changes, w.solve(rate.Mul(length).Add(combination(rosenbrockCarry.RawRowView(i)[:i], changes))))
	}
	return attempt{y: y.Add(combination(rosenbrockStages.RawRowView(stages), changes)), error: combination(rosenbrockStages.RawRowView(stages+1), changes), settle: w.solve}
}

// mostFactorOps bounds the multiplications that factor a matrix, which are all spelled out.
const mostFactorOps = 50_000

// factors holds a sparse matrix's LU factors in place, with 1 over each pivot. An element that is always 0 is the zero Expr.
type factors [][]graph.Expr

func absent(x graph.Expr) bool { return x == graph.Expr{} }

// factor decomposes I − length × the Jacobian. It does not pivot: for a plant's decaying modes the diagonal only grows.
func (s System) factor(y, length, held graph.Expr) (factors, error) {
	jacobian, err := s.Jacobian(y, held)
	if err != nil {
		return nil, err
	}
	n, ops := y.Size(), 0
	w := make(factors, n)
	for i := range w {
		w[i] = make([]graph.Expr, n)
		w[i][i] = graph.Of(1)
		for j, slope := range jacobian[i*n:][:n] {
			if values, constant := graph.Values(slope); !constant || values[0] != 0 {
				w[i][j] = less(w[i][j], graph.Detach(slope), length)
			}
		}
	}
	for k, pivotRow := range w {
		pivotRow[k] = graph.Of(1).Div(pivotRow[k])
		for _, row := range w[k+1:] {
			if absent(row[k]) {
				continue
			}
			row[k] = row[k].Mul(pivotRow[k])
			for j := k + 1; j < n; j++ {
				if !absent(pivotRow[j]) {
					row[j], ops = less(row[j], row[k], pivotRow[j]), ops+1
				}
			}
		}
		if ops > mostFactorOps {
			return nil, fmt.Errorf("an implicit step of %d coupled states is %w", n, graph.ErrTooLarge)
		}
	}
	return w, nil
}

// less is x − a·b.
func less(x, a, b graph.Expr) graph.Expr {
	switch {
	case absent(a):
		return x
	case absent(x):
		return a.Mul(b).Neg()
	default:
		return x.Sub(a.Mul(b))
	}
}

func (w factors) solve(b graph.Expr) graph.Expr {
	x := make([]graph.Expr, len(w))
	for i, row := range w {
		x[i] = b.At(i)
		for j := range i {
			x[i] = less(x[i], row[j], x[j])
		}
	}
	for i := len(w) - 1; i >= 0; i-- {
		for j := i + 1; j < len(w); j++ {
			x[i] = less(x[i], w[i][j], x[j])
		}
		x[i] = x[i].Mul(w[i][i])
	}
	return graph.Concat(x...)
}
