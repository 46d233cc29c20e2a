package backendtest

import (
	"fmt"
	"math/rand/v2"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// tangle draws expressions. It keeps values near 1 and away from singularities, so that rounding
// errors stay small, and it notes how close each lane comes to a jump.
type tangle struct {
	*rand.Rand
	pool    []graph.Expr // scalars
	margins []graph.Expr
}

func (g *tangle) pick(size int) graph.Expr {
	elements := make([]graph.Expr, size)
	for i := range elements {
		// The newest values are the likeliest, which makes for deep graphs.
		elements[i] = g.pool[max(g.IntN(len(g.pool)), g.IntN(len(g.pool)))]
	}
	return graph.Concat(elements...)
}

func (g *tangle) add(x graph.Expr) {
	for i := range x.Size() {
		g.pool = append(g.pool, x.At(i))
	}
}

func (g *tangle) number() float64 { return 2*g.Float64() - 1 }

// jump returns a gap whose sign something is about to test.
func (g *tangle) jump(gap graph.Expr) graph.Expr {
	g.margins = append(g.margins, gap.Abs())
	return gap
}

// rival returns a value to compare with x, with which it never ties by construction.
func (g *tangle) rival(x, y graph.Expr) graph.Expr {
	y = y.Add(g.number())
	g.jump(x.Sub(y))
	return y
}

// whole returns a value that is about to be rounded down.
func (g *tangle) whole(x graph.Expr) graph.Expr {
	x = x.Add(g.number())
	g.jump(x.Sub(x.Add(0.5).Floor()))
	return x
}

func positive(x graph.Expr) graph.Expr { return x.Abs().Add(1) }

type recipe = func(g *tangle, x, y, z graph.Expr) graph.Expr

var recipes = []recipe{
	func(_ *tangle, x, _, _ graph.Expr) graph.Expr { return x.Neg() },
	func(_ *tangle, x, _, _ graph.Expr) graph.Expr { return x.Abs() },
	func(_ *tangle, x, _, _ graph.Expr) graph.Expr { return positive(x).Sqrt() },
	func(_ *tangle, x, _, _ graph.Expr) graph.Expr { return x.Min(0.5).Exp() },
	func(_ *tangle, x, _, _ graph.Expr) graph.Expr { return positive(x).Log() },
	func(_ *tangle, x, _, _ graph.Expr) graph.Expr { return x.Mul(2).Sin() },
	func(_ *tangle, x, _, _ graph.Expr) graph.Expr { return x.Cos() },
	func(_ *tangle, x, _, _ graph.Expr) graph.Expr { return x.Tanh().Tan() },
	func(g *tangle, x, _, _ graph.Expr) graph.Expr { return g.whole(x).Floor().Mul(0.5) },
	func(_ *tangle, x, y, _ graph.Expr) graph.Expr { return x.Add(y).Mul(0.5) },
	func(_ *tangle, x, y, _ graph.Expr) graph.Expr { return x.Sub(y).Div(3) },
	func(_ *tangle, x, y, z graph.Expr) graph.Expr { return x.Tanh().Mul(y).Add(z).Div(2) },
	func(_ *tangle, x, y, z graph.Expr) graph.Expr { return z.Sub(x.Mul(y.Clip(-1, 1))).Mul(-0.5) },
	func(_ *tangle, x, y, _ graph.Expr) graph.Expr { return x.Div(positive(y)) },
	func(_ *tangle, x, y, _ graph.Expr) graph.Expr { return positive(x).Pow(y.Clip(-2, 0.7)) },
	func(g *tangle, x, _, _ graph.Expr) graph.Expr { return x.Clip(-1, 1).Pow(g.IntN(4)) },
	func(g *tangle, x, _, _ graph.Expr) graph.Expr { return positive(x).Pow(float64(g.IntN(8)-6) / 2) },
	func(_ *tangle, x, y, _ graph.Expr) graph.Expr { return x.Atan2(positive(y)) },
	func(g *tangle, x, y, _ graph.Expr) graph.Expr {
		return g.jump(x.Add(g.number())).Atan2(positive(y).Neg()).Div(3)
	},
	func(_ *tangle, x, y, _ graph.Expr) graph.Expr { return x.Min(y) },
	func(_ *tangle, x, y, _ graph.Expr) graph.Expr { return x.Max(y) },
	func(g *tangle, x, y, z graph.Expr) graph.Expr { return x.Less(g.rival(x, y)).Select(y, z) },
	func(g *tangle, x, y, z graph.Expr) graph.Expr { return x.LessEq(g.rival(x, y)).Mul(z) },
	func(g *tangle, x, y, z graph.Expr) graph.Expr {
		return x.Greater(g.rival(x, y)).Or(z.GreaterEq(g.rival(z, y))).And(g.whole(y).Floor())
	},
	func(g *tangle, x, y, _ graph.Expr) graph.Expr { return g.whole(x).Floor().Equal(g.whole(y).Floor()) },
	func(g *tangle, x, _, _ graph.Expr) graph.Expr { return g.jump(x.Add(g.number())).Sign() },
	func(g *tangle, x, _, _ graph.Expr) graph.Expr { return g.whole(x).Mod(-1) },
	func(_ *tangle, x, y, z graph.Expr) graph.Expr { return graph.Concat(x, y, z).Abs().Mean() },
	func(_ *tangle, x, y, _ graph.Expr) graph.Expr { return graph.Concat(x, y, graph.Of(1)).Norm().Div(3) },
	func(_ *tangle, x, y, _ graph.Expr) graph.Expr { return graph.Concat(x.Least(), y.Greatest()) },
	func(g *tangle, x, y, z graph.Expr) graph.Expr {
		return graph.Stack(x, y, z).Transpose().Dot([]float64{g.number() / 2, 0, g.number() / 2})
	},
	func(_ *tangle, x, y, z graph.Expr) graph.Expr { return graph.Stack(x, y).Dot(z.Sin()).Div(z.Size()) },
}

func (g *tangle) shuffled(all []recipe) (order []recipe) {
	for _, i := range g.Perm(len(all)) {
		order = append(order, all[i])
	}
	return order
}

// grow applies some recipes, and returns size values followed by the least margin so far.
func (g *tangle) grow(inputs, margin graph.Expr, order []recipe, size int) graph.Expr {
	g.pool, g.margins = []graph.Expr{graph.Of(g.number())}, []graph.Expr{margin}
	g.add(inputs)
	first := len(g.pool)
	for _, apply := range order {
		n := 1 + g.IntN(3)
		g.add(apply(g, g.pick(n), g.pick(n), g.pick(n)))
	}
	// Every value reaches an output, so that none is dropped as dead code.
	outputs := make([]graph.Expr, size)
	for i := range outputs {
		var terms []graph.Expr
		for at := first + i; at < len(g.pool); at += size {
			terms = append(terms, g.pool[at])
		}
		outputs[i] = graph.Concat(append(terms, g.pick(1))...).Mean()
	}
	return graph.Concat(graph.Concat(outputs...), graph.Concat(g.margins...).Least())
}

// randomScan uses each recipe once. Its row ends with the lane's least distance from a jump.
func randomScan(seed uint64) engine.Scan {
	g := &tangle{Rand: rand.New(rand.NewPCG(seed, 0))}
	order, state, steps := g.shuffled(recipes), 1+g.IntN(6), 1+g.IntN(6)
	const ends = 5 // the recipes that Start takes, and Finish too
	return engine.Scan{
		Params:     3,
		StartDraws: engine.Draws{Uniforms: 1 + g.IntN(5), Normals: g.IntN(6)},
		StepDraws:  engine.Draws{Uniforms: g.IntN(6), Normals: g.IntN(6)},
		Start: func(in engine.Inputs) (graph.Expr, graph.Expr) {
			inputs := graph.Concat(in.Params, in.Index.Div(4099), in.Normals, in.Uniforms)
			return g.grow(inputs, graph.Of(1), order[:ends], state), graph.Of(steps)
		},
		Step: func(in engine.Inputs) graph.Expr {
			inputs := graph.Concat(in.Params, in.Index.Div(7), in.Uniforms, in.Normals, in.Carry.Slice(0, state))
			return g.grow(inputs, in.Carry.At(-1), order[2*ends:], state)
		},
		Finish: func(in engine.Inputs) engine.Row {
			row := g.grow(graph.Concat(in.Params, in.Carry.Slice(0, state)), in.Carry.At(-1), order[ends:2*ends], 3)
			return engine.Row{Stats: in.Carry.Slice(0, state), Columns: []graph.Expr{row}, Products: [][2]int{{0, 0}}}
		},
	}
}

func (s suite) randomGraphs() {
	var parts []*lane.Program
	for seed := range s.scaled(32, 4) {
		p := s.compile(randomScan(uint64(seed)))
		parts = append(parts, p.Parts()...)
		s.sub(fmt.Sprint("seed", seed), func(s suite) {
			for _, lanes := range []int{255, batches[seed%len(batches)]} {
				s.agreeAwayFromJumps(p, engine.Task{Stream: stream, Lanes: lanes, Params: []float64{0.3, -1.1, 0.85}})
			}
		})
	}
	s.checkEveryOpIsIn(parts...)
}

func (s suite) checkEveryOpIsIn(parts ...*lane.Program) {
	used := map[lane.Op]bool{}
	for _, part := range parts {
		for _, in := range part.Code {
			used[in.Op] = true
		}
	}
	for op := range lane.NumOps {
		if !used[op] {
			s.Errorf("the graphs leave out %v", op)
		}
	}
}

// agreeAwayFromJumps lets a lane part from the oracle only where that passed within rounding of a jump.
func (s suite) agreeAwayFromJumps(p *engine.Program, task engine.Task) {
	s.Helper()
	got, _ := s.rows(p, task)
	want, _ := s.oracleRows(p, task)
	parted := 0
	for i, row := range want {
		if row[len(row)-1] > s.tolerance() {
			s.checkRow(i, got[i], row)
		} else if s.firstGap(got[i], row) >= 0 {
			parted++
		}
	}
	if allowed := s.mayPart(task.Lanes); parted > allowed {
		s.Errorf("%d of %d lanes part from the oracle at a jump; %d may", parted, task.Lanes, allowed)
	}
}
