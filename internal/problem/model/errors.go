package model

import "github.com/dpgpd/dpgpd/internal/compiler/graph"

// Errors holds the standard deviation of a white noise on each of a policy's inputs, and on each action that it wants.
type Errors struct{ Inputs, Actions []float64 }

// WithErrors returns a problem whose policy suffers them. They take the last of a step's normal draws.
func (s *Spec) WithErrors(e Errors) (_ *Spec, err error) {
	changed := *s
	changed.Errors, changed.Noise.Normals = &e, s.Noise.Normals+len(e.Inputs)+len(e.Actions)
	changed.Noise.Func, err = graph.Sketch(func(args ...graph.Expr) graph.Expr {
		return s.Noise.Call(args[0], args[1], args[2], graph.Read(args[3]).Take(s.Noise.Normals))
	}, s.FullSize, 1, s.Noise.Uniforms, changed.Noise.Normals)
	return &changed, err
}

// Of draws the errors of one step.
func (e *Errors) Of(normals graph.Expr) (inputs, actions graph.Expr) {
	own := graph.Read(normals).Skip(normals.Size() - len(e.Inputs) - len(e.Actions))
	return own.Take(len(e.Inputs)).Mul(e.Inputs), own.Take(len(e.Actions)).Mul(e.Actions)
}
