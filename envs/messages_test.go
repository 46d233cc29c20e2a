package envs_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
)

func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	if !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), want) {
		t.Errorf("got: %v\nwant bad input: %s", err, want)
	}
}

// faultyFiles holds files and a part of the message of each.
var faultyFiles = [][2]string{
	{"", "p.toml: the file is empty"},
	{"\ufeff# nothing\r\n", "p.toml: the file is empty"},
	{edit("0.9", "0,9"), "p.toml:1: this is not valid TOML"},
	{edit(`"x^2"`, "x^2"), "an expression goes in quotes"},
	{edit(`"x^2"`, "“x^2”"), "p.toml:15: this is not valid TOML: U+201C '“' cannot stand here"},
	{edit("k = 2", "k =\u00a02"), "p.toml:4: this is not valid TOML: U+00A0"},
	{edit("k = 2", "k = 2e999"), "p.toml:4: the number 2e999 is out of range"},
	{"format = 2\nnew = 1\n[[", "p.toml:1: format: the file has format 2, and this dpgpd reads up to 1; upgrade dpgpd"},
	{"format = 0\n" + small, "format: it takes the number 1"},
	{"name = \"a\\nb\"\n" + small, `p.toml:1: name: "a\nb" cannot name a problem`},

	// Keys.
	{edit("discount", "discont"), `p.toml:1: unknown key "discont" (did you mean "discount"?)`},
	{edit("init", "Init"), `p.toml:7: state "x": unknown key "Init" (did you mean "init"?)`},
	{edit("at_most", "atmost"), `p.toml:19: constraint "fuel": unknown key "atmost" (did you mean "at_most"?)`},
	{edit("[[constraint]]", "[[constraints]]"), `p.toml:16: unknown key "constraints" (did you mean "constraint"?)`},
	{edit("[[state]]", "[state]"), "p.toml:5: state: each state is a table of its own, under the header [[state]]"},
	{edit("[objective]", "[[objective]]"), "p.toml:14: objective: it is one table, under the header [objective]"},
	{edit("init = 1", "init = 1\ndt = 1"), `unknown key "dt" here; it belongs at the top of the file`},
	{edit("discount = 0.9\n", "", "k = 2", "discount = 0.9"), "p.toml:3: params, discount: it belongs at the top of the file"},
	{edit("discount = 0.9\n", ""), "p.toml: discount: missing"},
	{edit("init = 1\n", ""), `p.toml:5: state "x", init: missing`},
	{edit("next = \"x + u + w\"\n", ""), `p.toml:5: state "x", next: missing: a state needs next, or rate`},
	{edit("name = \"u\"\n", ""), "p.toml:9: action, name: missing"},
	{edit(`name = "u"`, "name = 3"), "p.toml:10: action, name: it takes a word in quotes"},
	{edit("[[action]]\nname = \"u\"\n", "", "k = 2", "u = 2"), "p.toml: the problem has no action"},
	{edit("[objective]\nminimize = \"x^2\"\n", ""), "p.toml: objective: missing: it needs minimize or maximize"},
	{edit("minimize", "maximize = 1\nminimize"), "p.toml:15: objective, maximize: it has both minimize and maximize"},
	{edit("at_most = 3", "at_most = 3\nat_least = 1"), "it has both at_most and at_least; make it two constraints"},
	{edit("at_most = 3", ""), `p.toml:16: constraint "fuel": missing: it needs at_most or at_least`},
	{edit("init = 1", "init = true"), "init: write 1 for true"},
	{edit("init = 1", "init = 2026-01-01"), "init: it takes a number, a list, or an expression in quotes"},
	{edit("draw", "per = 'run'\ndraw"), `p.toml:13: noise "w", per: unknown value "run"; the choices are step, episode`},
	{edit("at_most", "over = 'avrage'\nat_most"), `p.toml:19: constraint "fuel", over: unknown value "avrage" (did you mean "average"?)`},
	{edit("[policy]\nfeatures = 'afine'"), `p.toml:22: policy, features: unknown kind of features "afine" (did you mean "affine"?)`},
	{edit("[policy]\nobserve = 'x'"), "policy, observe: it takes a list of expressions"},
	{edit("[policy]\nobserve = []"), "policy, observe: the list is empty"},
	{edit("[solver]\neta = [1]"), "p.toml:22: solver, eta: it takes a number or a word"},

	// Names.
	{edit("k = 2", "gain = 2", "x + u + w", "x + gian*u"), `p.toml:8: state "x", next: unknown name "gian" (did you mean "gain"?)` + "\n    x + gian*u\n        ^"},
	{edit("a = 'b'\nb = 'y'\nc = 'a'"), `p.toml:22: let "b": unknown name "y"`},
	{edit("unused = 'y'"), `p.toml:21: let "unused": unknown name "y"`},
	{withNext("x + dt*u"), `unknown name "dt"; state it at the top of the file, or in [params]`},
	{withNext("sin"), "the function is called as sin(...)"},
	{withNext("sqr(x)"), `p.toml:8: state "x", next: unknown function "sqr" (did you mean "sqrt"?)`},
	{withNext("pow(x, 2)"), `unknown function "pow"; write x^y`},
	{withNext("sort(x)"), `unknown function "sort"; the language has no equivalent`},
	{withNext("np.linalg.det(x)"), `the language has no "det"`},
	{withNext("sum(x, axis=0)"), "arguments take no names"},
	{withNext("clip(x, 1)"), "clip takes 3 arguments, not 2"},
	{edit("k = 2", "x = 2"), `p.toml:6: state "x", name: the name "x" is used twice: the param on line 4 has it too`},
	{edit("u = 1"), `p.toml:21: let "u": the name "u" is used twice: the action on line 10`},
	{edit("k = 2", "k = 2\nk = 3"), `p.toml:5: "k" is used twice; it is first on line 4`},
	{edit("[[constraint]]\nname = 'fuel'\nvalue = 1\nat_most = 1"), `p.toml:22: constraint "fuel", name: the name "fuel" is used twice: the constraint on line 17`},
	{edit(`"fuel"`, `"</script>"`), `p.toml:17: constraint "</script>", name: "</script>" is not a name`},
	{edit(`name = "w"`, `name = "=1+1"`), `"=1+1" is not a name`},
	{edit("k = 2", "not = 2"), `"not" is reserved`},
	{edit("a = 'b + 1'\nb = 'c'\nc = '2*a'"), `p.toml:21: let "a": the definitions form a cycle: a -> b -> c -> a`},
	{edit("k = 2", "k = 'k'"), `p.toml:4: param "k": the definitions form a cycle: k -> k`},
	{edit("horizon = 10", "horizon = 'k'", "k = 2", "k = 'horizon'"), "cycle: k -> horizon -> k"},

	// Syntax.
	{withNext(" "), "next: the expression is empty"},
	{withNext("x +"), "the expression ends where a value belongs"},
	{withNext("(x"), `the expression ends where ")" belongs`},
	{withNext("x)"), `")" stands where an operator or the end belongs`},
	{withNext("2x"), `an operator or a comma is missing before "x"`},
	{withNext("x // 2"), `"//" is not part of the language; write floor(x/y)`},
	{withNext("x % 2"), "write mod(x, y)"},
	{withNext("x > 0 && u > 0"), "write and"},
	{withNext("x if u else w"), "write condition ? x : y"},
	{withNext("x − u"), `"−" is not part of the language; write -`},
	{withNext("x + not u"), `"not" stands where a value belongs`},
	{withNext("x # note"), `"#" stands where`},
	{withNext("0x1p4"), "is not a decimal number"},
	{withNext("1_000"), "is not a decimal number"},
	{withNext("1e999"), "the number 1e999 is out of range"},
	{withNext("[x, u][::2]"), "a slice takes no step"},
	{withNext("[x, u][0, 1]"), "two indices need a matrix, not a vector of 2"},
	{withNext("np.sin(x)"), "names take no prefix such as np.; write sin"},
	{withNext("np.random.rand()"), "write uniform(0, 1)"},
	{withNext("x.T"), "write transpose(x)"},
	{withNext("np.remainder(x, 2)"), "write mod(x, y)"},
	{withNext("arcsinh(x)"), "write asinh(x)"},
	{withNext("x.sum()"), "values have no methods; write sum(x)"},
	{withNext("x(1)"), `"x" is a value, not a function; for its first element write x[0]`},
	{withNext("x(1, :)"), "the first row is A[0, :]"},
	{withNext("[1 0; 0 1]"), "a matrix is [[1, 0], [0, 1]]"},
	{withNext("arctan(x)"), "write atan(x)"},
	{withNext("rand()"), "write uniform(0, 1)"},
	{withNext(strings.Repeat("x + ", 999) + "y" + strings.Repeat(" + x", 999)),
		"\n    ..." + strings.Repeat("x + ", 9) + "y" + strings.Repeat(" + x", 8) + " + ...\n" + strings.Repeat(" ", 43) + "^"},

	// Sizes.
	{withNext("[1, 2] + [x, u, w]"), `p.toml:8: state "x", next: the sizes differ: a vector of 2 and a vector of 3`},
	{edit("init = 1", "size = 3\ninit = [1, 2]"), `p.toml:8: state "x", init: the sizes differ: a vector of 2 stands where a vector of 3 belongs`},
	{edit("x^2", "[x, u]^2"), "p.toml:15: objective, minimize: a vector of 2 stands where a scalar belongs"},
	{edit("at_most = 3", "at_most = [3, 4]"), "at_most: a vector of 2 stands where a scalar belongs"},
	{withNext("[[1, 2], [3, 4]] * [x, u]"), "a 2×2 matrix and a vector of 2 cannot be combined element by element; for their product, use dot"},
	{withNext("dot([[1, 2], [3, 4]], x)"), "the sizes differ: dot of a 2×2 matrix and a scalar"},
	{withNext("[[x, u], 1]"), "the rows differ in length: 2 and 1; a list of vectors is a matrix, and concat joins them"},
	{withNext("concat([[x, u], [u, x]])"), "concat joins scalars and vectors, not a 2×2 matrix"},
	{withNext("[]"), "the list is empty"},
	{edit("init = 1", "init = 1\nsize = 0"), `p.toml:8: state "x", size: 0 is out of range`},
	{edit("init = 1", "init = 1\nsize = 2.5"), "size: it must be a whole number, not 2.5"},
	{withNext("[1, 2, 3][t:t + 2]"), "for a window that moves, index by a vector"},
	{withNext("interp(x, [1, 1], [2, 3])"), "point 0 is 1 and the next is 1"},
	{withNext("interp(x, [1, 2], [2, 3, 4])"), "a value for each point"},
	{withNext("sum(inv([[1, 2], [2, 4]]))"), "the matrix is singular"},
	{withNext("sum(inv([[1, 2, 3], [4, 5, 6], [7, 8, 9]]/10))"), "the matrix is singular"},
	{withNext("expm(x)"), "expm takes a constant matrix"},
	{withNext("[x, u][0.5]"), "an index must be a whole number, not 0.5"},
	{withNext("[x, u][2]"), "index 2 is out of range for a vector of 2"},
	{withNext("[x, u][-3]"), "index -3 is out of range"},
	{withNext("[x, u][1:3]"), "slice 1:3 is empty or out of range"},
	{withNext("[x, u][1:1]"), "slice 1:1 is empty or out of range"},

	// Values.
	{edit(`name = "u"`, "name = 'u'\nmin = 2\nmax = 1"), `p.toml:11: action "u", min: min (2) is above max (1)`},
	{edit("0.9", "1.5"), "p.toml:1: discount: 1.5 is out of range: it must be above 0 and at most 1"},
	{edit("0.9", "0"), "discount: 0 is out of range"},
	{edit("horizon = 10", "horizon = 0"), "p.toml:2: horizon: 0 is out of range"},
	{edit("horizon = 10", "horizon = 10.5"), "horizon: it must be a whole number"},
	{edit("0.9", "nan"), "p.toml:1: discount: the value is NaN"},
	{edit("k = 2", "k = [1, -nan]"), `p.toml:4: param "k": the value is NaN`},
	{edit("k = 2", "k = 'sqrt(-1)'"), `p.toml:4: param "k": the value is NaN`},
	{withNext("x + log(-k)*u"), `p.toml:8: state "x", next: the value is NaN, whatever the variables are`},
	{edit("init = 1", "init = inf"), "init: the value is infinite"},
	{edit("at_most = 3", "at_most = inf"), `p.toml:19: constraint "fuel", at_most: the bound is +Inf`},

	// Draws, and who reads what.
	{withNext("x + normal(0, 1)"), "normal may stand only in init, draw and sample; declare a [[noise]]"},
	{edit("a = 'uniform(0, 1)'"), `let "a": uniform may stand only in init, draw and sample`},
	{edit("normal(0, 1)", "normal(0, -1)"), "standard deviation is negative"},
	{edit("normal(0, 1)", "uniform(1, 0)"), "low is above its high"},
	{edit("normal(0, 1)", "uniform(0, 1/0)"), "must be finite"},
	{edit("init = 1", "size = 3\ninit = 'concat([1, 2] + normal(0, 1), 0)'"), "a draw with scalar arguments is one number, and cannot be combined with a vector"},
	{edit("k = 2", "k = 'a'", "a = '2*x'"), `p.toml:4: param "k": it cannot read the state "x" through a: it must be a constant`},
	{edit(`name = "u"`, "name = 'u'\nmax = 'w'"), `action "u", max: it reads only what the policy sees, and it does not see the per-step noise "w"`},
	{edit("[policy]\nbase = ['x', 1]"), "policy, base: it takes an entry for each [[action]], in their order: 1, not 2"},
	{edit("[policy]\nbase = 'u'"), `policy, base: it cannot read the action "u"`},
	{edit("[policy]\nhidden = [32, 9999]"), "policy, hidden: a hidden layer has 1 to 2048 units"},
	{edit("[policy]\nmemory = 1e6"), "policy, memory: a policy's memory holds 0 to 256"},
	{edit("[[policy.state]]\nname = 'i'\ninit = 0"), `p.toml:21: policy.state "i", next: missing`},
	{edit("x + u + w", "i", "[[policy.state]]\nname = 'i'\ninit = 0\nnext = 'u'"), `it cannot read the policy state "i": only the policy reads that`},
	{edit("at_most = 3", "equal_to = 3"), "missing: equal_to needs within"},
	{edit("at_most = 3", "equal_to = 3\nwithin = 0"), `p.toml:20: constraint "fuel", within: 0 is out of range`},
	{edit("normal(0, 1)", "bernoulli(5)"), "5% is 0.05"},
	{edit("normal(0, 1)", "choice([1, 2])"), "list[choice(size(list))]"},
	{edit("[data]\nspeed = { file = 'absent.csv' }"), `p.toml:22: data "speed": stat absent.csv`},
	{edit("[data]\nspeed = { file = 'a.csv', colum = 'v' }"), `did you mean "column"`},
	{edit("at_most = 3", "at_most = 't'"), `at_most: it cannot read the step number "t"`},
	{edit("init = 1", "init = 'a'", "a = 'w'"), `p.toml:7: state "x", init: it cannot read the per-step noise "w"`},
	{edit("init = 1", "init = 'y'", "[[state]]\nname = 'y'\ninit = 0\nnext = 0"), `it reads the state "y", but may read only the states declared before`},
	{edit("normal(0, 1)", "normal(0, u)"), `p.toml:13: noise "w", draw: it cannot read the action "u"`},
	{edit(`"normal(0, 1)"`, "'normal(0, x)'\nper = 'episode'"), `noise "w", draw: it cannot read the state "x"`},
	{edit("[policy]\nobserve = ['x + 1']\nfeatures = ['x']"), `p.toml:23: policy, features: features read only what the policy sees`},
	{edit("[policy]\nfeatures = ['obs']"), `unknown name "obs"; it exists only with observe`},
	{edit("x + u + w", "obs", "[policy]\nobserve = ['x']"), `next: it cannot read the observation "obs": only the policy reads that`},

	// Rates, episodes and chances.
	{edit("init = 1", "init = 1\nrate = 'u'"), `p.toml:8: state "x", rate: the state has both next and rate`},
	{edit("next", "rate"), `p.toml:8: state "x", rate: a rate needs dt`},
	{edit("next", "rate", "k = 2", "dt = 0.1"), "a rate needs dt, the duration of a step, at the top"},
	{edit("horizon = 10", "dt = 0.1", "k = 2", "dt = 0.1"), "p.toml:2: dt: it is also a param, on line 4"},
	{edit("horizon = 10", "dt = 0"), "p.toml:2: dt: 0 is not a positive duration"},
	{edit("horizon = 10", "substeps = 4"), "p.toml:2: substeps: it applies to states with a rate"},
	{edit("0.9\nhorizon = 10", "1"), "p.toml:1: discount: a discount of 1 needs a stated horizon"},
	{edit("horizon = 10", "", "at_most", "over = 'average'\nat_most"), `p.toml:19: constraint "fuel", over: "average" needs a stated horizon`},
	{edit("a = '2*u'\n[policy]\nobserve = ['x + a']"), `p.toml:23: policy, observe: it cannot read the action "u"`},
	{edit("at_most", "over = 'ever'\nat_most"), `p.toml:20: constraint "fuel", at_most: a chance's bound lies strictly between 0 and 1`},
	{edit("at_most = 3", "over = 'ever'\nat_most = 0"), "a chance's bound lies strictly between 0 and 1"},
	{edit("at_most", "over = 'final'\nat_most"), "a final value is taken after the last step, so it can read no action"},
}

func TestEachFaultHasItsMessage(t *testing.T) {
	must(parse(small))
	for _, c := range faultyFiles {
		_, err := parse(c[0])
		wantRefusal(t, err, c[1])
	}
}

func TestFaultsInSetNameTheKey(t *testing.T) {
	text := []byte(edit("k = 2", "gain = 2\nfuel = 1", "at_most = 3", "over = 'ever'\nat_most = 0.1"))
	for want, set := range map[string]map[string]string{
		`p.toml: --set gian: unknown param, noise or constraint "gian" (did you mean "gain"?)`: {"gian": "1"},
		"the choices are bound.fuel, noise.w, param.fuel, param.gain, solver.SETTING":          {"bound.gain": "1"},
		"--set fuel: both a param and a constraint have that name":                             {"fuel": "1"},
		"--set param.gain: it is also set as gain":                                             {"gain": "1", "param.gain": "2"},
		`--set gain: unknown name "big"`:                                                       {"gain": "big"},
		"--set gain: the expression ends":                                                      {"gain": "[1,"},
		"--set gain: the value is NaN":                                                         {"gain": "0/0"},
		"--set bound.fuel: a chance's bound":                                                   {"bound.fuel": "5"},
	} {
		_, err := envs.Parse("p.toml", text, set)
		wantRefusal(t, err, want)
	}
}
