// Package fit estimates a plant's params and networks from logs, and measures what the logs leave open.
//
// A run is free: the log gives its actions, and nothing corrects its states. Params are found by Gauss-Newton steps on
// stretches that each have a start of their own, and networks by descent.
package fit

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/integrate"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/plantlog"
)

// MaxRows bounds all the logs of a fit, so that a uniform draw can reach every row.
const MaxRows = lane.MaxTable / 2

// ErrTooShort matches the error of logs that have too few readings for the unknowns.
var ErrTooShort = errors.New("the logs are too short")

// Job is a plant and its logs.
type Job struct {
	*model.Open
	On               engine.Backend
	Logs, Validation []plantlog.Experiment
	Seed             uint64
	// Progress may be nil.
	Progress func(stage string)
}

// Columns names what a plant takes from a log.
func Columns(open *model.Open) plantlog.Columns {
	noises := slices.Concat(open.EpisodeNoises[len(open.Free):], open.Noises[:len(open.Noises)-len(open.Networks)])
	return plantlog.Columns{Actions: model.ElementNames(open.Actions), Measured: model.ElementNames(open.Measured), Noises: model.ElementNames(noises), Dt: open.Dt}
}

// fitter is a job under way.
type fitter struct {
	*plant
	*record
	on               engine.Backend
	logs, validation []stretch
	progress         func(stage string)
	random           *rand.Rand
	stream           philox.Stream

	// start is the problem's own values, and complete holds if the readings show every felt state.
	start    member
	complete bool
	stated   integrate.Stepping
	// track has the states at each row, as well as they are known. The spreads are of those, and of the readings.
	track, spreads, readingSpreads []float64

	// periods has that of each reading that is an angle which wraps, and 0 for the others.
	periods []float64

	host    *stepper
	slopes  *slopes
	shooter engine.Kernel
}

// newFitter is told whether the logs are of whole episodes, which start with no action on its way.
func newFitter(job Job, ofEpisodes bool) (*fitter, error) {
	const startsAveraged = 256
	p, err := newPlant(job.Open)
	if err != nil {
		return nil, err
	}
	f := &fitter{on: job.On, progress: job.Progress, random: rand.New(rand.NewPCG(job.Seed, 0)), stream: philox.Stream{Seed: job.Seed}, complete: p.allShown(), stated: p.Stepping}
	if f.progress == nil {
		f.progress = func(string) {}
	}
	experiments, rows := slices.Concat(job.Logs, job.Validation), 0
	for _, e := range experiments {
		rows += e.Rows
	}
	if rows > MaxRows {
		return nil, fault.Input("the logs have %d rows, and the limit is %d", rows, MaxRows)
	}
	var whole []stretch
	if f.record, whole, err = p.recordOf(experiments, ofEpisodes); err != nil {
		return nil, err
	}
	f.logs, f.validation, f.track = whole[:len(job.Logs)], whole[len(job.Logs):], make([]float64, f.rows*p.StateSize)
	for _, column := range f.readings {
		f.readingSpreads, f.periods = append(f.readingSpreads, spreadOf(within(column, f.logs))), append(f.periods, periodOf(column, whole))
	}
	starts, err := p.starts(startsAveraged)
	if err != nil {
		return nil, err
	}
	f.start = member{make([]float64, p.FullSize), make([]float64, p.weights)}
	for _, x := range starts {
		floats.AddScaled(f.start.x, 1.0/startsAveraged, x)
	}
	copy(f.start.x[p.StateSize:p.fixedSize], starts[0][p.StateSize:]) // the params, unrounded
	return f, cmp.Or(f.adopt(p), f.checkLength())
}

// adopt goes on with a plant that has changed.
func (f *fitter) adopt(p *plant) (err error) {
	f.plant, f.shooter, f.slopes = p, nil, nil
	f.host, err = f.stepperOf(p)
	return err
}

func (f *fitter) fresh() philox.Stream {
	f.stream.Iteration++
	return f.stream
}

func (f *fitter) checkLength() error {
	const readingsPerUnknown, unknownsPerPort = 3, 5
	readings, unknowns := 0, len(f.free)+len(f.estimated)*len(f.logs)
	for c, name := range model.ElementNames(f.Measured) {
		count := len(within(f.readings[c], f.logs))
		if readings += count; count == 0 {
			return fault.Input("the logs have no reading of %s", name)
		}
	}
	for _, n := range f.Networks {
		unknowns += unknownsPerPort * (n.Shape.Inputs + n.Shape.Outputs)
	}
	if needed := readingsPerUnknown * unknowns; readings < needed {
		return fault.Input("%w: they have %d readings, and it takes at least %d to estimate %d free numbers, %d starting states and %d networks",
			ErrTooShort, readings, needed, len(f.free), len(f.estimated)*len(f.logs), len(f.Networks))
	}
	return nil
}

// findParams explores some stretches with the networks at 0, on an integration that is fine enough at its start and at its end.
func (f *fitter) findParams(ctx context.Context, from member, stretches []stretch) (e estimate, err error) {
	const mostRefinements, guessSubsteps = 2, 8 // a guess may be far stiffer than the truth
	f.progress("fitting the params")
	stretches = sample(stretches, exploredRows)
	f.follow(from, stretches)
	if _, err := f.refine(from, stretches, guessSubsteps); err != nil {
		return e, err
	}
	for refinement, again := 0, true; again; refinement++ {
		if e, err = f.explore(ctx, from, stretches); err != nil || refinement == mostRefinements {
			return e, err
		}
		if again, err = f.refine(e.member, stretches, math.MaxInt); err != nil {
			return e, err
		}
		from = e.member
	}
	return e, nil
}

// settleAll takes an estimate on a sample of some stretches to all of them, and leaves the track there.
func (f *fitter) settleAll(ctx context.Context, e estimate, stretches []stretch) (estimate, error) {
	if rowsOf(e.stretches()) < rowsOf(stretches) {
		f.progress("fitting the params to every row")
		if err := f.firstTrack(e.member, stretches); err != nil {
			return e, err
		}
		f.retrack(e)
	}
	return f.settle(ctx, e.member, stretches, f.longest(e.member, stretches), closely)
}
