package envs_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// FuzzParse reads its text as a file, as an expression in three places, and as a value for --set.
func FuzzParse(f *testing.F) {
	for _, path := range must(filepath.Glob("../examples/*.toml")) {
		f.Add(string(must(os.ReadFile(path))))
	}
	for _, c := range faultyFiles {
		f.Add(c[0])
	}
	for expression := range meanings {
		f.Add(expression)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := strconv.Quote(text)
		for _, file := range []string{text, edit(`"x + u + w"`, quoted), edit("init = 1", "size = 2\ninit = "+quoted, "x^2", "sum(x)"), edit("[policy]\nfeatures = [" + quoted + "]")} {
			problem, err := parse(file)
			checkOutcome(t, problem, err)
		}
		problem, err := envs.Parse("p.toml", []byte(withNext("sum(k*x)")), map[string]string{"k": text})
		checkOutcome(t, problem, err)
	})
}

// Whole words and lines get past the parsers far more often than a fuzzer's bytes do.
func TestShuffledFilesAreReadOrRefused(t *testing.T) {
	words := regexp.MustCompile(`[\w.]+|"[^"\n]*"|\S`)
	patterns := []*regexp.Regexp{words, regexp.MustCompile(`[\w.]+`), regexp.MustCompile(`.+`)}
	random := rand.New(rand.NewPCG(9, 10))
	files := append(must(filepath.Glob("../examples/recipes/*.toml")), "../examples/crane.toml", "../examples/burgers.toml", "../examples/nav-quadratic.toml")
	spare := words.FindAllString(strings.ReplaceAll(small+strings.Join(slices.Sorted(maps.Keys(meanings)), " "), `"`, " "), -1)
	spare = append(spare, "inf", "nan", "1e300", "obs", "dt", "[]", "{}", "true", `""`, "uniform(0, 1)", "rate", "sample", "size", "features")
	for _, path := range files {
		clean := string(must(os.ReadFile(path)))
		for range 200 {
			text := clean
			for range 1 + random.IntN(3) {
				spans := patterns[random.IntN(len(patterns))].FindAllStringIndex(text, -1)
				to, from := spans[random.IntN(len(spans))], spans[random.IntN(len(spans))]
				text = text[:to[0]] + []string{text[from[0]:from[1]], spare[random.IntN(len(spare))], ""}[random.IntN(3)] + text[to[1]:]
			}
			problem, err := parse(text)
			checkOutcome(t, problem, err)
		}
	}
}

func checkOutcome(t *testing.T, problem *envs.Problem, err error) {
	t.Helper()
	if err != nil {
		if !errors.Is(err, fault.ErrInput) || len(err.Error()) > 4000 {
			t.Fatalf("the error is long, or not bad input: %v", err)
		}
		return
	}
	spec := model.Of(problem)
	if err := errors.Join(spec.Dynamics.Verify(), spec.Scores.Verify()); err != nil {
		t.Fatal(err)
	}
	if len(spec.Dynamics.Outputs) != spec.FullSize || spec.Init.Size() != spec.FullSize || len(spec.Scores.Outputs) != len(spec.Signals) {
		t.Fatalf("the problem's sizes do not fit: %+v", spec)
	}
}
