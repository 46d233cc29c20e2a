package relax_test

import (
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/solver/internal/relax"
)

func TestSlopesFlowThroughAFixedNetwork(t *testing.T) {
	triple := func(x graph.Expr) graph.Expr {
		return graph.FixedNetwork(lane.Network{Inputs: 1, Outputs: 2}, lane.NewTable([]float64{1, 3}), x).At(1)
	}
	plant := must(graph.Sketch(func(args ...graph.Expr) graph.Expr { return triple(args[0].Greater(0)).Add(triple(args[1])) }, 1, 1))
	p := relax.New(must(lower.Func(plant)), []int{0}, []bool{true})
	// The arguments are the state, and the lead of the action 1 over its rival 0.
	f := must(graph.Define(func(args ...graph.Expr) graph.Expr {
		options := relax.Options{PerGauge: graph.Of(1 / gauge), Width: graph.Of(width), Keep: true, Share: graph.Of(share), Rivals: graph.Of(0), Leads: args[1].At(1).Div(gauge)}
		return p.Build(options, args[1].At(0), graph.Of(1)).Values
	}, 0, 2))
	derivative := must(graph.NewDerivative[float64](f, 1, 2))
	copy(derivative.Args[1], []float64{0.5, 0.5, 2, 2})
	value, slopes, err := derivative.Pull([]float64{1, 1}, make([]bool, 2), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := []float64{value[0], slopes[0], slopes[2]}, []float64{6, 3 * share * rise(0.5), 3 * rise(2)}; !floats.EqualApprox(got, want, 1e-9) {
		t.Errorf("got the value and slopes %v, want %v", got, want)
	}
}
