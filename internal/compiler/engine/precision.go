package engine

import "context"

// In returns a view of a backend that runs every program in a precision. Closing it closes the backend.
func In(precision Precision, backend Backend) Backend {
	if view, ok := backend.(inPrecision); ok {
		backend = view.Backend
	}
	if backend.Info().Precision == precision {
		return backend
	}
	return inPrecision{backend, precision}
}

type inPrecision struct {
	Backend
	precision Precision
}

func (b inPrecision) Info() Info {
	info := b.Backend.Info()
	info.Precision = b.precision
	return info
}

func (b inPrecision) Load(ctx context.Context, p *Program) (Kernel, error) {
	pinned := *p
	if p.Precision == "" && p.Key != "" {
		pinned.Precision, pinned.Key = b.precision, p.Key+"-"+string(b.precision)
	}
	return b.Backend.Load(ctx, &pinned)
}
