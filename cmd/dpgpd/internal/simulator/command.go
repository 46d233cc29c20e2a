// Package simulator runs a user's command as a solver.Simulator or Collector, and reads the tables of episodes that it prints.
package simulator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

const (
	// The output may take so many bytes for each episode, and so many besides.
	bytesPerEpisode, bytesBesides = 4 << 10, 1 << 20
	// pipeGrace is the wait for a child that outlives the command and holds its output open.
	pipeGrace = 300 * time.Millisecond
)

// Command is a simulator that the shell runs.
type Command struct {
	// Line must come from the user's own command line, and never from a file.
	Line string
	// Patience, if not 0, is how long it may go without printing a row.
	Patience time.Duration
	// Stderr gets its standard error, as it comes.
	Stderr io.Writer
}

var (
	errSilent  = errors.New("silent")
	errEndless = errors.New("endless")
)

// For binds the command to a problem.
func (c Command) For(spec *model.Spec) solver.Simulator {
	environment := sync.OnceValues(func() ([]string, error) { return environmentOf(spec) })
	return func(ctx context.Context, p *policy.Policy, episodes int, seed int32) ([][]float64, error) {
		env, err := environment()
		if err != nil {
			return nil, err
		}
		return c.call(ctx, spec, env, p, episodes, seed)
	}
}

// environmentOf is the user's, with what every call on a problem is told.
func environmentOf(spec *model.Spec) ([]string, error) {
	// A simulator takes the mere presence of these for a request, so none may be inherited.
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == "DPGPD_LOG" || name == "DPGPD_EXPLORE" || name == "DPGPD_MEASURED"
	})
	// Python would hold its rows back until the end, and seem silent.
	env = append(env, "PYTHONUNBUFFERED=1", fmt.Sprint("DPGPD_HORIZON=", spec.Horizon), fmt.Sprint("DPGPD_DISCOUNT=", spec.Discount), fmt.Sprint("DPGPD_DT=", spec.Dt))
	if spec.Fit == nil {
		return env, nil
	}
	open, err := spec.Fit.Open()
	if err != nil {
		return nil, err
	}
	return append(env, "DPGPD_MEASURED="+strings.Join(model.ElementNames(open.Measured), ",")), nil
}

// call runs the command once, and reads the table that it prints.
func (c Command) call(ctx context.Context, spec *model.Spec, env []string, p *policy.Policy, episodes int, seed int32) ([][]float64, error) {
	dir, err := os.MkdirTemp("", "dpgpd-policy-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := export(dir, p); err != nil {
		return nil, err
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	patience := cmp.Or(c.Patience, math.MaxInt64)
	silence := time.AfterFunc(patience, func() { stop(errSilent) })
	defer silence.Stop()
	stdout := &capped{most: bytesBesides + episodes*bytesPerEpisode, stop: stop, heard: func() { silence.Reset(patience) }}
	command := shell(running, c.Line)
	command.Env = slices.Concat(env, []string{"DPGPD_POLICY=" + dir, fmt.Sprint("DPGPD_EPISODES=", episodes), fmt.Sprint("DPGPD_SEED=", seed)})
	command.Stdout, command.Stderr, command.WaitDelay = stdout, c.Stderr, pipeGrace
	switch err = command.Run(); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(context.Cause(running), errSilent):
		return nil, fmt.Errorf("the simulator was stopped, since it printed no row for %v. If it is only slow, flush each row, or raise --simulator-timeout", patience)
	case running.Err() != nil:
		return nil, fault.Input("the simulator printed too many rows: over %d bytes for %d episodes (DPGPD_EPISODES)", stdout.most, episodes)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, fmt.Errorf("the simulator failed: %w", err)
	}
	rows, err := parse(stdout.text.Bytes(), spec)
	if err == nil && len(rows) != episodes {
		err = fault.Input("the simulator must print a row for each episode: DPGPD_EPISODES was %d, and it printed %d", episodes, len(rows))
	}
	return rows, err
}

func export(dir string, p *policy.Policy) error {
	err := p.Save(filepath.Join(dir, "policy.json"))
	for format, file := range map[string]string{"python": "policy.py", "c": "policy.h", "onnx": "policy.onnx"} {
		err = errors.Join(err, atomicfile.Write(filepath.Join(dir, file), func(w io.Writer) error { return p.Export(w, format, "") }))
	}
	return err
}

// capped stops a command that prints without end.
type capped struct {
	text  bytes.Buffer
	most  int
	stop  func(error)
	heard func()
}

func (c *capped) Write(data []byte) (int, error) {
	if c.text.Len()+len(data) > c.most {
		c.stop(errEndless)
		return 0, io.ErrShortWrite
	}
	c.heard()
	return c.text.Write(data)
}
