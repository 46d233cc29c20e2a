package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/tablekeys"
	"github.com/dpgpd/dpgpd/solver"
)

// jsonFlag adds --json.
func jsonFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print the result as JSON")
}

// problemSetFlag is setFlag for a command that takes no solver.SETTING.
func problemSetFlag(command *cobra.Command) *[]string {
	set := setFlag(command)
	command.Flags().Lookup("set").Usage = "change param.NAME, noise.NAME, bound.CONSTRAINT or data.NAME.KEY, as `KEY=VALUE` (repeatable)"
	return set
}

// setFlag adds --set. A value is not split at its commas, since it may be a vector.
func setFlag(command *cobra.Command) *[]string {
	return command.Flags().StringArray("set", nil, "change param.NAME, noise.NAME, bound.CONSTRAINT, data.NAME.KEY or solver.SETTING, as `KEY=VALUE` (repeatable)")
}

// backendFlags are --backend, --precision and --threads.
type backendFlags struct {
	name, precision string
	threads         int
	variants        int // of the problem, as in backend.Options
	flags           *pflag.FlagSet
}

func addBackendFlags(command *cobra.Command) *backendFlags {
	b := &backendFlags{flags: command.Flags()}
	b.flags.StringVar(&b.name, "backend", "auto", "where rollouts run: auto, cpu, cuda, cuda:N or tape")
	b.flags.StringVar(&b.precision, "precision", "", "the rollouts' floating-point type: f32 or f64 (default: f32, or f64 where the problem needs it)")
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
	if b.name == "" || b.precision == "" && b.flags.Changed("precision") {
		return nil, fault.Input("--backend and --precision each need a value")
	}
	options := backend.Options{Precision: b.precision, Threads: b.threads, Steps: steps, Variants: b.variants}
	if b.name != "auto" {
		return backend.Open(b.name, options)
	}
	on, passedOver, err := backend.Choose(options)
	if err == nil {
		c.note("backend: %s (%s)", on.Info().Name, on.Info().Device)
	}
	if passedOver != "" {
		c.note("not the GPU: %s", passedOver)
	}
	return on, err
}

// keepToThreads holds the whole process to --threads: a training also works outside the backend, and its calls overlap.
func (b *backendFlags) keepToThreads() (release func()) {
	before := runtime.GOMAXPROCS(0)
	if b.threads < 1 || b.threads >= before {
		return func() {}
	}
	runtime.GOMAXPROCS(b.threads)
	return func() { runtime.GOMAXPROCS(before) }
}

// textFlag adds a flag that refuses an empty value, such as a shell variable that was not set.
func textFlag(command *cobra.Command, into *string, name, usage string) {
	command.Flags().Func(name, usage, func(value string) error {
		if *into = value; strings.TrimSpace(value) == "" {
			return errors.New("it needs a value")
		}
		return nil
	})
}

// gapFlag adds --checkpoint-every.
func gapFlag(command *cobra.Command, into *time.Duration) {
	durationFlag(command, into, "checkpoint-every", "the `time` between checkpoints, such as 30s (default: a few seconds)")
}

// patienceFlag adds --simulator-timeout.
func patienceFlag(command *cobra.Command, into *time.Duration, byDefault string) {
	durationFlag(command, into, "simulator-timeout", "stop a simulator that prints no row for this `time`, such as 5m (default: "+byDefault+")")
}

// tableFlags adds a flag for each key in usage, which settles what a table leaves open.
func tableFlags(command *cobra.Command, set func(key string, value any) error, usage map[string]string) {
	for key, text := range usage {
		command.Flags().Func(key, text, func(value string) error { return set(key, tablekeys.Value(value)) })
	}
}

func durationFlag(command *cobra.Command, into *time.Duration, name, usage string) {
	command.Flags().Func(name, usage, func(value string) (err error) {
		if number, notNumber := strconv.ParseFloat(value, 64); notNumber == nil && number > 0 {
			return fmt.Errorf("it needs a unit, as in %[1]ss or %[1]sm", value)
		}
		if *into, err = time.ParseDuration(value); err != nil || *into <= 0 {
			return errors.New("it must be above 0, with a unit, as in 30s or 5m")
		}
		return nil
	})
}

// boardFlag adds --tensorboard.
func boardFlag(command *cobra.Command, into *string) {
	textFlag(command, into, "tensorboard", "write the curves to this `folder` as they grow, for TensorBoard")
}

// settingFlags are the solver settings that have a flag. --set solver.KEY reaches the others.
var settingFlags = []struct {
	name, usage string
	choices     []string
}{
	{"method", "the method's `name`: %s (default auto)", []string{"auto", "sampled", "approx", "exact", "pgdual", "riccati"}},
	{"features", "the policy's `kind` of features: %s (default: the problem's)", model.FeatureKinds},
	{"hidden", "the `widths` of the policy's hidden layers, such as 32,32 (default: the problem's)", nil},
	{"memory", "let the policy learn to keep `N` numbers from step to step (default: the problem's)", nil},
	{"width", "search `N` times as widely, at about N times the work (default 1)", nil},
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
	init   string
	flags  *pflag.FlagSet
}

// addSolverFlags adds the named flags of settingFlags, or all of them if none is named.
func addSolverFlags(command *cobra.Command, only ...string) *solverFlags {
	s := &solverFlags{values: map[string]*string{}, flags: command.Flags()}
	if len(only) == 0 {
		textFlag(command, &s.init, "init", "start from the policy of this `run`, or of a policy.json")
	}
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
	if s.init == "" {
		return settings, nil
	}
	var err error
	if settings.Init, err = run.LoadPolicy(s.init); err != nil {
		err = fmt.Errorf("--init: %w", err)
	}
	return settings, err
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
