package auto

import (
	"context"
	"math"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/features"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// plant is the problem, closed by one kind of policy and compiled.
type plant struct {
	*rollout.Loop
	basis           *features.Basis
	returns, critic engine.Kernel
}

// estimate holds each signal's mean and spread over some episodes, in the user's sign.
type estimate struct {
	Mean, SD []float64
	Diverged bool
}

// weights are a policy's row-major gains. They are never changed in place, so states may share them.
type weights = []float64

func (s *search) stream(purpose uint32, number int) philox.Stream {
	return philox.Stream{Seed: s.config.Seed, Purpose: purpose, Iteration: uint32(number)}
}

func (s *search) params(p *plant, k weights, more ...float64) []float64 {
	params := append([]float64(nil), k...)
	if p.basis.PlacementSize() > 0 {
		params = append(params, s.Placement...)
	}
	return append(params, more...)
}

// evaluate rolls all the policies out on the same noise, in one backend call.
func (s *search) evaluate(ctx context.Context, p *plant, stream philox.Stream, lanes int, policies ...weights) (estimates []estimate, err error) {
	if len(policies) == 0 {
		return nil, nil
	}
	if p.returns == nil {
		if p.returns, err = rollout.Load(ctx, s.backend, p.Returns()); err != nil {
			return nil, err
		}
	}
	if p.Deterministic() {
		lanes = 1
	}
	tasks := make([]engine.Task, len(policies))
	for i, k := range policies {
		tasks[i] = engine.Task{Stream: stream, Lanes: lanes, Params: s.params(p, k)}
	}
	results, err := p.returns.Run(ctx, tasks)
	signals := len(p.Signals)
	for _, r := range results {
		e := estimate{Mean: r.Mean[:signals], SD: make([]float64, signals), Diverged: r.Mean[signals] != 0}
		for i := range e.SD {
			e.SD[i] = math.Sqrt(r.Variance[i])
		}
		s.watchBounds(e)
		estimates, s.Steps = append(estimates, e), s.Steps+r.Steps
	}
	return estimates, err
}

func (s *search) evaluateOne(ctx context.Context, stream philox.Stream, lanes int, k weights) (estimate, error) {
	estimates, err := s.evaluate(ctx, s.plant(), stream, lanes, k)
	if err != nil {
		return estimate{}, err
	}
	return estimates[0], nil
}

// visits samples the states that the policies pass through, leaving out those that are not finite.
func (s *search) visits(ctx context.Context, p *plant, lanes int, policies ...weights) (finite []rollout.Visit, err error) {
	for i, k := range policies {
		task := engine.Task{Stream: s.stream(engine.PurposeSetup, visitStreams+i), Lanes: lanes, Params: s.params(p, k)}
		visits, steps, err := p.Visits(ctx, s.backend, task)
		if err != nil {
			return nil, err
		}
		s.Steps += steps
		for _, v := range visits {
			if allFinite(v.X) && allFinite(v.Obs) {
				finite = append(finite, v)
			}
		}
	}
	return finite, nil
}

func allFinite(values []float64) bool {
	for _, v := range values {
		if !(math.Abs(v) <= math.MaxFloat64) {
			return false
		}
	}
	return true
}
