package grid_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"
)

// known is a problem file and its best value, which owes nothing to the engine.
type known struct {
	text  string
	truth float64
}

type dice struct{ *rand.Rand }

func (d dice) between(low, high float64) float64 {
	return math.Round((low+(high-low)*d.Float64())*1000) / 1000
}

var families = []struct {
	name string
	make func(dice) known
}{
	{"regulator", func(d dice) known { return regulator(d, 1+d.IntN(3), false, false) }},
	{"regulator on a budget", func(d dice) known { return regulator(d, 1+d.IntN(3), false, true) }},
	{"discounted regulator", func(d dice) known { return regulator(d, 1+d.IntN(2), true, d.IntN(2) == 0) }},
	{"base stock", baseStock},
	{"whole stock", wholeStock},
	{"saving", saving},
	{"stopping", stopping},
	{"chance", chance},
	{"gears", gears},
	{"delivery", delivery},
}

// generated takes the families in turn.
func generated(seed uint64, i int) (string, known) {
	family := families[i%len(families)]
	return family.name, family.make(dice{rand.New(rand.NewPCG(seed, uint64(i)))})
}

// least is that of a convex function.
func least(low, high float64, f func(float64) float64) float64 {
	for range 80 {
		if left, right := (2*low+high)/3, (low+2*high)/3; f(left) < f(right) {
			high = right
		} else {
			low = left
		}
	}
	return f(low)
}

func table(kind, name string, keys ...string) string {
	return fmt.Sprintf("[[%s]]\nname = '%s'\n%s\n", kind, name, strings.Join(keys, "\n"))
}

func key(name, format string, values ...any) string {
	return name + " = '" + fmt.Sprintf(format, values...) + "'"
}

func head(discount float64, horizon int) string {
	return fmt.Sprintf("discount = %v\nhorizon = %d\n", discount, horizon)
}

func matrixText(m *mat.Dense) string {
	var rows []string
	for i := range m.RawMatrix().Rows {
		rows = append(rows, strings.ReplaceAll(fmt.Sprint(m.RawRowView(i)), " ", ", "))
	}
	return "[" + strings.Join(rows, ", ") + "]"
}

// regulator is linear and quadratic, and solved by Riccati's recursion.
func regulator(d dice, n int, discounted, budget bool) known {
	discount, horizon, m := 1.0, 5+d.IntN(16), 1+d.IntN(2)*(n/2)*(3-n)
	if discounted {
		discount = d.between(0.8, 0.95)
		horizon = int(math.Log(1e-4) / math.Log(discount))
	}
	a, b := mat.NewDense(n, n, nil), mat.NewDense(n, m, nil)
	a.Apply(func(i, j int, _ float64) float64 {
		if i == j {
			return d.between(0.6, 1.05)
		}
		return d.between(-0.25, 0.25)
	}, a)
	b.Apply(func(_, _ int, _ float64) float64 { return d.between(0.3, 1) * float64(1-2*d.IntN(2)) }, b)
	effort, spread, noise := d.between(0.1, 1), d.between(0.5, 2), d.between(0.1, 0.5)
	cost := func(effort float64) (total float64) {
		p := mat.NewDense(n, n, nil)
		for range horizon {
			total = discount * (total + noise*noise*mat.Trace(p))
			var curve, cross, gain, kept, saved mat.Dense
			p.Scale(discount, p)
			curve.Product(b.T(), p, b)
			for j := range m {
				curve.Set(j, j, curve.At(j, j)+effort)
			}
			cross.Product(b.T(), p, a)
			_ = gain.Solve(&curve, &cross) // it is positive definite
			kept.Product(a.T(), p, a)
			saved.Mul(cross.T(), &gain)
			p.Sub(&kept, &saved)
			for i := range n {
				p.Set(i, i, p.At(i, i)+1)
			}
		}
		return total + spread*spread*mat.Trace(p)
	}
	next := fmt.Sprintf("dot(%s, x) + dot(%s, u) + w", matrixText(a), matrixText(b))
	if m == 1 {
		next = fmt.Sprintf("dot(%s, x) + %s[0]*u + w", matrixText(a), matrixText(mat.DenseCopyOf(b.T())))
	}
	if n == 1 {
		next = fmt.Sprintf("%v*x + %v*u + w", a.At(0, 0), b.At(0, 0))
	}
	size := fmt.Sprint("size = ", n)
	text := head(discount, horizon) + table("state", "x", size, key("init", "normal(0, %v)", spread), key("next", "%s", next)) +
		table("action", "u", fmt.Sprint("size = ", m)) + table("noise", "w", size, key("draw", "normal(0, %v)", noise)) +
		"[objective]\n" + key("minimize", "sum(x^2) + %v*sum(u^2)", effort) + "\n"
	if !budget {
		return known{text, cost(effort)}
	}
	bound := d.between(0.3, 0.8) * (cost(effort+1e-6) - cost(effort)) / 1e-6
	return known{
		text + table("constraint", "effort", key("value", "sum(u^2)"), fmt.Sprint("at_most = ", bound)),
		-least(0, 1000, func(price float64) float64 { return price*bound - cost(effort+price) }),
	}
}

func stockText(horizon int, action, demand string, holding, shortage float64) string {
	return head(1, horizon) + table("state", "stock", "init = 0", key("next", "stock + order - demand")) + table("action", "order", "min = 0", action) +
		table("noise", "demand", key("draw", "%s", demand)) + "[objective]\nover = 'average'\n" +
		key("minimize", "%v*max(stock + order - demand, 0) + %v*max(demand - stock - order, 0)", holding, shortage) + "\n"
}

// baseStock is a newsvendor at every step. Demand is all but never negative.
func baseStock(d dice) known {
	mean, holding, shortage := d.between(20, 100), d.between(0.5, 2), d.between(2, 10)
	spread := mean * d.between(0.1, 0.2)
	return known{
		stockText(5+d.IntN(30), fmt.Sprint("max = ", 3*mean), fmt.Sprintf("normal(%v, %v)", mean, spread), holding, shortage),
		(holding + shortage) * spread * distuv.UnitNormal.Prob(distuv.UnitNormal.Quantile(shortage/(holding+shortage))),
	}
}

// wholeStock is the same in whole units.
func wholeStock(d dice) known {
	mean, holding, shortage, best := d.between(2, 12), d.between(0.5, 2), d.between(2, 10), math.Inf(1)
	for level := range 40 {
		cost := 0.0
		for demand := range 80 {
			cost += distuv.Poisson{Lambda: mean}.Prob(float64(demand)) * max(holding*float64(level-demand), shortage*float64(demand-level))
		}
		best = min(best, cost)
	}
	return known{stockText(5+d.IntN(50), "max = 40\ninteger = true", fmt.Sprintf("poisson(%v)", mean), holding, shortage), best}
}

// saving eats a cake that grows at random, with a constant relative aversion to risk.
func saving(d dice) known {
	discount, horizon, wealth, growth, risk := d.between(0.9, 0.99), 4+d.IntN(17), d.between(1, 100), d.between(0, 0.06), d.between(0.02, 0.15)
	aversion := []float64{0.5, 2, 3}[d.IntN(3)]
	power, shares := 1-aversion, 0.0
	for range horizon {
		shares = 1 + math.Pow(discount*math.Exp(power*growth+power*power*risk*risk/2), 1/aversion)*shares
	}
	return known{
		head(discount, horizon) + table("state", "wealth", fmt.Sprint("init = ", wealth), key("next", "wealth*(1 - share)*growth")) +
			table("action", "share", "min = 0.001", "max = 1") + table("noise", "growth", key("draw", "lognormal(%v, %v)", growth, risk)) +
			"[objective]\n" + key("maximize", "(wealth*share)^(%v)/(%v)", power, power) + "\n",
		math.Pow(shares, aversion) * math.Pow(wealth, power) / power,
	}
}

// stopping accepts one of some uniform offers, each of which is seen as it is drawn.
func stopping(d dice) known {
	discount, horizon, top, value := d.between(0.85, 1), 3+d.IntN(25), d.between(1, 100), 0.0
	for range horizon {
		value = (1 + discount*value*discount*value) / 2
	}
	return known{
		head(discount, horizon) + table("state", "open", "init = 1", key("next", "open and not accept")) + table("action", "accept", "values = [0, 1]") +
			table("noise", "offer", key("draw", "uniform(0, %v)", top)) + "[objective]\n" + key("maximize", "open*accept*offer") + "\n[policy]\nobserve = ['open', 'offer']\n",
		top * value,
	}
}

// chance runs a machine as hard as a chance of overheating allows. Once it has, nothing more is at stake.
func chance(d dice) known {
	horizon, noise, allowed := 2+d.IntN(8), d.between(0.05, 0.2), d.between(0.02, 0.2)
	dual := func(price float64) (value float64) {
		for later := range horizon {
			best := math.Inf(-1)
			for load := 0.0; load <= 1; load += 1.0 / 4096 {
				hot := distuv.UnitNormal.CDF((load - 1) / noise)
				best = max(best, load+hot*(float64(later)-price)+(1-hot)*value)
			}
			value = best
		}
		return value + price*allowed
	}
	return known{
		head(1, horizon) + table("state", "heat", "init = 0", key("next", "load + w")) + table("action", "load", "min = 0", "max = 1") +
			table("noise", "w", key("draw", "normal(0, %v)", noise)) + "[objective]\nmaximize = 'load'\n" +
			table("constraint", "hot", key("value", "heat > 1"), "over = 'ever'", fmt.Sprint("at_most = ", allowed)),
		least(0, 100, dual),
	}
}

// gears picks one of three powers for a fading channel, on a budget. Each step up gains less, so each has a threshold.
func gears(d dice) known {
	mean, second, bound := d.between(0.5, 4), d.between(0.3, 0.8), d.between(0.2, 1.2)
	return known{
		head(1, 5+d.IntN(30)) + table("state", "gain", key("init", "exponential(%v)", mean), "next = 'fading'") + table("action", "power", "values = [0, 1, 2]") +
			table("noise", "fading", key("draw", "exponential(%v)", mean)) + "[objective]\nover = 'average'\n" + key("maximize", "gain*min(power, 1 + %v*(power - 1))", second) + "\n" +
			table("constraint", "power", "value = 'power'", "over = 'average'", fmt.Sprint("at_most = ", bound)),
		least(0, 100, func(price float64) float64 {
			return price*bound + mean*math.Exp(-price/mean) + second*mean*math.Exp(-price/(second*mean))
		}),
	}
}

// delivery brings a mean level to a target by the end, at a cost that changes with the time.
func delivery(d dice) known {
	horizon, target, swing, ease := 4+d.IntN(20), d.between(2, 20), d.between(0.2, 0.7), 0.0
	for t := range horizon {
		ease += 1 / (1 + swing*math.Sin(float64(t)))
	}
	return known{
		head(1, horizon) + table("state", "level", key("init", "uniform(-1, 1)"), key("next", "level + u + w")) + table("action", "u", "min = -20", "max = 20") +
			table("noise", "w", key("draw", "normal(0, %v)", d.between(0.1, 0.5))) + "[objective]\n" + key("minimize", "(1 + %v*sin(t))*u^2", swing) + "\n" +
			table("constraint", "end", "value = 'level'", "over = 'final'", fmt.Sprint("equal_to = ", target), "within = 0.1"),
		(target - 0.1) * (target - 0.1) / ease,
	}
}
