package rollout

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/integrate"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Episode is one copy of the plant in a lane, with its score so far.
type Episode struct {
	State
	sums graph.Expr
	lost graph.Expr // the sums' rounding errors, on long horizons
	peak graph.Expr // the largest watched magnitude
	// strain holds the substeps tried, and how many steps had to take one whatever its error. It is empty unless they are adaptive.
	strain graph.Expr
}

// Begin starts an episode at x.
func (l *Loop) Begin(x graph.Expr) Episode {
	scores := make([]float64, 2*len(l.Signals)+1+integrate.StrainSize)
	for i, signal := range l.Signals {
		scores[i] = map[model.Over]float64{model.Max: math.Inf(-1), model.Min: math.Inf(1)}[signal.Over]
	}
	return l.Unpack(graph.Read(graph.Concat(l.StateAt(x).Pack(), graph.Vector(scores...))))
}

// Pack lays an episode out for the carry.
func (e Episode) Pack() graph.Expr {
	return graph.Concat(e.State.Pack(), e.sums, e.lost, e.peak, e.strain)
}

// Unpack reads the next episode of a carry.
func (l *Loop) Unpack(carry *graph.Cursor) Episode {
	lost, peak, strain := 0, 0, 0
	if l.Stepping.Adaptive() {
		strain = integrate.StrainSize
	}
	if l.Horizon > longHorizon {
		lost = len(l.Signals)
	}
	if len(l.watched) > 0 || l.watchAction {
		peak = 1
	}
	return Episode{l.UnpackState(carry), carry.Take(len(l.Signals)), l.detach(carry.Take(lost)), carry.Take(peak), l.detach(carry.Take(strain))}
}

// Advance scores step t and moves. discount weighs the signals that are sums.
func (l *Loop) Advance(e Episode, m Move, t, discount graph.Expr) Episode {
	return l.Record(e, m, l.Move(e.X, m.Action, m.Noise, t, nil), discount)
}

// Record is Advance for a caller that has moved the plant itself.
func (l *Loop) Record(e Episode, m Move, moved model.Moved, discount graph.Expr) Episode {
	sums, lost := make([]graph.Expr, len(l.Signals)), make([]graph.Expr, e.lost.Size())
	for i, signal := range l.Signals {
		sum, term := e.sums.At(i), moved.Scores.At(i)
		switch signal.Over {
		case model.Sum:
			term = term.Mul(discount)
		case model.Average:
		case model.Final:
			term = graph.Vector(0)
		case model.Ever:
			sum, term = sum.Max(term.Abs()), graph.Vector(0)
		case model.Max:
			sum, term = sum.Max(term), graph.Vector(0)
		case model.Min:
			sum, term = sum.Min(term), graph.Vector(0)
		}
		if len(lost) > 0 && signal.Over.Extreme() { // it adds nothing up, and may still be infinite
			lost[i] = graph.Vector(0)
		} else if len(lost) > 0 { // Kahan's summation
			term = term.Sub(e.lost.At(i))
			lost[i] = sum.Add(term).Sub(sum).Sub(term)
		}
		sums[i] = sum.Add(term)
	}
	next := Episode{l.Arrive(m, moved.X), graph.Concat(sums...), l.detach(graph.Concat(lost...)), e.peak, e.strain}
	if e.strain.Size() > 0 {
		next.strain = l.detach(e.strain.Add(moved.Strain))
	}
	if e.peak.Size() > 0 {
		watched := graph.Gather(e.X, len(l.watched), func(i int) int { return l.watched[i] })
		if l.watchAction {
			watched = graph.Concat(watched, m.Action)
		}
		if l.Observed { // an export would give its safe action, which no verdict covers
			watched = graph.Concat(watched, m.Obs.Slice(0, l.ObsSize))
		}
		next.peak = l.detach(graph.Concat(e.peak, watched.Abs()).Greatest())
	}
	return next
}

// End returns each signal's value in the user's sign, and 1 if a state, an input or a value was ever NaN or
// infinite, else 0.
func (l *Loop) End(e Episode) (values, diverged graph.Expr) {
	last := l.Score.Call(e.X, graph.Zeros(l.ActionSize), graph.Zeros(l.NoiseSize), graph.Of(l.Horizon))
	each := make([]graph.Expr, len(l.Signals))
	for i, signal := range l.Signals {
		switch each[i] = e.sums.At(i); {
		case signal.Over == model.Average:
			each[i] = each[i].Div(l.Horizon)
		case signal.Over == model.Final:
			each[i] = last.At(i)
		case signal.Over == model.Ever && signal.StateOnly:
			each[i] = model.Truth(each[i].Max(last.At(i).Abs()))
		case signal.Over == model.Ever:
			each[i] = model.Truth(each[i])
		case signal.Over == model.Max && signal.StateOnly:
			each[i] = each[i].Max(last.At(i))
		case signal.Over == model.Min && signal.StateOnly:
			each[i] = each[i].Min(last.At(i))
		}
	}
	values = graph.Concat(each...)
	return values, e.diverged(values)
}

func (e Episode) diverged(values graph.Expr) graph.Expr {
	return graph.Concat(e.X, e.peak, values).Abs().Greatest().Less(math.Inf(1)).Not()
}

// forgetful lists the elements of x that can turn finite again after being NaN or infinite. The
// others feed their own next value through ops that keep it so, and need a look only at the end.
func forgetful(spec *model.Spec) (elements []int) {
	dynamics := spec.Laws
	const words = (model.MaxStates + model.MaxNoises + 63) / 64
	spoiledBy := make([][words]uint64, len(dynamics.Code))
	for i := range dynamics.Code {
		var keeps []lane.Ref
		switch in := &dynamics.Code[i]; in.Op {
		case lane.Input:
			if in.Port == 0 {
				spoiledBy[i][in.Index/64] = 1 << (in.Index % 64)
			}
		case lane.Neg, lane.Abs, lane.Add, lane.Sub, lane.Mul, lane.Sqrt, lane.Log, lane.Sin, lane.Cos, lane.Floor:
			keeps = in.Operands()
		case lane.Div:
			keeps = in.Args[:1]
		default:
		}
		for _, arg := range keeps {
			for w, bits := range spoiledBy[arg] {
				spoiledBy[i][w] |= bits
			}
		}
	}
	for element, out := range dynamics.Outputs {
		if spoiledBy[out][element/64]>>(element%64)&1 == 0 && !spec.HasRate[element] {
			elements = append(elements, element)
		}
	}
	return elements
}
