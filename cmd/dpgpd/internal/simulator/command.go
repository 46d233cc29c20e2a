// Package simulator runs a user's command as a solver.Simulator, and reads the tables of episodes that it prints.
package simulator

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
	// stderrKept is how much of the end of the standard error a message quotes.
	stderrKept = 2000
	// pipeGrace is the wait for a child that outlives the command and holds its output open.
	pipeGrace = 300 * time.Millisecond
)

// Command is a simulator that the shell runs. The line must come from the user's own command line, and never from a file.
func Command(line string, spec *model.Spec) solver.Simulator {
	return func(ctx context.Context, p *policy.Policy, episodes int, seed int32) ([][]float64, error) {
		dir, err := os.MkdirTemp("", "dpgpd-policy-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		if err := export(dir, p); err != nil {
			return nil, err
		}
		running, stop := context.WithCancel(ctx)
		defer stop()
		stdout, stderr := &capped{most: bytesBesides + episodes*bytesPerEpisode, stop: stop}, &tail{}
		command := shell(running, line)
		command.Env = append(os.Environ(), "DPGPD_POLICY="+dir, fmt.Sprint("DPGPD_EPISODES=", episodes), fmt.Sprint("DPGPD_SEED=", seed))
		command.Stdout, command.Stderr, command.WaitDelay = stdout, stderr, pipeGrace
		var rows [][]float64
		switch err = command.Run(); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case running.Err() != nil:
			err = fault.Input("the simulator printed too many rows: over %d bytes for %d episodes (DPGPD_EPISODES)", stdout.most, episodes)
		case err != nil && !errors.Is(err, exec.ErrWaitDelay):
			err = fmt.Errorf("the simulator failed: %w", err)
		default:
			if rows, err = Parse("the simulator's output", stdout.text.Bytes(), spec); err == nil && len(rows) != episodes {
				err = fault.Input("the simulator must print a row for each episode: DPGPD_EPISODES was %d, and it printed %d", episodes, len(rows))
			}
		}
		if text := strings.TrimSpace(strings.ToValidUTF8(string(stderr.text), "")); err != nil && text != "" {
			err = fmt.Errorf("%w\nIts standard error ends:\n%s", err, text)
		}
		return rows, err
	}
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
	text bytes.Buffer
	most int
	stop func()
}

func (c *capped) Write(data []byte) (int, error) {
	if c.text.Len()+len(data) > c.most {
		c.stop()
		return 0, io.ErrShortWrite
	}
	return c.text.Write(data)
}

// tail keeps the end of what is written.
type tail struct{ text []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.text = append(t.text, data...)
	t.text = t.text[max(len(t.text)-stderrKept, 0):]
	return len(data), nil
}
