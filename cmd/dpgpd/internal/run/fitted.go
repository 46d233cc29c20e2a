package run

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/smallfile"
)

// Learns reports whether the run fits its model to a simulator's logs.
func (r *Run) Learns() bool { return r.Simulation != nil && r.Simulation.Learns }

func (r *Run) writeFitted(text []byte) error {
	text, err := envs.Relocate(text, filepath.Dir(r.Source.File), r.Dir)
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(r.Path(FittedFile), text)
}

// Model is the problem on which to simulate the run's policy.
func (r *Run) Model() (*envs.Problem, error) {
	if !r.Learns() {
		return r.Problem()
	}
	from, err := r.ModelSource()
	if err != nil {
		return nil, err
	}
	return from.Problem()
}

// ModelSource is the Source of Model: for a run that learns, its latest fit, with the constraints of its Problem.
func (r *Run) ModelSource() (problemarg.Source, error) {
	from := r.Source
	if !r.Learns() {
		return from, nil
	}
	problem, err := r.Problem()
	if err != nil {
		return from, err
	}
	stated := model.Of(problem)
	from.Text, err = smallfile.Read(r.Path(FittedFile), model.MaxFileSize)
	if errors.Is(err, fs.ErrNotExist) && StateOf(r.Dir) != Finished {
		return from, r.unfinished()
	} else if err != nil {
		return from, fault.Input("the run needs its fitted model: %w", err)
	}
	from.Stored, from.Numbers, from.Set = true, stated.Data, withoutParams(from.Set, stated)
	if problem, err = from.Problem(); err != nil {
		return from, fault.Input("%s is %w: %w", r.Path(FittedFile), errDamaged, err)
	}
	fitted := model.Of(problem)
	from.Tables = r.tablesOf(from.Text, stated)
	if len(fitted.Signals) > len(stated.Signals) && fitted.Fit != nil && fitted.Fitted != nil {
		from.Text, err = withoutCoverage(fitted)
	}
	return from, err
}

// tablesOf gives the run's copies of its tables, by the paths that a fitted file has for them.
func (r *Run) tablesOf(text []byte, stated *model.Spec) map[string][]byte {
	var file struct {
		Data map[string]struct{ File string }
	}
	_ = toml.Unmarshal(text, &file) // a table that is left out is reported if it is ever read
	tables := map[string][]byte{}
	for _, data := range stated.Data {
		tables[file.Data[data.Name].File] = r.Source.Tables[data.File]
	}
	return tables
}

// withoutParams leaves out what a fit has written into its file. A free param's value would undo the fit.
func withoutParams(set map[string]string, spec *model.Spec) map[string]string {
	set = maps.Clone(set)
	maps.DeleteFunc(set, func(key, _ string) bool {
		isBound := slices.ContainsFunc(spec.Constraints(), func(c model.Signal) bool { return c.Name == key })
		return !isBound && !spec.HasNoise(key) && !strings.HasPrefix(key, "bound.") && !strings.HasPrefix(key, "noise.") && !strings.HasPrefix(key, "data.")
	})
	return set
}

// withoutCoverage is a fitted file without the budget that its fit added, which a simulator and the result know nothing of.
func withoutCoverage(spec *model.Spec) ([]byte, error) {
	open, err := spec.Fit.Open()
	if err != nil {
		return nil, err
	}
	var values []float64
	for _, p := range open.Free {
		values = append(values, p.Value...)
	}
	table := *spec.Fitted
	table.Covered = nil
	text, _, err := spec.Fit.Close(values, &table)
	return text, err
}
