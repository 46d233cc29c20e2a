//go:build !gpu

package cuda

import (
	"fmt"
	"os"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// HasDriver reports whether NVIDIA's driver runs on this machine.
func HasDriver() bool {
	_, err := os.Stat("/dev/nvidiactl")
	return err == nil
}

// Open always fails in this build, with an error that matches engine.ErrUnavailable.
func Open(device int, options engine.Options) (engine.Backend, error) {
	return nil, fmt.Errorf("%w: this build has no GPU support; on Linux, run `scripts/build-gpu dpgpd` in a clone to get one that has",
		engine.ErrUnavailable)
}
