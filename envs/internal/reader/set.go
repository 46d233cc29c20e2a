package reader

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/tablekeys"
)

// override replaces the expressions of params, bounds and noises, and the keys of [data].
func (r *reader) override(set map[string]string) {
	targets := map[string]*expression{}
	for _, name := range r.settable {
		targets["param."+name] = &r.names[name].expression
	}
	for i, c := range r.constraints {
		targets["bound."+c.name] = &r.constraints[i].bound
	}
	for i, v := range r.variables {
		if v.kind == "noise" {
			targets["noise."+v.name] = &r.variables[i].redrawn
		}
	}
	done := map[*expression]string{}
	for _, key := range slices.Sorted(maps.Keys(set)) {
		at := site{Place: model.Place{Key: fmt.Sprintf("--set %.60s", key)}}
		if entry, isData := strings.CutPrefix(key, "data."); isData {
			r.overrideKey(at, entry, set[key])
			continue
		}
		target, err := findTarget(targets, key)
		if r.check(at, err); r.err != nil {
			return
		}
		if other, twice := done[target]; twice {
			r.fail(at, "it is also set as %s", other)
		}
		done[target], target.site, target.text = key, at, set[key]
		target.tree, err = r.parser.Parse(set[key])
		r.check(at, err)
	}
}

// overrideKey replaces a key of an entry of [data], given as NAME.KEY.
func (r *reader) overrideKey(at site, entry, value string) {
	name, key, _ := strings.Cut(entry, ".")
	if d := r.names[name]; d != nil && d.source.file != "" {
		d.source.keys[key] = stated{at, tablekeys.Value(value)}
		return
	}
	r.check(at, fault.Unknown("entry of [data]", name, r.single("data").Keys))
}

func findTarget(targets map[string]*expression, key string) (*expression, error) {
	param, bound := targets["param."+key], targets["bound."+key]
	if param != nil && bound != nil {
		return nil, fmt.Errorf("both a param and a constraint have that name; write param.%s or bound.%[1]s", key)
	}
	// A constraint may have a noise's name, which alone then means the bound.
	for _, target := range []*expression{targets[key], param, bound, targets["noise."+key]} {
		if target != nil {
			return target, nil
		}
	}
	choices := slices.Sorted(maps.Keys(targets))
	var names []string
	for _, choice := range choices {
		_, name, _ := strings.Cut(choice, ".")
		names = append(names, name)
	}
	const shown = 20
	if len(choices) > shown {
		choices = append(choices[:shown], "...")
	}
	name := key[strings.Index(key, ".")+1:]
	hint := ""
	if !slices.Contains(names, name) {
		hint = fault.Hint(name, names)
	} else if targets["noise."+name] != nil {
		hint = fmt.Sprintf(" (did you mean %q?)", "noise."+name)
	}
	return nil, fmt.Errorf("unknown param, noise or constraint %.60q%s; the choices are %s", key, hint, strings.Join(append(choices, "solver.SETTING"), ", "))
}
