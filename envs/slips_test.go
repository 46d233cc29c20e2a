package envs_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// rainy has a table of four rows, and an episode of ten steps.
const rainy = `discount = 1
horizon = 10
dt = 0.5
state = [
  {name = "pond", init = 0, next = "pond - drain + PLANT"},
  {name = "count", init = 0, next = "count + 1"},
  {name = "ring", init = 0, next = "mod(ring + 1, 4)"},
  {name = "hours", init = 0, rate = 1},
]
action = [{name = "drain"}]
noise = [{name = "start", per = "episode", draw = "choice(8)"}, {name = "forecast", draw = "normal(rain[t], 1)"}]
policy.observe = ["pond", "forecast", "ahead"]
objective.minimize = "pond^2 + SCORE"
let.ahead = "ten[t + [0, 5]]"
[params]
rain = [3, 1, 2, 2]
times = [0, 1, 2, 4]
ten = "linspace(1, 2, 10)"
nine = "ten[:9]"
twelve = "linspace(1, 2, 12)"
grid = [[1, 2, 3], [4, 5, 6]]
`

func refusedWith(t *testing.T, label string, err error, want string) {
	t.Helper()
	if want == "" && err != nil || want != "" && (!errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), want)) {
		t.Errorf("%s: got %v, want %q", label, err, want)
	}
}

func TestATableThatEndsBeforeTheEpisodeIsRefused(t *testing.T) {
	for reading, want := range map[string]string{
		"rain[t]":                                 "at step 4 of 10, rain[t] reads it at 4, and it ends at 3. To repeat it, read it at mod(INDEX, 4); to hold its last value, at min(INDEX, 3)",
		"nine[t]":                                 "at step 9 of 10",
		"ten[t + 2]":                              "at step 8 of 10",
		"rain[count]":                             "rain[count]",
		"twelve[start + t]":                       "at step 5 of 10",
		"grid[0, t]":                              "it ends at 2",
		"grid[t, pond]":                           "it ends at 1",
		"(pond > rain[t])":                        "rain[t]",
		"(t < 6 ? rain[t] : 0)":                   "at step 4",
		"(t > 6 ? rain[t] : 0)":                   "at step 9",
		"forecast":                                "rain[t]",
		"ahead[1]":                                "ten[t + [0, 5]]",
		"interp(t*dt, times, rain)":               "at step 9 of 10, interp reads it at 4.5, and it ends at 4. To repeat it, read it at mod(POINT, 4)",
		"interp(hours + 1, times*1.5, rain)":      "",
		"interp(2*hours, times + 1, rain)":        "1 + mod(POINT - 1, 4)",
		"interp(0, t, [0, 1], times[:3], grid)":   "interp reads it at 3",
		"0":                                       "",
		"ten[t] + ten[t + 1] + ten[t - 1]":        "",
		"rain[mod(t, 4)] + rain[min(t, 3)]":       "",
		"rain[ring] + rain[pond] + rain[start]":   "",
		"rain[t/2.5]":                             "",
		"(t < 4 ? rain[t] : 0) + (t < 4)*rain[t]": "",
		"ahead[0]":                                "",
		"interp(t*4/9, times, rain)":              "",
		"interp(pond, times, rain)":               "",
		"interp(t, [0, 2, 4], [0, 1, 3])":         "",
	} {
		for _, places := range [][]string{{"PLANT", reading, "SCORE", "0"}, {"PLANT", "0", "SCORE", reading}} {
			_, err := parse(strings.NewReplacer(places...).Replace(rainy))
			refusedWith(t, reading, err, want)
		}
	}
	b := envs.New("short", 1)
	b.Horizon(5)
	pond := b.State("pond", 0)
	pond.Next(pond.Add(b.Action("drain", 1)).Add(envs.Value([]float64{3, 1, 2}).Index(b.Time())))
	b.Minimize(envs.Sum(pond))
	_, err := b.Build()
	refusedWith(t, "a Builder", err, "at step 3 of 5")
}

const kettle = `discount = 1
horizon = 10
state = [{name = "heat", size = 2, init = 0, next = "heat + power"}]
action = [{name = "power"}]
objective.minimize = "power^2"
`

func TestAKeyThatStraysBelowAHeaderIsRefused(t *testing.T) {
	for below, want := range map[string]string{
		"[params]\nsubsteps = 8":                   `:7: param "substeps": nothing reads it here, and as a key it belongs at the top`,
		"[params]\nhorizon = 80":                   "belongs at the top",
		"[let]\ndiscount = 0.5":                    "belongs at the top",
		"[params]\nhidden = [8]":                   "belongs under [policy]",
		"[params]\nsubsteps = 8\nh = '1/substeps'": "",
		"[params]\nspare = 8\ndt = 2\nbase = 1":    "",
	} {
		_, err := parse(kettle + below)
		refusedWith(t, below, err, want)
	}
}

func TestAShareCannotBeBoundAboveOne(t *testing.T) {
	const share = "a share of time, which cannot pass 1; for 5%, write 0.05"
	for keys, want := range map[string]string{
		`value = "heat[0] > 9", over = "average", at_most = 5`:                     `:6: constraint "hot", at_most: the value is ` + share,
		`value = "heat > 9", over = "average", at_most = [0.1, 5]`:                 share,
		`value = "mean(heat > 9)", over = "average", at_most = 5`:                  share,
		`value = "1 - (power > 1 or heat[0] > 9)", over = "average", at_least = 5`: share,
		`value = "heat[0] > 9", over = "final", at_most = 5`:                       "a chance",
		`value = "heat[0] > 9", over = "average", at_most = 1`:                     "",
		`value = "heat[0] > 9", at_most = 5`:                                       "",
		`value = "100*(heat[0] > 9)", over = "average", at_most = 5`:               "",
		`value = "power*(heat[0] > 9)", over = "average", at_most = 5`:             "",
		`value = "sum(heat > 9)", over = "average", at_most = 1.5`:                 "",
	} {
		_, err := parse(kettle + `constraint = [{name = "hot", ` + keys + "}]")
		refusedWith(t, keys, err, want)
	}
}
