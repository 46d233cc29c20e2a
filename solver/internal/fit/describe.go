package fit

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/fitted"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// largest leaves room in float32.
const largest = 1e36

// conclude sets the params, and the model.
func (f *fitter) conclude(ctx context.Context, o *Outcome, e estimate, members []member) (err error) {
	states := newBox(f.StateSize)
	for _, m := range slices.Backward(members) { // each has hidden states of its own
		if f.weights == 0 {
			f.retrack(e)
		} else if err = f.firstTrack(m, f.logs); err == nil {
			e, err = f.settle(ctx, m, f.logs, f.longest(m, f.logs), startsOnly)
		}
		if err != nil {
			return err
		}
		visited := f.visited(f.logs)
		states.add(visited.low)
		states.add(visited.high)
	}
	o.Model = &fitted.Model{Rows: rowsOf(f.logs), Networks: f.networksOf(members), Error: map[string]float32{}}
	for c, name := range model.ElementNames(f.Measured) {
		if !math.IsNaN(o.UnseenError[c]) {
			o.Model.Error[name] = float32(min(o.UnseenError[c], math.MaxFloat32))
		}
	}
	changes, err := f.describeParams(ctx, o, e, members)
	if err != nil {
		return err
	}
	if err := f.describeRegion(o, e, states, changes); err != nil {
		return err
	}
	return f.describeResiduals(o.Model, e)
}

func (f *fitter) networksOf(members []member) []fitted.Network {
	networks, first := slices.Clone(f.networks), 0
	for k, n := range f.Networks {
		networks[k].Members = nil
		for _, m := range members {
			networks[k].Members = append(networks[k].Members, fitted.Narrow(m.weights[first:][:n.Shape.Weights()]))
		}
		first += n.Shape.Weights()
	}
	return networks
}

// describeParams gives the changes that were drawn. Each plant has one of them, and its member's own way from the mean.
func (f *fitter) describeParams(ctx context.Context, o *Outcome, e estimate, members []member) (changes [][]float64, err error) {
	o.Values, o.StdErrs = slices.Clone(e.x[f.StateSize:f.fixedSize]), make([]float64, f.fixedSize-f.StateSize)
	if len(f.free) == 0 {
		return nil, nil
	}
	d, err := f.doubtOf(ctx, e)
	if err != nil {
		return nil, err
	}
	if changes, err = f.drawPlants(ctx, e, d); err != nil {
		return nil, err
	}
	plants, values := &fitted.Table{Rows: make([][]float32, len(changes))}, make([]float64, len(f.free))
	for i, place := range f.free {
		own := make([]float64, len(members))
		for k, m := range members {
			own[k] = m.x[place]
		}
		mean, spread := stat.PopMeanStdDev(own, nil)
		if !(math.Abs(mean) < largest) {
			return nil, fault.Input("%s ran away from %v to %.3g: give it limits, or start nearer the truth", f.names()[place], f.start.x[place], mean)
		}
		stdErr := math.Hypot(d.stdErr(i), spread)
		values[i] = min(max(rounded(mean), f.low[i]), f.high[i])
		o.Values[place-f.StateSize], o.StdErrs[place-f.StateSize] = values[i], stdErr
		if plants.Of = append(plants.Of, f.names()[place]); d.undetermined(i) {
			o.Model.Undetermined = append(o.Model.Undetermined, f.names()[place])
		}
		for k, change := range changes {
			plants.Rows[k] = append(plants.Rows[k], float32(min(max(own[k%len(own)]+change[i], f.low[i], -largest), f.high[i], largest)-values[i]))
		}
	}
	for _, group := range d.confounded(values) {
		var names []string
		for _, i := range group {
			names = append(names, plants.Of[i])
		}
		o.Confounded = append(o.Confounded, names)
	}
	o.Model.Plants = plants
	return changes, nil
}

// rounded keeps the digits that could matter.
func rounded(value float64) float64 {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 9, 64), 64) // it was just printed
	return short
}

// describeRegion widens the states' box by those of other plants, whose hidden states differ, and by the problem's own starts.
func (f *fitter) describeRegion(o *Outcome, e estimate, states box, changes [][]float64) error {
	const plantsRun, startsDrawn = 16, 256
	for _, change := range some(changes, plantsRun) {
		for _, s := range some(e.shots, 4) {
			if s.x = slices.Clone(s.x); f.complete || s.rows < min(longestOf(f.logs), longShot)/2 {
				continue // a run that is not steady says little
			}
			for i, place := range f.free {
				s.x[place] += change[i]
			}
			f.host.run(e.weights, s, func(_ int, x []float64) { states.add(x) })
		}
	}
	starts, err := f.starts(startsDrawn)
	if err != nil {
		return err
	}
	for _, state := range f.felt {
		low, high := states.widened(state)
		outside := slices.DeleteFunc(slices.Clone(starts), func(x []float64) bool { return x[state] >= float64(low) && x[state] <= float64(high) })
		if len(outside) > startsDrawn/20 {
			o.Notes = append(o.Notes, fmt.Sprintf("episodes start with %s where the logs never had it (they cover %.4g to %.4g), so the model is a guess there", f.names()[state], states.low[state], states.high[state]))
		}
	}
	for _, x := range starts {
		states.add(x)
	}
	if o.Model.Covered = f.regionOf(states, model.ElementNames(f.Actions), f.logs); o.Model.Covered != nil {
		o.Model.Covered.Outside = outsideShare
	}
	return nil
}

// describeResiduals adds them twice. A log cannot say whether the plant strayed or its sensors did, and a controller may suffer from either.
func (f *fitter) describeResiduals(m *fitted.Model, e estimate) error {
	if len(f.felt) == 0 {
		return nil
	}
	e.shots = some(e.shots, max(1, len(e.shots)*exploredRows/rowsOf(f.logs)))
	residuals := f.residuals(e.weights, e.shots)
	lasting, white, err := f.unexplained(e, residuals)
	if err != nil {
		return err
	}
	stretches := sample(f.logs, filteredRows)
	pushes, err := f.disturbances(e.member, stretches, residuals)
	if err != nil {
		return err
	}
	m.Disturbance = f.noiseOf(e.member, pushes, lasting, lasting, true, stretches) // any push on a state lasts
	m.SensorError = f.noiseOf(e.member, f.sensorErrors(e, residuals), lasting, white, false, e.stretches())
	return nil
}
