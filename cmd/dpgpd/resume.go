package main

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/solver"
)

// storedRun opens the run to resume. The rest of the command line may repeat what made the run,
// and not change it.
func (f *trainFlags) storedRun(args []string) (*run.Run, error) {
	settings, err := f.solver.settings()
	if err != nil {
		return nil, err
	}
	r, err := run.Open(f.resume)
	if err != nil {
		return nil, err
	}
	if f.out != "" && !sameFile(f.out, f.resume) {
		return nil, fault.Input("--out conflicts with --resume: a run goes on in its own folder")
	}
	if len(args) > 0 {
		from, err := problemarg.Find(args[0])
		if err != nil {
			return nil, err
		}
		from.Set = r.Source.Set
		if from.ReadTablesOf(r.Source); !r.IsOf(from) {
			return nil, resumeConflict(r, args[0], "problem")
		}
	}
	from, err := r.Source.With(*f.set, &settings)
	if err != nil {
		return nil, err
	}
	if !r.IsOf(from) {
		return nil, resumeConflict(r, "--set", "params and bounds")
	}
	switch {
	case settings.Init != nil && !r.StartsFrom(settings.Init):
		return nil, resumeConflict(r, "--init", "policy")
	case f.simulator != "" && r.Simulation == nil:
		return nil, fault.Input("--simulator conflicts with --resume: the model judges %s. Start a new run from it: dpgpd train PROBLEM --init RUN --simulator COMMAND", r.Dir)
	case f.simulator != "" && f.simulatorEpisodes != 0 && f.simulatorEpisodes != r.Simulation.Episodes:
		return nil, resumeConflict(r, "--simulator-episodes", "settings")
	case f.simulator != "" && f.simulatorSteps != 0 && f.simulatorSteps != r.Simulation.Steps:
		return nil, resumeConflict(r, "--simulator-steps", "settings")
	}
	given, stored := settingsByKey(settings), settingsByKey(r.Settings)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !slices.Equal(given[key], stored[key]) {
			return nil, resumeConflict(r, key+" "+string(given[key]), "settings")
		}
	}
	if maps.Equal(from.Settled, r.Source.Settled) {
		return r, nil
	}
	// A key with which the checkpoint was refused can be stated again.
	if _, err := r.Problem(); err == nil && (len(r.Source.Settled) == 0 || run.StateOf(r.Dir) != run.Unfinished) {
		return nil, resumeConflict(r, "--set", "tables")
	}
	return r, r.Settle(from)
}

func resumeConflict(r *run.Run, given, kept string) error {
	return fault.Input("%s conflicts with --resume: %s keeps the %s that it began with.\n"+
		"Only --backend, --precision and --threads can change; for anything else, train a new run", given, r.Dir, kept)
}

// settingsByKey holds the settings that are not zero.
func settingsByKey(settings solver.Settings) (byKey map[string]json.RawMessage) {
	text, _ := json.Marshal(settings) // checked settings hold no NaN
	_ = json.Unmarshal(text, &byKey)
	return byKey
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// reopen opens the backend that a run last had, unless the flags or the machine say otherwise.
func (b *backendFlags) reopen(c *console, r *run.Run) (backend.Backend, error) {
	if !b.flags.Changed("precision") && !r.Backend.Free {
		b.precision = r.Backend.Precision
	}
	if b.flags.Changed("backend") {
		return b.open(c, r.Steps())
	}
	b.name = r.Backend.Choice
	on, err := b.open(c, r.Steps())
	if !errors.Is(err, backend.ErrUnavailable) {
		return on, err
	}
	c.note("the run was on %s: %v", b.name, err)
	b.name = "auto"
	return b.open(c, r.Steps())
}
