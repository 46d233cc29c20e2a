package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/policy"
)

func TestExportWritesWhatTheLibraryDoes(t *testing.T) {
	dir, _ := trainCart(t, exitDone, briefly...)
	stored := filepath.Join(dir, run.PolicyFile)
	p, err := policy.Load(stored)
	if err != nil {
		t.Fatal(err)
	}
	for file, format := range map[string]string{"steer.h": "c", "steer.py": "python", "steer.ONNX": "onnx"} {
		var want strings.Builder
		if err := p.Export(&want, format, "steer"); err != nil {
			t.Fatal(err)
		}
		out := filepath.Join(t.TempDir(), file)
		got := decode[exported](t, dpgpd(t, exitDone, "export", dir, "--out", out, "--name", "steer", "--json").stdout)
		if textOf(t, out) != want.String() || got.Format != format || !slices.Equal(got.Inputs, p.Inputs()) {
			t.Errorf("%s differs from the library's export: %+v", file, got)
		}
		if dpgpd(t, exitDone, "export", stored, "--format", format, "--out", "-", "--name", "steer").stdout != want.String() {
			t.Errorf("%s differs on standard output", format)
		}
	}
}

func TestExportAndReportRefuseBadInputAndLoseNothing(t *testing.T) {
	dir, _ := trainCart(t, exitDone, briefly...)
	stored, out := filepath.Join(dir, run.PolicyFile), putText(t, filepath.Join(t.TempDir(), "old.h"), "old")
	before := textOf(t, stored)
	for want, args := range map[string][]string{
		"add --out":        {"export", dir, "--format", "c"},
		"needs a --format": {"export", dir, "--out", out + ".txt"},
		`mean "python"`:    {"export", dir, "--out", out, "--format", "pyhton"},
		`"int" cannot`:     {"export", dir, "--out", out, "--name", "int"},
		"no folder":        {"export", dir, "--out", filepath.Join(dir, "absent", "a.h")},
		"is a folder":      {"export", dir, "--out", dir, "--format", "c"},
		"would overwrite":  {"export", dir, "--out", stored, "--format", "c"},
		"not a policy":     {"export", filepath.Join(dir, run.ResultFile), "--out", out},
		"an input":         {"report", dir, "--out", stored},
		"part of a run":    {"export", stored, "--out", filepath.Join(dir, run.ResultFile), "--format", "c"},
		"did not write":    {"report", dir, "--out", putText(t, out+".toml", "discount = 1")},
		"writes to a file": {"report", dir, "--out", "-"},
		"needs a RUN":      {"report"},
		"no run":           {"report", dir, t.TempDir(), "--out", out},
	} {
		mentions(t, dpgpd(t, exitBadInput, args...).stderr, want)
	}
	if textOf(t, out) != "old" || textOf(t, stored) != before {
		t.Error("a refused command changed a file")
	}
	putText(t, stored, strings.Replace(before, `"format": 4`, `"format": 5`, 1))
	mentions(t, dpgpd(t, exitBadInput, "export", dir, "--out", out).stderr, run.PolicyFile, "upgrade")
}

func TestExportWarnsOfAPolicyThatIsNotCertified(t *testing.T) {
	dir, _ := trainCart(t, exitDone, append([]string{"--set", "effort=1e-12"}, briefly...)...)
	for _, from := range []string{dir, filepath.Join(dir, run.PolicyFile)} {
		got := dpgpd(t, exitDone, "export", from, "--format", "c", "--out", "-")
		mentions(t, got.stderr, "violated", "not certified")
		mentions(t, got.stdout, "Verdict: violated, on the model. This controller is NOT CERTIFIED", "judged from")
	}
	if err := os.Remove(filepath.Join(dir, run.ResultFile)); err != nil {
		t.Fatal(err)
	}
	got := dpgpd(t, exitDone, "export", dir, "--format", "c", "--out", "-")
	mentions(t, got.stderr, "has not finished")
	mentions(t, got.stdout, "Verdict: not known")
}

func TestAnEarlierVersionsRunIsExportedWithItsVerdict(t *testing.T) {
	for from, verdict := range map[string]string{
		storedCopy(t, "auto", "finished"):                            "Verdict: feasible, on the model.",
		storedCopy(t, "auto", "interrupted"):                         "Verdict: not known",
		filepath.Join(storedFolder, "auto/finished", run.PolicyFile): "Verdict: not known",
	} {
		for _, format := range exportFormats {
			mentions(t, dpgpd(t, exitDone, "export", from, "--format", format, "--out", "-").stdout, verdict, "never outside")
		}
	}
}

func TestAnEditedPolicyLosesItsCertificate(t *testing.T) {
	dir, _ := trainCart(t, exitDone, briefly...)
	stored := filepath.Join(dir, run.PolicyFile)
	judged := textOf(t, stored)
	putText(t, stored, strings.ReplaceAll(judged, "\n", "\r\n"))
	dpgpd(t, exitDone, "report", dir)
	head, weights, _ := strings.Cut(judged, `"weights"`)
	putText(t, stored, head+`"weights"`+strings.Replace(weights, ".", ".1", 1))
	for _, from := range []string{dir, stored} {
		mentions(t, dpgpd(t, exitDone, "export", from, "--format", "c", "--out", "-").stdout, "Verdict: not known")
	}
	mentions(t, dpgpd(t, exitDone, "export", dir, "--format", "c", "--out", "-").stderr, "has changed", "not certified")
	mentions(t, dpgpd(t, exitDone, "eval", dir, "--episodes=100").stderr, "as it is now")
	mentions(t, dpgpd(t, exitBadInput, "report", dir).stderr, "not the policy that was judged", "--resume")
	if dpgpd(t, exitDone, "train", "--resume", dir); textOf(t, stored) != judged {
		t.Error("the judged policy did not come back")
	}
}

func TestReportRewritesARunsPageAndComparesRuns(t *testing.T) {
	first, _ := trainCart(t, exitDone, briefly...)
	second, _ := trainCart(t, exitDone, append([]string{"--seed", "1"}, briefly...)...)
	trained := textOf(t, first, run.ReportFile)
	putText(t, filepath.Join(first, run.ReportFile), "lost")
	if dpgpd(t, exitDone, "report", first); textOf(t, first, run.ReportFile) != trained {
		t.Error("report and train write different pages")
	}
	t.Chdir(t.TempDir())
	mentions(t, dpgpd(t, exitDone, "report", first, second).stdout, "wrote report.html")
	mentions(t, textOf(t, run.ReportFile), "2 runs compared", "solver.seed")
}

// In float32, 2²⁴ + 1 is 2²⁴, so this controller never sees its time run out.
const stoppedClock = `discount = 1
horizon = 20
params.epoch = 16777216
state = [{name = "elapsed", init = 1, next = "elapsed"}]
action = [{name = "u", min = 0, max = 1}]
policy.base = ["(epoch + elapsed) - epoch < 1 ? 1000 : -1000"]
objective.minimize = "u"
constraint = [{name = "duty", value = "u", at_most = 6}]
solver.max_steps = 1e6
`

func TestFloat32IsExportedOnlyIfTheBudgetsHold(t *testing.T) {
	problem := putText(t, filepath.Join(t.TempDir(), "clock.toml"), stoppedClock)
	sound, stopped, out := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b"), filepath.Join(t.TempDir(), "p.h")
	dpgpd(t, exitDone, "train", problem, "--out", stopped, "--precision", "f64")
	mentions(t, dpgpd(t, exitBadInput, "export", stopped, "--out", out, "--precision", "f32").stderr, `in float32 the budget "duty" is violated at 20`)
	if _, err := os.Stat(out); err == nil {
		t.Error("the refused export was written")
	}
	dpgpd(t, exitDone, "train", problem, "--out", sound, "--set", "epoch=0")
	mentions(t, dpgpd(t, exitDone, "export", sound, "--out", out, "--precision", "f32").stderr, "checked in float32")
	if text := textOf(t, out); strings.Contains(text, "double") || !strings.Contains(text, "float *action") || !strings.Contains(text, "feasible, on the model.\n// The verdict on its budgets holds in float32.") {
		t.Errorf("got %s", text)
	}
	mentions(t, dpgpd(t, exitDone, "export", filepath.Join(sound, run.PolicyFile), "--out", out, "--precision", "f32").stderr, "not checked")
	mentions(t, dpgpd(t, exitBadInput, "export", sound, "--out", out, "--precision", "f16").stderr, "f32")
}

// With the action 1024*(x - 1), the budget fails where x rounds to 1.
const fineLevel = `discount = 1
horizon = 20
params.level = 1
state = [{name = "x", init = "level", next = "x"}]
action = [{name = "u", min = 0, max = 1}]
policy.features = "affine"
objective.minimize = "u"
constraint = [{name = "duty", value = "u", at_least = 1}]
solver.max_steps = 1e6
`

func TestFloat32ONNXRecordsWhereItsVerdictHolds(t *testing.T) {
	problem, out := putText(t, filepath.Join(t.TempDir(), "level.toml"), fineLevel), filepath.Join(t.TempDir(), "p.onnx")
	records := func(holds, fails, doc string) {
		t.Helper()
		mentions(t, textOf(t, out), fmt.Sprintf("verdict_holds_in\x12%c%s", len(holds), holds), fmt.Sprintf("verdict_fails_in\x12%c%s", len(fails), fails), doc)
	}
	for _, c := range []struct {
		level             float64
		holds, fails, doc string
		says              []string
	}{
		{1 + 0x1p-7, `["float32","TF32","bfloat16"]`, `[]`, "holds in float32, TF32, bfloat16.", []string{"checked in float32, TF32, bfloat16:"}},
		{1 + 0x1p-10, `["float32","TF32"]`, `["bfloat16"]`, "operands in bfloat16.", []string{`in bfloat16 the budget "duty" is violated at 0`, "INFERENCE_PRECISION_HINT", "checked in float32, TF32:"}},
		{1 + 0x1p-12, `["float32"]`, `["TF32","bfloat16"]`, "operands in TF32 or bfloat16.", []string{`in TF32 the budget "duty" is violated at 0`, "--noTF32", "use_tf32=0"}},
		{1 + 0x3p-12, `["float32","TF32"]`, `["bfloat16"]`, "holds in float32, TF32.", []string{"in TF32 the objective is 20, where in float64 it is 15"}},
	} {
		dir := filepath.Join(t.TempDir(), "run")
		dpgpd(t, exitDone, "train", problem, "--out", dir, "--set", fmt.Sprint("level=", c.level))
		stored := filepath.Join(dir, run.PolicyFile)
		p, err := policy.Load(stored)
		if err != nil {
			t.Fatal(err)
		}
		feedback.Of(p).Weights = []float64{1024, -1024}
		text, err := p.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		putText(t, stored, string(text))

		mentions(t, dpgpd(t, exitDone, "export", dir, "--out", out, "--precision", "f32").stderr, c.says...)
		records(c.holds, c.fails, c.doc)
		dpgpd(t, exitDone, "export", stored, "--out", out, "--precision", "f32")
		records("[]", "[]", "were not checked")
		if said := dpgpd(t, exitDone, "export", dir, "--format", "c", "--out", "-", "--precision", "f32").stderr; strings.Contains(said, "TF32") {
			t.Errorf("C was judged in TF32: %s", said)
		}
	}
}
