package reader

import (
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/dpgpd/dpgpd/envs/internal/document"
	"github.com/dpgpd/dpgpd/envs/internal/syntax"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/fitted"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// defaultWidth is that of each of a network's two layers, for every so many of its inputs.
const defaultWidth, inputsPerWidth = 32, 8

// fitting is what a reader knows of [fit], [[network]] and [fitted].
type fitting struct {
	open     bool
	fit      table
	free     []model.FreeParam
	measured []model.Named
	fitted   *fitted.Model
	weights  int // of the networks so far
}

// freePattern matches a param, or an element of one: k, k[1] or A[0, 1].
var freePattern = regexp.MustCompile(`^\s*(\w+)\s*(?:\[\s*(\d{1,9})\s*(?:(?:,|\]\s*\[)\s*(\d{1,9})\s*)?\]\s*)?$`)

// readFree marks the params that are estimated. Their values follow with the other constants.
func (r *reader) readFree() {
	r.fit = r.single("fit")
	at, picks := r.fit.at("free"), map[string][][]string{}
	items, isList := r.fit.Items["free"].Value.([]any)
	if !isList && r.fit.has("free") {
		items = []any{r.fit.Items["free"].Value}
	}
	for _, item := range items {
		text, _ := item.(string)
		match := freePattern.FindStringSubmatch(text)
		if match == nil {
			r.fail(at, `it takes a list of params or of their elements, such as ["k", "gains[0]"]`)
			return
		}
		if !r.params.has(match[1]) {
			r.check(at, fault.Unknown("entry of [params]", match[1], r.params.Keys))
			return
		}
		picks[match[1]] = append(picks[match[1]], match)
	}
	limits := r.inner(r.fit, "limits", "{ k = [0, 1] }")
	for _, name := range limits.Keys {
		if picks[name] == nil {
			r.fail(r.fit.at("limits"), "%.60q is not a free param", name)
		}
	}
	for _, name := range r.params.Keys {
		if d := r.names[name]; picks[name] != nil {
			d.free, d.finish = d, func(value graph.Expr) graph.Expr { return r.vary(d, value, picks[name], limits) }
		}
	}
}

// inner is a table inside another, and empty if the key is missing.
func (r *reader) inner(t table, key, example string) table {
	found, ok := t.Items[key].Value.(*document.Table)
	if !ok {
		if found = new(document.Table); t.has(key) {
			r.fail(t.at(key), "it takes names and their values, as in %s", example)
		}
	}
	return table{Table: found, kind: t.kind, name: key}
}

// vary notes a free param, and gives what stands for it. One that --set has pinned stays a constant in a fitted problem.
func (r *reader) vary(d *definition, value graph.Expr, picks [][]string, limits table) graph.Expr {
	p := model.FreeParam{Variable: model.Variable{Name: d.name, Size: value.Size()}, Columns: graph.Columns(value), Open: make([]bool, value.Size())}
	p.Value, _ = graph.Values(value)
	for _, pick := range picks {
		r.pick(&p, pick)
	}
	r.readLimits(&p, limits)
	switch r.free = append(r.free, p); {
	case r.err != nil:
		return value
	case r.open:
		return r.draft.Vary(d.name, value, graph.Of(0))
	case r.fitted != nil && d.line > 0:
		return r.draft.VaryAsFitted(d.name, value)
	default:
		return value
	}
}

// pick opens the elements that a match of freePattern names.
func (r *reader) pick(p *model.FreeParam, match []string) {
	row, _ := strconv.Atoi(match[2])
	column, _ := strconv.Atoi(match[3])
	width := max(p.Columns, 1)
	first, end := row*width, (row+1)*width
	switch {
	case match[2] == "":
		first, end = 0, p.Size
	case match[3] != "":
		first, end = first+column, first+column+1
	}
	if end > p.Size || match[3] != "" && column >= p.Columns {
		r.fail(r.fit.at("free"), "there is no %.60s: indices start at 0", match[0])
		return
	}
	for i := first; i < end; i++ {
		p.Open[i] = true
	}
}

func (r *reader) readLimits(p *model.FreeParam, limits table) {
	at, ends := limits.at(p.Name), []any{math.Inf(-1), math.Inf(1)}
	if limits.has(p.Name) {
		if ends, _ = limits.Items[p.Name].Value.([]any); len(ends) != 2 {
			r.fail(at, "it takes the least and the greatest value, as in [0, 1] or [0, inf]")
			return
		}
	}
	for i, list := range []*[]float64{&p.Low, &p.High} {
		e := r.parseAt(at, ends[i])
		for name := range e.tree.Names() {
			if name.Word != "inf" && name.Word != "pi" {
				r.fail(at, "a limit is a number, and cannot read %.60q", name.Word)
			}
		}
		if *list, _ = graph.Values(graph.Broadcast(graph.Reshape(r.eval(e, constant, 0), 0), p.Size)); len(*list) != p.Size {
			r.fail(at, "each limit is one number, or as many as the param has")
			return
		}
	}
	for i, value := range p.Value {
		if p.Open[i] && r.open && !(p.Low[i] <= value && value <= p.High[i] && p.Low[i] < p.High[i] && !math.IsInf(value, 0)) {
			r.fail(at, "%s starts at %v, which must be finite, and lie from %v to %v with room to move", p.Name, value, p.Low[i], p.High[i])
		}
	}
}

func (r *reader) defineNetworks() {
	for _, t := range r.entries(r.top, "network") {
		inputs := r.parse(t, "inputs")
		if inputs.tree == nil || inputs.tree.Kind == syntax.List && len(inputs.tree.Args) == 0 {
			r.fail(t.at("inputs"), `missing: list what it depends on, as in ["x", "u"]`)
			return
		}
		if inputs.tree.Kind == syntax.List {
			inputs.tree.Kind, inputs.tree.Word = syntax.Call, "concat"
		}
		inputs.text = "a fitted network of " + inputs.text
		d := variable(t.name, "network", varying)
		d.expression, d.network, d.finish = inputs, d, func(inputs graph.Expr) graph.Expr { return r.network(t, inputs) }
		r.define(d)
	}
	if r.top.has("network") && !r.top.has("fit") {
		r.fail(r.top.at("network"), "a network is 0 until it is fitted, so the file needs a [fit] table that says what is measured")
	}
}

func (r *reader) network(t table, inputs graph.Expr) graph.Expr {
	size := 1
	if t.has("size") {
		size = r.count(t.at("size"), r.read(t, "size", constant), model.MaxNoises)
	}
	width := defaultWidth * min((inputs.Size()+inputsPerWidth-1)/inputsPerWidth, 4)
	hidden := []int{width, width}
	if t.has("hidden") {
		hidden = r.widths(t)
		r.check(t.at("hidden"), model.CheckNetwork(hidden, 0))
	}
	shape := fitted.Shape(inputs.Size(), hidden, size)
	if _, constant := graph.Values(inputs); constant {
		r.fail(t.at("inputs"), "they are all constants; a number to estimate is a free param")
	}
	if r.weights += shape.Weights(); r.weights > model.MaxPlantWeights {
		r.fail(t.at("hidden"), "the networks have %d weights in all, and the limit is %d", r.weights, model.MaxPlantWeights)
	}
	switch {
	case r.err != nil:
		return inputs
	case r.open:
		return r.draft.OpenNetwork(t.name, shape, inputs)
	default:
		return r.draft.Network(t.name, shape, inputs)
	}
}

func (r *reader) readMeasured() {
	if !r.top.has("fit") {
		return
	}
	const example = `{ level = "x + offset" }`
	t := r.inner(r.fit, "measured", example)
	if len(t.Keys) == 0 {
		r.fail(r.fit.at("measured"), "missing: say what each column of the log shows, as in measured = %s", example)
	}
	for _, name := range t.Keys {
		r.check(t.at(name), model.CheckName(name))
		r.measured = append(r.measured, model.Named{Name: name, Value: r.eval(r.parse(t, name), varying, 0)})
	}
	if len(r.free) == 0 && !r.top.has("network") {
		r.fail(r.fit.at("free"), "missing: name the params to estimate, or add a [[network]]")
	}
}

// refuseUnknowns refuses a free param where a constant belongs, and a network in the controller.
func (r *reader) refuseUnknowns(e expression, latest stage) {
	if latest == observed {
		r.refuseNetworks(e, "the controller cannot, unless it observes it and reads that from obs")
	}
	for name := range e.tree.Names() {
		if d := r.names[name.Word]; latest == constant && d != nil && d.free != nil {
			r.check(e.site, name.Errorf("it must be a constant, so it cannot read the free param %q", d.free.name))
		}
	}
}

func (r *reader) refuseNetworks(e expression, why string) {
	for name := range e.tree.Names() {
		if d := r.names[name.Word]; d != nil && d.network != nil {
			r.check(e.site, name.Errorf("it reads the network %q, which %s", d.network.name, why))
		}
	}
}

// open reads the file again, with its unknowns open.
func (f file) open() (*model.Open, error) {
	r := f.read(true)
	count := 0
	for _, p := range r.free {
		count += len(slices.DeleteFunc(slices.Clone(p.Open), func(open bool) bool { return !open }))
	}
	if count > model.MaxFree {
		r.fail(r.fit.at("free"), "%d numbers are free, and the limit is %d; a [[network]] takes more", count, model.MaxFree)
	}
	if r.err != nil {
		return nil, r.err
	}
	open, err := r.draft.BuildOpen(r.free, r.measured)
	r.checkModel(err)
	return open, r.err
}
