package engine

import (
	"fmt"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// Draws counts the random numbers that a start or a step takes.
type Draws struct{ Uniforms, Normals int }

// Inputs are the ports of one part of a Scan.
type Inputs struct{ Params, Carry, Index, Uniforms, Normals graph.Expr }

// Row is what a lane leaves behind.
type Row struct {
	// Stats get a mean and a variance.
	Stats graph.Expr
	// Columns follow Stats in the row.
	Columns []graph.Expr
	// Products names pairs of Columns by position: {0, 0} and {0, 1} are ΦᵀΦ and ΦᵀY.
	Products [][2]int
}

// Scan is how a method states a Program: as graphs, one for each part.
type Scan struct {
	Params                int
	StartDraws, StepDraws Draws
	Start                 func(Inputs) (carry, steps graph.Expr)
	Step                  func(Inputs) (carry graph.Expr)
	Finish                func(Inputs) Row
	// Ends is Program.Ends.
	Ends bool

	// Loss, a number made of the params and the last carry, asks for its gradient. All of a task's
	// lanes must then take as many steps. A method that wants no gradient from a lane makes its loss NaN.
	Loss func(Inputs) graph.Expr
	// Adjust, which may be nil, is a method's say on the way back. It follows the derivative of each
	// step, with that step's inputs and the adjoint of its carry. Notes are that many numbers of
	// its own, which start at 0.
	Adjust func(in Inputs, adjoint, notes graph.Expr) (graph.Expr, graph.Expr)
	Notes  int
}

// Plan is a Scan's graphs, each a function of the five ports.
type Plan struct {
	Start, Step, Finish *graph.Func
	// Loss and Adjust are nil without a gradient. Adjust has a sixth port, which like its result holds
	// the adjoint and then the notes.
	Loss, Adjust *graph.Func
	Stats        int
	Products     []Product
}

// Plan builds the graphs.
func (s Scan) Plan() (*Plan, error) {
	plan := &Plan{}
	var err error
	start := func(in Inputs) graph.Expr { return graph.Concat(s.Start(in)) }
	if plan.Start, err = s.part(start, 0, 1, s.StartDraws); err != nil {
		return nil, fmt.Errorf("building a rollout's start: %w", err)
	}
	carry := plan.Start.Size() - 1
	if plan.Step, err = s.part(s.Step, carry, 1, s.StepDraws); err != nil {
		return nil, fmt.Errorf("building a rollout's step: %w", err)
	}
	finish := func(in Inputs) graph.Expr { return plan.layOut(s.Finish(in)) }
	if plan.Finish, err = s.part(finish, carry, 0, Draws{}); err != nil {
		return nil, fmt.Errorf("building a rollout's row: %w", err)
	}
	if s.Loss == nil {
		return plan, nil
	}
	if plan.Loss, err = s.part(s.Loss, carry, 0, Draws{}); err != nil {
		return nil, fmt.Errorf("building a rollout's loss: %w", err)
	}
	if plan.Adjust, err = s.adjustment(carry); err != nil {
		return nil, fmt.Errorf("building a rollout's way back: %w", err)
	}
	if plan.Loss.Size() != 1 || plan.Adjust.Size() != carry+s.Notes {
		return nil, fmt.Errorf("a loss of %d numbers and an adjoint of %d do not fit a carry of %d and %d notes", plan.Loss.Size(), plan.Adjust.Size(), carry, s.Notes)
	}
	return plan, nil
}

func inputsOf(ports []graph.Expr) Inputs {
	return Inputs{ports[PortParams], ports[PortCarry], ports[PortIndex], ports[PortUniforms], ports[PortNormals]}
}

func (s Scan) adjustment(carry int) (*graph.Func, error) {
	return graph.Shared(func(ports ...graph.Expr) graph.Expr {
		if s.Adjust == nil {
			return ports[PortAdjoint]
		}
		adjoint := graph.Read(ports[PortAdjoint])
		return graph.Concat(s.Adjust(inputsOf(ports), adjoint.Take(carry), adjoint.Take(s.Notes)))
	}, s.Params, carry, 1, s.StepDraws.Uniforms, s.StepDraws.Normals, carry+s.Notes)
}

func (s Scan) part(body func(Inputs) graph.Expr, carry, index int, draws Draws) (*graph.Func, error) {
	return graph.Shared(func(ports ...graph.Expr) graph.Expr {
		return body(inputsOf(ports))
	}, s.Params, carry, index, draws.Uniforms, draws.Normals)
}

// layOut flattens a row, and notes where its stats and its products' factors lie.
func (p *Plan) layOut(row Row) graph.Expr {
	p.Stats = row.Stats.Size()
	spans, next := make([]Span, len(row.Columns)), p.Stats
	for i, column := range row.Columns {
		spans[i] = Span{next, column.Size()}
		next += column.Size()
	}
	for _, pair := range row.Products {
		p.Products = append(p.Products, Product{spans[pair[0]], spans[pair[1]]})
	}
	return graph.Concat(append([]graph.Expr{row.Stats}, row.Columns...)...)
}
