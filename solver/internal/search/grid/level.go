package grid

import "math"

const mostNodes, mostCare = 1 << 20, 5

// firstCounts is the nodes on each axis of the coarsest grid, by how many axes are interpolated.
var firstCounts = [mostAxes + 1]int{17, 17, 9, 5, 5}

// level says how fine a grid is: in the nodes on an axis, in the rule for the noise, and in the search for each action.
type level struct{ count, fineness, care int }

// wider has half as many nodes again. The count stays odd, which keeps a node in the middle.
func (l level) wider() level {
	l.count += (l.count - 1) / 4 * 2
	return l
}

func (l level) moreCareful() level {
	l.care = min(l.care+1, mostCare)
	return l
}

// finer is the level after an estimate's: each part is refined whose error is not small beside the others'.
// Once grids have settled, it is the same level if those parts are at their finest.
func (e estimate) finer(scale float64, settled bool) level {
	next := e.level
	mesh, actions, noise := e.meshDoubt(), e.actionDoubt(), math.Abs(e.short.noise)
	notable := max(mesh, actions, noise) / 3
	if actions > notable {
		next = next.moreCareful()
	}
	if noise > notable {
		next.fineness = min(next.fineness+1, max(next.fineness, finenesses-2)) // the finest is for checking
	}
	if e.tooCoarse(scale) {
		next.count += next.count - 1
	} else if mesh > notable || next == e.level && (!settled || e.gap > notable) {
		next = next.wider()
	}
	return next
}

// stretched has more nodes than a level, if it is the last that some effort allows.
func (s *solver) stretched(next level, last estimate, effort float64) level {
	cost := func(at level) float64 { return 1.4 * float64(len(last.tables)) * s.sweepEffort(at) }
	if next.count == last.level.count || cost(next)+cost(next.wider()) < effort {
		return next
	}
	for more := next; more.count < 5*last.level.count/2 && cost(more) < effort; more.count += 4 {
		next = more
	}
	return next
}

// sweepEffort is about that of one step of a grid.
func (s *solver) sweepEffort(at level) float64 {
	m := s.box.mesh(at.count)
	return float64(m.nodes) * s.decisionEffort(m, at)
}

func (s *solver) decisionEffort(m *mesh, at level) float64 {
	scanned, rounds := s.trials(at.care)
	row := s.rowEffort + m.readEffort()
	return float64(scanned+3*rounds*s.ActionSize+len(s.Signals)-1) * (pointEffort + taskEffort/taskPoints + row*float64(sizeOf(s.draws, at.fineness)))
}
