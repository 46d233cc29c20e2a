package optim

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// Quadratic is Level + Slope·u + ½uᵀ·Bend·u.
type Quadratic struct {
	Level       float64
	Slope, Bend []float64
}

func newQuadratic(level float64, size int) Quadratic {
	return Quadratic{level, make([]float64, size), make([]float64, size*size)}
}

// At is the value at u.
func (q Quadratic) At(u []float64) float64 {
	value := q.Level
	for i, x := range u {
		value += x * (q.Slope[i] + floats.Dot(q.Bend[i*len(u):][:len(u)], u)/2)
	}
	return value
}

func (q Quadratic) gradient(dst, u []float64) {
	for i := range u {
		dst[i] = q.Slope[i] + floats.Dot(q.Bend[i*len(u):][:len(u)], u)
	}
}

// onUnitBall restates q for u/radius, divided by its swing: about the most that it changes in the ball.
func (q Quadratic) onUnitBall(radius float64) (unit Quadratic, swing float64) {
	unit = newQuadratic(0, len(q.Slope))
	if swing = radius*floats.Norm(q.Slope, 2) + radius*radius*floats.Norm(q.Bend, 2)/2; swing > 0 {
		unit.Level = q.Level / swing
		floats.ScaleTo(unit.Slope, radius/swing, q.Slope)
		floats.ScaleTo(unit.Bend, radius*radius/swing, q.Bend)
	}
	return unit, swing
}

// Proposal is a primal and a dual step, taken together.
type Proposal struct {
	Step []float64
	// Multipliers are by model; the objective's entry is unused.
	Multipliers []float64
	// Reaches holds if the models say that Step keeps every constraint.
	Reaches bool
}

// restorationSlack is the share of the possible progress toward feasibility that a step gives up
// to leave room for the objective.
const restorationSlack = 0.1

// Propose maximizes models[0] in a ball, keeping the other models at or above 0. The multipliers
// are those under which the step's predicted constraints hold, which is what keeps the iterates
// from circling. Where no step keeps them all, it comes near the least sum of (violation/scale)².
func Propose(models []Quadratic, scales []float64, radius float64) Proposal {
	size := len(models[0].Slope)
	objective, objectiveSwing := models[0].onUnitBall(radius)
	ball := newQuadratic(0.5, size)
	for i := range size {
		ball.Bend[i*size+i] = -1
	}
	terms, swings := []term{{q: ball, hard: true}}, make([]float64, len(models))
	total := 0.0
	for i := 1; i < len(models); i++ {
		var unit Quadratic
		unit, swings[i] = models[i].onUnitBall(radius)
		swing := swings[i] / scales[i]
		stiffness := swing * swing
		terms = append(terms, term{q: unit, stiffness: stiffness})
		if unit.Level < 0 {
			total += stiffness * min(-unit.Level, 1e6)
		}
	}

	p := Proposal{Step: make([]float64, size), Multipliers: make([]float64, len(models)), Reaches: true}
	if total > 0 {
		for i := range terms {
			terms[i].stiffness /= total
		}
		maximize(newQuadratic(0, size), terms, p.Step)
	}
	for i := 1; i < len(models); i++ {
		t := &terms[i]
		if least := -t.q.At(p.Step); least > 1e-4 {
			t.q.Level += least + restorationSlack*max(-t.q.Level-least, 1e-3)
			p.Reaches = false
		}
		p.Reaches = p.Reaches && (swings[i] > 0 || models[i].Level >= 0)
		t.hard = true
	}
	maximize(objective, terms, p.Step)
	for i := 1; i < len(models); i++ {
		if swings[i] > 0 {
			p.Multipliers[i] = terms[i].λ * objectiveSwing / swings[i]
		}
	}
	floats.Scale(radius/max(floats.Norm(p.Step, 2), 1), p.Step)
	return p
}

// term asks for q ≥ 0: as a constraint if hard, else by a quadratic penalty.
type term struct {
	q            Quadratic
	hard         bool
	stiffness, λ float64
}

func (t *term) force(u []float64) float64 { return max(t.λ-t.stiffness*t.q.At(u), 0) }

// maximize is the method of multipliers. It starts at u, and leaves the solution there.
func maximize(objective Quadratic, terms []term, u []float64) {
	for i := range terms {
		terms[i].λ = 0
	}
	for round, stiffness := 0, 30.0; round < 20; round, stiffness = round+1, min(4*stiffness, 1e7) {
		for i := range terms {
			if terms[i].hard {
				terms[i].stiffness = stiffness
			}
		}
		for step := 0; step < 30 && newtonStep(objective, terms, u); step++ {
		}
		change := 0.0
		for i := range terms {
			if t := &terms[i]; t.hard {
				force := t.force(u)
				change, t.λ = max(change, math.Abs(force-t.λ)/stiffness), force
			}
		}
		if change < 1e-7 {
			return
		}
	}
}

func penalized(objective Quadratic, terms []term, u []float64) float64 {
	value := objective.At(u)
	for i := range terms {
		if force := terms[i].force(u); force > 0 {
			value -= force * force / (2 * terms[i].stiffness)
		}
	}
	return value
}

// newtonStep raises the penalized objective, and reports whether it did.
func newtonStep(objective Quadratic, terms []term, u []float64) bool {
	n := len(u)
	ascent, normal := make([]float64, n), make([]float64, n)
	objective.gradient(ascent, u)
	hessian := floats.ScaleTo(make([]float64, n*n), -1, objective.Bend)
	for i := range terms {
		t := &terms[i]
		if force := t.force(u); force > 0 {
			t.q.gradient(normal, u)
			floats.AddScaled(ascent, force, normal)
			floats.AddScaled(hessian, -force, t.q.Bend)
			for row := range n {
				floats.AddScaled(hessian[row*n:][:n], t.stiffness*normal[row], normal)
			}
		}
	}
	length := floats.Norm(ascent, 2)
	if !(length > 1e-9) || !Finite(hessian) {
		return false
	}
	var cholesky mat.Cholesky
	for shift, factored := min(length, 1)/2, false; !factored; shift *= 4 {
		for i := range n {
			hessian[i*n+i] += shift
		}
		factored = cholesky.Factorize(mat.NewSymDense(n, hessian))
	}
	direction := mat.NewVecDense(n, nil)
	_ = cholesky.SolveVecTo(direction, mat.NewVecDense(n, ascent)) // ill-conditioning is for the line search to judge
	before, trial := penalized(objective, terms, u), slices.Clone(u)
	for size := 1.0; size > 1e-9; size /= 3 {
		floats.AddScaledTo(trial, u, size, direction.RawVector().Data)
		if after := penalized(objective, terms, trial); after > before {
			copy(u, trial)
			return after-before > 1e-15
		}
	}
	return false
}
