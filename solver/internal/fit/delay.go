package fit

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/plantlog"
)

// asArrived moves each action of an experiment down to the row at which the plant got it. The first rows,
// which it counts, have what the plant gets in an episode before any arrives.
func (p *plant) asArrived(e plantlog.Experiment) (_ plantlog.Experiment, waited int, err error) {
	sent := e.Actions
	e.Actions = slices.Clone(sent)
	for i, delay := range p.Delays {
		steps := delay.Most
		if delay.Least < delay.Most {
			if steps, err = p.loggedDelay(e, i); err != nil {
				return e, 0, err
			}
		}
		e.Actions[i], waited = slices.Concat(slices.Repeat([]float64{delay.Rest}, steps), sent[i])[:e.Rows], max(waited, steps)
	}
	return e, waited, nil
}

// loggedDelay is an action's delay in an experiment, from the columns of the noises that decide it.
func (p *plant) loggedDelay(e plantlog.Experiment, action int) (int, error) {
	all, err := lower.Func(p.Late)
	if err != nil {
		return 0, err
	}
	b, name := lane.NewBuilder(all.Ports...), model.ElementNames(p.Actions)[action]
	own, x := b.Finish(b.Inline(all, b.Input)[all.Outputs[action]]), make([]float64, p.FullSize)
	for _, in := range own.Code {
		if in.Op != lane.Input {
			continue
		}
		noise := int(in.Index) - p.fixedSize
		column := e.Noises[noise]
		if column == nil || slices.Min(column) != slices.Max(column) {
			return 0, fault.Input("%s: the delay of %s is drawn, and a fit must know it: give the log a column %s with one value in each experiment, or add --set %[3]s=VALUE",
				e.Name, name, Columns(p.Open).Noises[noise])
		}
		x[in.Index] = column[0]
	}
	steps := []float64{0}
	lane.NewEvaluator(own).Eval(steps, x, make([]float64, p.ActionSize), make([]float64, p.NoiseSize), []float64{0})
	if !(steps[0] >= 0 && steps[0] < model.MaxStates && math.Abs(steps[0]-math.Round(steps[0])) <= 1e-9) {
		return 0, fault.Input("%s: the delay of %s comes to %v there, which is no whole number of steps from 0 to %d", e.Name, name, steps[0], model.MaxStates-1)
	}
	return int(math.Round(steps[0])), nil
}

// recordOf gives a stretch for each experiment. Unless they start as episodes do, no log says what was on its way
// at their first row, so each stretch starts once the first logged actions have arrived.
func (p *plant) recordOf(experiments []plantlog.Experiment, asEpisodes bool) (r *record, whole []stretch, err error) {
	arrived, waits := make([]plantlog.Experiment, len(experiments)), make([]int, len(experiments))
	for i, e := range experiments {
		if arrived[i], waits[i], err = p.asArrived(e); err != nil {
			return nil, nil, err
		}
	}
	r, whole = newRecord(arrived)
	for i := 0; i < len(whole) && !asEpisodes; i++ {
		if waits[i] > 0 && waits[i] >= whole[i].rows {
			return nil, nil, fault.Input("%w: %s has %d rows, and its first action takes %d steps to arrive", ErrTooShort, experiments[i].Name, whole[i].rows, waits[i])
		}
		whole[i] = whole[i].part(waits[i], whole[i].rows)
	}
	return r, whole, nil
}

// fromRowZero gives runs a NaN for each row before their stretches start.
func fromRowZero(runs []Run, stretches []stretch) []Run {
	for i, run := range runs {
		for c := range run {
			run[c] = slices.Insert(run[c], 0, slices.Repeat([]float64{math.NaN()}, stretches[i].t)...)
		}
	}
	return runs
}
