//go:build !gpu

package cuda

import (
	"errors"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

func TestPlainBuildSaysHowToGetAGPUBuild(t *testing.T) {
	_, err := Open(0, engine.Options{Precision: engine.Float32, Threads: 1})
	if !errors.Is(err, engine.ErrUnavailable) || !strings.Contains(err.Error(), "scripts/build-gpu") {
		t.Errorf("got %v", err)
	}
}
