package paper

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
)

// proximal is the primal step: π⁺(s) = argmax Q(s, a) − (τ/2)‖a‖² − ‖a − π(s)‖²/(2η).
func proximal(actions int, eta, tau float64) actor {
	return func(q estimate, it *iterate) ([]float64, error) {
		cross, curvature := q.blocks(actions)
		hessian := mat.NewSymDense(actions, nil)
		for i := range actions {
			for j := i; j < actions; j++ {
				hessian.SetSym(i, j, -2*curvature.At(i, j))
			}
			hessian.SetSym(i, i, hessian.At(i, i)+tau+1/eta)
		}
		var factors mat.Cholesky
		if !factors.Factorize(hessian) {
			return nil, fmt.Errorf("the primal step has no maximum: the critic is convex in the action, by more than "+
				"tau + 1/eta = %.4g offsets; lower eta, raise tau or, if the critic is noisy, raise samples", tau+1/eta)
		}
		// Solving for the change keeps Q's digits where K/η dwarfs it.
		k := mat.NewDense(actions, len(it.K)/actions, it.K)
		var change mat.Dense
		slope := ascent(cross, curvature, k)
		slope.Apply(func(i, j int, v float64) float64 { return v - tau*k.At(i, j) }, slope)
		if err := factors.SolveTo(&change, slope); err != nil {
			return nil, fmt.Errorf("the primal step has no clear maximum; lower eta: %w", err)
		}
		change.Add(&change, k)
		return change.RawMatrix().Data, nil
	}
}

// ascent is the matrix that maps ψ to Q's gradient in the action, at a = Kψ.
func ascent(cross, curvature, k mat.Matrix) *mat.Dense {
	var slope mat.Dense
	slope.Mul(curvature, k)
	slope.Add(&slope, cross)
	slope.Scale(2, &slope)
	return &slope
}

// adamState holds the running means of the gradient and of its square.
type adamState struct{ Mean, Square []float64 }

// adam is one step of Adam (Kingma and Ba, with their constants) up the mean of Q(s, Kψ(s)).
func adam(actions int, rate float64) actor {
	const meanDecay, squareDecay, epsilon = 0.9, 0.999, 1e-8
	return func(q estimate, it *iterate) ([]float64, error) {
		cross, curvature := q.blocks(actions)
		var gradient mat.Dense
		gradient.Mul(ascent(cross, curvature, mat.NewDense(actions, len(it.K)/actions, it.K)), q.moment)

		n, t := len(it.K), float64(it.Iterations+1)
		k, next := make([]float64, n), adamState{make([]float64, n), make([]float64, n)}
		copy(next.Mean, it.Adam.Mean)
		copy(next.Square, it.Adam.Square)
		meanMass, squareMass := 1-math.Pow(meanDecay, t), 1-math.Pow(squareDecay, t)
		for i, g := range gradient.RawMatrix().Data {
			next.Mean[i] += (1 - meanDecay) * (g - next.Mean[i])
			next.Square[i] += (1 - squareDecay) * (g*g - next.Square[i])
			k[i] = it.K[i] + rate*next.Mean[i]/meanMass/(math.Sqrt(next.Square[i]/squareMass)+epsilon)
		}
		it.Adam = next
		return k, nil
	}
}

// The jobs that draw on engine.PurposeSetup, each under an iteration number of its own.
const (
	setupPlacement uint32 = iota
	setupWeights
	setupCritic
)

func (s Settings) stream(purpose, iteration uint32) philox.Stream {
	return philox.Stream{Seed: s.Seed, Purpose: purpose, Iteration: iteration}
}

// randomWeights is where the baseline starts: N(0, 0.001²).
func (s Settings) randomWeights(size int) []float64 {
	k := make([]float64, size)
	s.stream(engine.PurposeSetup, setupWeights).Fill(k, philox.StartNormal, 0, 0)
	for i := range k {
		k[i] *= 0.001
	}
	return k
}
