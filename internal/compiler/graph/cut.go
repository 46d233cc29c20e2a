package graph

import "slices"

// HasNetworks reports whether the function calls a network.
func (f *Func) HasNetworks() bool {
	return slices.ContainsFunc(f.Nodes, func(n Node) bool { return n.Kind == KindNetwork })
}

// CutAtNetworks splits a function in two. The first gives the outputs of its networks, and is nil if it has none.
// The second has the function's value, and reads those outputs from one more argument.
func (f *Func) CutAtNetworks() (networks, rest *Func, err error) {
	size := 0
	for _, n := range f.Nodes {
		if n.Kind == KindNetwork {
			size += n.Size
		}
	}
	if size == 0 {
		return nil, nil, nil
	}
	build := func(args []Expr, network func(built Expr) Expr) Expr {
		values := append(args[:f.Args:f.Args], make([]Expr, len(f.Nodes)-f.Args)...)
		for i := f.Args; i < len(f.Nodes); i++ {
			if values[i] = f.Nodes[i].build(func(at int) Expr { return values[at] }); f.Nodes[i].Kind == KindNetwork {
				values[i] = network(values[i])
			}
		}
		return values[f.Result]
	}
	networks, err = Sketch(func(args ...Expr) Expr {
		var all []Expr
		build(args, func(built Expr) Expr {
			all = append(all, built)
			return built
		})
		return Concat(all...)
	}, f.ArgSizes()...)
	if err != nil {
		return nil, nil, err
	}
	rest, err = Sketch(func(args ...Expr) Expr {
		outputs := Read(args[f.Args])
		return build(args, func(built Expr) Expr { return outputs.Take(built.Size()) })
	}, append(f.ArgSizes(), size)...)
	return networks, rest, err
}
