package measure_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/measure"
)

// BenchmarkGradientShare sets the fastest single gradient against the core's peak. That varies less on a busy
// machine than the share in dpgpd bench, whose repeats are long.
func BenchmarkGradientShare(b *testing.B) {
	for _, size := range []struct{ width, batch int }{{32, 128}, {64, 128}, {64, 4096}} {
		b.Run(fmt.Sprintf("width=%d/batch=%d", size.width, size.batch), func(b *testing.B) {
			on, err := backend.Open("cpu", backend.Options{Threads: 1})
			check(b, err)
			b.Cleanup(func() { check(b, on.Close()) })
			policy := measure.Policy{Features: "neural", Hidden: []int{size.width, size.width}}
			job, err := measure.Prepare(b.Context(), read(b, "../../../../examples/pendulum-v1.toml"), policy, measure.Gradient, on)
			check(b, err)
			peak, rate := cpu.PeakMultiplyAdds(on.Info().Device, on.Info().Precision), 0.0
			for b.Loop() {
				start := time.Now()
				outcome, err := job.Run(b.Context(), size.batch)
				check(b, err)
				rate = max(rate, float64(outcome.Steps)/time.Since(start).Seconds())
			}
			b.ReportMetric(rate, "best-steps/s")
			if peak = max(peak, cpu.PeakMultiplyAdds(on.Info().Device, on.Info().Precision)); peak > 0 {
				b.ReportMetric(100*rate*float64(job.MultiplyAdds)/peak, "%-of-peak")
			}
		})
	}
}
