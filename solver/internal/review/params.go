package review

import (
	"context"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// A param is reviewed if it has up to mostElements, until there are mostParams elements in all.
const mostElements, mostParams = 16, 128

// openParams lists the params, and returns the problem in which they can be pinned.
func (r *Review) openParams(ctx context.Context) (spec *model.Spec, err error) {
	o := opening{Review: r, spec: r.Spec}
	if names := fewEnough(r.Spec.Params, func(v model.Variable) model.Variable { return v }); len(names) > 0 {
		if o.stated, err = o.sample(ctx, r.Spec); err == nil {
			err = o.open(ctx, names)
		}
		if err != nil {
			return nil, err
		}
	}
	var pins []model.Pin
	all := r.Spec.Params
	if o.spec.Pins != nil {
		pins = fewEnough(o.spec.Pins.Noises, func(p model.Pin) model.Variable { return p.Variable })
		for _, pin := range o.spec.Pins.Noises {
			all = append(slices.Clip(all), pin.Variable)
		}
	}
	for _, v := range all {
		if !slices.ContainsFunc(pins, func(p model.Pin) bool { return p.Name == v.Name }) && !slices.Contains(r.LeftOut, v.Name) {
			r.LeftOut = append(r.LeftOut, v.Name)
		}
	}
	r.Params, err = paramsOf(o.spec, pins, r.Stream)
	return o.spec, err
}

func fewEnough[T any](items []T, variable func(T) model.Variable) (kept []T) {
	elements := 0
	for _, item := range items {
		if size := variable(item).Size; size <= mostElements && elements+size <= mostParams {
			kept, elements = append(kept, item), elements+size
		}
	}
	return kept
}

// opening finds the params that can vary. One that is a size cannot, since the file is then refused.
// Nor can the exponent of a negative number, since the episodes are then not the problem's.
type opening struct {
	*Review
	stated engine.Result // of the problem as it is
	names  []string
	spec   *model.Spec // in which those vary
}

// open adds all the params if it can, and otherwise what it can of each half.
func (o *opening) open(ctx context.Context, params []model.Variable) error {
	names := slices.Clone(o.names)
	for _, p := range params {
		names = append(names, p.Name)
	}
	if spec := o.varying(ctx, names); spec != nil {
		o.names, o.spec = names, spec
	} else if half := len(params) / 2; half > 0 && o.open(ctx, params[:half]) == nil {
		return o.open(ctx, params[half:])
	}
	return ctx.Err()
}

// varying is nil unless the problem stays the same with those params open.
func (o *opening) varying(ctx context.Context, names []string) *model.Spec {
	spec, err := o.Spec.Varying(names)
	if err == nil {
		spec, err = spec.Stepped(o.Spec.Stepping)
	}
	if err != nil {
		return nil
	}
	if len(spec.Signals) > len(o.Spec.Signals) {
		spec = spec.Stated()
	}
	opened, err := o.sample(ctx, spec)
	if err != nil {
		return nil
	}
	for i, mean := range o.stated.Mean {
		// Rounding differs, and a chaotic plant makes much of that.
		if gap := math.Abs(opened.Mean[i] - mean); !(gap <= math.Sqrt(o.stated.Variance[i])+0.01*math.Abs(mean)+1e-9) && !math.IsNaN(mean) {
			return nil
		}
	}
	return spec
}

func (o *opening) sample(ctx context.Context, spec *model.Spec) (result engine.Result, err error) {
	loop, err := rollout.OfLaw(spec, o.Law)
	if err != nil {
		return result, err
	}
	kernel, err := rollout.Load(ctx, o.Backend, loop.Returns())
	if err != nil {
		return result, err
	}
	result, err = rollout.RunOne(ctx, kernel, engine.Task{Stream: o.Stream, Lanes: fewestEpisodes, Params: o.Law.Weights})
	o.Steps += result.Steps
	return result, err
}
