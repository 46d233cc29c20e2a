package envs_test

import (
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

const noisy = `discount = 0.9
params = {k = 2}
state = [{name = "x", init = "uniform(0, 1) + normal(0, 1)", next = "x + u"}]
action = [{name = "u"}]
noise = [
  {name = "gain", size = 2, per = "episode", draw = "uniform(0, 1)"},
  {name = "bias", per = "episode", draw = "normal(0, 1)"},
  {name = "gust", draw = "normal(0, 1)"},
  {name = "w", draw = "normal(0, 1)"},
]
objective = {minimize = "x^2"}
constraint = [{name = "w", value = "u^2", at_most = 1}]
`

func noisyWith(set map[string]string) (*model.Spec, error) {
	problem, err := envs.Parse("p.toml", []byte(noisy), set)
	return model.Of(problem), err
}

func TestSetGivesANoiseAnotherDrawAndLeavesTheOthersTheirs(t *testing.T) {
	uniforms, normals := []float64{0.1, 0.2, 0.3, 0.4}, []float64{10, 20, 30, 40}
	for _, c := range []struct {
		set  map[string]string
		want []float64 // x, gain, bias, gust and w
	}{
		{nil, []float64{20.3, 0.1, 0.2, 10, 10, 20}},
		{map[string]string{"gain": "k"}, []float64{20.3, 2, 2, 10, 10, 20}},
		{map[string]string{"noise.gain": "[3, 4]", "bias": "0", "gust": "0"}, []float64{20.3, 3, 4, 0, 0, 20}},
		{map[string]string{"gain": "uniform(1, 3)"}, []float64{20.3, 1.2, 1.4, 10, 10, 20}},
		{map[string]string{"gain": "normal(0, 1)", "bias": "uniform(0, 1)"}, []float64{20.3, 30, 40, 0.4, 10, 20}},
		{map[string]string{"w": "5"}, []float64{20.3, 0.1, 0.2, 10, 10, 20}}, // the constraint's name
		{map[string]string{"noise.w": "5"}, []float64{20.3, 0.1, 0.2, 10, 10, 5}},
	} {
		s := must(noisyWith(c.set))
		x := call(s.Init.Func, uniforms[:s.Init.Uniforms], normals[:s.Init.Normals])
		if got := slices.Concat(x, call(s.Noise.Func, x, []float64{0}, nil, normals[:2])); !floats.EqualApprox(got, c.want, 1e-12) {
			t.Errorf("%v: got %v, want %v", c.set, got, c.want)
		}
	}
	if pinned := must(envs.Parse("p.toml", []byte(small), map[string]string{"w": "0"})); !model.Of(pinned).Deterministic() {
		t.Error("a problem whose only noise is pinned still draws")
	}
	for want, set := range map[string]map[string]string{
		"p.toml: --set gain: the sizes differ":                {"gain": "[1, 2, 3]"},
		`p.toml: --set bias: it cannot read the state "x"`:    {"bias": "x"},
		"p.toml: --set bias: the value is infinite":           {"bias": "inf"},
		`"param.gain" (did you mean "noise.gain"?)`:           {"param.gain": "1"},
		"p.toml: --set noise.gain: it is also set as gain":    {"gain": "1", "noise.gain": "2"},
		"p.toml: --set gain: uniform's low is above its high": {"gain": "uniform(2, 1)"},
	} {
		_, err := noisyWith(set)
		wantRefusal(t, err, want)
	}
}
