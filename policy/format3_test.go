package policy

import (
	"errors"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/fault"
)

func choosingSample(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("testdata/format3.json")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r", "")
}

func TestFormat3IsWrittenAsItIsReadAndActsAsDocumented(t *testing.T) {
	text := choosingSample(t)
	p, err := loadText(t, text)
	if err != nil {
		t.Fatal(err)
	}
	if data, err := p.MarshalJSON(); err != nil || string(data) != text {
		t.Errorf("got %s, %v", data, err)
	}
	controller := p.Start()
	for _, c := range []struct {
		stock float64
		want  []float64
	}{
		{3, []float64{4.1, 9, 0, 2.5}},   // the price 1.1 is nearer to 2.5, but its own score is -0.25
		{4, []float64{1.1, 8, 0, 2.5}},   // the van's values tie
		{5.5, []float64{1.1, 7, 1, 2.5}}, // the order is 6.5
		{6, []float64{1.1, 6, 1, 2.5}},   // the gate's score is 0
		{8, []float64{1.1, 0, 1, 2.5}},   // the price 0.1 is nearer to 0, but the other's score is 1
		{-20, []float64{4.1, 9, 0, 2.5}},
	} {
		if _, err := controller.Act([]float64{math.NaN()}); err == nil {
			t.Fatal("a NaN became an action")
		}
		if got, err := controller.Act([]float64{c.stock}); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("for %v: got %v, %v, want %v", c.stock, got, err, c.want)
		}
	}
}

func TestDamageToFormat3IsRefusedByCause(t *testing.T) {
	text := choosingSample(t)
	for _, c := range [][3]string{
		{`"format": 3`, `"format": 2`, "it says format 2, but has parts of format 3"},
		{`,{"held":true}`, ``, "4 actions, but 3 choices"},
		{`"choices"`, `"choices": [], "lost"`, "4 actions, but 0 choices"},
		{`"choices"`, `"lost"`, "it has 12 weights"},
		{`{"values":[0,1]}`, `{"values":[]}`, `in the choice of "van", a list holds 1 to 256 values, not 0`},
		{`{"values":[0,1]}`, `{"values":[null,1]}`, "NaN is not a finite number"},
		{`{"values":[0,1]}`, `{"values":[1,0]}`, "the values do not rise: 0 follows 1"},
		{`{"values":[0,1]}`, `{"values":[1,1]}`, "1 is in the list twice"},
		{`{"values":[0,1]}`, `{"values":[0,2]}`, `"van" has a bound that is not among its values`},
		{`{"values":[0,1]}`, `{"values":[0,1],"integer":true}`, "neither integer nor gated"},
		{`"integer":true`, `"integer":1`, "cannot hold this number"},
		{`[4.1,9,`, `[4.1,9.5,`, `"order" has a bound that is not among its values`},
		{`"limits"`, `"lost"`, `"shelf" is held, which takes states and limits`},
		{`[1,-6]`, `[1,null]`, "a weight of a score"},
	} {
		if _, err := loadText(t, strings.Replace(text, c[0], c[1], 1)); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("got %v, want %q", err, c[2])
		}
	}
}
