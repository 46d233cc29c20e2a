package model

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// The ports of a controller's own programs.
const seenPort, ownActionPort = 0, 1

// integrator is a state of the policy that adds up an input while the base law acts, and that the law reads.
type integrator struct {
	// gains holds the law's slope in it, by action, and feeds holds its own next value's slope in each state.
	gains, feeds []float64
}

// ownLaw is a base law and its states' next values, lowered.
type ownLaw struct {
	*Spec
	base, advance *lane.Program
}

// integrators has an entry for each of the policy's states, which is nil if it is none. Anti-windup hides an integrator
// wherever the law saturates, so the slopes are taken on many choices of branches, and at inputs of many sizes.
func (l ownLaw) integrators() (found []*integrator, forgets []bool) {
	const trials = 96
	n, coin := len(l.PolicyInit), rand.New(rand.NewPCG(0, 0))
	found, forgets = make([]*integrator, n), make([]bool, n)
	for trial := range trials {
		base, nexts, byAction := l.slopes(coin, math.Pow(10, float64(trial%6-2)))
		step := mat.NewDense(n+1, n+1, nil) // of the states, and of an input that is held
		closed := step.Slice(0, n, 0, n+1).(*mat.Dense)
		closed.Mul(byAction, base)
		closed.Add(closed, nexts)
		step.Set(n, n, 1)
		// A filter has forgotten its start after so many steps, and has stopped following a held input.
		var late, later, effects mat.Dense
		late.Pow(step, max(4*l.Horizon, 1024))
		later.Mul(&late, &late)
		effects.Mul(base, &late)
		for i := range found {
			left, sum := math.Abs(late.At(i, i)), late.At(i, n)
			growth := later.At(i, n) - sum
			gains := mat.Col(nil, i, base)
			if floats.Norm(gains, 1) == 0 { // the law reads it through another state
				gains = mat.Col(nil, i, &effects)
			}
			forgets[i] = forgets[i] || left <= 0.1
			if found[i] == nil && left > 0.1 && left < 10 && math.Abs(growth) > 1e-3*math.Abs(sum) && floats.Norm(gains, 1) > 0 {
				found[i] = &integrator{gains, mat.Row(nil, i, nexts)[:n]}
			}
		}
	}
	return found, forgets
}

// slopes are those of the base law and of the next states, in the states and last in a random direction of the
// inputs, and then those of the next states in the actions. They are taken at random inputs of a size.
func (l ownLaw) slopes(coin *rand.Rand, size float64) (base, nexts, byAction *mat.Dense) {
	n, m := len(l.PolicyInit), l.ActionSize
	law, advance := lane.NewEvaluator(straightened(l.base, coin)), lane.NewEvaluator(straightened(l.advance, coin))
	seen, direction, action := slices.Concat(make([]float64, l.ObsSize), l.PolicyInit), make([]float64, l.ObsSize), make([]float64, m)
	for i := range seen {
		seen[i] += size * coin.Float64()
	}
	for i := range direction {
		direction[i] = coin.NormFloat64()
	}
	law.Eval(action, seen)
	all := mat.NewDense(m+n, n+1+m, nil)
	fd.Jacobian(all, func(outputs, nudge []float64) {
		at := slices.Clone(seen)
		floats.Add(at[l.ObsSize:], nudge[:n])
		floats.AddScaled(at[:l.ObsSize], nudge[n], direction)
		law.Eval(outputs[:m], at)
		advance.Eval(outputs[m:], at, floats.AddTo(make([]float64, m), action, nudge[n+1:]))
	}, make([]float64, n+1+m), &fd.JacobianSettings{Formula: fd.Central, Step: 1e-3 * size})
	part := func(top, bottom, left, right int) *mat.Dense { return all.Slice(top, bottom, left, right).(*mat.Dense) }
	return part(0, m, 0, n+1), part(m, m+n, 0, n+1), part(m, m+n, n+1, n+1+m)
}

// straightened is a program that keeps to one side of each branch. A constant limit never binds, and a coin settles the rest.
func straightened(p *lane.Program, coin *rand.Rand) *lane.Program {
	q, varies := &lane.Program{Ports: p.Ports, Code: slices.Clone(p.Code), Outputs: p.Outputs}, p.Reads(seenPort, ownActionPort)
	for i, in := range p.Code {
		side := coin.IntN(2)
		switch {
		case compares(in):
			q.Code[i] = lane.Instr{Op: lane.Const, Value: float64(side)}
		case in.Op == lane.Min || in.Op == lane.Max:
			if !varies[in.Args[side]] {
				side = 1 - side
			}
			q.Code[i].Args[1-side] = in.Args[side]
		case in.Op == lane.Floor && side == 0: // a rounded error counts as the error, but mod needs its floor
			q.Code[i] = lane.Instr{Op: lane.Max, Args: [3]lane.Ref{in.Args[0], in.Args[0]}}
		}
	}
	return q
}

func compares(in lane.Instr) bool {
	return in.Op == lane.Less || in.Op == lane.LessEq || in.Op == lane.Equal
}

// smoothOperands are those that a value moves with, other than by a jump.
func smoothOperands(in lane.Instr) []lane.Ref {
	switch {
	case compares(in):
		return nil
	case in.Op == lane.Select:
		return in.Operands()[1:]
	default:
		return in.Operands()
	}
}

// moving marks the values that move smoothly with some elements of a port.
func moving(p *lane.Program, port int32, with func(index int) bool) []bool {
	moves := make([]bool, len(p.Code))
	for i, in := range p.Code {
		moves[i] = in.Op == lane.Input && in.Port == port && with(int(in.Index)) || anyMarked(moves, smoothOperands(in))
	}
	return moves
}

// readBy marks the elements of a port that some outputs move smoothly with.
func readBy(p *lane.Program, port int32, by func(output int) bool) []bool {
	read, needed := make([]bool, p.Ports[port]), make([]bool, len(p.Code))
	for i, out := range p.Outputs {
		needed[out] = needed[out] || by(i)
	}
	for i, in := range slices.Backward(p.Code) {
		if needed[i] && in.Op == lane.Input && in.Port == port {
			read[in.Index] = true
		}
		for _, operand := range smoothOperands(in) {
			needed[operand] = needed[operand] || needed[i]
		}
	}
	return read
}

func anyMarked(marks []bool, values []lane.Ref) bool {
	return slices.ContainsFunc(values, func(r lane.Ref) bool { return marks[r] })
}

func placesOf(marks []bool) (places []int) {
	for i, marked := range marks {
		if marked {
			places = append(places, i)
		}
	}
	return places
}

// inputsOf marks the observations that some states move with while the base law acts.
func (l ownLaw) inputsOf(states []int) []bool {
	read := make([]bool, l.SeenSize())
	for _, i := range states {
		read[l.ObsSize+i] = true
	}
	for count := 0; count < len(placesOf(read)); {
		count = len(placesOf(read))
		state := func(i int) bool { return read[l.ObsSize+i] }
		actions := readBy(l.advance, ownActionPort, state)
		for _, i := range slices.Concat(placesOf(readBy(l.advance, seenPort, state)), placesOf(readBy(l.base, seenPort, func(a int) bool { return actions[a] }))) {
			read[i] = true
		}
	}
	return read[:l.ObsSize]
}

// followers lists the other states that follow some integrators, the actions that they drive, or those actions' echoes. It leaves
// out the ones that never forget, such as a count of fuel, which would drift from the truth without the actions' steady part.
func (l ownLaw) followers(integrators []int, echoes [][]float64, forgets []bool) (states []int) {
	acted := moving(l.advance, ownActionPort, func(a int) bool { return echoes[a] != nil })
	for count := -1; count < len(states); {
		count = len(states)
		follows := moving(l.advance, seenPort, func(i int) bool {
			if i < l.ObsSize {
				return echoed(echoes, i)
			}
			return slices.Contains(integrators, i-l.ObsSize) || slices.Contains(states, i-l.ObsSize)
		})
		for i, next := range l.advance.Outputs {
			if (acted[next] || follows[next]) && forgets[i] && !slices.Contains(integrators, i) && !slices.Contains(states, i) {
				states = append(states, i)
			}
		}
	}
	slices.Sort(states)
	return states
}

// takings lists the actions whose learned part an integrator would take up. With each comes the law's change per unit that each state takes up.
func (l ownLaw) takings(integrators []*integrator) (actions []int, takings [][]float64) {
	for a := range l.ActionSize {
		taking := make([]float64, len(integrators))
		for i, in := range integrators {
			if in == nil || in.gains[a] == 0 {
				continue
			}
			acted := moving(l.advance, ownActionPort, func(a int) bool { return in.gains[a] != 0 })
			for state, next := range l.advance.Outputs {
				if acted[next] && state == i {
					taking[state] += in.gains[a]
				} else if acted[next] && integrators[state] == nil { // another integrator answers for itself
					taking[state] += in.gains[a] * in.feeds[state]
				}
			}
		}
		if floats.Norm(taking, 1) > 0 {
			actions, takings = append(actions, a), append(takings, taking)
		}
	}
	return actions, takings
}

// asking lists the states that compare a driven action with what the law asked for, and read it in no other way. One that
// only compares it with a limit is not among them.
func (l ownLaw) asking(integrators []int, echoes [][]float64) (states []int) {
	acted := moving(l.advance, ownActionPort, func(a int) bool { return echoes[a] != nil })
	asked := moving(l.advance, seenPort, func(i int) bool { return slices.Contains(integrators, i-l.ObsSize) })
	asks := make([]bool, len(l.advance.Code))
	for i, in := range l.advance.Code {
		operands := in.Operands()
		asks[i] = anyMarked(asks, operands) || compares(in) && anyMarked(acted, operands) && anyMarked(asked, operands)
	}
	for i, next := range l.advance.Outputs {
		if asks[next] && !acted[next] {
			states = append(states, i)
		}
	}
	return states
}
