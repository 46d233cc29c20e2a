package reader

import (
	"fmt"
	"strings"

	"github.com/dpgpd/dpgpd/envs/internal/syntax"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

func (r *reader) readVariables() {
	entries := make([]*model.Entry, len(r.variables))
	for i, t := range r.variables {
		if entries[i] = r.declare(t); r.err != nil {
			return
		}
	}
	r.settle(varying)
	for i, t := range r.variables {
		e := entries[i]
		read := func(key string, latest stage, drawSize int) graph.Expr {
			return r.eval(r.parse(t, key), latest, drawSize)
		}
		e.Min, e.Max = read("min", constant, 0), read("max", constant, 0)
		e.Init, e.Sample, e.Draw = read("init", varying, e.Size), read("sample", varying, e.Size), read("draw", varying, e.Size)
		e.Next, e.Rate = read("next", varying, 0), read("rate", varying, 0)
	}
}

func (r *reader) declare(t table) *model.Entry {
	role := map[string]model.Role{"state": model.RoleState, "action": model.RoleAction, "noise": model.RoleNoise}[t.kind]
	switch per := r.word(t, "per"); per {
	case "", "step":
	case "episode":
		role = model.RoleEpisodeNoise
	default:
		r.check(t.at("per"), fault.Unknown("value", per, []string{"step", "episode"}))
	}
	size := 1
	if t.has("size") {
		size = r.whole(t.at("size"), r.eval(r.parse(t, "size"), constant, 0))
	}
	e := r.draft.Declare(role, t.name, size)
	r.checkModel(e.Value.Err())
	r.names[t.name].value.Expr = e.Value
	return e
}

// constraint is a [[constraint]], with the bound that --set may replace.
type constraint struct {
	table
	boundKey string
	bound    expression
}

func (r *reader) listConstraints() {
	lines := map[string]int{}
	for i, t := range r.entries("constraint") {
		if i == model.MaxConstraints {
			r.fail(t.at(""), "too many constraints: the limit is %d", model.MaxConstraints)
		}
		if first, taken := lines[t.name]; taken {
			r.fail(t.at("name"), "the name %.60q is used twice: the constraint on line %d has it too", t.name, first)
		}
		lines[t.name] = t.at("name").line
		key := r.boundKey(t)
		r.constraints = append(r.constraints, constraint{t, key, r.parse(t, key)})
	}
}

func (r *reader) boundKey(t table) string {
	switch inequality := t.has("at_most") || t.has("at_least"); {
	case !t.has("equal_to") && t.has("within"):
		r.fail(t.at("within"), "it goes with equal_to")
	case !t.has("equal_to"):
		return r.either(t, "at_most", "at_least", "make it two constraints, or state the middle as equal_to, with within")
	case inequality:
		r.fail(t.at("equal_to"), "it has equal_to beside at_most or at_least; give one of them")
	case !t.has("within"):
		r.fail(t.at("within"), "missing: equal_to needs within, the distance that is near enough")
	}
	return "equal_to"
}

func (r *reader) readSignals() {
	objective := r.single("objective")
	key := r.either(objective, "minimize", "maximize", "give one of them")
	r.draft.Objective = r.signal(objective, key, key == "maximize")
	for _, c := range r.constraints {
		signal := r.signal(c.table, "value", c.boundKey == "at_least")
		signal.Bound = r.number(c.bound.site, r.eval(c.bound, constant, 0))
		if signal.Equality = c.has("within"); signal.Equality {
			signal.Within = r.number(c.at("within"), r.eval(r.parse(c.table, "within"), constant, 0))
		}
		r.draft.Constraints = append(r.draft.Constraints, *signal)
	}
}

func (r *reader) signal(t table, key string, moreIsBetter bool) *model.SignalDraft {
	signal := model.Signal{Name: t.name, Sign: -1, Over: model.Over(r.word(t, "over"))}
	if moreIsBetter {
		signal.Sign = 1
	}
	return &model.SignalDraft{Signal: signal, Value: r.eval(r.parse(t, key), varying, 0)}
}

func (r *reader) readPolicy() {
	if r.policy.has("hidden") {
		r.draft.Hidden = r.widths()
	}
	if r.policy.has("memory") {
		r.draft.Memory = r.whole(r.policy.at("memory"), r.eval(r.parse(r.policy, "memory"), constant, 0))
	}
	if r.policy.has("observe") {
		r.draft.Observe = r.list("observe", "observation", varying)
	}
	switch r.policy.Items["features"].Value.(type) {
	case nil, string:
		r.draft.FeatureKind = r.word(r.policy, "features")
	default:
		r.draft.FeatureList = func(obs graph.Expr) []model.Named {
			if r.obs != nil {
				r.obs.value.Expr = obs
			}
			r.settle(observed)
			return r.list("features", "feature", observed)
		}
	}
}

// widths reads hidden: a width, a list of them, or 0 or [] for none.
func (r *reader) widths() []int {
	widths := []int{}
	if list, isList := r.policy.Items["hidden"].Value.([]any); isList && len(list) == 0 {
		return widths
	}
	values, _ := graph.Values(r.eval(r.parse(r.policy, "hidden"), constant, 0))
	if len(values) == 1 && values[0] == 0 {
		return widths
	}
	for _, width := range values {
		widths = append(widths, r.whole(r.policy.at("hidden"), graph.Vector(width)))
	}
	return widths
}

// list evaluates the items of observe or features, and names each by its text.
func (r *reader) list(key, noun string, latest stage) []model.Named {
	at := r.policy.at(key)
	items, isList := r.policy.Items[key].Value.([]any)
	if !isList {
		r.fail(at, `it takes a list of expressions, such as ["x", "x^2"]`)
	}
	if limit := max(model.MaxFeatures, model.MaxObservations); len(items) > limit {
		r.fail(at, "too many elements: the limit is %d", limit)
	}
	named := []model.Named{}
	for i, item := range items {
		e := r.parseAt(at, item)
		value := r.eval(e, latest, 0)
		if r.err != nil {
			break
		}
		name := strings.Join(strings.Fields(fmt.Sprint(item)), " ")
		if _, isList := item.([]any); isList || len(name) > model.MaxNameLength {
			name = fmt.Sprint(noun, i)
		} else if value.Size() > 1 && e.tree.Kind != syntax.Name && e.tree.Kind != syntax.Call {
			name = "(" + name + ")" // an element's index follows
		}
		named = append(named, model.Named{Name: name, Value: value})
	}
	return named
}
