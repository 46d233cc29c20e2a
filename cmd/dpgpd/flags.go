package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// jsonFlag adds --json.
func jsonFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print the result as JSON")
}

// setFlag adds --set. A value is not split at its commas, since it may be a vector.
func setFlag(command *cobra.Command) *[]string {
	return command.Flags().StringArray("set", nil, "change param.NAME, bound.CONSTRAINT or solver.SETTING, as `KEY=VALUE` (repeatable)")
}

// backendFlags are --backend, --precision and --threads.
type backendFlags struct {
	name, precision string
	threads         int
	flags           *pflag.FlagSet
}

func addBackendFlags(command *cobra.Command) *backendFlags {
	b := &backendFlags{flags: command.Flags()}
	b.flags.StringVar(&b.name, "backend", "auto", "where rollouts run: auto, cpu, cuda, cuda:N or tape")
	b.flags.StringVar(&b.precision, "precision", "f32", "the rollouts' floating-point type: f32 or f64")
	b.flags.IntVar(&b.threads, "threads", 0, "CPU threads, which do not change the result (default: all)")
	completeFlag(command, "backend", "auto", "cpu", "cuda", "tape")
	completeFlag(command, "precision", "f32", "f64")
	return b
}

// open opens the backend for a job of about that many simulated steps, or 0 if unknown, and says
// which one auto took.
func (b *backendFlags) open(c *console, steps float64) (backend.Backend, error) {
	if b.flags.Changed("threads") && b.threads < 1 {
		return nil, fault.Input("--threads must be 1 or more, not %d", b.threads)
	}
	if b.name == "" || b.precision == "" {
		return nil, fault.Input("--backend and --precision each need a value")
	}
	on, err := backend.Open(b.name, backend.Options{Precision: b.precision, Threads: b.threads, Steps: steps})
	if err == nil && b.name == "auto" {
		c.note("backend: %s (%s)", on.Info().Name, on.Info().Device)
	}
	return on, err
}

// settingFlags are the solver settings that have a flag. --set solver.KEY reaches the others.
var settingFlags = []struct {
	name, usage string
	choices     []string
}{
	{"method", "the method's `name`: %s (default auto)", []string{"auto", "sampled", "approx", "exact", "pgdual", "riccati"}},
	{"features", "the policy's `kind` of features: %s (default: the problem's)", model.FeatureKinds},
	{"critic", "the `kind` of critic of sampled: %s (default lstsq)", []string{"lstsq", "sgd"}},
	{"eta", "the step `size` of the paper's methods", nil},
	{"tau", "the `weight` of the regularization of the paper's methods", nil},
	{"iterations", "run at most `N` iterations", nil},
	{"time-limit", "end the search after this many `seconds`, or such as 5m, and still certify", nil},
	{"episodes", "judge the policy on `N` episodes", nil},
	{"seed", "the `number` that addresses all the noise (default 0)", nil},
}

// solverFlags are a command's flags for solver settings.
type solverFlags struct {
	values map[string]*string
	flags  *pflag.FlagSet
}

// addSolverFlags adds the named flags of settingFlags, or all of them if none is named.
func addSolverFlags(command *cobra.Command, only ...string) *solverFlags {
	s := &solverFlags{values: map[string]*string{}, flags: command.Flags()}
	for _, flag := range settingFlags {
		if len(only) > 0 && !slices.Contains(only, flag.name) {
			continue
		}
		usage := flag.usage
		if flag.choices != nil {
			usage = fmt.Sprintf(usage, strings.Join(flag.choices, ", "))
		}
		s.values[flag.name] = s.flags.String(flag.name, "", usage)
		completeFlag(command, flag.name, flag.choices...)
	}
	return s
}

// settings holds the flags that were given, and zero elsewhere.
func (s *solverFlags) settings() (solver.Settings, error) {
	var settings solver.Settings
	for _, flag := range settingFlags {
		if s.values[flag.name] == nil || !s.flags.Changed(flag.name) {
			continue
		}
		var value any = *s.values[flag.name]
		if value == "" {
			return settings, fault.Input("--%s needs a value", flag.name)
		}
		if duration, err := time.ParseDuration(*s.values[flag.name]); err == nil && flag.name == "time-limit" {
			value = duration.Seconds()
		}
		if err := settings.Set(strings.ReplaceAll(flag.name, "-", "_"), value); err != nil {
			return settings, fmt.Errorf("--%s: %w", flag.name, err)
		}
	}
	return settings, nil
}

// withFlagHint adds the likely fix to the error of a misspelt flag.
func withFlagHint(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	word := cmp.Or(unknown.GetSpecifiedShortnames(), unknown.GetSpecifiedName())
	return fmt.Errorf("%w%s", err, fault.Hint("--"+word, names))
}

// completeFlag offers a flag's choices to the shell.
func completeFlag(command *cobra.Command, name string, choices ...string) {
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // fails only for a flag never added
}

// completeProblem offers the built-in problems to the shell, and files where none matches.
func completeProblem(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.DeleteFunc(envs.BuiltIns(), func(name string) bool { return !strings.HasPrefix(name, typed) }), cobra.ShellCompDirectiveDefault
}

// completeRun offers folders to the shell.
var completeRun = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
