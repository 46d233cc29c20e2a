package lab_test

import (
	"fmt"
	"testing"

	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

func TestEachLaneRunsThePolicyThatItsNormalsStandFor(t *testing.T) {
	for _, actions := range []int{2, optim.WidestShape/2 + 1} {
		b := labtest.Plant{Horizon: 5, Init: "3", Next: "0.9*x + u[0]/9", Action: fmt.Sprint("size = ", actions), Minimize: "u[0]*x + u[-1]^2"}.Surveyed(t)
		cloud := lab.Cloud{Centre: b.Zero(lab.Affine), Units: vec.Each(make([]int, actions), func(int) float64 { return 2 }), Means: []float64{1, 0}, Spreads: []float64{4, 1}, Constant: []float64{0, 1}}
		cloud.Centre.Weights[0] = -0.5
		e := optim.NewEvolution(2*actions, 0.3)
		if e.Root != nil {
			e.Root = []float64{1, 0, 0, 0, 0.5, 1, 0, 0, 0, 0, 2, 0, 0, -1, 0, 1}
		}
		flight := labtest.Must(b.Scatter(t.Context(), cloud, e, 70))
		for lane, normals := range flight.Normals {
			step, x, want := e.Offspring(normals), 3.0, 0.0
			for range 5 {
				first, last := -0.5*x+2*(step[0]*(x-1)/4+step[1]), 2*(step[len(step)-2]*(x-1)/4+step[len(step)-1])
				want, x = want+first*x+last*last, 0.9*x+first/9
			}
			if !labtest.Near(flight.Values[0][lane], want, 1e-3) {
				t.Fatalf("with %d actions, lane %d gives %v, want %v", actions, lane, flight.Values[0][lane], want)
			}
		}
	}
}

func TestEpisodesThatHaveEndedCostNothingMore(t *testing.T) {
	const text = `discount = 1
horizon = 1000
state = [{name = "x", init = 0, next = "alive ? x + 1 : x"}, {name = "alive", init = 1, next = "alive and x < 9"}]
action = [{name = "u"}]
objective = {maximize = "alive ? 1 - u^2 : %v"}`
	for afterwards, want := range map[float64][2]float64{0: {10, 10}, -1: {1000, 10 - 990}} {
		b := labtest.Survey(t, labtest.SetupOf(t, fmt.Sprintf(text, afterwards)))
		before, three := b.Steps, []float64{1, 1, 1}
		flight := labtest.Must(b.Scatter(t.Context(), lab.Cloud{Centre: b.Zero(lab.Affine), Units: vec.One(1), Means: three, Spreads: three, Constant: three}, optim.NewEvolution(3, 0), 64))
		if got := [2]float64{float64(b.Steps-before) / 64, flight.Values[0][0]}; got != want {
			t.Errorf("with %v after the end, the steps and the value are %v, want %v", afterwards, got, want)
		}
	}
}

func TestOnlyAChaoticPlantHasADerivativeThatExplodes(t *testing.T) {
	for next, want := range map[string]bool{"sin(4*x + u)": true, "sin(0.9*x + u)": false} {
		b := labtest.Plant{Horizon: 60, Init: "uniform(0, 1)", Next: next, Action: labtest.UnitBox, Minimize: "(x - 1)^2"}.Surveyed(t)
		if got := labtest.Must(b.Explodes(t.Context(), b.First[0], b.Aim.Worth)); got != want {
			t.Errorf("%s: got %v", next, got)
		}
	}
}
