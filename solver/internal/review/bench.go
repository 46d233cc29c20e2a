package review

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

const (
	// A plant that runs on is also judged in this stretch of one horizon, on one episode in so many.
	laterStretch, laterShare = 8, 16
	// A change counts only if it moves a value by so many standard errors.
	clearly    = 1.5
	shortDelay = 8
	// mostRows bounds the episodes whose rows one call returns.
	mostRows = 1 << 20
)

// bench runs cases of one closed loop, all on the same noise, and judges them in one stretch.
type bench struct {
	*Review
	loop     *rollout.Loop
	kernels  map[int]engine.Kernel // by their longest delay
	episodes int
	later    bool
	// signals has the problem's own for each of the loop's.
	signals []int
	// unchanged holds the rows of the model itself.
	unchanged []float64
}

// trial is a case: one quantity that deviates.
type trial struct {
	*Margin
	deviation float64
}

// benches has that of the horizon, and then any for a later stretch.
func (r *Review) benches(ctx context.Context, spec *model.Spec) ([]*bench, error) {
	first := &bench{Review: r, episodes: r.Episodes}
	for i := range spec.Signals {
		first.signals = append(first.signals, i)
	}
	if err := first.load(ctx, spec); err != nil || !spec.RunsOn || !r.Depth.thorough || laterStretch*spec.Horizon > model.MaxHorizon {
		return []*bench{first}, err
	}
	later, err := r.laterBench(ctx, spec)
	if err != nil || later == nil || later.diverged(later.unchanged) { // the verdict has found that this does not count
		return []*bench{first}, err
	}
	return []*bench{first, later}, nil
}

// laterBench starts each sum anew in its stretch, since a discount would hide a loop that is unstable. It is nil if no signal counts there.
func (r *Review) laterBench(ctx context.Context, spec *model.Spec) (*bench, error) {
	b := &bench{Review: r, episodes: max(r.Episodes/laterShare, min(r.Episodes, fewestEpisodes)), later: true}
	averaged, windows := *spec, []model.Window{}
	averaged.Signals = slices.Clone(spec.Signals)
	for i, signal := range spec.Signals {
		if signal.Over == model.Sum {
			averaged.Signals[i].Over = model.Average
		}
	}
	if b.signals = averaged.Lasting(); b.signals == nil {
		return nil, nil
	}
	for _, i := range b.signals {
		windows = append(windows, model.Window{Signal: i, Stretch: laterStretch})
	}
	long, err := averaged.Extended(windows, laterStretch)
	if err != nil {
		return nil, err
	}
	return b, b.load(ctx, long)
}

func (b *bench) load(ctx context.Context, spec *model.Spec) (err error) {
	if b.loop, err = rollout.OfLaw(spec, b.Law); err != nil {
		return err
	}
	b.kernels = map[int]engine.Kernel{}
	return b.run(ctx, []trial{{}}, func(_ trial, rows []float64) { b.unchanged = rows })
}

// run gives each trial's rows, which have an episode's signals, and then 1 if it diverged. A long line of past actions
// slows every step, so the delays that need one have a call of their own.
func (b *bench) run(ctx context.Context, trials []trial, each func(t trial, rows []float64)) error {
	var short, long []trial
	for _, t := range trials {
		if t.Margin != nil && t.Kind == Delay && t.deviation > shortDelay {
			long = append(long, t)
		} else {
			short = append(short, t)
		}
	}
	if err := b.call(ctx, changedLoop{b.loop, min(shortDelay, b.longestDelay()), b.Spec.RunsOn}, short, each); err != nil {
		return err
	}
	return b.call(ctx, changedLoop{b.loop, b.longestDelay(), b.Spec.RunsOn}, long, each)
}

// call takes all the trials at once, unless their rows would be too many.
func (b *bench) call(ctx context.Context, loop changedLoop, trials []trial, each func(t trial, rows []float64)) (err error) {
	if b.kernels[loop.longestDelay] == nil && len(trials) > 0 {
		if b.kernels[loop.longestDelay], err = rollout.Load(ctx, b.Backend, loop.scan()); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(trials, max(mostRows/b.episodes, 1)) {
		tasks := make([]engine.Task, len(some))
		for i, t := range some {
			tasks[i] = engine.Task{Stream: b.Stream, Lanes: b.episodes, Params: slices.Concat(b.Law.Weights, loop.params(t)), Rows: true}
			if loop.Deterministic() && (t.Margin == nil || t.Kind != Noise) {
				tasks[i].Lanes = 1
			}
		}
		results, err := b.kernels[loop.longestDelay].Run(ctx, tasks)
		if err != nil {
			return err
		}
		for i, r := range results {
			b.Steps += r.Steps
			each(some[i], loop.CountedRows(rollout.Leading(r.Rows, tasks[i].Lanes, b.width()), b.width()))
		}
	}
	return nil
}

func (b *bench) width() int { return len(b.signals) + 1 }

func (b *bench) column(rows []float64, i int) (values []float64) {
	for row := range slices.Chunk(rows, b.width()) {
		values = append(values, row[i])
	}
	return values
}

func (b *bench) diverged(rows []float64) bool { return slices.Max(b.column(rows, len(b.signals))) != 0 }

// judge marks the trials that break a budget, and returns the others.
func (b *bench) judge(ctx context.Context, trials []trial) (kept []trial, err error) {
	err = b.run(ctx, trials, func(t trial, rows []float64) {
		if name := b.givesWay(rows); name == "" {
			kept = append(kept, t)
		} else {
			t.broken, t.GivesWay = t.deviation, name
		}
	})
	return kept, err
}

// givesWay names the budget that a case breaks by most, for the room that it had, and is empty if all are kept.
func (b *bench) givesWay(rows []float64) (name string) {
	if b.diverged(rows) {
		return Divergence
	}
	most := 0.0
	for i, signal := range b.signals {
		if used := b.shareUsed(signal, b.column(b.unchanged, i), b.column(rows, i)); used > max(most, 1) {
			name, most = b.Standings[signal].Name, used
		}
	}
	return name
}

// shareUsed is how far a change moves a signal on the same episodes, over the room that the verdict left it. That room is
// taken to be no less than the episodes can tell, or a single one that changed by chance would end every margin.
func (b *bench) shareUsed(signal int, before, after []float64) float64 {
	s, restarted := b.Standings[signal], b.later && b.Spec.Signals[signal].Over == model.Sum
	if restarted {
		floats.Scale(stepsInASum(b.Spec), before)
		floats.Scale(stepsInASum(b.Spec), after)
	}
	for i := range after {
		after[i] -= before[i%len(before)]
	}
	shift, spread := stat.PopMeanStdDev(after, nil)
	own, ownSpread := stat.PopMeanStdDev(before, nil)
	if !s.Chance { // a few episodes that run away would hide in their own spread
		spread = min(spread, ownSpread)
	}
	room, noise := s.Above, spread/math.Sqrt(float64(len(after)))
	if shift < 0 {
		room = s.Below
	}
	if !b.later {
		return math.Abs(shift) / max(room, clearly*noise)
	}
	// A later stretch may have more room than the first, or less. Its few episodes show only what is plain.
	more := math.Copysign(1, shift) * (s.Value - own)
	more = max(more, min(more+clearly*ownSpread/math.Sqrt(float64(len(before))), 0))
	if restarted { // no verdict holds it to its bound there
		more = max(more, 0)
	}
	return math.Abs(shift) / (max(room+more, 0) + 2*clearly*noise)
}

// stepsInASum is the sum of the discount's weights.
func stepsInASum(spec *model.Spec) float64 {
	if spec.Discount == 1 {
		return float64(spec.Horizon)
	}
	return (1 - math.Pow(spec.Discount, float64(spec.Horizon))) / (1 - spec.Discount)
}
