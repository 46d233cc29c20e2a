package reader

import (
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// policyState is the kind of a [[policy.state]].
const policyState = "policy.state"

// declared is the table of a variable.
type declared struct {
	table
	entry *model.Entry
	// redrawn has a tree if --set has given a noise another draw.
	redrawn expression
}

// readVariables declares all the variables, and reads the keys of the plant's.
func (r *reader) readVariables() {
	for i, v := range r.variables {
		if r.variables[i].entry = r.declare(v.table); r.err != nil {
			return
		}
	}
	r.settle(varying)
	for _, v := range r.variables {
		if v.kind == policyState {
			continue
		}
		e := v.entry
		drawn := func(key string) graph.Expr { return r.evalOfPlant(r.parse(v.table, key), e.Size) }
		e.Init, e.Sample, e.Draw = drawn("init"), drawn("sample"), drawn("draw")
		if v.redrawn.tree != nil {
			e.Replaced, e.Draw = e.Draw, r.evalOfPlant(v.redrawn, e.Size)
		}
		law := func(key string) graph.Expr { return r.evalOfPlant(r.parse(v.table, key), 0) }
		e.Next, e.Rate, e.Guess, e.Zero, e.Delay = law("next"), law("rate"), law("guess"), law("zero"), law("delay")
		r.refuseNetworks(r.parse(v.table, "zero"), "an algebraic equation cannot")
	}
}

func (r *reader) declare(t table) *model.Entry {
	role := map[string]model.Role{"state": model.RoleState, "action": model.RoleAction, "noise": model.RoleNoise, "algebraic": model.RoleAlgebraic, policyState: model.RolePolicyState}[t.kind]
	per := r.word(t, "per")
	switch {
	case per == "episode" && role == model.RoleNoise:
		role = model.RoleEpisodeNoise
	case per != "" && per != "step" && per != "episode":
		r.check(t.at("per"), fault.Unknown("value", per, []string{"step", "episode"}))
	}
	size := 1
	if t.has("size") {
		size = r.whole(t.at("size"), r.read(t, "size", constant))
	}
	e := r.draft.Declare(role, t.name, size)
	r.checkModel(e.Value.Err())
	if role == model.RoleAction {
		integer := r.flag(t, "integer")
		e.Integer, e.PerEpisode, e.Values = integer != nil && *integer, per == "episode", r.values(t)
	}
	r.names[t.name].value.Expr = e.Value
	return e
}

// values reads an action's list. A bare number may be meant as a count of options.
func (r *reader) values(t table) graph.Expr {
	switch t.Items["values"].Value.(type) {
	case int64, float64:
		r.fail(t.at("values"), "it takes a list of the values themselves, such as [0, 1, 2]")
	}
	return r.read(t, "values", constant)
}

// constraint is a [[constraint]], with the bound that --set may replace.
type constraint struct {
	table
	boundKey string
	bound    expression
}

func (r *reader) listConstraints() {
	lines := map[string]int{}
	for i, t := range r.entries(r.top, "constraint") {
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
	r.listCoverage()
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
		if c.kind == "fitted" {
			signal.Over, signal.Value = model.Average, r.draft.Uncovered()
			r.checkModel(signal.Value.Err())
		}
		signal.Bounds, _ = graph.Values(r.eval(c.bound, constant, 0))
		if signal.Equality = c.has("within"); signal.Equality {
			signal.Within = r.number(c.at("within"), r.read(c.table, "within", constant))
		}
		r.draft.Constraints = append(r.draft.Constraints, *signal)
	}
}

func (r *reader) signal(t table, key string, moreIsBetter bool) *model.SignalDraft {
	signal := model.Signal{Name: t.name, Sign: -1, Over: model.Over(r.word(t, "over"))}
	if moreIsBetter {
		signal.Sign = 1
	}
	draft := &model.SignalDraft{Signal: signal, Value: r.evalOfPlant(r.parse(t, key), 0)}
	if t.has("worst") {
		draft.Share = new(r.number(t.at("worst"), r.read(t, "worst", constant)))
	}
	return draft
}
