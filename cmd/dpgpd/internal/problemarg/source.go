// Package problemarg turns what users type for PROBLEM and --set into a problem.
package problemarg

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/smallfile"
	"github.com/dpgpd/dpgpd/internal/tablekeys"
	"github.com/dpgpd/dpgpd/solver"
)

// Source is all that it takes to build a problem again, even after its file has changed.
type Source struct {
	// BuiltIn names a built-in problem. If it is empty, File is the path that Text was read from.
	BuiltIn, File string
	Text          []byte
	// Set holds changed values, by param.NAME, noise.NAME, bound.CONSTRAINT or a bare name.
	Set map[string]string
	// Tables holds each file of [data], by the name that the problem gives it. The first Problem fills
	// it, for all copies of the Source, unless it is Stored: then no file outside is ever read.
	Tables map[string][]byte
	Stored bool
	// Numbers holds what a stored run's entries of [data] were read as.
	Numbers []model.Data
	// Unread holds for a run from before numbers were stored. Settled then has the keys of [data] that
	// its tables have since come to need, which leave it the run that it was.
	Unread  bool
	Settled map[string]string
	// Warn, if set, is told of each slip in a stored run that would be refused in a new one.
	Warn func(slip error)

	stored *Source // as it was before With
}

// Find takes a built-in problem's name or, failing that, a file's path.
func Find(arg string) (Source, error) {
	if slices.Contains(envs.BuiltIns(), arg) {
		return Source{BuiltIn: arg}, nil
	}
	text, err := smallfile.Read(arg, model.MaxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		choices := envs.BuiltIns()
		return Source{}, fault.Input("%q is neither a file nor a built-in problem%s; the built-in problems are %s",
			arg, fault.Hint(arg, choices), strings.Join(choices, ", "))
	}
	if err != nil {
		return Source{}, err
	}
	return Source{File: arg, Text: text, Tables: map[string][]byte{}}, model.CheckFileSize(arg, text)
}

// With returns a copy with each KEY=VALUE applied in order; Problem checks the names and values.
// solver.SETTING goes to settings, and is refused if that is nil.
func (s Source) With(assignments []string, settings *solver.Settings) (Source, error) {
	if s.Stored && s.stored == nil && len(assignments) > 0 {
		s.stored = new(s)
	}
	s.Set, s.Settled = maps.Clone(s.Set), maps.Clone(s.Settled)
	for _, assignment := range assignments {
		key, value, _ := strings.Cut(assignment, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if key == "" || value == "" {
			return Source{}, fault.Input("--set takes KEY=VALUE, not %.60q", assignment)
		}
		if err := s.assign(key, value, settings); err != nil {
			return Source{}, fault.Input("--set %.60s: %w", key, err)
		}
	}
	return s, nil
}

func (s *Source) assign(key, value string, settings *solver.Settings) error {
	switch kind, name, qualified := strings.Cut(key, "."); {
	case kind == "data" && strings.Contains(name, "."):
		s.setTableKey(name, value)
		return nil
	case slices.Contains(tablekeys.Names, name) && kind != "param" && kind != "bound" && kind != "noise":
		s.setTableKey(key, value)
		return nil
	case !qualified:
		delete(s.Set, "param."+key)
		delete(s.Set, "bound."+key)
		s.dropOtherSpelling("noise."+key, key)
	case kind == "noise":
		s.dropOtherSpelling(name, name)
	case kind == "param" || kind == "bound":
		delete(s.Set, name)
	case kind != "solver":
		return fault.Unknown("prefix", kind, []string{"param", "noise", "bound", "solver", "data"})
	case settings == nil:
		return errors.New("solver settings do not apply to this command")
	default:
		return settings.Set(name, value)
	}
	if s.Set == nil {
		s.Set = map[string]string{}
	}
	s.Set[key] = value
	return nil
}

// dropOtherSpelling forgets an earlier value of a noise. It stays if a constraint has the name too, since that alone means the bound.
func (s *Source) dropOtherSpelling(key, name string) {
	if _, isSet := s.Set[key]; !isSet {
		return
	}
	problem, err := s.parse(func(error) bool { return true })
	if err != nil || !slices.ContainsFunc(model.Of(problem).Constraints(), func(c model.Signal) bool { return strings.HasPrefix(c.Name+"[", name+"[") }) {
		delete(s.Set, key)
	}
}

// Problem builds the problem, and checks its solver settings too.
func (s Source) Problem() (*envs.Problem, error) {
	if s.BuiltIn != "" {
		problem, err := s.builtIn()
		return problem, s.withSettingHint(err)
	}
	problem, err := s.parse(s.tolerates)
	if err != nil {
		return nil, s.withSettingHint(err)
	}
	suggested := model.Of(problem).Suggested("")
	for _, key := range slices.Sorted(maps.Keys(suggested)) {
		if err := new(solver.Settings).Set(key, suggested[key]); err != nil {
			return nil, fault.Input("%s: solver: %w", s.File, err)
		}
	}
	return problem, nil
}

func (s Source) parse(tolerate func(error) bool) (*envs.Problem, error) {
	set := map[string]string{}
	maps.Copy(set, s.Set)
	maps.Copy(set, s.Settled)
	return envs.ParseFrom(s.File, s.Text, set, envs.Sources{ReadFile: s.readTable, Numbers: s.Numbers, AsFormat2: s.Unread, Tolerate: tolerate})
}

// tolerates lets a stored run keep the slips that it was trained with, and no others.
func (s Source) tolerates(slip error) bool {
	had := s.Stored && s.stored == nil
	if s.stored != nil {
		before := *s.stored
		before.Settled = s.Settled
		_, _ = before.parse(func(old error) bool { had = had || old.Error() == slip.Error(); return true }) // a failure leaves the slip refused
	}
	if had && s.Warn != nil {
		s.Warn(slip)
	}
	return had
}

// withSettingHint adds the likely fix to the error of a bare name that is a solver setting.
func (s Source) withSettingHint(err error) error {
	if located, ok := errors.AsType[*model.Error](err); ok && s.Unread && located.Table == "data" {
		return fault.Input("%w\nThe run's table is now found ambiguous. State the key as --set data.%s.KEY=VALUE, with eval, or with train --resume, which keeps it", err, located.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(s.Set)) {
		if err != nil && strings.Contains(err.Error(), key) && new(solver.Settings).Set(key, s.Set[key]) == nil {
			return fault.Input("%w\nFor the solver's setting, write --set solver.%s=%s", err, key, s.Set[key])
		}
	}
	return err
}

func (s Source) builtIn() (*envs.Problem, error) {
	problem, err := envs.BuiltIn(s.BuiltIn)
	if err != nil {
		return nil, err
	}
	spec := model.Of(problem)
	for _, key := range slices.Sorted(maps.Keys(s.Set)) {
		if spec, err = withBound(spec, key, s.Set[key]); err != nil {
			return nil, fault.Input("%s: --set %.60s: %w", s.BuiltIn, key, err)
		}
	}
	return model.Wrap[envs.Problem](spec), nil
}

func withBound(spec *model.Spec, key, value string) (*model.Spec, error) {
	if strings.HasPrefix(key, "param.") {
		return nil, errors.New("a built-in problem has no params; a problem file does")
	}
	if strings.HasPrefix(key, "noise.") {
		return nil, errors.New("a built-in problem's noise cannot be set; a problem file's can")
	}
	var names []string
	for _, c := range spec.Constraints() {
		names = append(names, c.Name)
	}
	name := strings.TrimPrefix(key, "bound.")
	position := slices.Index(names, name)
	if position < 0 {
		return nil, fault.Unknown("constraint", name, names)
	}
	bound, err := strconv.ParseFloat(value, 64)
	if err != nil {
		return nil, fault.Input("%.60q is not a number", value)
	}
	return spec.WithBound(position, bound)
}
