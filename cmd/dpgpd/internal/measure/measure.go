// Package measure times the stages of training on backends, each checked against the oracle first.
package measure

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/solver"
)

// Row is one measurement. Its JSON is what dpgpd bench prints.
type Row struct {
	Problem   string `json:"problem"`
	Backend   string `json:"backend"`
	Precision string `json:"precision"`
	Batch     int    `json:"batch"`
	Threads   int    `json:"threads"`
	// StepsPerSecond is that of the fastest repeat. In features and critic, a sample is one step.
	StepsPerSecond float64 `json:"steps_per_s"`
	// Means holds the objective and then each constraint, in the stages that roll out.
	Means  []solver.Number `json:"means"`
	Stage  string          `json:"stage"`
	Device string          `json:"device"`
	// Spread is the share by which the slowest repeat falls short of the fastest.
	Spread float64 `json:"spread"`
	// CompileSeconds is left out of an iteration, which compiles as it goes.
	CompileSeconds float64 `json:"compile_s,omitempty"`
	// Gradient and PeakShare belong to the stage gradient. The share, on a CPU's vector paths, is the rate of
	// the matrix products' multiply-adds over what as many cores as threads can do at best.
	Gradient  *Slope  `json:"gradient,omitempty"`
	PeakShare float64 `json:"peak_share,omitempty"`
}

// Series is one stage of one problem on one backend, at several batches.
type Series struct {
	Problem *envs.Problem
	Policy  Policy
	Stage   string
	Backend backend.Backend
	// Batches go from small to large.
	Batches []int
	// Patience, unless 0, ends the series before a batch whose run would take longer.
	Patience time.Duration
	// LastOnly times only the largest batch reached.
	LastOnly bool
	// Time is the least that a row's repeats take together.
	Time time.Duration
}

// Run checks the stage against the oracle, and then hands over each row as it is measured.
func (s Series) Run(ctx context.Context, emit func(Row)) error {
	job, err := Prepare(ctx, s.Problem, s.Policy, s.Stage, s.Backend)
	if err != nil {
		return s.wrap(err)
	}
	info := s.Backend.Info()
	for i, batch := range s.Batches {
		start := time.Now()
		warmUp, err := job.Run(ctx, batch)
		if err != nil {
			return s.wrap(err)
		}
		took := time.Since(start)
		last := i == len(s.Batches)-1 || s.Patience > 0 && took.Seconds()*float64(s.Batches[i+1]) > s.Patience.Seconds()*float64(batch)
		if last || !s.LastOnly {
			rates, err := s.repeat(ctx, job, batch, took)
			if err != nil {
				return s.wrap(err)
			}
			emit(Row{
				Problem: s.Problem.Name(), Stage: s.Stage, Batch: batch, Means: numbers(warmUp.Means),
				Backend: info.Name, Device: info.Device, Precision: string(info.Precision), Threads: info.Threads,
				StepsPerSecond: slices.Max(rates), Spread: 1 - slices.Min(rates)/slices.Max(rates), CompileSeconds: job.Compiling.Seconds(),
				Gradient: warmUp.Slope, PeakShare: peakShare(info, slices.Max(rates)*float64(job.MultiplyAdds)),
			})
		}
		if last {
			break
		}
	}
	return nil
}

func peakShare(info engine.Info, multiplyAddsPerSecond float64) float64 {
	if multiplyAddsPerSecond == 0 {
		return 0
	}
	peak := cpu.PeakMultiplyAdds(info.Device, info.Precision)
	if peak == 0 {
		return 0
	}
	return multiplyAddsPerSecond / (peak * float64(info.Threads))
}

func (s Series) wrap(err error) error {
	info := s.Backend.Info()
	return fmt.Errorf("%s of %.60q on %s (%s, %s): %w", s.Stage, s.Problem.Name(), info.Name, info.Device, info.Precision, err)
}

// repeat returns the steps per second of each repeat, which is as many runs as fill its share of the time.
func (s Series) repeat(ctx context.Context, job *Job, batch int, oneRun time.Duration) ([]float64, error) {
	rates := make([]float64, 5)
	if oneRun > s.Time {
		rates = rates[:3]
	}
	for i := range rates {
		start, steps := time.Now(), int64(0)
		for steps == 0 || time.Since(start) <= s.Time/time.Duration(len(rates)) {
			outcome, err := job.Run(ctx, batch)
			if err != nil {
				return nil, err
			}
			steps += outcome.Steps
		}
		rates[i] = float64(steps) / time.Since(start).Seconds()
	}
	return rates, nil
}

func numbers(values []float64) []solver.Number {
	converted := make([]solver.Number, len(values))
	for i, value := range values {
		converted[i] = solver.Number(value)
	}
	return converted
}

// Ladder is the batches 256, 1,024, 4,096 and so on, up to top.
func Ladder(top int) (batches []int) {
	for batch := 256; batch <= top; batch *= 4 {
		batches = append(batches, batch)
	}
	return batches
}
