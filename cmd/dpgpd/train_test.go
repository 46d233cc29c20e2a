package main

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/solver"
)

const cartFile = "testdata/cart.toml"

// trainCart trains the cart in a new folder.
func trainCart(t *testing.T, wantStatus int, flags ...string) (dir string, got outcome) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "run")
	return dir, dpgpd(t, wantStatus, append([]string{"train", cartFile, "--out", dir}, flags...)...)
}

var briefly = []string{"--method", "sampled", "--iterations", "20"}

func textOf(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func putText(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTrainPrintsOneObjectAndFillsANewFolder(t *testing.T) {
	text := textOf(t, cartFile)
	t.Chdir(t.TempDir())
	args := append([]string{"train", putText(t, "cart.toml", text), "--json", "--set", "effort=0.25", "--set", "solver.seed=7"}, briefly...)
	for _, dir := range []string{filepath.Join("runs", "cart-1"), filepath.Join("runs", "cart-2")} {
		got := dpgpd(t, exitDone, args...)
		mentions(t, got.stderr, "backend: cpu", dir)
		printed := decode[resultJSON](t, got.stdout)
		stored := decode[solver.Result](t, textOf(t, dir, run.ResultFile))
		if printed.Run != dir || printed.Objective != stored.Objective || printed.Seed != 7 || *printed.Constraints[0].AtMost != 0.25 {
			t.Errorf("printed %s", got.stdout)
		}
		if rows := strings.Count(textOf(t, dir, run.MetricsFile), "\n"); rows != 21 || textOf(t, dir, run.ProblemFile) != text {
			t.Errorf("%s has %d lines of metrics, or another problem", dir, rows)
		}
	}
}

func TestBadInputExits2AndLeavesNoFolder(t *testing.T) {
	cart, _ := filepath.Abs(cartFile)
	t.Chdir(t.TempDir())
	for _, c := range []struct{ args, says string }{
		{"", "needs a PROBLEM"},
		{"nav-ab", `did you mean "nav-abs"`},
		{"nav-abs --method sample", "auto, sampled, approx"},
		{"nav-abs --method=", "needs a value"},
		{"nav-abs --backend gpu", "auto, cpu, cuda"},
		{"nav-abs --backend cuda:999", "unavailable"},
		{"nav-abs --backend=", "need a value"},
		{"nav-abs --precision 64", "f32, f64"},
		{"nav-abs --threads 0", "1 or more"},
		{"nav-abs --iterations 2.5", "whole number"},
		{"nav-abs --eta nan", "finite"},
		{"nav-abs --seed -1", "from 0 up"},
		{"nav-abs --time-limit soon", "--time-limit"},
		{"nav-abs --checkpoint-every 0s", "above 0"},
		{"nav-abs --out=", "needs a folder"},
		{"nav-abs --set sped=3", `did you mean "speed"`},
		{"nav-abs --set solver.etta=3", `did you mean "eta"`},
		{"nav-abs --method riccati --out a/b/c", "auto"},
		{"CART --set drag", "KEY=VALUE"},
		{"CART --set param.mass=2", "mass"},
		{"--resume nowhere", "no such folder"},
		{"--resume CART", "it is a file"},
	} {
		args := strings.Fields("train " + c.args)
		if i := slices.Index(args, "CART"); i >= 0 {
			args[i] = cart
		}
		got := dpgpd(t, exitBadInput, args...)
		mentions(t, got.stderr, c.says)
		if entries, _ := os.ReadDir("."); len(entries) > 0 || got.stdout != "" {
			t.Fatalf("train %s left %v, and printed %q", c.args, entries, got.stdout)
		}
	}
}

func TestResumeTakesTheSameCommandAndRefusesAnother(t *testing.T) {
	flags := append([]string{"--json", "--set", "drag=0.8"}, briefly...)
	dir, first := trainCart(t, exitDone, flags...)
	again := dpgpd(t, exitDone, append([]string{"train", cartFile, "--out", dir, "--resume", dir, "--threads", "1"}, flags...)...)
	if again.stdout != first.stdout {
		t.Errorf("a finished run printed\n%s\nand then\n%s", first.stdout, again.stdout)
	}
	for _, other := range []string{"--iterations=21", "--seed=1", "--set=drag=0.7", "--set=solver.eta=1", "--out=elsewhere", "nav-abs"} {
		mentions(t, dpgpd(t, exitBadInput, "train", "--resume", dir, other).stderr, "conflicts with --resume")
	}
	mentions(t, dpgpd(t, exitBadInput, "train", "nav-abs", "--out", dir).stderr, "already holds a run")
	mentions(t, dpgpd(t, exitBadInput, "train", dir).stderr, "is a run, not a problem")
}

func TestRunKeepsToItsOwnCopyOfTheProblem(t *testing.T) {
	text, dir := textOf(t, cartFile), filepath.Join(t.TempDir(), "run")
	file := putText(t, filepath.Join(t.TempDir(), "cart.toml"), text)
	dpgpd(t, exitDone, append([]string{"train", file, "--out", dir, "--precision", "f64"}, briefly...)...)
	want := textOf(t, dir, run.PolicyFile)
	for _, made := range []string{run.ResultFile, run.CheckpointFile, run.PolicyFile} {
		os.Remove(filepath.Join(dir, made))
	}
	putText(t, file, strings.Replace(text, "0.9", "0.5", 1))
	mentions(t, dpgpd(t, exitDone, "train", "--resume", dir).stderr, "has changed since the run began")
	if textOf(t, dir, run.PolicyFile) != want {
		t.Error("the resumed run has another policy")
	}
	putText(t, filepath.Join(dir, run.ProblemFile), text+"# a remark")
	mentions(t, dpgpd(t, exitBadInput, "eval", dir).stderr, "put it back")
}

func TestDivergenceStopsAndKeepsTheLastGoodPolicy(t *testing.T) {
	dir, got := trainCart(t, exitFailed, "--method", "sampled", "--set", "drag=1e6")
	mentions(t, got.stderr, "iteration", "NaN", "kept the policy")
	mentions(t, dpgpd(t, exitDone, "eval", dir, "--set", "drag=0.5").stderr, "has not finished")
}

func TestInfeasibleProblemExits3WithTheBestValue(t *testing.T) {
	for _, method := range []string{"auto", "riccati"} {
		dir, got := trainCart(t, exitInfeasible, "--method", method, "--set", "effort=-1", "--set", "solver.max_steps=2e7")
		mentions(t, got.stdout, "cart: violated", "effort must be at most -1; the best value reached is")
		if again := dpgpd(t, exitInfeasible, "train", "--resume", dir); again.stdout != got.stdout {
			t.Errorf("%s printed\n%s\nand then\n%s", method, got.stdout, again.stdout)
		}
		mentions(t, dpgpd(t, exitDone, "eval", dir, "--episodes=100").stdout, "violated")
	}
}

func TestDefaultTrainingIsFeasibleAndPricesItsBudget(t *testing.T) {
	dir, got := trainCart(t, exitDone, "--tau", "0.1")
	mentions(t, got.stderr, "ignores tau;")
	mentions(t, got.stdout, "cart: feasible", "at most 0.3", "Loosening effort a little would lower the objective", "auto ", run.ReportFile)
	mentions(t, textOf(t, dir, run.ReportFile), "effort")
}

func TestTimeLimitEndsTheSearchAndStillCertifies(t *testing.T) {
	_, got := trainCart(t, exitDone, "--method", "sampled", "--iterations", "1e9", "--time-limit", "50ms", "--json")
	if result := decode[solver.Result](t, got.stdout); result.Stop != "time_limit" || result.Episodes != 4000 {
		t.Errorf("got %s", got.stdout)
	}
}

// cartEffort is the closed form of the discounted sum of u², under u = gain·x.
func cartEffort(drag, gain float64) (sum float64) {
	variance := 4.0 / 3
	for step := range 40 {
		sum += math.Pow(0.8, float64(step)) * gain * gain * variance
		variance = (drag+gain)*(drag+gain)*variance + 0.01
	}
	return sum
}

func TestEvalMatchesTheClosedFormOnAChangedPlant(t *testing.T) {
	dir, _ := trainCart(t, exitDone, briefly...)
	gain := decode[struct{ Weights [][]float64 }](t, textOf(t, dir, run.PolicyFile)).Weights[0][0]
	means := map[solver.Number]bool{}
	for flag, drag := range map[string]float64{"--seed=0": 0.9, "--seed=1": 0.9, "--set=param.drag=1.1": 1.1} {
		result := decode[solver.Result](t, dpgpd(t, exitDone, "eval", dir, "--episodes", "2e4", "--json", flag).stdout)
		effort := result.Constraints[0]
		if want := cartEffort(drag, gain); !(math.Abs(float64(effort.Mean)-want) < 4*float64(effort.StdErr)) || result.Episodes != 20000 || result.Method != "sampled" {
			t.Errorf("%s: got %+v, want an effort of %g", flag, result, want)
		}
		means[effort.Mean] = true
	}
	if len(means) != 3 {
		t.Errorf("the three evaluations gave only %v", means)
	}
	mentions(t, dpgpd(t, exitBadInput, "eval", dir, "--set", "solver.eta=1").stderr, "do not apply")
}

func TestVersionAndCompletion(t *testing.T) {
	if got := dpgpd(t, exitDone, "--version").stdout; len(strings.Fields(got)) != 2 {
		t.Errorf("got %q", got)
	}
	mentions(t, dpgpd(t, exitDone, "completion", "bash").stdout, "__start_dpgpd")
	mentions(t, dpgpd(t, exitDone, "__complete", "train", "nav-").stdout, "nav-abs", "nav-zone")
	mentions(t, dpgpd(t, exitDone, "__complete", "train", "nav-abs", "--method", "").stdout, "riccati")
}
