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
}

// Plan is a Scan's graphs, each a function of the five ports.
type Plan struct {
	Start, Step, Finish *graph.Func
	Stats               int
	Products            []Product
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
	return plan, nil
}

func (s Scan) part(body func(Inputs) graph.Expr, carry, index int, draws Draws) (*graph.Func, error) {
	return graph.Define(func(ports ...graph.Expr) graph.Expr {
		return body(Inputs{ports[PortParams], ports[PortCarry], ports[PortIndex], ports[PortUniforms], ports[PortNormals]})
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
