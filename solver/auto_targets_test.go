package solver_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/solver"
)

type autoTarget struct {
	problem   string
	objective float64
	steps     int64
}

var autoTargets = []autoTarget{
	{"pendulum.toml", 0.49, 2e9},
	{"nav-quadratic", -597, 2e9},
	{"nav-abs", -7125, 2e9},
	{"nav-zone", -49200, 2e9},
	{"burgers", -19.2, 2e9},
	{"thruster.toml", 12.9, 2e9},
	{"crane.toml", 0.94, 4e9},
}

func builtInOrExample(t *testing.T, name string, set map[string]string) *envs.Problem {
	t.Helper()
	problem, err := envs.BuiltIn(name)
	if strings.HasSuffix(name, ".toml") {
		problem, err = envs.ReadFile(filepath.Join("..", "examples", name), set)
	}
	if err != nil {
		t.Fatal(err)
	}
	return problem
}

// gain is how much better than a value the objective is.
func gain(o solver.Objective, than float64) float64 {
	if o.Sense == "minimize" {
		return than - float64(o.Mean)
	}
	return float64(o.Mean) - than
}

func (target autoTarget) check(t *testing.T, seed uint64) {
	r := trainAffine(t, builtInOrExample(t, target.problem, nil), solver.Settings{Seed: &seed})
	t.Logf("%s at %.6g, in %.0f million steps", r.Status, r.Objective.Mean, float64(r.EnvSteps)/1e6)
	if r.Status != solver.Feasible || gain(r.Objective, target.objective) < 0 || r.EnvSteps > target.steps {
		t.Errorf("want feasible at %g or better, within %d steps", target.objective, target.steps)
	}
	confirmInNumPy(t, r)
}

func confirmInNumPy(t *testing.T, r *solver.Result) {
	var code bytes.Buffer
	path := filepath.Join(t.TempDir(), "controller.py")
	if err := r.Policy.Export(&code, "python", "policy"); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, code.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := exec.CommandContext(t.Context(), testtool.Python(t, "numpy"), "testdata/simulate.py", r.Problem, path, "40000").CombinedOutput()
	var simulated struct{ Mean, StdErr []float64 }
	if err != nil || json.Unmarshal(out, &simulated) != nil {
		t.Fatalf("%v: %s", err, out)
	}
	certified := []solver.Estimate{r.Objective.Estimate}
	for _, c := range r.Constraints {
		certified = append(certified, c.Estimate)
	}
	for i, e := range certified {
		if math.Abs(simulated.Mean[i]-float64(e.Mean)) > 4*math.Hypot(simulated.StdErr[i], float64(e.StdErr)) {
			t.Errorf("signal %d: NumPy gives %g ± %g, the certificate %g ± %g", i, simulated.Mean[i], simulated.StdErr[i], e.Mean, e.StdErr)
		}
	}
}

func TestAutoReachesATarget(t *testing.T) {
	testtool.Long(t)
	needVectorPath(t)
	autoTargets[0].check(t, 0)
}

func TestAutoReachesEveryTargetOnFiveSeeds(t *testing.T) {
	testtool.Long(t)
	for _, target := range autoTargets {
		for seed := range uint64(5) {
			t.Run(fmt.Sprint(target.problem, "/", seed), func(t *testing.T) { target.check(t, seed) })
		}
	}
}
