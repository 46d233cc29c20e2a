//go:build gpu

package cuda

import (
	"fmt"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/driver"
	"github.com/dpgpd/dpgpd/backend/cuda/internal/executor"
	"github.com/dpgpd/dpgpd/backend/cuda/internal/nvrtc"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// Open starts the GPU with this number, counted from 0. Its errors match engine.ErrUnavailable,
// and say whether the driver, the GPU or NVRTC is missing.
func Open(device int, options engine.Options) (engine.Backend, error) {
	card, err := driver.Find(device)
	if err != nil {
		return nil, unavailable(err)
	}
	compiler, err := nvrtc.Open(card.CUDA, card.Capability)
	if err != nil {
		return nil, unavailable(err)
	}
	backend, err := executor.Start(card, compiler, options)
	if err != nil {
		return nil, unavailable(err)
	}
	return backend, nil
}

// HasDriver reports whether NVIDIA's driver is installed, without starting it.
func HasDriver() bool { return driver.Installed() }

func unavailable(cause error) error { return fmt.Errorf("%w: %w", engine.ErrUnavailable, cause) }
