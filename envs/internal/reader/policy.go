package reader

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/envs/internal/syntax"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// readPolicy reads the whole controller: [policy], its states, and the actions' bounds.
func (r *reader) readPolicy() {
	if r.policy.has("observe") {
		if r.draft.Observe = r.list("observe", "observation", varying, r.observed); r.err != nil {
			return
		}
		r.obs.value.Expr = r.draft.Obs()
	}
	r.settle(observed)
	var actions []*model.Entry
	for _, v := range r.variables {
		switch v.kind {
		case "action":
			v.entry.Min, v.entry.Max = r.read(v.table, "min", observed), r.read(v.table, "max", observed)
			actions = append(actions, v.entry)
		case policyState:
			v.entry.Init, v.entry.Next = r.read(v.table, "init", constant), r.read(v.table, "next", observed)
		}
	}
	if r.policy.has("base") {
		r.readBase(actions)
	}
	if r.policy.has("hidden") {
		r.draft.Hidden = r.widths(r.policy)
	}
	if r.policy.has("memory") {
		r.draft.Memory = r.whole(r.policy.at("memory"), r.read(r.policy, "memory", constant))
	}
	r.draft.Clock = r.flag(r.policy, "clock")
	switch r.policy.Items["features"].Value.(type) {
	case nil, string:
		r.draft.FeatureKind = r.word(r.policy, "features")
	default:
		features := r.list("features", "feature", observed, func(string, expression) {})
		r.draft.FeatureList = func(graph.Expr) []model.Named { return features }
	}
}

// readBase takes an entry for each action or, failing that, one for each of their elements.
func (r *reader) readBase(actions []*model.Entry) {
	at, value := r.policy.at("base"), r.policy.Items["base"].Value
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	entries := make([]graph.Expr, len(items))
	for i, item := range items {
		entries[i] = r.eval(r.parseAt(at, item), observed, 0)
	}
	if len(entries) == len(actions) {
		for i, action := range actions {
			action.Base = entries[i]
		}
		return
	}
	all, elements := graph.Concat(entries...), 0
	parts := graph.Read(all)
	for _, action := range actions {
		action.Base, elements = parts.Take(action.Size), elements+action.Size
	}
	if all.Size() != elements {
		r.fail(at, "it takes an entry for each [[action]], in their order: %d, not %d", len(actions), len(entries))
	}
}

// widths reads hidden: a width, a list of them, or 0 or [] for none.
func (r *reader) widths(t table) []int {
	widths := []int{}
	if list, isList := t.Items["hidden"].Value.([]any); isList && len(list) == 0 {
		return widths
	}
	values, _ := graph.Values(r.read(t, "hidden", constant))
	if len(values) == 1 && values[0] == 0 {
		return widths
	}
	for _, width := range values {
		widths = append(widths, r.whole(t.at("hidden"), graph.Vector(width)))
	}
	return widths
}

// list evaluates the items of observe or features, and names each by its text.
func (r *reader) list(key, noun string, latest stage, each func(name string, e expression)) []model.Named {
	at := r.policy.at(key)
	items, isList := r.policy.Items[key].Value.([]any)
	if !isList {
		r.fail(at, `it takes a list of expressions, such as ["x", "x^2"]`)
	}
	if len(items) == 0 {
		r.fail(at, "the list is empty")
	}
	limit, size := max(model.MaxFeatures, model.MaxObservations), 0
	var named []model.Named
	for i, item := range items {
		e := r.parseAt(at, item)
		value := r.eval(e, latest, 0)
		if size += value.Size(); max(size, len(items)) > limit {
			r.fail(at, "too many elements: the limit is %d", limit)
		}
		if r.err != nil {
			break
		}
		name := oneLine(e.text)
		if _, isList := item.([]any); isList || len(name) > model.MaxNameLength {
			name = fmt.Sprint(noun, i)
		} else if value.Size() > 1 && e.tree.Kind != syntax.Name && e.tree.Kind != syntax.Call {
			name = "(" + name + ")" // an element's index follows
		}
		each(name, e)
		named = append(named, model.Named{Name: name, Value: value})
	}
	return named
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (r *reader) observed(name string, e expression) {
	r.noteHorizon(e)
	r.explain(name, e)
}

// explain defines an input for whoever must supply it, down to the variables and the params that it reads.
func (r *reader) explain(name string, e expression) {
	if text := oneLine(e.text); name != text && name != "("+text+")" {
		r.addDefinition(name, text)
	}
	for pending := []*syntax.Node{e.tree}; len(pending) > 0; pending = pending[1:] {
		for read := range pending[0].Names() {
			d := r.names[read.Word]
			if d.explained {
				continue
			}
			d.explained, pending = true, append(pending, d.tree)
			if i := slices.IndexFunc(r.variables, func(v declared) bool { return v.name == d.name }); i >= 0 && d.kind == "noise" {
				r.addDefinition(d.name, "a noise of the model, drawn as "+cmp.Or(r.variables[i].redrawn.text, spell(r.variables[i].Items["draw"].Value)))
			} else if i >= 0 && r.variables[i].kind == "algebraic" {
				zero := r.parse(r.variables[i].table, "zero")
				pending = append(pending, zero.tree)
				r.addDefinition(d.name, "the value at which this is 0: "+zero.text)
			} else if d.kind == "step number" {
				r.addDefinition(d.name, "the number of the step, from 0")
			} else if d.text != "" {
				r.addDefinition(d.name, d.text)
			}
		}
	}
}

func (r *reader) addDefinition(name, text string) {
	const longest, most = 1000, 1000 // a generated file may have a let for each operation, and every export holds these
	if len(r.draft.Definitions) == most {
		r.draft.Definitions = append(r.draft.Definitions, "... = more definitions, which are in the problem file")
	}
	if len(r.draft.Definitions) > most {
		return
	}
	if text = oneLine(text); len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + " ..."
	}
	r.draft.Definitions = append(r.draft.Definitions, name+" = "+text)
}

// spell writes a TOML value as an expression.
func spell(value any) string {
	list, isList := value.([]any)
	if !isList {
		return fmt.Sprint(value)
	}
	items := make([]string, len(list))
	for i, item := range list {
		items[i] = spell(item)
	}
	return "[" + strings.Join(items, ", ") + "]"
}
