package envs_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// meter leaves open all that a table can.
const meter = "hour;kw;note\n0;1,250;7 V\n1;-999;7 V\n2;1,750;8 V\nTotal;3;\n"

func TestKeysOfDataSettleATable(t *testing.T) {
	read := func(keys string, set map[string]string) (*envs.Problem, error) {
		return envs.ParseWith("p.toml", []byte(kettle+"data.load = {file = 'meter.csv'"+keys+"}"), set, func(string) ([]byte, error) { return []byte(meter), nil })
	}
	keys := ""
	for _, step := range [][2]string{
		{"line 5 has \"Total\"", ", skip = [5]"},
		{`line 2, kw: "1,250"`, ", decimal = ','"},
		{`line 3, kw: "-999"`, ", missing = 'interpolate'"},
		{`line 2, note: "7 V"`, ", columns = ['kw', 0]"},
	} {
		_, err := read(keys, nil)
		refusedWith(t, keys, err, `p.toml:6: data "load": meter.csv: `+step[0])
		keys += step[1]
	}
	for fill, want := range map[string]float64{"interpolate": 1.5, "hold": 1.25} {
		if got := model.Of(must(read(keys, map[string]string{"data.load.missing": fill}))).Data[0].Values; !slices.Equal(got, []float64{1.25, 0, want, 1, 1.75, 2}) {
			t.Errorf("%s: got %v", fill, got)
		}
	}
	for want, set := range map[string]map[string]string{`did you mean "load"`: {"data.lod.skip": "1"}, `did you mean "skip"`: {"data.load.skp": "1"}} {
		_, err := read(keys, set)
		refusedWith(t, want, err, want)
	}
	_, err := read(keys+", column = 'kw'", nil)
	refusedWith(t, "column", err, "both column and columns")
}

func TestReadTableTakesTheSameKeys(t *testing.T) {
	path := filepath.Join(t.TempDir(), "meter.csv")
	if err := os.WriteFile(path, []byte(meter), 0o666); err != nil {
		t.Fatal(err)
	}
	got, _ := graph.Values(must(envs.ReadTable(path, map[string]any{"skip": []int{5}, "decimal": ",", "missing": "zero", "columns": []string{"kw"}})))
	if !slices.Equal(got, []float64{1.25, 0, 1.75}) {
		t.Errorf("got %v", got)
	}
	_, err := envs.ReadTable(path, map[string]any{"skip": nil})
	refusedWith(t, "nil", err, "skip: it takes a count")
}
