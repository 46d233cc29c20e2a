package auto

import (
	"cmp"

	"github.com/dpgpd/dpgpd/internal/problem/integrate"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

// rigour is where a search's simulation is stricter than the problem's first one, and what earlier searches spent.
type rigour struct {
	Restarts int
	Stepping integrate.Stepping // zero for the problem's own
	// Stretches, if not 0, is how many horizons an episode lasts. The objective counts in the first, or in them all.
	Stretches      int
	WholeObjective bool
	// A WholeObjective has paid if it brings the later objective to Recovered. If not, the search is Resigned to
	// its decay, and returns to the stretches that it had Before.
	Recovered float64
	Before    int
	Resigned  bool
	Steps     int64
	Seconds   float64
}

// leastSteps is the least budget of a search.
func leastSteps(spec *model.Spec) int64 { return int64(spec.Horizon) * int64(5000+400*spec.ActionSize) }

// withRigour returns the method for a simulation of the same problem, with no state.
func (a *Auto) withRigour(r rigour) (b *Auto, err error) {
	b = &Auto{problem: a.problem, stepped: a.problem, backend: a.backend, asked: a.asked, config: a.asked, restarts: r.Restarts, windows: windowsOf(a.problem, r)}
	if b.config.MaxSteps > 0 {
		b.config.MaxSteps -= r.Steps
	}
	if r.Stepping.Substeps > 0 {
		if b.stepped, err = a.problem.Stepped(r.Stepping); err != nil {
			return nil, err
		}
	}
	if b.spec = b.stepped; r.Stretches > 0 {
		if b.spec, err = b.stepped.Extended(b.windows, r.Stretches); err != nil {
			return nil, err
		}
	}
	b.goalsOf, b.isChance, b.relaxed = goalsOf(b.spec), certify.Chances(b.spec), newRelaxed(b.spec)
	b.plantEffort = plantEffort(b.spec)
	if err := b.chooseFamilies(); err != nil {
		return nil, err
	}
	b.schedule()
	return b, nil
}

// firstState is that of a search which has yet to begin.
func (a *Auto) firstState() state {
	first := a.ladder[0]
	s := state{Episodes: cmp.Or(a.config.Episodes, fewestEpisodes), Margins: make([]float64, len(a.spec.Signals)), Leader: Candidate{Family: first, Weights: make([]float64, a.families[first].Network.Weights())}}
	if a.initial != nil {
		s.Leader = *a.initial
	}
	return s
}

// restart begins the search anew on another simulation, with a policy to go on from if one is given. It reports
// false, and changes nothing, if the limits leave no room for that.
func (s *search) restart(r rigour, inherited Candidate, note string) bool {
	r.Restarts, r.Steps = s.Rigour.Restarts+1, s.Steps
	if s.config.TimeLimit > 0 {
		r.Seconds = s.config.Elapsed().Seconds()
	}
	if r.Stretches*s.problem.Horizon > model.MaxHorizon || r.Seconds > 0.95*s.config.TimeLimit || s.asked.MaxSteps > 0 && s.asked.MaxSteps-r.Steps < leastSteps(s.problem)*int64(max(r.Stretches, 1)) {
		return false
	}
	next, err := s.withRigour(r)
	if err != nil {
		return false
	}
	s.Auto, s.state = next, next.stateAfter(s.state, r, inherited, note)
	return true
}

// stateAfter is the first state of a search that follows another.
func (a *Auto) stateAfter(s state, r rigour, inherited Candidate, note string) state {
	fresh := a.firstState()
	fresh.Rigour, fresh.Iterations, fresh.Steps, fresh.Streams, fresh.Notes = r, s.Iterations, s.Steps, s.Streams, append(s.Notes, note)
	fresh.Parted, fresh.Precise, fresh.Ported = s.Parted, s.Precise, s.Ported
	if inherited.Weights != nil {
		fresh.Inherited = Candidate{Family: inherited.Family, Weights: inherited.Weights}
		fresh.Leader, fresh.Placement = fresh.Inherited, s.Placement
	}
	return fresh
}

// follow rebuilds the method for the simulation that its state is of, as after a checkpoint is restored.
func (a *Auto) follow() {
	if a.restarts != a.saved.Rigour.Restarts {
		if b, err := a.withRigour(a.saved.Rigour); err == nil { // it was built once, before that state was made
			b.saved = a.saved
			*a = *b
		}
	}
	if s := a.saved; s.Stage > 0 && len(s.Gauges) != a.relaxed.comparisons() { // format 2 had a gauge for each substep's comparison
		a.saved = a.stateAfter(s, s.Rigour, s.Leader, earlierVersion)
	}
}
