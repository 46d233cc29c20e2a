package export

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

const plant = `discount = 0.9
state = [{name = "x", size = 2, init = 0, next = "x + u"}]
objective.minimize = "sum(x)"
params.gains = [1, 3, 2, 0.5]
let.miss = "gains[1] - x[0]"
[[action]]
name = "u"
size = 2
`

const ownParts = `min = "[max(-2, last - 1), -3]"
max = "[last + 1, 2.1]"
[policy]
observe = ["miss", "x[1]"]
base = ["[interp(miss, [-1, 0, 0.5, 2], gains) + 0.1*integral, gains[obs[1] + 2] - 2]"]
%s
[[policy.state]]
name = "last"
init = 0.25
next = "u[0]"
[[policy.state]]
name = "integral"
init = -1
next = "clip(integral + 0.1*miss - last/8, -5, 5)"
`

// spoil puts a NaN and each infinity in each of two inputs, at steps apart.
func spoil(inputs [][]float64) {
	for i := range 6 {
		inputs[7*i][i%2] = []float64{math.NaN(), math.Inf(1), math.Inf(-1)}[i%3]
	}
}

// controllers have every part that a law can have, alone and together. Their inputs are one episode.
func controllers(t *testing.T) (all []trial) {
	t.Helper()
	for name, text := range map[string]string{
		"network": "min = -1\n[policy]\nhidden = [5, 3]", "memory": "[policy]\nmemory = 2", "table": "[policy]\nfeatures = ['gains[x + 2]', 'cos(x[0])']",
		"own": fmt.Sprintf(ownParts, ""), "whole": fmt.Sprintf(ownParts, "hidden = [8, 8]\nmemory = 3"),
	} {
		problem, err := envs.Parse("p.toml", []byte(plant+text), nil)
		if err != nil {
			t.Fatal(err)
		}
		basis, err := features.New(model.Of(problem), "")
		if err != nil {
			t.Fatal(err)
		}
		random, tr := rand.New(rand.NewPCG(5, 6)), trial{name: "steps-" + name}
		weights := make([]float64, basis.Network().Weights())
		for i := range weights {
			weights[i] = 0.25 * random.NormFloat64()
		}
		for i := range 200 {
			scale := []float64{1, 1, 1, 1, 200}[i/41*(i%2)] // the last ones drive the memory to its limit
			tr.inputs = append(tr.inputs, []float64{float64(float32(scale * random.NormFloat64())), float64(float32(random.NormFloat64()))})
		}
		spoil(tr.inputs[20:])
		if tr.law, err = basis.Law(nil, weights); err != nil {
			t.Fatal(err)
		}
		all = append(all, tr)
	}
	return all
}

// episode acts as a policy.Controller does.
func episode(l *feedback.Law, inputs [][]float64) (actions []float64) {
	kept := l.Start()
	for _, input := range inputs {
		action, next := l.Step(input, kept)
		if slices.ContainsFunc(slices.Concat(input, action, next), feedback.NotFinite) {
			action, next = l.SafeAction(input, kept), kept
		}
		actions, kept = append(actions, action...), next
	}
	return actions
}

func checkEpisode(t *testing.T, name string, raw []byte, want []float64, tolerance float64) {
	t.Helper()
	got := make([]float64, len(raw)/8)
	if _, err := binary.Decode(raw, binary.NativeEndian, got); err != nil || !floats.EqualApprox(got, want, tolerance) {
		t.Errorf("%s: got %v\nwant %v", name, got[:min(len(got), 8)], want[:8])
	}
}

func saveFloat32(t *testing.T, path string, l *feedback.Law, format string) string {
	t.Helper()
	data, err := EncodeFloat32(l, unjudged, format, "")
	if err != nil {
		t.Fatal(err)
	}
	return write(t, path, data)
}

func TestWholeControllersInC(t *testing.T) {
	gcc, dir := testtool.Path(t, "gcc"), t.TempDir()
	run := func(tr trial, header string, flags ...string) []byte {
		program := filepath.Join(dir, "steps")
		command(t, nil, gcc, slices.Concat(strict, flags, []string{fmt.Sprintf("-DHEADER=%q", header), "testdata/steps.c", "-o", program, "-lm"})...)
		return command(t, tr.raw(), program)
	}
	for _, tr := range controllers(t) {
		want := episode(tr.law, tr.inputs)
		header := save(t, filepath.Join(dir, "policy.h"), tr.law, "c", "")
		checkEpisode(t, tr.name, run(tr, header, "-std=c99", "-DREAL=double"), want, 1e-12)
		if tr.name == "steps-whole" {
			checkEpisode(t, "C++", run(tr, header, "-xc++", "-DREAL=double"), want, 1e-12)
		}
		single := run(tr, saveFloat32(t, header, tr.law, "c"), "-std=c99", "-DREAL=float", "-Wdouble-promotion", "-ffp-contract=off")
		if checkEpisode(t, tr.name+" in float32", single, want, 1e-4); tr.name == "steps-own" {
			checkEpisode(t, "the law that stands for float32, to the bit", single, episode(tr.law.InFloat32(), tr.inputs), 0)
		}
		checkEpisode(t, tr.name+", as judged for float32", single, episode(tr.law.InFloat32(), tr.inputs), 1e-4)
	}
}

func TestWholeControllersInPythonAndONNX(t *testing.T) {
	python, dir := testtool.Python(t, "numpy", "onnx", "onnxruntime"), t.TempDir()
	all, args := controllers(t), []string{"-W", "error::RuntimeWarning", "testdata/act.py"}
	for _, tr := range all {
		path := filepath.Join(dir, tr.name)
		for _, file := range []string{save(t, path+".py", tr.law, "python", ""), save(t, path+".onnx", tr.law, "onnx", ""), saveFloat32(t, path+".f32.onnx", tr.law, "onnx")} {
			write(t, file+".in", tr.raw())
			args = append(args, file)
		}
	}
	command(t, nil, python, args...)
	for _, tr := range all {
		for extension, tolerance := range map[string]float64{".py": 1e-12, ".onnx": 2e-6, ".f32.onnx": 1e-4} {
			raw, err := os.ReadFile(filepath.Join(dir, tr.name+extension+".out"))
			if err != nil {
				t.Fatal(err)
			}
			checkEpisode(t, tr.name+extension, raw, episode(tr.law, tr.inputs), tolerance)
		}
	}
}

func TestExportsDefineTheirInputs(t *testing.T) {
	all := controllers(t)
	l := all[slices.IndexFunc(all, func(tr trial) bool { return tr.name == "steps-own" })].law
	for _, format := range Formats() {
		data, err := Encode(l, unjudged, format, "")
		for _, want := range []string{"miss = gains[1] - x[0]", "gains = [1, 3, 2, 0.5]"} {
			if err != nil || !strings.Contains(string(data), want) {
				t.Errorf("%s lacks %s: %v", format, want, err)
			}
		}
	}
}

func TestANameInPythonMayBeOneOfItsOwn(t *testing.T) {
	tr := ofCode("", nil)
	for _, name := range []string{"step", "start", "status", "MEMORY"} {
		path := save(t, filepath.Join(t.TempDir(), "p.py"), tr.law, "python", name)
		script := fmt.Sprintf("import runpy; print(runpy.run_path(%q)[%q]([1, 2, 3])[0])", path, name)
		if out := command(t, nil, testtool.Python(t, "numpy"), "-c", script); strings.TrimSpace(string(out)) != "3.0" {
			t.Errorf("%s gave %s", name, out)
		}
	}
}

func TestFloat32IsRefusedWhereItCannotHoldThePolicy(t *testing.T) {
	l := ofCode("", nil).law
	if _, err := EncodeFloat32(l, unjudged, "python", ""); err == nil {
		t.Error("python was written in float32")
	}
	l.Weights[0] = 2 * math.MaxFloat32
	if _, err := EncodeFloat32(l, unjudged, "c", ""); err == nil {
		t.Error("an infinite weight was written")
	}
}
