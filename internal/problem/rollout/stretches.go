package rollout

import (
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// Stretches is Returns for a loop that runs on, and is scored anew in each stretch of one horizon. Two params follow the
// policy's: the first stretch that counts and the last, from 1. A signal's value is its mean over those.
func (l *Loop) Stretches() engine.Scan {
	scan := l.Returns()
	scan.Params += 2
	counted := func(in engine.Inputs) (first, last graph.Expr) { return in.Params.At(-2), in.Params.At(-1) }
	scan.Start = func(in engine.Inputs) (graph.Expr, graph.Expr) {
		_, last := counted(in)
		return graph.Concat(l.Begin(l.Init.Call(in.Uniforms, in.Normals)).Pack(), graph.Zeros(len(l.Signals))), last.Mul(l.Horizon)
	}
	scan.Step = func(in engine.Inputs) graph.Expr {
		carry := graph.Read(in.Carry)
		e, totals := l.Unpack(carry), carry.Take(len(l.Signals))
		e = l.Advance(e, l.Decide(in.Params, e.State, in.Index, in.Uniforms, in.Normals), in.Index, graph.Of(1))
		first, _ := counted(in)
		finished := in.Index.Add(1.5).Div(l.Horizon).Floor()
		ends, fresh := finished.Mul(l.Horizon).Equal(in.Index.Add(1)), l.Begin(e.X)
		values, _ := l.End(e)
		if e.sums = ends.Select(fresh.sums, e.sums); e.lost.Size() > 0 {
			e.lost = ends.Select(0, e.lost)
		}
		return graph.Concat(e.Pack(), ends.And(finished.GreaterEq(first)).Select(totals.Add(values), totals))
	}
	scan.Finish = func(in engine.Inputs) engine.Row {
		carry := graph.Read(in.Carry)
		e := l.Unpack(carry)
		first, last := counted(in)
		values := carry.Take(len(l.Signals)).Div(last.Sub(first).Add(1))
		lasting := l.Lasting()
		return engine.Row{Stats: graph.Concat(values, e.diverged(graph.Gather(values, len(lasting), func(i int) int { return lasting[i] })))}
	}
	return scan
}
