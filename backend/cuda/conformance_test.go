//go:build gpu

package cuda

import (
	"testing"

	"github.com/dpgpd/dpgpd/backend/internal/backendtest"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

func TestConformance(t *testing.T) {
	open(t, engine.Float32) // skips without a card, and keeps its context between the cases
	backendtest.Run(t, func(o engine.Options) (engine.Backend, error) { return Open(0, o) }, backendtest.Parallel)
}
