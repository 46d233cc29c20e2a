package problemarg

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

const pendulum = "../../../../examples/pendulum.toml"

func load(arg string, settings *solver.Settings, assignments ...string) (*model.Spec, error) {
	s, err := Find(arg)
	if err == nil {
		s, err = s.With(assignments, settings)
	}
	if err != nil {
		return nil, err
	}
	problem, err := s.Problem()
	return model.Of(problem), err
}

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), want) {
		t.Errorf("got: %v\nwant bad input: %s", err, want)
	}
}

// copyWith writes the pendulum with more text at its end.
func copyWith(t *testing.T, more string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p.toml")
	text, err := os.ReadFile(pendulum)
	if err := errors.Join(err, os.WriteFile(path, append(text, more...), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAssignmentsReachBoundsAndSettings(t *testing.T) {
	for arg, name := range map[string]string{pendulum: "effort", "nav-abs": "speed"} {
		var settings solver.Settings
		spec, err := load(arg, &settings, "bound."+name+"=1", name+" = -2e1", "solver.eta=0.5")
		if err != nil || spec.Signals[1].Bound != -20 || settings.Eta != 0.5 {
			t.Errorf("%s: got %+v, %v, with %+v", arg, spec, err, settings)
		}
	}
}

func TestALaterAssignmentWinsAndLeavesTheOriginalAlone(t *testing.T) {
	trained := Source{File: "p.toml", Set: map[string]string{"mass": "1", "bound.fuel": "2"}}
	changed, err := trained.With([]string{"param.mass=[3, 4]"}, nil)
	if want := map[string]string{"param.mass": "[3, 4]", "bound.fuel": "2"}; err != nil || !maps.Equal(changed.Set, want) || trained.Set["mass"] != "1" {
		t.Errorf("got %v, %v from %v", changed.Set, err, trained.Set)
	}
}

func TestASourceOutlivesItsFile(t *testing.T) {
	path := copyWith(t, "")
	s, err := Find(path)
	if err := errors.Join(err, os.Remove(path)); err != nil {
		t.Fatal(err)
	}
	if problem, err := s.Problem(); err != nil || problem.Name() != "pendulum" {
		t.Errorf("got %v, %v", problem, err)
	}
}

func TestRefusals(t *testing.T) {
	for want, args := range map[string][]string{
		`(did you mean "nav-abs"?); the built-in problems are nav-quadratic`: {"navabs"},
		"is a directory":                         {t.TempDir()},
		"the limit is 64 MB":                     {copyWith(t, strings.Repeat("#", 64<<20))},
		`p.toml: solver: unknown solver setting`: {copyWith(t, "[solver]\netta = 1")},
		`p.toml: solver: unknown method "best"`:  {copyWith(t, "[solver]\nmethod = 'best'")},
		`--set takes KEY=VALUE, not "gravity"`:   {pendulum, "gravity"},
		`(did you mean "param"?)`:                {pendulum, "params.gravity=1"},
		"solver settings do not apply":           {pendulum, "solver.eta=1"},
		"a built-in problem has no params":       {"nav-abs", "param.dt=1"},
		`unknown constraint "sped"`:              {"nav-abs", "sped=1"},
		`--set speed: "fast" is not a number`:    {"nav-abs", "speed=fast"},
		"the bound is NaN":                       {"nav-abs", "speed=nan"},
	} {
		_, err := load(args[0], nil, args[1:]...)
		wantRefusal(t, err, want)
	}
}
