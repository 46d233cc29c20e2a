package sweep

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dpgpd/dpgpd/internal/fault"
)

func TestValuesSplitOutsideBrackets(t *testing.T) {
	for assignment, want := range map[string][]string{
		"k=1,2":                      {"1", "2"},
		" k = +1.0 , 1e3, -2.50 ":    {"1", "1000", "-2.5"},
		"k=[1, 2],[3,4]":             {"[1,2]", "[3,4]"},
		"k=[[1,0],[0,1]]":            {"[[1,0],[0,1]]"},
		"k=max(a, 1),a == 2 ? 1 : 0": {"max(a,1)", "a == 2 ? 1 : 0"},
		"k=18446744073709551615,007": {"18446744073709551615", "7"},
	} {
		if axis, err := parseAxis(assignment); err != nil || axis.Key != "k" || !slices.Equal(axis.Values, want) {
			t.Errorf("%s gave %q and %v, want %q", assignment, axis, err, want)
		}
	}
	for _, assignment := range []string{"k", "k=", "=1", "k=1,,2", "k=1,", "k=[1,2", "k=1],[2", "k=1,1.0", "k=[1, 2],[1,2]"} {
		if _, err := parseAxis(assignment); !errors.Is(err, fault.ErrInput) {
			t.Errorf("%s gave %v", assignment, err)
		}
	}
}

func TestEveryPointHasAFolderOfItsOwn(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringMatching(`[aA1_=/.,\[\]é -]{1,3}`), rapid.StringMatching(`x{100}[ab]`))
		var g Grid
		for _, key := range rapid.SliceOfNDistinct(text, 0, 3, rapid.ID).Draw(t, "keys") {
			g.Axes = append(g.Axes, Axis{"param." + strings.ReplaceAll(key, "=", "e"), rapid.SliceOfNDistinct(text, 1, 4, rapid.ID).Draw(t, "values")})
		}
		g.Seeds = []uint64{1, 11}
		seen := map[string]bool{}
		for _, pt := range g.points() {
			if seen[pt.name] || pt.name != strings.ToLower(pt.name) || len(pt.name) > 120 || strings.ContainsAny(pt.name, `/\:*?"<>| `) || !fs.ValidPath(pt.name) {
				t.Fatalf("the name %q is taken or unsafe", pt.name)
			}
			seen[pt.name] = true
		}
	})
}

func TestShardsCoverASweepOnceFromZeroOrOne(t *testing.T) {
	for _, texts := range [][]string{{"0/3", "1/3", "2/3"}, {"1/3", "2/3", "3/3"}, {"1/1"}} {
		holders := make([]int, 7)
		for _, text := range texts {
			shard, err := ParseShard(text)
			if err != nil {
				t.Fatal(err)
			}
			for position := range holders {
				if shard.holds(position) {
					holders[position]++
				}
			}
		}
		if slices.Min(holders) != 1 || slices.Max(holders) != 1 {
			t.Errorf("%v hold the points %v times", texts, holders)
		}
	}
	for _, text := range []string{"", "2", "/3", "4/3", "-1/3", "0/0", "1/2/3", "a/b", "1/99999"} {
		if _, err := ParseShard(text); !errors.Is(err, fault.ErrInput) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestSizeGrowsWithThePointsAndCountsOnlyOtherKernels(t *testing.T) {
	one, _ := request(1).Size(1)
	for _, c := range []struct {
		sets                     []string
		shards, points, variants int
	}{
		{[]string{"keep=0.5,0.6,0.7", "bound.effort=1,2"}, 1, 12, 1},
		{[]string{"param.keep=0.5,0.6", "solver.features=affine,quadratic"}, 1, 8, 2},
		{[]string{"solver.features=linear,affine,quadratic"}, 3, 2, 2},
		{[]string{"missing=1,2"}, 1, 0, 0},
	} {
		if steps, variants := request(2, c.sets...).Size(c.shards); one == 0 || steps != one*float64(c.points) || variants != c.variants {
			t.Errorf("%v: %v steps, where a run has %v, and %d variants", c.sets, steps, one, variants)
		}
	}
}
