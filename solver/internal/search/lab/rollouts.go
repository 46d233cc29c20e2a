package lab

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/solver/internal/search/frame"
	"github.com/dpgpd/dpgpd/solver/internal/search/goal"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// FewLanes is the smallest sample that says something of a policy, and SomeLanes the smallest that compares two.
	FewLanes, SomeLanes = 64, 256
	// The widths of the smooth steps, in gauges.
	SmoothWidth, SharpWidth = 0.3, 0.03
	// LeastGap bounds how far one measurement shrinks a gauge.
	LeastGap = 0.01
	// runaway is how many units of a signal make one episode count as diverged, although it is finite.
	runaway = 1e8
)

// Preload compiles the scans of some shapes side by side, for a backend whose compiler is slow. A scan that
// fails here gives its error if it is ever needed.
func (l *Lab) Preload(ctx context.Context, shapes ...Shape) {
	var loads sync.WaitGroup
	for _, shape := range shapes {
		for of := range Scattering {
			if of == Practising && !shape.Linear() { // few problems need it
				continue
			}
			if program, err := l.family(shape).programs[of](); err == nil {
				loads.Go(func() { _, _ = l.On().Load(ctx, program) })
			}
		}
	}
	loads.Wait()
}

// run makes one backend call, and pays for it.
func (l *Lab) run(ctx context.Context, f *family, of Use, tasks []engine.Task) ([]engine.Result, error) {
	l.mutex.Lock() // graphs are built one at a time
	program, err := f.programs[of]()
	l.mutex.Unlock()
	if err != nil {
		return nil, err
	}
	if l.kernels[program] == nil {
		kernel, err := l.On().Load(ctx, program)
		if err != nil {
			return nil, err
		}
		if l.kernels == nil {
			l.kernels = map[*engine.Program]engine.Kernel{}
		}
		l.kernels[program] = kernel
	}
	results, err := l.kernels[program].Run(ctx, tasks)
	cost := l.taskCost(f, of)
	for i, r := range results {
		lanes, descent := tasks[i].Lanes, tasks[i].Descent
		if descent == nil {
			if of == Scattering {
				r.Steps = int64(lanes * longestLife(r.Rows, lanes))
			}
			l.pay(f, r.Steps, cost(lanes, int(r.Steps)/lanes))
			continue
		}
		for k := range descent.Updates() {
			l.pay(f, int64(lanes*descent.Steps(k)), cost(lanes, descent.Steps(k)))
		}
	}
	return results, err
}

// Evaluate estimates some policies on the same true episodes. Where rounding their ports matters,
// each counts as the worse of its two forms.
func (l *Lab) Evaluate(ctx context.Context, stream philox.Stream, lanes int, policies ...Candidate) ([]Candidate, error) {
	policies, err := l.rollOut(ctx, Evaluating, stream, lanes, policies)
	if err == nil && l.RoundsPorts {
		var others []Candidate
		others, err = l.rollOut(ctx, rounded, stream, lanes, policies)
		for i, other := range others {
			policies[i].At = l.worseOf(policies[i].At, other.At)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, c := range policies {
		l.watchBounds(c.At)
		l.SeenDiverging = l.SeenDiverging || c.At.Diverged > 0
	}
	return policies, nil
}

// EvaluateOne is Evaluate for one policy.
func (l *Lab) EvaluateOne(ctx context.Context, stream philox.Stream, lanes int, c Candidate) (Candidate, error) {
	evaluated, err := l.Evaluate(ctx, stream, lanes, c)
	if err != nil {
		return c, err
	}
	return evaluated[0], nil
}

// rollOut makes a call for each run of policies that have one shape.
func (l *Lab) rollOut(ctx context.Context, of Use, stream philox.Stream, lanes int, policies []Candidate) ([]Candidate, error) {
	policies, signals := slices.Clone(policies), len(l.Spec.Signals)
	for rest := policies; len(rest) > 0; {
		var tasks []engine.Task
		f := l.family(rest[0].Shape)
		for i := 0; i < len(rest) && rest[i].Shape.Equal(rest[0].Shape) && (f.tails == nil || i*lanes < mostRows); i++ {
			tasks = append(tasks, engine.Task{Stream: stream, Lanes: l.Distinct(lanes), Params: l.params(rest[i]), Rows: f.tails != nil})
		}
		results, err := l.run(ctx, f, of, tasks)
		if err != nil {
			return nil, err
		}
		for i, r := range results {
			f.countTails(&r, lanes, 1)
			rest[i].At = l.CountRunaways(goal.Estimate{Mean: l.Offset(r.Mean[:signals]), SD: vec.Each(r.Variance[:signals], math.Sqrt), Lanes: lanes, Diverged: r.Mean[signals]})
		}
		rest = rest[len(tasks):]
	}
	return policies, nil
}

// Offset takes the signals' means to what a verdict's simulation would give.
func (l *Lab) Offset(means []float64) []float64 {
	if l.Offsets == nil {
		return means
	}
	return vec.Moved(means, 1, l.Offsets)
}

// CountRunaways counts an episode as diverged if it is vast, and makes up much of a signal's mean.
func (l *Lab) CountRunaways(e goal.Estimate) goal.Estimate {
	for i, unit := range l.SignalUnits {
		greatest := e.SD[i] * math.Sqrt(float64(e.Lanes))
		if greatest > runaway*unit && greatest > float64(e.Lanes)*math.Abs(e.Mean[i])/5 {
			e.Diverged = max(e.Diverged, 1/float64(e.Lanes))
		}
	}
	return e
}

// RarelyCrashes reports whether a few episodes diverged, or were on their way to and so rule the objective's spread.
func RarelyCrashes(e goal.Estimate, worth float64) bool {
	return e.Diverged*FewLanes < 1 && (e.Diverged > 0 || e.SD[0] > 10*worth)
}

func (l *Lab) watchBounds(e goal.Estimate) {
	for i, c := range l.Spec.Signals {
		switch {
		case e.Diverged > 0:
		case e.Mean[i] == c.Bound && e.SD[i] == 0:
			l.SeenOnBound |= 1 << i
		case c.Sign*(e.Mean[i]-c.Bound) > 0:
			l.SeenInside |= 1 << i
		}
	}
}

// Never marks the constraints that some policy has held exactly on their bound in every episode, and that none has taken
// inside it. With no noise, such a policy needs no inside to be certified, and may be far better than any that has one.
func (l *Lab) Never() []bool {
	never := make([]bool, len(l.Spec.Signals))
	for i, c := range l.Spec.Signals {
		never[i] = i > 0 && c.Within == 0 && l.SeenOnBound>>i&1 == 1 && (l.SeenInside>>i&1 == 0 || l.Spec.Deterministic())
	}
	return never
}

// PlainDials are those of practice episodes that are the problem's own, up to a length.
func (l *Lab) PlainDials(length int) Dials[[]float64] {
	return Dials[[]float64]{PerGauge: PerGauge(l.Gauges), Length: vec.One(float64(length)), Width: vec.One(SmoothWidth), Exposure: vec.One(1 / float64(l.Spec.Horizon))}
}

// PerGauge is the dial for some gauges.
func PerGauge(gauges []float64) []float64 {
	return vec.Each(gauges, func(gauge float64) float64 { return 1 / gauge })
}

// Regauge moves each gauge to where its comparison's mean gap is 1.
func Regauge(gauges, gaps []float64) []float64 {
	gauges = slices.Clone(gauges)
	for i, gap := range gaps {
		if next := gauges[i] * max(gap, LeastGap); gap > 0 && next > 1/vec.Huge && next < vec.Huge {
			gauges[i] = next
		}
	}
	return gauges
}

// Comparisons counts the problem's gauges.
func (s *Simulation) Comparisons() int { return s.relaxed.comparisons() }

// Practise rolls policies of one shape out on the same practice episodes.
func (l *Lab) Practise(ctx context.Context, stream philox.Stream, lanes int, d Dials[[]float64], policies ...Candidate) ([]Report, error) {
	f := l.family(policies[0].Shape)
	results, err := l.run(ctx, f, Practising, vec.Each(policies, func(c Candidate) engine.Task {
		return engine.Task{Stream: stream, Lanes: l.Distinct(lanes), Params: f.params(l.params(c), d), Rows: f.tails != nil}
	}))
	return vec.Each(results, func(r engine.Result) Report {
		f.countTails(&r, lanes, 2)
		report := f.report(r)
		report.Levels = f.levels(r.Rows, lanes)
		return report
	}), err
}

// Differentiate is Practise with a gradient, for one policy under each of some dials.
func (l *Lab) Differentiate(ctx context.Context, lanes int, c Candidate, dials ...Dials[[]float64]) ([]Report, error) {
	f, stream := l.family(c.Shape), l.Fresh()
	levels, err := l.Levels(ctx, stream, lanes, dials[0], c)
	if err != nil {
		return nil, err
	}
	results, err := l.run(ctx, f, Differentiating, vec.Each(dials, func(d Dials[[]float64]) engine.Task {
		d.Levels = levels
		return engine.Task{Stream: stream, Lanes: lanes, Params: f.params(l.params(c), d)}
	}))
	return vec.Each(results, func(r engine.Result) Report {
		report := f.report(r)
		report.Gradient = vec.Scaled(1/float64(lanes), r.Gradient)
		return report
	}), err
}

// Levels measures a policy's on some practice episodes. It runs none if the problem has no Tails.
func (l *Lab) Levels(ctx context.Context, stream philox.Stream, lanes int, d Dials[[]float64], c Candidate) ([]float64, error) {
	if l.relaxed.tails == nil {
		return nil, nil
	}
	reports, err := l.Practise(ctx, stream, lanes, d, c)
	if err != nil {
		return nil, err
	}
	return reports[0].Levels, nil
}

// PracticeParams are those of a policy's practice episodes. Places says where they lie.
func (l *Lab) PracticeParams(c Candidate, d Dials[[]float64]) []float64 {
	return l.family(c.Shape).params(l.params(c), d)
}

// Descend runs a descent whose Params are PracticeParams, with fresh episodes for each update, and returns its memory.
func (l *Lab) Descend(ctx context.Context, shape Shape, lanes int, d *engine.Descent) ([]float64, error) {
	task := engine.Task{Stream: l.Fresh(), Lanes: lanes, Params: d.Params.In(d.Memory), Descent: d}
	l.Streams += uint32(d.Updates() - 1)
	results, err := l.run(ctx, l.family(shape), Differentiating, []engine.Task{task})
	if err != nil {
		return nil, err
	}
	return results[0].Memory, nil
}

// Sampling says how a policy's states are sampled.
type Sampling struct {
	Noise         float64 // on the actions, in their units
	Length, Lanes int
	Halts         bool // an episode ends at its first forbidden event, past which a model may be nonsense
}

// Near is a sampling that keeps close to what a policy does by itself.
func (l *Lab) Near() Sampling { return Sampling{0.05, l.Spec.Horizon, SomeLanes, true} }

// Visit samples the states that a policy passes through.
func (l *Lab) Visit(ctx context.Context, c Candidate, s Sampling) ([]frame.Visit, error) {
	f, d := l.family(c.Shape), l.PlainDials(s.Length)
	d.White, d.Steady, d.Halt = vec.Scaled(s.Noise, l.OutputUnits(c.Shape)), vec.Scaled(s.Noise/2, l.OutputUnits(c.Shape)), vec.One(vec.Indicator(s.Halts))
	lanes := max(s.Lanes, 8*f.Features)
	results, err := l.run(ctx, f, visiting, []engine.Task{{Stream: l.Fresh(), Lanes: lanes, Params: f.params(l.params(c), d), Rows: true}})
	if err != nil {
		return nil, err
	}
	return frame.Typical(f.visits(results[0], lanes)), nil
}

// Frame fits one to some visits.
func (l *Lab) Frame(shape Shape, visits []frame.Visit) frame.Frame {
	return frame.New(l.Network(shape), visits, l.OutputUnits(shape), l.Spec.StateSize)
}

// FrameAround fits a frame to a policy's own visits.
func (l *Lab) FrameAround(ctx context.Context, c Candidate, s Sampling) (frame.Frame, error) {
	visits, err := l.Visit(ctx, c, s)
	return l.Frame(c.Shape, visits), err
}

// Prepare readies the lab for a search on some shape, by what the best policy Within it does. An action with one bound was
// measured at rest on it, so its unit grows to its spread. Features that need a place get one.
func (l *Lab) Prepare(ctx context.Context, shape Shape, best Candidate) error {
	visits, err := l.Visit(ctx, best, Sampling{Length: l.Spec.Horizon, Lanes: FewLanes, Halts: true})
	if err != nil {
		return err
	}
	l.ActionUnits = slices.Clone(l.ActionUnits)
	for i := 0; i < len(l.ActionUnits) && len(visits) > 0 && best.At.Diverged == 0; i++ {
		if math.IsInf(l.Spec.Min[i], 0) != math.IsInf(l.Spec.Max[i], 0) {
			l.ActionUnits[i] = max(l.ActionUnits[i], stat.PopStdDev(vec.Each(visits, func(v frame.Visit) float64 { return v.Action[i] }), nil))
		}
	}
	if basis := l.family(shape).basis; basis != nil && basis.PlacementSize() > 0 && l.Placement == nil {
		seeing := best.Shape
		seeing.Clock = shape.Clock
		visits, err = l.Visit(ctx, l.Lift(best, seeing), l.Near())
		l.Placement = basis.Place(vec.Each(visits, func(v frame.Visit) []float64 { return v.Seen }))
	}
	return err
}
