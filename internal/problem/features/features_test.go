package features_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// plant has a state of n elements, and a list of features of its own.
func plant(t *testing.T, n int) *model.Spec {
	t.Helper()
	b := envs.New("plant", 0.9)
	x := b.State("x", make([]float64, n))
	x.Next(x.Add(b.Action("a", 1)))
	b.Minimize(envs.Sum(x.Norm()))
	b.FeatureList(func(obs envs.Expr) []envs.Expr { return []envs.Expr{obs.Abs(), obs.Sum()} })
	problem, err := b.Build()
	if err != nil {
		t.Fatal(err)
	}
	return model.Of(problem)
}

func basis(t *testing.T, n int, kind string) *features.Basis {
	t.Helper()
	b, err := features.New(plant(t, n), kind)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// psi evaluates the features as a stored policy would.
func psi(t *testing.T, b *features.Basis, placement []float64, obs ...float64) []float64 {
	t.Helper()
	l, err := b.Law(placement, make([]float64, b.Size))
	if err != nil {
		t.Fatal(err)
	}
	if len(placement) != b.PlacementSize() || len(l.FeatureNames) != b.Size || len(l.Features.Outputs) != b.Size {
		t.Fatalf("%+v has a placement of %d, the names %v and %d features", b, len(placement), l.FeatureNames, len(l.Features.Outputs))
	}
	values := make([]float64, b.Size)
	lane.NewEvaluator(l.Features).Eval(values, obs)
	return values
}

func TestEachKindGivesItsFeatures(t *testing.T) {
	// These have the means 2 and 10 and the spreads 1 and 4, which scale (5, -6) to (3, -4).
	visited := [][]float64{{1, 6}, {3, 14}, {math.NaN(), 0}, {0, math.Inf(1)}}
	for kind, want := range map[string][]float64{
		"linear": {5, -6}, "affine": {5, -6, 1}, "quadratic": {5, -6, 1, 9, -12, 16}, "": {5, 6, -1},
	} {
		b := basis(t, 2, kind)
		if got := psi(t, b, b.Place(visited), 5, -6); !floats.EqualApprox(got, want, 1e-14) {
			t.Errorf("%q: got %v, want %v", kind, got, want)
		}
	}
}

func TestBumpsAreGaussiansOfTheScaledInput(t *testing.T) {
	b := basis(t, 2, "rbf")
	bumps := b.Size - 3
	var centres, sharpness []float64
	want := []float64{5, -6, 1}
	for i := range bumps {
		cx, cy, sharp := float64(i)/8, -float64(i)/5, 0.1+float64(i)/100
		centres, sharpness = append(centres, cx, cy), append(sharpness, sharp)
		want = append(want, math.Exp(-sharp*((3-cx)*(3-cx)+(-4-cy)*(-4-cy))))
	}
	if got := psi(t, b, slices.Concat([]float64{2, 10, 1, 0.25}, centres, sharpness), 5, -6); !floats.EqualApprox(got, want, 1e-13) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPlacedBumpsCoverTheVisitedStatesAlone(t *testing.T) {
	r, b := rand.New(rand.NewPCG(3, 4)), basis(t, 2, "rbf")
	var visited [][]float64
	for i := range 600 { // two clouds, with axes in very different units
		visited = append(visited, []float64{1e-3 * (r.Float64() + float64(i%2*20)), 5e4 + 1e3*r.Float64()})
	}
	placement := b.Place(visited)
	for _, obs := range visited[:20] {
		if nearest := slices.Max(psi(t, b, placement, obs...)[3:]); nearest < 0.3 {
			t.Errorf("at the visited %v the highest bump is %v", obs, nearest)
		}
	}
	if nearest := slices.Max(psi(t, b, placement, 0.0105, 5.05e4)[3:]); nearest > 0.01 {
		t.Errorf("between the clouds a bump is %v", nearest)
	}
}

func TestPlacingSurvivesStatesThatNeverVary(t *testing.T) {
	for _, visited := range [][][]float64{nil, {{math.NaN(), 1}}, {{0, 7}}, {{0, 1e9}, {0, 1e9 + 1e-3}}} {
		for _, kind := range []string{"quadratic", "rbf"} {
			b := basis(t, 2, kind)
			if values := psi(t, b, b.Place(visited), 0.5, 2); !(floats.Norm(values, 1) < 100) {
				t.Errorf("%s placed on %v gives %v", kind, visited, values)
			}
		}
	}
}

func TestUnknownAndOversizedKindsAreRefused(t *testing.T) {
	for kind, want := range map[string]string{"cubic": "linear, affine, quadratic, rbf", "quadratic": "1326 policy features, past the limit of 1024"} {
		if _, err := features.New(plant(t, 50), kind); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", kind, err, want)
		}
	}
}
