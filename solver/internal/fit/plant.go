package fit

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/fitted"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// mostEstimated bounds the states whose starts are estimated, since each adds a derivative to every step.
const mostEstimated = 32

// plant is a problem's step, driven by a log.
type plant struct {
	*model.Open
	// These are places in x: of the free params' open elements, of the states that the readings depend on,
	// and of those among them whose starts are estimated.
	free, felt, estimated []int
	feltNoises            []int     // the per-episode ones that the readings depend on
	low, high             []float64 // of each free element
	// shows has, for each reading that is a state as it stands, that state's place. The others have -1.
	shows []int
	// fixedSize counts the elements of x before the problem's own per-episode noise.
	fixedSize int
	networks  []fitted.Network
	weights   int // of all the networks
}

// member is a value for each unknown: x has the params, beside the states' usual start.
type member struct{ x, weights []float64 }

func (m member) clone() member { return member{slices.Clone(m.x), slices.Clone(m.weights)} }

func newPlant(open *model.Open) (*plant, error) {
	p := &plant{Open: open, fixedSize: open.StateSize}
	for _, param := range open.Free {
		for i, isOpen := range param.Open {
			if isOpen {
				p.free, p.low, p.high = append(p.free, p.fixedSize+i), append(p.low, param.Low[i]), append(p.high, param.High[i])
			}
		}
		p.fixedSize += param.Size
	}
	for _, n := range open.Networks {
		zeros, ones := make([]float32, n.Inputs.Size()), slices.Repeat([]float32{1}, n.Inputs.Size())
		p.networks = append(p.networks, fitted.Network{Name: n.Name, Low: zeros, High: zeros, Centre: zeros, Spread: ones, Units: slices.Repeat([]float32{1}, n.Shape.Outputs)})
		p.weights += n.Shape.Weights()
	}
	if err := p.trace(); err != nil {
		return nil, err
	}
	if len(p.felt) <= mostEstimated && (p.weights == 0 || !p.allShown()) {
		p.estimated = p.felt
	}
	return p, nil
}

// allShown holds if the log shows every state that matters as it stands.
func (p *plant) allShown() bool {
	return !slices.ContainsFunc(p.felt, func(state int) bool { return !slices.Contains(p.shows, state) })
}

// unknowns are the places in x of the params, and then of the estimated states.
func (p *plant) unknowns() []int { return slices.Concat(p.free, p.estimated) }

func (p *plant) outputs() (count int) {
	for _, n := range p.Networks {
		count += n.Shape.Outputs
	}
	return count
}

// givenSize counts the actions, the per-episode noises and the per-step ones.
func (p *plant) givenSize() int {
	return p.ActionSize + p.FullSize - p.fixedSize + p.NoiseSize - p.outputs()
}

// names has that of each element of x.
func (p *plant) names() []string {
	variables := slices.Clone(p.States)
	for _, param := range p.Free {
		variables = append(variables, param.Variable)
	}
	return model.ElementNames(variables)
}

func orElse(value, otherwise graph.Expr) graph.Expr {
	return value.Equal(value).Select(value, otherwise)
}

// ports is (x, a, w, t) at a row of the log. A noise that the log does not give has its mean.
func (p *plant) ports(x, outputs, given, t graph.Expr) []graph.Expr {
	const strata = 32
	logged, parts := graph.Read(given), graph.Read(x)
	action := logged.Take(p.ActionSize)
	x = graph.Concat(parts.Take(p.fixedSize), orElse(logged.Take(p.FullSize-p.fixedSize), parts.Take(p.FullSize-p.fixedSize)))
	size := p.NoiseSize - outputs.Size()
	mean := graph.Zeros(size)
	for _, draws := range stratified(p.Noise.Draws, strata) {
		mean = mean.Add(graph.Read(p.Noise.Call(x, t, graph.Vector(draws[0]...), graph.Vector(draws[1]...))).Take(size).Div(strata))
	}
	return []graph.Expr{x, action, graph.Concat(orElse(logged.Take(size), mean), outputs), t}
}

// stratified gives sets of uniforms and of normals, in which each number takes every one of so many even quantiles once.
func stratified(draws engine.Draws, count int) [][2][]float64 {
	sets, random := make([][2][]float64, count), rand.New(rand.NewPCG(0, 0))
	for kind, size := range []int{draws.Uniforms, draws.Normals} {
		for range size {
			for set, stratum := range random.Perm(count) {
				value := (float64(stratum) + 0.5) / float64(count)
				if kind == 1 {
					value = distuv.UnitNormal.Quantile(value)
				}
				sets[set][kind] = append(sets[set][kind], value)
			}
		}
	}
	return sets
}

// starts draws x so many times.
func (p *plant) starts(count int) (xs [][]float64, err error) {
	program, err := lower.Func(p.Init.Func)
	if err != nil {
		return nil, err
	}
	evaluator := lane.NewEvaluator(program)
	for _, draws := range stratified(p.Init.Draws, count) {
		xs = append(xs, make([]float64, p.FullSize))
		evaluator.Eval(xs[len(xs)-1], draws[0], draws[1])
	}
	return xs, nil
}

// call runs a network, whose weights lie in params from first on, behind those of the earlier ones.
func (p *plant) call(network int, params graph.Expr, first int, inputs graph.Expr) graph.Expr {
	for _, earlier := range p.Networks[:network] {
		first += earlier.Shape.Weights()
	}
	return p.networks[network].Apply(inputs, func(scaled graph.Expr) graph.Expr {
		return graph.Network(p.Networks[network].Shape, params, first, scaled)
	})
}

func (p *plant) padded(outputs graph.Expr) graph.Expr {
	return graph.Concat(outputs, graph.Zeros(p.outputs()-outputs.Size()))
}

// stepped is what one row leads to.
type stepped struct{ next, shown, inputs, outputs graph.Expr }

// step runs the networks by calling them in turn.
func (p *plant) step(call func(network int, inputs graph.Expr) graph.Expr, x, given, t graph.Expr) stepped {
	s, ports := stepped{inputs: graph.Vector(), outputs: graph.Vector()}, p.ports(x, p.padded(graph.Vector()), given, t)
	noise := graph.Read(ports[2]).Take(p.NoiseSize - p.outputs())
	for i, n := range p.Networks {
		inputs := n.Inputs.Call(ports...)
		s.inputs, s.outputs = graph.Concat(s.inputs, inputs), graph.Concat(s.outputs, call(i, inputs))
		ports[2] = graph.Concat(noise, p.padded(s.outputs))
	}
	s.next, s.shown = p.Next.Call(ports...), p.Measure.Call(ports...)
	return s
}

func (p *plant) stepWith(params graph.Expr, first int, x, given, t graph.Expr) stepped {
	return p.step(func(network int, inputs graph.Expr) graph.Expr { return p.call(network, params, first, inputs) }, x, given, t)
}

// sloped is step, with the change of the next x and of the readings along each of some changes of x. The weights come first in params.
func (p *plant) sloped(params, x, given, t graph.Expr, changes []graph.Expr) (next, shown []graph.Expr) {
	outputs := slices.Repeat([]graph.Expr{graph.Vector()}, 1+len(changes)) // and then their changes
	along := func(f func(ports ...graph.Expr) graph.Expr) []graph.Expr {
		ports := []graph.Expr{x, p.padded(outputs[0]), given, t}
		whole, err := graph.Sketch(func(args ...graph.Expr) graph.Expr {
			return f(p.ports(args[0], args[1], args[2], args[3])...)
		}, p.FullSize, p.outputs(), given.Size(), 1)
		var program *lane.Program
		if err == nil {
			program, err = lower.Tangents(whole, len(changes))
		}
		if err != nil {
			return slices.Repeat([]graph.Expr{graph.Fail(err)}, len(outputs))
		}
		for d, change := range changes {
			ports = append(ports, graph.Concat(change, p.padded(outputs[1+d]), graph.Zeros(given.Size()+1)))
		}
		var results []graph.Expr
		for values := range slices.Chunk(graph.RaiseEach(program, ports...), whole.Size()) {
			results = append(results, graph.Concat(values...))
		}
		return results
	}
	for i, n := range p.Networks {
		inputs := along(n.Inputs.Call)
		outputs[0] = graph.Concat(outputs[0], p.call(i, params, 0, inputs[0]))
		for d, change := range inputs[1:] {
			// A network is smooth, and quadratic in each unit, so a short central difference is all but exact.
			h := graph.Of(1e-5).Div(change.Div(fitted.Wide(p.networks[i].Spread)).Abs().Greatest().Max(1e-100))
			ahead, behind := p.call(i, params, 0, inputs[0].Add(change.Mul(h))), p.call(i, params, 0, inputs[0].Sub(change.Mul(h)))
			outputs[1+d] = graph.Concat(outputs[1+d], ahead.Sub(behind).Div(h.Mul(2)))
		}
	}
	for _, both := range along(func(ports ...graph.Expr) graph.Expr {
		return graph.Concat(graph.Read(p.Next.Call(ports...)).Take(p.StateSize), p.Measure.Call(ports...))
	}) {
		parts := graph.Read(both)
		next, shown = append(next, parts.Take(p.StateSize)), append(shown, parts.Take(p.Measure.Size()))
	}
	return next, shown
}
