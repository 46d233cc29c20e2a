package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// families are problems in which each {low..high} stands for a number drawn between the two. Each holds an obstacle
// that a search must get past, and none is in the suite.
var families = []struct{ name, text string }{
	{"hill", `# A car too weak to drive straight out of a valley.
discount = 1
horizon = 100
state = [{name = "x", init = "uniform(-0.3, 0.3)", next = "x + 0.15*v"}, {name = "v", init = 0, next = "0.99*v + 0.15*({0.25..0.45}*u - sin(x))"}]
action = [{name = "u", min = -1, max = 1}]
objective = {minimize = "1 + cos(x) + {0.01..0.1}*v^2", over = "average"}
constraint = [{name = "effort", value = "u^2", over = "average", at_most = {0.4..0.7}}]
runs_on = false`},
	{"gap", `# A way round a rock, in a wind.
discount = 1
horizon = 40
state = [{name = "p", size = 2, init = "[-2, 0] + uniform(-0.6, 0.6)", next = "p + 0.15*u + gust"}]
action = [{name = "u", size = 2, min = -1, max = 1}]
noise = [{name = "gust", size = 2, draw = "normal(0, {0.02..0.05})"}]
objective = {minimize = "norm(p - [2, 0])", over = "average"}
constraint = [{name = "hit", value = "norm(p - [0, {-0.3..0.3}]) < {0.5..0.9}", over = "ever", at_most = {0.02..0.05}}]
runs_on = false`},
	{"runaway", `# A chain that grows faster than any gain can hold, once it is far out.
discount = 1
horizon = 60
state = [{name = "x", size = 3, init = "uniform(-0.6, 0.6)", next = "x + 0.1*[x[1] + {0.2..0.6}*x[0]^2, x[2] + {0.2..0.8}*x[1], u + {0.5..1.5}*x[2] + x[0]*x[1]]"}]
action = [{name = "u"}]
objective = {minimize = "sum(x^2) + {0.02..0.2}*u^2"}`},
	{"ledge", `# A speed that pays, beside a ledge past which the model has no meaning.
discount = 1
horizon = 80
state = [{name = "y", init = "uniform(-0.2, 0.2)", next = "y + 0.1*v*(steer - {0.6..1.2}*v*sin(s))/sqrt(1.3 - y^2)"}, {name = "v", init = 0.2, next = "v + 0.1*(push - 0.2*v)"}, {name = "s", init = "uniform(0, 6.28)", next = "s + 0.1*v"}]
action = [{name = "steer", min = -1, max = 1}, {name = "push", min = -1, max = 1}]
objective = {maximize = "v", over = "average"}
constraint = [{name = "off", value = "abs(y) > 1", over = "ever", at_most = 0.02}]
policy = {observe = ["y", "v", "sin(s)", "cos(s)"]}
runs_on = false`},
	{"shunt", `# A cart with a steered axle that must end beside where it began.
discount = 1
horizon = 50
state = [{name = "p", size = 2, init = "[0, {0.4..0.9}] + uniform(-0.3, 0.3)", next = "p + 0.15*speed*[cos(a), sin(a)]"}, {name = "a", init = "uniform(-0.3, 0.3)", next = "a + 0.15*speed*turn*{0.7..1.3}"}]
action = [{name = "speed", min = -1, max = 1}, {name = "turn", min = -1, max = 1}]
objective = {minimize = "norm([p[0], 3*p[1], a])", over = "average"}
runs_on = false`},
	{"stock", `# Goods that spoil, ordered in whole boxes a step ahead.
discount = 1
horizon = 50
state = [{name = "held", init = 4, next = "{0.8..0.95}*max(held - demand, 0) + due"}, {name = "due", init = 4, next = "floor(order + 0.5)"}]
action = [{name = "order", min = 0, max = 15}]
noise = [{name = "demand", draw = "exponential({3..5})"}]
objective = {minimize = "held + {1..3}*order", over = "average"}
constraint = [{name = "short", value = "demand > held", over = "average", at_most = {0.1..0.2}}]
runs_on = false`},
	{"harvest", `# A stand that grows at random, and must be used up by a date.
discount = 0.97
horizon = 30
state = [{name = "stand", init = "uniform(0.5, 2)", next = "(stand - cut)*growth + 0.05"}]
action = [{name = "cut", min = 0.01, max = "stand"}]
noise = [{name = "growth", draw = "lognormal({0.02..0.08}, {0.1..0.3})"}]
objective = {maximize = "sqrt(cut)"}
runs_on = false`},
	{"patrol", `# A long watch on a point that drifts, with a budget on fast flight.
discount = 1
horizon = 400
state = [{name = "gap", size = 2, init = "normal(0, 1)", next = "gap + drift - 0.1*v"}, {name = "v", size = 2, init = 0, next = "0.9*v + 0.2*u"}]
action = [{name = "u", size = 2, min = -1, max = 1}]
noise = [{name = "drift", size = 2, draw = "normal(0, {0.1..0.2})"}]
objective = {maximize = "exp(-4*sum(gap^2))", over = "average"}
constraint = [{name = "fast", value = "norm(v) > {0.6..0.9}", over = "average", at_most = 0.1}]
runs_on = false`},
}

var drawnNumber = regexp.MustCompile(`\{(-?[\d.]+)\.\.(-?[\d.]+)\}`)

// generate writes so many problems of each family into a folder. A problem depends only on its name.
func generate(folder string, count int) (generated []row, err error) {
	for i, family := range families {
		for member := range count {
			random := rand.New(rand.NewPCG(uint64(i), uint64(member)))
			text := drawnNumber.ReplaceAllStringFunc(family.text, func(span string) string {
				ends := drawnNumber.FindStringSubmatch(span)
				low, _ := strconv.ParseFloat(ends[1], 64) // the pattern admits only numbers
				high, _ := strconv.ParseFloat(ends[2], 64)
				return fmt.Sprintf("%.3g", low+(high-low)*random.Float64())
			})
			path := filepath.Join(folder, fmt.Sprintf("%s-%d", family.name, member))
			if err := os.WriteFile(path+".toml", []byte(text+"\n"), 0o600); err != nil {
				return nil, err
			}
			generated = append(generated, row{problem: path, target: math.NaN()})
		}
	}
	return generated, nil
}
