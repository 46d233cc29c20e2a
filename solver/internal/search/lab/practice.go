package lab

import (
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
	"github.com/dpgpd/dpgpd/solver/internal/optim"
	"github.com/dpgpd/dpgpd/solver/internal/relax"
	"github.com/dpgpd/dpgpd/solver/internal/search/frame"
	"github.com/dpgpd/dpgpd/solver/internal/search/vec"
)

// relaxed is the problem's three functions, ready to be given slopes.
type relaxed struct {
	dynamics, running, final *relax.Program
	// place is where each signal is among the outputs of running, or of final.
	place []int
	tails []int // see Tails
}

func newRelaxed(spec *model.Spec) relaxed {
	var r relaxed
	var states, running, final []int
	for i := range spec.FullSize {
		states = append(states, i)
	}
	for i, signal := range spec.Signals {
		list := &running
		if signal.Over == model.Final {
			list = &final
		}
		r.place, *list = append(r.place, len(*list)), append(*list, i)
	}
	chosen := make([]bool, spec.ActionSize)
	for i, c := range spec.Choices {
		chosen[i] = picks(c)
	}
	r.dynamics, r.running, r.final = relax.New(spec.Laws, states, chosen), relax.New(spec.Scores, running, chosen), relax.New(spec.Scores, final, nil)
	r.tails = Tails(spec)
	return r
}

func (r relaxed) comparisons() int {
	return r.dynamics.Comparisons + r.running.Comparisons + r.final.Comparisons
}

// Dials are the params of a practice episode after the policy's: as numbers, or inside its graph.
type Dials[T any] struct {
	Prices        T // of each signal in the loss
	White, Steady T // each deciding output's noise: drawn at each step, and once for an episode
	PerGauge      T // see relax.Options
	Spread        T // of each state, to measure an adjoint by
	Caps          T // on that measure, in each part of the episode
	Levels        T // at which the worst episodes of each of the Tails begin. Only a gradient reads them
	Length        T // of the episode
	Width         T // of the smooth steps
	Through       T // the share of its slope that a jump in the dynamics gets
	Fade          T // the share of the adjoint that each step loses
	Halt          T // 1 if an episode ends at its first forbidden event
	Inward        T // 1 if a clipped action keeps the slope that leads back inside
	Exposure      T // the weight of the time spent in an event, against that of its nearest approach
	Stress        T // how far the start and the noise are pushed outwards
}

func (d *Dials[T]) fields() []*T {
	return []*T{&d.Prices, &d.White, &d.Steady, &d.PerGauge, &d.Spread, &d.Caps, &d.Levels, &d.Length, &d.Width, &d.Through, &d.Fade, &d.Halt, &d.Inward, &d.Exposure, &d.Stress}
}

// EpisodeParts is how many parts of an episode have their own usual size of the adjoint.
const EpisodeParts = 8

// practice builds the episodes that the search learns from. Beside the true values, they sum a smooth
// stand-in for each signal, whose derivative is the one taken.
type practice struct {
	*rollout.Loop
	relaxed
	weighsTails bool
}

func (p practice) sizes() []int {
	return []int{len(p.Signals), p.Deciding(), p.Deciding(), p.comparisons(), p.StateSize, EpisodeParts, len(p.tails), 1, 1, 1, 1, 1, 1, 1, 1}
}

// params lays out a policy's params and the dials. One that is left empty is 0.
func (p practice) params(policy []float64, d Dials[[]float64]) []float64 {
	params := slices.Clone(policy)
	for i, field := range d.fields() {
		params = append(append(params, *field...), make([]float64, p.sizes()[i]-len(*field))...)
	}
	return params
}

func (p practice) dials(params graph.Expr) (d Dials[graph.Expr]) {
	places := p.places()
	for i, span := range places.Dials.fields() {
		*d.fields()[i] = graph.Read(params).Skip(span.First).Take(span.Len)
	}
	return d
}

// Places says where the dials lie among a practice episode's params, and the gaps among its stats, which start with the values.
// A gradient's stats go on with what weighTails gives.
type Places struct {
	ParamCount int
	Dials      Dials[engine.Span]
	Gaps       engine.Span
	Tails      engine.Span
}

// Places are those of a shape.
func (s *Simulation) Places(shape Shape) Places { return s.family(shape).places() }

func (p practice) places() Places {
	places := Places{ParamCount: p.PolicyParams(), Gaps: engine.Span{First: 2 * len(p.Signals), Len: p.comparisons()}}
	places.Tails = engine.Span{First: places.Gaps.First + places.Gaps.Len, Len: 2 * len(p.tails)}
	for i, field := range places.Dials.fields() {
		*field = engine.Span{First: places.ParamCount, Len: p.sizes()[i]}
		places.ParamCount += field.Len
	}
	return places
}

// practiceLane is the carry. The episode's state comes first.
type practiceLane struct {
	rollout.Episode
	smooth, nearest graph.Expr // each signal's stand-in so far, and the greatest margin of its event
	gaps, steady    graph.Expr
	discount        graph.Expr
	lived           graph.Expr // the steps taken
	halted, blown   graph.Expr
}

func (l practiceLane) pack() graph.Expr {
	return graph.Concat(l.Pack(), l.smooth, l.nearest, graph.Detach(graph.Concat(l.gaps, l.steady, l.discount, l.lived, l.halted, l.blown)))
}

func (p practice) unpack(c *graph.Cursor) practiceLane {
	signals, gaps := len(p.Signals), p.dynamics.Comparisons+p.running.Comparisons
	return practiceLane{p.Unpack(c), c.Take(signals), c.Take(signals), c.Take(gaps), c.Take(p.Deciding()), c.Take(1), c.Take(1), c.Take(1), c.Take(1)}
}

func (p practice) start(in engine.Inputs) practiceLane {
	normals, zero, d := graph.Read(in.Normals), graph.Vector(0), p.dials(in.Params)
	e := p.Begin(p.Init.Call(outwards(graph.Read(in.Uniforms).Take(p.Init.Uniforms), d.Stress), wider(normals.Take(p.Init.Normals), d.Stress)))
	return practiceLane{
		e, graph.Zeros(len(p.Signals)), graph.Zeros(len(p.Signals)).Sub(relax.Certain), graph.Zeros(p.dynamics.Comparisons + p.running.Comparisons),
		normals.Take(p.Deciding()).Mul(d.Steady), graph.Vector(1), zero, zero, zero,
	}
}

// outwards moves uniforms towards the ends of their range, and leaves them as they are if stress is 0.
func outwards(uniforms, stress graph.Expr) graph.Expr {
	z := uniforms.Mul(2).Sub(1)
	pull := z.Abs().Mul(stress)
	return uniforms.Add(z.Mul(stress.Sub(pull)).Div(pull.Add(1)).Mul(0.5))
}

// wider is the like for normals, which have no ends.
func wider(normals, stress graph.Expr) graph.Expr { return normals.Mul(stress.Div(32).Add(1)) }

// options gives one of the three functions its part of the gauges.
func (p practice) options(d Dials[graph.Expr], of *relax.Program) relax.Options {
	gauges := graph.Read(d.PerGauge)
	for _, program := range []*relax.Program{p.dynamics, p.running} {
		if program == of {
			break
		}
		gauges.Skip(program.Comparisons)
	}
	return relax.Options{PerGauge: gauges.Take(of.Comparisons), Width: d.Width, Keep: of == p.dynamics, Share: d.Through}
}

func (p practice) move(in engine.Inputs, d Dials[graph.Expr], l practiceLane) practiceMove {
	normals := graph.Read(in.Normals)
	m := p.Decide(in.Params, l.State, in.Index, in.Uniforms, wider(normals.Take(p.Noise.Normals), d.Stress))
	return p.stirred(m, d, l.steady, normals.Take(p.Deciding()).Mul(d.White))
}

func (p practice) finals(d Dials[graph.Expr], x graph.Expr) relax.Relaxed {
	return p.final.Build(p.options(d, p.final), x, graph.Zeros(p.ActionSize), graph.Zeros(p.NoiseSize), graph.Of(p.Horizon))
}

// advance moves the plant, with slopes for the jumps in its laws. It also gives their comparisons' gaps.
func (p practice) advance(d Dials[graph.Expr], m practiceMove, ports []graph.Expr) (model.Moved, graph.Expr) {
	if !p.dynamics.Jumps {
		return p.Move(ports[0], ports[1], ports[2], ports[3], nil), graph.Vector()
	}
	options := p.options(d, p.dynamics)
	options.Rivals, options.Leads = m.rivals, m.leads
	return p.Move(ports[0], ports[1], ports[2], ports[3], &model.Laws{
		Extra: graph.Concat(options.PerGauge, options.Width, options.Share, m.rivals, m.leads),
		Of: func(x, a, w, t, extra graph.Expr) graph.Expr {
			dials := graph.Read(extra)
			return p.dynamics.Build(relax.Options{
				PerGauge: dials.Take(p.dynamics.Comparisons), Width: dials.Take(1), Share: dials.Take(1), Rivals: dials.Take(m.rivals.Size()), Leads: dials.Take(m.leads.Size()), Keep: true,
			}, x, a, w, t).Values
		},
	}), p.dynamics.Build(options, ports...).Gaps
}

// step leaves a lane as it was once it has halted, or where the step would blow it up. What it did
// before then still has a gradient.
func (p practice) step(in engine.Inputs, d Dials[graph.Expr], l practiceLane, m practiceMove) graph.Expr {
	ports := []graph.Expr{l.X, m.Action, m.Noise, in.Index}
	moved, gaps := p.advance(d, m, ports)
	options := p.options(d, p.running)
	options.Rivals, options.Leads = m.rivals, m.leads
	scores, running, final := moved.Scores, p.running.Build(options, ports...), p.finals(d, l.X)
	next := l
	var discount graph.Expr
	discount, next.discount = p.Decay(p.Discount, graph.Detach(l.discount), in.Index)
	var recorded, terms, nearest []graph.Expr
	forbidden, numbers := graph.Vector(0), graph.Vector(1)
	for i, signal := range p.Signals {
		score, term, peak := graph.Detach(scores.At(i)), graph.Vector(0), l.nearest.At(i)
		switch signal.Over {
		case model.Sum:
			term = running.Values.At(p.place[i]).Mul(discount)
		case model.Average:
			term = running.Values.At(p.place[i])
		case model.Final: // what the fade takes from the end is put on the way to it
			term = final.Values.At(p.place[i]).Mul(d.Fade)
		case model.Ever:
			if term = running.Values.At(p.place[i]); running.Margins[p.place[i]].Size() > 0 {
				peak = peak.Max(running.Margins[p.place[i]])
			}
			if i > 0 && signal.Sign < 0 {
				forbidden = forbidden.Or(score)
			}
		default:
			score = scores.At(i)
		}
		if signal.Over != model.Final {
			numbers = numbers.Mul(score.Equal(score))
		}
		recorded, terms, nearest = append(recorded, score), append(terms, term), append(nearest, peak)
	}
	moved.Scores = graph.Concat(recorded...)
	next.Episode = p.Record(l.Episode, m.remembered(d.Width), moved, discount)
	next.smooth, next.nearest = l.smooth.Add(graph.Concat(terms...)), graph.Concat(nearest...)
	next.gaps, next.lived, next.halted = l.gaps.Add(graph.Concat(gaps, running.Gaps)), l.lived.Add(1), forbidden.Mul(d.Halt)
	sound := graph.Concat(next.X, next.smooth).Abs().Sum().Less(vec.Huge).Mul(numbers)
	l.blown = l.halted.Select(l.blown, sound.Not())
	l.halted = l.halted.Max(l.blown)
	return l.halted.Select(l.pack(), next.pack())
}

// end returns the true values, their stand-ins, and the gaps of the comparisons made at the end.
func (p practice) end(d Dials[graph.Expr], l practiceLane) (values, smooth, gaps graph.Expr) {
	values, _ = p.End(l.Episode)
	final := p.finals(d, l.X)
	var each []graph.Expr
	for i, signal := range p.Signals {
		standIn := l.smooth.At(i)
		switch signal.Over {
		case model.Sum:
		case model.Average:
			standIn = standIn.Div(p.Horizon)
		case model.Final:
			standIn = standIn.Add(final.Values.At(p.place[i]))
		case model.Ever:
			standIn = standIn.Mul(d.Exposure).Add(relax.Step(l.nearest.At(i), d.Width))
		default:
			standIn = values.At(i)
		}
		each = append(each, standIn)
	}
	return values, graph.Concat(each...), final.Gaps
}

// scan's stats are those that Report reads.
func (p practice) scan() engine.Scan {
	return engine.Scan{
		Params:     p.places().ParamCount,
		StartDraws: engine.Draws{Uniforms: p.Init.Uniforms, Normals: p.Init.Normals + p.Deciding()},
		StepDraws:  engine.Draws{Uniforms: p.Noise.Uniforms, Normals: p.Noise.Normals + p.Deciding()},
		Start:      func(in engine.Inputs) (graph.Expr, graph.Expr) { return p.start(in).pack(), p.dials(in.Params).Length },
		Step: func(in engine.Inputs) graph.Expr {
			d, l := p.dials(in.Params), p.unpack(graph.Read(in.Carry))
			return p.step(in, d, l, p.move(in, d, l))
		},
		Finish: func(in engine.Inputs) engine.Row {
			d, l := p.dials(in.Params), p.unpack(graph.Read(in.Carry))
			values, smooth, lastGaps := p.end(d, l)
			tails := graph.Vector()
			if p.weighsTails {
				values, smooth, tails = p.weighTails(d, values, smooth)
			}
			return engine.Row{Stats: graph.Concat(values, smooth, l.gaps.Div(l.lived.Max(1)), lastGaps, tails, l.blown.Mul(d.Length.Sub(l.lived)).Div(d.Length))}
		},
	}
}

// Report holds means over a batch of practice episodes.
type Report struct {
	Values, Spreads, Smooth, Gaps []float64
	// Levels are those of Practise's episodes.
	Levels []float64
	// Gradient is that of Differentiate: the loss's mean slope.
	Gradient []float64
	// Lost is the share of the steps that were not taken, since the episode had blown up.
	Lost float64
}

// Sound holds if every episode ran to its end.
func (r Report) Sound() bool { return r.Lost == 0 && optim.Finite(r.Values) }

func (p practice) report(r engine.Result) Report {
	signals, last := len(p.Signals), len(r.Mean)-1
	return Report{Values: r.Mean[:signals], Spreads: vec.Each(r.Variance[:signals], math.Sqrt), Smooth: r.Mean[signals : 2*signals], Gaps: r.Mean[2*signals:][:p.comparisons()], Lost: r.Mean[last]}
}

// gradientScan fades the state's adjoint and caps it, since near a switch between strategies it
// explodes. Its notes are the adjoint's sizes, summed over each part of the episode.
func (p practice) gradientScan() engine.Scan {
	p.Loop, p.weighsTails = p.Differentiable(), true
	scan := p.scan()
	scan.Loss = func(in engine.Inputs) graph.Expr {
		d := p.dials(in.Params)
		values, smooth, _ := p.end(d, p.unpack(graph.Read(in.Carry)))
		_, smooth, _ = p.weighTails(d, values, smooth)
		return d.Prices.Select(smooth.Mul(d.Prices), 0).Sum()
	}
	scan.Notes = EpisodeParts
	scan.Adjust = func(in engine.Inputs, adjoint, notes graph.Expr) (graph.Expr, graph.Expr) {
		d, l, rest := p.dials(in.Params), p.unpack(graph.Read(in.Carry)), graph.Read(adjoint)
		state, parts := rest.Take(l.State.Pack().Size()), make([]float64, EpisodeParts)
		for i := range parts {
			parts[i] = float64(i)
		}
		now := in.Index.Add(0.5).Mul(EpisodeParts).Div(d.Length).Floor().Equal(parts)
		size := state.Slice(0, p.StateSize).Abs().Dot(d.Spread)
		kept := now.Dot(d.Caps).Div(size.Add(0x1p-120)).Min(1)
		factor := l.halted.Select(1, kept.Mul(graph.Of(1).Sub(d.Fade)))
		state = size.Less(math.Inf(1)).Select(state.Mul(factor), 0)
		return graph.Concat(state, rest.Take(adjoint.Size()-state.Size())), notes.Add(now.Mul(size.Less(math.Inf(1)).Select(size.Mul(kept), 0)))
	}
	return scan
}

// visitScan keeps one step of each episode, at a time that comes up as often as it matters to the signals.
func (p practice) visitScan() engine.Scan {
	scan := p.scan()
	scan.StartDraws.Uniforms++
	width := func(m rollout.Move) int { return p.FullSize + m.Obs.Size() + p.Features + p.ActionSize }
	var kept int // the width of a visit
	scan.Start = func(in engine.Inputs) (graph.Expr, graph.Expr) {
		l, length := p.start(in), p.dials(in.Params).Length
		kept = width(p.Decide(in.Params, l.State, graph.Vector(0), graph.Zeros(p.Noise.Uniforms), graph.Zeros(p.Noise.Normals)))
		step, _ := p.KeptStep(in.Uniforms.At(-1))
		if slices.ContainsFunc(p.Choices, func(c feedback.Choice) bool { return c.Held }) { // the first step then decides much
			step = in.Index.Mod(3).Select(step, 0)
		}
		return graph.Concat(l.pack(), step.Add(0.5).Mul(length).Div(p.Horizon).Floor(), graph.Zeros(kept)), length
	}
	scan.Step = func(in engine.Inputs) graph.Expr {
		carry, d := graph.Read(in.Carry), p.dials(in.Params)
		l, step := p.unpack(carry), carry.Take(1)
		m := p.move(in, d, l)
		// An episode that halts before its step still gives the last that it took.
		due := in.Index.LessEq(step).And(l.halted.Not())
		return graph.Concat(p.step(in, d, l, m), step, due.Select(graph.Concat(l.X, m.Obs, m.Features, m.Action), carry.Take(kept)))
	}
	scan.Finish = func(in engine.Inputs) engine.Row {
		return engine.Row{Stats: graph.Vector(), Columns: []graph.Expr{in.Carry.Slice(-kept, in.Carry.Size())}}
	}
	return scan
}

func (p practice) visits(r engine.Result, lanes int) (visits []frame.Visit) {
	for row := range slices.Chunk(r.Rows, len(r.Rows)/lanes) {
		features := len(row) - p.ActionSize - p.Features
		visits = append(visits, frame.Visit{X: row[:p.FullSize], Seen: row[p.FullSize:features], Features: row[features:][:p.Features], Action: row[features+p.Features:]})
	}
	return visits
}
