package report

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestThinningKeepsSpikesGapsAndEnds(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 3))
	for range 200 {
		n, points := 1000+random.IntN(5000), 16+random.IntN(300)
		l := line{X: make([]float64, n), Y: make([]float64, n)}
		for i := range n {
			l.X[i], l.Y[i] = float64(i), random.Float64()
		}
		at := 1 + random.IntN(n-4)
		l.Y[at], l.Y[at+1], l.Y[at+2] = 9, -9, math.NaN()
		thin := l.thinned(points)
		if len(thin.X) > points || !slices.IsSorted(thin.X) {
			t.Fatalf("%d points for a budget of %d, sorted: %v", len(thin.X), points, slices.IsSorted(thin.X))
		}
		for _, i := range []int{0, at, at + 1, at + 2, n - 1} {
			if !slices.Contains(thin.X, float64(i)) {
				t.Fatalf("point %d of %d is lost, with spikes from %d", i, n, at)
			}
		}
	}
}

func TestTicksSuitAnyUnits(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 5))
	for range 5000 {
		centre := random.NormFloat64() * math.Pow10(random.IntN(80)-40)
		a := emptyAxis()
		a.cover(centre, centre*(1+random.NormFloat64()*math.Pow10(random.IntN(24)-16)))
		a.settle(300)
		var labels []string
		for _, tick := range a.ticks(false, false) {
			if at := a.place(tick.value); !(at >= 0 && at <= 1) {
				t.Fatalf("%+v places %v at %v", a, tick.value, at)
			}
			labels = append(labels, tick.Label)
		}
		if n := len(labels); n < 2 || n > 6 || len(slices.Compact(slices.Clone(labels))) != n {
			t.Fatalf("%+v has the ticks %q", a, labels)
		}
	}
}

func TestChartPlacesItsParts(t *testing.T) {
	c := chart{
		Lines: []line{{"s0", []float64{0, 5, 6, 10}, []float64{0, 100, math.NaN(), 50}}},
		Bands: []band{{"s0", []float64{0, 10}, []float64{0, 0}, []float64{50, 100}}},
		Rules: []rule{{"bound", 100}},
		Marks: []mark{{"s1", "here", 2.5, 50}, {"s1", "nowhere", 1, math.Inf(1)}},
	}
	f := c.draw(mostPoints)
	want := []shape{
		{Class: "s0", Path: "M0 960l0 0 500-920M1000 500l0 0"}, {Class: "s0", Path: "M1000 40l0 0-1000 460 0 460 1000 0"},
		{Class: "bound", Y: "4%"}, {Class: "s1", Label: "here", X: "25%", Y: "50%"},
	}
	if got := slices.Concat(f.Lines, f.Bands, f.Rules, f.Marks); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNumbers(t *testing.T) {
	for _, c := range [][2]string{
		{number(-7111.24), "−7111"}, {number(123456), "123456"}, {number(4.1e8), "4.1e8"}, {number(0.00012346), "0.0001235"},
		{number(-2e-9), "−2e−9"}, {number(math.Inf(-1)), "−∞"}, {number(math.NaN()), "NaN"}, {number(100), "100"},
		{resolved(300.01234, 0.002), "300.0123"}, {stated(0.07, true), "7%"}, {stated(1234.5678, false), "1234.5678"},
		{count(412000000), "412,000,000"}, {shorten("température", 5), "tempé…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
