package simulator

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// Collector is For, with a log that the command writes at a path where there is no file yet. It stays there, whatever happens.
func (c Command) Collector(spec *model.Spec, log string) solver.Collector {
	return func(ctx context.Context, p *policy.Policy, episodes int, seed int32, explore float64) ([][]float64, []byte, error) {
		path, err := filepath.Abs(log) // the command may change its folder
		if err != nil {
			return nil, nil, err
		}
		env, err := environmentOf(spec)
		if err != nil {
			return nil, nil, err
		}
		values, err := c.call(ctx, spec, append(env, "DPGPD_LOG="+path, fmt.Sprint("DPGPD_EXPLORE=", explore)), p, episodes, seed)
		if err != nil {
			return nil, nil, err
		}
		text, err := envs.DataBeside(".")(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
			return nil, nil, fault.Input("the simulator wrote no log, which a problem with [fit] needs. When DPGPD_LOG is set, it must write CSV to that file: " +
				"a header, and a row for each step with episode, each action as applied, and each name of DPGPD_MEASURED. See docs/simulators.md")
		}
		return spec.SignalsOf(values), text, err
	}
}
