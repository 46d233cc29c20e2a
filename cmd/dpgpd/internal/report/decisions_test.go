package report

import (
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// shopRun has every kind of decision. Its weights count up from 1, two to a row.
func shopRun(t *testing.T, start string) Run {
	t.Helper()
	problem, err := envs.Parse("shop.toml", []byte(`discount = 0.9
state = [{name = "x", init = "`+start+`", next = "x + 1"}]
objective.minimize = "order > 0"
policy.features = ["x", 1]
action = [
  {name = "tank", min = -20, max = 20, per = "episode"}, {name = "gear", values = [2, 0, 0.5]}, {name = "side", values = [0, 1]},
  {name = "order", integer = true, min = 0, max = 9}, {name = "sell", integer = true, max = "x"},
]`), nil)
	if err != nil {
		t.Fatal(err)
	}
	basis, err := features.New(model.Of(problem).Gated(), "")
	if err != nil {
		t.Fatal(err)
	}
	l, err := basis.Law(nil, []float64{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14})
	if err != nil {
		t.Fatal(err)
	}
	return Run{Spec: model.Of(problem), Law: l}
}

func TestFormulasSayHowAnActionIsDecided(t *testing.T) {
	got, want := describePolicy(shopRun(t, "0").Law).Formulas, []string{
		"tank = clip(1·x + 2, −20, 20), decided once, at step 0",
		"gear = one of [0, 0.5, 2], by how near it is to 3·x + 4 and, between the ends, by a learned score",
		"the score of 0.5 for gear is 11·x + 12",
		"side = one of [0, 1], the nearest to 5·x + 6",
		"order = clip(round(7·x + 8), 0, 9), or 0 while its gate is shut",
		"the gate of order is shut while 13·x + 14 > 0",
		"sell = clip(round(9·x + 10), min, max), where the bounds vary",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestTheMapShowsAHeldActionAsItIsDecided(t *testing.T) {
	if f := drawPolicyMap(t.Context(), shopRun(t, "uniform(0, 1)")).Figures[0]; f.Title != "tank" || f.XLabel != "x" || len(f.Bands) > 0 {
		t.Errorf("got %s against %s, %s", f.Title, f.XLabel, f.Subtitle)
	}
	if f := drawPolicyMap(t.Context(), shopRun(t, "0")).Figures[0]; f.Title != "gear" {
		t.Errorf("from a start that never varies, the first map is of %s", f.Title)
	}
}
