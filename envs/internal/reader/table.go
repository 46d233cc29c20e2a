package reader

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/envs/internal/document"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// knownKeys lists the keys of each table that has a fixed set. The top of the file is "".
var knownKeys = map[string][]string{
	"": {
		"format", "name", "discount", "horizon", "dt", "substeps", "runs_on",
		"params", "data", "state", "action", "noise", "algebraic", "let", "objective", "constraint", "policy", "solver",
		"network", "fit", "fitted",
	},
	"state":      {"name", "size", "init", "next", "rate", "sample"},
	"action":     {"name", "size", "min", "max", "integer", "values", "per", "delay", "sample"},
	"noise":      {"name", "size", "draw", "per"},
	"algebraic":  {"name", "size", "guess", "zero"},
	"network":    {"name", "inputs", "size", "hidden"},
	"fit":        {"free", "limits", "measured"},
	"objective":  {"minimize", "maximize", "over", "worst"},
	"constraint": {"name", "value", "at_most", "at_least", "equal_to", "within", "over", "worst"},
	"policy":     {"features", "observe", "hidden", "memory", "clock", "base", "state"},
	policyState:  {"name", "size", "init", "next"},
}

// topKeys are those that TOML puts in a table if they are written after its header.
var topKeys = []string{"format", "discount", "horizon", "dt", "substeps", "runs_on"}

// table is the top of the file, one of its tables, or one entry of a list of tables.
type table struct {
	*document.Table
	kind, name string
}

// site is where a key stands.
type site struct {
	model.Place
	line int // 0 if it is not in the file
}

// at locates a key or, if it is missing, its table.
func (t table) at(key string) site {
	at := site{model.Place{Table: t.kind, Name: t.name, Key: key}, t.Line}
	if key != "" && model.CheckName(key) != nil {
		at.Key = fmt.Sprintf("%.60q", key)
	}
	if item, ok := t.Items[key]; ok {
		at.line = item.Line
	}
	return at
}

func (t table) has(key string) bool {
	_, ok := t.Items[key]
	return ok
}

// enter checks a table's keys, and keeps it for locating the faults that the model finds.
func (r *reader) enter(t table) table {
	r.tables[model.Place{Table: t.kind, Name: t.name}] = t
	known, fixed := knownKeys[t.kind]
	if t.kind == "data" && t.name != "" {
		known, fixed = dataKeys, true
	}
	for _, key := range t.Keys {
		at := t.at(key)
		switch at.Key = ""; {
		case !fixed || slices.Contains(known, key):
		case slices.Contains(topKeys, key):
			r.fail(at, "unknown key %q here; it belongs at the top of the file, before the first table", key)
		case slices.Contains(knownKeys["policy"], key) && t.kind == policyState:
			r.fail(at, "unknown key %q here; it belongs under [policy], before the first [[policy.state]]", key)
		default:
			r.fail(at, "%w", fault.Unknown("key", key, known))
		}
	}
	return t
}

// single returns a [table], which is empty if the file lacks it.
func (r *reader) single(kind string) table {
	found, ok := r.top.Items[kind].Value.(*document.Table)
	if !ok {
		if found = new(document.Table); r.top.has(kind) {
			r.fail(r.top.at(kind), "it is one table, under the header [%s]", kind)
		}
	}
	return r.enter(table{Table: found, kind: kind})
}

// entries returns the [[tables]] of a kind, each of which has a name.
func (r *reader) entries(parent table, key string) (entries []table) {
	kind := strings.TrimPrefix(parent.kind+"."+key, ".")
	list, isList := parent.Items[key].Value.([]any)
	for _, item := range list {
		found, ok := item.(*document.Table)
		if isList = ok; !ok {
			break
		}
		t := table{Table: found, kind: kind}
		t.name = r.word(t, "name")
		if r.enter(t); !t.has("name") {
			r.fail(t.at("name"), "missing")
		}
		entries = append(entries, t)
	}
	if parent.has(key) && !isList {
		r.fail(parent.at(key), "each %s is a table of its own, under the header [[%s]]", key, kind)
	}
	return entries
}

// word returns a key's text, and nothing for a missing key.
func (r *reader) word(t table, key string) string {
	text, _ := t.Items[key].Value.(string)
	if t.has(key) && text == "" {
		r.fail(t.at(key), "it takes a word in quotes")
	}
	return text
}

// either returns the one of two keys that a table must have.
func (r *reader) either(t table, first, second, ifBoth string) string {
	switch {
	case t.has(first) && t.has(second):
		r.fail(t.at(second), "it has both %s and %s; %s", first, second, ifBoth)
	case t.has(second):
		return second
	case !t.has(first):
		r.fail(t.at(""), "missing: it needs %s or %s", first, second)
	}
	return first
}

// flag is nil for a key that is not stated.
func (r *reader) flag(t table, key string) *bool {
	if !t.has(key) {
		return nil
	}
	value, isFlag := t.Items[key].Value.(bool)
	if !isFlag {
		r.fail(t.at(key), "it takes true or false, without quotes")
	}
	return &value
}
