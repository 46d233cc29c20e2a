package report

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// threeInputs has a base law that ignores its first input, and rises steeply with its last.
func threeInputs(t *testing.T, change func(*envs.Builder)) Run {
	t.Helper()
	b := envs.New("three", 1)
	b.Horizon(20)
	x, u := b.State("x", b.Uniform(3, -1, 1)), b.Action("u", 1)
	x.Next(x)
	u.Base(x.At(2).Mul(5).Add(x.At(1).Tanh()))
	b.Minimize(envs.Max(u.Square()))
	b.EqualTo("level", envs.Average(u), 0, 5)
	change(b)
	return judged(t, b, 3)
}

func TestTheMapShadesAnActionOverTheInputsThatMoveIt(t *testing.T) {
	run := threeInputs(t, func(*envs.Builder) {})
	f := drawPolicyMap(t.Context(), run).Figures[0]
	if f.XLabel != "x[2]" || !strings.HasSuffix(f.Subtitle, "up is x[1]") || len(f.Bands) != mapShades {
		t.Fatalf("got %q by %q, in %d shades", f.Subtitle, f.XLabel, len(f.Bands))
	}
	for level, side := range map[int]func(x int) bool{0: func(x int) bool { return x < 300 }, mapShades - 1: func(x int) bool { return x > 700 }} {
		for _, corner := range regexp.MustCompile(`M(\d+)`).FindAllStringSubmatch(f.Bands[level].Path, -1) {
			if x, _ := strconv.Atoi(corner[1]); !side(x) {
				t.Fatalf("shade %d has a cell at %d", level, x)
			}
		}
	}
	if drawPolicyMap(t.Context(), ovenRun(t, 60, 3)) != nil {
		t.Error("an affine policy has a map")
	}
}

func TestAPageDescribesANetworkAndAnEquality(t *testing.T) {
	run := threeInputs(t, func(b *envs.Builder) { b.Hidden(8, 4); b.Memory(2) })
	wantIn(t, page(t, run), "greatest value, minimized", "average within 5 of 0", "8, 4", "2 numbers", "u = base &#43; network(features, memory)", "shade h0")
}

func TestAChanceBesideTheStartsIsAPercentage(t *testing.T) {
	spill := func(chance solver.Number) []solver.Constraint {
		return []solver.Constraint{{Name: "spill", Chance: true, Estimate: solver.Estimate{Mean: chance, StdErr: 0.001}}}
	}
	g := sideBySide(&solver.Result{Constraints: spill(0.0125), Start: &solver.Verdict{Constraints: spill(1)}})
	if got := fmt.Sprint(g.Rows[2]); got != "[spill 1.25% 100%]" {
		t.Errorf("got %s", got)
	}
}

func TestAnEqualityHasRoomOnBothSides(t *testing.T) {
	signal := model.Signal{Sign: -1, Bound: 10, Within: 1}
	if got := fmt.Sprint(remainder(9.25, signal), "; ", remainder(8, signal), "; ", remainder(11.5, signal)); got != "0.25 to spare; 1 past the bound; 0.5 past the bound" {
		t.Errorf("got %s", got)
	}
	if g := newGauge(solver.Estimate{Mean: 10, Low: 10, High: 10}, signal); fmt.Sprint(g.Limits, g.Zones) != "[25% 75%] [{0% 25% true} {25% 50% false} {75% 25% true}]" {
		t.Errorf("got %v", g)
	}
}
