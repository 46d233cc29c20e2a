package grid

import (
	"errors"
	"math"
	"math/bits"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

const (
	mostAxes, mostActions, mostBudgets = 4, 3, 4
	// mostDraws bounds those that move the plant, and mostBits all that there are, which are listed in one word.
	mostDraws, mostBits = 4, 64
)

// errBeyond is no failure: the problem gets no figure, or no better one than it has.
var errBeyond = errors.New("a grid cannot hold this")

// The ports of a plant's step.
const statePort, actionPort, timePort, drawPort, weightPort = 0, 1, 2, 3, 4

// plant restates a problem so that its state is all that the best policy could know: x, then the noise that the policy
// sees before it acts, then a flag for each chance that says whether its event has come. Every signal is then a sum over
// the steps or a final value, and all that is drawn in a step is drawn after the action.
type plant struct {
	*model.Spec
	seen, chances []int // elements of the noise, and signals
	size          int
	// discount is 1 if no signal is discounted. discounted holds if all are, and timeless if every step but the last is alike.
	discount             float64
	discounted, timeless bool

	// step is (state, action, t, draws, weights) → the next state, and each signal's term times its weight.
	step   *graph.Func
	effort float64 // of that
	// start is (draws) → state. sight is (state, t) → what the policy sees, and limits (state, t) → those of Spec.Limits, or nil.
	start, sight, limits *lane.Program
	// read has a bit for each number of the state that matters to what follows.
	read uint64
	// blurred holds if what the policy sees has noise that is no part of the state.
	blurred           bool
	draws, startDraws []draw
}

// Suits reports whether a problem is small enough to try, and asks nothing that dynamic programming cannot answer.
func Suits(spec *model.Spec) bool {
	beyond := func(s model.Signal) bool { return s.Worst > 0 || s.Over == model.Max || s.Over == model.Min }
	return spec.FullSize <= mostAxes && spec.ActionSize <= mostActions && len(spec.Constraints()) <= mostBudgets && !spec.Calibrated && spec.Fitted == nil &&
		max(spec.NoiseSize, count(spec.Noise.Draws)+count(spec.Init.Draws)) <= mostBits && !slices.ContainsFunc(spec.Signals, beyond) &&
		!slices.ContainsFunc(spec.Choices, func(c feedback.Choice) bool { return c.Held }) && (spec.Limits == nil || len(spec.PolicyInit) == 0)
}

func count(d engine.Draws) int { return d.Uniforms + d.Normals }

func newPlant(spec *model.Spec) (p *plant, err error) {
	if !Suits(spec) {
		return nil, errBeyond
	}
	p = &plant{Spec: spec, discount: 1, discounted: true}
	for i, signal := range spec.Signals {
		if signal.Over == model.Ever {
			p.chances = append(p.chances, i)
		}
		if signal.Over == model.Sum {
			p.discount = spec.Discount
		} else {
			p.discounted = false
		}
	}
	if err := p.findSeenNoise(); err != nil {
		return nil, err
	}
	if p.size = spec.FullSize + len(p.seen) + len(p.chances); p.size > mostAxes {
		return nil, errBeyond
	}
	if p.step, err = graph.Sketch(p.move, p.size, spec.ActionSize, 1, count(spec.Noise.Draws), len(spec.Signals)); err != nil {
		return nil, err
	}
	step, err := lower.Func(p.step)
	if err != nil {
		return nil, err
	}
	if p.start, err = compile(p.begin, count(spec.Init.Draws), count(spec.Noise.Draws)); err != nil {
		return nil, err
	}
	if p.sight, err = compile(p.observe, p.size, 1); err != nil {
		return nil, err
	}
	if spec.Limits != nil {
		if p.limits, err = compile(func(args ...graph.Expr) graph.Expr { return spec.Limits.Call(p.observe(args...)) }, p.size, 1); err != nil {
			return nil, err
		}
	}
	p.timeless = union(reads(step, timePort)) == 0 && (p.limits == nil || union(reads(p.limits, 1)) == 0) &&
		(p.discount == 1 || !slices.ContainsFunc(spec.Signals, func(s model.Signal) bool { return s.Over == model.Average }))
	if p.read = union(reads(step, statePort)); p.limits != nil {
		p.read |= union(reads(p.limits, statePort))
	}
	p.effort = max(step.Effort(), spec.Effort())
	p.draws = drawsOf(step, drawPort, spec.Noise.Uniforms, stepAtoms)
	p.startDraws = slices.Concat(drawsOf(p.start, 0, spec.Init.Uniforms, startAtoms), drawsOf(p.start, 1, spec.Noise.Uniforms, stepAtoms))
	if bits.OnesCount64(union(reads(step, drawPort))) > mostDraws {
		return nil, errBeyond
	}
	return p, nil
}

func compile(body func(args ...graph.Expr) graph.Expr, sizes ...int) (*lane.Program, error) {
	f, err := graph.Sketch(body, sizes...)
	if err != nil {
		return nil, err
	}
	return lower.Func(f)
}

// findSeenNoise lists what the policy sees of the noise that matters. Nothing that it sees may share a draw with the rest of that.
func (p *plant) findSeenNoise() error {
	const noisePort = 2
	observed, matters := union(reads(p.Inputs, 1)), union(reads(p.Laws, noisePort))|union(reads(p.Scores, noisePort))
	if p.Limits != nil {
		matters |= observed
	}
	noise, err := compile(func(args ...graph.Expr) graph.Expr { return p.noise(args[0], args[1], args[2]) }, p.FullSize, 1, count(p.Noise.Draws))
	if err != nil {
		return err
	}
	var before, after uint64
	for i, drawn := range reads(noise, 2) {
		if (observed&matters)>>i&1 == 1 {
			p.seen = append(p.seen, i)
		}
		if observed>>i&1 == 1 {
			before |= drawn
		} else if matters>>i&1 == 1 {
			after |= drawn
		}
	}
	if p.blurred = observed&^matters != 0; before&after != 0 {
		return errBeyond
	}
	return nil
}

func (p *plant) noise(x, t, draws graph.Expr) graph.Expr {
	parts := graph.Read(draws)
	return p.Noise.Call(x, t, parts.Take(p.Noise.Uniforms), parts.Take(p.Noise.Normals))
}

// split takes a state apart. Its noise is that which is seen, and otherwise the rest's.
func (p *plant) split(state, rest graph.Expr) (x, noise, flags graph.Expr) {
	parts := graph.Read(state)
	x = parts.Take(p.FullSize)
	noise = graph.Gather(graph.Concat(parts.Take(len(p.seen)), rest), p.NoiseSize, func(i int) int {
		if at := slices.Index(p.seen, i); at >= 0 {
			return at
		}
		return len(p.seen) + i
	})
	return x, noise, parts.Take(len(p.chances))
}

// arrive is the state at x. An event of x alone sets its flag at once, which keeps that jump out of the tables.
func (p *plant) arrive(x, t, flags, draws graph.Expr) (state, scores graph.Expr) {
	noise := p.noise(x, t, draws)
	parts, scores := []graph.Expr{x}, p.Score.Call(x, graph.Zeros(p.ActionSize), graph.Zeros(p.NoiseSize), t)
	for _, i := range p.seen {
		parts = append(parts, noise.At(i))
	}
	for k, i := range p.chances {
		flag := flags.At(k)
		if p.Signals[i].StateOnly {
			flag = flag.Max(model.Truth(scores.At(i)))
		}
		parts = append(parts, flag)
	}
	return graph.Concat(parts...), scores
}

func (p *plant) begin(args ...graph.Expr) graph.Expr {
	draws := graph.Read(args[0])
	state, _ := p.arrive(p.Init.Call(draws.Take(p.Init.Uniforms), draws.Take(p.Init.Normals)), graph.Vector(0), graph.Zeros(len(p.chances)), args[1])
	return state
}

// observe gives the policy's inputs, and the actions on their way, of which it keeps a copy.
func (p *plant) observe(args ...graph.Expr) graph.Expr {
	x, noise, _ := p.split(args[0], graph.Zeros(p.NoiseSize))
	return graph.Concat(p.Observe.Call(x, noise, args[1]), graph.Read(x).Skip(p.StateSize-p.OnTheWay()).Take(p.OnTheWay()))
}

func (p *plant) move(args ...graph.Expr) graph.Expr {
	t, draws, weights := args[timePort], args[drawPort], args[weightPort]
	x, noise, flags := p.split(args[statePort], p.noise(args[statePort].Slice(0, p.FullSize), t, draws))
	moved := p.Move(x, args[actionPort], noise, t, nil)
	var raised []graph.Expr
	for k, i := range p.chances {
		if raised = append(raised, flags.At(k)); !p.Signals[i].StateOnly || p.Stepping.Adaptive() { // which looks inside the step
			raised[k] = raised[k].Max(model.Truth(moved.Scores.At(i)))
		}
	}
	next, finals := p.arrive(moved.X, t.Add(1), graph.Concat(raised...), draws)
	row := []graph.Expr{next}
	for i, signal := range p.Signals {
		score := moved.Scores.At(i)
		if signal.Over == model.Final {
			score = finals.At(i)
		} else if k := slices.Index(p.chances, i); k >= 0 {
			score = next.At(p.size - len(p.chances) + k)
		}
		row = append(row, weights.At(i).Select(score.Mul(weights.At(i)), 0))
	}
	return graph.Concat(row...)
}

// weights turn each signal's term at a step so that more is better, and measure it against that step's discount.
func (p *plant) weights(t int) []float64 {
	return vec.Each(p.Signals, func(signal model.Signal) float64 {
		switch undone := signal.Sign * math.Pow(p.discount, -float64(t)); {
		case signal.Over == model.Sum:
			return signal.Sign
		case signal.Over == model.Average:
			return undone / float64(p.Horizon)
		case t == p.Horizon-1:
			return undone
		default:
			return 0
		}
	})
}

// reads has, for each output, a bit for each element of a port that it depends on.
func reads(p *lane.Program, port int) (ofOutputs []uint64) {
	ofValues := readsOfValues(p, port)
	for _, out := range p.Outputs {
		ofOutputs = append(ofOutputs, ofValues[out])
	}
	return ofOutputs
}

func readsOfValues(p *lane.Program, port int) []uint64 {
	ofValues := make([]uint64, len(p.Code))
	for i := range p.Code {
		if in := &p.Code[i]; in.Op == lane.Input && int(in.Port) == port {
			ofValues[i] = 1 << in.Index
		}
		for _, arg := range p.Code[i].Operands() {
			ofValues[i] |= ofValues[arg]
		}
	}
	return ofValues
}

func union(sets []uint64) (all uint64) {
	for _, set := range sets {
		all |= set
	}
	return all
}
