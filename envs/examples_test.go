package envs_test

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// returns rolls a policy out in float64. A row holds each signal, then 1 if the episode diverged.
// Weights left out are 0.
func returns(t *testing.T, problem *envs.Problem, lanes int, weights ...float64) engine.Result {
	t.Helper()
	spec := model.Of(problem)
	loop := rollout.New(spec, must(features.New(spec, "")))
	on := must(backend.Open("cpu", backend.Options{Precision: "f64", Threads: 1}))
	defer on.Close()
	task := engine.Task{Lanes: lanes, Params: make([]float64, loop.PolicyParams()), Rows: true}
	copy(task.Params, weights)
	return must(rollout.RunOne(t.Context(), must(rollout.Load(t.Context(), on, loop.Returns())), task))
}

func TestEveryExampleReads(t *testing.T) {
	paths := must(filepath.Glob("../examples/*.toml"))
	if len(paths) < 5 {
		t.Fatalf("found only %v", paths)
	}
	for _, path := range paths {
		if _, err := envs.ReadFile(path, nil); err != nil {
			t.Error(err)
		}
	}
}

func TestFilesAgreeWithTheBuiltInsLaneByLane(t *testing.T) {
	damping := make([]float64, 100)
	for i := range damping {
		if damping[i] = 0.01; i%11 == 0 {
			damping[i] -= 0.3
		}
	}
	for name, weights := range map[string][]float64{"burgers": damping, "nav-quadratic": {-0.6, 0.01, -1.6, 0, 0, -0.6, 0.02, -1.6}} {
		file, builtIn := must(envs.ReadFile("../examples/"+name+".toml", nil)), must(envs.BuiltIn(name))
		got, want := returns(t, file, 256, weights...).Rows, returns(t, builtIn, 256, weights...).Rows
		if len(got) != 3*256 || got[0] == got[3] {
			t.Fatalf("%s: the lanes are missing or alike: %v", name, got[:6])
		}
		for i := range want {
			if !(math.Abs(got[i]-want[i]) <= 1e-12*math.Abs(want[i])) {
				t.Fatalf("%s, lane %d: the file gives %v, and the built-in %v", name, i/3, got[i], want[i])
			}
		}
		if got, want := model.Of(file).Sample.Draws, model.Of(builtIn).Sample.Draws; got != want {
			t.Errorf("%s: the file samples with %v, and the built-in with %v", name, got, want)
		}
	}
}

func TestBurgersAsAFileCompilesToNoMoreCode(t *testing.T) {
	file, builtIn := model.Of(must(envs.ReadFile("../examples/burgers.toml", nil))), model.Of(must(envs.BuiltIn("burgers")))
	got, want := len(file.Dynamics.Code)+len(file.Scores.Code), len(builtIn.Dynamics.Code)+len(builtIn.Scores.Code)
	if got > want {
		t.Errorf("the file takes %d instructions, and the built-in %d", got, want)
	}
}

func TestTheReferencesFileReads(t *testing.T) {
	_, text, _ := strings.Cut(string(must(os.ReadFile("../docs/problem-files.md"))), "```toml\n")
	text, _, _ = strings.Cut(text, "```")
	if got := specOf(t, text).Constraints(); len(got) != 1 || got[0].Name != "fuel" {
		t.Errorf("got %v", got)
	}
}
