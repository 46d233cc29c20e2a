// Package reader reads problem files into the model's drafts.
package reader

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/envs/internal/document"
	"github.com/dpgpd/dpgpd/envs/internal/formula"
	"github.com/dpgpd/dpgpd/envs/internal/syntax"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// format is the latest that is understood.
const format = 1

// reader keeps the first fault, and evaluates nothing after it.
type reader struct {
	filename string
	sources  Sources
	err      error

	top, params, policy table
	tables              map[model.Place]table
	variables           []declared
	settable            []string // the params, with the data
	constraints         []constraint

	parser    syntax.Parser
	evaluator formula.Evaluator
	names     map[string]*definition
	// defined is in the order of the file, and sorted in that of evaluation.
	defined, sorted []*definition
	obs             *definition

	fitting

	draft *model.Draft
}

// Read builds the problem of a file. Every error matches fault.ErrInput.
func Read(filename string, text []byte, set map[string]string, sources Sources) (*model.Spec, error) {
	return file{name: filename, text: text, set: set, sources: sources}.build()
}

func (f file) build() (*model.Spec, error) {
	r := f.read(false)
	if r.err != nil {
		return nil, r.err
	}
	if r.top.has("fit") {
		r.draft.Fit = &model.Fit{Open: f.open, Close: f.closer(r.free)}
	}
	spec, err := r.draft.Build()
	if r.checkModel(err); r.err != nil {
		return nil, r.err
	}
	spec.Params, spec.Varying = r.listParams(), f.varying(spec)
	return spec, nil
}

// file is all that a problem is read from.
type file struct {
	name    string
	text    []byte
	set     map[string]string
	sources Sources
	varied  []string // params that are to be per-episode noises
}

// read makes a draft, in which a fit's unknowns may be left open.
func (f file) read(open bool) *reader {
	filename, text, set, sources := f.name, f.text, f.set, f.sources
	r := &reader{
		filename: filename, sources: sources, tables: map[model.Place]table{}, names: map[string]*definition{},
		draft: model.NewDraft(strings.TrimSuffix(filepath.Base(filename), filepath.Ext(filename))),
	}
	if r.err = model.CheckFileSize(filename, text); r.err != nil {
		return r
	}
	r.draft.Tolerate, r.open = sources.Tolerate, open
	r.evaluator = formula.Evaluator{Draft: r.draft, Lookup: func(name string) formula.Value { return r.names[name].value }, Has: func(name string) bool { return r.names[name] != nil }}
	for _, step := range []func(){
		func() { r.readDocument(text) }, r.readNames, func() { r.override(set) }, r.loadData, r.readFree, func() { r.varyParams(f.varied) }, r.readConstants,
		r.readVariables, r.readSignals, r.readMeasured, r.readPolicy, r.readSolver, r.refuseStrayKeys,
	} {
		if step(); r.err != nil {
			break
		}
	}
	return r
}

// checkModel adds the line to a fault that the model found.
func (r *reader) checkModel(err error) {
	if located, ok := errors.AsType[*model.Error](err); ok {
		r.check(r.locate(located.Place), located.Cause)
	}
	r.check(site{}, err)
}

func (r *reader) locate(place model.Place) site {
	for _, c := range r.constraints {
		if place == c.at(c.boundKey).Place {
			return c.bound.site // which --set may have replaced
		}
	}
	for _, v := range r.variables {
		if v.redrawn.tree != nil && place == v.at("draw").Place {
			return v.redrawn.site
		}
	}
	if t, ok := r.tables[model.Place{Table: place.Table, Name: place.Name}]; ok {
		return t.at(place.Key)
	}
	return site{Place: place}
}

func (r *reader) check(at site, err error) {
	if err == nil || r.err != nil {
		return
	}
	where := r.filename
	if at.line > 0 {
		where += fmt.Sprint(":", at.line)
	}
	r.err = fault.Input("%s: %w", where, &model.Error{Place: at.Place, Cause: err})
}

func (r *reader) fail(at site, format string, args ...any) {
	if r.err == nil {
		r.check(at, fmt.Errorf(format, args...))
	}
}

func (r *reader) readDocument(text []byte) {
	root, err := document.Parse(text)
	r.top = table{Table: root}
	r.checkFormat() // first, since a later format may hold anything
	if bad, ok := errors.AsType[*document.Error](err); ok {
		r.check(site{line: bad.Line}, syntax.Spot{Text: &bad.Text, Offset: bad.Column}.Errorf("%w", bad))
	}
	if len(root.Keys) == 0 {
		r.fail(site{}, "the file is empty: a problem needs a discount, a [[state]], an [[action]] and an [objective]")
	}
	r.enter(r.top)
}

func (r *reader) checkFormat() {
	item, stated := r.top.Items["format"]
	number, _ := item.Value.(float64)
	if whole, ok := item.Value.(int64); ok {
		number = float64(whole)
	}
	switch {
	case number > format:
		r.fail(r.top.at("format"), "the file has format %v, and this dpgpd reads up to %d; upgrade dpgpd", number, format)
	case stated && number != format:
		r.fail(r.top.at("format"), "it takes the number %d", format)
	}
}

// readNames learns every name before any expression is evaluated, so that order does not matter.
func (r *reader) readNames() {
	r.params, r.policy = r.single("params"), r.single("policy")
	r.defineAll(r.params, "param")
	r.settable = slices.Clone(r.params.Keys)
	r.defineData()
	for _, t := range slices.Concat(r.entries(r.top, "state"), r.entries(r.top, "action"), r.entries(r.top, "noise"), r.entries(r.top, "algebraic"), r.entries(r.policy, "state")) {
		d := variable(t.name, t.kind, varying)
		if t.kind == policyState {
			d.kind, d.stage = "policy state", observed
		}
		if t.kind == "algebraic" {
			d.kind = string(model.RoleAlgebraic)
		}
		d.site = t.at("name")
		r.define(d)
		r.variables = append(r.variables, declared{table: t})
	}
	r.defineAll(r.single("let"), "let")
	r.defineNetworks()
	r.readFitted()
	r.listConstraints()
	r.provideBuiltIns()
	r.provideTime()
}

func (r *reader) readConstants() {
	for _, d := range r.defined {
		r.sort(d)
	}
	r.settle(constant)
	if r.top.has("name") {
		r.draft.Name = r.word(r.top, "name")
	} else if r.draft.Name == "" || model.CheckTitle(r.draft.Name) != nil {
		r.draft.Name = "problem"
	}
}

func (r *reader) readSolver() {
	t, settings := r.single("solver"), map[string]any{}
	for _, key := range t.Keys {
		switch value := t.Items[key].Value.(type) {
		case string, int64, float64:
			settings[key] = value
		default:
			r.fail(t.at(key), "it takes a number or a word")
		}
	}
	r.draft.Settings[""] = settings
}
