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

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

// shop has every kind of decision. order and trade get gates.
const shop = `discount = 0.9
state = [{name = "x", size = 2, init = 0, next = "x"}]
objective.minimize = "(order > 0) + (trade != 0)"
action = [
  {name = "steer", min = -1},
  {name = "price", values = [2.5, 0.1, -1, 1.3, -2]},
  {name = "order", integer = true, min = 0, max = 4},
  {name = "side", size = 2, values = [1, 0]},
  {name = "trade", min = -2, max = 2},
  {name = "gear", values = [-1, 0, 1]},
  {name = "only", values = [0.7]},
  {name = "count", integer = true%s},
%s]
[policy]
base = ["x[0]", "x[0]", "2*x[1]", "x", "x[0]", "x[1]", "x[0]", "2*x[0]"%s]
%s
`

func shopLaw(t *testing.T, weight func() float64, parts ...any) *feedback.Law {
	t.Helper()
	problem, err := envs.Parse("p.toml", fmt.Appendf(nil, shop, parts...), nil)
	if err != nil {
		t.Fatal(err)
	}
	basis, err := features.New(model.Of(problem).Gated(), "")
	if err != nil {
		t.Fatal(err)
	}
	weights := make([]float64, basis.Network().Weights())
	for i := range weights {
		weights[i] = weight()
	}
	l, err := basis.Law(nil, weights)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// deciders are a base law alone, on inputs that tie, and a network with all that a law can have. Some inputs are not finite.
func deciders(t *testing.T) []trial {
	t.Helper()
	const varying = `, min = "-abs(x[1])", max = "-x[1]"`
	ties := trial{name: "steps-ties", law: shopLaw(t, func() float64 { return 0 }, varying, "", "", "")}
	for a := -3.0; a <= 3; a += 0.25 {
		for b := -2.0; b <= 2; b += 0.25 {
			ties.inputs = append(ties.inputs, []float64{a, b})
		}
	}
	random := rand.New(rand.NewPCG(7, 8))
	whole := trial{name: "steps-decisions", law: shopLaw(t, func() float64 { return 0.05 * random.NormFloat64() }, varying,
		`{name = "pipe", values = [0.3, 0.5, 0.7], per = "episode"}, {name = "crew", integer = true, max = "9 + x[0]", per = "episode"}, {name = "tank", per = "episode"}`,
		`, -9, "5 + x[0]", "x[1]"`, "hidden = [6, 4]\nmemory = 2\nstate = [{name = 'narrow', init = 0, next = '(pipe == 0.3) + (price == 0.1)'}]")}
	for range 500 {
		whole.inputs = append(whole.inputs, []float64{float64(float32(1.5 * random.NormFloat64())), float64(float32(1.5 * random.NormFloat64()))})
	}
	all := []trial{ties, whole}
	for i := range all {
		spoil(all[i].inputs[20:])
	}
	return all
}

// checkDecisions wants the library's very decisions, to the bit, in a runtime whose ends round as given.
func (tr trial) checkDecisions(t *testing.T, runtime string, raw []byte, round func(float64) float64) {
	t.Helper()
	want := episode(tr.law, tr.inputs)
	got := make([]float64, len(want))
	if n, err := binary.Decode(raw, binary.NativeEndian, got); err != nil || n != len(raw) {
		t.Fatalf("%s in %s: %d bytes for %d values", tr.name, runtime, len(raw), len(want))
	}
	for k, action := range got {
		step, i := k/len(tr.law.Actions), k%len(tr.law.Actions)
		c, same := tr.law.Choices[i], math.Abs(action-want[k]) < 1e-4
		if c.Discrete() || c.Gated && want[k] == 0 {
			same = math.Float64bits(action) == math.Float64bits(round(want[k])) && c.Allows(want[k]) && fmt.Sprint(action) != "-0"
		}
		if !same || c.Held && single(action) != single(got[i]) {
			t.Fatalf("%s in %s: at step %d, %s is %v, want %v", tr.name, runtime, step, tr.law.Actions[i], action, want[k])
		}
	}
}

func single(x float64) float64 { return float64(float32(x)) }

func TestTheTrialsReachEveryDecision(t *testing.T) {
	tr := deciders(t)[1]
	seen := map[string]bool{}
	for k, action := range episode(tr.law, tr.inputs) {
		seen[fmt.Sprint(tr.law.Actions[k%len(tr.law.Actions)], "=", action)] = true
	}
	for want := range strings.FieldsSeq("price=-1 price=-2 price=0.1 price=1.3 price=2.5 order=0 order=1 order=4 side[1]=0 side[1]=1 trade=0 trade=2 gear=0 count=-3 count=2 pipe=0.3") {
		if !seen[want] {
			t.Errorf("%s never comes up", want)
		}
	}
}

func TestCMakesTheSameDecisions(t *testing.T) {
	gcc, dir := testtool.Path(t, "gcc"), t.TempDir()
	header, program := filepath.Join(dir, "policy.h"), filepath.Join(dir, "steps")
	for _, tr := range deciders(t) {
		run := func(flags ...string) []byte {
			command(t, nil, gcc, slices.Concat(strict, flags, []string{"-std=c99", fmt.Sprintf("-DHEADER=%q", header), "testdata/steps.c", "-o", program, "-lm"})...)
			return command(t, tr.raw(), program)
		}
		save(t, header, tr.law, "c", "")
		tr.checkDecisions(t, "C", run("-DREAL=double"), exact)
		saveFloat32(t, header, tr.law, "c")
		tr.checkDecisions(t, "float32 C", run("-DREAL=float", "-Wdouble-promotion"), single)
		judged, _ := binary.Append(nil, binary.NativeEndian, episode(tr.law.InFloat32(), tr.inputs))
		tr.checkDecisions(t, "the law that stands for float32", judged, exact)
	}
}

func TestPythonAndONNXMakeTheSameDecisions(t *testing.T) {
	python, dir := testtool.Python(t, "numpy", "onnx", "onnxruntime"), t.TempDir()
	all, args := deciders(t), []string{"-W", "error::RuntimeWarning", "testdata/act.py"}
	for _, tr := range all {
		path := filepath.Join(dir, tr.name)
		for _, file := range []string{save(t, path+".py", tr.law, "python", ""), save(t, path+".onnx", tr.law, "onnx", ""), saveFloat32(t, path+".f32.onnx", tr.law, "onnx")} {
			write(t, file+".in", tr.raw())
			args = append(args, file)
		}
	}
	command(t, nil, python, args...)
	for _, tr := range all {
		for extension, round := range map[string]func(float64) float64{".py": exact, ".onnx": single, ".f32.onnx": single} {
			raw, err := os.ReadFile(filepath.Join(dir, tr.name+extension+".out"))
			if err != nil {
				t.Fatal(err)
			}
			tr.checkDecisions(t, extension, raw, round)
		}
	}
}

func TestExportsSayWhatEachActionMayBe(t *testing.T) {
	l := deciders(t)[1].law
	for _, format := range []string{"c", "python"} {
		data, err := Encode(l, unjudged, format, "")
		for _, want := range []string{
			`"price", one of [-2, -1, 0.1, 1.3, 2.5]`, `"order", a whole number, from 0 to 4`,
			`"crew", a whole number, within bounds that vary, decided at the first step`, `"tank", decided at the first step`,
		} {
			if err != nil || !strings.Contains(string(data), want+"\n") {
				t.Errorf("%s lacks %s: %v", format, want, err)
			}
		}
	}
}
