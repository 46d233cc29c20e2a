package simulator

import (
	"bytes"
	"slices"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/episodes"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/csvtable"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/tablekeys"
)

// fingerprint is the column that a simulator may add, to tell its episodes apart.
const fingerprint = "episode.fingerprint"

// ReadFile reads a table of trials whole. Any Columns are the objective's and then each constraint's.
func ReadFile(path string, keys tablekeys.Keys, spec *model.Spec) ([][]float64, error) {
	if keys.Trials = true; keys.Columns != nil && len(keys.Columns) != len(spec.Signals) {
		return nil, fault.Input("--columns takes the objective's and then each constraint's: %d, not %d", len(spec.Signals), len(keys.Columns))
	}
	data, err := envs.DataBeside(".")(path)
	if err != nil {
		return nil, err
	}
	table, err := keys.Parse(path, data)
	if err != nil {
		return nil, err
	}
	if keys.Columns == nil {
		keys.Columns = columnsOf(table, spec)
	}
	return rowsOf(table, keys.Columns)
}

// parse reads what a simulator printed. A program means each number as it stands, and its rows are counted.
func parse(output []byte, spec *model.Spec) ([][]float64, error) {
	options := csvtable.Options{Markers: []string{}, IfMissing: "an episode that broke off needs its values too"}
	if !bytes.ContainsRune(output, ',') {
		options.Decimal = "."
	}
	table, err := csvtable.Parse("the simulator's output", output, options)
	if err != nil {
		return nil, err
	}
	columns := columnsOf(table, spec)
	if table.Find(fingerprint) != nil {
		columns = append(columns, fingerprint)
	}
	return rowsOf(table, columns)
}

// columnsOf names the objective's column and then each constraint's, which is NAME or constraint.NAME.
func columnsOf(table *csvtable.Table, spec *model.Spec) (columns []any) {
	for i, name := range episodes.Columns(spec) {
		if table.Find(name) == nil {
			name = episodes.Names(spec)[i]
		}
		columns = append(columns, name)
	}
	return columns
}

func rowsOf(table *csvtable.Table, columns []any) ([][]float64, error) {
	values, _, err := table.Select(columns...)
	return slices.Collect(slices.Chunk(values, len(columns))), err
}
