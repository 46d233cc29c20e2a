package rollout

import (
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

// State is all that the closed loop keeps between steps: the plant's x, the policy's learned
// memory, and the states that the user gave the policy.
type State struct{ X, Memory, Own graph.Expr }

// StateAt is the closed loop at the start of an episode.
func (l *Loop) StateAt(x graph.Expr) State {
	return State{x, graph.Zeros(l.Memory), graph.Vector(l.own.initial...)}
}

// Pack lays a state out for the carry.
func (s State) Pack() graph.Expr { return graph.Concat(s.X, s.Memory, s.Own) }

// UnpackState reads the next state of a carry.
func (l *Loop) UnpackState(carry *graph.Cursor) State {
	// The episode's own noise is no result of the policy, so it needs no adjoint.
	x := graph.Concat(carry.Take(l.StateSize), l.detach(carry.Take(l.FullSize-l.StateSize)))
	return State{x, carry.Take(l.Memory), carry.Take(len(l.own.initial))}
}

// Move is one step's noise, and what the policy makes of what it sees.
type Move struct {
	// Obs is the observation, and then the policy's own states.
	Noise, Obs, Features graph.Expr
	// Wanted is the base law plus the learned part. Chosen is what the policy's choices make of that and their Scores,
	// and Action is that between Min and Max.
	Wanted, Scores, Chosen, Action, Min, Max graph.Expr

	remembered graph.Expr
	choose     *lane.Program
}

// Decide draws the noise of step t, and asks the policy. Every scan takes its steps through here.
func (l *Loop) Decide(params graph.Expr, s State, t, uniforms, normals graph.Expr) Move {
	noise := l.Noise.Call(s.X, t, uniforms, normals)
	m := l.respondTo(params, l.Observe.Call(s.X, noise, t), s, normals)
	m.Noise = noise
	return m
}

// respondTo adds the problem's Errors, if any. The limits read the true inputs, since no policy could mend what they do with false ones.
func (l *Loop) respondTo(params, inputs graph.Expr, s State, normals graph.Expr) Move {
	if l.Errors == nil {
		return l.Respond(params, graph.Concat(inputs, s.Own), s.Memory)
	}
	onInputs, onActions := l.Errors.Of(normals)
	m := l.Respond(params, graph.Concat(inputs.Add(onInputs), s.Own), s.Memory)
	m.Min, m.Max = l.own.limits(graph.Concat(inputs, s.Own))
	return m.Wanting(m.Wanted.Add(onActions))
}

// Respond is the policy alone: a Move without its noise.
func (l *Loop) Respond(params, obs, memory graph.Expr) Move {
	m := Move{Obs: obs, choose: l.own.choices.Program()}
	m.Min, m.Max = l.own.limits(obs)
	m.Features = l.psi(obs, graph.Read(params).Skip(l.Network.Weights()).Take(l.placement))
	outputs := graph.Read(l.multiply(params, graph.Concat(m.Features, memory)))
	wanted := outputs.Take(l.ActionSize)
	if l.own.base != nil {
		wanted = wanted.Add(l.own.base(obs))
	}
	m.Scores = outputs.Take(l.own.choices.Scores())
	m = m.Wanting(wanted)
	m.remembered = outputs.Take(l.Memory).Clip(-feedback.MemoryLimit, feedback.MemoryLimit)
	return m
}

// multiply spells a plain matrix out, which lets a backend keep a small one in registers.
func (l *Loop) multiply(params, inputs graph.Expr) graph.Expr {
	if l.operandBits > 0 {
		return l.multiplyRounded(params, inputs)
	}
	if l.differentiable || len(l.Network.Hidden) > 0 || l.Memory > 0 {
		return graph.Network(l.Network, params, 0, inputs)
	}
	return graph.Reshape(graph.Read(params).Take(l.Network.Weights()), l.Features).Dot(inputs)
}

// Wanting is the move with another action, which it chooses from and clips.
func (m Move) Wanting(action graph.Expr) Move {
	if m.Wanted, m.Chosen = action, action; m.choose != nil {
		m.Chosen = graph.Raise(m.choose, graph.Concat(action, m.Scores))
	}
	m.Action = m.Chosen.Clip(m.Min, m.Max)
	return m
}

// After is the state that a move at step t leads to.
func (l *Loop) After(s State, m Move, t graph.Expr) State {
	return l.Arrive(m, l.Next.Call(s.X, m.Action, m.Noise, t))
}

// Arrive is After for a caller that has moved the plant to x itself.
func (l *Loop) Arrive(m Move, x graph.Expr) State {
	return State{x, m.remembered, l.own.advance(m)}
}
