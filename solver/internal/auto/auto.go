// Package auto is the default method: a primal-dual search that sets its own steps, sample sizes
// and stopping point, and ends with a certificate. docs/auto.md describes it.
//
//	survey    measure the problem's units, and make the first policies
//	explore   a random search, for a linear policy
//	race      many gradient descents at once, of which the worse half drop out after each leg
//	polish    trust-region steps on true values, which end on the bounds
//	aim       move inside the bounds by the certificate's margins
//
// An audit on a strict simulation ends each stage, and may start the search again.
package auto

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/method"
)

// defaultIterations is far more than a search takes; the budget ends a slow one first.
const defaultIterations = 100_000

// Config holds the settings. Zero means the default, but for Seed.
type Config struct {
	Seed     uint64
	Features string
	// Shaped holds if the user asked for features, hidden layers or memory. If not, Init keeps its own.
	Shaped     bool
	Init       *feedback.Law
	Iterations int
	MaxSteps   int64
	Episodes   int
	Width      int
	// TimeLimit is in seconds, and needs Elapsed, the time that the training has taken.
	TimeLimit float64
	Elapsed   func() time.Duration
}

// Auto is the method.
type Auto struct {
	// spec is what the search simulates: stepped, or that extended to its windows. stepped is the problem with the search's stepping.
	problem, stepped, spec *model.Spec
	windows                []model.Window // one for each of spec's signals
	restarts               int            // of the rigour that it was built for
	asked                  Config
	backend                engine.Backend
	config                 Config
	goalsOf                []goal
	isChance               []bool // by signal
	relaxed                relaxed
	plantEffort            float64
	families               []*family
	ladder                 []int // the families searched, in order
	initial                *Candidate
	plan                   []stage
	effort                 float64
	saved                  state
}

// state is all that a checkpoint holds. Its slices are replaced, never changed in place, so that a
// failed iteration leaves no trace.
type state struct {
	Rigour rigour
	// Offsets is what the strict simulation adds to each signal, once an audit has measured that.
	Offsets []float64
	// Surcharge is what the strict simulation adds to the cost of a verdict's episode, as a share of the search's own.
	Surcharge float64

	Stage      int
	Stop       string
	Iterations int
	Steps      int64
	Streams    uint32 // how many have been drawn from
	// Effort is what has been spent. Allowance, if not 0, is the budget of a search cut short.
	Effort, Allowance float64
	Notes             []string
	// Parted holds once the precisions have been seen to differ, and Precise if the search then moved to float64.
	// Ported holds once rounding a policy's ports has been seen to cost a constraint.
	Parted, Precise, Ported bool
	// Fragile holds once some policy has diverged, and Stressed once practice favours the outermost draws.
	Fragile, Stressed bool

	// What the survey found. Calm is how long the plant takes to run away.
	ActionUnits, SignalUnits, Gauges []float64
	RestValue, Worth                 float64
	Calm                             int
	Placement                        []float64

	// Leader is the policy to show, and Starts those that the next stage begins from.
	Rest, Leader Candidate
	Starts       []Candidate
	// Known holds policies to fall back on, and Safe the climb's latest that kept the constraints.
	Known []Candidate
	Safe  Candidate
	// Inherited is the policy of an earlier search, or of an earlier release's checkpoint.
	Inherited Candidate

	Exploration exploration
	Race        race
	Climb       climb
	// Finalists are the best two of the last race, when its runner-up dropped out.
	Finalists []estimate
	// Favourite is the recipe that won a linear policy's race, if that is being run again.
	Favourite  recipe
	Encored    bool // a network's last leg has been run again
	Unrivalled bool // the last race had no room for two starts
	Settled    bool // the climb found no more to gain

	// Margins says how far inside each signal's bound the search aims, for a certificate of Episodes.
	Margins                []float64
	Episodes, Calibrations int
	// Touched and Crossed have a bit for each signal that was 0 in every episode of some policy,
	// and for each that some policy took strictly inside its bound.
	Touched, Crossed uint64
}

// search is the method at work on a copy of its state.
type search struct {
	*Auto
	state
	only  int // a goal that is being raised alone, or 0
	tries int // of the certificate, so far
}

// New checks the settings, and returns them with their defaults filled in.
func New(spec *model.Spec, backend engine.Backend, config Config) (*Auto, Config, error) {
	if config.Iterations == 0 {
		config.Iterations = defaultIterations
	}
	config.Width = max(config.Width, 1)
	if least := leastSteps(spec); config.MaxSteps > 0 && config.MaxSteps < least {
		return nil, config, fault.Input("max_steps is %d, and auto needs at least %d for this problem", config.MaxSteps, least)
	}
	unlimited := config
	unlimited.MaxSteps = 0
	a, err := (&Auto{problem: spec, backend: backend, asked: unlimited}).withRigour(rigour{})
	// A resumed run states the default that it was given, which is no limit on a restart.
	if err == nil && config.MaxSteps > 0 && config.MaxSteps != a.config.MaxSteps {
		a.asked = config
		a, err = a.withRigour(rigour{})
	}
	if err != nil {
		return nil, config, err
	}
	a.saved = a.firstState()
	return a, a.config, a.begin().checkChances()
}

func (a *Auto) begin() *search {
	a.follow()
	s := &search{Auto: a, state: a.saved}
	s.Known, s.Notes = slices.Clip(s.Known), slices.Clip(s.Notes)
	return s
}

// Step implements method.Method.
func (a *Auto) Step(ctx context.Context) error {
	s := a.begin()
	run := map[stageKind]func(context.Context) (bool, error){
		surveying: s.survey, exploring: s.explore, racing: s.race, polishing: s.polish, aiming: s.aim,
	}[s.plan[s.Stage].kind]
	done, err := run(ctx)
	if err != nil {
		return err
	}
	if done {
		restarted, err := s.audit(ctx)
		if err != nil {
			return err
		}
		if !restarted {
			s.Stage++
		}
	}
	// Only an easy linear search would have ended as it did with more time.
	hurried := s.pressedForTime() && (s.rematched() || !s.families[s.top()].linear())
	switch s.Iterations++; {
	case s.Stage < len(s.plan) && s.Iterations >= a.config.Iterations:
		s.Stop = method.IterationLimit
	case s.Stage < len(s.plan):
	case s.Settled && !s.Unrivalled && !s.disputed() && !hurried:
		s.Stop = method.Converged
	case s.pressedForTime():
		s.Stop = method.TimeLimit
	default:
		s.Stop = method.StepLimit
	}
	a.saved = s.state
	return nil
}

// Progress implements method.Method.
func (a *Auto) Progress() method.Progress {
	s := a.begin()
	p := method.Progress{
		Iterations: s.Iterations, Steps: s.Steps, Stop: s.Stop,
		Values: make([]float64, len(a.problem.Signals)), Multipliers: make([]float64, len(a.problem.Constraints())),
	}
	copy(p.Values, s.Leader.At.Mean)
	prices := make([]float64, len(a.spec.Signals))
	for i, g := range a.goalsOf[1:] {
		price := s.Climb.price(i + 1)
		if len(s.Race.Descents) > 0 {
			price = math.Exp(s.Race.Descents[0].LogPrices[i+1]) * s.Worth / s.priceUnit(g.signal)
		}
		prices[g.signal] = max(prices[g.signal], price)
	}
	for i, w := range a.windows[1:] {
		p.Multipliers[w.Signal-1] += prices[i+1]
	}
	return p
}

// Law implements method.Method. It has the shape that was asked for, if the leader can be stated in it.
func (a *Auto) Law() (*feedback.Law, error) {
	s := a.begin()
	if top := s.top(); s.lifts(s.Leader.Family, top) && (s.Placement != nil || s.placement(top) == nil || s.Stage >= len(s.plan)) {
		return s.law(s.lift(s.Leader, top))
	}
	return s.law(s.Leader)
}

// State implements method.Method.
func (a *Auto) State() any { return &a.saved }
