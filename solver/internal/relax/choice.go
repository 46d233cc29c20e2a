package relax

import (
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

const actionPort = 1

// choosers finds the instructions that are functions of one chosen action alone.
func choosers(code []lane.Instr, chosen []bool) []int {
	const none, constant = -1, -2
	of := make([]int, len(code))
	for i, in := range code {
		switch of[i] = constant; {
		case in.Op == lane.Input && in.Port == actionPort && chosen != nil && chosen[in.Index]:
			of[i] = int(in.Index)
		case in.Op == lane.Input || in.Loop != nil:
			of[i] = none
		}
		for _, arg := range in.Operands() {
			if of[i] == constant {
				of[i] = of[arg]
			} else if of[arg] != constant && of[arg] != of[i] {
				of[i] = none
			}
		}
	}
	for i := range of {
		of[i] = max(of[i], none)
	}
	return of
}

// Towards is a value that also has the slope of its mix with a rival, whose share grows as its lead shrinks.
func Towards(exact, rival, lead, width graph.Expr) graph.Expr {
	jump := graph.Detach(rival.Sub(exact))
	return graph.WithSlope(exact, exact.Add(Step(lead.Neg(), width).Mul(jump.Abs().Less(math.MaxFloat32).Select(jump, 0))))
}

// chosen relaxes a function of one chosen action by what its rival would give. That suits an equality or a table as well as a product.
func (b *builder) chosen(i int, exact, rival graph.Expr) value {
	if op := b.Code[i].Op; isComparison(op) || op == lane.Equal || b.margin(i, exact).Size() > 0 {
		return b.condition(b.chooser[i], exact, rival)
	}
	return value{exact: exact, rival: rival, relaxed: Towards(exact, rival, b.Leads.At(b.chooser[i]), b.Width)}
}

// condition is chosen for a value that is 0 or 1.
func (b *builder) condition(chooser int, exact, rival graph.Expr) value {
	lead := b.Leads.At(chooser)
	margin := exact.Equal(rival).Select(certainly(exact), exact.Select(lead, lead.Neg()))
	return value{exact: exact, rival: rival, relaxed: Towards(exact, rival, lead, b.Width), margin: margin}
}
