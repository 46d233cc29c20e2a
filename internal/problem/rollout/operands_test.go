package rollout_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

// sumOfActions runs a policy, with rounded operands, on a plant that ignores it.
func sumOfActions(t *testing.T, bits, horizon int, start float64, policy string, weights ...float64) float64 {
	t.Helper()
	text := fmt.Sprintf(`discount = 1
horizon = %d
state = [{name = "x", init = %v, next = "0.1 - 0.9*x"}]
action = [{name = "u"}]
objective.minimize = "u"
policy = {%s}`, horizon, start, policy)
	spec := model.Of(must(envs.Parse("p.toml", []byte(text), nil)))
	l := must(must(features.New(spec, "")).Law(nil, weights)).WithOperands(bits)
	return returns(t, must(rollout.OfLaw(spec, l)), engine.Float64, 1, l.Weights...).Mean[0]
}

func TestBothOperandsRoundToKnownPatterns(t *testing.T) {
	for _, c := range []struct{ given, tf32, bfloat16 uint32 }{
		{0x40490fdb, 0x40490000, 0x40490000}, // π
		{0xbeaaaaab, 0xbeaaa000, 0xbeab0000}, // -1/3
		{0x3f801000, 0x3f800000, 0x3f800000}, // TF32's ties, and just past one
		{0x3f803000, 0x3f804000, 0x3f800000},
		{0x3f801001, 0x3f802000, 0x3f800000},
		{0x3f808000, 0x3f808000, 0x3f800000}, // bfloat16's
		{0x3f818000, 0x3f818000, 0x3f820000},
		{0x3f808001, 0x3f808000, 0x3f810000},
		{0x3fffffff, 0x40000000, 0x40000000}, // a carry into the exponent
	} {
		given := float64(math.Float32frombits(c.given))
		for bits, pattern := range map[int]uint32{feedback.TF32Bits: c.tf32, feedback.BFloat16Bits: c.bfloat16} {
			asInput, asWeight := sumOfActions(t, bits, 1, given, `features = "linear"`, 1), sumOfActions(t, bits, 1, 1, `features = "linear"`, given)
			if want := float64(math.Float32frombits(pattern)); asInput != want || asWeight != want {
				t.Errorf("%#x in %d bits is %v as an input and %v as a weight, want %v", c.given, bits, asInput, asWeight, want)
			}
		}
	}
}

func TestANetworkWithRoundedOperandsAgreesWithNumPy(t *testing.T) {
	python, random := testtool.Python(t, "numpy"), rand.New(rand.NewPCG(1, 2))
	weights, words := make([]float64, 3*12+5*5+3*6), []string{}
	for i := range weights {
		weights[i] = 0.5 * random.NormFloat64()
		words = append(words, fmt.Sprint(weights[i]))
	}
	for _, bits := range []int{feedback.TF32Bits, feedback.BFloat16Bits} {
		out := must(exec.CommandContext(t.Context(), python, append([]string{"testdata/operands.py", fmt.Sprint(bits)}, words...)...).Output())
		want := must(strconv.ParseFloat(strings.TrimSpace(string(out)), 64))
		if got := sumOfActions(t, bits, 20, 1.7, `features = "affine", hidden = [5, 3], memory = 2`, weights...); !(math.Abs(got-want) < 1e-12) {
			t.Errorf("in %d bits, got %v, want %v", bits, got, want)
		}
	}
}
