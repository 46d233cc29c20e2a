//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/solver"
)

const unknownLag = `discount = 1
horizon = 10
params = {a = 0, b = 0}
fit = {free = ["a", "b"], measured = {x = "x"}}
state = [{name = "x", init = 0, next = "a*x + b*u"}]
action = [{name = "u", min = -2, max = 2}]
objective = {maximize = "u", over = "average"}
constraint = [{name = "level", value = "x", over = "final", at_most = 1}]
policy = {features = ["1"]}
solver = {max_steps = 1e6}
`

// realLag settles at its action. It notes the episodes of each log in "calls", and fails at the one that the file "fail" numbers.
const realLag = `if [ -n "$DPGPD_LOG" ]; then
  [ "$(cat fail 2>/dev/null)" = $(($(cat calls 2>/dev/null | wc -l) + 1)) ] && { echo the rig is down >&2; exit 7; }
  echo $DPGPD_EPISODES >> calls
fi
held=$(tr -d ' \n' < $DPGPD_POLICY/policy.json | sed 's/.*"weights":\[*\([^]]*\)\].*/\1/')
awk -v held=$held -v out="${DPGPD_LOG:-/dev/null}" 'BEGIN { srand(ENVIRON["DPGPD_SEED"] + 0); print "objective,level"; print "episode,x,u" > out
  for (e = 0; e < ENVIRON["DPGPD_EPISODES"] + 0; e++) { x = sum = 0
    for (t = 0; t < 10; t++) { u = held + ENVIRON["DPGPD_EXPLORE"]*3.4*(rand() - 0.5); u = u > 2 ? 2 : u < -2 ? -2 : u
      print e "," x "," u > out; sum += u; x = 0.5*x + 0.5*u + 0.05*(rand() - 0.5) }
    print sum/10 "," x } }'`

// lagResumes finishes an interrupted run, and checks that it asks only for the steps that its logs lack.
func lagResumes(t *testing.T, dir string) {
	t.Helper()
	logs, _ := filepath.Glob(filepath.Join(dir, "logs", "???.csv"))
	kept, steps := map[string]string{}, 0
	for _, log := range logs {
		kept[log] = textOf(t, log)
		steps += strings.Count(kept[log], "\n") - 1
	}
	got := decode[resultJSON](t, dpgpd(t, exitDone, "train", "--resume", dir, "--simulator", realLag, "--json").stdout)
	if u := got.Objective.Mean; got.Status != solver.Feasible || got.JudgedOn != "simulator" || u < 0.9 || u > 1.01 {
		t.Errorf("got %+v", got.Result)
	}
	for _, episodes := range strings.Fields(textOf(t, "calls")) {
		steps += 10 * decode[int](t, episodes)
	}
	if len(kept) != 2 || steps != 100 || got.SimulatorSteps != steps {
		t.Errorf("after %d logs it took %d steps in all, and says %d", len(kept), steps, got.SimulatorSteps)
	}
	for log, text := range kept {
		if textOf(t, log) != text {
			t.Errorf("%s was written over", log)
		}
	}
}

func lagIsUsable(t *testing.T, dir string) {
	t.Helper()
	dpgpd(t, exitDone, "report", dir)
	mentions(t, dpgpd(t, exitDone, "export", dir, "--format", "c", "--out", "-").stdout, "action")
	onModel := decode[resultJSON](t, dpgpd(t, exitDone, "eval", dir, "--episodes=200", "--json").stdout)
	if !near(onModel.Constraints[0].Mean, onModel.Objective.Mean, 0.05) {
		t.Errorf("the fitted model does not settle at its action: %+v", onModel.Result)
	}
}

func TestLearningResumesFromItsLogs(t *testing.T) {
	fixtures, _ := filepath.Abs("testdata/format4")
	store := func(name string) {
		if _, err := os.Stat(filepath.Join(fixtures, name)); *writeFixtures && err != nil {
			os.Remove(filepath.Join("run", run.ReportFile))
			if err := os.CopyFS(filepath.Join(fixtures, name), os.DirFS("run")); err != nil {
				t.Fatal(err)
			}
		}
	}
	t.Chdir(t.TempDir())
	putText(t, "fail", "3")
	got := dpgpd(t, exitFailed, "train", putText(t, "lag.toml", unknownLag), "--out", "run", "--simulator", realLag, "--simulator-steps=100", "--simulator-episodes=200")
	mentions(t, got.stderr, "the rig is down", "--resume run --simulator COMMAND")
	store("interrupted")
	putText(t, "fail", "")
	putText(t, "calls", "")
	lagResumes(t, "run")
	store("finished")
	lagIsUsable(t, "run")
}

func TestLearningGoesOnFromAFittedFile(t *testing.T) {
	t.Chdir(t.TempDir())
	putText(t, "lag.toml", unknownLag+`fitted = {rows = 50, covered = {of = ["x"], low = [-2], high = [2], outside = 0.02}}`)
	got := dpgpd(t, exitDone, "train", "lag.toml", "--out", "run", "--simulator", realLag, "--simulator-steps=30", "--simulator-episodes=200", "--set=level=5")
	mentions(t, got.stdout, run.ReportFile)
}

// No later version may need the files of testdata/format4 changed. Their run.json has lost its folder, by hand.
func TestStoredFormat4RunsOpenAndResume(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format4")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	printed := decode[any](t, dpgpd(t, exitDone, "train", "--resume", "finished", "--json").stdout)
	if stored := decode[any](t, textOf(t, "finished", run.ResultFile)); !contains(printed, stored) {
		t.Errorf("printed %v, stored %v", printed, stored)
	}
	lagIsUsable(t, "finished")
	lagIsUsable(t, "interrupted")
	lagResumes(t, "interrupted")
}

// dpgpd fit made the file, from 400 steps of x' = 0.7x + 0.4u - 0.05x³ with a little noise.
func TestAStoredFittedNetworkGivesTheSameObjective(t *testing.T) {
	got := objectiveOf(t, append([]string{"eval", "testdata/format4/fitted-network.toml", "--episodes=100"}, onOracle...)...)
	if want := solver.Number(0.4052029368127362); !near(got, want, 1e-9) {
		t.Errorf("got %v, want %v", got, want)
	}
}
