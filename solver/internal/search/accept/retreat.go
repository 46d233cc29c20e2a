package accept

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/solver/internal/certify"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// What must never happen has to stay away from a sample this many times the certificate's.
	neverSample = 8
	// mostRefuges is how many known policies are tested.
	mostRefuges = 4
	// A way down a slope is this long, in the frame. A retreat first tries these shares of one, and of a way to a refuge.
	slopeLength, firstOfASlope, firstToARefuge = 32, 1e-4, 0.005
	// smallLoss is the share of the objective's worth under which a retreat looks for no better one.
	smallLoss = 0.01
)

// test reports whether a policy is safe.
type test func(context.Context, lab.Candidate) (bool, error)

// onSamples tests on ever larger samples of the search's own simulation, so that most failures are cheap.
// Without its budgets, it asks only that every episode stay finite.
func (t *Trial) onSamples(budgets bool) test {
	most, shape := t.Episodes, t.climb.Shape
	if slices.Contains(t.Aim.Never, true) || t.climb.At.Diverged > 0 {
		most = max(min(neverSample*most, t.Affordable(shape, t.Left(shape)/(2*neverSample))), most)
	}
	return func(ctx context.Context, c lab.Candidate) (bool, error) {
		for _, lanes := range slices.Compact([]int{t.Distinct(most/64 + 1), t.Distinct(most/8 + 1), t.Distinct(most)}) {
			tried, err := t.EvaluateOne(ctx, t.Fresh(), lanes, c)
			if err != nil || tried.At.Diverged > 0 || budgets && (!t.Aim.Within(tried.At, goal.Barely) || lanes >= most && !t.inside(tried.At)) {
				return false, err
			}
		}
		if budgets && t.Spec.Deterministic() { // a verdict costs no more, and sees the rounding
			return t.passesVerdict(ctx, c)
		}
		return true, nil
	}
}

// passesVerdict judges on half a certificate's episodes, of the search's own noise, so that it spends none of the risk.
func (t *Trial) passesVerdict(ctx context.Context, c lab.Candidate) (bool, error) {
	verdict, err := t.judge(ctx, c, t.Fresh(), (t.Episodes+1)/2, len(riskShares)-1)
	return err == nil && verdict.Status == certify.Feasible, err
}

// retreat takes a policy that fails a test to the best that passes it: down the constraints' slope, or on the way to a known one
// that passes. If none does, it takes the one that breaks the budgets least, among those that stay finite.
func (t *Trial) retreat(ctx context.Context, passes test) error {
	own := t.climb.Candidate
	known, err := t.ranked(ctx, slices.Concat([]lab.Candidate{own}, t.Archive.Leaders, t.Archive.Spares))
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(slices.Clone(known), own.Same)
	safe, err := t.refuge(ctx, slices.DeleteFunc(slices.Clone(others), func(c lab.Candidate) bool { return !t.inside(c.At) }), passes)
	if err != nil {
		return err
	}
	slopes, err := t.wayOut(ctx)
	if err != nil {
		return err
	}
	hopeless := safe == nil && (own.At.Diverged > 0 || known[slices.IndexFunc(known, own.Same)].At.Diverged > 0)
	if hopeless {
		passes, slopes = t.onSamples(false), nil
		if safe, err = t.refuge(ctx, others, passes); err != nil {
			return err
		}
	}
	for _, end := range slices.Insert(slopes, min(len(slopes), 1), safe...) {
		first := firstOfASlope
		if end.At.Mean != nil {
			first = firstToARefuge
		}
		found, err := t.firstOnTheWay(ctx, own, end, first, passes)
		if err == nil {
			safe, err = t.ranked(ctx, append(safe, found...))
		}
		if err != nil {
			return err
		}
		if found != nil && t.losesLittle(own, safe[0]) {
			break
		}
	}
	switch {
	case len(safe) > 0 && hopeless:
		return t.adopt(ctx, safe[0])
	case len(safe) > 0: // each has passed, whatever the noise of these episodes says
		return t.adopt(ctx, vec.Sorted(safe, func(c lab.Candidate) []float64 { return vec.One(-t.Aim.Values(c.At)[0]) })[0])
	case t.Aim.Within(known[0].At, goal.Kept):
		return nil
	default:
		return t.adopt(ctx, known[0])
	}
}

// loss is the objective given up in going from one policy to another.
func (t *Trial) loss(from, to lab.Candidate) float64 {
	return t.Aim.Values(from.At)[0] - t.Aim.Values(to.At)[0]
}

func (t *Trial) losesLittle(from, to lab.Candidate) bool {
	return t.loss(from, to) < smallLoss*t.Aim.Worth
}

// ranked estimates some policies on the archive's episodes, and lists each once, best first.
func (t *Trial) ranked(ctx context.Context, policies []lab.Candidate) ([]lab.Candidate, error) {
	policies, err := t.Evaluate(ctx, t.Archive.Stream, min(t.Archive.Lanes, t.Episodes), policies...)
	return slices.CompactFunc(vec.Sorted(policies, func(c lab.Candidate) []float64 { return t.Aim.Rank(c.At, nil, goal.Kept) }), lab.Candidate.Same), err
}

// refuge is the first of some ranked policies that passes, or none.
func (t *Trial) refuge(ctx context.Context, known []lab.Candidate, passes test) ([]lab.Candidate, error) {
	known = slices.DeleteFunc(known, func(c lab.Candidate) bool { return c.At.Diverged > 0 })
	if len(known) > mostRefuges { // the better ones may have learnt the same flaw, so the last to be tested are the most timid
		known = slices.Delete(known, mostRefuges/2, len(known)-mostRefuges/2)
	}
	for _, c := range known {
		if !t.leavesATry(t.tryCost()) {
			return []lab.Candidate{c}, nil // a try is its test
		}
		if safe, err := passes(ctx, c); safe || err != nil {
			return []lab.Candidate{c}, err
		}
	}
	return nil, nil
}

// firstOnTheWay goes ever further from one policy towards another, and returns the second in a row that passes, which has a margin.
func (t *Trial) firstOnTheWay(ctx context.Context, from, to lab.Candidate, share float64, passes test) ([]lab.Candidate, error) {
	if from.Shape.Within(to.Shape) {
		from = t.Lift(from, to.Shape)
	} else if to.Shape.Within(from.Shape) {
		to = t.Lift(to, from.Shape)
	} else {
		return nil, nil
	}
	way := vec.Moved(to.Weights, -1, from.Weights)
	for held := false; share < 0.9 && t.leavesATry(t.tryCost()); {
		c := lab.Candidate{Shape: from.Shape, Weights: vec.Moved(from.Weights, share, way)}
		holds, err := passes(ctx, c)
		if holds && held || err != nil {
			return []lab.Candidate{c}, err
		}
		held, share = holds, min((2-0.75*vec.Indicator(holds))*share, (1+share)/2)
	}
	return nil, nil
}

// wayOut gives the far ends of the line along which the constraints that fail change fastest, and the other active ones do not suffer.
// The episodes that break one may be rare, so its slope is taken under noise, which may also turn it round.
func (t *Trial) wayOut(ctx context.Context) ([]lab.Candidate, error) {
	var failing, active []int
	for i, value := range t.Aim.Values(t.climb.At) {
		if i > 0 && (t.Aim.IsNever(i) || value < -t.Aim.Margin(i)/10) {
			failing = append(failing, i)
		} else if i > 0 && t.climb.Lambda[i] > 0 {
			active = append(active, i)
		}
	}
	if failing == nil { // only a verdict shows which
		failing, active = active, nil
	}
	for noise := t.Near().Noise / 2; len(failing) > 0 && noise < 1 && t.leavesATry(t.tryCost()); noise *= 4 {
		slopes, err := t.climb.Slopes(ctx, t.Lab, t.Aim, slices.Concat(failing, active), noise)
		if err != nil {
			return nil, err
		}
		way := make([]float64, len(t.climb.Weights))
		for _, slope := range slopes[:len(failing)] {
			floats.AddScaled(way, 1/max(floats.Norm(slope, 2), math.SmallestNonzeroFloat32), slope)
		}
		opposed := slices.DeleteFunc(slopes[len(failing):], func(slope []float64) bool { return floats.Dot(slope, way) >= 0 })
		for _, normal := range optim.Orthonormal(opposed, len(way)-1) {
			floats.AddScaled(way, -floats.Dot(way, normal), normal)
		}
		if length := floats.Norm(way, 2); length > 0 {
			return vec.Each([]float64{slopeLength, -slopeLength}, func(far float64) lab.Candidate {
				return lab.Candidate{Shape: t.climb.Shape, Weights: vec.Moved(t.climb.Weights, far/length, t.climb.Frame.Weights(way))}
			}), nil
		}
	}
	return nil, nil
}
