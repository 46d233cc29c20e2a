package solver_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/solver"
)

// loggedPlant is a lag x' = b·u − a·x, which in the second order feeds another, y' = c·(x − y). Its output is y, or else x.
// Coloured noise is added to the reading of that, or to x'.
type loggedPlant struct {
	second, hidden, rate, inSensor bool
	params                         map[string]float64
	persistence, noise             float64
	rows, budgets                  int
}

const loggedHorizon, whiteReading = 40, 0.01

func generateLoggedPlant(r *rand.Rand, number int) loggedPlant {
	between := func(low, high float64) float64 { return low + (high-low)*r.Float64() }
	p := loggedPlant{
		second: r.IntN(2) == 0, rate: r.IntN(4) == 0, inSensor: r.IntN(2) == 0, budgets: number % 4,
		persistence: between(0.5, 0.98), noise: between(0.04, 0.12), rows: 300 + r.IntN(1201),
	}
	a := between(0.1, 0.4)
	if p.params = map[string]float64{"a": a, "b": a * between(0.7, 1.5)}; p.second {
		// Two lags that are alike could trade places, if the first is hidden.
		p.params["c"], p.hidden = between(0.6, 0.9), r.IntN(3) > 0
	}
	if !p.inSensor {
		p.noise *= a
	}
	return p
}

// log simulates the plant with no code of the engine's, under actions that are held for some steps.
func (p loggedPlant) log(r *rand.Rand) []byte {
	text, substeps := []byte("u,out,first\n"), 1
	if p.rate {
		substeps = 500
	}
	x, y, u, d := 0.0, 0.0, 0.0, p.noise*r.NormFloat64()
	for row := range p.rows {
		if row == 0 || r.IntN(8) == 0 {
			u = 2 * r.Float64()
		}
		out, push := x, d
		if p.second {
			out = y
		}
		if p.inSensor {
			out, push = out+d, 0
		}
		text = fmt.Appendf(text, "%.5f,%.5f,%.5f\n", u, out+whiteReading*r.NormFloat64(), x+whiteReading*r.NormFloat64())
		for range substeps {
			h := 1 / float64(substeps)
			x, y = x+h*(p.params["b"]*u-p.params["a"]*x+push), y+h*p.params["c"]*(x-y)
		}
		d = p.persistence*d + p.noise*math.Sqrt(1-p.persistence*p.persistence)*r.NormFloat64()
	}
	return text
}

// problem is the file that a user would fit, with rough params and no noise, or else the true plant's.
func (p loggedPlant) problem(t *testing.T, truth bool) *envs.Problem {
	t.Helper()
	var text strings.Builder
	write := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	out, free, push, scale := "x", `"a", "b"`, "", 1.2
	if p.second {
		out, free = "y", `"a", "b", "c"`
	}
	seen := out
	if truth {
		if scale, seen = 1, out+" + white"; p.inSensor {
			seen += " + d"
		} else {
			push = " + d"
		}
	}
	write("discount = 1\nhorizon = %d\ndt = 1\nparams = {a = %v, b = %v, c = %v}", loggedHorizon, p.params["a"]*scale, p.params["b"]/scale, p.params["c"]/scale)
	state := func(name, change string) {
		if write("[[state]]\nname = %q\ninit = \"uniform(0.3, 0.6)\"", name); p.rate {
			write("rate = %q", change)
		} else {
			write("next = %q", name+" + "+change)
		}
	}
	if state("x", "b*u - a*x"+push); p.second {
		state("y", "c*(x - y)")
	}
	switch write("[[action]]\nname = \"u\"\nmin = 0\nmax = 2"); {
	case truth:
		write("[[state]]\nname = \"d\"\ninit = \"normal(0, %v)\"\nnext = \"%v*d + shock\"", p.noise, p.persistence)
		write("[[noise]]\nname = \"shock\"\ndraw = \"normal(0, %v)\"", p.noise*math.Sqrt(1-p.persistence*p.persistence))
		write("[[noise]]\nname = \"white\"\ndraw = \"normal(0, %v)\"", whiteReading)
	case p.second && !p.hidden:
		write("[fit]\nfree = [%s]\nmeasured = {out = \"y\", first = \"x\"}", free)
	default:
		write("[fit]\nfree = [%s]\nmeasured = {out = %q}", free, out)
	}
	// Each objective pushes against its budgets.
	gain := p.params["b"] / p.params["a"]
	budget := func(name, value, over, bound string, at float64) {
		write("[[constraint]]\nname = %q\nvalue = %q\nover = %q\n%s = %v", name, value, over, bound, at)
	}
	objective := fmt.Sprintf("(%s - %v)^2", out, 1.4*gain)
	if p.budgets == 0 || p.budgets == 3 {
		budget("effort", "u^2", "average", "at_most", 1)
	}
	if p.budgets == 1 || p.budgets == 3 {
		budget("high", fmt.Sprintf("%s > %v", out, 1.15*gain), "ever", "at_most", 0.05)
	}
	if p.budgets == 2 {
		budget("level", out, "average", "at_least", gain)
		objective = "u^2"
	}
	write("[objective]\nminimize = %q\nover = \"average\"\n[policy]\nobserve = [%q]\nfeatures = \"affine\"\nclock = false", objective, seen)
	problem, err := envs.Parse("plant.toml", []byte(text.String()), nil)
	if err != nil {
		t.Fatal(err)
	}
	return problem
}

// loggedCounts are over some plants.
type loggedCounts struct {
	params, held          map[string]int
	allHeld               int // plants
	certified, kept, both int
	losses                [4][]float64 // by the kind of budgets
}

// tryLoggedPlants fits each plant, trains on the fit, and judges the policy on the truth. One in five is also trained on the truth.
func tryLoggedPlants(t *testing.T, count int, steps int64) (c loggedCounts) {
	t.Helper()
	c.params, c.held = map[string]int{}, map[string]int{}
	on := openCPU(t)
	for number := range count {
		r := rand.New(rand.NewPCG(uint64(number), 0))
		p := generateLoggedPlant(r, number)
		fit, err := solver.Fit(t.Context(), p.problem(t, false), on, solver.FitSettings{Logs: []solver.Log{{Name: "log.csv", Text: p.log(r)}}})
		if err != nil {
			t.Fatalf("plant %d: %v", number, err)
		}
		errors := ""
		for _, name := range fit.Free {
			off := (float64(fit.Params[name].Value.Elements[0]) - p.params[name]) / float64(fit.Params[name].StdErr.Elements[0])
			if c.params[name]++; math.Abs(off) <= 1.96 {
				c.held[name]++
				errors += fmt.Sprintf(" %+.1f", off)
			} else {
				errors += fmt.Sprintf(" %+.1f!", off)
			}
		}
		if !strings.Contains(errors, "!") {
			c.allHeld++
		}
		trained, truth := trainOnCPU(t, fit.Fitted, solver.Settings{MaxSteps: steps}), p.problem(t, true)
		judged, err := solver.Evaluate(t.Context(), truth, on, trained.Policy, solver.Settings{Episodes: 1 << 13})
		if err != nil {
			t.Fatal(err)
		}
		kept, values := true, ""
		for i, b := range judged.Constraints {
			own := trained.Constraints[i]
			kept = kept && (b.AtMost == nil || float64(b.Mean) <= *b.AtMost) && (b.AtLeast == nil || float64(b.Mean) >= *b.AtLeast)
			values += fmt.Sprintf(" %s %.4g (%.4g to %.4g) %s, truly %.4g;", b.Name, own.Mean, own.Low, own.High, own.Doubt, b.Mean)
		}
		certified := trained.Status == solver.Feasible
		for counter, counts := range map[*int]bool{&c.certified: certified, &c.kept: kept, &c.both: certified && kept} {
			if counts {
				*counter++
			}
		}
		if number%5 == 4 {
			best := trainOnCPU(t, truth, solver.Settings{MaxSteps: steps})
			c.losses[p.budgets] = append(c.losses[p.budgets], float64(judged.Objective.Mean/best.Objective.Mean-1))
		}
		t.Logf("plant %d: %s, kept %v;%s errors%s; %+v", number, trained.Status, kept, values, errors, p)
		if !certified {
			t.Log(trained.Notes)
		}
	}
	t.Logf("intervals that hold the truth: %v of %v, and all of a plant's in %d; certified %d, of which %d keep every budget; %d in all do; objective lost: %.3f",
		c.held, c.params, c.allHeld, c.certified, c.both, c.kept, c.losses)
	return c
}

func TestAFewLoggedPlants(t *testing.T) {
	needVectorPath(t)
	if c := tryLoggedPlants(t, 3, 1e7); c.both < 3 {
		t.Errorf("%d of 3 policies are certified, and %d of them keep their budgets on the true plant", c.certified, c.both)
	}
}

func TestAHundredLoggedPlants(t *testing.T) {
	testtool.Long(t)
	c := tryLoggedPlants(t, 100, 6e7) // enough for a second try of the certificate
	for name, count := range c.params {
		if 100*c.held[name] < 88*count {
			t.Errorf("the interval of %s holds the truth in %d of %d", name, c.held[name], count)
		}
	}
	if c.both < 95 {
		t.Errorf("%d policies are certified, and %d of them keep their budgets on the true plant", c.certified, c.both)
	}
}
