package review

import (
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// changes are how a plant differs from its model. They are the params of a scan after the policy's: as numbers, or inside its graph.
type changes[T any] struct {
	noise, bias    T // on each input
	gain           T // on each action, less 1
	delayed        T // 1 for the one action that is
	lag            T // 1 at the place of its delay, from one step up
	pinned, values T // of each per-episode noise
}

func (c *changes[T]) fields() []*T {
	return []*T{&c.noise, &c.bias, &c.gain, &c.delayed, &c.lag, &c.pinned, &c.values}
}

// changedLoop is a closed loop whose plant differs by some changes, so that one kernel serves all cases.
type changedLoop struct {
	*rollout.Loop
	longestDelay int
	// inService holds for a plant that runs on. It gets the first action until that arrives, so that a delay is no dropout at the start.
	inService bool
}

func (l changedLoop) sizes() []int {
	noises := l.FullSize - l.StateSize
	return []int{l.ObsSize, l.ObsSize, l.ActionSize, l.ActionSize, l.longestDelay, noises, noises}
}

// params follow the policy's. A trial of no margin changes nothing.
func (l changedLoop) params(t trial) (params []float64) {
	var c changes[[]float64]
	for i, field := range c.fields() {
		*field = make([]float64, l.sizes()[i])
	}
	if m := t.Margin; m != nil {
		switch value := m.valueAt(t.deviation); m.Kind {
		case Noise:
			c.noise[m.element] = value
		case BiasLow, BiasHigh:
			c.bias[m.element] = value
		case GainLow, GainHigh:
			c.gain[m.element] = value - 1
		case Delay:
			c.delayed[m.element], c.lag[int(value)-1] = 1, 1
		case Low, High:
			c.pinned[m.element], c.values[m.element] = 1, value
		}
	}
	for _, field := range c.fields() {
		params = append(params, *field...)
	}
	return params
}

func (l changedLoop) changes(params graph.Expr) (c changes[graph.Expr]) {
	rest := graph.Read(params).Skip(l.PolicyParams())
	for i, field := range c.fields() {
		*field = rest.Take(l.sizes()[i])
	}
	return c
}

// scan has the stats of Loop.Returns. Its carry goes on with the delayed action's past values, and with the last actions as they were commanded.
func (l changedLoop) scan() engine.Scan {
	scan := l.Returns()
	scan.StepDraws.Normals++
	scan.Params += len(l.params(trial{}))
	scan.Start = func(in engine.Inputs) (graph.Expr, graph.Expr) {
		c, x := l.changes(in.Params), l.Init.Call(in.Uniforms, in.Normals)
		if l.Pins != nil {
			x = l.Pins.Init.Call(c.pinned, c.values, in.Uniforms, in.Normals)
		}
		return graph.Concat(l.Begin(x).Pack(), graph.Vector(1), l.resting(c), graph.Zeros(l.ActionSize)), graph.Of(l.Horizon)
	}
	scan.Step = func(in engine.Inputs) graph.Expr {
		c, carry, normals := l.changes(in.Params), graph.Read(in.Carry), graph.Read(in.Normals)
		e := l.Unpack(carry)
		discount, nextDiscount := l.Decay(l.Discount, carry.Take(1), in.Index)
		past, commanded := carry.Take(l.longestDelay), carry.Take(l.ActionSize)

		noise := l.Noise.Call(e.X, in.Index, in.Uniforms, normals.Take(l.Noise.Normals))
		inputs := l.Observe.Call(l.asCommanded(e.X, commanded, in.Index), noise, in.Index).Add(c.bias).Add(c.noise.Mul(normals.Take(1)))
		move := l.Respond(in.Params, graph.Concat(inputs, e.Own), e.Memory)
		arrived, past := l.delay(c, move.Action, past, in.Index)
		moved := l.Move(e.X, arrived.Add(arrived.Mul(c.gain)), noise, in.Index, nil)
		return graph.Concat(l.Record(e, move, moved, discount).Pack(), nextDiscount, past, move.Action)
	}
	return scan
}

// resting is the delayed action's past at the start, as it would be for a stated delay.
func (l changedLoop) resting(c changes[graph.Expr]) graph.Expr {
	rests := make([]float64, l.ActionSize)
	for i := range rests {
		rests[i] = l.Rest(i)
	}
	return graph.Gather(c.delayed.Dot(rests), l.longestDelay, func(int) int { return 0 })
}

// delay holds one action back.
func (l changedLoop) delay(c changes[graph.Expr], actions, past, t graph.Expr) (arrived, next graph.Expr) {
	if l.longestDelay == 0 {
		return actions, past
	}
	if l.inService {
		past = t.Select(past, c.delayed.Dot(actions))
	}
	return c.delayed.Select(c.lag.Dot(past), actions), graph.Concat(c.delayed.Dot(actions), past).Slice(0, l.longestDelay)
}

// asCommanded is x as the policy sees it. A state that only records the last action shows what was commanded, whatever the plant got.
func (l changedLoop) asCommanded(x, commanded, t graph.Expr) graph.Expr {
	const actionPort = 1
	seen := make([]graph.Expr, l.FullSize)
	for i, out := range l.Laws.Outputs {
		seen[i] = x.At(i)
		if law := l.Laws.Code[out]; law.Op == lane.Input && law.Port == actionPort && !l.HasRate[i] {
			seen[i] = t.Select(commanded.At(int(law.Index)), x.At(i))
		}
	}
	return graph.Concat(seen...)
}
