// Package sweep trains a problem over seeds and settings. Each point is a run in a folder of its
// own, so a sweep resumes, and splits over machines, with no state but its files. It prints nothing.
package sweep

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

const seedKey = "solver.seed"

// Request is a sweep as it was typed.
type Request struct {
	Source problemarg.Source
	// Settings hold at every point. Their Seed is the first.
	Settings solver.Settings
	// Sets are each KEY=V1,V2.
	Sets []string
	// Seeds is their number. 0 stands for one, or for those that Sets list.
	Seeds int
}

// shapingKeys need other kernels at each value. A GPU takes a param's values as data.
var shapingKeys = []string{"solver.method", "solver.critic", "solver.features", "solver.hidden", "solver.memory"}

// Size guesses the work of one of so many shards, for backend.Options: its steps, and how many of its
// points compile differently. It is 0 for a request that NewPlan will refuse.
func (r Request) Size(shards int) (steps float64, variants int) {
	points, kinds, first := float64(max(r.Seeds, 1)), 1.0, []string{}
	for _, assignment := range r.Sets {
		axis, err := parseAxis(assignment)
		if err != nil {
			return 0, 0
		}
		points, first = points*float64(len(axis.Values)), append(first, axis.Key+"="+axis.Values[0])
		if slices.Contains(shapingKeys, axis.Key) {
			kinds *= float64(len(axis.Values))
		}
	}
	from, err := r.Source.With(first, &r.Settings)
	if err != nil {
		return 0, 0
	}
	problem, err := from.Problem()
	if err != nil {
		return 0, 0
	}
	points = math.Ceil(min(points, MaxPoints) / float64(max(shards, 1)))
	return points * run.StepsOf(model.Of(problem), r.Settings), int(min(kinds, points))
}

// Plan is a sweep whose every point has been checked.
type Plan struct {
	record
	source  problemarg.Source
	backend backend.Backend
	init    *policy.Policy
	timed   bool // some point has a time limit
}

// NewPlan checks a request against the backend that will run it. It writes nothing.
func NewPlan(ctx context.Context, request Request, on backend.Backend) (*Plan, error) {
	p := &Plan{source: request.Source, backend: on, init: request.Settings.Init}
	p.record = record{Init: run.Digest(p.init), Settings: request.Settings, Precision: string(on.Info().Precision)}
	p.Axes, p.Settings.Init = []Axis{}, nil
	for _, assignment := range request.Sets {
		axis, err := parseAxis(assignment)
		if err != nil {
			return nil, err
		}
		p.Axes = append(p.Axes, axis)
	}
	if err := checkSize(p.Axes, max(request.Seeds, 1)); err != nil {
		return nil, err
	}
	first := make(cell, len(p.Axes))
	for i, axis := range p.Axes {
		first[i] = axis.Values[0]
	}
	spec, settings, err := p.check(first)
	if err != nil {
		return nil, err
	}
	p.Problem = identify(p.source) // whose tables have now been read
	p.Problem.Name = spec.Name
	if err := p.qualifyKeys(spec); err != nil {
		return nil, err
	}
	if err := p.chooseSeeds(request.Seeds, *settings.Seed); err != nil {
		return nil, err
	}
	for _, c := range p.cells() {
		if spec, settings, err = p.check(c); err != nil {
			return nil, err
		}
		p.Format = max(p.Format, run.FormatOf(spec, p.source, settings))
		if p.timed = p.timed || settings.TimeLimit > 0; ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return p, nil
}

// inputs returns what a cell's runs are made of, but for the seed.
func (p *Plan) inputs(c cell) (problemarg.Source, solver.Settings, error) {
	settings := p.Settings
	settings.Init = p.init
	from, err := p.source.With(p.assignments(c), &settings)
	return from, settings, err
}

// check builds a cell's problem and trainer, and returns the settings in force.
func (p *Plan) check(c cell) (_ *model.Spec, _ solver.Settings, err error) {
	defer func() {
		if err != nil && len(c) > 0 {
			err = fmt.Errorf("at %.200s: %w", strings.Join(p.assignments(c), " "), err)
		}
	}()
	from, settings, err := p.inputs(c)
	if err != nil {
		return nil, settings, err
	}
	problem, err := from.Problem()
	if err != nil {
		return nil, settings, err
	}
	trainer, err := solver.NewTrainer(problem, p.backend, settings)
	if err != nil {
		return nil, settings, err
	}
	return model.Of(problem), trainer.Settings(), nil
}

// qualifyKeys gives each bare name its prefix, and refuses a key that would override another.
func (p *Plan) qualifyKeys(spec *model.Spec) error {
	var flags map[string]any
	text, _ := json.Marshal(p.Settings) // checked settings hold no NaN
	if err := json.Unmarshal(text, &flags); err != nil {
		return err
	}
	for i := range p.Axes {
		key := p.Axes[i].Key
		switch {
		case strings.Contains(key, "."):
		case slices.ContainsFunc(spec.Constraints(), func(c model.Signal) bool { return c.Name == key }):
			key = "bound." + key
		case spec.HasNoise(key):
			key = "noise." + key
		default:
			key = "param." + key
		}
		if p.Axes[i].Key = key; find(p.Axes, key) < i {
			return fault.Input("--set names %.60s twice: list its values once, as KEY=V1,V2", key)
		}
		if name, ok := strings.CutPrefix(key, "solver."); ok && flags[name] != nil {
			return fault.Input("%s is given both by --set and by its own flag: drop one", key)
		}
	}
	return nil
}

// chooseSeeds counts seeds from the first, unless an axis lists them.
func (p *Plan) chooseSeeds(count int, first uint64) error {
	p.Settings.Seed = nil
	if i := find(p.Axes, seedKey); i >= 0 {
		listed := p.Axes[i].Values
		if p.Axes = slices.Delete(p.Axes, i, i+1); len(listed) > 1 {
			return p.listSeeds(listed, count)
		}
	}
	count = max(count, 1)
	if first > math.MaxUint64-uint64(count-1) {
		return fault.Input("%d seeds from %d would pass the largest, %d", count, first, uint64(math.MaxUint64))
	}
	for i := range uint64(count) {
		p.Seeds = append(p.Seeds, first+i)
	}
	return nil
}

func (p *Plan) listSeeds(listed []string, count int) error {
	if count > 0 {
		return fault.Input("--seeds and --set %s both choose the seeds: drop one", seedKey)
	}
	for _, value := range listed {
		var settings solver.Settings
		if err := settings.Set("seed", value); err != nil {
			return fmt.Errorf("--set %s: %w", seedKey, err)
		}
		p.Seeds = append(p.Seeds, *settings.Seed)
	}
	return nil
}
