package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

const sample = "testdata/policy.json"

func loadSample(t testing.TB) (*Policy, string) {
	t.Helper()
	p, err := Load(sample)
	text, readErr := os.ReadFile(sample)
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	return p, strings.ReplaceAll(string(text), "\r", "")
}

func loadText(t *testing.T, text string) (*Policy, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mine.json")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestFormat1IsWrittenAsItIsRead(t *testing.T) {
	p, text := loadSample(t)
	if data, err := p.MarshalJSON(); err != nil || string(data) != text {
		t.Errorf("got %s, %v", data, err)
	}
	low, high := p.Bounds()
	got := []any{p.Features(), p.Weights(), low, high}
	if want := []any{[]string{"sin(angle)", "spin", "1"}, [][]float64{{-20, -4.5, 0.125}}, []float64{-8}, []float64{math.Inf(1)}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	p.Weights()[0][0], low[0], p.Inputs()[0] = 1, 1, "changed"
	if data, _ := p.MarshalJSON(); string(data) != text {
		t.Error("a caller changed the policy through a slice that it returned")
	}
}

func TestRoundTripIsExact(t *testing.T) {
	p, _ := loadSample(t)
	l, random, path := feedback.Of(p), rand.New(rand.NewPCG(1, 1)), filepath.Join(t.TempDir(), "policy.json")
	l.Problem = "</script> \"é\"\n"
	for range 20 {
		for i := range l.Weights {
			l.Weights[i] = random.NormFloat64() * math.Pow10(random.IntN(600)-300)
		}
		l.Min[0] = random.NormFloat64()
		var nested struct{ Policy *Policy }
		data, err := json.Marshal(struct{ Policy *Policy }{p})
		if err := errors.Join(err, json.Unmarshal(data, &nested), p.Save(path)); err != nil {
			t.Fatal(err)
		}
		if back, err := Load(path); err != nil || !reflect.DeepEqual(back, p) || !reflect.DeepEqual(nested.Policy, p) {
			t.Fatalf("%s came back changed: %v", data, err)
		}
	}
}

func TestAFileSavedOnWindowsReadsTheSame(t *testing.T) {
	p, text := loadSample(t)
	if got, err := loadText(t, "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n")); err != nil || !reflect.DeepEqual(got, p) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBadFilesAreRefusedByCause(t *testing.T) {
	_, text := loadSample(t)
	edit := func(old, new string) string { return strings.Replace(text, old, new, 1) }
	for _, c := range [][2]string{
		{`{"format": 5, "weights": "of another shape"}`, "format 5, and this dpgpd reads up to format 4: upgrade"},
		{"", "damaged"},
		{text[:len(text)/2], "damaged, or is not JSON: line 9"},
		{text + "}", "line 16"},
		{`[1]`, "not a policy: it is a JSON array"},
		{`null`, `no "format"`},
		{`{"format": 1, "status": "feasible"}`, `not a policy: it has no "weights"`},
		{edit(`"format": 1`, `"format": "1"`), "cannot hold this string"},
		{edit(`-4.5`, `null`), `a weight of the action "torque" is not a finite number`},
		{edit(`-4.5`, `1e999`), `"weights" cannot hold this number`},
		{edit(`-4.5,`, ``), "row 0 has 2 weights for 3 features"},
		{edit(`[-20,-4.5,0.125]`, ``), "0 weights for 1 actions"},
		{edit(`[null]`, `[-9]`), "its min (-8) above its max (-9)"},
		{edit(`"min"`, `"mim"`), "0 values of min"},
		{edit(`["torque"]`, `[]`), "no actions"},
		{edit(`,"spin"]`, `]`), "element 1 of port 0, which does not exist"},
		{edit(`,"1"]`, `]`), "3 features, but names 2"},
		{edit(`"sin 0"`, `"sin 1"`), "not an earlier one"},
		{edit(`"sin 0"`, `"sinh 0"`), `"sinh 0" is not an instruction`},
		{edit(`[1,2,3]`, `[1,null,3]`), "output 1"},
	} {
		if _, err := loadText(t, c[0]); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c[1]) || !strings.Contains(err.Error(), "mine.json") {
			t.Errorf("got %v, want the file's name and %q", err, c[1])
		}
	}
	if _, err := Load("testdata/absent.json"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestActRefusesWhatNoActuatorShouldGet(t *testing.T) {
	p, _ := loadSample(t)
	for want, input := range map[string][]float64{"takes 2 inputs, not 1": {1}, `"angle" is NaN`: {math.NaN(), 0}, `"spin" is +Inf`: {0, math.Inf(1)}, `"torque" is +Inf`: {0, -1e308}} {
		if action, err := p.Act(input); !slices.Equal(action, make([]float64, len(input)-1)) || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, %v, want %q", action, err, want)
		}
	}
}

func TestEmptyPoliciesFailWithoutPanic(t *testing.T) {
	for _, p := range []*Policy{nil, {}} {
		_, actErr := p.Act(nil)
		for _, err := range []error{actErr, p.Save(filepath.Join(t.TempDir(), "p")), p.Export(io.Discard, "c", "")} {
			if !errors.Is(err, errEmpty) {
				t.Errorf("got %v", err)
			}
		}
		if low, _ := p.Bounds(); len(low)+len(p.Inputs())+len(p.Actions())+len(p.Features())+len(p.Weights()) != 0 {
			t.Error("an empty policy has parts")
		}
	}
}

// Whatever is accepted can act, be exported, and be saved again.
func FuzzUnmarshal(f *testing.F) {
	_, text := loadSample(f)
	f.Add([]byte(text))
	for _, path := range []string{"testdata/format2.json", "testdata/format3.json", "testdata/format4.json"} {
		whole, _ := os.ReadFile(path)
		f.Add(whole)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var p, again Policy
		if p.UnmarshalJSON(data) != nil {
			return
		}
		_, _ = p.Start().Act(make([]float64, len(p.Inputs()))) // it may be NaN there
		saved, err := p.MarshalJSON()
		err = errors.Join(err, again.UnmarshalJSON(saved), p.Export(io.Discard, "c", ""), p.Export(io.Discard, "python", ""), p.Export(io.Discard, "onnx", ""))
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestLinksNoGorgonia(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), testtool.Path(t, "go"), "list", "-deps", ".").Output()
	if err != nil || !bytes.Contains(out, []byte("internal/compiler/lane")) || bytes.Contains(out, []byte("gorgonia")) || bytes.Contains(out, []byte("gonum")) {
		t.Errorf("%v; the package links:\n%s", err, out)
	}
}
