package model

import (
	"slices"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/fault"
)

func (g Signal) boundPlace() Place {
	at := Place{"constraint", g.Name, "at_least"}
	if g.Sign < 0 {
		at.Key = "at_most"
	}
	if g.Within > 0 {
		at.Key = "equal_to"
	}
	return at
}

func (g Signal) checkBound() error {
	at := g.boundPlace()
	if notFinite(g.Bound) {
		return at.errorf("the bound is %v, not a finite number", g.Bound)
	}
	if g.Over == Ever && (g.Bound <= 0 || g.Bound >= 1) {
		return at.errorf("a chance's bound lies strictly between 0 and 1 (5%% is 0.05), and %v does not", g.Bound)
	}
	return nil
}

// settleSignals returns the signals' expressions.
func (d *Draft) settleSignals(s *Spec) ([]graph.Expr, error) {
	if d.Objective == nil {
		return nil, Place{Table: "objective"}.errorf("missing: say what to minimize or maximize")
	}
	at := Place{Table: "objective", Key: "maximize"}
	if d.Objective.Sign < 0 {
		at.Key = "minimize"
	}
	objective := *d.Objective
	objective.Name = "objective"
	value, err := d.signalValue(at, objective, 1)
	if err == nil {
		err = objective.settleWorst(at)
	}
	if err == nil {
		err = d.addSignal(s, at, objective.Signal, value)
	}
	if err != nil {
		return nil, err
	}
	values, taken := []graph.Expr{value}, map[string]bool{}
	for _, c := range d.Constraints {
		if err := claimName(taken, Place{"constraint", c.Name, "name"}); err != nil {
			return nil, err
		}
		if value, err = d.settleConstraint(s, c); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// settleConstraint adds a signal for each element of a constraint's value.
func (d *Draft) settleConstraint(s *Spec, c SignalDraft) (graph.Expr, error) {
	at := Place{"constraint", c.Name, "value"}
	value, err := d.signalValue(at, c, 0)
	if err == nil {
		err = c.settleWorst(at)
	}
	bounds := c.Bounds
	if bounds == nil {
		bounds = []float64{c.Bound}
	}
	switch {
	case err != nil:
		return value, err
	case c.Equality && (c.Within <= 0 || notFinite(c.Within)):
		return value, Place{"constraint", c.Name, "within"}.errorf("%v is out of range: it is how near is near enough, a finite distance above 0", c.Within)
	case len(bounds) != 1 && len(bounds) != value.Size():
		return value, c.boundPlace().errorf("a vector of %d stands where %s belongs", len(bounds), graph.Describe(value))
	case len(s.Constraints())+value.Size() > MaxConstraints:
		return value, at.errorf("too many constraints: the limit is %d, and each element of a vector is one", MaxConstraints)
	}
	for i, name := range ElementNames([]Variable{{c.Name, value.Size()}}) {
		element := c.Signal
		element.Bound = bounds[i%len(bounds)]
		if err := element.checkBound(); err != nil {
			return value, err
		}
		element.Name = name
		if err := d.addSignal(s, at, element, value.At(i)); err != nil {
			return value, err
		}
	}
	return value, nil
}

// settleWorst checks a stated share. All the episodes make a plain mean.
func (g *SignalDraft) settleWorst(at Place) error {
	switch at.Key = "worst"; {
	case g.Share == nil || *g.Share == 1:
	case *g.Share > 1 && *g.Share <= 100:
		return at.errorf("it is a share of the episodes, which cannot pass 1; for %v%%, write %.12g", *g.Share, *g.Share/100)
	case !(*g.Share >= LeastWorst && *g.Share < 1):
		return at.errorf("%v is out of range: it is a share of the episodes, from %v to 1", *g.Share, LeastWorst)
	case g.Equality:
		return at.errorf("equal_to has no bad end; bound each side by a constraint of its own")
	case g.Over == Ever:
		return at.errorf(`with over = "ever" an episode is worth 0 or 1, so bound the chance itself, without worst`)
	default:
		g.Worst = *g.Share
	}
	return nil
}

// signalValue checks a signal's expression. A chance of a vector is that of any of its elements.
func (d *Draft) signalValue(at Place, g SignalDraft, size int) (graph.Expr, error) {
	if g.Over == Ever && g.Value.Size() > 1 {
		g.Value = g.Value.NotEqual(0).Greatest()
	}
	return d.check(at, g.Value, size, stepRoles...)
}

func (d *Draft) addSignal(s *Spec, at Place, g Signal, value graph.Expr) error {
	g.StateOnly = !d.reads(value, RoleAction, RoleNoise)
	overAt, choices := Place{at.Table, at.Name, "over"}, []string{string(Sum), string(Average), string(Final), string(Ever), string(Max), string(Min)}
	switch {
	case g.Over == "" || g.Over == Sum:
		g.Over = Sum
	case !slices.Contains(choices, string(g.Over)):
		return &Error{overAt, fault.Unknown("value", string(g.Over), choices)}
	case !s.HorizonStated && (s.Fitted == nil || g.Name != CoverageName): // a share of steps suits any horizon
		return overAt.errorf("%q needs a stated horizon", g.Over)
	case g.Over == Final && !g.StateOnly:
		return at.errorf("a final value is taken after the last step, so it can read no action or per-step noise%s", d.insteadOfHeld(at, value))
	}
	s.Signals = append(s.Signals, g)
	return nil
}
