package descend

import (
	"context"
	"fmt"
	"math"
	"os"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/solver/internal/search/lab"
	"github.com/dpgpd/dpgpd/solver/internal/search/labtest"
)

// BenchmarkUpdates gives the time from one update of pendulum-v1's descents to the next, for a race and for a wide one.
func BenchmarkUpdates(b *testing.B) {
	const updates = 100
	for _, name := range []string{"cpu", "cuda"} {
		for _, width := range []int{16, 32, 64} {
			for _, descents := range []int{4, 320} {
				b.Run(fmt.Sprintf("%s/layers=%d/descents=%d", name, width, descents), func(b *testing.B) {
					on, err := backend.Open(name, backend.Options{})
					if err != nil {
						b.Skip(err)
					}
					defer on.Close()
					setup := labtest.SetupOf(b, string(labtest.Must(os.ReadFile("../../../../examples/pendulum-v1.toml"))))
					bench := labtest.Survey(b, setup)
					setup.Backend = on
					bench.Lab = labtest.Must(setup.Simulate(lab.Rigour{})).Open(bench.State)
					start := bench.Zero(lab.Shape{Features: "affine", Hidden: []int{width, width}})
					race := func() {
						labtest.Check(bench.Together(b.Context(), descents, func(ctx context.Context, _ int, own *lab.Lab) error {
							_, err := descent(bench, start, Recipe{Rate: 0.01, Noise: 0.1}, updates).Advance(ctx, own, bench.Aim, math.Inf(1))
							return err
						}))
					}
					race() // compiles
					for b.Loop() {
						race()
					}
					b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*updates), "µs/update")
				})
			}
		}
	}
}
