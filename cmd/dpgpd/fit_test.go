package main

import (
	"errors"
	"math"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/solver"
)

// inFitFolder moves to a folder with a problem, a log, an earlier fit and some other files.
func inFitFolder(t *testing.T) {
	t.Helper()
	problem, err := os.ReadFile("../../examples/crane.toml")
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"p.toml": string(problem), "a.csv": "u,y\n1,2\n3,4\n", "log.html": "u,y\n", "other.toml": "[fit]\n", "mine.html": "<p>mine",
		"earlier.toml": strings.Repeat("# a long way down\n", 5000) + "[fitted]\n" + strings.Repeat("# and up\n", 9000),
	} {
		err = errors.Join(err, os.WriteFile(name, []byte(text), 0o666))
	}
	if err := errors.Join(err, os.WriteFile("locked.toml", []byte("[fitted]\n"), 0o444), os.Mkdir("my fits", 0o777)); err != nil {
		t.Fatal(err)
	}
}

func TestFitRefusesBeforeItStarts(t *testing.T) {
	inFitFolder(t)
	for flags, cause := range map[string]string{
		"--out a.csv --force":                "a.csv, which is an input",
		"--validate log.html --out log.toml": "log.html, which is an input",
		"--out other.toml":                   "did not write as a fitted problem",
		"--out mine.toml":                    "mine.html, which dpgpd did not write",
		"--out new.html":                     "the name that the page takes",
		"--out none/f.toml":                  "there is no folder",
		"--out a.csv/f.toml":                 "cannot write a.csv/f.toml",
		"--out locked.toml":                  "read-only",
		"--validate ./a.csv":                 "given twice",
		"--log b.csv":                        "b.csv",
		"--map pump":                         "NAME=COLUMN",
		"--map u=a,u=b":                      "two columns",
		"--decimal x":                        `"." or ","`,
	} {
		mentions(t, dpgpd(t, exitBadInput, strings.Fields("fit p.toml --log a.csv "+flags)...).stderr, cause)
	}
	mentions(t, dpgpd(t, exitBadInput, "fit", "p.toml").stderr, "--log FILE")
	mentions(t, dpgpd(t, exitBadInput, "fit", "nav-abs", "--log", "a.csv").stderr, "built-in")
	for out, want := range map[string]string{"": "p-fitted.html", "./p.toml": "./p.html", "earlier.toml": "earlier.html"} {
		f := fitFlags{out: out, logs: &logFlags{}, outputs: &outputs{}}
		if err := f.chooseOutputs(problemarg.Source{File: "p.toml"}); err != nil || f.page != want {
			t.Errorf("--out %s: the page is %s, %v", out, f.page, err)
		}
	}
}

func TestLogFlagsAddUp(t *testing.T) {
	command := &cobra.Command{}
	l := addLogFlags(command)
	err := command.ParseFlags([]string{"--map", "u=flow, in, o[0]=y,time=", "--map", "w=v,", "--missing", "-1", "--missing", "hold", "--skip", "2"})
	want := &logFlags{
		columns: map[string]string{"u": "flow, in", "o[0]": "y", "time": "", "w": "v"},
		table:   map[string]any{"missing": []any{int64(-1), "hold"}, "skip": int64(2)},
	}
	if err != nil || !reflect.DeepEqual(l, want) {
		t.Errorf("got %+v, %v", l, err)
	}
}

func TestAFitIsSavedAndSummedUp(t *testing.T) {
	inFitFolder(t)
	numbers := func(elements ...solver.Number) solver.Numbers { return solver.Numbers{Elements: elements} }
	result := &solver.FitResult{
		Problem: "tanks", Rows: 1024, Free: []string{"k"}, Measured: []string{"level"}, Notes: []string{"k is at its limit."},
		Params:     map[string]solver.FittedParam{"k": {Value: numbers(0.04567, 2), StdErr: numbers(0.0012, solver.Number(math.Inf(1)))}},
		Confounded: [][]string{{"a", "b"}},
		Fit:        map[string]solver.Misfit{"level": {RMS: numbers(0.51)}}, HeldOut: map[string]solver.Misfit{"level": {RMS: numbers(0.62)}},
		Text: []byte("[data]\nrain.file = 'a.csv'\n"),
	}
	deliver := func(asJSON bool) string {
		var stdout strings.Builder
		f := fitFlags{out: "my fits/f.toml", page: "my fits/f.html", asJSON: &asJSON}
		if err := f.deliver(&console{out: &checkedWriter{Writer: &stdout}}, result, "."); err != nil {
			t.Fatal(err)
		}
		return stdout.String()
	}
	mentions(t, deliver(false), "1,024 rows", "k[0]   0.0457 ± 0.0012", "k[1]   2 (not determined)", "cannot tell apart a and b",
		"held out", "0.51", "0.62", "Note: k is at", "dpgpd train 'my fits/f.toml'")
	if got := decode[map[string]any](t, deliver(true)); got["out"] != "my fits/f.toml" || got["page"] != "my fits/f.html" || got["params"] == nil {
		t.Errorf("got %v", got)
	}
	saved, _ := os.ReadFile("my fits/f.toml")
	mentions(t, string(saved), "'../a.csv'")
	if err := new(outputs).check("--out", "my fits/f.html", aPage, ""); err != nil {
		t.Errorf("the next fit could not replace the page: %v", err)
	}
}
