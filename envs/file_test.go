package envs_test

import (
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

func specOf(t *testing.T, text string) *model.Spec {
	t.Helper()
	problem, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return model.Of(problem)
}

// step runs the compiled dynamics once, with no noise, at step 0.
func step(spec *model.Spec, x []float64, action ...float64) []float64 {
	next := make([]float64, spec.FullSize)
	lane.NewEvaluator(spec.Dynamics).Eval(next, x, action, make([]float64, spec.NoiseSize), []float64{0})
	return next
}

// call evaluates a function on constants.
func call(f *graph.Func, args ...[]float64) []float64 {
	exprs := make([]graph.Expr, len(args))
	for i, arg := range args {
		exprs[i] = graph.Vector(arg...)
	}
	values, _ := graph.Values(f.Call(exprs...))
	return values
}

// meanings holds the values of expressions where x is 3, u is -2, w is 0 and k is 2.
var meanings = map[string][]float64{
	"-x^2": {-9}, "-2**2": {-4}, "(-2)^2": {4}, "2^x^2": {512}, "2^-1*x": {1.5}, "x - 1 - 1": {1}, "12/x/2": {2}, "+x - -1": {4},
	"010 + 08 + .5 + 1. + 1E1": {29.5}, "not x > 4": {1}, "1 < x < 2": {0}, "(1 < x) < 2": {1}, "4 > x >= 3 != 0": {1},
	"x and u": {1}, "0 or u": {1}, "1 or 0 and 0": {1}, "not 0 and 0": {0},
	"0 ? 1 : x ? 2 : 3": {2}, "x ? 0 ? 1 : 2 : 3": {2}, "1 ? 2 : 3 + 4": {2}, "x > 0 ? x : sqrt(-x)": {3}, "k > 0 ? x : log(-k)": {3},
	"mod(-x, 2)": {1}, "mod(x, u)": {-1}, "sign([u, w, x])": {-1, 0, 1}, "floor(-x/2)": {-2}, "atan2(w, u)": {math.Pi},
	"min([x, u])": {-2}, "max([x, u], 0)": {3, 0}, "min(x, 2, k - 1)": {1}, "clip([x, u], -1, [2, 0])": {2, -1},
	"norm([x, 4])": {5}, "mean([x, u,])": {0.5}, "sum([[x, u], [1, 1]])": {3}, "linspace(0, x, 4)": {0, 1, 2, 3},
	"[1, 2, x][-1]": {3}, "[1, 2, x][k - 1:]": {2, 3}, "[1, 2, x][:-2]": {1}, "[1, 2, 4, x][0.3/0.1]": {3}, "x[0]": {3},
	"concat(x, [u, 1], [2])": {3, -2, 1, 2}, "[[1, 2], [x, 4]][1]": {3, 4}, "[[1, 2], [x, 4]][1][0]": {3},
	"dot([[1, 2], [3, 4]], [x, u])": {-1, 1}, "dot([x, u], [[1, 2], [3, 4]])": {-3, -2}, "dot([[0], [1]], u)": {0, -2},
	"dot([[1, 2]], [x, u])": {-1}, "[dot([[2]], x), [[5]]*1]": {6, 5}, "transpose([[1, 2, x], [4, 5, 6]])[2]": {3, 6},
	"dot([[1, 2], [3, 4]], [[x, 0], [1, u]])[1]": {13, -8}, "pi": {math.Pi}, "horizon + t": {10}, "x\n  + u": {1},
}

func TestExpressionsMeanWhatTheReferenceSays(t *testing.T) {
	for expression, want := range meanings {
		spec := specOf(t, edit(fmt.Sprintf("[[state]]\nname = 'y'\nsize = %d\ninit = 0\nnext = %q", len(want), expression)))
		if got := step(spec, []float64{3, 0, 0, 0, 0}, -2)[1:]; !slices.Equal(got, want) {
			t.Errorf("%s is %v, want %v", expression, got, want)
		}
	}
}

func TestNamesHideBuiltInValuesAndNeverFunctions(t *testing.T) {
	spec := specOf(t, edit("k = 2", "pi = 3\nsin = 5\nin = 7\nhorizon = 1\nfuel = 0", "x + u + w", "pi + sin*sin(0) + in + t + horizon", "t = 100"))
	if got := step(spec, []float64{0}, 0)[0]; got != 111 || spec.Horizon != 10 {
		t.Errorf("got %v and a horizon of %d", got, spec.Horizon)
	}
}

func TestDefaults(t *testing.T) {
	spec := specOf(t, edit("horizon = 10\n", "", "x + u + w", "horizon"))
	if spec.Name != "p" || spec.Horizon != 88 || step(spec, []float64{0}, 0)[0] != 88 || spec.FeatureKind != "auto" || !math.IsInf(spec.Max[0], 1) {
		t.Errorf("got %+v", spec)
	}
	if got := specOf(t, edit("0.9\nhorizon = 10", "0.1")).Horizon; got != 4 {
		t.Errorf("0.1^4 is 1e-4, yet the horizon is %d", got)
	}
}

func TestSetRecomputesWhatDerivesFromAParam(t *testing.T) {
	text := edit("horizon = 10", "horizon = '0.3/dt'\ndt = 'half/10'", "k = 2", "half = 'k/2'\nk = 2\nv = 1", "x + u + w", "half*sum(v)",
		"init = 1", "init = 1\nsize = 'k'", "x^2", "sum(x)", `name = "u"`, "name = 'u'\nmax = 'k'", "at_most = 3", "at_most = '3*k'")
	for _, c := range []struct {
		set  map[string]string
		want []float64
	}{
		{nil, []float64{3, 2, 2, 6, 1}},
		{map[string]string{"k": "1", "param.v": "[1, 2*half]"}, []float64{6, 1, 1, 3, 1}},
		{map[string]string{"param.half": "3", "fuel": "k + 2"}, []float64{1, 2, 2, 4, 3}},
	} {
		spec := model.Of(must(envs.Parse("p.toml", []byte(text), c.set)))
		got := []float64{float64(spec.Horizon), float64(spec.StateSize), spec.Max[0], spec.Signals[1].Bound, step(spec, []float64{0, 0}, 0)[0]}
		if !slices.Equal(got, c.want) {
			t.Errorf("with %v: got %v, want %v", c.set, got, c.want)
		}
	}
}

func TestDrawsTakeTheirSizes(t *testing.T) {
	for init, want := range map[string][]float64{
		`"uniform(0, 10)"`:                               {1, 2, 3},
		`"[1, 2, 3] + uniform(0, 10)"`:                   {2, 4, 6},
		`"uniform(0, [10, 100, 10])"`:                    {1, 20, 3},
		`["uniform(0, 10)", 7, "2*uniform(0, 10)"]`:      {1, 7, 4},
		`"concat(uniform([0, 0], 10), uniform(0, 100))"`: {1, 2, 30},
		`"[uniform(0, 10)] * [1, 5, 7]"`:                 {1, 5, 7},
		`"sum(uniform(0, 10))"`:                          {6, 6, 6},
	} {
		spec := specOf(t, edit("init = 1", "size = 3\ninit = "+init, "x^2", "sum(x)"))
		if got := call(spec.Init.Func, []float64{0.1, 0.2, 0.3}[:spec.Init.Uniforms], nil); !floats.EqualApprox(got, want, 1e-12) {
			t.Errorf("init = %s: got %v, want %v", init, got, want)
		}
	}
}

func TestThePolicySeesWhatIsListed(t *testing.T) {
	spec := specOf(t, edit("error = 'obs[0] - k'\n[policy]\nobserve = ['x +  w', '[t, 1]*k']\nfeatures = ['error', 'obs[1:]', 1]"))
	obs := call(spec.Observe, []float64{3}, []float64{0.5}, []float64{4})
	if !slices.Equal(obs, []float64{3.5, 8, 2}) || !slices.Equal(call(spec.FeatureList, obs), []float64{1.5, 8, 2, 1}) {
		t.Errorf("it sees %v, with features %v", obs, call(spec.FeatureList, obs))
	}
	if got := model.ElementNames(spec.Observations); !slices.Equal(got, []string{"x + w", "([t, 1]*k)[0]", "([t, 1]*k)[1]"}) {
		t.Errorf("the inputs are named %q", got)
	}
	spec = specOf(t, edit("cube = 'x^3'\n[policy]\nfeatures = ['x', 'cube']"))
	if got := call(spec.FeatureList, []float64{2}); !slices.Equal(got, []float64{2, 8}) {
		t.Errorf("the features of the states are %v", got)
	}
}

func TestSavedAndTypedFormsReadAlike(t *testing.T) {
	clean := string(must(os.ReadFile("../examples/crane.toml")))
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	parts := func(text string) []any { // a spec also holds functions, which never compare equal
		s := specOf(t, text)
		return []any{s.States, s.Actions, s.Min, s.Max, s.Signals, s.Horizon, s.Discount, s.Dt, s.Init, s.Noise, s.Observe, s.Dynamics, s.Scores, s.Settings}
	}
	want := parts(clean)
	for form, text := range map[string]string{
		"CRLF and a byte-order mark": "\ufeff" + windows,
		"UTF-16":                     must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)),
		"a Latin-1 comment":          "# 20 \xb0C\n" + clean,
		"other numbers":              strings.NewReplacer("horizon = 100", "format = 1\nhorizon = 1e2", "discount = 1", "discount = 1.0", "min = -1", `min = "-1"`).Replace(clean),
		"a wrapped expression":       strings.Replace(windows, `"drive - 0.2*speed"`, "\"\"\"\r\n\tdrive\r\n\t- 0.2*speed\"\"\"", 1),
		"dotted keys and inline tables": "let.push = 'drive - 0.2*speed'\naction = [{name = 'drive', min = -1, max = 1}]\n" +
			strings.NewReplacer("[let]\npush", "#", "[[action]]\nname = \"drive\"\nmin = -1\nmax = 1", "").Replace(clean),
	} {
		if !reflect.DeepEqual(parts(text), want) {
			t.Errorf("%s: the problem differs", form)
		}
	}
}
