// Command dpgpd trains, certifies and exports feedback controllers that keep their budgets.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// commands lists the subcommands in the order of the help.
var commands = []func(*console) *cobra.Command{
	listCommand,
	checkCommand,
	fitCommand,
	trainCommand,
	showCommand,
	evalCommand,
	reviewCommand,
	exportCommand,
	reportCommand,
	benchCommand,
	reproduceCommand,
	sweepCommand,
}

// The exit statuses.
const (
	exitDone        = 0
	exitFailed      = 1
	exitBadInput    = 2
	exitInfeasible  = 3
	exitInterrupted = 130
)

// errInfeasible ends a command that has printed its result with exit status 3, and no message.
var errInfeasible = errors.New("no feasible policy was found")

// version is set by a release build: -ldflags "-X main.version=v1.2.3".
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { exitIfStuck(stop) })
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// exitIfStuck ends an interrupted command that is deep in work that cannot be cancelled, such as
// a large factorization. That is safe, since a run survives a kill at any moment.
func exitIfStuck(heedSignals func()) {
	const grace, afterSave = 750 * time.Millisecond, 100 * time.Millisecond
	time.Sleep(grace)
	heedSignals() // not sooner: a program that runs the command may pass on a Ctrl-C that both have had
	for run.Saving() {
		time.Sleep(afterSave)
	}
	time.Sleep(afterSave)
	fmt.Fprintln(os.Stderr, "dpgpd: interrupted in a long computation; a run goes on from its last checkpoint with --resume")
	os.Exit(exitInterrupted)
}

// execute runs one command line and returns its exit status.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	c := &console{out: &checkedWriter{Writer: stdout}, err: stderr}
	root := rootCommand(c)
	root.SetArgs(append([]string{}, args...)) // cobra reads os.Args in place of nil
	command, err := root.ExecuteContextC(ctx)
	if c.out.err != nil && (err == nil || errors.Is(err, errInfeasible)) {
		c.note("dpgpd: cannot print the result: %v", c.out.err)
		return exitFailed
	}
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errInfeasible):
		return exitInfeasible
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		c.note("dpgpd: interrupted")
		return exitInterrupted
	case !c.started:
		c.note("dpgpd: %v\nSee '%s --help'.", err, command.CommandPath())
		return exitBadInput
	}
	c.note("dpgpd: %v", err)
	if errors.Is(err, fault.ErrInput) || errors.Is(err, backend.ErrUnavailable) {
		return exitBadInput
	}
	return exitFailed
}

func init() { cobra.EnableCommandSorting = false }

func rootCommand(c *console) *cobra.Command {
	root := &cobra.Command{
		Use:   "dpgpd",
		Short: "Turn a model, an objective and budgets into a feedback controller that keeps the budgets",
		Example: `  dpgpd train nav-abs --out runs/first
  dpgpd export runs/first --format c --out policy.h`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(c.out)
	root.SetErr(c.err)
	root.SetVersionTemplate("dpgpd {{.Version}}\n")
	root.SetFlagErrorFunc(withFlagHint)
	for _, build := range commands {
		command := build(c)
		// Cobra's usage errors have no type: they are those that come before a command starts.
		action := command.RunE
		command.RunE = func(command *cobra.Command, args []string) error {
			c.started = true
			return action(command, args)
		}
		root.AddCommand(command)
	}
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// takes checks a command's arguments against their names: takes("PROBLEM").
func takes(names ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < len(names) {
			return fmt.Errorf("%s needs a %s", command.Name(), names[len(args)])
		}
		if len(args) > len(names) {
			return fmt.Errorf("unexpected argument %.60q: the usage is %s", args[len(names)], command.UseLine())
		}
		return nil
	}
}
