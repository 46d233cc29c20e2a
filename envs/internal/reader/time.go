package reader

import (
	"github.com/dpgpd/dpgpd/envs/internal/syntax"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// discountName is how the default horizon reads the discount. No expression can spell it.
const discountName = "the discount"

// provideTime defines the numbers at the top of the file. They may read params, and params may
// read horizon and dt, so all are evaluated together.
func (r *reader) provideTime() {
	d := r.draft
	if !r.top.has("discount") {
		if r.params.has("discount") {
			r.fail(r.params.at("discount"), "it belongs at the top of the file, before the first table")
		}
		r.fail(r.top.at("discount"), "missing: state it at the top of the file, above 0 and at most 1")
	}
	if r.top.has("dt") && r.params.has("dt") {
		r.fail(r.top.at("dt"), "it is also a param, on line %d; keep one of the two", r.params.at("dt").line)
	}
	r.provideTop(discountName, "discount", func(at site, x graph.Expr) float64 {
		d.Discount = r.number(at, x)
		r.check(at, model.CheckDiscount(d.Discount, r.top.has("horizon")))
		return d.Discount
	})
	r.provideTop("horizon", "horizon", func(at site, x graph.Expr) float64 {
		d.Horizon = r.count(at, x, model.MaxHorizon)
		return float64(d.Horizon)
	})
	r.provideTop("dt", "dt", func(at site, x graph.Expr) float64 {
		if d.Dt = r.number(at, x); d.Dt <= 0 {
			r.fail(at, "%v is not a positive duration", d.Dt)
		}
		return d.Dt
	})
	r.provideTop("the substeps", "substeps", func(at site, x graph.Expr) float64 {
		d.Substeps = r.count(at, x, model.MaxSubsteps)
		return float64(d.Substeps)
	})
	d.RunsOn = r.flag(r.top, "runs_on")
	if !r.top.has("horizon") {
		r.provide(&definition{
			name: "horizon", expression: expression{site: r.top.at("horizon"), tree: &syntax.Node{Kind: syntax.Name, Word: discountName}},
			finish: func(graph.Expr) graph.Expr { return graph.Of(model.DefaultHorizon(d.Discount)) },
		})
	}
}

func (d *definition) readsHorizon() bool { return d.fromHorizon || d.name == "horizon" }

// noteHorizon tells the draft if an expression reads the horizon, which speaks of a task that ends.
func (r *reader) noteHorizon(e expression) {
	for name := range e.tree.Names() {
		if d := r.names[name.Word]; d != nil && d.readsHorizon() {
			r.draft.ReadsHorizon = true
		}
	}
}

// evalOfPlant is eval for a part of the plant or of the scores.
func (r *reader) evalOfPlant(e expression, drawSize int) graph.Expr {
	r.noteHorizon(e)
	return r.eval(e, varying, drawSize)
}

func (r *reader) provideTop(name, key string, take func(site, graph.Expr) float64) {
	if e := r.parse(r.top, key); e.tree != nil {
		r.provide(&definition{name: name, expression: e, finish: func(x graph.Expr) graph.Expr { return graph.Vector(take(e.site, x)) }})
	}
}
