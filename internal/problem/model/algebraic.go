package model

import (
	"maps"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/integrate"
)

// algebraicRoles is what an algebraic variable's equation may read.
var algebraicRoles = append([]Role{RoleAlgebraic}, stepRoles...)

// settleAlgebraics makes each algebraic variable stand for the root of its equation, wherever it is read.
// Those whose equations read each other are solved together, and after all the others that they read.
func (d *Draft) settleAlgebraics(*Spec) error {
	unknowns := d.withRole(RoleAlgebraic)
	for _, e := range unknowns {
		graph.Alias(e.Value, graph.Expr{}) // an earlier Build may have solved it
	}
	zeros, guesses, reads := map[*Entry]graph.Expr{}, map[*Entry]graph.Expr{}, map[*Entry]map[*Entry]bool{}
	for _, e := range unknowns {
		var err error
		if given(e.Zero) && e.Zero.Err() == nil && e.Zero.Size() != e.Size {
			return e.place("zero").errorf("the sizes differ: it is %s, and a variable of size %d needs as many equations", graph.Describe(e.Zero), e.Size)
		}
		if zeros[e], err = d.check(e.place("zero"), e.Zero, e.Size, algebraicRoles...); err != nil {
			return err
		}
		if guesses[e], err = d.check(e.place("guess"), orElse(e.Guess, 0), e.Size, algebraicRoles...); err != nil {
			return err
		}
		reads[e] = map[*Entry]bool{}
		for _, input := range graph.Inputs(graph.Concat(zeros[e], guesses[e])) {
			if read := d.leaves[input]; read.Role == RoleAlgebraic {
				reads[e][read] = true
			}
		}
	}
	for _, through := range unknowns {
		for _, e := range unknowns {
			if reads[e][through] {
				maps.Copy(reads[e], reads[through])
			}
		}
	}
	// A variable reads all that any of its predecessors does, and itself too.
	slices.SortStableFunc(unknowns, func(a, b *Entry) int { return len(reads[a]) - len(reads[b]) })
	for len(unknowns) > 0 {
		first := unknowns[0]
		if !reads[first][first] {
			return first.place("zero").errorf("it does not depend on %s, so it cannot decide its value; a value that has a formula is a let", first.Name)
		}
		together := func(e *Entry) bool { return reads[first][e] && reads[e][first] }
		block := slices.DeleteFunc(slices.Clone(unknowns), func(e *Entry) bool { return !together(e) })
		if err := d.solve(block, zeros, guesses); err != nil {
			return err
		}
		unknowns = slices.DeleteFunc(unknowns, together)
	}
	return nil
}

func (d *Draft) solve(block []*Entry, zeros, guesses map[*Entry]graph.Expr) error {
	at := block[0].place("zero")
	if sizeOf(block) > integrate.MaxUnknowns {
		return at.errorf("%d unknowns are solved for together, and the limit is %d", sizeOf(block), integrate.MaxUnknowns)
	}
	zero, guess := graph.Vector(), graph.Vector()
	for _, e := range block {
		if d.reads(guesses[e], RoleAlgebraic) {
			return e.place("guess").errorf("it reads a variable that is solved for with it")
		}
		zero, guess = graph.Concat(zero, zeros[e]), graph.Concat(guess, guesses[e])
	}
	var others []*Entry
	known := graph.Vector()
	for _, input := range graph.Inputs(zero) {
		if read := d.leaves[input]; read.Role != RoleAlgebraic {
			others, known = append(others, read), graph.Concat(known, input)
		}
	}
	f, err := graph.Sketch(func(args ...graph.Expr) graph.Expr {
		b := graph.Binding{}
		spread(b, block, args[0])
		spread(b, others, args[1])
		return b.Rebuild(zero)
	}, sizeOf(block), sizeOf(others))
	if err != nil {
		return at.errorf("%w", err)
	}
	root := integrate.Root(f, guess, known)
	if root.Err() != nil {
		return at.errorf("%w", root.Err())
	}
	if values, _ := graph.Values(root); slices.ContainsFunc(values, notFinite) {
		return at.errorf("Newton's method finds no solution from the guess")
	}
	parts := graph.Read(root)
	for _, e := range block {
		graph.Alias(e.Value, parts.Take(e.Size))
	}
	return nil
}
