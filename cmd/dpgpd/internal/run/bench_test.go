package run

import (
	"path/filepath"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// BenchmarkCheckpoint times a whole save, with its syncs and the rows of a fast method's gap.
func BenchmarkCheckpoint(b *testing.B) {
	const rowsPerGap = 3000
	for _, method := range []string{"auto", "sampled", "pgdual"} {
		b.Run(method, func(b *testing.B) {
			r := must(New(b.TempDir(), problemarg.Source{BuiltIn: "burgers"}, solver.Settings{Method: method}))
			on := must(backend.Open("cpu", backend.Options{}))
			defer on.Close()
			s := &session{run: r, trainer: must(solver.NewTrainer(r.problem, on, r.Settings))}
			s.metrics = newMetrics(filepath.Join(r.Dir, MetricsFile), model.Of(r.problem))
			it := must(s.trainer.Step(b.Context()))
			for b.Loop() {
				for range rowsPerGap {
					s.metrics.add(it)
				}
				s.iteration++
				if err := s.save(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(100*b.Elapsed().Seconds()/float64(b.N)/checkpointGap.Seconds(), "%-of-3s")
		})
	}
}
