// Package update builds what a descent does between two gradients, and runs it on the host.
package update

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

// Builder lays out an update's memory, and lists its ops. Its first error is the one that Finish returns.
type Builder struct {
	// Update is for the caller to name the views that a backend reads and writes.
	engine.Update
	ops    []engine.Op
	bodies map[string]*lane.Program // by their keys
	used   []string                 // the keys, by an op's Body until Finish
	err    error
}

// Cells claims a run of them.
func (b *Builder) Cells(count int) engine.View { return b.Matrix(1, count) }

// Matrix claims a row-major one.
func (b *Builder) Matrix(rows, columns int) engine.View {
	b.Size += rows * columns
	return engine.View{At: b.Size - rows*columns}.Part(0, rows, columns)
}

// KeepAll makes the cells claimed so far the ones that outlast a call.
func (b *Builder) KeepAll() { b.Kept = b.Size }

// Columnwise is what the body of a map reads and writes. Each value is one number.
type Columnwise struct {
	graph   *graph.Graph
	ports   [2][]graph.Expr
	read    [2][]engine.View
	written []engine.View
	results []graph.Expr
}

func (c *Columnwise) input(port int, v engine.View) graph.Expr {
	if i := slices.Index(c.read[port], v); i >= 0 {
		return c.ports[port][i]
	}
	x := c.graph.Input(1)
	c.read[port], c.ports[port] = append(c.read[port], v), append(c.ports[port], x)
	return x
}

// Each is a row's element in the column at hand, as it was before the map.
func (c *Columnwise) Each(row engine.View) graph.Expr { return c.input(1, row) }

// Scalar is one cell.
func (c *Columnwise) Scalar(cell engine.View) graph.Expr { return c.input(0, cell) }

// Set writes a row's element, and returns the value.
func (c *Columnwise) Set(row engine.View, value graph.Expr) graph.Expr {
	c.written, c.results = append(c.written, row), append(c.results, value)
	return value
}

// Map adds an op on rows of one length. Its body is plain arithmetic, with no network, loop or table.
func (b *Builder) Map(body func(c *Columnwise)) {
	c := &Columnwise{graph: graph.NewSketch(0, nil)}
	body(c)
	program, err := c.lower()
	if err != nil {
		b.err = cmp.Or(b.err, err)
		return
	}
	op := engine.Op{Kind: engine.Map, Views: slices.Concat(c.written, c.read[1], c.read[0]), Body: len(b.used), Written: len(c.written), Scalars: len(c.read[0])}
	for i, v := range op.Views {
		scalar := i >= len(op.Views)-op.Scalars
		b.check(v.Rows == 1 && (scalar && v.Columns == 1 || !scalar && v.Columns == op.Views[0].Columns), op)
	}
	b.check(!slices.ContainsFunc(program.Code, func(in lane.Instr) bool { return in.HasElements() || in.Table != nil }), op)
	if b.bodies == nil {
		b.bodies = map[string]*lane.Program{}
	}
	key := string(program.AppendKey(nil))
	b.bodies[key], b.used, b.ops = program, append(b.used, key), append(b.ops, op)
}

// lower gathers the body's inputs in two ports.
func (c *Columnwise) lower() (*lane.Program, error) {
	if len(c.results) == 0 {
		return nil, errors.New("a map writes nothing")
	}
	f, err := graph.NewFunc(graph.Concat(c.results...), slices.Concat(c.ports[:]...)...)
	if err != nil {
		return nil, err
	}
	gathered, err := graph.Sketch(func(ports ...graph.Expr) graph.Expr {
		var args []graph.Expr
		for _, port := range ports {
			for i := range port.Size() {
				args = append(args, port.At(i))
			}
		}
		return f.Call(args...)
	}, len(c.ports[0]), len(c.ports[1]))
	if err != nil {
		return nil, err
	}
	return lower.Func(gathered)
}

// Copy adds a map that copies one row to another.
func (b *Builder) Copy(to, from engine.View) {
	b.Map(func(c *Columnwise) { c.Set(to, c.Each(from)) })
}

// Multiply adds an op that sets a matrix to a product.
func (b *Builder) Multiply(to, left, right engine.View) { b.AddProduct(to, 0, left, right) }

// AddProduct adds an op that scales a matrix by keep, and adds a product to it.
func (b *Builder) AddProduct(to engine.View, keep float64, left, right engine.View) {
	op := engine.Op{Kind: engine.Multiply, Views: []engine.View{to, left, right}, Keep: keep}
	b.check(to.Across == 1 && to.Rows == left.Rows && left.Columns == right.Rows && right.Columns == to.Columns && to.At != left.At && to.At != right.At, op)
	b.ops = append(b.ops, op)
}

// Orthonormalize adds an engine.Orthonormalize.
func (b *Builder) Orthonormalize(rows engine.View) {
	op := engine.Op{Kind: engine.Orthonormalize, Views: []engine.View{rows}}
	b.check(rows.Len() > 0 && rows.Rows <= engine.MostOrthonormal && rows == rows.Part(0, rows.Rows, rows.Columns), op)
	b.ops = append(b.ops, op)
}

// If makes the ops that then adds run only where a cell is not 0.
func (b *Builder) If(cell engine.View, then func()) {
	at := len(b.ops)
	b.ops = append(b.ops, engine.Op{Kind: engine.Skip, Views: []engine.View{cell}})
	then()
	b.ops[at].Count = len(b.ops) - at - 1
}

// RollOut ends the ops that come before each rollout.
func (b *Builder) RollOut() { b.Before, b.ops = b.ops, nil }

func (b *Builder) check(fit bool, op engine.Op) {
	if !fit {
		b.err = cmp.Or(b.err, fmt.Errorf("malformed update: the views of %+v do not fit", op))
	}
}

// Finish numbers the bodies by their keys, so that updates with the same ones share a kernel whatever their sizes.
func (b *Builder) Finish() (*engine.Update, error) {
	u, hash := b.Update, sha256.New()
	keys := slices.Compact(slices.Sorted(slices.Values(b.used)))
	for _, key := range keys {
		u.Bodies = append(u.Bodies, b.bodies[key])
		hash.Write([]byte(key))
	}
	u.After, u.Key = b.ops, hex.EncodeToString(hash.Sum(nil))
	for _, ops := range [][]engine.Op{u.Before, u.After} {
		for i, op := range ops {
			if op.Kind == engine.Map {
				ops[i].Body = slices.Index(keys, b.used[op.Body])
			}
		}
	}
	return &u, b.err
}
