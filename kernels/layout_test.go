package kernels

import (
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

// layoutOf plans the gradient of two layers that read a table.
func layoutOf(t *testing.T, width int, table []float64, cardSharedBytes int) *Layout {
	t.Helper()
	network := lane.Network{Inputs: 4, Hidden: []int{width, width}, Outputs: 4}
	p, err := lower.Scan(engine.Scan{
		Params: network.Weights(), StartDraws: engine.Draws{Normals: 4},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) { return in.Normals, graph.Of(10) },
		Step: func(in engine.Inputs) graph.Expr {
			return graph.Network(network, in.Params, 0, in.Carry).Add(graph.Lookup(lane.NewTable(table), in.Index))
		},
		Finish: func(in engine.Inputs) engine.Row { return engine.Row{Stats: in.Carry} },
		Loss:   func(in engine.Inputs) graph.Expr { return in.Carry.At(0) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return NewLayout(p, engine.Float32, cardSharedBytes)
}

func TestSourceGrowsWithNeitherLayersNorTables(t *testing.T) {
	const digits = 200
	small, large := layoutOf(t, 8, []float64{1, 2}, 99<<10), layoutOf(t, 2000, make([]float64, 1e5), 99<<10)
	if growth := len(large.Source()) - len(small.Source()); growth > digits {
		t.Errorf("the source grew by %d bytes", growth)
	}
	if small.Source() != layoutOf(t, 8, []float64{3, 4}, 99<<10).Source() {
		t.Error("other values in a table need another compile")
	}
}

func TestUsualNetworksLieInSharedMemory(t *testing.T) {
	const oldestCard = 64 << 10
	for width, want := range map[int][2]bool{32: {true, true}, 64: {true, true}, 100: {true, false}, 256: {false, false}} {
		l := layoutOf(t, width, []float64{1}, oldestCard)
		if got := [2]bool{l.UnitsShared, l.paramsShared}; got != want || l.SharedBytes+fixedSharedBytes > oldestCard {
			t.Errorf("2 layers of %d: units and weights shared %v, in %d bytes", width, got, l.SharedBytes)
		}
	}
}
