package auto

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// use is one of the scans of a family.
type use int

const (
	returning use = iota // true values on whole episodes
	practising
	differentiating
	visiting
	uses
)

// family is the problem, closed by one shape of policy.
type family struct {
	practice
	// basis is nil for the family of a policy that the user gave, whose law is given.
	basis   *features.Basis
	given   *feedback.Law
	effort  [uses]float64 // of a step
	kernels map[kernelKey]engine.Kernel
}

type kernelKey struct {
	use
	engine.Precision
}

// probing is the affine family, which every search has: the survey holds actions constant with it.
const probing = 0

func (a *Auto) addFamily(loop *rollout.Loop, basis *features.Basis, given *feedback.Law) int {
	f := &family{practice: practice{loop, a.relaxed}, basis: basis, given: given, kernels: map[kernelKey]engine.Kernel{}}
	plant, policy := a.plantEffort, weightEffort*float64(loop.Network.Weights())+5*float64(loop.Network.Units()-loop.Network.Inputs)
	if basis != nil {
		plant += 2 * float64(basis.PlacementSize())
	}
	practised := plant + float64(drawEffort*a.spec.ActionSize+3*a.spec.StateSize+15*(len(a.spec.Signals)+a.relaxed.comparisons()))
	f.effort = [uses]float64{plant + policy, practised + policy, 3.5*practised + 3*policy + 50, practised + policy}
	a.families = append(a.families, f)
	return len(a.families) - 1
}

func (f *family) linear() bool { return len(f.Network.Hidden) == 0 && f.Memory == 0 }

func (a *Auto) top() int { return a.ladder[len(a.ladder)-1] }

// chooseFamilies builds the ladder. A policy that needs a placement, or has a network, is first
// searched for without: that is quick, places the features, and gives an answer to beat.
func (a *Auto) chooseFamilies() error {
	basis, err := features.New(a.spec, a.config.Features)
	if err != nil {
		return err
	}
	add := func(b *features.Basis) int { return a.addFamily(rollout.New(a.spec, b), b, nil) }
	a.ladder = []int{add(features.Affine(a.spec))}
	if plain := *basis; basis.Kind == "linear" || basis.Kind == "list" {
		plain.Hidden, plain.Memory = nil, 0
		a.ladder[0] = add(&plain)
	}
	if basis.PlacementSize() > 0 || !basis.Linear() {
		a.ladder = append(a.ladder, add(basis))
	}
	init := a.config.Init
	if init == nil {
		return nil
	}
	loop, err := rollout.OfLaw(a.spec, init)
	if err != nil {
		return err
	}
	a.initial = &Candidate{Family: a.addFamily(loop, nil, init), Weights: init.Weights}
	alike := init.FeatureKind == basis.Kind && len(init.Features.Outputs) == basis.Size && slices.Equal(init.Hidden, basis.Hidden) && init.Memory == basis.Memory
	if alike || !a.config.Shaped && cmp.Or(a.spec.FeatureKind, "affine") == "affine" && basis.Linear() {
		a.ladder = []int{a.initial.Family}
	}
	return nil
}

// Candidate is a policy, and what is known of it. Its weights are never changed in place, but by a descent that owns them.
type Candidate struct {
	Family  int
	Weights []float64
	At      estimate
}

// estimate holds each signal's mean and spread over some episodes, in the user's sign.
type estimate struct {
	Mean, SD []float64
	Lanes    int
	Diverged float64 // their share
}

// lift states a policy in a family further up the ladder. Its first features are the same, and the rest get weights of 0.
func (a *Auto) lift(c Candidate, to int) Candidate {
	if c.Family == to {
		return c
	}
	from, last := a.families[c.Family].Network.Last(), a.families[to].Network.Last()
	weights := make([]float64, a.families[to].Network.Weights())
	for i := range from.Rows {
		copy(last.Row(weights, i), from.Row(c.Weights, i))
	}
	return Candidate{to, weights, c.At}
}

// lifts reports whether lift can take a policy of one family to another.
func (a *Auto) lifts(from, to int) bool {
	return from == to || slices.Contains(a.ladder, from) && slices.Index(a.ladder, from) < slices.Index(a.ladder, to)
}

func (s *search) placement(f int) []float64 {
	if basis := s.families[f].basis; basis == nil || basis.PlacementSize() == 0 {
		return nil
	} else if s.Placement == nil {
		return basis.Place(nil)
	}
	return s.Placement
}

func (s *search) params(c Candidate) []float64 {
	return slices.Concat(c.Weights, s.placement(c.Family))
}

func (s *search) law(c Candidate) (*feedback.Law, error) {
	f := s.families[c.Family]
	if f.basis != nil {
		return f.basis.Law(s.placement(c.Family), c.Weights)
	}
	l := *f.given
	l.Problem, l.Weights = s.spec.Name, slices.Clone(c.Weights)
	return &l, nil
}

// on is the backend, in the precision that the problem needs.
func (s *search) on() engine.Backend {
	if s.Precise {
		return engine.In(engine.Float64, s.backend)
	}
	return s.backend
}

// load compiles a scan. A GPU's compiler is slow, so there the rest of the ladder's compile beside it.
func (s *search) load(ctx context.Context, f int, of use) error {
	var loads errgroup.Group
	var storing sync.Mutex
	for i, family := range s.families {
		for u, scan := range [uses]func() engine.Scan{family.Returns, family.scan, family.gradientScan, family.visitScan} {
			key, needed := kernelKey{use(u), s.on().Info().Precision}, i == f && use(u) == of
			if !needed && (s.backend.Info().Name != "cuda" || !slices.Contains(s.ladder, i)) {
				continue
			}
			program, err := lower.Scan(scan())
			loads.Go(func() error {
				var kernel engine.Kernel
				if err == nil {
					kernel, err = s.on().Load(ctx, program)
				}
				storing.Lock()
				defer storing.Unlock()
				if err == nil {
					family.kernels[key] = kernel
				} else if needed {
					return err
				}
				return nil
			})
		}
	}
	return loads.Wait()
}

// run makes one backend call, and pays for it.
func (s *search) run(ctx context.Context, f int, of use, tasks []engine.Task) (results []engine.Result, err error) {
	family, key := s.families[f], kernelKey{of, s.on().Info().Precision}
	if family.kernels[key] == nil {
		if err := s.load(ctx, f, of); err != nil {
			return nil, err
		}
	}
	results, err = family.kernels[key].Run(ctx, tasks)
	for i, r := range results {
		s.Steps += r.Steps
		s.Effort += s.cost(f, of, tasks[i].Lanes, int(r.Steps)/tasks[i].Lanes) * s.slowdown()
	}
	return results, err
}

// fresh is noise that the search has not seen.
func (s *search) fresh() philox.Stream {
	s.Streams++
	return philox.Stream{Seed: s.config.Seed, Purpose: engine.PurposeTrial, Iteration: s.Streams}
}

// normals returns fresh standard normals for the host's own use.
func (s *search) normals(size int) []float64 {
	z := make([]float64, size)
	s.fresh().Fill(z, philox.StartNormal, 0, 0)
	return z
}

// evaluate rolls policies of one family out on the same noise, in one backend call.
func (s *search) evaluate(ctx context.Context, stream philox.Stream, lanes int, policies ...Candidate) ([]Candidate, error) {
	if len(policies) == 0 {
		return nil, nil
	}
	tasks := make([]engine.Task, len(policies))
	for i, c := range policies {
		tasks[i] = engine.Task{Stream: stream, Lanes: s.distinct(lanes), Params: s.params(c)}
	}
	results, err := s.run(ctx, policies[0].Family, returning, tasks)
	policies, signals := slices.Clone(policies), len(s.spec.Signals)
	for i, r := range results {
		policies[i].At = estimate{r.Mean[:signals], roots(r.Variance[:signals]), lanes, r.Mean[signals]}
		s.watchBounds(policies[i].At)
	}
	return policies, err
}

func (s *search) evaluateOne(ctx context.Context, stream philox.Stream, lanes int, c Candidate) (Candidate, error) {
	evaluated, err := s.evaluate(ctx, stream, lanes, c)
	return evaluated[0], err
}

// plainDials are those of practice episodes that are the problem's own, up to a length.
func (s *search) plainDials(length int) dials[[]float64] {
	return dials[[]float64]{PerGauge: reciprocals(s.Gauges), Length: one(float64(length)), Width: one(firstWidth), Exposure: one(1 / float64(s.spec.Horizon))}
}

// practise rolls policies of one family out on the same practice episodes.
func (s *search) practise(ctx context.Context, stream philox.Stream, lanes int, d dials[[]float64], policies ...Candidate) (reports []practiceReport, err error) {
	family, tasks := s.families[policies[0].Family], make([]engine.Task, len(policies))
	for i, c := range policies {
		tasks[i] = engine.Task{Stream: stream, Lanes: s.distinct(lanes), Params: family.params(s.params(c), d)}
	}
	results, err := s.run(ctx, policies[0].Family, practising, tasks)
	for _, r := range results {
		reports = append(reports, family.report(r))
	}
	return reports, err
}

// outing says how a policy's states are sampled.
type outing struct {
	noise         float64 // on the actions, in their units
	length, lanes int
	halts         bool // an episode ends at its first forbidden event, past which a model may be nonsense
}

// near is an outing that keeps close to what a policy does by itself.
func (s *search) near(noise float64) outing {
	return outing{noise, s.spec.Horizon, frameVisits, true}
}

// visit samples the states that a policy passes through.
func (s *search) visit(ctx context.Context, c Candidate, o outing) ([]visit, error) {
	family, d := s.families[c.Family], s.plainDials(o.length)
	d.White, d.Steady, d.Halt = scaled(o.noise, s.ActionUnits), scaled(o.noise/2, s.ActionUnits), one(indicator(o.halts))
	lanes := min(max(o.lanes, 4*family.Features), max(roundLanes(s.budget()/(100*s.cost(c.Family, visiting, 1024, o.length))*1024), probeLanes))
	results, err := s.run(ctx, c.Family, visiting, []engine.Task{{Stream: s.fresh(), Lanes: lanes, Params: family.params(s.params(c), d), Rows: true}})
	if err != nil {
		return nil, err
	}
	return typicalVisits(family.visits(results[0], lanes)), nil
}

func (s *search) frameOf(f int, visits []visit) frame {
	ridge := networkRidge
	if s.families[f].linear() {
		ridge = linearRidge
	}
	return newFrame(s.families[f].Network, visits, s.ActionUnits, s.spec.StateSize, ridge)
}

// frameAround fits a frame to a policy's own visits.
func (s *search) frameAround(ctx context.Context, c Candidate, o outing) (frame, error) {
	visits, err := s.visit(ctx, c, o)
	return s.frameOf(c.Family, visits), err
}
