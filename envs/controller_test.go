package envs_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// slewed is a PI law on a valve that moves by at most 0.3 a step.
const slewed = `discount = 1
horizon = 30
params = {target = 2, slew = 0.3}
state = [{name = "x", init = 0, next = "0.8*x + u"}]
action = [{name = "u", min = "max(-1, last - slew)", max = "min(1, last + slew)"}]
let.error = "target - x"
objective.minimize = "error^2"
constraint = [
  {name = "peak", value = "[x, u]", over = "max", at_most = [3, 1]},
  {name = "nearest", value = "abs(error)", over = "min", equal_to = 0, within = 0.1},
  {name = "out", value = "[x > 5, u > 0.8]", over = "ever", at_most = 0.1},
]
[policy]
observe = ["error"]
base = ["0.5*error + 0.2*integral"]
[[policy.state]]
name = "integral"
init = 0.5
next = "integral + obs[0]"
[[policy.state]]
name = "last"
init = 0
next = "u"
`

// slewedByHand adds a gain on the integral to the base law.
func slewedByHand(slew, gain float64) []float64 {
	x, integral, last := 0.0, 0.5, 0.0
	cost, peak, widest, nearest, out := 0.0, 0.0, math.Inf(-1), 2.0, 0.0
	for range 30 {
		u := min(max(0.5*(2-x)+(0.2+gain)*integral, -1, last-slew), 1, last+slew)
		if cost, widest = cost+(2-x)*(2-x), max(widest, u); u > 0.8 {
			out = 1
		}
		x, integral, last = 0.8*x+u, integral+2-x, u
		peak, nearest = max(peak, x), min(nearest, math.Abs(2-x))
	}
	return []float64{cost, peak, widest, nearest, out, 0}
}

func TestTheUsersOwnControllerRunsAsWritten(t *testing.T) {
	spec := specOf(t, slewed)
	var names []string
	for _, c := range spec.Constraints() {
		low, high := c.Range()
		names = append(names, fmt.Sprint(c.Name, " ", low, high))
	}
	got := fmt.Sprint(names, spec.Min, spec.Max, spec.Definitions)
	if want := "[peak[0] -Inf 3 peak[1] -Inf 1 nearest -0.1 0.1 out -Inf 0.1] [-1] [1] [error = target - x target = 2]"; got != want {
		t.Errorf("got %s", got)
	}
	weights := []float64{0, -0.05, 0, 0}
	law := must(features.Affine(spec).Law(nil, weights))
	tighter := model.Of(must(envs.Parse("p.toml", []byte(slewed), map[string]string{"slew": "0.1"})))
	for loop, want := range map[*rollout.Loop][]float64{loopOf(spec): slewedByHand(0.3, -0.05), must(rollout.OfLaw(spec, law)): slewedByHand(0.3, -0.05)} {
		everywhere(t, loop.Returns(), engine.Task{Lanes: 1, Rows: true, Params: weights}, func(where string, tolerance float64, r engine.Result) {
			if !floats.EqualApprox(r.Rows, want, tolerance) {
				t.Errorf("%s: got %v, want %v", where, r.Rows, want)
			}
		})
	}
	// A stored law keeps its own last action, as its export would, while the problem's valve lags behind.
	episodes := must(must(rollout.OfLaw(tighter, law)).Trajectories(t.Context(), engine.Task{Lanes: 1, Params: weights}, 30, 30))
	kept, valve := law.Start(), 0.0
	for i, state := range episodes[0].States {
		var asked []float64
		asked, kept = law.Step([]float64{2 - state[0]}, kept)
		if valve = min(max(asked[0], valve-0.1), valve+0.1); math.Abs(valve-episodes[0].Actions[i][0]) > 1e-12 {
			t.Fatalf("step %d: the valve is at %v, want %v", i, episodes[0].Actions[i], valve)
		}
	}
}

func TestTheBuilderStatesTheSameController(t *testing.T) {
	b := envs.New("p", 1)
	b.Horizon(30)
	x, u, integral, last := b.State("x", 0), b.Action("u", 1), b.PolicyState("integral", 0.5), b.PolicyState("last", 0)
	miss := envs.Value(2).Sub(x)
	x.Next(x.Mul(0.8).Add(u))
	b.Observe("error", miss)
	u.Base(miss.Mul(0.5).Add(integral.Mul(0.2)))
	u.Bounds(last.Sub(0.3).Max(-1), last.Add(0.3).Min(1))
	integral.Next(integral.Add(miss))
	last.Next(u)
	b.Minimize(envs.Sum(miss.Square()))
	b.AtMost("peak", envs.Max(envs.Concat(x, u)), 3)
	b.EqualTo("nearest", envs.Min(miss.Abs()), 0, 0.1)
	b.AtMost("out", envs.Ever(u.Greater(0.8)), 0.1)
	b.Hidden(4)
	b.Memory(2)
	if got, want := returns(t, must(b.Build()), 1).Rows, slewedByHand(0.3, 0); !floats.EqualApprox(got, want, 1e-12) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTwoEqualBoundsAreAdvisedToBeAnEquality(t *testing.T) {
	twin := func(bound string) []string {
		return specOf(t, edit("[[constraint]]\nname = 'a'\nvalue = 'x + 1'\nat_most = 2\n[[constraint]]\nname = 'b'\nvalue = 'x + 1'\nat_least = "+bound)).Advice()
	}
	if equal, apart := twin("2"), twin("1"); len(equal) != 1 || !strings.Contains(equal[0], "equal_to = 2") || apart != nil {
		t.Errorf("got %q and %q", equal, apart)
	}
}

func TestABandAroundAFormulaInTIsAdvisedToUseAClock(t *testing.T) {
	const plant = `discount = 1
horizon = 5
dt = 1
params.limits = [1, 2, 3, 4, 5]
state = [{name = "x", init = 0, rate = "u"}, {name = "time", init = 0, rate = 1}, {name = "y", init = 0, next = "u"}]
action = [{name = "u"}]
objective.minimize = "u^2"
`
	for constraint, advised := range map[string]bool{
		`value = "abs(x - sin(t)) > 1", over = "ever"`:    true,
		`value = "x - t/2", over = "max"`:                 true,
		`value = "abs(x - sin(time)) > 1", over = "ever"`: false,
		`value = "abs(y - sin(t)) > 1", over = "ever"`:    false,
		`value = "x - t/2", over = "average"`:             false,
		`value = "t > 2 and x > 1", over = "ever"`:        false,
		`value = "x > limits[t]", over = "ever"`:          false,
	} {
		advice := specOf(t, plant+`constraint = [{name = "band", at_most = 0.1, `+constraint+"}]").Advice()
		if strings.Contains(strings.Join(advice, ""), "rate = 1") != advised {
			t.Errorf("%s: got %q", constraint, advice)
		}
	}
}

const tabled = `discount = 1
horizon = 3
data = {all = {file = "prices.csv"}, last = {file = "prices.csv", column = "C"}}
params.top = "max(last/2)"
state = [{name = "x", init = 0, next = "x + u"}]
action = [{name = "u"}]
let.today = "all[size(all, 0) - 2 + t]"
objective.minimize = "today[t] + last[t + 1] + top"
`

func TestDataIsReadBesideTheFileAndCanBeSet(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"p.toml": tabled, "prices.csv": "day;a;b;c\nmon;1;2;3\ntue;4;5;6\nwed;7;8;9,5\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	problem := must(envs.ReadFile(filepath.Join(dir, "p.toml"), nil))
	if got, want := returns(t, problem, 1).Rows[0], (4+8+9.5)+(6+9.5+9.5)+3*4.75; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	if spec := model.Of(problem); !slices.Contains(spec.Indexes, model.Index{Text: "last[t + 1]", Length: 3}) ||
		!slices.Equal(call(spec.IndexValues, []float64{0}, []float64{0}, nil, []float64{2}), []float64{3, 2, 3}) {
		t.Errorf("the indices are %v", spec.Indexes)
	}
	if got := returns(t, must(envs.ReadFile(filepath.Join(dir, "p.toml"), map[string]string{"last": "[0, 0, 0]"})), 1).Rows[0]; got != 4+8+9.5 {
		t.Errorf("got %v", got)
	}
	if got := must(envs.ReadData(filepath.Join(dir, "prices.csv"), "b")); got.Size() != 3 {
		t.Errorf("got %d values", got.Size())
	}
}

func prices(rows int) func(string) ([]byte, error) {
	random, text := rand.New(rand.NewPCG(1, 2)), []byte("a,b,c,d\n")
	for range rows {
		text = fmt.Appendf(text, "%d,%.2f,%.4f,%d\n", random.IntN(9), random.NormFloat64(), random.Float64(), random.IntN(1000))
	}
	return func(string) ([]byte, error) { return text, nil }
}

func TestALookupsCodeIsTheSameWhateverTheTablesSize(t *testing.T) {
	size := func(rows int) int {
		spec := model.Of(must(envs.ParseWith("p.toml", []byte(tabled), nil, prices(rows))))
		elements := len(spec.Scores.Code)
		for _, node := range spec.Score.Nodes {
			elements += node.Size
		}
		return elements
	}
	if small, large := size(20), size(140_000); small != large {
		t.Errorf("%d for a small table, and %d for one past the size of any other value", small, large)
	}
}

// Each size is ten times the one before, up to ten million cells.
func BenchmarkTables(b *testing.B) {
	text := strings.NewReplacer("horizon = 3", "horizon = 1000", `init = 0, next = "x + u"`, `init = "choice(size(last))", next = "x + 1 + u"`, "size(all, 0) - 2 + t", "x", "today[t]", "today[mod(t, 4)]").Replace(tabled)
	for _, rows := range []int{2500, 25_000, 250_000, 2_500_000} {
		read := prices(rows)
		var problem *envs.Problem
		b.Run(fmt.Sprint("read/", 4*rows), func(b *testing.B) {
			for b.Loop() {
				problem = must(envs.ParseWith("p.toml", []byte(text), nil, read))
			}
		})
		b.Run(fmt.Sprint("simulate/", 4*rows), func(b *testing.B) {
			if problem == nil {
				problem = must(envs.ParseWith("p.toml", []byte(text), nil, read))
			}
			on := must(backend.Open("cpu", backend.Options{Threads: 1}))
			defer on.Close()
			kernel := must(rollout.Load(b.Context(), on, loopOf(model.Of(problem)).Returns()))
			for b.Loop() {
				must(rollout.RunOne(b.Context(), kernel, engine.Task{Lanes: 1024, Params: []float64{0, 0}}))
			}
		})
	}
}
