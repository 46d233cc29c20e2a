package grid

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	// A rule of some fineness has 2 << fineness nodes.
	finenesses = 9
	// shifts is how many ways a rule's nodes are moved, which together are as good as a far finer rule.
	shifts = 8
	// The outcomes of a step's draw, and of the start's, are listed one by one if there are at most so many.
	stepAtoms, startAtoms = 48, 400
	// Chances under rarest are never drawn.
	rarest = 1.2e-7
	// Shifted rules, which check the others, and the finest reach as far as the sampler does, since a heavy tail has much
	// of its mean out there. The rest keep their nodes closer, for kinks.
	usualNormal, farthestNormal, leastUniform = 4.5, 6.55, 0x1p-24
)

// nodes stand for one random number. Their values lie in the draw's table, from first on.
type nodes struct {
	first   int
	weights []float64
}

// draw is a random number, and the ways to take an expectation over it.
type draw struct {
	table []float64
	// rules has, for each fineness, a centred rule and then the shifted ones. A draw with few outcomes has one, which is exact.
	rules [][]nodes
}

func (d *draw) add(values, weights []float64) nodes {
	d.table = append(d.table, values...)
	return nodes{len(d.table) - len(values), vec.Scaled(1/floats.Sum(weights), weights)}
}

// rule is a product of nodes, one for each draw. The first draw changes fastest.
type rule struct {
	of      []nodes
	weights []float64
}

// sizeOf counts a rule's nodes.
func sizeOf(draws []draw, fineness int) int {
	size := 1
	for _, d := range draws {
		size = min(size*len(d.rules[min(fineness, len(d.rules)-1)][0].weights), math.MaxInt32)
	}
	return size
}

// finestWithin is the greatest fineness with at most so many nodes, or 0.
func finestWithin(draws []draw, size int) (fineness int) {
	for fineness+1 < finenesses && sizeOf(draws, fineness+1) <= size {
		fineness++
	}
	return fineness
}

// ruleOf is the centred rule for shift 0.
func ruleOf(draws []draw, fineness, shift int) rule {
	r := rule{weights: vec.One(1)}
	for _, d := range draws {
		ways := d.rules[min(fineness, len(d.rules)-1)]
		own := ways[min(shift, len(ways)-1)]
		var weights []float64
		for _, weight := range own.weights {
			weights = append(weights, vec.Scaled(weight, r.weights)...)
		}
		r.of, r.weights = append(r.of, own), weights
	}
	return r
}

// drawsOf studies each element of a port, whose first are uniforms and whose others are normals.
func drawsOf(p *lane.Program, port, uniforms, mostAtoms int) []draw {
	draws := make([]draw, p.Ports[port])
	for i := range draws {
		quantile := func(u float64) float64 { return u }
		if i >= uniforms {
			quantile = distuv.UnitNormal.Quantile
		}
		d, effect := &draws[i], effectOf(p, port, i, quantile)
		if middles, chances := atoms(effect, mostAtoms); chances != nil {
			d.rules = [][]nodes{{d.add(vec.Each(middles, quantile), chances)}}
			continue
		}
		family := bell
		if i < uniforms && hasTails(effect) {
			family = uniformBell
		} else if i < uniforms {
			family = pairs
		}
		d.rules = make([][]nodes, finenesses)
		for fineness := range d.rules {
			for shift := range shifts + 1 {
				d.rules[fineness] = append(d.rules[fineness], d.add(family(2<<fineness, shift)))
			}
		}
	}
	return draws
}

// effectOf gives all that a program computes from one draw alone, as far as the rest of the program reads it.
func effectOf(p *lane.Program, port, index int, quantile func(float64) float64) func(u float64) []float64 {
	var otherPorts []int
	for i := range p.Ports {
		if i != port {
			otherPorts = append(otherPorts, i)
		}
	}
	drawn, mixed := readsOfValues(p, port), p.Reads(otherPorts...)
	alone := func(value lane.Ref) bool { return drawn[value] == 1<<index && !mixed[value] }
	read := slices.Clone(p.Outputs)
	for i := range p.Code {
		if !alone(lane.Ref(i)) {
			read = append(read, p.Code[i].Operands()...)
		}
	}
	part := &lane.Program{Ports: p.Ports, Code: p.Code, Outputs: slices.DeleteFunc(read, func(value lane.Ref) bool { return !alone(value) })}
	if len(part.Outputs) == 0 {
		return func(float64) []float64 { return nil }
	}
	part.Code = part.Code[:slices.Max(part.Outputs)+1]
	evaluator, ports := lane.NewEvaluator(part), vec.Each(p.Ports, func(size int) []float64 { return make([]float64, size) })
	return func(u float64) []float64 {
		values := make([]float64, len(part.Outputs))
		ports[port][index] = quantile(u)
		evaluator.Eval(values, ports...)
		return values
	}
}

// atoms finds the stretches of (0, 1) on which an effect is constant. It gives nil if there are many.
func atoms(effect func(u float64) []float64, mostAtoms int) (middles, chances []float64) {
	const pieces = 256
	edges := []float64{0}
	var cut func(low, high float64, left, right []float64)
	cut = func(low, high float64, left, right []float64) {
		switch middle := (low + high) / 2; {
		case slices.Equal(left, right) || len(edges) > mostAtoms:
		case high-low < rarest/16:
			edges = append(edges, middle)
		default:
			between := effect(middle)
			cut(low, middle, left, between)
			cut(middle, high, between, right)
		}
	}
	ends := floats.Span(make([]float64, pieces+1), rarest, 1-rarest)
	for i := 0; i < pieces && len(edges) <= mostAtoms; i++ {
		cut(ends[i], ends[i+1], effect(ends[i]), effect(ends[i+1]))
	}
	if len(edges) > mostAtoms {
		return nil, nil
	}
	for i, edge := range append(edges[1:], 1) {
		middles, chances = append(middles, (edges[i]+edge)/2), append(chances, edge-edges[i])
	}
	return middles, chances
}

// hasTails holds for an effect that goes on growing towards an end, as that of an exponential draw does.
func hasTails(effect func(u float64) []float64) bool {
	apart := func(u, v float64) float64 { return floats.Distance(effect(u), effect(v), 1) }
	return apart(rarest, 1e-3)+apart(1-rarest, 1-1e-3) > apart(0.25, 0.75)
}

// offset is where in (0, 1) a shift lies.
func offset(shift int) float64 { return (float64(shift) - 0.5) / shifts }

// pairs is a rule for a uniform, with two nodes in each of some equal parts. Centred, they are Gauss's.
func pairs(size, shift int) (values, weights []float64) {
	apart := 1 / math.Sqrt(3)
	if shift > 0 {
		apart = offset(shift)
	}
	for middle := 1.0; len(values) < size; middle += 2 {
		values = append(values, (middle-apart)/float64(size), (middle+apart)/float64(size))
	}
	return values, slices.Repeat(vec.One(1), size)
}

// bell is the trapezoid rule for a normal, with the right mean and variance. It is nearly as good as Gauss's on a smooth
// function, and far better on a kink.
func bell(size, shift int) (values, weights []float64) {
	reach, first := usualNormal, 0.5
	if shift > 0 {
		reach, first = farthestNormal, offset(shift)
	} else if size > checkNodes {
		reach = farthestNormal
	}
	gap := min(math.Sqrt(2*math.Pi/float64(size)), 2*reach/float64(size))
	for i := range size {
		z := gap * (float64(i-size/2) + first)
		values, weights = append(values, z), append(weights, math.Exp(-z*z/2))
	}
	mean, spread := stat.PopMeanStdDev(values, weights)
	return vec.Each(values, func(z float64) float64 { return (z - mean) / spread }), weights
}

// uniformBell is bell, for a uniform whose ends matter.
func uniformBell(size, shift int) (values, weights []float64) {
	values, weights = bell(size, shift)
	return vec.Each(values, func(z float64) float64 { return span{leastUniform, 1 - leastUniform}.clip(distuv.UnitNormal.CDF(z)) }), weights
}
