package reader

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/envs/internal/formula"
	"github.com/dpgpd/dpgpd/envs/internal/syntax"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// stage is when a value becomes known.
type stage int

const (
	constant stage = iota // from the params alone
	varying               // once the variables are declared
	observed              // once obs exists, for the controller
)

// expression is the parsed value of a key. It has no tree if the key is missing.
type expression struct {
	site
	tree *syntax.Node
	text string
}

// definition is what a name stands for.
type definition struct {
	expression
	name, kind string
	value      formula.Value
	source     source // of an entry of [data]
	read       bool   // by some expression
	// finish, if set, checks the tree's value and gives the name's.
	finish func(graph.Expr) graph.Expr

	// fromHorizon holds if its value is made from the horizon.
	fromHorizon bool
	// free and network are a free param and a network that its value is made from, or nil.
	free, network *definition
	// reads is the variable of the latest stage that it reads, or is, and nil for a constant.
	reads                      *definition
	stage                      stage
	visiting, ready, explained bool
}

func (r *reader) parse(t table, key string) expression {
	return r.parseAt(t.at(key), t.Items[key].Value)
}

func (r *reader) parseAt(at site, value any) expression {
	if value == nil || r.err != nil {
		return expression{site: at}
	}
	tree, err := r.parser.Value(value)
	r.check(at, err)
	return expression{at, tree, spell(value)}
}

// define claims a user's name.
func (r *reader) define(d *definition) *definition {
	r.check(d.site, model.CheckName(d.name))
	if first, taken := r.names[d.name]; taken {
		r.fail(d.site, "the name %q is used twice: the %s on line %d has it too", d.name, first.kind, first.line)
	}
	r.names[d.name], r.defined = d, append(r.defined, d)
	return d
}

func (r *reader) defineAll(t table, kind string) {
	for _, name := range t.Keys {
		e := r.parseAt(site{model.Place{Table: kind, Name: name}, t.Items[name].Line}, t.Items[name].Value)
		r.define(&definition{expression: e, name: name, kind: kind})
	}
}

// provide adds a built-in value, unless a user's name hides it.
func (r *reader) provide(d *definition) *definition {
	if _, hidden := r.names[d.name]; !hidden {
		r.names[d.name] = d
	}
	r.defined = append(r.defined, d)
	return d
}

func variable(name, kind string, known stage) *definition {
	d := &definition{name: name, kind: kind, stage: known}
	d.reads = d
	return d
}

func (r *reader) provideBuiltIns() {
	r.provide(&definition{name: "pi", value: formula.Value{Expr: graph.Vector(math.Pi)}})
	r.provide(&definition{name: "inf", value: formula.Value{Expr: graph.Vector(math.Inf(1))}})
	r.provide(variable("t", "step number", varying)).value.Expr = r.draft.Time()
	if r.policy.has("observe") {
		r.obs = r.provide(variable("obs", "observation", observed))
	}
}

// resolve returns what a name in an expression stands for, or nil.
func (r *reader) resolve(at site, name *syntax.Node) *definition {
	d, ok := r.names[name.Word]
	if ok {
		d.read = true
	}
	if ok || r.err != nil {
		return d
	}
	advice := fault.Hint(name.Word, slices.Sorted(maps.Keys(r.names)))
	switch {
	case name.Word == "dt":
		advice = "; state it at the top of the file, or in [params]"
	case name.Word == "discount":
		advice = `; to read it, make it a param, as in discount = "gamma"`
	case name.Word == "obs":
		advice = "; it exists only with observe in [policy], and without that, the policy reads the states"
	case name.Word == "e":
		advice = "; for Euler's number, write exp(1)"
	case strings.EqualFold(name.Word, "true") || strings.EqualFold(name.Word, "false"):
		advice = "; write 1 for true and 0 for false"
	case name.Word == "end":
		advice = "; the last element is x[-1]"
	case advice == "" && syntax.Instead(name.Word) != "":
		advice = "; write " + syntax.Instead(name.Word)
	case formula.IsFunction(name.Word):
		advice = "; the function is called as " + name.Word + "(...)"
	}
	r.check(at, name.Errorf("unknown name %.60q%s", name.Word, advice))
	return nil
}

// sort lists a definition after all that it reads. It keeps its own stack, since a chain of lets may be very long.
func (r *reader) sort(root *definition) {
	var path []*definition
	var unread [][]*syntax.Node // the names that each of those has yet to look up
	for next := root; r.err == nil; {
		if next.visiting {
			r.failCycle(path[slices.Index(path, next):])
			return
		}
		if !next.ready {
			next.visiting, path, unread = true, append(path, next), append(unread, slices.Collect(next.tree.Names()))
		}
		last := len(path) - 1
		for ; last >= 0 && len(unread[last]) == 0; last-- {
			r.place(path[last])
		}
		if last < 0 {
			return
		}
		path, unread = path[:last+1], unread[:last+1]
		next, unread[last] = r.resolve(path[last].site, unread[last][0]), unread[last][1:]
	}
}

// place finds the stage of a definition whose names are all listed, and lists it.
func (r *reader) place(d *definition) {
	for name := range d.tree.Names() {
		read := r.names[name.Word]
		if read.stage > d.stage {
			d.stage, d.reads = read.stage, read.reads
		}
		d.fromHorizon = d.fromHorizon || read.readsHorizon()
		if d.free == d && read.free != nil {
			r.fail(d.site, "a free param starts from a constant, and cannot read the free param %q", read.free.name)
		}
		d.free, d.network = cmp.Or(d.free, read.free), cmp.Or(d.network, read.network)
	}
	d.visiting, d.ready, r.sorted = false, true, append(r.sorted, d)
	if d.tree != nil && d.kind != "let" && d.kind != "network" {
		r.allow(d.expression, constant)
	}
	if d.kind == "" {
		r.refuseUnknowns(d.expression, constant)
	}
}

func (r *reader) failCycle(cycle []*definition) {
	const shown = 8
	var names []string
	for _, d := range cycle[:min(len(cycle), shown)] {
		names = append(names, d.name)
	}
	if len(cycle) > shown {
		names = append(names, "...")
	}
	advice := ""
	if cycle[0].kind == "let" {
		advice = "; if they are equations that hold together, make one of them an [[algebraic]], with the expression that must be 0 as its zero"
	}
	r.fail(cycle[0].site, "the definitions form a cycle: %s -> %s%s", strings.Join(names, " -> "), cycle[0].name, advice)
}

// allow refuses an expression that reads an unknown name, or one past this stage.
func (r *reader) allow(e expression, latest stage) {
	for name := range e.tree.Names() {
		read := r.resolve(e.site, name)
		if r.err != nil {
			return
		}
		if read.stage <= latest {
			continue
		}
		through, rule := "", "it must be a constant"
		if read.reads != read {
			through = " through " + read.name
		}
		if latest > constant {
			rule = "only the policy reads that: its features, base and states, and the bounds of actions"
		}
		r.check(e.site, name.Errorf("it cannot read the %s %q%s: %s", read.reads.kind, read.reads.name, through, rule))
	}
}

// settle evaluates the definitions of a stage.
func (r *reader) settle(s stage) {
	for _, d := range r.sorted {
		if d.stage != s || d.tree == nil || r.err != nil {
			continue
		}
		var err error
		d.value, err = r.evaluator.Eval(d.tree, 0)
		if r.check(d.site, err); d.value.NaN && d.kind != "let" {
			r.fail(d.site, "the value is NaN")
		}
		if d.finish != nil && r.err == nil {
			d.value.Expr = d.finish(d.value.Expr)
			r.check(d.site, d.value.Err())
		}
	}
}

// eval evaluates a key's expression, and gives the zero Expr for a missing key. Draws may stand in
// it if drawSize is not 0.
func (r *reader) eval(e expression, latest stage, drawSize int) graph.Expr {
	r.allow(e, latest)
	if r.refuseUnknowns(e, latest); e.tree == nil || r.err != nil {
		return graph.Expr{}
	}
	value, err := r.evaluator.Eval(e.tree, drawSize)
	if r.check(e.site, err); value.NaN {
		r.fail(e.site, "the value is NaN, whatever the variables are")
	}
	return value.Expr
}

// read is eval for a key in which no draw may stand.
func (r *reader) read(t table, key string, latest stage) graph.Expr {
	return r.eval(r.parse(t, key), latest, 0)
}

// number reads a constant as one number.
func (r *reader) number(at site, x graph.Expr) float64 {
	values, _ := graph.Values(x)
	if len(values) != 1 {
		r.fail(at, "%s stands where a scalar belongs", graph.Describe(x))
		return 0
	}
	return values[0]
}

// whole reads a constant as a whole number.
func (r *reader) whole(at site, x graph.Expr) int {
	n, err := formula.Whole(x)
	if err != nil {
		r.fail(at, "it %w", err)
	}
	return n
}

// count reads a constant as a whole number from 1 to limit.
func (r *reader) count(at site, x graph.Expr, limit int) int {
	n := r.whole(at, x)
	if n < 1 || n > limit {
		r.fail(at, "%.12g is out of range: the limit is 1 to %d", r.number(at, x), limit)
	}
	return n
}
