package model

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
)

// The names of the states that are added to keep integrators start so. No file can give such a name to its own.
const steadyPrefix, unsteadyPrefix, returnedPrefix = "(steady ", "(unsteady ", "(returned "

// settlings is how many of the running means' time constants fit in the horizon. So a drift that a policy causes shows in training.
const settlings = 8.0

// keeping is a base law whose integral action the learned part cannot undo. It would have three ways to:
//
//   - It cancels an integrator that it sees. So it sees none.
//   - It reads its past actions, and holds the action against the integrator, or builds a second one that drifts against the first.
//     So it sees them without their steady part, which is the integrator's push and the running mean of the rest. The push then
//     looks like a load on the plant, and whatever rejects the one rejects the other.
//   - An integrator that reads the action, as in back-calculation or a velocity form, adds the learned part up, and rests where
//     that balances an error. So a further state adds up the same, and returns it. One that stops while the action is not the
//     law's would never run, so it is told that the two differ only at a limit.
type keeping struct {
	*Spec       // as stated
	integrators []int
	asking      []int // the states that ask whether the action is the law's
	// The added states are, in order, a stand-in for each unsteady state, the mean of each steady action, and the sum of each returned one.
	unsteady, steady, returned []int
	// echoes holds, by action, each observation's steady slope in it. It is nil for an action that no integrator drives.
	echoes [][]float64
	// takings holds, for each returned action, the law's change per unit that each state takes up.
	takings [][]float64
}

// KeepingIntegrators returns the problem in a form where training keeps the base law's integral action, or s itself if there is
// none. With no learned part, the law acts as it did. If the features are listed, an integrator that they read is left to them.
func (s *Spec) KeepingIntegrators(listed bool) (*Spec, error) {
	states, actions := ElementNames(s.PolicyStates), ElementNames(s.Actions)
	if !s.HasBase() || s.Advance == nil || slices.ContainsFunc(states, keepsAnIntegrator) {
		return s, nil
	}
	k, err := s.planKeeping(listed)
	if err != nil || k.integrators == nil {
		return s, err
	}
	var added []Variable
	add := func(prefix string, names []string, places []int) {
		for _, i := range places {
			added = append(added, Variable{prefix + names[i] + ")", 1})
		}
	}
	add(unsteadyPrefix, states, k.unsteady)
	add(steadyPrefix, actions, k.steady)
	add(returnedPrefix, actions, k.returned)
	kept := *s
	if added != nil {
		err = kept.addPolicyStates(added, false, func(states, _ graph.Expr) graph.Expr { return states })
	}
	for j, i := range k.unsteady {
		kept.PolicyInit[len(states)+j] = s.PolicyInit[i]
	}
	define := func(body func(args ...graph.Expr) graph.Expr, more ...int) (f *graph.Func) {
		if err == nil {
			f, err = graph.Define(body, append([]int{kept.SeenSize()}, more...)...)
		}
		return f
	}
	kept.Base = define(func(args ...graph.Expr) graph.Expr { return k.base(args[0]) })
	kept.Advance = define(func(args ...graph.Expr) graph.Expr { return k.advance(args[0], args[1]) }, s.ActionSize)
	if s.FeatureList != nil {
		kept.FeatureList = define(func(args ...graph.Expr) graph.Expr { return s.FeatureList.Call(k.view(args[0])) })
	}
	kept.keeping = k
	return &kept, err
}

// keepsAnIntegrator tells a law that has been through KeepingIntegrators. Where that added no such state, a second time changes nothing.
func keepsAnIntegrator(state string) bool {
	return strings.HasPrefix(state, steadyPrefix) || strings.HasPrefix(state, returnedPrefix)
}

func (s *Spec) planKeeping(listed bool) (k *keeping, err error) {
	l := ownLaw{Spec: s}
	if l.base, err = lower.Func(s.Base); err != nil {
		return nil, err
	}
	if l.advance, err = lower.Func(s.Advance); err != nil {
		return nil, err
	}
	integrators, forgets := l.integrators()
	if listed {
		list, err := lower.Func(s.FeatureList)
		if err != nil {
			return nil, err
		}
		for _, i := range placesOf(readBy(list, seenPort, func(int) bool { return true })[s.ObsSize:]) {
			integrators[i] = nil
		}
	}
	k = &keeping{Spec: s, echoes: make([][]float64, s.ActionSize)}
	for i, in := range integrators {
		if in != nil {
			k.integrators = append(k.integrators, i)
		}
	}
	controlled := l.inputsOf(k.integrators)
	for a := range k.echoes {
		if slices.ContainsFunc(k.integrators, func(i int) bool { return integrators[i].gains[a] != 0 }) {
			k.echoes[a] = s.echoes(a, controlled)
		}
	}
	k.unsteady, k.asking = l.followers(k.integrators, k.echoes, forgets), l.asking(k.integrators, k.echoes)
	for a, slopes := range k.echoes {
		if slopes != nil && (k.unsteady != nil || k.asking != nil || floats.Norm(slopes, 1) > 0) {
			k.steady = append(k.steady, a)
		}
	}
	k.returned, k.takings = l.takings(integrators)
	return k, nil
}

// split parts all that is seen into what the stated law sees, the stand-ins, and the means and the sums by action.
func (k *keeping) split(seen graph.Expr) (stated, standIns, means, sums graph.Expr) {
	parts := graph.Read(seen)
	byAction := func(actions []int) graph.Expr {
		return replaced(graph.Zeros(k.ActionSize), actions, parts.Take(len(actions)))
	}
	return parts.Take(k.SeenSize()), parts.Take(len(k.unsteady)), byAction(k.steady), byAction(k.returned)
}

func (k *keeping) base(seen graph.Expr) graph.Expr {
	stated, _, _, sums := k.split(seen)
	return k.Base.Call(stated).Sub(sums)
}

// unwound is what the stated law sees, with its integrators as they start and the stand-ins in their places.
func (k *keeping) unwound(seen graph.Expr) graph.Expr {
	stated, standIns, _, _ := k.split(seen)
	starts := graph.Pick(graph.Vector(k.PolicyInit...), k.integrators)
	states := replaced(replaced(stated.Slice(k.ObsSize, k.SeenSize()), k.integrators, starts), k.unsteady, standIns)
	return graph.Concat(stated.Slice(0, k.ObsSize), states)
}

// steadyPart is the share of each action that the learned part does not see.
func (k *keeping) steadyPart(seen graph.Expr) graph.Expr {
	_, _, means, _ := k.split(seen)
	return k.base(seen).Sub(k.Base.Call(k.unwound(seen))).Add(means)
}

// view is what the stated law sees, as the learned part does.
func (k *keeping) view(seen graph.Expr) graph.Expr {
	view, steady := k.unwound(seen), k.steadyPart(seen)
	for _, a := range k.steady {
		view = view.Sub(steady.At(a).Mul(slices.Concat(k.echoes[a], make([]float64, len(k.PolicyInit)))))
	}
	return view
}

func (k *keeping) advance(seen, action graph.Expr) graph.Expr {
	stated, _, means, sums := k.split(seen)
	next, unsteady := k.Advance.Call(stated, action), action.Sub(k.steadyPart(seen))
	asked := k.baseChoice(stated)
	low, high := k.limitsAt(stated)
	atHigh, atLow := action.GreaterEq(high), action.LessEq(low)
	mirrored := asked.Add(asked.Sub(action)) // so that at a limit the law seems to have asked for more, whoever did
	told := atHigh.Select(action.Min(mirrored), atLow.Select(action.Max(mirrored), asked))
	parts := []graph.Expr{replaced(next, k.asking, graph.Pick(k.Advance.Call(stated, told), k.asking))}
	if k.unsteady != nil {
		parts = append(parts, graph.Pick(k.Advance.Call(k.view(seen), unsteady), k.unsteady))
	}
	for _, a := range k.steady {
		parts = append(parts, means.At(a).Add(unsteady.At(a).Sub(k.operatingPoint(a)).Mul(min(settlings/float64(k.Horizon), 0.5))))
	}
	taken := next.Sub(k.Advance.Call(stated, asked.Clip(low, high)))
	for j, a := range k.returned {
		change := taken.Dot(graph.Vector(k.takings[j]...))
		change = atHigh.At(a).Select(change.Max(0), atLow.At(a).Select(change.Min(0), change)) // or the sum could wind up
		parts = append(parts, sums.At(a).Add(change))
	}
	return graph.Concat(parts...)
}

// operatingPoint is where an action seems to settle, for the learned part: the law's at inputs of 0.
func (s *Spec) operatingPoint(action int) float64 {
	law, _ := graph.Values(s.Base.Call(graph.Concat(graph.Zeros(s.ObsSize), graph.Vector(s.PolicyInit...))))
	if notFinite(law[action]) {
		return s.typicalAction(action)
	}
	return min(max(law[action], s.Min[action]), s.Max[action])
}

// baseChoice is the action that the base law alone would choose, before its clip.
func (s *Spec) baseChoice(seen graph.Expr) graph.Expr {
	if s.Choices == nil {
		return s.Base.Call(seen)
	}
	return graph.Raise(s.Choices.Program(), graph.Concat(s.Base.Call(seen), graph.Zeros(s.Choices.Scores())))
}

func (s *Spec) limitsAt(seen graph.Expr) (low, high graph.Expr) {
	if s.Limits == nil {
		return graph.Of(s.Min), graph.Of(s.Max)
	}
	limits := graph.Read(s.Limits.Call(seen))
	return limits.Take(s.ActionSize), limits.Take(s.ActionSize)
}

// shown lists the places, among all that is seen, of what the named kinds of features read.
func (s *Spec) shown() []int {
	marks := slices.Repeat([]bool{true}, s.SeenSize())
	if k := s.keeping; k != nil {
		clear(marks[k.SeenSize():][:len(k.unsteady)+len(k.steady)+len(k.returned)])
		for _, i := range k.integrators {
			marks[s.ObsSize+i] = false
		}
	}
	return placesOf(marks)
}

// Show gives the inputs of the named kinds of features. They are all that is seen, unless integrators are kept.
func (s *Spec) Show(seen graph.Expr) graph.Expr {
	if s.keeping == nil {
		return seen
	}
	stated := s.keeping.SeenSize()
	return graph.Pick(graph.Concat(s.keeping.view(seen), graph.Read(seen).Skip(stated).Take(s.SeenSize()-stated)), s.shown())
}

// ShownSize is that of Show.
func (s *Spec) ShownSize() int { return len(s.shown()) }

// ShownNames names the elements of Show.
func (s *Spec) ShownNames() (names []string) {
	all := slices.Concat(ElementNames(s.Observations), ElementNames(s.PolicyStates))
	for _, i := range s.shown() {
		if k := s.keeping; k != nil && (i < s.ObsSize && echoed(k.echoes, i) || slices.Contains(k.unsteady, i-s.ObsSize)) {
			all[i] = unsteadyPrefix + all[i] + ")"
		}
		names = append(names, all[i])
	}
	return names
}

// KeptIntegrators names those that KeepingIntegrators kept.
func (s *Spec) KeptIntegrators() (names []string) {
	if s.keeping != nil {
		states := ElementNames(s.PolicyStates)
		for _, i := range s.keeping.integrators {
			names = append(names, states[i])
		}
	}
	return names
}

// KeptNote tells of the kept integrators, for a policy that has them among its states. Otherwise it is nil.
func (s *Spec) KeptNote(states []string) []string {
	const mostNamed = 4
	kept := slices.DeleteFunc(s.KeptIntegrators(), func(name string) bool { return !slices.Contains(states, name) })
	if len(kept) == 0 {
		return nil
	}
	if len(kept) > mostNamed {
		kept = append(kept[:mostNamed-1], fmt.Sprint(len(kept)-mostNamed+1, " more"))
	}
	return []string{fmt.Sprintf("the base law's integral action was kept, since it removes steady offsets that the model may lack: the learned part sees neither "+
		"%s nor the steady part of past actions. To let training change or cancel an integrator, name it in a list of features", strings.Join(kept, ", "))}
}
