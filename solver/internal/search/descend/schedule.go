package descend

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	warmUp = 30.0 // updates, over which the rate rises, or a tenth of a short descent
	// More updates gain more than larger batches do, up to about this many.
	enoughUpdates = 3000
)

// moment is the numbers of an update that are known ahead, or their places.
type moment[T any] struct {
	length, noise, width, fade, halt, inward T // as the dials
	perNote                                  T // turns a sum over a part of the episodes into a mean
	turn, rate, share                        T // of the primal step, and of the running means
	priceStep, highestPrice, levelStep       T
}

func (m *moment[T]) fields() [13]*T {
	return [...]*T{&m.length, &m.noise, &m.width, &m.fade, &m.halt, &m.inward, &m.perNote, &m.turn, &m.rate, &m.share, &m.priceStep, &m.highestPrice, &m.levelStep}
}

// schedule lists the next updates that have one batch size and fit within an effort, and counts them as done.
// bias is that of shortBias.
func (d *Descent) schedule(l *lab.Lab, aim goal.Aim, bias []float64, effort float64) (lanes int, rows []float64) {
	cost, offsets := l.GradientCost(d.Shape), l.Offset(make([]float64, len(bias)))
	lanes, progress := d.batch(l, cost)
	whole := cost(lanes, l.Spec.Horizon)
	for next := lanes; next == lanes && d.Progress < 1 && whole <= effort; next, _ = d.batch(l, cost) {
		length := d.length(l.Spec, cost)
		share := cost(lanes, length) / whole // short episodes buy more updates
		now := d.moment(length, lanes, share*progress)
		for _, field := range now.fields() {
			rows = append(rows, *field)
		}
		for _, g := range aim.Goals {
			rows = append(rows, g.Sign*stretch(l.Spec, g.Signal, length))
		}
		for _, g := range aim.Goals {
			rows = append(rows, aim.Value(g, offsets[g.Signal]+bias[g.Signal]*vec.Indicator(length < l.Spec.Horizon)))
		}
		d.Updates, d.Progress, effort = d.Updates+1, d.Progress+share*progress, effort-share*whole
	}
	return lanes, rows
}

// moment is that of the next update, which makes some progress.
func (d *Descent) moment(length, lanes int, progress float64) moment[float64] {
	r, noise, blur, count := d.Recipe, until(quietBy, d.Progress), until(sharpBy, d.Progress), float64(d.Updates+1)
	return moment[float64]{
		length: float64(length), noise: r.Noise * noise, width: lab.SharpWidth * math.Pow(lab.SmoothWidth/lab.SharpWidth, blur),
		fade: r.Fade * (1 + blur) / 2, halt: vec.Indicator(r.Halts && noise > 0), inward: noise * vec.Indicator(!r.Saturates),
		perNote: lab.EpisodeParts / float64(lanes*length), turn: vec.Indicator(d.Updates%optim.StepsPerTurn == 0),
		rate:  r.Rate * min(max(count/warmUp, 10*d.Progress), 1) * (1 + math.Cos(math.Pi*d.Progress)) / 2,
		share: max(8/(7+count), slowPace), priceStep: min(priceTravel*progress, priceStep), highestPrice: d.highestPrice(),
		levelStep: lastLevelStep + (firstLevelStep-lastLevelStep)*blur,
	}
}

// batch gives the next update's lanes, and the progress that it makes on whole episodes. What enough updates
// leave of the effort goes to larger batches at the end.
func (d *Descent) batch(l *lab.Lab, cost lab.CostOf) (lanes int, progress float64) {
	spec, first := l.Spec, fewestLanes(l)
	meanCost := func(last int) float64 {
		return sharpBy*cost(first, spec.Horizon) + (1-sharpBy)*cost(last, spec.Horizon)
	}
	last := first
	for !spec.Deterministic() && d.Effort/meanCost(2*last) > enoughUpdates*math.Sqrt(float64(last)/float64(first)) {
		last *= 2
	}
	if lanes = last; d.Progress < sharpBy {
		lanes = first
	}
	return lanes, meanCost(last) / d.Effort
}

// stretch scales a signal of a short episode up to the horizon.
func stretch(spec *model.Spec, signal, length int) float64 {
	switch over := spec.Signals[signal].Over; {
	case over == model.Sum && spec.Discount < 1:
		return (1 - math.Pow(spec.Discount, float64(spec.Horizon))) / (1 - math.Pow(spec.Discount, float64(length)))
	case over == model.Sum || over == model.Average:
		return float64(spec.Horizon) / float64(length)
	default:
		return 1
	}
}
