package solver

import (
	"context"
	"errors"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/envs"
)

// Fit estimates the free params and the networks of a problem file that has a [fit] table.
func Fit(_ context.Context, _ *envs.Problem, _ backend.Backend, _ FitSettings) (*FitResult, error) {
	return nil, errors.ErrUnsupported
}
