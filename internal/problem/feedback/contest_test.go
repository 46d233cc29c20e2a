package feedback

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAContestIsWonByTheDocumentedScore(t *testing.T) {
	values, random := []float64{-2, 0.1, 0.3, 1, 6}, rand.New(rand.NewPCG(1, 2))
	const gap = 2
	choices := Choices{{Gated: true}, {Values: values}}
	for range 200 {
		wanted, gate, own := 3*random.NormFloat64(), random.NormFloat64(), []float64{0, random.NormFloat64(), random.NormFloat64(), random.NormFloat64(), 0}
		score := func(j int) float64 { return own[j] - (wanted-values[j])*(wanted-values[j])/(gap*gap) }
		ranks := []int{0, 1, 2, 3, 4}
		slices.SortFunc(ranks, func(a, b int) int { return cmp.Compare(score(b), score(a)) })
		want := []float64{7, values[ranks[0]], 0, values[ranks[1]], math.Abs(gate), score(ranks[0]) - score(ranks[1])}
		if gate > 0 {
			want[0], want[2] = 0, 7
		}
		got := evaluate(choices.Contest(), slices.Concat([]float64{7, wanted, gate}, own[1:4]))
		if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) {
			t.Fatalf("for %v, with the scores %v and %v: got %v, want %v", wanted, gate, own, got, want)
		}
	}
}

func TestTiesAndExtremesAreDecided(t *testing.T) {
	list, whole, nan := Choice{Values: []float64{0, 1, 2}}, Choice{Integer: true, Gated: true}, math.NaN()
	for _, c := range []struct {
		Choice
		wanted, score, want float64
	}{
		{list, 0.5, 0, 0}, {list, 1.5, 0, 1}, {list, 1, -9, 0}, {list, math.Inf(1), 0, 2}, {list, math.Inf(-1), 0, 0},
		{list, nan, 0, nan}, {list, 1, nan, nan},
		{whole, 2.5, 0, 3}, {whole, -2.5, 0, -2}, {whole, -0.25, 0, 0}, {whole, -3, 1e-300, 0}, {whole, math.Inf(1), 1, 0},
		{whole, nan, 1, nan}, {whole, 1, nan, nan},
	} {
		got := evaluate(Choices{c.Choice}.Program(), []float64{c.wanted, c.score})[0]
		if math.Float64bits(got) != math.Float64bits(c.want) && !(math.IsNaN(got) && math.IsNaN(c.want)) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
