//go:build unix

package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

// asCommand, in the environment, makes the test binary act as dpgpd. Its value may name a hardship.
const (
	asCommand    = "DPGPD_TEST_AS_COMMAND"
	onSmallDisk  = "small disk"
	unprivileged = "unprivileged"
)

func TestMain(m *testing.M) {
	hardship, found := os.LookupEnv(asCommand)
	if !found {
		os.Exit(m.Run())
	}
	var err error
	switch {
	case hardship == onSmallDisk:
		err = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4096, Max: 4096})
	case hardship == unprivileged && os.Getuid() == 0:
		const nobody = 65534 // root could write to a read-only folder
		err = syscall.Setuid(nobody)
	}
	if err != nil {
		panic(err)
	}
	main()
}

// process is dpgpd in a process of its own.
type process struct {
	*exec.Cmd
	stderr bytes.Buffer
	ended  chan struct{}
}

func startProcess(t *testing.T, hardship string, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.CommandContext(t.Context(), os.Args[0], args...), ended: make(chan struct{})}
	p.Env, p.Stderr = append(os.Environ(), asCommand+"="+hardship), &p.stderr
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.Wait() // ProcessState has the status
		close(p.ended)
	}()
	return p
}

// expect waits for the exit status, and returns standard error.
func (p *process) expect(t *testing.T, wantStatus int) string {
	t.Helper()
	if <-p.ended; p.ProcessState.ExitCode() != wantStatus {
		t.Fatalf("%v: %v, want status %d\n%s", p.Args[1:], p.ProcessState, wantStatus, &p.stderr)
	}
	return p.stderr.String()
}

// await waits until the path exists or the process has ended.
func (p *process) await(path string) {
	for {
		select {
		case <-p.ended:
			return
		case <-time.After(200 * time.Microsecond):
			if _, err := os.Stat(path); err == nil {
				return
			}
		}
	}
}

func sameAsUnbroken(t *testing.T, dir, unbroken string) {
	t.Helper()
	for _, file := range []string{run.PolicyFile, run.MetricsFile} {
		if textOf(t, dir, file) != textOf(t, unbroken, file) {
			t.Errorf("%s differs from an unbroken run's", filepath.Join(dir, file))
		}
	}
}

func TestSignalSavesAndExits130(t *testing.T) {
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		dir := filepath.Join(t.TempDir(), "run")
		p := startProcess(t, "", "train", cartFile, "--method=sampled", "--iterations=1e9", "--checkpoint-every=1h", "--out", dir)
		p.await(dir)
		mentions(t, dpgpd(t, exitBadInput, "train", "--resume", awaitLock(dir)).stderr, "another process")
		if err := p.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		mentions(t, p.expect(t, exitInterrupted), "kept the policy of iteration", "dpgpd train --resume "+dir)
		mentions(t, dpgpd(t, exitDone, "eval", dir, "--episodes=100", "--json").stdout, `"stop": "unfinished"`)
	}
}

func TestSignalEndsWorkThatCannotBeCancelled(t *testing.T) {
	command := exec.CommandContext(t.Context(), os.Args[0], "train", "/dev/stdin")
	command.Env = append(os.Environ(), asCommand+"=")
	pipe, err := command.StdinPipe()
	if err = errors.Join(err, command.Start()); err != nil {
		t.Fatal(err)
	}
	// This is more than a pipe holds, so the command is reading once it returns. The rest never comes.
	_, err = pipe.Write(bytes.Repeat([]byte{'\n'}, 2<<20))
	if err = errors.Join(err, command.Process.Signal(os.Interrupt)); err != nil {
		t.Fatal(err)
	}
	if err := command.Wait(); command.ProcessState.ExitCode() != exitInterrupted {
		t.Errorf("got %v", err)
	}
}

func awaitLock(dir string) string {
	for tries := 0; run.StateOf(dir) != run.Locked && tries < 10_000; tries++ {
		time.Sleep(time.Millisecond)
	}
	return dir
}

func TestFullDiskLosesNothing(t *testing.T) {
	flags := []string{"--method=sampled", "--iterations=200"}
	unbroken, _ := trainCart(t, exitDone, flags...)
	dir := filepath.Join(t.TempDir(), "run")
	p := startProcess(t, onSmallDisk, append([]string{"train", cartFile, "--checkpoint-every=1ns", "--out", dir}, flags...)...)
	mentions(t, p.expect(t, exitFailed), "cannot write", run.MetricsFile, "dpgpd train --resume "+dir)
	mentions(t, dpgpd(t, exitDone, "train", "--resume", dir).stderr, "after iteration")
	sameAsUnbroken(t, dir, unbroken)
}

func TestReadOnlyFolder(t *testing.T) {
	parent := t.TempDir()
	dir := filepath.Join(parent, "run")
	dpgpd(t, exitDone, append([]string{"train", cartFile, "--out", dir}, briefly...)...)
	chmod := func(mode string) {
		if out, err := exec.Command("chmod", "-R", mode, filepath.Dir(parent)).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	defer chmod("u+w")
	chmod("a=rX")
	startProcess(t, unprivileged, "train", "--resume", dir).expect(t, exitDone)
	startProcess(t, unprivileged, "eval", dir, "--episodes=100").expect(t, exitDone)
	fresh := startProcess(t, unprivileged, append([]string{"train", "nav-abs", "--out", filepath.Join(parent, "new")}, briefly...)...)
	mentions(t, fresh.expect(t, exitFailed), "cannot write to "+parent+": permission denied")

	chmod("u+w")
	os.Remove(filepath.Join(dir, run.ResultFile))
	chmod("a=rX")
	mentions(t, startProcess(t, unprivileged, "train", "--resume", dir).expect(t, exitFailed), "cannot write to "+dir+": permission denied")
}

func TestKilledRunsResumeToTheSameBits(t *testing.T) {
	for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
		killAndResume(t, signal, 3, cartFile+" --method=auto --set=solver.max_steps=2e7", cartFile+" --method=sampled --iterations=100", cartFile+" --method=pgdual --iterations=100")
	}
}

// A race of networks has the most state to lose: optimizers, frames, gauges and multipliers.
func TestKilledRacesOfNetworksResumeToTheSameBits(t *testing.T) {
	for _, signal := range []os.Signal{os.Kill, os.Interrupt} {
		killAndResume(t, signal, 10, "testdata/tank.toml --features=affine --hidden=4,4 --memory=1 --set=solver.max_steps=1e7")
	}
}

func TestFiftyKills(t *testing.T) {
	testtool.Long(t)
	killAndResume(t, os.Kill, 17, "nav-abs --method=auto", "burgers --method=sampled --iterations=400", "nav-abs --method=pgdual --iterations=400")
}

// An interrupt, unlike a kill, saves the state that a cancelled iteration leaves.
func TestManyInterrupts(t *testing.T) {
	testtool.Long(t)
	const small = " --set=solver.max_steps=1e8"
	killAndResume(t, os.Interrupt, 8, cartFile, "../../examples/thruster.toml"+small, "../../examples/crane.toml"+small,
		cartFile+" --method=sampled --features=rbf --set=solver.samples=2000 --iterations=30", cartFile+" --method=sampled --critic=sgd --iterations=500",
		"nav-quadratic --method=exact", "nav-quadratic --method=approx")
}

// killAndResume signals each job that many times, in as many runs as it takes. Checkpoints come so
// often that many kills land in one.
func killAndResume(t *testing.T, signal os.Signal, kills int, jobs ...string) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, job := range jobs {
		fresh := func() (dir string, args []string) {
			dir = filepath.Join(t.TempDir(), "run")
			return dir, append(strings.Fields("train "+job), "--out", dir, "--checkpoint-every=2ms")
		}
		unbroken, args := fresh()
		p := startProcess(t, "", args...)
		p.await(unbroken)
		began := time.Now()
		<-p.ended
		span, runs, status := time.Since(began), 0, exitDone
		if p.ProcessState.ExitCode() == exitInfeasible { // the verdict is for other tests
			status = exitInfeasible
		}
		p.expect(t, status)
		for killed := 0; killed < kills; runs++ {
			dir, args := fresh()
			for ; ; killed++ {
				p := startProcess(t, "", append(args, fmt.Sprint("--threads=", 1+random.IntN(3)))...)
				if p.await(dir); killed < kills {
					// The first kill comes the moment that the folder exists.
					time.Sleep(time.Duration(min(float64(killed), 1) * random.Float64() * float64(span) / 2))
					_ = p.Process.Signal(signal) // it may have ended
				}
				if <-p.ended; p.ProcessState.Exited() && p.ProcessState.ExitCode() != exitInterrupted {
					p.expect(t, status)
					break
				}
				args = []string{"train", "--resume", dir, "--checkpoint-every=2ms"}
			}
			sameAsUnbroken(t, dir, unbroken)
		}
		t.Logf("%s: %d kills in %d runs", job, kills, runs)
	}
}
