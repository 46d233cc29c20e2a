package auto

import "slices"

// lineUp gives each start of a field its recipe.
func (s *search) lineUp(field int, linear bool) []recipe {
	order := slices.Clone(recipes)
	switch {
	case s.inRematch():
		order = s.Favourite.variations()
	case linear || field >= len(order) || s.spec.Horizon < longHorizon:
	case field > spare: // the cost of whole episodes has cut the field
		order[spare] = brief
	default:
		order[0] = brief
	}
	if (s.initial != nil || linear) && !s.inRematch() { // the least field gives a good start a gentle descent
		order[0], order[gentle] = order[gentle], order[0]
	}
	return slices.Repeat(order, field/len(order)+1)[:field]
}

func (s *search) rematched() bool { return s.Favourite != recipe{} }

func (s *search) inRematch() bool {
	return s.rematched() && s.Stage < len(s.plan) && s.plan[s.Stage].kind == racing
}

// deservesRematch reports whether a linear policy's race was won from rest, and by a wide lead. Then local
// optima abound, one recipe has found a way among them, and more of it gains more than the polish would.
func (s *search) deservesRematch(winner descent) bool {
	return !s.inRematch() && winner.Family == s.top() && s.families[winner.Family].linear() && winner.Recipe.Afresh && s.disputed()
}
