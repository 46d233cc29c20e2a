package paper

import (
	"fmt"
	"math"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// track is the range of a series, and the distance that it has travelled.
type track struct {
	Count                 int
	Low, High, Last, Path float64
}

func (t *track) add(x float64) {
	if t.Count == 0 {
		t.Low, t.High, t.Last = x, x, x
	}
	*t = track{t.Count + 1, min(t.Low, x), max(t.High, x), x, t.Path + math.Abs(x-t.Last)}
}

func (t track) width() float64 { return t.High - t.Low }

// swing follows one constraint: its multiplier over the third and the last quarter of a run, and
// its value over the last.
type swing struct{ Third, Last, Value track }

type swings []swing

func (s swings) record(it *iterate, iterations int) swings {
	if it.Iterations <= iterations/2 {
		return s
	}
	next := make(swings, len(it.Lambda))
	copy(next, s)
	for i, lambda := range it.Lambda {
		if it.Iterations <= iterations-iterations/4 {
			next[i].Third.add(lambda)
		} else {
			next[i].Last.add(lambda)
			next[i].Value.add(it.Values[i+1])
		}
	}
	return next
}

// circling returns a constraint whose multiplier goes back and forth without calming down, and
// takes the value with it by more than noise would; or -1.
func (l *loop) circling(it *iterate) int {
	share := 0.2
	if l.converged != nil {
		share = 1e-6
	}
	for i, s := range it.Swings {
		noise := max(12*it.StdErrs[i+1], share*boundSize(l.spec.Constraints()[i]))
		if s.Value.width() > noise && s.Last.Path > 2*s.Last.width() && s.Last.width() >= 0.9*s.Third.width() {
			return i
		}
	}
	return -1
}

func (l *loop) circlingNotes(it *iterate) []string {
	if it.Stop != method.Circling {
		return nil
	}
	i := l.circling(it)
	s := it.Swings[i]
	return []string{fmt.Sprintf(
		"the iterates are circling: over the last quarter, %q swung between %.4g and %.4g and its multiplier between %.4g and %.4g; lower the step size or raise tau",
		l.spec.Constraints()[i].Name, s.Value.Low, s.Value.High, s.Last.Low, s.Last.High)}
}

// boundSize is what a miss of the bound is measured against.
func boundSize(c model.Signal) float64 {
	if c.Bound == 0 {
		return 1
	}
	return math.Abs(c.Bound)
}
