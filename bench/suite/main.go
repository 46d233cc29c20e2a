// Command suite trains the default method on hard problems, and prints a Markdown table of how it did.
// A row passes if every seed ends feasible and reaches the row's target. From the repository's root:
//
//	go run ./bench/suite [-quick] [-rows REGEXP] [-seeds 0,1,2] [-threads N] [-out FOLDER]
//
// It exits with 1 if a row misses.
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
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/solver"
)

var (
	quick   = flag.Bool("quick", false, "run only the few rows that CI runs")
	names   = flag.String("rows", "", "run only the rows whose PROBLEM.FEATURES matches this `regexp`, such as race or affine")
	seeds   = flag.String("seeds", "0", "the seeds, as a `list` such as 0,1,2")
	threads = flag.Uint("threads", 0, "CPU threads for each run (default: all)")
	out     = flag.String("out", "", "keep the runs in this `folder`, as PROBLEM.FEATURES.SEED")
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
	chosen, err := checkFlags()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "suite")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	dpgpd, runs := filepath.Join(scratch, "dpgpd.exe"), *out // Windows needs the ending
	if runs == "" {
		runs = scratch
	}
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", dpgpd, "./cmd/dpgpd").CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build dpgpd; is this the repository's root?\n%s%w", output, err)
	}

	fmt.Println(header)
	var outcomes []outcome
	var missed []string
	for _, r := range chosen {
		o := outcome{row: r}
		for seed := range strings.SplitSeq(*seeds, ",") {
			result, err := train(ctx, dpgpd, r, seed, filepath.Join(runs, r.name()+"."+seed))
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				fmt.Fprintf(os.Stderr, "%s, seed %s: %v\n", r.name(), seed, err)
			}
			o.results = append(o.results, result)
		}
		fmt.Println(o)
		if outcomes = append(outcomes, o); !o.passes() {
			missed = append(missed, r.name())
		}
	}
	fmt.Printf("\n%s\n", summary(outcomes))
	if len(missed) > 0 {
		return fmt.Errorf("missed %s", strings.Join(missed, ", "))
	}
	return nil
}

// checkFlags returns the rows that the flags choose.
func checkFlags() ([]row, error) {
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
	chosen := choose(pattern, *quick)
	if len(chosen) == 0 {
		return nil, errors.New("the flags leave no row to run")
	}
	return chosen, nil
}

// train runs the command as a user would, so that it leaves a run that can be exported.
func train(ctx context.Context, dpgpd string, r row, seed, folder string) (*solver.Result, error) {
	command := exec.CommandContext(ctx, dpgpd, append(r.arguments(), "--seed", seed, "--out", folder, "--json")...)
	if *threads > 0 {
		command.Args = append(command.Args, fmt.Sprintf("--threads=%d", *threads))
	}
	var complaint bytes.Buffer
	command.Stderr = &complaint
	// A run that ends infeasible exits with an error, and still prints its result.
	printed, exit := command.Output()
	var result solver.Result
	if err := json.Unmarshal(printed, &result); err != nil {
		return nil, fmt.Errorf("%s%w", &complaint, cmp.Or(exit, err))
	}
	return &result, nil
}
