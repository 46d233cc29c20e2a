package plantlog

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dpgpd/dpgpd/internal/csvtable"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/tablekeys"
)

// reader holds one log while it is cut into experiments.
type reader struct {
	file  string
	table *csvtable.Table
	keys  tablekeys.Keys
	header
}

// stretch is the rows of one experiment.
type stretch struct {
	label      string
	first, end int
}

// Parse reads a log. rename gives the log's column for a name of want, a whole vector, episode or time;
// an empty one says that the log has no such column. If keys say how to fill in what is missing, that holds for
// actions and noises, and a lost reading stays lost. All errors match fault.ErrInput.
func Parse(file string, text []byte, want Columns, rename map[string]string, keys tablekeys.Keys) ([]Experiment, error) {
	names, err := columnNames(want, rename)
	if err != nil {
		return nil, err
	}
	r := reader{file: file, keys: keys}
	keys.Steps, keys.Lossy = true, true
	if r.table, err = keys.Parse(file, text); err != nil {
		return nil, err
	}
	if r.header, err = findColumns(r.table, want, names); err != nil {
		return nil, r.errorf("%w", err)
	}
	stretches, err := r.stretches()
	if err != nil {
		return nil, err
	}
	if err := r.checkTime(stretches, want.Dt); err != nil {
		return nil, err
	}
	return r.experiments(stretches, want)
}

func (r *reader) errorf(format string, args ...any) error {
	return fault.Input("%s: %w", r.file, fmt.Errorf(format, args...))
}

// stretches cuts the rows wherever the episode changes.
func (r *reader) stretches() ([]stretch, error) {
	list := []stretch{{end: r.table.Rows()}}
	if r.episode != absent {
		list = nil
		for row, label := range r.table.Cells(r.episode) {
			if label == "" {
				return nil, r.errorf("line %d, %.60s: the cell is empty; give every row its episode", r.table.Line(row), r.name(r.episode))
			}
			if row == 0 || label != list[len(list)-1].label {
				list = append(list, stretch{label: label, first: row})
			}
			list[len(list)-1].end = row + 1
		}
	}
	switch short := slices.IndexFunc(list, func(s stretch) bool { return s.end-s.first < 2 }); {
	case r.table.Rows() < 2:
		return nil, r.errorf("the log is too short: an experiment needs at least 2 rows")
	case short >= 0:
		return nil, r.errorf("line %d is the only row of episode %.40q, and an experiment needs at least 2; keep each episode's rows together, or state skip = [%[1]d]",
			r.table.Line(list[short].first), list[short].label)
	}
	return list, nil
}

func (r *reader) experiments(stretches []stretch, want Columns) ([]Experiment, error) {
	numbers := map[string][]float64{}
	for _, name := range want.all() {
		if place := r.places[name]; place != absent {
			var err error
			if numbers[name], err = r.table.Numbers(place); err != nil {
				return nil, err
			}
		}
	}
	experiments := make([]Experiment, len(stretches))
	for i, s := range stretches {
		// Copies, since one column may be filled in as an action and keep its holes as a reading.
		cut := func(names []string) [][]float64 {
			columns := make([][]float64, len(names))
			for j, name := range names {
				if numbers[name] != nil {
					columns[j] = slices.Clone(numbers[name][s.first:s.end])
				}
			}
			return columns
		}
		e := Experiment{Name: r.file, Rows: s.end - s.first, Actions: cut(want.Actions), Measured: cut(want.Measured), Noises: cut(want.Noises)}
		if len(stretches) > 1 {
			e.Name += ", episode " + s.label
		}
		for _, action := range e.Actions {
			if last := e.Rows - 1; math.IsNaN(action[last]) { // it moves nothing that is measured
				action[last] = action[last-1]
			}
		}
		if err := cmp.Or(r.complete(e.Actions, want.Actions, "an action", s), r.complete(e.Noises, want.Noises, "a noise", s)); err != nil {
			return nil, err
		}
		experiments[i] = e
	}
	return experiments, nil
}

// complete fills in or refuses the holes in what drives the plant.
func (r *reader) complete(columns [][]float64, names []string, role string, s stretch) error {
	for i, values := range columns {
		hole := slices.IndexFunc(values, math.IsNaN)
		if hole < 0 {
			continue
		}
		column := r.name(r.places[names[i]])
		if err := r.keys.Fill(values, column); err != nil {
			return r.errorf("from line %d: %w", r.table.Line(s.first), err)
		}
		if math.IsNaN(values[hole]) {
			return r.errorf(`line %d, %.60s: the value is missing or not finite, and %s needs one in every row; mend it, or state missing = "hold" to fill it in, `+
				`or missing = "none" if it is a true number such as -999`, r.table.Line(s.first+hole), column, role)
		}
	}
	return nil
}
