//go:build gpu

package sweep

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/testtool"
	"github.com/dpgpd/dpgpd/solver"
)

// coldGPU opens the card with an empty cache, and counts the kernels that have been compiled into it.
func coldGPU(t *testing.T) (on backend.Backend, compiled func() int) {
	t.Helper()
	cache := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", cache)
	on, err := backend.Open("cuda", backend.Options{})
	if err != nil {
		testtool.Missing(t, "a GPU or scripts/with-gpu-double: "+err.Error())
	}
	t.Cleanup(func() { on.Close() })
	return on, func() int {
		entries, err := filepath.Glob(filepath.Join(cache, "dpgpd", "cuda", "*"))
		must(t, err)
		return len(entries)
	}
}

func TestASweepOnAGPUCompilesAsMuchAsOneRun(t *testing.T) {
	var keeps []string
	for i := range 64 {
		keeps = append(keeps, fmt.Sprintf("0.%d", 30+i))
	}
	for key, values := range map[string]string{"keep": strings.Join(keeps, ","), "steps": "11,15,20,33"} {
		t.Run(key, func(t *testing.T) {
			dir, r := t.TempDir(), request(1, key+"="+values)
			r.Source.Text = []byte(strings.Replace(heater, "horizon = 20\n[params]", "horizon = 'steps'\n[params]\nsteps = 20", 1))
			r.Settings.Iterations = 2
			on, compiled := coldGPU(t)
			_, s, err := sweepOn(t.Context(), on, dir, r, Options{})
			if must(t, err); !s.Complete {
				t.Fatal(s.Gaps())
			}

			apart, compiledApart := coldGPU(t)
			policies := map[string]bool{}
			for _, p := range s.Points {
				settings := solver.Settings{Seed: &p.Seed, Iterations: r.Settings.Iterations}
				from, err := r.Source.With([]string{key + "=" + p.Set["param."+key]}, &settings)
				must(t, err)
				alone, err := run.New(t.TempDir(), from, settings)
				must(t, err)
				result, err := alone.Train(t.Context(), apart, run.Options{NoReport: true})
				if must(t, err); compiled() != compiledApart() || compiled() == 0 {
					t.Fatalf("the sweep compiled %d kernels, and the runs up to %s %d", compiled(), p.Run, compiledApart())
				}
				if read(t, dir, p.Run, run.PolicyFile) != read(t, alone.Dir, run.PolicyFile) || p.Result.Objective != result.Objective {
					t.Errorf("%s differs from the run trained alone", p.Run)
				}
				policies[read(t, alone.Dir, run.MetricsFile)] = true
			}
			if len(policies) != len(s.Points) {
				t.Errorf("%d points trained in only %d ways", len(s.Points), len(policies))
			}
		})
	}
}
