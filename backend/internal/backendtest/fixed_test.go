package backendtest

import (
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

func TestGradientsThroughFixedAndSeveralNetworks(t *testing.T) {
	s := onGorgonia(t)
	for _, c := range []circuit{learned(func(engine.Inputs, graph.Expr, graph.Expr) graph.Expr { return graph.Zeros(2) }), several()} {
		c.scan.Finish = func(in engine.Inputs) engine.Row { return asStats(c.scan.Loss(in)) }
		p, task := s.compile(c.scan), engine.Task{Stream: stream, Lanes: 4, Params: c.params}
		s.checkDifferences(p, task, s.agreeOnGradient(p, task).Gradient, len(c.params), func(row []float64) float64 { return row[0] })
	}
}

// fixedCalls counts the Forwards that a part must run, and its Backwards.
func fixedCalls(part *lane.Program, back bool) (forward, backward int) {
	for _, in := range part.Code {
		switch {
		case !in.IsFixed():
		case in.Op == lane.Backward:
			backward++
		case !back || in.Call.Site == lane.NoSite:
			forward++
		}
	}
	return forward, backward
}

func TestEqualFixedCallsRunOnce(t *testing.T) {
	twin := fixed{drag.Network, lane.NewTable(slices.Clone(drag.weights.Values))}
	marked := func(x graph.Expr) graph.Expr { return graph.WithSlope(x, x.Sin()) }
	for name, c := range map[string]struct {
		step func(x graph.Expr) graph.Expr
		want [3]int // Forwards in the step and on the way back, and Backwards
	}{
		"plain":         {func(x graph.Expr) graph.Expr { return drag.of(x).Mul(twin.of(x)) }, [3]int{1, 0, 1}},
		"other weights": {func(x graph.Expr) graph.Expr { return drag.of(x).Mul(newFixed(9, drag.Network).of(x)) }, [3]int{2, 0, 2}},
		"marked": {func(x graph.Expr) graph.Expr {
			return drag.of(x).Less(0).Select(drag.of(marked(x)), drag.of(marked(x)).Square())
		}, [3]int{1, 0, 1}},
		"first unused": {func(x graph.Expr) graph.Expr {
			return graph.Concat(drag.of(x), drag.of(x.Neg()), drag.of(marked(x))).Sin().Slice(4, 6)
		}, [3]int{1, 0, 1}},
		"detached inputs":  {func(x graph.Expr) graph.Expr { return drag.of(x).Mul(drag.of(graph.Detach(x))) }, [3]int{1, 0, 1}},
		"detached outputs": {func(x graph.Expr) graph.Expr { return x.Mul(graph.Detach(drag.of(x))) }, [3]int{1, 0, 0}},
		"two slopes":       {func(x graph.Expr) graph.Expr { return drag.of(x).Mul(drag.of(marked(x)).Sin()) }, [3]int{1, 1, 2}},
	} {
		p := suite{T: t}.compile(engine.Scan{
			StartDraws: engine.Draws{Normals: 2},
			Start:      func(in engine.Inputs) (graph.Expr, graph.Expr) { return in.Normals, graph.Of(2) },
			Step:       func(in engine.Inputs) graph.Expr { return c.step(in.Carry) },
			Finish:     func(in engine.Inputs) engine.Row { return asStats(in.Carry) },
			Loss:       lossOfCarry,
		})
		var got [3]int
		got[0], _ = fixedCalls(p.Step, false)
		if got[1], got[2] = fixedCalls(p.Reverse.Back, true); got != c.want {
			t.Errorf("%s: got the calls %v, want %v", name, got, c.want)
		}
	}
}

func TestAFixedNetworkIsAValueOfAnyFunction(t *testing.T) {
	s := suite{T: t}
	f, err := graph.Sketch(func(args ...graph.Expr) graph.Expr { return drag.of(args[1]) }, 1, 2)
	s.must(err)
	p, err := lower.Func(f)
	s.must(err)
	if p.Verify() != nil || p.Reads(0)[p.Outputs[0]] || p.Effort() < drag.Effort() || p.Length() < drag.Weights() {
		t.Errorf("the call is malformed, reads port 0, or has too little effort at %v", p.Effort())
	}
	b := lane.NewBuilder(p.Ports...)
	x := []lane.Ref{b.Input(1, 0), b.Input(1, 1)}
	if !slices.Equal(b.Call(p, nil, x), b.Call(p, nil, x)) {
		t.Error("a call that is inlined twice is not shared")
	}
	raised, _ := graph.Values(graph.Raise(p, graph.Of(0), graph.Vector(1, 2)))
	folded, _ := b.Value(b.Call(p, nil, []lane.Ref{b.Const(1), b.Const(2)})[1])
	if want := drag.pass(1, 2); !slices.Equal(raised, want) || folded != want[1] {
		t.Errorf("on constants it gives %v and %v, want %v", raised, folded, want)
	}
	if graph.Iterate(2, graph.Zeros(2), graph.Vector(), func(x, _ graph.Expr) graph.Expr { return drag.of(x) }).Err() == nil ||
		graph.FixedNetwork(drag.Network, drift.weights, graph.Zeros(2)).Err() == nil {
		t.Error("a call in a loop, or with the wrong count of weights, is accepted")
	}
}
