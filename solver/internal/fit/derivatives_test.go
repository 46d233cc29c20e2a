package fit

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/plantlog"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// rubbing has a hidden state, a loop of substeps, and a network that reads another.
const rubbing = `discount = 1
horizon = 10
dt = 0.1
substeps = 5
params = {k = [2, 0.3], gain = 1.5}
fit = {free = ["k", "gain"], measured = {place = "x", seen = "gain*x + second"}}
network = [{name = "first", inputs = ["v", "u"], hidden = [5, 4]}, {name = "second", inputs = ["first", "x"], hidden = 3}]
state = [{name = "x", init = 0, rate = "v"}, {name = "v", init = 0, rate = "gain*u - k[0]*sin(x) - k[1]*v + first"}]
action = [{name = "u"}]
objective = {minimize = "x^2"}
`

func open(t *testing.T, name string) engine.Backend {
	t.Helper()
	on, err := backend.Open(name, backend.Options{Precision: "f64"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { on.Close() })
	return on
}

// rubbingFitter has a random log with some lost readings, and a member whose weights are all random.
func rubbingFitter(t *testing.T, on engine.Backend) (*fitter, member) {
	t.Helper()
	problem, err := envs.Parse("rubbing.toml", []byte(rubbing), nil)
	if err != nil {
		t.Fatal(err)
	}
	r, job := rand.New(rand.NewPCG(3, 4)), Job{On: on}
	column := func(lost float64) (values []float64) {
		for range 150 {
			if values = append(values, r.NormFloat64()); r.Float64() < lost {
				values[len(values)-1] = math.NaN()
			}
		}
		return values
	}
	job.Logs = []plantlog.Experiment{{Rows: 150, Actions: [][]float64{column(0)}, Measured: [][]float64{column(0.1), column(0.1)}}}
	if job.Open, err = model.Of(problem).Fit.Open(); err != nil {
		t.Fatal(err)
	}
	f, err := newFitter(job, false)
	if err != nil {
		t.Fatal(err)
	}
	f.follow(f.start, f.logs)
	if err := f.centreInputs(f.start, f.logs); err != nil {
		t.Fatal(err)
	}
	m := f.start.clone()
	for i := range m.weights {
		m.weights[i] = 0.3 * r.NormFloat64()
	}
	return f, m
}

// descentGradient is that of the loss in the params and the weights, and the loss as a function of those.
func descentGradient(t *testing.T, on engine.Backend) (gradient, at []float64, loss func([]float64) float64) {
	f, m := rubbingFitter(t, on)
	teacher, err := f.newTeacher(t.Context(), m, f.logs)
	if err != nil {
		t.Fatal(err)
	}
	const lanes = 8
	run := func(params []float64) engine.Result {
		result, err := rollout.RunOne(t.Context(), teacher.kernel, engine.Task{Lanes: lanes, Params: params})
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	at = teacher.paramsOf(m, 3, []float64{1, 2})
	return run(at).Gradient[:teacher.unknownCount()], at, func(params []float64) float64 { return lanes * floats.Sum(run(params).Mean[:2]) }
}

// newtonGradient is that of the cost in the params and the start, and the cost as a function of those.
func newtonGradient(t *testing.T, on engine.Backend) (gradient, at []float64, cost func([]float64) float64) {
	f, m := rubbingFitter(t, on)
	run := func(unknowns []float64) estimate {
		e := estimate{member: m, shots: []shot{{stretch{20, 12, 20}, slices.Clone(m.x)}}, scales: []float64{1, 2}}
		for i, place := range f.unknowns() {
			e.shots[0].x[place] = unknowns[i]
		}
		var err error
		if e.misfits, err = f.shoot(t.Context(), m.weights, e.scales, e.shots); err != nil {
			t.Fatal(err)
		}
		return e
	}
	at = []float64{2, 0.3, 1.5, 0.4, -0.2}
	return floats.ScaleTo(make([]float64, len(at)), -2, run(at).misfits[0].pull), at, func(unknowns []float64) float64 { return f.cost(run(unknowns)) }
}

func checkGradients(t *testing.T, name string) {
	for kind, gradientOn := range map[string]func(*testing.T, engine.Backend) ([]float64, []float64, func([]float64) float64){"descent": descentGradient, "newton": newtonGradient} {
		got, at, value := gradientOn(t, open(t, name))
		if oracle, _, _ := gradientOn(t, open(t, "tape")); !floats.EqualApprox(got, oracle, 1e-7) {
			t.Errorf("%s: got %v, and tape %v", kind, got, oracle)
		}
		for i := range got {
			const h = 1e-6
			ahead, behind := slices.Clone(at), slices.Clone(at)
			ahead[i], behind[i] = at[i]+h, at[i]-h
			if want := (value(ahead) - value(behind)) / (2 * h); !(math.Abs(got[i]-want) < 1e-5*(1+math.Abs(want))) || i < 3 && want == 0 {
				t.Errorf("%s: element %d is %v, and by differences %v", kind, i, got[i], want)
			}
		}
	}
}

func TestGradientsMatchTapeAndDifferences(t *testing.T) { checkGradients(t, "cpu") }
