// Command suite trains the default method on hard problems, and prints a Markdown table of how it did.
// A row passes if every seed ends feasible and reaches the row's target. From the repository's root:
//
//	go run ./bench/suite [-quick] [-rows REGEXP] [-families N] [-seeds 0,1,2] [-against 'DPGPD FLAGS'] [-out FOLDER]
//
// Each run takes one thread, and as many run at once as there are cores. It exits with 1 if a row misses.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

var (
	quick     = flag.Bool("quick", false, "run only the few rows that CI runs")
	names     = flag.String("rows", "", "run only the rows whose name matches this `regexp`, such as race or affine")
	generated = flag.Int("families", 0, "run so `many` generated problems of each family, in place of the rows")
	seeds     = flag.String("seeds", "0", "the seeds, as a `list` such as 0,1,2")
	against   = flag.String("against", "", "also train with this `command`: another build of dpgpd, and any flags for it")
	out       = flag.String("out", "", "keep the runs in this `folder`, as NAME.SEED")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "suite:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	scratch, err := os.MkdirTemp("", "suite")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	chosen, err := checkFlags(scratch)
	if err != nil {
		return err
	}
	dpgpd := filepath.Join(scratch, "dpgpd.exe") // Windows needs the ending
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", dpgpd, "./cmd/dpgpd").CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build dpgpd; is this the repository's root?\n%s%w", output, err)
	}
	outcomes := trainAll(ctx, dpgpd, chosen, cmp.Or(*out, scratch))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	fmt.Println(header)
	var missed []string
	for _, o := range outcomes {
		if fmt.Println(o); o.misses() > 0 {
			missed = append(missed, o.name())
		}
	}
	fmt.Printf("\n%s\n", summary(outcomes))
	if len(missed) > 0 {
		return fmt.Errorf("missed %s", strings.Join(missed, ", "))
	}
	return nil
}

// checkFlags returns the rows that the flags choose. Generated ones go in a folder.
func checkFlags(folder string) ([]row, error) {
	if flag.NArg() > 0 {
		return nil, fmt.Errorf("%q is not a flag; choose rows with -rows", flag.Arg(0))
	}
	for seed := range strings.SplitSeq(*seeds, ",") {
		if _, err := strconv.ParseUint(seed, 10, 64); err != nil {
			return nil, fmt.Errorf("-seeds takes whole numbers, such as 0,1,2, not %q", *seeds)
		}
	}
	pattern, err := regexp.Compile(*names)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	all := rows
	if *generated > 0 {
		if all, err = generate(folder, *generated); err != nil {
			return nil, err
		}
	}
	chosen := choose(all, pattern, *quick)
	if len(chosen) == 0 {
		return nil, errors.New("the flags leave no row to run")
	}
	return chosen, nil
}

func trainAll(ctx context.Context, dpgpd string, chosen []row, folder string) []outcome {
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	outcomes, seedList := make([]outcome, len(chosen)), strings.Split(*seeds, ",")
	start := func(command []string, r row, ending string) []training {
		trainings := make([]training, len(seedList))
		for i, seed := range seedList {
			group.Go(func() error {
				trainings[i] = train(ctx, command, r, seed, filepath.Join(folder, r.name()+"."+seed+ending))
				return nil
			})
		}
		return trainings
	}
	for i, r := range chosen {
		if outcomes[i] = (outcome{row: r, own: start([]string{dpgpd}, r, "")}); *against != "" {
			outcomes[i].other = start(strings.Fields(*against), r, ".other")
		}
	}
	_ = group.Wait() // no job returns an error
	return outcomes
}

// train runs a command as a user would, so that it leaves a run that can be exported.
func train(ctx context.Context, words []string, r row, seed, folder string) (t training) {
	command := exec.CommandContext(ctx, words[0], slices.Concat(r.arguments(), words[1:], []string{"--seed", seed, "--threads=1", "--out", folder, "--json"})...)
	var complaint bytes.Buffer
	command.Stderr = &complaint
	// A run that ends infeasible exits with an error, and still prints its result.
	printed, exit := command.Output()
	if state := command.ProcessState; state != nil {
		t.cpuSeconds, t.megabytes = (state.UserTime() + state.SystemTime()).Seconds(), peakMegabytes(state)
	}
	if err := json.Unmarshal(printed, &t.Result); err != nil {
		fmt.Fprintf(os.Stderr, "%s, seed %s: %s%v\n", r.name(), seed, &complaint, cmp.Or(exit, err))
		t.Result = nil
	}
	return t
}
