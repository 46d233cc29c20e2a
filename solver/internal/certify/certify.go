// Package certify judges a policy against its budgets, on noise that training never saw.
package certify

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/compiler/philox"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/problem/rollout"
)

// Status is the verdict on a constraint, or on all of them.
type Status string

// The statuses.
const (
	Feasible   Status = "feasible"
	Borderline Status = "borderline"
	Violated   Status = "violated"
)

const (
	// Risk is the chance that a verdict of feasible is wrong, over all constraints and all tries.
	Risk = 0.01
	// MaxEpisodes is the most that one verdict takes.
	MaxEpisodes = 1 << 30
	// chunkEpisodes are fetched at once.
	chunkEpisodes = 1 << 16
	// exactTolerance is the share of its bound by which a closed form may miss it.
	exactTolerance = 1e-9
)

// Estimate is a signal's expectation, in the user's sign. Low and High each hold at the verdict's confidence.
type Estimate struct {
	Mean, StdErr, Low, High float64
	Status                  Status // of a constraint
}

// Verdict is the judgement of one policy.
type Verdict struct {
	Status   Status
	Signals  []Estimate // the objective, then the constraints
	Episodes int        // 0 for a closed form
	Diverged int
	Steps    int64
	Notes    []string
}

// DefaultEpisodes is enough for a tight interval, yet takes a moment at any horizon.
func DefaultEpisodes(spec *model.Spec) int {
	if spec.Deterministic() {
		return 1
	}
	return min(1<<17, max(1<<26/spec.Horizon, 256))
}

// EpisodesForChance is the fewest episodes that can certify a chance's bound: those with no bad event among them.
func EpisodesForChance(chance model.Signal, risk float64) float64 {
	allowed := chance.Bound
	if chance.Sign > 0 {
		allowed = 1 - allowed
	}
	return math.Ceil(math.Log(risk) / math.Log1p(-allowed))
}

// Judge rolls a policy out, and is wrong in calling it feasible, or violated, with a chance of at most risk.
// It uses the stream's iterations from its own on, one for each 65,536 episodes.
func Judge(ctx context.Context, backend engine.Backend, spec *model.Spec, l *feedback.Law, stream philox.Stream, episodes int, risk float64) (*Verdict, error) {
	loop, err := rollout.OfLaw(spec, l)
	if err != nil {
		return nil, err
	}
	kernel, err := rollout.Load(ctx, backend, loop.Returns())
	if err != nil {
		return nil, err
	}
	v := &Verdict{Episodes: episodes}
	samples := make([]sample, len(spec.Signals))
	for left := episodes; left > 0; left -= chunkEpisodes {
		result, err := rollout.RunOne(ctx, kernel, engine.Task{Stream: stream, Lanes: min(left, chunkEpisodes), Params: l.Weights, Rows: true})
		if err != nil {
			return nil, err
		}
		for row := range slices.Chunk(result.Rows, len(samples)+1) {
			for i := range samples {
				samples[i].add(row[i])
			}
			v.Diverged += int(row[len(samples)])
		}
		v.Steps += result.Steps
		stream.Iteration++
	}
	risk /= float64(max(len(spec.Constraints()), 1))
	for i, signal := range spec.Signals {
		v.Signals = append(v.Signals, samples[i].estimate(spec, signal, risk))
	}
	v.decide(spec, 0)
	v.explain(spec, risk)
	return v, nil
}

// Exact judges values known in closed form.
func Exact(spec *model.Spec, values []float64) *Verdict {
	v := &Verdict{}
	for _, value := range values {
		v.Signals = append(v.Signals, Estimate{Mean: value, Low: value, High: value})
	}
	v.decide(spec, exactTolerance)
	return v
}

func (v *Verdict) decide(spec *model.Spec, tolerance float64) {
	v.Status = Feasible
	for i, constraint := range spec.Constraints() {
		e := &v.Signals[i+1]
		size := math.Abs(constraint.Bound)
		if size == 0 {
			size = 1
		}
		atLow, atHigh := constraint.Sign*(e.Low-constraint.Bound), constraint.Sign*(e.High-constraint.Bound)
		switch {
		case v.Diverged > 0 || !(max(atLow, atHigh) >= -tolerance*size):
			e.Status, v.Status = Violated, Violated
		case min(atLow, atHigh) >= -tolerance*size:
			e.Status = Feasible
		default:
			if e.Status = Borderline; v.Status == Feasible {
				v.Status = Borderline
			}
		}
	}
	if objective := v.Signals[0].Mean; v.Diverged > 0 || math.IsNaN(objective) || math.IsInf(objective, 0) {
		v.Status = Violated
	}
}

func (v *Verdict) explain(spec *model.Spec, risk float64) {
	if v.Diverged > 0 {
		v.Notes = append(v.Notes, fmt.Sprintf("%d of %d episodes became NaN or infinite, which fails the certificate", v.Diverged, v.Episodes))
		return
	}
	for i, constraint := range spec.Constraints() {
		switch e := v.Signals[i+1]; {
		case spec.Deterministic():
		case constraint.Over == model.Ever && EpisodesForChance(constraint, risk) > float64(v.Episodes):
			v.Notes = append(v.Notes, fmt.Sprintf("certifying the chance %q would take at least %.0f episodes, and %d were run", constraint.Name, EpisodesForChance(constraint, risk), v.Episodes))
		case constraint.Over != model.Ever && e.StdErr == 0 && e.Status == Feasible:
			v.Notes = append(v.Notes, fmt.Sprintf("%q was the same in all %d episodes; an event rarer than about 1 in %d would have gone unseen", constraint.Name, v.Episodes, max(v.Episodes/5, 1)))
		}
	}
}

// sample holds running central moments, up to the third.
type sample struct{ count, mean, squares, cubes float64 }

func (s *sample) add(x float64) {
	s.count++
	gap := x - s.mean
	shift := gap / s.count
	growth := gap * shift * (s.count - 1)
	s.mean += shift
	s.cubes += growth*shift*(s.count-2) - 3*shift*s.squares
	s.squares += growth
}

func (s *sample) estimate(spec *model.Spec, signal model.Signal, risk float64) Estimate {
	e := Estimate{Mean: s.mean, Low: s.mean, High: s.mean}
	if spec.Deterministic() {
		return e
	}
	if s.count > 1 {
		e.StdErr = math.Sqrt(s.squares / (s.count - 1) / s.count)
	}
	switch {
	case signal.Over == model.Ever:
		events := math.Round(s.mean * s.count)
		e.Mean = events / s.count
		e.Low, e.High = 1-binomialUpper(s.count-events, s.count, risk), binomialUpper(events, s.count, risk)
	case s.count < 2:
		e.Low, e.High = math.Inf(-1), math.Inf(1)
	case s.squares > 0:
		// A skewed sample understates its long tail. The Cornish-Fisher term widens that side only.
		z := distuv.StudentsT{Sigma: 1, Nu: min(s.count-1, 1e5)}.Quantile(1 - risk)
		lean := s.cubes / math.Pow(s.squares, 1.5) * (2*z*z + 1) / 6
		e.Low, e.High = s.mean-e.StdErr*(z+max(-lean, 0)), s.mean+e.StdErr*(z+max(lean, 0))
	}
	return e
}

// binomialUpper is the exact (Clopper-Pearson) upper bound on a chance.
func binomialUpper(events, trials, risk float64) float64 {
	if events >= trials {
		return 1
	}
	return distuv.Beta{Alpha: events + 1, Beta: trials - events}.Quantile(1 - risk)
}
