package policy

import (
	"bytes"
	"errors"
	"hash/crc32"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/fault"
)

func wholeSample(t *testing.T) (*Policy, string) {
	t.Helper()
	text, err := os.ReadFile("testdata/format2.json")
	if err != nil {
		t.Fatal(err)
	}
	p, err := loadText(t, string(text))
	if err != nil {
		t.Fatal(err)
	}
	return p, strings.ReplaceAll(string(text), "\r", "")
}

func TestFormat2IsWrittenAsItIsReadAndActsAsDocumented(t *testing.T) {
	p, text := wholeSample(t)
	if data, err := p.MarshalJSON(); err != nil || string(data) != text {
		t.Errorf("got %s, %v", data, err)
	}
	if _, err := p.Act([]float64{1}); err == nil || !strings.Contains(err.Error(), "call Start") {
		t.Errorf("a policy with memory acted without a controller: %v", err)
	}
	controller, last, memory := p.Start(), 0.5, 0.0
	for _, miss := range []float64{0.25, 1.5, -3, 0.75, 40, 0, -1} {
		if _, err := controller.Act([]float64{math.NaN()}); err == nil {
			t.Fatal("a NaN reached the actuator")
		}
		z := miss + 0.25*memory
		unit := max(z-0.5, 0)
		if z > 0 && z < 1 {
			unit = z * z / 2
		}
		base := []float64{1, 4}[int(min(max(miss, 0), 1))]
		want := min(max(base+2*miss-0.125*memory-unit, -8), last+2)
		if got, err := controller.Act([]float64{miss}); err != nil || !slices.Equal(got, []float64{want}) {
			t.Fatalf("for %v: got %v, %v, want %v", miss, got, err, want)
		}
		last, memory = want, min(max(miss+0.5*memory, -16), 16)
	}
}

func TestDamageToFormat2IsRefusedByCause(t *testing.T) {
	_, text := wholeSample(t)
	for _, c := range [][3]string{
		{`"format": 2`, `"format": 1`, "it says format 1, but has parts of format 2"},
		{`"hidden": [1]`, `"hidden": [1000000000]`, "a hidden layer has 1 to 2048 units"},
		{`"hidden": [1]`, `"hidden": [2]`, "row 0 has 3 weights for 4"},
		{`"memory": 1`, `"memory": -1`, "memory holds 0 to 256"},
		{`[1,0.25,0]`, `[1,0.25]`, "a row of hidden layer 1 has 2 numbers"},
		{`[1,0.25,0]`, `[1,null,0]`, "of a hidden layer is not a finite number"},
		{`"hidden_weights"`, `"lost"`, "0 rows of hidden weights for 1 hidden units"},
		{`"initial": [0.5]`, `"initial": [null]`, "needs a finite initial value"},
		{`"advance"`, `"lost"`, "one of states and advance"},
		{`"outputs":[0,3]`, `"outputs":[0]`, "in its limits, there are 1 outputs where 2 belong"},
		{`in table 0`, `in table 1`, "in its base, instruction 1 is a malformed lookup"},
		{`"1 4"`, `""`, "malformed lookup"},
		{`"1 4"`, `null`, "malformed lookup"},
		{`"1 4"`, `"1 four"`, `"four", which is not a number`},
	} {
		if _, err := loadText(t, strings.Replace(text, c[0], c[1], 1)); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("got %v, want %q", err, c[2])
		}
	}
}

// Users diff exports between releases, so a change to these should be meant.
func TestExportsOfFormat2KeepTheirText(t *testing.T) {
	p, _ := wholeSample(t)
	for format, want := range map[string]uint32{"c": 0x5c000409, "python": 0x3ef1e3a2, "onnx": 0xc3965935} {
		var text bytes.Buffer
		err := p.Export(&text, format, "")
		if got := crc32.ChecksumIEEE(bytes.ReplaceAll(text.Bytes(), []byte("\r\n"), []byte("\n"))); err != nil || got != want {
			t.Errorf("the %s export has the checksum %#x, want %#x: %v", format, got, want, err)
		}
	}
}
