package cpu_test

import (
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/backend/internal/backendtest"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// The suite's own tests cover the plain path.
func TestConformance(t *testing.T) {
	for _, path := range []string{"avx512", "avx2", "neon"} {
		t.Run(path, func(t *testing.T) {
			if !slices.Contains(cpu.Paths(), path) {
				t.Skipf("this processor lacks %s", path)
			}
			backendtest.Run(t, func(options engine.Options) (engine.Backend, error) { return cpu.Open(path, options) })
		})
	}
}
