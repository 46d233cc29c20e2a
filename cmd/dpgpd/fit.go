package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/report"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/solver"
)

type fitFlags struct {
	set       *[]string
	logs      *logFlags
	solver    *solverFlags
	backend   *backendFlags
	asJSON    *bool
	out, page string
	outputs   *outputs
}

// fitJSON is what fit prints with --json.
type fitJSON struct {
	*solver.FitResult
	Out     string `json:"out"`
	Page    string `json:"page"`
	Summary string `json:"summary"`
}

func fitCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:   "fit PROBLEM --log FILE",
		Short: "Estimate a problem's params from logs of the plant",
		Long: `Estimate the params that the problem's [fit] table frees. Write the problem with their values,
and beside it a page that shows the model against the logs.

A log is a CSV file with a row for each step, and a column for each action and each measured name.
An empty reading is a lost one. A column episode separates experiments.`,
		Example: `  dpgpd fit tanks.toml --log a.csv
  dpgpd fit tanks.toml --log a.csv --log b.csv --validate c.csv --out fitted.toml
  dpgpd fit tanks.toml --log a.csv --map pump=uEst,level=yEst`,
		Args: takes("PROBLEM"),
	}
	f := &fitFlags{set: problemSetFlag(command), logs: addLogFlags(command), solver: addSolverFlags(command, "seed"), backend: addBackendFlags(command), asJSON: jsonFlag(command)}
	textFlag(command, &f.out, "out", "the fitted problem's `file`, which may be PROBLEM itself (default: NAME-fitted.toml, beside it)")
	f.outputs = addOutputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error { return f.run(command.Context(), c, args[0]) }
	return command
}

func (f *fitFlags) run(ctx context.Context, c *console, arg string) error {
	seeded, err := f.solver.settings()
	if err != nil {
		return err
	}
	from, problem, err := f.problem(arg)
	if err != nil {
		return err
	}
	settings, err := f.logs.settings()
	if err != nil {
		return err
	}
	if err := f.chooseOutputs(from); err != nil {
		return err
	}
	defer f.backend.keepToThreads()()
	on, err := f.backend.open(c, 1) // a fit has few lanes, so auto keeps to the CPU
	if err != nil {
		return err
	}
	defer on.Close()
	if seeded.Seed != nil {
		settings.Seed = *seeded.Seed
	}
	settings.Progress = func(stage string) { c.note("%s", stage) }
	result, err := solver.Fit(ctx, problem, on, settings)
	if err != nil {
		return withFlagAdvice(err)
	}
	return f.deliver(c, result, filepath.Dir(from.File))
}

func (f *fitFlags) problem(arg string) (problemarg.Source, *envs.Problem, error) {
	from, err := problemarg.Find(arg)
	if err == nil && from.BuiltIn != "" {
		err = fault.Input("%s is a built-in problem, which has no params to fit; fit takes a problem file with a [fit] table", arg)
	}
	if err == nil {
		from, err = from.With(*f.set, nil)
	}
	if err != nil {
		return from, nil, err
	}
	problem, err := from.Problem()
	return from, problem, err
}

// chooseOutputs names the two files, and refuses them now if they would be refused after the fit.
func (f *fitFlags) chooseOutputs(from problemarg.Source) error {
	stem := func(path string) string { return strings.TrimSuffix(path, filepath.Ext(path)) }
	f.out = cmp.Or(f.out, stem(from.File)+"-fitted.toml")
	f.page = stem(f.out) + ".html"
	if f.out == standardOutput {
		return fault.Input("fit writes to a file: name one with --out")
	}
	if strings.EqualFold(f.out, f.page) {
		return fault.Input("--out %s is the name that the page takes: name the problem file, as in %s.toml", f.out, stem(f.out))
	}
	replaceable := aFit
	if sameFile(f.out, from.File) {
		replaceable.wrote = func(_, _ []byte) bool { return true }
	}
	tables := slices.DeleteFunc(from.Files(), func(file string) bool { return file == from.File })
	f.outputs.inputs = slices.Concat(f.logs.fitted, f.logs.validation, tables)
	if err := f.outputs.check("--out", f.out, replaceable, ""); err != nil {
		return err
	}
	f.outputs.inputs = append(f.outputs.inputs, from.File)
	if err := f.outputs.check("the page beside --out", f.page, aPage, ""); err != nil {
		return err
	}
	return cmp.Or(checkWritable(f.out), checkWritable(f.page))
}

// deliver saves and prints the fit of a problem in the folder dir.
func (f *fitFlags) deliver(c *console, result *solver.FitResult, dir string) error {
	text, err := envs.Relocate(result.Text, dir, filepath.Dir(f.out))
	if err != nil {
		return err
	}
	if err := atomicfile.WriteBytes(f.out, text); err != nil {
		return err
	}
	if err := atomicfile.Write(f.page, func(w io.Writer) error { return report.WriteFit(w, result) }); err != nil {
		return errors.Join(err, fmt.Errorf("the fitted problem is saved, in %s", f.out))
	}
	return c.printResult(*f.asJSON, func(c *console) { printFit(c, result, f.out, f.page) },
		func(summary string) any { return fitJSON{result, f.out, f.page, summary} })
}
