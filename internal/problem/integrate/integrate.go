// Package integrate turns differential and algebraic equations into the graph of one step.
package integrate

import (
	"fmt"
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Stepping is a way to cover one step. Checkpoints store it.
type Stepping struct {
	// Implicit picks a Rosenbrock-W method, for a stiff plant, over a Runge-Kutta one.
	Implicit bool
	// Substeps is how many equal ones a step has or, with a Tolerance, the most that it may try.
	Substeps int
	// Tolerance, if not 0, lets each lane size its own substeps, to an error of this share of each state's scale.
	Tolerance float64
	// Scales holds how far each state moves in an episode. Where it is missing or 0, the state's size and rate stand in.
	Scales []float64
	// Tries is how many an adaptive step was seen to take, if that is known.
	Tries float64
}

// Adaptive reports whether each lane sizes its own substeps.
func (s Stepping) Adaptive() bool { return s.Tolerance > 0 }

func (s Stepping) String() string {
	method := map[bool]string{false: "Runge-Kutta", true: "implicit"}[s.Implicit]
	switch {
	case s.Adaptive():
		return fmt.Sprintf("%s steps of varying length", method)
	case s.Substeps == 1:
		return fmt.Sprintf("1 %s step", method)
	default:
		return fmt.Sprintf("%d %s steps", s.Substeps, method)
	}
}

// System is a set of differential equations. Each of its functions reads the states y, and then the values that are held over a step.
type System struct {
	Dt   float64
	Rate func(y, held graph.Expr) graph.Expr
	// RateOutline is Rate's program, for an adaptive step.
	RateOutline func() (*lane.Program, error)
	// Jacobian gives Rate's derivative in y, by rows. An implicit step needs it, and takes any approximation.
	Jacobian func(y, held graph.Expr) ([]graph.Expr, error)
	// Watch gives the values whose greatest within the step is wanted, and WatchOutline is its program. Both may be nil.
	Watch        func(y, held graph.Expr) graph.Expr
	WatchOutline *lane.Program
	Watched      []Watched
}

// Watched describes one value of System.Watch.
type Watched struct {
	// Condition holds if the value is 0 or 1.
	Condition bool
	// Size is one at which the value matters, such as its bound.
	Size float64
}

// Result is the end of a step. Only an adaptive stepping gives more than Y.
type Result struct {
	Y graph.Expr
	// Peaks holds the greatest of each watched value, from the step's start to its end.
	Peaks graph.Expr
	// Strain holds the substeps tried, and then 1 if they ran short, so that one had to be taken whatever its error.
	Strain graph.Expr
}

// StrainSize is the size of an adaptive Result's Strain.
const StrainSize = 2

// Step moves y on by Dt.
func (s System) Step(by Stepping, y, held graph.Expr) Result {
	if by.Adaptive() {
		return s.adapt(by, y, held)
	}
	h := s.Dt / float64(by.Substeps)
	return Result{Peaks: graph.Vector(), Strain: graph.Vector(), Y: graph.Iterate(by.Substeps, y, held, func(y, held graph.Expr) graph.Expr {
		if by.Implicit {
			return s.rosenbrock(y, s.Rate(y, held), graph.Of(h), held).y
		}
		return s.rungeKutta(y, h, held)
	})}
}

// attempt is a substep that may yet be rejected.
type attempt struct {
	y, error graph.Expr
	// rate is that at y, and empty unless the method had to find it.
	rate graph.Expr
	// settle damps the fast modes of a change of y, as the substep itself did.
	settle func(change graph.Expr) graph.Expr
}

// combination is the sum of the terms, each times its weight.
func combination(weights []float64, terms []graph.Expr) graph.Expr {
	sum := terms[0].Mul(weights[0])
	for i := 1; i < len(weights); i++ {
		sum = sum.Add(terms[i].Mul(weights[i]))
	}
	return sum
}

func finite(x graph.Expr) graph.Expr { return x.Abs().Greatest().Less(math.Inf(1)) }
