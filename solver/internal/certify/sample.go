package certify

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

const (
	// tailLength is how many of its most extreme values each side of a sample keeps.
	tailLength = 1024
	// heavyShape is where a tail's mean lies mostly beyond any sample. At 1 it has none.
	heavyShape = 0.9
)

// sample holds running central moments, up to the third, and both tails.
type sample struct {
	count, mean, squares, cubes float64
	centre                      float64 // the median of the first values
	above, below                tail
}

func (s *sample) add(values []float64) {
	if s.count == 0 && len(values) > 0 {
		first := slices.Sorted(slices.Values(values[:min(len(values), 4*tailLength)]))
		s.centre = first[len(first)/2]
	}
	for _, x := range values {
		s.count++
		gap := x - s.mean
		shift := gap / s.count
		growth := gap * shift * (s.count - 1)
		s.mean += shift
		s.cubes += growth*shift*(s.count-2) - 3*shift*s.squares
		s.squares += growth
		if x > s.centre {
			s.above.add(x - s.centre)
		} else if x < s.centre {
			s.below.add(s.centre - x)
		}
	}
}

// tail holds the greatest distances from a sample's centre, on one side.
type tail struct {
	count     int // of all values on this side
	distances []float64
	floor     float64
	// within, if not nil, is a longer tail whose far end this one is, and which shows its shape sooner.
	within *tail
}

func (t *tail) add(distance float64) {
	if t.count++; distance > t.floor {
		if t.distances = append(t.distances, distance); len(t.distances) > 2*tailLength {
			t.floor = t.farthest()[tailLength]
		}
	}
}

// farthest returns the distances, greatest first.
func (t *tail) farthest() []float64 {
	slices.Sort(t.distances)
	slices.Reverse(t.distances)
	t.distances = t.distances[:min(len(t.distances), tailLength+1)]
	return t.distances
}

func (t *tail) extent() float64 {
	if t.count == 0 {
		return 0
	}
	return slices.Max(t.distances)
}

// shape is a high estimate of ξ, where the chance of passing x falls as x^(-1/ξ), and whether enough
// values show it to be heavy. A power law shows Hill's estimate at every depth, which a cluster of outliers does not,
// so the depth that allows the least decides.
func (t *tail) shape(risk float64) (shape float64, heavy bool) {
	far := t.farthest()
	shape, deepest, logs := math.Inf(1), 0.5, 0.0 // too few to tell are taken as on the edge of infinite variance
	for k := 1; k <= t.count/8 && k < len(far); k++ {
		if logs += math.Log(far[k-1]); k >= 8 && k&(k-1) == 0 {
			hill, n := logs/float64(k)-math.Log(far[k]), float64(k)
			shape = min(shape, hill/distuv.Gamma{Alpha: n, Beta: n}.Quantile(risk/8)) // for up to 8 depths
			deepest, heavy = hill*(1+2.5/math.Sqrt(n)), k >= 64 && hill >= heavyShape
		}
	}
	return min(shape, deepest), heavy && shape >= heavyShape
}

// beyond is how far the values that a sample missed may pass its farthest, on average.
func (t *tail) beyond(risk float64) float64 {
	shape, heavy := t.shape(risk)
	if heavy {
		return math.Inf(1)
	}
	// They pass it by ξ/(1-ξ) of it. Up to ξ = 1/3 the skewness covers that.
	capped := min(shape, 0.95)
	beyond := t.extent() * max(capped/(1-capped)-0.5, 0)
	if t.within != nil {
		return max(beyond, t.within.beyond(risk))
	}
	return beyond
}

// unseen is how much the values that a sample missed may add to its sum, on this side. room is how
// far past the centre the graph lets them lie, and jump is a step that it shows and the sample does not.
// The sum is infinite where the tail is too heavy to say.
func (t *tail) unseen(room, jump, risk float64) float64 {
	missed, extent := -math.Log(risk), t.extent() // so many may be due past the farthest, and none have come
	// One more of the farthest makes the bound on a rare count as wide as the binomial's.
	return extent + missed*max(min(max(t.beyond(risk), jump), room-extent), 0)
}

// estimate bounds the mean on each side, at a risk each.
func (s *sample) estimate(known support, risk float64) Estimate {
	e := Estimate{Mean: s.mean, Low: math.Inf(-1), High: math.Inf(1)}
	if s.count > 1 {
		e.StdErr = math.Sqrt(s.squares / (s.count - 1) / s.count)
	}
	if width := known.high - known.low; known.ends && width > 0 && !math.IsNaN(s.mean) {
		events := math.Round((s.mean - known.low) / width * s.count)
		e.Mean = known.low + width*events/s.count
		e.Low, e.High = known.high-width*binomialUpper(s.count-events, s.count, risk), known.low+width*binomialUpper(events, s.count, risk)
		return e
	}
	if s.count < 2 {
		return e
	}
	// A skewed sample understates its long tail. The Cornish-Fisher term widens that side only.
	z, lean := distuv.StudentsT{Sigma: 1, Nu: min(s.count-1, 1e5)}.Quantile(1-risk), 0.0
	if skew := s.cubes / math.Pow(s.squares, 1.5); math.Abs(skew) <= 1 { // not so if the cubes overflow
		lean = skew * (2*z*z + 1) / 6
	}
	if known.jump <= s.above.extent()+s.below.extent() {
		known.jump = 0
	}
	if s.squares == 0 && known.low < known.high {
		e.Otherwise = binomialUpper(0, s.count, risk)
	}
	e.Low = s.mean - e.StdErr*(z+max(-lean, 0)) - s.below.unseen(s.centre-known.low, known.jump, risk)/s.count
	e.High = s.mean + e.StdErr*(z+max(lean, 0)) + s.above.unseen(known.high-s.centre, known.jump, risk)/s.count
	e.unseenJump = known.jump
	return e
}

// outliers counts the few episodes on one side that make up most of both the mean and the variance, if any do.
func (s *sample) outliers(t *tail) int {
	far, sum, squares := t.farthest(), 0.0, 0.0
	for i, distance := range far[:min(len(far), int(s.count/100))] {
		if sum, squares = sum+distance, squares+distance*distance; sum > s.count*math.Abs(s.mean)/2 && squares > s.squares/2 {
			return i + 1
		}
	}
	return 0
}

// binomialUpper is the exact (Clopper-Pearson) upper bound on a chance.
func binomialUpper(events, trials, risk float64) float64 {
	if events >= trials {
		return 1
	}
	return distuv.Beta{Alpha: events + 1, Beta: trials - events}.Quantile(1 - risk)
}
