package export

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

var strict = []string{"-Wall", "-Wextra", "-Werror", "-pedantic", "-Wshadow", "-Wconversion"}

var unjudged feedback.Certificate

func write(t *testing.T, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func save(t *testing.T, path string, l *feedback.Law, format, name string) string {
	t.Helper()
	data, err := Encode(l, unjudged, format, name)
	if err != nil {
		t.Fatal(err)
	}
	return write(t, path, data)
}

func command(t *testing.T, stdin []byte, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	c := exec.CommandContext(t.Context(), program, args...)
	c.Stdin, c.Stderr = bytes.NewReader(stdin), &stderr
	out, err := c.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%.3000s%.3000s", program, err, &stderr, out)
	}
	return out
}

func (tr trial) raw() []byte {
	data, _ := binary.Append(nil, binary.NativeEndian, slices.Concat(tr.inputs...))
	return data
}

// check compares raw actions with the library's, after its rounding, and returns the worst error.
func (tr trial) check(t *testing.T, raw []byte, tolerance float64, round func(float64) float64) (worst float64) {
	t.Helper()
	l := tr.law
	got := make([]float64, len(tr.inputs)*len(l.Actions))
	if n, err := binary.Decode(raw, binary.NativeEndian, got); err != nil || n != len(raw) {
		t.Fatalf("%s: %d bytes for %d values", tr.name, len(raw), len(got))
	}
	for i, input := range tr.inputs {
		for j, want := range episode(l, [][]float64{input}) {
			action := got[i*len(l.Actions)+j]
			if want = round(want); action == want || math.IsNaN(action) && math.IsNaN(want) {
				continue
			}
			miss := math.Abs(action-want) / max(math.Abs(want), 1)
			if worst = max(worst, miss); !(miss <= tolerance) {
				t.Errorf("%s: action %d of %v is %v, want %v", tr.name, j, input, action, want)
				return worst
			}
		}
	}
	for i, action := range got {
		if j := i % len(l.Actions); action < l.Min[j] || action > l.Max[j] {
			t.Fatalf("%s: action %d is %v, outside its bounds", tr.name, j, action)
		}
	}
	return worst
}

func exact(x float64) float64 { return x }

func TestC(t *testing.T) {
	gcc, dir, worst := testtool.Path(t, "gcc"), t.TempDir(), 0.0
	for _, tr := range trials(t) {
		header, program := save(t, filepath.Join(dir, "policy.h"), tr.law, "c", ""), filepath.Join(dir, "act")
		command(t, nil, gcc, append(strict, "-std=c99", fmt.Sprintf("-DHEADER=%q", header), "testdata/act.c", "-o", program, "-lm")...)
		worst = max(worst, tr.check(t, command(t, tr.raw(), program), 1e-9, exact))
	}
	t.Log("worst error", worst)
}

func TestTwoHeadersLinkAcrossCAndCPlusPlus(t *testing.T) {
	gcc, gxx, dir := testtool.Path(t, "gcc"), testtool.Path(t, "g++"), t.TempDir()
	left, right := ofKind(t, "list", 3, 100), ofKind(t, "rbf", 3, 100)
	save(t, filepath.Join(dir, "left.h"), left.law, "c", "weights")
	save(t, filepath.Join(dir, "right.h"), right.law, "c", "Right_2")
	const both = "#include \"left.h\"\n#include \"right.h\"\n"
	c := write(t, filepath.Join(dir, "a.c"), []byte(both+"void from_c(const double *x, double *u) { weights(x, u); }\n"))
	cpp := write(t, filepath.Join(dir, "b.cpp"), []byte(both+`#include <cstdio>
		extern "C" void from_c(const double *, double *);
		int main() {
			double x[WEIGHTS_INPUTS], u[RIGHT_2_ACTIONS];
			while (std::fread(x, sizeof x, 1, stdin)) {
				if (LEFT) from_c(x, u); else Right_2(x, u);
				std::fwrite(u, sizeof u, 1, stdout);
			}
		}`))
	command(t, nil, gcc, append(strict, "-std=c99", "-O2", "-c", c, "-o", c+".o")...)
	for i, tr := range []trial{right, left} {
		command(t, nil, gxx, append(strict, "-O2", fmt.Sprint("-DLEFT=", i), cpp, c+".o", "-o", cpp+".exe")...)
		tr.check(t, command(t, tr.raw(), cpp+".exe"), 1e-9, exact)
	}
	save(t, filepath.Join(dir, "right.h"), right.law, "c", "weights")
	if out, _ := exec.CommandContext(t.Context(), gcc, "-fsyntax-only", c).CombinedOutput(); !bytes.Contains(out, []byte("redefinition")) {
		t.Errorf("of two policies with one name, one was silently dropped: %s", out)
	}
}

func testInPython(t *testing.T, python, format, extension string, tolerance float64, round func(float64) float64) {
	t.Helper()
	all, dir, args, worst := trials(t), t.TempDir(), []string{"-W", "error::RuntimeWarning", "testdata/act.py"}, 0.0
	for _, tr := range all {
		path := save(t, filepath.Join(dir, tr.name+extension), tr.law, format, "")
		write(t, path+".in", tr.raw())
		args = append(args, path)
	}
	command(t, nil, python, args...)
	for _, tr := range all {
		raw, err := os.ReadFile(filepath.Join(dir, tr.name+extension+".out"))
		if err != nil {
			t.Fatal(err)
		}
		worst = max(worst, tr.check(t, raw, tolerance, round))
	}
	t.Log("worst error", worst)
}

func TestNumPy(t *testing.T) {
	testInPython(t, testtool.Python(t, "numpy"), "python", ".py", 1e-9, exact)
}

func TestPythonPassesMypyAndRuff(t *testing.T) {
	mypy, ruff := testtool.Path(t, "mypy"), testtool.Path(t, "ruff")
	testtool.Python(t, "numpy")
	path := t.TempDir()
	for i, tr := range append(controllers(t), ofKind(t, "list", 3, 100), deciders(t)[1]) {
		c := []feedback.Certificate{unjudged, {Status: "feasible", JudgedOn: "model", Low: tr.inputs[0], High: tr.inputs[0]}}[i%2]
		data, err := Encode(tr.law, c, "python", "steer")
		if err != nil {
			t.Fatal(err)
		}
		write(t, filepath.Join(path, fmt.Sprintf("steer%d.py", i)), data)
	}
	command(t, nil, ruff, "check", "--no-cache", "--select", "E4,E7,E9,F,ANN", path)
	command(t, nil, mypy, "--strict", "--cache-dir", os.DevNull, path)
}

// The tolerance is one unit in float32's last place.
func TestONNX(t *testing.T) {
	testInPython(t, testtool.Python(t, "onnx", "onnxruntime"), "onnx", ".onnx", 0x1p-23, func(x float64) float64 { return float64(float32(x)) })
}

func TestLargePoliciesStaySmall(t *testing.T) {
	l := ofKind(t, "quadratic", 43, 100).law
	for format, perWeight := range map[string]int{"onnx": 20, "c": 70, "python": 70} {
		data, err := Encode(l, unjudged, format, "")
		if t.Log(format, len(data)); err != nil || len(data) > perWeight*len(l.Weights) {
			t.Errorf("%s: %d bytes for %d weights, %v", format, len(data), len(l.Weights), err)
		}
	}
}

func TestNames(t *testing.T) {
	l := ofKind(t, "affine", 3, 100).law
	for format, names := range map[string][]string{
		"c":      {"int", "class", "sin", "sinf", "y1", "main", "printf", "NAN", "M_PI", "size_t", "*/", "a b", "9lives", "_x", "é", strings.Repeat("n", 49)},
		"python": {"int", "lambda", "None", "np", "len", "range", "=1+1", "a\nb"},
		"onnx":   {"</script>"},
	} {
		for _, name := range names {
			if _, err := Encode(l, unjudged, format, name); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), fmt.Sprintf("%q", name)) {
				t.Errorf("%s named %q: %v", format, name, err)
			}
		}
		for _, name := range []string{"pendulum", "PID", "control", "steer_2", "lift", "strike", "tower", "Engine", "self"} {
			if _, err := Encode(l, unjudged, format, name); err != nil {
				t.Error(err)
			}
		}
	}
	if _, err := Encode(l, unjudged, "pyhton", ""); err == nil || !strings.Contains(err.Error(), `did you mean "python"`) {
		t.Errorf("got %v", err)
	}
}

// Every word of the standard headers, and of the export itself, is refused as a name or compiles.
func TestNoAcceptedNameClashesInC(t *testing.T) {
	gcc := testtool.Path(t, "gcc")
	testtool.Path(t, "g++")
	standard := ""
	for _, header := range strings.Fields("assert complex ctype errno fenv float inttypes limits locale math setjmp signal stdarg stdbool stddef stdio stdlib string time wchar wctype") {
		standard += "#include <" + header + ".h>\n"
	}
	l := ofCode("", nil).law
	own, err := Encode(l, unjudged, "c", "")
	if err != nil {
		t.Fatal(err)
	}
	for language, includes := range map[string]string{"-xc -std=c11": standard, "-xc": "#include <math.h>\n", "-xc++": "#include <math.h>\n"} {
		flags := strings.Fields(language)
		words := command(t, []byte(includes), gcc, append(flags, "-E", "-dD", "-P", "-")...)
		program := []byte(includes)
		for _, name := range slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`\w+`).FindAllString(string(words)+string(own), -1)))) {
			if header, err := Encode(l, unjudged, "c", name); err == nil && name != "policy_status" { // which the header named policy has
				program = fmt.Appendf(append(program, header...), "#undef %[1]s_INPUTS\n#undef %[1]s_ACTIONS\n", strings.ToUpper(name))
			}
		}
		command(t, program, gcc, append(flags, "-Werror", "-fsyntax-only", "-")...)
	}
}
