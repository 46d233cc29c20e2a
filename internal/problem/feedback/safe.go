package feedback

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Safe is the program, on what the law sees, of the action that a deployed controller gives where an input, its own
// action or its next memory is not finite. Each element is the allowed value nearest 0. A limit that varies counts
// as far as it rests on finite numbers, which are those whose magnitude is under tooLarge.
func (l *Law) Safe(tooLarge float64) *lane.Program {
	b := lane.NewBuilder(len(l.Inputs) + len(l.States))
	actions := make([]lane.Ref, len(l.Actions))
	if l.NoSafeAction {
		return b.Finish(slices.Repeat([]lane.Ref{b.Const(math.NaN())}, len(actions))...)
	}
	limits := l.trustedLimits(b, tooLarge)
	for i := range actions {
		low, high := limits.of(i) // both are allowed values, so the clip gives one
		actions[i] = b.Apply(lane.Min, b.Apply(lane.Max, b.Const(l.Choices.At(i).NearestZero()), low), high)
	}
	return b.Finish(actions...)
}

// SafeAction runs Safe in float64.
func (l *Law) SafeAction(input, kept []float64) []float64 {
	return evaluate(l.Safe(math.Inf(1)), slices.Concat(input, kept[:len(l.States)]))
}

// WithoutSafeAction is the law as a simulator gets it, so that no verdict rests on an episode that Safe saved.
func (l *Law) WithoutSafeAction() *Law {
	bare := *l
	bare.NoSafeAction = true
	return &bare
}

// trustedLimits is a law's Limits in a builder. Beside each value lies a flag, which is 0 where the value rests on an
// input that is not finite. The value alone would not tell, since a comparison or a table hides a NaN.
type trustedLimits struct {
	*lane.Builder
	law             *Law
	tooLarge        float64
	values, trusted []lane.Ref
}

func (l *Law) trustedLimits(b *lane.Builder, tooLarge float64) *trustedLimits {
	t := &trustedLimits{Builder: b, law: l, tooLarge: tooLarge}
	if l.Limits == nil {
		return t
	}
	t.values, t.trusted = b.Inline(l.Limits, b.Input), make([]lane.Ref, len(l.Limits.Code))
	for i, in := range l.Limits.Code {
		switch flag := &t.trusted[i]; in.Op {
		case lane.Input:
			*flag = t.finite(t.values[i])
		case lane.Select:
			*flag = t.both(t.trusted[in.Args[0]], b.Apply(lane.Select, t.values[in.Args[0]], t.trusted[in.Args[1]], t.trusted[in.Args[2]]))
		default:
			*flag = b.Const(1)
			for _, arg := range in.Operands() {
				*flag = t.both(*flag, t.trusted[arg])
			}
		}
	}
	return t
}

func (t *trustedLimits) finite(x lane.Ref) lane.Ref {
	return t.Apply(lane.Less, t.Apply(lane.Abs, x), t.Const(t.tooLarge))
}

func (t *trustedLimits) both(a, b lane.Ref) lane.Ref {
	if a == b {
		return a
	}
	return t.Apply(lane.Mul, a, b)
}

// of gives an action's min and max, with its constant bound in place of each part that is not trusted.
func (t *trustedLimits) of(action int) (low, high lane.Ref) {
	l := t.law
	if low, high = t.Const(l.Min[action]), t.Const(l.Max[action]); l.Limits == nil {
		return low, high
	}
	// A min is capped by its max, which must not take the min with it when it is lost.
	highs, stated := map[lane.Ref]lane.Ref{}, l.firstLimit(len(l.Actions)+action)
	lows := map[lane.Ref]lane.Ref{stated: t.widened(stated, high, highs)}
	if l.firstLimit(action) == stated {
		clear(lows)
	}
	return t.widened(l.Limits.Outputs[action], low, lows), t.widened(l.Limits.Outputs[len(l.Actions)+action], high, highs)
}

// widened looks into the ops by which limits are joined, so that min(last + 1, reach) keeps its first part if reach is lost.
func (t *trustedLimits) widened(limit, outer lane.Ref, done map[lane.Ref]lane.Ref) (wide lane.Ref) {
	if wide, ok := done[limit]; ok {
		return wide
	}
	part := func(x lane.Ref) lane.Ref { return t.widened(x, outer, done) }
	switch in := t.law.Limits.Code[limit]; in.Op {
	case lane.Const:
		wide = t.values[limit]
		if math.IsNaN(in.Value) {
			wide = outer
		}
	case lane.Min, lane.Max:
		wide = t.Apply(in.Op, part(in.Args[0]), part(in.Args[1]))
	case lane.Select:
		wide = t.Apply(lane.Select, t.trusted[in.Args[0]], t.Apply(lane.Select, t.values[in.Args[0]], part(in.Args[1]), part(in.Args[2])), outer)
	default:
		wide = t.Apply(lane.Select, t.both(t.trusted[limit], t.finite(t.values[limit])), t.values[limit], outer)
	}
	done[limit] = wide
	return wide
}
