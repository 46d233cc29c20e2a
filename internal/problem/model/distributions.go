package model

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
)

// The ends of a standard uniform draw.
const lowestDraw, highestDraw = 0x1p-24, 1 - 0x1p-24

// Each draw here is size independent ones. Its arguments are scalars, or of that size.

// Uniform lies between low and high.
func (d *Draft) Uniform(low, high graph.Expr, size int) graph.Expr {
	width := high.Sub(low)
	if anyNegative(width) {
		return graph.Fail(errors.New("uniform's low is above its high"))
	}
	return d.draw(roleUniform, "uniform", size, width, low).Mul(graph.Broadcast(width, size)).Add(graph.Broadcast(low, size))
}

// Normal has a mean and a standard deviation.
func (d *Draft) Normal(mean, sd graph.Expr, size int) graph.Expr {
	return d.normal("normal", mean, sd, size)
}

// LogNormal is the exponential of a Normal.
func (d *Draft) LogNormal(mu, sigma graph.Expr, size int) graph.Expr {
	return d.normal("lognormal", mu, sigma, size).Exp()
}

func (d *Draft) normal(name string, mean, sd graph.Expr, size int) graph.Expr {
	if anyNegative(sd) {
		return graph.Fail(fmt.Errorf("%s's standard deviation is negative", name))
	}
	return d.draw(roleNormal, name, size, sd, mean).Mul(graph.Broadcast(sd, size)).Add(graph.Broadcast(mean, size))
}

// Exponential has a mean, which is one over its rate.
func (d *Draft) Exponential(mean graph.Expr, size int) graph.Expr {
	if anyNegative(mean) {
		return graph.Fail(errors.New("exponential's mean is negative"))
	}
	return d.draw(roleUniform, "exponential", size, mean).Log().Neg().Mul(mean)
}

// Bernoulli is 1 with a chance, and otherwise 0. Its slope is that of its mean.
func (d *Draft) Bernoulli(chance graph.Expr, size int) graph.Expr {
	if anyNegative(chance) || anyNegative(graph.Of(1).Sub(chance)) {
		return graph.Fail(errors.New("bernoulli's chance lies from 0 to 1 (5% is 0.05)"))
	}
	return graph.WithSlope(d.draw(roleUniform, "bernoulli", size, chance).Less(chance), chance)
}

// Choice is one of 0 to count - 1, each as likely as the others.
func (d *Draft) Choice(count graph.Expr, size int) graph.Expr {
	const most = 1 << 23 // the values that a uniform draw takes
	values, _ := graph.Values(count)
	if slices.ContainsFunc(values, func(n float64) bool { return n < 1 || n > most || n != math.Floor(n) }) {
		return graph.Fail(fmt.Errorf("choice takes a whole number from 1 to %d; to pick from a list, write list[choice(size(list))]", most))
	}
	return d.draw(roleUniform, "choice", size, count).Mul(count).Floor().Min(count.Floor().Sub(1))
}

// Poisson is a count with a mean. Its slope is that of its mean.
func (d *Draft) Poisson(mean graph.Expr, size int) graph.Expr {
	const largestTabulated = 1000
	if anyNegative(mean) {
		return graph.Fail(errors.New("poisson's mean is negative"))
	}
	u := d.draw(roleUniform, "poisson", size, mean)
	if values, _ := graph.Values(mean); len(values) > 0 && slices.Max(values) <= largestTabulated && u.Err() == nil {
		if len(values) == 1 {
			return graph.Broadcast(graph.Rank(u, poissonSteps(values[0])), size)
		}
		counts := make([]graph.Expr, size)
		for i := range counts {
			counts[i] = graph.Rank(u.At(i), poissonSteps(values[i]))
		}
		return graph.Concat(counts...)
	}
	const smallest = 12 // mean for the expansion
	small, large := poissonBySum(mean.Clip(0, smallest), u), poissonByExpansion(mean.Max(smallest), d.draw(roleNormal, "poisson", size))
	return graph.WithSlope(mean.Less(smallest).Select(small, large), mean)
}

// poissonSteps is the distribution function, as far as a uniform draw reaches.
func poissonSteps(mean float64) (steps []float64) {
	for sum := 0.0; mean > 0 && sum < 1-1e-9; steps = append(steps, sum) {
		sum += distuv.Poisson{Lambda: mean}.Prob(float64(len(steps)))
	}
	return steps
}

// poissonBySum counts the steps of the distribution function below u, for a mean up to 12.
func poissonBySum(mean, u graph.Expr) graph.Expr {
	const terms, negligible = 36, 1e-8
	term := mean.Neg().Exp()
	sum, count := term, term.Less(u)
	for k := 1; k < terms; k++ {
		term = term.Mul(mean).Div(k)
		sum = sum.Add(term)
		// In float32 the sum can stall just below the largest u.
		count = count.Add(sum.Less(u).Mul(term.Greater(negligible)))
	}
	return count
}

// poissonByExpansion is the Cornish-Fisher expansion of the quantile, on a normal draw w.
func poissonByExpansion(mean, w graph.Expr) graph.Expr {
	root, square := mean.Sqrt(), w.Square()
	second := square.Div(6).Add(1.0 / 3)
	third := square.Div(72).Add(1.0 / 36).Mul(w).Div(root)
	fourth := square.Div(270).Add(7.0 / 810).Mul(square).Sub(8.0 / 405).Div(mean)
	return mean.Add(root.Mul(w)).Add(second).Sub(third).Add(fourth).Floor().Max(0)
}

// draw is standard draws, if the arguments of their distribution are sound.
func (d *Draft) draw(role Role, name string, size int, args ...graph.Expr) graph.Expr {
	for _, arg := range args {
		if values, _ := graph.Values(arg); slices.ContainsFunc(values, notFinite) {
			return graph.Fail(fmt.Errorf("%s's arguments must be finite, and not NaN", name))
		}
		if err := graph.Broadcast(arg, size).Err(); err != nil {
			return graph.Fail(err)
		}
	}
	return d.leaf(role, name, size).Value
}

func anyNegative(x graph.Expr) bool {
	negative, known := graph.Values(x.Less(0).Sum())
	return known && negative[0] > 0
}
