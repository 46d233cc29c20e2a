package rollout

import (
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// Groups is how many runs of stretches one episode of Stretches reports.
const Groups = 7

// Stretches is Returns for a loop that runs on, and is scored anew in each stretch of one horizon. Two params follow the
// policy's: the first stretch that counts, from 1, and how many make a group. The row holds, for each group in turn,
// the mean over it of each signal that must last, and then 1 if the episode diverged. A signal with a worst share
// has the group's last stretch instead, since a mean would hide the bad ones.
func (l *Loop) Stretches() engine.Scan {
	scan, lasting := l.Returns(), l.Lasting()
	scan.Params += 2
	counted := func(in engine.Inputs) (first, width graph.Expr) { return in.Params.At(-2), in.Params.At(-1) }
	scan.Start = func(in engine.Inputs) (graph.Expr, graph.Expr) {
		first, width := counted(in)
		return graph.Concat(l.Begin(l.Init.Call(in.Uniforms, in.Normals)).Pack(), graph.Zeros(Groups*len(lasting))), width.Mul(Groups).Add(first).Sub(1).Mul(l.Horizon)
	}
	scan.Step = func(in engine.Inputs) graph.Expr {
		carry := graph.Read(in.Carry)
		e := l.Unpack(carry)
		e = l.Advance(e, l.Decide(in.Params, e.State, in.Index, in.Uniforms, in.Normals), in.Index, graph.Of(1))
		first, width := counted(in)
		finished := in.Index.Add(1.5).Div(l.Horizon).Floor()
		ends, fresh := finished.Mul(l.Horizon).Equal(in.Index.Add(1)), l.Begin(e.X)
		values, _ := l.End(e)
		values = ends.Select(graph.Gather(values, len(lasting), func(i int) int { return lasting[i] }), 0)
		if e.sums = ends.Select(fresh.sums, e.sums); e.lost.Size() > 0 {
			e.lost = ends.Select(0, e.lost)
		}
		next, group := e.Pack(), finished.Sub(first).Add(0.5).Div(width).Floor()
		for i := range Groups {
			kept := carry.Take(len(lasting))
			means := kept.Add(values.Mul(group.Equal(i).Div(width)))
			for j, signal := range lasting {
				if l.Signals[signal].Worst > 0 {
					next = graph.Concat(next, ends.And(group.Equal(i)).Select(values.At(j), kept.At(j)))
				} else {
					next = graph.Concat(next, means.At(j))
				}
			}
		}
		return next
	}
	scan.Finish = func(in engine.Inputs) engine.Row {
		carry := graph.Read(in.Carry)
		e := l.Unpack(carry)
		values := carry.Take(Groups * len(lasting))
		return engine.Row{Stats: graph.Concat(values, e.diverged(values))}
	}
	return scan
}
