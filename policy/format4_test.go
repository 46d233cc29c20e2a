package policy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

// certifiedSample is a base law alone. It has the states last, from 5, and total, which adds up x[1]². Its actions are:
//
//	rate   100, from last - 1 to min(last + 1, x[0] > 0 ? 9 : 4). Nothing else reads x[0]
//	flow   0, from max(x[1], 2) to 50
//	gear   5, of -3, 2 and 5
//	count  -7, a whole number from -7 to -2.5
//	span   x[2], from 1 to 9, once per episode
//	free   x[2]²
func certifiedSample(t *testing.T) (*Policy, string) {
	t.Helper()
	p, err := Load("testdata/format4.json")
	text, readErr := os.ReadFile("testdata/format4.json")
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	return p, strings.ReplaceAll(string(text), "\r", "")
}

// troubledEpisode gives its inputs and, for each, the actions and then the status. The square of huge must overflow.
func troubledEpisode(huge float64) (inputs, want [][]float64) {
	nan, inf := math.NaN(), math.Inf(1)
	for _, step := range [][2][]float64{
		{{1, 3, nan}, {4, 3, 2, -3, 1, 0, 2}}, // span is not yet decided
		{{1, 3, 4}, {6, 3, 5, -7, 4, 16, 0}},
		{{nan, 3, 7}, {5, 3, 2, -3, 4, 0, 2}}, // the comparison would cap rate at 4
		{{-1, inf, 7}, {4, 2, 2, -3, 4, 0, 2}},
		{{-inf, 1, 1}, {5, 2, 2, -3, 4, 0, 2}},
		{{1, 3, huge}, {5, 3, 2, -3, 4, 0, 1}},  // an action overflows
		{{1, -huge, 1}, {5, 2, 2, -3, 4, 0, 1}}, // a state does
		{{2, 0, 0.5}, {7, 2, 5, -7, 4, 0.25, 0}},
		{{2, 0, 0.25}, {8, 2, 5, -7, 4, 0.0625, 1}},
	} {
		inputs, want = append(inputs, step[0]), append(want, step[1])
	}
	return inputs, want
}

func TestActGivesTheSafeActionAndRecovers(t *testing.T) {
	p, _ := certifiedSample(t)
	controller := p.Start()
	inputs, want := troubledEpisode(1e308)
	for i, input := range inputs {
		action, err := controller.Act(input)
		status, statusErr := p.Status(input)
		if got := append(action, float64(status)); !slices.Equal(got, want[i]) || statusErr != nil || (err != nil) != (want[i][2] == 2) {
			t.Errorf("for %v: got %v, %v, %v, want %v", input, got, err, statusErr, want[i])
		}
	}
	if status, err := p.Status([]float64{1}); status == StatusOK || !errors.Is(err, fault.ErrInput) {
		t.Errorf("an input of the wrong length gave %v, %v", status, err)
	}
}

func output(t *testing.T, stdin []byte, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	c := exec.CommandContext(t.Context(), program, args...)
	c.Stdin, c.Stderr = bytes.NewReader(stdin), &stderr
	out, err := c.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%.3000s", program, err, &stderr)
	}
	return out
}

func raw(rows [][]float64) []byte {
	data, _ := binary.Append(nil, binary.NativeEndian, slices.Concat(rows...))
	return data
}

func checkRaw(t *testing.T, name string, data []byte, want [][]float64) {
	t.Helper()
	got := make([]float64, len(data)/8)
	if _, err := binary.Decode(data, binary.NativeEndian, got); err != nil || !slices.Equal(got, slices.Concat(want...)) {
		t.Errorf("%s: got %v, %v\nwant %v", name, got, err, want)
	}
}

func exportTo(t *testing.T, path string, export func(io.Writer, string, string) error, format string) {
	t.Helper()
	var code bytes.Buffer
	if err := errors.Join(export(&code, format, ""), os.WriteFile(path, code.Bytes(), 0o666)); err != nil {
		t.Fatal(err)
	}
}

func TestCGivesTheSafeActionAndRecovers(t *testing.T) {
	p, _ := certifiedSample(t)
	gcc, header := testtool.Path(t, "gcc"), filepath.Join(t.TempDir(), "policy.h")
	build := []string{"-Wall", "-Wextra", "-Werror", "-O2", "-DWITH_STATUS", fmt.Sprintf("-DHEADER=%q", header), "internal/export/testdata/steps.c", "-o", header + ".exe", "-lm"}
	for real, export := range map[string]func(io.Writer, string, string) error{"double": p.Export, "float": p.ExportFloat32} {
		exportTo(t, header, export, "c")
		output(t, nil, gcc, append(build, "-DREAL="+real)...)
		inputs, want := troubledEpisode(map[string]float64{"double": 1e308, "float": 1e30}[real])
		for i, row := range want { // the step's own result follows
			want[i] = append(row, map[bool]float64{true: 1}[row[2] == 2])
		}
		checkRaw(t, real, output(t, raw(inputs), header+".exe"), want)
	}
	if said, _ := exec.CommandContext(t.Context(), gcc, "-ffast-math", "-fsyntax-only", header).CombinedOutput(); !bytes.Contains(said, []byte("tests for NaN")) {
		t.Errorf("it builds with no tests for NaN: %s", said)
	}
}

func TestPythonAndONNXGiveTheSafeActionAndRecover(t *testing.T) {
	p, _ := certifiedSample(t)
	python, path := testtool.Python(t, "numpy", "onnx", "onnxruntime"), filepath.Join(t.TempDir(), "steps-status")
	exportTo(t, path+".py", p.Export, "python")
	exportTo(t, path+".onnx", p.Export, "onnx-status")
	exportTo(t, path+".f32.onnx", p.ExportFloat32, "onnx-status")
	args, want := []string{"-W", "error::RuntimeWarning", "internal/export/testdata/act.py"}, [][]float64{}
	for file, huge := range map[string]float64{path + ".py": 1e308, path + ".onnx": 1e30, path + ".f32.onnx": 1e30} {
		var inputs [][]float64
		inputs, want = troubledEpisode(huge)
		if args = append(args, file); os.WriteFile(file+".in", raw(inputs), 0o666) != nil {
			t.Fatal("cannot write ", file)
		}
	}
	output(t, nil, python, args...)
	for _, file := range args[3:] {
		data, _ := os.ReadFile(file + ".out")
		checkRaw(t, filepath.Base(file), data, want)
	}
}

func TestFormat4IsWrittenAsItIsRead(t *testing.T) {
	p, text := certifiedSample(t)
	if data, err := p.MarshalJSON(); err != nil || string(data) != text {
		t.Errorf("got %s, %v", data, err)
	}
	if low, high := p.Range(); p.Verdict() != "feasible" || !slices.Equal(low, []float64{-1, 0, 0.5}) || !slices.Equal(high, []float64{2, 3, 5}) {
		t.Errorf("got %q from %v to %v", p.Verdict(), low, high)
	}
}

func TestExportsBeginWithTheVerdict(t *testing.T) {
	_, text := certifiedSample(t)
	const unknown, noRange = "Verdict: not known. This controller is NOT CERTIFIED", "status is never outside"
	for _, c := range []struct {
		old, new, verdict string
		ranged            bool
	}{
		{"\n", "\r\n\t", "Verdict: feasible, on the model.", true},
		{`"feasible"`, `"borderline"`, "Verdict: borderline, on the model. This controller is NOT CERTIFIED", true},
		{`"model","low":[-1,0,0.5],"high":[2,3,5]`, `"simulator"`, "Verdict: feasible, on the simulator.", false},
		{`"certificate"`, `"lost"`, unknown, false},
		{"const 100", "const 101", unknown, false},
		{"    [0]\n", "    [1e-9]\n", unknown, false},
	} {
		p, err := loadText(t, strings.ReplaceAll(text, c.old, c.new))
		if err != nil {
			t.Fatal(err)
		}
		if status, _ := p.Status([]float64{9, 9, 9}); (status == StatusOutside) != c.ranged {
			t.Errorf("with %q, the status is %v", c.new, status)
		}
		for format, before := range map[string]string{"c": "DO NOT EDIT.\n// ", "python": "DO NOT EDIT.\n# ", "onnx": ""} {
			var code strings.Builder
			err := p.Export(&code, format, "")
			if got := strings.ReplaceAll(code.String(), "\r", ""); err != nil || !strings.Contains(got, before+c.verdict) || strings.Contains(got, noRange) == c.ranged {
				t.Errorf("with %q, %s gives %.600q, %v", c.new, format, got, err)
			}
		}
	}
}

func TestALawWithoutItsSafeActionGivesNaN(t *testing.T) {
	p, _ := certifiedSample(t)
	action, err := feedback.Wrap[Policy](feedback.Of(p).WithoutSafeAction()).Start().Act([]float64{math.NaN(), 1, 1})
	if err == nil || len(action) != 6 || !math.IsNaN(action[2]) {
		t.Errorf("got %v, %v", action, err)
	}
}

func TestDamageToFormat4IsRefusedByCause(t *testing.T) {
	_, text := certifiedSample(t)
	for _, c := range [][3]string{
		{`"format": 4`, `"format": 3`, "it says format 3, but has parts of format 4"},
		{`"feasible"`, `"fine\n#error"`, `unknown status "fine\n#error"`},
		{`"model"`, `"paper"`, `judged on "paper"`},
		{`[-1,0,0.5]`, `[-1,0]`, "3 inputs, but its certificate has 2 values of low"},
		{`[-1,0,0.5]`, `[-1,null,0.5]`, "input 1 no range"},
		{`[-1,0,0.5]`, `[-1,0,6]`, "input 2 no range: 6 to 5"},
	} {
		if _, err := loadText(t, strings.Replace(text, c[0], c[1], 1)); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("got %v, want %q", err, c[2])
		}
	}
}
