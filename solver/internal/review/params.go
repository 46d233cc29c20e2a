package review

import (
	"context"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// A param is reviewed if it has up to mostElements, until there are mostParams elements in all.
const mostElements, mostParams = 16, 128

// openParams lists the params, and returns the problem in which they can be pinned.
func (r *Review) openParams(ctx context.Context) (spec *model.Spec, err error) {
	o := opening{stated: r.Spec, spec: r.Spec}
	o.open(ctx, fewEnough(r.Spec.Params, func(v model.Variable) model.Variable { return v }))
	var pins []model.Pin
	if o.spec.Pins != nil {
		pins = fewEnough(o.spec.Pins.Noises, func(p model.Pin) model.Variable { return p.Variable })
	}
	for _, v := range slices.Concat(r.Spec.Params, model.StatedVariables(r.Spec.EpisodeNoises)) {
		if !slices.ContainsFunc(pins, func(p model.Pin) bool { return p.Name == v.Name }) {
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

// opening finds the params that can vary. One that is a size or a bound cannot, and the file is then refused.
type opening struct {
	stated *model.Spec
	names  []string
	spec   *model.Spec // in which those vary
}

// open adds all the params if it can, and otherwise what it can of each half.
func (o *opening) open(ctx context.Context, params []model.Variable) {
	if len(params) == 0 || ctx.Err() != nil {
		return
	}
	names := slices.Clone(o.names)
	for _, p := range params {
		names = append(names, p.Name)
	}
	spec, err := o.stated.Varying(names)
	if err == nil {
		spec, err = spec.Stepped(o.stated.Stepping)
	}
	switch half := len(params) / 2; {
	case err == nil && len(spec.Signals) > len(o.stated.Signals):
		o.names, o.spec = names, spec.Stated()
	case err == nil:
		o.names, o.spec = names, spec
	case half > 0:
		o.open(ctx, params[:half])
		o.open(ctx, params[half:])
	}
}
