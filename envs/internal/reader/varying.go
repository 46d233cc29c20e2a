package reader

import (
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

func (r *reader) listParams() (params []model.Variable) {
	for _, name := range r.params.Keys {
		params = append(params, model.Variable{Name: name, Size: r.names[name].value.Size()})
	}
	return params
}

// varying gives a problem's Varying. The tables are not read again, and a slip that has stood once stands.
func (f file) varying(stated *model.Spec) func([]string) (*model.Spec, error) {
	f.sources.Numbers, f.sources.Tolerate = stated.Data, func(error) bool { return true }
	return func(params []string) (*model.Spec, error) {
		again := f
		again.varied = params
		spec, err := again.build()
		if err == nil && spec.FullSize > model.MaxStates+model.MaxNoises {
			err = fault.Input("too many params vary")
		}
		return spec, err
	}
}

// varyParams makes a per-episode noise of each, unless a fit has made it one.
func (r *reader) varyParams(names []string) {
	for _, name := range names {
		d := r.names[name]
		first := d.finish
		d.finish = func(value graph.Expr) graph.Expr {
			if first != nil {
				value = first(value)
				if _, constant := graph.Values(value); !constant {
					return value
				}
			}
			return r.draft.Vary(name, value, graph.Of(0))
		}
	}
}
