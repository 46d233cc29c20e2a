package envs_test

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// small is a valid file, for tests to edit. Its last table is [let].
const small = `discount = 0.9
horizon = 10
[params]
k = 2
[[state]]
name = "x"
init = 1
next = "x + u + w"
[[action]]
name = "u"
[[noise]]
name = "w"
draw = "normal(0, 1)"
[objective]
minimize = "x^2"
[[constraint]]
name = "fuel"
value = "u^2"
at_most = 3
[let]
`

// edit returns small with each old text replaced by the new one after it, and with an odd last text appended.
func edit(changes ...string) string {
	text := small
	for ; len(changes) > 1; changes = changes[2:] {
		if !strings.Contains(text, changes[0]) {
			panic("the file lacks " + changes[0])
		}
		text = strings.Replace(text, changes[0], changes[1], 1)
	}
	return text + strings.Join(changes, "")
}

func withNext(expression string) string { return edit("x + u + w", expression) }

// numbered repeats a format on 1 to n; %[2]d is the number before.
func numbered(n int, format string) string {
	var text strings.Builder
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&text, format+"%.0[3]s", i, i-1, "")
	}
	return text.String()
}

func parse(text string) (*envs.Problem, error) { return envs.Parse("p.toml", []byte(text), nil) }

type limitCase struct{ name, text, want string }

func pastLimits() []limitCase {
	rep := strings.Repeat
	wide := []string{`name = "x"`, "name = \"x\"\nsize = 256", `"x^2"`, `"sum(x)"`}
	return []limitCase{
		{"file", small + rep("#", 64<<20), "the file is too large: the limit is 64 MB"},
		{"state size", edit("init = 1", "init = 1\nsize = 257"), `state "x", size: too many state elements: the limit is 256`},
		{"huge size", edit("init = 1", "init = 1\nsize = 1e18"), "too many state elements: the limit is 256"},
		{"states", edit(numbered(20_000, "[[state]]\nname = 's%[1]d'\ninit = 0\nnext = 0\n")), `state "s256", size: too many state elements`},
		{"actions", edit(`name = "u"`, "name = \"u\"\nsize = 257"), "too many action elements: the limit is 256"},
		{"noises", edit(`name = "w"`, "name = \"w\"\nsize = 1025"), "too many per-step noise elements: the limit is 1024"},
		{"draws", edit(`name = "w"`, "name = \"w\"\nsize = 1024", "+ w", "", "normal(0, 1)", rep("normal(0, 1)+", 5)+"0"), "too many random numbers"},
		{"constraints", edit(numbered(20_000, "[[constraint]]\nname = 'c%[1]d'\nvalue = 'u'\nat_most = 1\n")), `constraint "c32": too many constraints: the limit is 32`},
		{"features", edit("[policy]\nfeatures = [" + rep("'x',", 500_000) + "]"), "policy, features: too many elements: the limit is 1024"},
		{"wide features", edit("[policy]\nfeatures = ['x*linspace(0, 1, 1025)']"), "policy, features: too many elements: the limit is 1024"},
		{"observations", edit("[policy]\nobserve = ['x*linspace(0, 1, 1025)']"), "policy, observe: too many elements: the limit is 1024"},
		{"horizon", edit("horizon = 10", "horizon = 1000001"), "horizon: 1000001 is out of range: the limit is 1 to 1000000"},
		{"default horizon", edit("0.9\nhorizon = 10", "0.999999"), "needs a horizon past the limit of 1000000"},
		{"substeps", edit("horizon = 10", "substeps = 1001"), "substeps: 1001 is out of range: the limit is 1 to 1000"},
		{"name", edit(rep("a", 1<<20) + " = 1"), "the name is too long: the limit is 100"},
		{"brackets", withNext(rep("(", 201) + "x" + rep(")", 201)), "the nesting is too deep: the limit is 200"},
		{"open brackets", withNext(rep("[", 4_000_000)), "the nesting is too deep"},
		{"calls", withNext(rep("sin(", 1_000_000)), "the nesting is too deep"},
		{"signs", withNext(rep("-", 4_000_000) + "x"), "the nesting is too deep"},
		{"nots", withNext(rep("not ", 1_000_000) + "x"), "the nesting is too deep"},
		{"powers", withNext(rep("x^", 2_000_000) + "x"), "the nesting is too deep"},
		{"indices", withNext("x" + rep("[0]", 1_000_000)), "the nesting is too deep"},
		{"conditions", withNext(rep("x?", 2_000_000)), "the nesting is too deep"},
		{"TOML lists", edit("a = " + rep("[", 202) + rep("]", 202)), "nested too deep: the limit is 200"},
		{"open TOML lists", edit("a = " + rep("[", 4_000_000)), "nested"},
		{"dotted key", edit(rep("a.", 2_000_000) + "a = 1"), "the key is nested too deep: the limit is 200"},
		{"keys", edit(numbered(500_000, "a%[1]d=1\n")), "too many keys: the limit is 500000"},
		{"tables", edit("a = [" + rep("{},", 600_000) + "]"), "too many keys: the limit is 500000"},
		{"TOML marks", edit("a = [" + rep("1,", 5_000_000) + "]"), "the limit is 5000000 commas, dots and opening brackets"},
		{"TOML items", edit("a = [" + rep("1,", 2_000_000) + "]"), "the lists are too long"},
		{"items", withNext("sum([" + rep("1,", 2_000_000) + "])"), "the lists are too long"},
		{"terms", withNext(rep("x+", 2_000_000) + "x"), "the limit is 300000 scalar operations, and 1000000 operators"},
		{"linspace", withNext("sum(linspace(0, 1, 1e12))"), "linspace's count is out of range"},
		{"doubling", edit("a0 = 1\n" + numbered(60, "a%[1]d = 'concat(a%[2]d, a%[2]d)'\n")), "the computation is too large"},
		{"constants", edit("a0 = 'linspace(1, 2, 5e5)'\n" + numbered(20_000, "a%[1]d = 'a%[2]d^1.0001'\n")), "the computation is too large"},
		{"joined constants", edit("a = 'linspace(1, 2, 5e5)'\nb = 'concat(" + rep("a,", 500_000) + ")'"), "too large"},
		{"matrix product", edit("r = 'linspace(1, 2, 700)'\nm = [" + rep("'r',", 700) + "]\np = 'dot(m, m)'"), "too large"},
		{"wide terms", edit(append(wide, "x + u + w", numbered(1000, "sin(x*%[1]d)+")+"u")...), "too large"},
		{"very wide terms", edit(append(wide, "x + u + w", numbered(30_000, "sin(x*%[1]d)+")+"u")...), "too large"},
		{"one operation too many", withNext(rep("x+", 300_001) + "x"), "the dynamics: the compiled program is too large: the limit is 300000 scalar operations"},
		{"long functions", withNext(rep("erfinv(x)+", 40_000) + "x"), "the limit is 300000 scalar operations"},
		{"scalar operations, barely", withNext(numbered(33_000, "mod(mod(%[1]d, x), u)+") + numbered(10, "sum(x*linspace(%[1]d, 11, 500))+") + "u"), "too large"},
	}
}

// allocated is how many bytes f allocates in all. Unlike time, it is the same on a busy machine.
func allocated(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestLimitsAreRefusedByName(t *testing.T) {
	for _, c := range pastLimits() {
		var err error
		spent := allocated(func() { _, err = parse(c.text) })
		if !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c.want) || len(err.Error()) > 500 {
			t.Errorf("%s: got %.600v, want a short error with %q", c.name, err, c.want)
		}
		if spent > 1<<30 {
			t.Errorf("%s: the refusal allocated %d MB", c.name, spent>>20)
		}
	}
}

// growing makes valid files whose size is proportional to n, for n up to 20,000.
var growing = map[string]func(n int) string{
	"terms": func(n int) string { return withNext(numbered(n, "%[1]d*x + ") + "u") },
	"lets": func(n int) string {
		return edit("x + u + w", fmt.Sprint("a", n), "a0 = 'x'\n"+numbered(n, "a%[1]d = 'a%[2]d + u'\n"))
	},
	"params":  func(n int) string { return edit("k = 2", "a0 = 1\n"+numbered(n, "a%[1]d = 'a%[2]d + 1'\n")) },
	"choices": func(n int) string { return withNext(numbered(n/2, "t < %[1]d ? %[1]d : ") + "u") },
	"states that share a let": func(n int) string {
		return edit("a = '" + numbered(n, "%[1]d*x + ") + "u'\n" + numbered(n/100, "[[state]]\nname = 's%[1]d'\ninit = 0\nnext = 's%[1]d + a'\n"))
	},
	"starts that share a let": func(n int) string {
		return edit("a = '" + numbered(n, "%[1]d*x + ") + "1'\n" + numbered(n/100, "[[state]]\nname = 's%[1]d'\ninit = 'a'\nnext = 0\n"))
	},
}

func TestCostGrowsInProportion(t *testing.T) {
	for name, file := range growing {
		cost := func(n int) float64 {
			text := file(n)
			return float64(allocated(func() { must(parse(text)) }))
		}
		if ratio := cost(5000) / cost(500); ratio > 14 {
			t.Errorf("%s: ten times the file allocates %.1f times as much", name, ratio)
		}
	}
}

func TestFilesAtTheLimitsAreRead(t *testing.T) {
	for _, text := range []string{
		growing["terms"](20_000),
		withNext(strings.Repeat("-(", 200) + "x" + strings.Repeat(")", 200)),
		edit("horizon = 10", "horizon = 1e6"),
		edit(numbered(31, "[[constraint]]\nname = 'c%[1]d'\nvalue = 'u'\nat_most = 1\n")),
		edit(`name = "x"`, "name = \"x\"\nsize = 256", `name = "u"`, "name = \"u\"\nsize = 256", "x^2", "sum(x)", "u^2", "sum(u)",
			"x + u + w", "dot(A, x) + dot(B, u) + w",
			"r = 'linspace(0.1, 0.9, 256)'\nA = ["+numbered(256, "'r/(%[1]d + 0.1)',")+"]\nB = 'A/3'"),
	} {
		if _, err := parse(text); err != nil {
			t.Errorf("%.400v", err)
		}
	}
}

// The chain is written last let first, and the small stack shows that nothing recurses along it.
func TestAGeneratedFileOfTheMostOperationsIsRead(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(8 << 20))
	var lets strings.Builder
	want := 1.0
	for i := model.MaxInstructions; i > 0; i-- {
		fmt.Fprintf(&lets, "value_%06d = 'value_%06d + %.16f' # plant.py:%d\n", i, i-1, 1/float64(i), i)
		want += 1 / float64(i)
	}
	spec := specOf(t, edit("x + u + w", fmt.Sprint("value_", model.MaxInstructions), lets.String()+"value_000000 = 'x'"))
	if got := step(spec, []float64{1}, 0)[0]; !(math.Abs(got-want) < 1e-9) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAParamOfAMillionNumbersIsRead(t *testing.T) {
	row := "[" + numbered(1000, "%[1]d,") + "],"
	spec := specOf(t, edit("k = 2", "k = ["+strings.Repeat(row, 1000)+"]", "x + u + w", "k[999, x] + size(k)"))
	if got := step(spec, []float64{6}, 0)[0]; got != 1_000_007 {
		t.Errorf("got %v", got)
	}
}

func TestAnInputMadeOfManyLetsIsExplainedInPart(t *testing.T) {
	spec := specOf(t, growing["lets"](2000)+"b0 = 'x'\n"+numbered(2000, "b%[1]d = 'b%[2]d + 1'\n")+"[policy]\nobserve = ['b2000']")
	if got := spec.Definitions; len(got) != 1001 || !strings.Contains(got[1000], "more definitions") {
		t.Errorf("got %d definitions", len(got))
	}
}

func BenchmarkRefusal(b *testing.B) {
	for _, c := range pastLimits() {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := parse(c.text); err == nil {
					b.Fatal("the file was accepted")
				}
			}
		})
	}
}

func BenchmarkGrowth(b *testing.B) {
	for name, file := range growing {
		for _, n := range []int{2000, 20_000} {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				text := file(n)
				for b.Loop() {
					must(parse(text))
				}
			})
		}
	}
}
