package auto

import (
	"context"
	"slices"
	"sync"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/lower"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// on is the backend, in the precision that the problem needs.
func (s *search) on() engine.Backend {
	if s.Precise {
		return engine.In(engine.Float64, s.backend)
	}
	return s.backend
}

func (s *search) compile(ctx context.Context, f int, of use) (engine.Kernel, error) {
	scan, err := s.families[f].scanFor(of)
	if err != nil {
		return nil, err
	}
	return rollout.Load(ctx, s.on(), scan)
}

// preload compiles the ladder's scans side by side, for a backend whose compiler is slow. A scan that
// fails here gives its error if it is ever needed.
func (s *search) preload(ctx context.Context) {
	var loads sync.WaitGroup
	var storing sync.Mutex
	for _, f := range s.ladder {
		for of := range rounded {
			scan, _ := s.families[f].scanFor(of) // only the rounded one can fail
			if program, err := lower.Scan(scan); err == nil {
				loads.Go(func() {
					if kernel, err := s.on().Load(ctx, program); err == nil {
						storing.Lock()
						defer storing.Unlock()
						s.families[f].kernels[kernelKey{of, s.on().Info().Precision}] = kernel
					}
				})
			}
		}
	}
	loads.Wait()
}

// kernel is compiled when it is first needed.
func (s *search) kernel(ctx context.Context, f int, of use) (kernel engine.Kernel, err error) {
	family, key := s.families[f], kernelKey{of, s.on().Info().Precision}
	if s.backend.Info().Name == "cuda" && s.families[s.top()].kernels[kernelKey{returning, key.Precision}] == nil {
		s.preload(ctx)
	}
	if family.kernels[key] == nil {
		family.kernels[key], err = s.compile(ctx, f, of)
	}
	return family.kernels[key], err
}

// run makes one backend call, and pays for it.
func (s *search) run(ctx context.Context, f int, of use, tasks []engine.Task) ([]engine.Result, error) {
	kernel, err := s.kernel(ctx, f, of)
	if err != nil {
		return nil, err
	}
	results, err := kernel.Run(ctx, tasks)
	for i, r := range results {
		s.pay(f, of, tasks[i].Lanes, int(r.Steps)/tasks[i].Lanes)
	}
	return results, err
}

func (s *search) pay(f int, of use, lanes, length int) {
	s.Steps += int64(lanes) * int64(length)
	s.Effort += s.cost(f, of, lanes, length) * s.slowdown()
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

// evaluate rolls policies of one family out on the same noise. Where rounding their ports matters,
// each counts as the worse of its two forms.
func (s *search) evaluate(ctx context.Context, stream philox.Stream, lanes int, policies ...Candidate) ([]Candidate, error) {
	policies, err := s.rollOut(ctx, returning, stream, lanes, policies)
	if err == nil && s.Ported {
		var others []Candidate
		others, err = s.rollOut(ctx, rounded, stream, lanes, policies)
		for i, other := range others {
			policies[i].At = s.worseOf(policies[i].At, other.At)
		}
	}
	for _, c := range policies {
		if err == nil {
			s.watchBounds(c.At)
			s.Fragile = s.Fragile || c.At.Diverged > 0
		}
	}
	return policies, err
}

func (s *search) rollOut(ctx context.Context, of use, stream philox.Stream, lanes int, policies []Candidate) ([]Candidate, error) {
	if len(policies) == 0 {
		return nil, nil
	}
	tasks := make([]engine.Task, len(policies))
	for i, c := range policies {
		tasks[i] = engine.Task{Stream: stream, Lanes: s.distinct(lanes), Params: s.params(c)}
	}
	results, err := s.run(ctx, policies[0].Family, of, tasks)
	policies, signals := slices.Clone(policies), len(s.spec.Signals)
	for i, r := range results {
		means := slices.Clone(r.Mean[:signals])
		for signal, offset := range s.Offsets {
			means[signal] += offset
		}
		policies[i].At = s.countRunaways(estimate{means, roots(r.Variance[:signals]), lanes, r.Mean[signals]})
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
