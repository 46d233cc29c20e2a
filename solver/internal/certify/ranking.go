package certify

import (
	"cmp"
	"math"
	"slices"
)

// A ranking keeps apart the losses within so many standard deviations, and so many places, of where its share ends.
const rankingDeviations, rankingPlaces = 10, 100

// clump is some losses, by their central moments.
type clump struct{ count, mean, squares, cubes float64 }

func (a clump) with(b clump) clump {
	n, gap := a.count+b.count, b.mean-a.mean
	if a.count == 0 {
		return b
	}
	return clump{
		n, a.mean + gap*b.count/n,
		a.squares + b.squares + gap*gap*a.count*b.count/n,
		a.cubes + b.cubes + gap*gap*gap*a.count*b.count*(a.count-b.count)/(n*n) + 3*gap*(a.count*b.squares-b.count*a.squares)/n,
	}
}

// ranking holds what a sample's greatest share needs, in memory that grows with the root of its size. Independent losses
// that are far from where the share ends stay on their side of it, so those inside are merged, and those outside dropped.
// The losses of one call to add may come in any order.
type ranking struct {
	share, count float64
	clumps       []clump // the first ordered are distinct, and greatest first
	ordered      int
	floor        float64 // all under it were dropped
}

func newRanking(share float64) *ranking { return &ranking{share: share, floor: math.Inf(-1)} }

// add takes values, which times scale are losses.
func (r *ranking) add(values []float64, scale float64) {
	if len(r.clumps) > 0 && (len(r.clumps) == r.ordered || len(r.clumps) > 2*r.ordered) {
		r.thin()
	}
	r.count += float64(len(values))
	for _, value := range values {
		if loss := scale * value; loss >= r.floor {
			r.clumps = append(r.clumps, clump{count: 1, mean: loss})
		}
	}
}

func (r *ranking) order() {
	if r.ordered == len(r.clumps) {
		return
	}
	slices.SortFunc(r.clumps, func(a, b clump) int { return cmp.Compare(b.mean, a.mean) })
	r.mergeWhere(func(kept []clump, c clump, _ float64) bool { return c.mean == kept[len(kept)-1].mean })
}

// mergeWhere merges clumps into the one before them. rank counts the losses up to a clump's end.
func (r *ranking) mergeWhere(joins func(kept []clump, c clump, rank float64) bool) {
	kept, rank := r.clumps[:1], r.clumps[0].count
	for _, c := range r.clumps[1:] {
		if rank += c.count; joins(kept, c, rank) {
			kept[len(kept)-1] = kept[len(kept)-1].with(c)
		} else {
			kept = append(kept, c)
		}
	}
	r.clumps, r.ordered = kept, len(kept)
}

// thin leaves the greatest losses apart too, for the fit of the tail.
func (r *ranking) thin() {
	within := r.share * r.count
	doubt := rankingDeviations*math.Sqrt(within) + rankingPlaces
	if last := r.place(within + doubt); last < len(r.clumps)-1 {
		r.clumps, r.floor = r.clumps[:last+1], r.clumps[last].mean
	}
	r.mergeWhere(func(kept []clump, _ clump, rank float64) bool { return len(kept) > tailLength+1 && rank < within-doubt })
}

// place finds the clump that holds the loss of a rank, counted from 1, or else the last.
func (r *ranking) place(rank float64) int {
	r.order()
	for i, c := range r.clumps {
		if rank -= c.count; rank <= 0 {
			return i
		}
	}
	return len(r.clumps) - 1
}

// loss is that of a rank.
func (r *ranking) loss(rank float64) float64 {
	place := r.place(rank)
	return r.clumps[place].mean
}

// excess is the sample of how far each loss passes a level, or 0.
func (r *ranking) excess(level float64) *sample {
	r.order()
	var past clump
	var far tail
	for _, c := range r.clumps {
		if c.mean -= level; c.mean <= 0 {
			break
		}
		past = past.with(c)
		for range min(int(c.count), tailLength+1-far.count) {
			far.add(c.mean)
		}
	}
	far.count = int(past.count)
	all := past.with(clump{count: r.count - past.count})
	return &sample{count: all.count, mean: all.mean, squares: all.squares, cubes: all.cubes, above: far}
}
