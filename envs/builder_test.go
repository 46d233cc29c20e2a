package envs_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
)

func TestTheCraneInGoAgreesWithItsFileLaneByLane(t *testing.T) {
	b := envs.New("crane", 1)
	b.Horizon(100)
	b.Integrate(0.1, 1)
	x, speed := b.State("x", b.Uniform(1, -2.2, -1.8)), b.State("speed", 0)
	swing, spin := b.State("swing", b.Normal(1, 0, 0.01)), b.State("spin", 0)
	drive := b.Action("drive", 1)
	drive.Bounds(-1, 1)
	cable := b.EpisodeNoise("cable", b.Uniform(1, 1, 2))
	wind, jitter := b.Noise("wind", b.Normal(1, 0, 0.1)), b.Noise("jitter", b.Normal(1, 0, 0.005))
	push := drive.Sub(speed.Mul(0.2))
	x.Rate(speed)
	speed.Rate(push)
	swing.Rate(spin)
	spin.Rate(wind.Sub(swing.Sin().Mul(9.81).Add(push.Mul(swing.Cos())).Div(cable)).Sub(spin.Mul(0.05)))
	b.Minimize(envs.Average(x.Square()))
	b.AtMost("spill", envs.Ever(swing.Abs().Greater(0.08)), 0.05)
	b.AtMost("power", envs.Average(drive.Square()), 0.04)
	b.Observe("x", x)
	b.Observe("speed", speed)
	b.Observe("swing", swing.Add(jitter))

	weights := []float64{-0.2, -0.6, 1}
	got, want := returns(t, must(b.Build()), 64, weights...), returns(t, must(envs.ReadFile("../examples/crane.toml", nil)), 64, weights...)
	if !slices.Equal(got.Rows, want.Rows) || !(got.Variance[1] > 0) {
		t.Errorf("in Go the means are %v, and from the file %v", got.Mean, want.Mean)
	}
}

func soundBuilder() (*envs.Builder, envs.State, envs.Action) {
	b := envs.New("sound", 0.9)
	x, u := b.State("x", []float64{1, 2}), b.Action("u", 1)
	x.Next(x.Add(u))
	b.Minimize(envs.Sum(x.Norm()))
	return b, x, u
}

func TestMisuseIsReportedByBuild(t *testing.T) {
	_, foreign, _ := soundBuilder()
	type (
		B = *envs.Builder
		S = envs.State
		A = envs.Action
	)
	for want, misuse := range map[string]func(B, S, A){
		`state "x", next: the expression is empty`:          func(_ B, x S, _ A) { x.Next(S{}) },
		`action "u", min: the expression is empty`:          func(_ B, _ S, u A) { u.Bounds(envs.Expr{}, 1) },
		"a nil *envs.State is not an expression":            func(_ B, x S, _ A) { x.Next((*S)(nil)) },
		"a string is not a number":                          func(_ B, x S, _ A) { x.Next(x.Add("1")) },
		"it reads a variable of another problem":            func(_ B, x S, _ A) { x.Next(foreign) },
		"mixes the variables of two problems":               func(_ B, x S, _ A) { x.Next(x.Add(foreign)) },
		"index 2 is out of range":                           func(_ B, x S, _ A) { x.Next(x.At(2)) },
		"uniform may stand only in init, draw and sample":   func(b B, x S, _ A) { x.Next(b.Uniform(2, 0, 1)) },
		"the sizes differ: a vector of 2 where 1 elements":  func(b B, x S, _ A) { x.Sample(b.Normal(1, []float64{1, 2}, 1)) },
		`action "x", name: the name is used twice`:          func(b B, _ S, _ A) { b.Action("x", 1) },
		`action "v", size: -1 is out of range`:              func(b B, _ S, _ A) { b.Action("v", -1) },
		`too many action elements: the limit is 256`:        func(b B, _ S, _ A) { b.Action("v", math.MaxInt) },
		`state "y", next: missing`:                          func(b B, _ S, _ A) { b.State("y", 0) },
		"objective, maximize: missing":                      func(b B, _ S, _ A) { b.Maximize(envs.Signal{}) },
		`constraint "c", at_least: the bound is NaN`:        func(b B, _ S, u A) { b.AtLeast("c", envs.Sum(u), math.NaN()) },
		`constraint "c", over: "final" needs a stated hori`: func(b B, x S, _ A) { b.AtMost("c", envs.Final(x.Sum()), 1) },
		"policy, features: the list is empty":               func(b B, _ S, _ A) { b.FeatureList(nil) },
	} {
		b, x, u := soundBuilder()
		must(b.Build())
		misuse(b, x, u)
		_, err := b.Build()
		wantRefusal(t, err, want)
	}
	for _, b := range []*envs.Builder{nil, {}} {
		_, err := b.Build()
		wantRefusal(t, err, "not made by envs.New")
	}
	if name := (*envs.Problem)(nil).Name() + new(envs.Problem).Name(); name != "" {
		t.Errorf("no problem has the name %q", name)
	}
	_, err := envs.BuiltIn("nav_abs")
	wantRefusal(t, err, `did you mean "nav-abs"`)
}

// Every method is called at random, on zero values too, with awkward arguments and earlier results.
func TestNoSequenceOfCallsPanics(t *testing.T) {
	random, built := rand.New(rand.NewPCG(7, 8)), 0
	for range 1500 {
		b, x, u := soundBuilder()
		pool := []any{
			b, b, b, x, u, (*envs.Builder)(nil), new(envs.Builder), envs.State{}, envs.Action{}, envs.Expr{}, envs.Signal{}, envs.Sum(u),
			true, 0, 1, 2, -1, math.MaxInt, math.MinInt, 0.5, math.NaN(), math.Inf(1), "", "y", "rbf",
			[]float64{}, []float64{1, 2}, [][]float64{{}}, [][]float64{{1}, {}}, envs.Value([][]float64{{1, 2}, {3, 4}}), envs.Concat(),
			map[string]any(nil), func(obs envs.Expr) []envs.Expr { return []envs.Expr{obs} },
		}
		pick := func(fits func(reflect.Value) bool) reflect.Value {
			for {
				if v := reflect.ValueOf(pool[random.IntN(len(pool))]); fits(v) {
					return v
				}
			}
		}
		for range 20 {
			receiver := pick(func(v reflect.Value) bool { return v.NumMethod() > 1 })
			method := receiver.Method(random.IntN(receiver.NumMethod()))
			var args []reflect.Value
			for want := range method.Type().Ins() {
				if method.Type().IsVariadic() && len(args) == method.Type().NumIn()-1 {
					want = want.Elem()
				}
				args = append(args, pick(func(v reflect.Value) bool { return v.Type().AssignableTo(want) }))
			}
			if results := method.Call(args); len(results) > 0 && results[0].Kind() == reflect.Struct {
				pool = append(pool, results[0].Interface())
			}
		}
		if _, err := b.Build(); err == nil {
			built++
		} else if !errors.Is(err, fault.ErrInput) {
			t.Fatalf("%v is not bad input", err)
		}
	}
	if built < 100 || built > 1400 {
		t.Errorf("%d of the problems were sound", built)
	}
}
