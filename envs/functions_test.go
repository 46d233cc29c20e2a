package envs_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// everywhere calls f with a scan's result on each backend that this build has, in both precisions.
func everywhere(t *testing.T, scan engine.Scan, task engine.Task, f func(where string, tolerance float64, r engine.Result)) {
	t.Helper()
	for _, name := range []string{"cpu", "tape", "cuda"} {
		for precision, tolerance := range map[string]float64{"f64": 1e-12, "f32": 2e-5} {
			on, err := backend.Open(name, backend.Options{Precision: precision, Threads: 1})
			if err != nil && name == "cuda" {
				continue
			} else if err != nil {
				t.Fatal(err)
			}
			f(name+" "+precision, tolerance, must(rollout.RunOne(t.Context(), must(rollout.Load(t.Context(), on, scan)), task)))
			on.Close()
		}
	}
}

func loopOf(spec *model.Spec) *rollout.Loop { return rollout.New(spec, must(features.New(spec, ""))) }

// lineThrough is interp, by a search.
func lineThrough(x float64, xs, ys []float64) float64 {
	i := min(max(sort.SearchFloat64s(xs, x), 1), len(xs)-1)
	share := min(max((x-xs[i-1])/(xs[i]-xs[i-1]), 0), 1)
	return (1-share)*ys[i-1] + share*ys[i]
}

func heldAt(values []float64, index float64) float64 {
	return values[int(min(max(index, 0), float64(len(values)-1)))]
}

// answers holds functions of u, which lies from -1 to 1, written apart from the language.
var answers = map[string]func(u float64) float64{
	"asin(u)": math.Asin, "acos(u)": math.Acos, "atan(3*u)": func(u float64) float64 { return math.Atan(3 * u) },
	"sinh(u)": math.Sinh, "cosh(u)": math.Cosh, "hypot(u, 2)": func(u float64) float64 { return math.Hypot(u, 2) },
	"erf(u) + 3*erfc(u) + erfinv(u)":     func(u float64) float64 { return math.Erf(u) + 3*math.Erfc(u) + math.Erfinv(u) },
	"log1p(u) + expm1(u) + cbrt(u)":      func(u float64) float64 { return math.Log1p(u) + math.Expm1(u) + math.Cbrt(u) },
	"asinh(u) + acosh(u + 2) + atanh(u)": func(u float64) float64 { return math.Asinh(u) + math.Acosh(u+2) + math.Atanh(u) },
	"fmod(u, 0.3) + remainder(2, u) + copysign(u + 2, u) + trunc(3*u)": func(u float64) float64 {
		return math.Mod(u, 0.3) + math.Remainder(2, u) + math.Copysign(u+2, u) + math.Trunc(3*u)
	},
	"log10(u + 2) + log2(u + 3)":                     func(u float64) float64 { return math.Log10(u+2) + math.Log2(u+3) },
	"round(4*u) + 10*ceil(3*u)":                      func(u float64) float64 { return math.RoundToEven(4*u) + 10*math.Ceil(3*u) },
	"where(u > 0, u^2, 3*u)":                         func(u float64) float64 { return max(u, 0)*u + 3*min(u, 0) },
	"prod([u, 2, u + 1, 3, u])":                      func(u float64) float64 { return 6 * u * u * (u + 1) },
	"argmin([u, 0, 0]) + 5*argmax([-0.3, u])":        func(u float64) float64 { return max(math.Copysign(1, u), 0) + 5*max(math.Copysign(1, u+0.3), 0) },
	"cross([u, 2, 3], [4, u, 6]) @ [1, 10, 100]":     func(u float64) float64 { return (12 - 3*u) + 10*(12-6*u) + 100*(u*u-8) },
	"solve([[0, 2], [3, u]], [u, 1])[0]":             func(u float64) float64 { return (1 - u*u/2) / 3 },
	"inv([[2, u, 0], [u, 2, 0], [0, 0, 4]])[0, 1]":   func(u float64) float64 { return -u / (4 - u*u) },
	"sum(diag([u, 2]) @ (eye(2) + M[:2, 1:])[:, 1])": func(u float64) float64 { return 3*u + 14 },
	"(expm([[0, 1], [-1, 0]]) @ [u, size(M)])[0]":    func(u float64) float64 { return math.Cos(1)*u + 9*math.Sin(1) },
	"solve(diag([1e-12, 1e9]), [1e-12*u, 1])[0]":     func(u float64) float64 { return u },
	"ys[5*u + 2]":           func(u float64) float64 { return heldAt(knotValues, 5*u+2) },
	"sum(ys[5*u + [0, 3]])": func(u float64) float64 { return heldAt(knotValues, 5*u) + heldAt(knotValues, 5*u+3) },
	"[u, 7, u^2][2*u + 1]":  func(u float64) float64 { return heldAt([]float64{u, 7, u * u}, 2*u+1) },
	"M[2*u + 1, 1 - 3*u] + 10*M[2*u + 1][1 - 3*u] + 100*row[1:][1 - 3*u] + 1000*M[:, 1 - 3*u][2*u + 1]": func(u float64) float64 {
		first := heldAt([]float64{1, 4, 7}, 2*u+1)
		return 1011*(first+heldAt([]float64{0, 1, 2}, 1-3*u)) + 100*(first+heldAt([]float64{1, 2}, 1-3*u))
	},
	"M[2*u + 1, -1] + 10*M[0, 2*u + 1]":    func(u float64) float64 { return heldAt([]float64{13, 26, 39}, 2*u+1) },
	"interp(u, xs, ys)":                    func(u float64) float64 { return lineThrough(u, knots, knotValues) },
	"interp(u, [-0.6, 0, 0.6], [1, u, 2])": func(u float64) float64 { return lineThrough(u, []float64{-0.6, 0, 0.6}, []float64{1, u, 2}) },
	"interp(0.1, [-2, u, 2], [0, 3, 1])":   func(u float64) float64 { return lineThrough(0.1, []float64{-2, u, 2}, []float64{0, 3, 1}) },
	"interp(u, -u, [-0.7, 0.1, 0.9], [-1, 0.4], [[1, 2], [5, 3], [0, 9]])": func(u float64) float64 {
		xs := []float64{-0.7, 0.1, 0.9}
		return lineThrough(-u, []float64{-1, 0.4}, []float64{lineThrough(u, xs, []float64{1, 5, 0}), lineThrough(u, xs, []float64{2, 3, 9})})
	},
}

var knots, knotValues = []float64{-0.8, -0.5, 0.1, 0.2, 0.7}, []float64{3, -1, 4, 1, 5}

func TestFunctionsAndTheirSlopesOnEveryBackend(t *testing.T) {
	text := "discount = 1\nhorizon = 1\nstate = [{name = 'x', init = 0, next = 'x'}]\naction = [{name = 'u'}]\nobjective.minimize = 'u'\n" +
		"let.row = 'M[2*u + 1]'\n[params]\nM = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]\nxs = [-0.8, -0.5, 0.1, 0.2, 0.7]\nys = [3, -1, 4, 1, 5]\n"
	var formulas []string
	for formula := range answers {
		formulas = append(formulas, formula)
		text += fmt.Sprintf("[[constraint]]\nname = 'c%d'\nat_most = 0\nvalue = '%s'\n", len(formulas), formula)
	}
	loop := loopOf(specOf(t, text))
	for _, name := range []string{"cpu", "tape", "cuda"} {
		for precision, tolerance := range map[string]float64{"f64": 1e-12, "f32": 2e-5} {
			on, err := backend.Open(name, backend.Options{Precision: precision, Threads: 1})
			if err != nil && name == "cuda" {
				continue
			}
			kernel := must(rollout.Load(t.Context(), must(on, err), loop.Gradient()))
			for _, u := range []float64{-0.91, -0.37, 0.13, 0.42, 0.88} {
				tasks := make([]engine.Task, len(formulas))
				for i := range tasks {
					tasks[i] = engine.Task{Lanes: 1, Params: make([]float64, 2+len(loop.Signals))}
					tasks[i].Params[1], tasks[i].Params[3+i] = u, 1
				}
				if name != "cpu" {
					tasks = tasks[:1] // the conformance suite holds the others' slopes to the cpu's
				}
				results := must(kernel.Run(t.Context(), tasks))
				for i, formula := range formulas {
					const h = 1e-6
					f, near := answers[formula], func(got, want, tolerance float64) bool { return math.Abs(got-want) <= tolerance*max(1, math.Abs(want)) }
					if got := results[0].Mean[1+i]; !near(got, f(u), tolerance) {
						t.Errorf("%s %s: %s is %v at %v, want %v", name, precision, formula, got, u, f(u))
					}
					if slope := (f(u+h) - f(u-h)) / (2 * h); i < len(results) && !near(results[i].Gradient[1], slope, 1e-6+tolerance) {
						t.Errorf("%s %s: the slope of %s is %v at %v, want %v", name, precision, formula, results[i].Gradient[1], u, slope)
					}
				}
			}
			on.Close()
		}
	}
}

func TestRoundingAndLogarithmsAreExactWhereNumPysAre(t *testing.T) {
	spec := specOf(t, edit(`name = "x"`, "name = 'x'\nsize = 7", `"x^2"`, "'sum(x)'", "x + u + w", "concat(round(x[:4]), log10(x[4:6]), log2(x[6]))"))
	if got := step(spec, []float64{0.5, 1.5, -2.5, 0.49999999999999994, 1000, 1e15, 1 << 29}, 0); !slices.Equal(got, []float64{0, 2, -2, 0, 3, 15, 29}) {
		t.Errorf("got %v", got)
	}
}

func TestInterpFindsItsIntervalAmongManyUnevenPoints(t *testing.T) {
	random, sizes := rand.New(rand.NewPCG(3, 4)), map[int]int{}
	for _, n := range []int{2, 9, 100, 100_000} {
		xs, ys := make([]float64, n), make([]float64, n)
		for i := 1; i < n; i++ {
			xs[i], ys[i] = xs[i-1]+0.1+random.ExpFloat64(), random.NormFloat64()
		}
		b := envs.New("p", 0.9)
		x := b.State("x", 0)
		x.Next(envs.Interp(x, xs, ys))
		b.Minimize(envs.Sum(b.Action("u", 1)))
		spec := model.Of(must(b.Build()))
		for i := range 2000 {
			at := []float64{xs[i%n], (1.2*random.Float64() - 0.1) * xs[n-1]}[i%2]
			if got, want := step(spec, []float64{at}, 0)[0], lineThrough(at, xs, ys); !(math.Abs(got-want) < 1e-9) {
				t.Fatalf("%d points: got %v at %v, want %v", n, got, at, want)
			}
		}
		sizes[n] = len(spec.Dynamics.Code)
	}
	if sizes[100_000] > 3*sizes[100]/2 {
		t.Errorf("the instructions grow with the table: %v", sizes)
	}
}

func TestDrawsHaveTheirDistributionsOnEveryBackend(t *testing.T) {
	const lanes = 20_000
	const limit = 1.95 / 141.4 // Kolmogorov's, at 0.1% for these lanes
	laws := map[string]func(float64) float64{
		"exponential(2)": distuv.Exponential{Rate: 0.5}.CDF, "lognormal(1, 0.5)": distuv.LogNormal{Mu: 1, Sigma: 0.5}.CDF,
		"bernoulli(0.3 + t)": distuv.Bernoulli{P: 0.3}.CDF, "choice(7)": func(k float64) float64 { return min((math.Floor(k)+1)/7, 1) },
		"poisson(0.2)": distuv.Poisson{Lambda: 0.2}.CDF, "poisson(300)": distuv.Poisson{Lambda: 300}.CDF,
		"poisson(11.9 + t)": distuv.Poisson{Lambda: 11.9}.CDF, "poisson(12 + t)": distuv.Poisson{Lambda: 12}.CDF, "poisson(2 + t)": distuv.Poisson{Lambda: 2}.CDF,
	}
	var draws []string
	for draw := range laws {
		draws = append(draws, draw)
	}
	slices.Sort(draws)
	loop := loopOf(specOf(t, fmt.Sprintf("discount = 1\nhorizon = 1\nstate = [{name = 'x', init = 0, next = 'x'}]\naction = [{name = 'u'}]\nobjective.minimize = 'u'\n"+
		"noise = [{name = 'w', size = %d, draw = '[%s]'}]\nconstraint = [{name = 'c', value = 'w', at_most = 0}]", len(draws), strings.Join(draws, ", "))))
	everywhere(t, loop.Returns(), engine.Task{Lanes: lanes, Rows: true, Params: []float64{0, 0}}, func(where string, _ float64, r engine.Result) {
		for i, draw := range draws {
			values := make([]float64, lanes)
			for lane := range values {
				values[lane] = r.Rows[lane*(len(draws)+2)+1+i]
			}
			slices.Sort(values)
			for k, value := range values {
				if last := k+1 == lanes || values[k+1] > value; last && !(math.Abs(float64(k+1)/lanes-laws[draw](value)) < limit) {
					t.Errorf("%s: %v of %s are at most %v, want %v", where, float64(k+1)/lanes, draw, value, laws[draw](value))
					break
				}
			}
		}
	})
}
