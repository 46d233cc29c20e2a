//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/solver"
)

const pump = `discount = 1
horizon = 1
state = [{name = "x", init = 0, next = "x"}]
action = [{name = "u", min = 0, max = 10}]
noise = [{name = "w", draw = "uniform(-1, 1)"}]
objective = {maximize = "u"}
constraint = [{name = "wear", value = "u + w", at_most = 4}, {name = "jam", value = "w > 2", over = "ever", at_most = 0.5}]
policy = {features = ["1"], base = ["0"]}
solver = {max_steps = 1e6}
`

// hardPump wears twice as fast as the model. It logs each call, and fails at the call that the file "fail" numbers.
const hardPump = `echo $DPGPD_EPISODES >> calls
[ "$(cat fail 2>/dev/null)" = $(wc -l < calls) ] && { echo the rig is down >&2; exit 7; }
for f in policy.py policy.h policy.onnx; do test -s $DPGPD_POLICY/$f || exit 1; done
u=$(tr -d ' \n' < $DPGPD_POLICY/policy.json | sed 's/.*"weights":\[*\([^]]*\)\].*/\1/')
awk -v u=$u 'BEGIN { srand(ENVIRON["DPGPD_SEED"] + 0); print "jam,constraint.wear,objective"
  for (i = 0; i < ENVIRON["DPGPD_EPISODES"]; i++) print 0 "," 2*u + 2*rand() - 1 "," u }'`

func putPump(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	putText(t, "pump.toml", pump)
}

func TestTrainingOnASimulatorResumesAfterItFails(t *testing.T) {
	putPump(t)
	putText(t, "pump.toml", strings.Replace(pump, `, base = ["0"]`, "", 1))
	putText(t, "fail", "3")
	got := dpgpd(t, exitFailed, "train", "pump.toml", "--out", "run", "--simulator", hardPump, "--simulator-episodes", "2000", "--tensorboard", "board")
	mentions(t, got.stderr, "exit status 7", "the rig is down", "kept the policy", "--simulator COMMAND")
	if strings.Contains(textOf(t, "run", run.RecordFile), "awk") {
		t.Error("the run stores the command")
	}
	if files, _ := filepath.Glob("board/events.out.tfevents.*"); len(files) != 1 {
		t.Errorf("TensorBoard's files are %v", files)
	}
	mentions(t, dpgpd(t, exitBadInput, "train", "--resume", "run").stderr, "give it again")
	result := decode[resultJSON](t, dpgpd(t, exitDone, "train", "--resume", "run", "--simulator", hardPump, "--json").stdout)
	if u := result.Objective.Mean; result.JudgedOn != "simulator" || u < 1.9 || u > 2 || result.Model.Constraints[0].Mean > 2.1 {
		t.Errorf("got %+v", result.Result)
	}
	mentions(t, textOf(t, "run", run.PolicyFile), `"status":"`+result.Status+`","judged_on":"simulator","policy_sha256"`)
	rounds, _ := filepath.Glob("run/rounds/1-*")
	for _, from := range []string{rounds[0], filepath.Join(rounds[0], run.PolicyFile)} {
		mentions(t, dpgpd(t, exitDone, "export", from, "--format", "c", "--out", "-").stdout, "Verdict: not known")
	}
	if calls := strings.Fields(textOf(t, "calls")); strings.Join(calls, " ") != "100 200 300 300 400 500 500" {
		t.Errorf("the calls took %v episodes, of which the third failed", calls)
	}
	mentions(t, dpgpd(t, exitDone, "train", "--resume", "run").stdout, "episodes of the simulator", "model")
}

func TestBadTablesNameTheirCause(t *testing.T) {
	putPump(t)
	for table, want := range map[string]string{
		`objective,wear,jam\n1,2,0`:               "DPGPD_EPISODES was 2, and it printed 1",
		`objective,wear,jam\n1,2,0\n1,3,0\n1,4,0`: "it printed 3",
		`objective,jam\n1,0\n2,0`:                 `no column "wear"`,
		`objective,wear,jam\n1,2,0\n1,worn,0`:     "worn",
		`objective,wear,jam\n1,2,0\n1,nan,0`:      "wear",
		`objective,wear,jam\n1,2,0\n1,3,0.5`:      "0 or 1",
	} {
		mentions(t, dpgpd(t, exitBadInput, "eval", "pump.toml", "--episodes", "4", "--simulator", "printf '"+table+"\n'").stderr, want)
	}
	mentions(t, dpgpd(t, exitBadInput, "eval", "pump.toml", "--episodes", "4", "--simulator", "yes 1,2,0").stderr, "too many rows")
	putText(t, "rig.csv", "\ufeffRig 4\r\nObjective;Wear ;jam\r\n"+strings.Repeat("1,5;3,5;0\r\n2,5;4,25;0\r\n", 8))
	got := decode[resultJSON](t, dpgpd(t, exitDone, "eval", "pump.toml", "--from", "rig.csv", "--json").stdout)
	if got.Objective.Mean != 2 || got.Status != solver.Borderline || !strings.Contains(strings.Join(got.Notes, " "), "more episodes") {
		t.Errorf("got %+v", got.Result)
	}
}

func TestAModelThatNoActionMovesIsNotShown(t *testing.T) {
	putPump(t)
	putText(t, "still.toml", strings.NewReplacer(`"u + w"`, `"w"`, `maximize = "u"`, `maximize = "w"`).Replace(pump))
	putText(t, "rig.csv", "objective,wear,jam\n1,2,0\n2,3,0\n")
	for file, shown := range map[string]bool{"pump.toml": true, "still.toml": false} {
		got := decode[resultJSON](t, dpgpd(t, exitDone, "eval", file, "--from", "rig.csv", "--json").stdout)
		if (got.Model != nil) != shown || strings.Contains(got.Summary, "model") != shown || got.Objective.Mean != 1.5 {
			t.Errorf("%s gave %s", file, got.Summary)
		}
	}
}

func TestASimulatorIsToldTheEpisodesLength(t *testing.T) {
	putPump(t)
	putText(t, "pump.toml", strings.Replace(pump, "discount = 1\nhorizon = 1", "discount = 0.75\nhorizon = 7\ndt = 0.25", 1))
	const echo = `echo objective,wear,jam; echo "$DPGPD_HORIZON$DPGPD_DISCOUNT,$DPGPD_DT,False"`
	got := decode[resultJSON](t, dpgpd(t, exitDone, "eval", "pump.toml", "--episodes", "1", "--json", "--simulator", echo).stdout)
	if got.Objective.Mean != 70.75 || got.Constraints[0].Mean != 0.25 {
		t.Errorf("got %+v", got.Result)
	}
}

func TestASimulatorThatHangsIsHeardAndStopped(t *testing.T) {
	putPump(t)
	const hangs = "echo waiting for a licence >&2; sleep 600"
	mentions(t, dpgpd(t, exitFailed, "eval", "pump.toml", "--simulator", hangs, "--simulator-timeout", "1s").stderr, "waiting for a licence", "no row for 1s")
	got := dpgpd(t, exitFailed, "train", "pump.toml", "--out", "run", "--time-limit", "1", "--simulator", hangs)
	mentions(t, got.stderr, "waiting for a licence", "no row for 5s", "kept the policy")
}

func TestCtrlCEndsTheSimulatorsChildren(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	if err := syscall.Mkfifo(pipe, 0o666); err != nil {
		t.Fatal(err)
	}
	// The pipe opens when the child starts, and ends when it dies.
	p := startProcess(t, "", "eval", putText(t, filepath.Join(dir, "pump.toml"), pump), "--simulator", "sleep 60 > "+strconv.Quote(pipe)+" & wait")
	held, err := os.Open(pipe)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	start := time.Now()
	if err := p.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	p.expect(t, exitInterrupted)
	if _, _ = held.Read(make([]byte, 1)); time.Since(start) > 50*time.Second {
		t.Error("the child slept on")
	}
}
