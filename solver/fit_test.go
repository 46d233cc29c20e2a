package solver_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// lag is x' = a·x + b·u, with more keys for [fit] and more tables.
func lag(fit, next, tables string) string {
	return fmt.Sprintf(`discount = 1 # kept
horizon = 30
[params]
a = 0.5 # a guess
b = 1
c = 1
[fit]
measured = { y = "x" }
%s
[[state]]
name = "x"
init = 0
next = %q
[[action]]
name = "u"
min = -3
max = 3
[objective]
maximize = "x"
over = "average"
%s`, fit, next, tables)
}

const freeAB = `free = ["a", "b"]`

// logOf has a row for each call of step, which gives the row's cells. The action is held for some rows, from -1 to 1.
func logOf(header string, rows int, step func(u float64, r *rand.Rand) []any) solver.Log {
	text, r, u := []byte(header+"\n"), rand.New(rand.NewPCG(7, uint64(rows))), 0.0
	for row := range rows {
		if row%7 == 0 {
			u = 2*r.Float64() - 1
		}
		for i, cell := range step(u, r) {
			text = fmt.Append(text, strings.Repeat(",", min(i, 1)), cell)
		}
		text = append(text, '\n')
	}
	return solver.Log{Name: "log.csv", Text: text}
}

func lagLog(rows int, noise float64) solver.Log {
	x := 0.0
	return logOf("u,y", rows, func(u float64, r *rand.Rand) []any {
		y := x + noise*r.NormFloat64()
		x = 0.8*x + 0.2*u
		return []any{u, y}
	})
}

func tryFit(t *testing.T, text string, settings solver.FitSettings) (*solver.FitResult, error) {
	t.Helper()
	problem, err := envs.Parse("plant.toml", []byte(text), nil)
	if err != nil {
		return nil, err
	}
	return solver.Fit(t.Context(), problem, openCPU(t), settings)
}

func fitTo(t *testing.T, text string, logs ...solver.Log) *solver.FitResult {
	t.Helper()
	r, err := tryFit(t, text, solver.FitSettings{Logs: logs})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func wantParams(t *testing.T, r *solver.FitResult, share float64, want map[string]float64) {
	t.Helper()
	for name, value := range want {
		if got := r.Params[name].Value.Elements[0]; !within(got, value, share) {
			t.Errorf("%s is %v, want %v", name, got, value)
		}
	}
}

func TestAFitFindsHiddenStatesAcrossExperiments(t *testing.T) {
	const spring = `discount = 1
horizon = 50
dt = 0.5
params = {k = 1, c = 1, push = 2}
fit = {free = ["k", "c", "push"], measured = {place = "x"}}
state = [{name = "x", init = 0, rate = "v"}, {name = "v", init = 0, rate = "u + push*wind - k*x - c*v"}]
action = [{name = "u"}]
noise = [{name = "wind", draw = "normal(0, 1)"}]
objective = {minimize = "x^2"}
`
	x, v, row := 0.0, 0.0, 0
	r := fitTo(t, spring, logOf("episode,u,wind,place", 180, func(u float64, r *rand.Rand) []any {
		if row++; row%60 == 1 {
			x, v = 3*r.NormFloat64(), 3*r.NormFloat64()
		}
		cells := []any{(row - 1) / 60, u, r.NormFloat64(), x}
		if r.IntN(4) == 0 {
			cells[3] = ""
		}
		// The exact step of a damped spring, which is too fast for one Runge-Kutta step.
		const k, c, dt = 16, 0.4, 0.5
		rest, turn := (u+0.7*cells[2].(float64))/k, math.Sqrt(k-c*c/4)
		off, fade, sin, cos := x-rest, math.Exp(-c/2*dt), math.Sin(turn*dt), math.Cos(turn*dt)
		x, v = rest+fade*(off*cos+(v+c/2*off)/turn*sin), fade*(v*cos-(k*off+c/2*v)/turn*sin)
		return cells
	}))
	wantParams(t, r, 2e-3, map[string]float64{"k": 16, "c": 0.4, "push": 0.7})
}

func TestAnUnstablePlantIsFittedFromItsClosedLoop(t *testing.T) {
	const upright = `discount = 1
horizon = 50
params = {pull = 0.02, gain = 0.3}
fit = {free = ["pull", "gain"], measured = {angle = "x"}}
state = [{name = "x", init = 0, next = "x + v"}, {name = "v", init = 0, next = "v + pull*sin(x) + gain*u"}]
action = [{name = "u"}]
objective = {minimize = "x^2"}
`
	x, v := 0.0, 0.0
	r := fitTo(t, upright, logOf("u,angle", 1000, func(wish float64, r *rand.Rand) []any {
		u, seen := wish-2*x-6*v, x+0.002*r.NormFloat64()
		x, v = x+v, v+0.06*math.Sin(x)+0.1*u
		return []any{u, seen}
	}))
	if wantParams(t, r, 0.02, map[string]float64{"pull": 0.06, "gain": 0.1}); r.Restart < 5 || r.Restart > 50 || r.Fit["angle"].RMS.Elements[0] > 0.1 {
		t.Errorf("free runs of %d rows are off by %v", r.Restart, r.Fit)
	}
}

func TestAStiffPlantNeedsNoSubsteps(t *testing.T) {
	const motor = `discount = 1
horizon = 50
dt = 0.1
params = {drag = 3, gain = 1}
fit = {free = ["drag", "gain"], measured = {speed = "w"}}
state = [{name = "i", init = 0, rate = "1e5*(u - w - i)"}, {name = "w", init = 0, rate = "gain*i - drag*w"}]
action = [{name = "u"}]
objective = {minimize = "w^2"}
`
	w := 0.0
	r := fitTo(t, motor, logOf("u,speed", 60, func(u float64, _ *rand.Rand) []any {
		cells := []any{u, w}
		w = 0.8*u + (w-0.8*u)*math.Exp(-0.25) // the current has long settled
		return cells
	}))
	wantParams(t, r, 2e-3, map[string]float64{"drag": 0.5, "gain": 2})
}

func TestAnAngleThatWrapsIsFitted(t *testing.T) {
	const rotor = `discount = 1
horizon = 50
params = {pull = 0.01, gain = 0.02}
fit = {free = ["pull", "gain"], measured = {angle = "atan2(sin(x), cos(x))"}}
state = [{name = "x", init = 0, next = "x + v"}, {name = "v", init = 0, next = "0.97*v - pull*sin(x) + gain*u"}]
action = [{name = "u"}]
objective = {minimize = "x^2"}
`
	x, v := 2.0, 0.0
	r := fitTo(t, rotor, logOf("u,angle", 600, func(u float64, r *rand.Rand) []any {
		seen := math.Remainder(x+0.01*r.NormFloat64(), 2*math.Pi)
		x, v = x+v, 0.97*v-0.02*math.Sin(x)+0.06*u
		return []any{u, seen}
	}))
	wantParams(t, r, 0.01, map[string]float64{"pull": 0.02, "gain": 0.06})
}

func TestANetworkCanHaveAHiddenState(t *testing.T) {
	needVectorPath(t)
	const box = `discount = 1
horizon = 20
fit = {measured = {y = "x[0]"}}
network = [{name = "f", inputs = ["x", "u"], size = 2, hidden = 4}]
state = [{name = "x", size = 2, init = [0, 0.1], next = "x + f"}]
action = [{name = "u"}]
objective = {minimize = "x[0]^2"}
`
	x, v := 0.0, 0.0
	r := fitTo(t, box, logOf("u,y", 300, func(u float64, _ *rand.Rand) []any {
		cells := []any{u, x}
		x, v = x+0.4*v, 0.6*v+0.4*(u-x)
		return cells
	}))
	if got := r.Fit["y"].RMS.Elements[0]; got > 0.05 { // the readings spread by 0.6, and no model of one state can swing
		t.Errorf("the error is %v", got)
	}
}

// With white noise and a reading that is linear in the params, least squares has a closed form.
func TestStandardErrorsAreThoseOfLeastSquares(t *testing.T) {
	var squares float64
	text := strings.Replace(lag(`free = ["b"]`, "0", ""), `y = "x"`, `y = "b*u"`, 1)
	r := fitTo(t, text, logOf("u,y", 4000, func(u float64, r *rand.Rand) []any {
		squares += u * u
		return []any{u, 3*u + 0.5*r.NormFloat64()}
	}))
	if got, want := r.Params["b"].StdErr.Elements[0], 0.5/math.Sqrt(squares); !within(got, want, 0.1) {
		t.Errorf("the standard error is %v, want %v", got, want)
	}
}

func TestParamsThatMakeUpForEachOtherAreNamed(t *testing.T) {
	r := fitTo(t, lag(`free = ["a", "b", "c"]`, "a*x + b*c*u", ""), lagLog(400, 0.01))
	b, c := r.Params["b"], r.Params["c"]
	if fmt.Sprint(r.Confounded) != "[[b c]]" || !math.IsInf(float64(b.StdErr.Elements[0]), 1) || r.Params["a"].StdErr.Elements[0] > 0.01 {
		t.Errorf("got %v and %+v", r.Confounded, r.Params)
	}
	for _, row := range model.Of(r.Fitted).Fitted.Plants.Rows {
		if product := (b.Value.Elements[0] + solver.Number(row[1])) * (c.Value.Elements[0] + solver.Number(row[2])); !within(product, 0.2, 0.05) {
			t.Fatalf("a plant is drawn with b·c = %v, which the log rules out", product)
		}
	}
}

func TestLimitsAndElementsBoundWhatIsFree(t *testing.T) {
	text := strings.Replace(lag("free = [\"k[1]\", \"a\"]\nlimits = { a = [0, 0.7] }", "a*x + k[1]*u + k[0]", ""), "c = 1", "k = [0, 1]", 1)
	r := fitTo(t, text, lagLog(300, 0))
	if k := r.Params["k"].Value.Elements; r.Params["a"].Value.Elements[0] != 0.7 || k[0] != 0 || k[1] > 0.4 || !strings.Contains(fmt.Sprint(r.Notes), "a ended on its limit") {
		t.Errorf("got %+v and %v", r.Params, r.Notes)
	}
}

func TestAFittedFileKeepsItsCommentsAndFitsAgain(t *testing.T) {
	first := fitTo(t, lag(freeAB, "a*x + b*u", ""), lagLog(300, 0.01))
	again := string(fitTo(t, string(first.Text), lagLog(300, 0.01)).Text)
	for part, count := range map[string]int{"discount = 1 # kept": 1, "# a guess": 1, "a = 0.5": 0, "[fitted]": 1, "dpgpd fit wrote": 1} {
		if got := strings.Count(again, part); got != count {
			t.Errorf("%q stands %d times in\n%.900s", part, got, again)
		}
	}
}

func TestValidationSeesOnlyTheFirstTwentiethOfItsReadings(t *testing.T) {
	simulated := func(later float64) (*solver.FitResult, []float64) {
		x, row := 2.0, 0
		validation := logOf("u,y", 200, func(u float64, _ *rand.Rand) []any {
			y := x
			if row++; row > 10 {
				y += later
			}
			x = 0.8*x + 0.2*u
			return []any{u, y}
		})
		r, err := tryFit(t, lag(freeAB, "a*x + b*u", ""), solver.FitSettings{Logs: []solver.Log{lagLog(200, 0)}, Validation: []solver.Log{validation}})
		if err != nil {
			t.Fatal(err)
		}
		return r, r.Runs[1].Simulated[0]
	}
	exact, plain := simulated(0)
	off, shifted := simulated(1)
	if !slices.Equal(plain, shifted) || exact.Validation["y"].RMS.Elements[0] > 1e-6 || !within(off.Validation["y"].RMS.Elements[0], math.Sqrt(0.95), 1e-3) {
		t.Errorf("the errors are %v and %v", exact.Validation, off.Validation)
	}
}

func TestAPolicyStaysWhereTheLogWent(t *testing.T) {
	fitted := fitTo(t, lag(freeAB, "a*x + b*u", ""), lagLog(500, 0.01))
	r := trainAffine(t, fitted.Fitted, solver.Settings{MaxSteps: 5e7})
	// The log's actions reach 1, and the limit of 3 would pay three times as much.
	if r.Status != solver.Feasible || r.Objective.Mean < 0.7 || r.Objective.Mean > 1.2 {
		t.Errorf("got %s at %v", r.Status, r.Objective.Mean)
	}
}

func TestADiscountedProblemIsFittedWithoutAHorizon(t *testing.T) {
	text := strings.NewReplacer("discount = 1", "discount = 0.8", "horizon = 30", "", `over = "average"`, "").Replace(lag(freeAB, "a*x + b*u", ""))
	wantParams(t, fitTo(t, text, lagLog(500, 0.01)), 0.01, map[string]float64{"a": 0.8, "b": 0.2})
}

func TestResidualsBecomeNoiseUnlessTheProblemExplainsThem(t *testing.T) {
	x, push := 0.0, 0.0
	log := logOf("u,y", 3000, func(u float64, r *rand.Rand) []any {
		y := x
		push = 0.9*push + 0.01*math.Sqrt(1-0.81)*r.NormFloat64()
		x = 0.8*x + 0.2*u + push
		return []any{u, y}
	})
	m := model.Of(fitTo(t, lag(freeAB, "a*x + b*u", ""), log).Fitted).Fitted
	if d := m.Disturbance; math.Abs(float64(d.Lasting[0])-0.01) > 0.002 || math.Abs(float64(d.Persistence[0])-0.9) > 0.04 || m.SensorError.Lasting[0] < 0.03 {
		t.Errorf("got %+v and %+v", d, m.SensorError)
	}
	m = model.Of(fitTo(t, lag(freeAB, "a*x + b*u + w", "[[noise]]\nname = 'w'\ndraw = 'normal(0, 0.04)'"), log).Fitted).Fitted
	if m.Disturbance != nil || m.SensorError != nil && m.SensorError.Lasting[0] > 0 {
		t.Errorf("the problem's own noise is the larger, but the fit adds %+v and %+v", m.Disturbance, m.SensorError)
	}
}

func TestAStatedDisturbanceDoesNotExplainASensorsNoise(t *testing.T) {
	m := model.Of(fitTo(t, lag(freeAB, "a*x + b*u + w", "[[noise]]\nname = 'w'\ndraw = 'normal(0, 0.2)'"), lagLog(1000, 0.1)).Fitted).Fitted
	if m.SensorError == nil || m.SensorError.White[0] < 0.08 {
		t.Errorf("the sensor's noise is 0.1, and the fit has %+v", m.SensorError)
	}
}

func TestANetworkLearnsWhatTheFormulasLack(t *testing.T) {
	needVectorPath(t)
	const cart = `discount = 1
horizon = 20
dt = 0.2
params = {push = 2}
fit = {measured = {speed = "v"}}
network = [{name = "friction", inputs = ["v"], hidden = 6}]
state = [{name = "v", init = 0, rate = "push*u - friction"}]
action = [{name = "u", min = -1, max = 1}]
objective = {minimize = "(v - 0.5)^2 + 0.01*u^2", over = "average"}
policy = {features = ["1"]}
`
	v := 0.0
	r := fitTo(t, cart, logOf("u,speed", 200, func(u float64, _ *rand.Rand) []any {
		cells := []any{u, v}
		v += 0.2 * (2*u - v - math.Tanh(3*v))
		return cells
	}))
	if got := r.Fit["speed"].RMS.Elements[0]; got > 0.03 {
		t.Errorf("the error is %v", got)
	}
	// The constant action that holds a speed of 0.5 against the true friction is 0.70.
	if u := actionAt(t, trainOnCPU(t, r.Fitted, solver.Settings{MaxSteps: 2e6}), 0); math.Abs(u-0.72) > 0.06 {
		t.Errorf("the action is %v", u)
	}
}

func TestFaultsOfAFitNameTheirCause(t *testing.T) {
	good, network := "a*x + b*u", "[[network]]\nname = 'n'\ninputs = ['x']\n"
	for _, c := range []struct {
		text string
		rows int
		want string
	}{
		{lag(`free = ["a", "c"]`, good, ""), 99, "nothing that is measured depends on c"},
		{lag(freeAB, good, network), 99, `network "n": nothing that is measured`},
		{lag(freeAB, good, ""), 5, "too short: they have 5 readings"},
		{lag(`free = ["aa"]`, good, ""), 99, `"aa"`},
		{lag(`free = ["a[1]"]`, good, ""), 99, "there is no a[1]"},
		{lag("", good, ""), 99, "name the params to estimate"},
		{lag(freeAB+"\nlimits = { a = [0.6, 1] }", good, ""), 99, "a starts at 0.5"},
		{lag(freeAB+"\nlimits = { c = [0, 1] }", good, ""), 99, `"c" is not a free param`},
		{lag(freeAB, "sqrt(-a - x^2) + b*u", ""), 99, "NaN or infinity on every stretch"},
		{lag(freeAB, good, "[[constraint]]\nname = 'k'\nvalue = 'x'\nat_most = 'a'"), 99, `cannot read the free param "a"`},
		{lag(freeAB, good+" + n", network+"[policy]\nbase = 'n'"), 99, `reads the network "n"`},
		{strings.Replace(lag(freeAB, good, ""), `{ y =`, `{ z =`, 1), 99, "z"},
		{lag(freeAB, good, "[fitted]\nrowz = 1"), 99, "not as dpgpd fit wrote it"},
		{lag(freeAB, good, "[fitted.covered]\nof = ['gone']\nlow = [0]\nhigh = [1]\noutside = 0.1"), 99, `"gone", which the file no longer has`},
	} {
		_, err := tryFit(t, c.text, solver.FitSettings{Logs: []solver.Log{lagLog(c.rows, 0)}})
		if !errors.Is(err, solver.ErrInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

// BenchmarkFit shows that time and memory grow with the rows, and no faster.
func BenchmarkFit(b *testing.B) {
	problem, err := envs.Parse("plant.toml", []byte(lag(freeAB, "a*x + b*u", "")), nil)
	if err != nil {
		b.Fatal(err)
	}
	for _, rows := range []int{1e4, 1e5, 1e6} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			settings, on := solver.FitSettings{Logs: []solver.Log{lagLog(rows, 0.1)}}, openCPU(b)
			for b.Loop() {
				if _, err := solver.Fit(b.Context(), problem, on, settings); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}
