package simulator

import (
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/episodes"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/csvtable"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// ReadFile reads a table of episodes, within the limits on any table.
func ReadFile(path string, spec *model.Spec) ([][]float64, error) {
	data, err := envs.DataBeside(".")(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data, spec)
}

// Parse gives each row's objective and then each constraint, whose column is NAME or constraint.NAME.
func Parse(source string, data []byte, spec *model.Spec) (rows [][]float64, err error) {
	table, err := csvtable.Parse(source, data)
	if err != nil {
		return nil, err
	}
	names := episodes.Names(spec)
	for i, prefixed := range episodes.Columns(spec) {
		if slices.ContainsFunc(table.Names(), func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), prefixed) }) {
			names[i] = prefixed
		}
		column, err := table.Column(names[i])
		if err != nil {
			return nil, err
		}
		if i == 0 {
			rows = make([][]float64, len(column))
		}
		for n := range min(len(rows), len(column)) {
			rows[n] = append(rows[n], column[n])
		}
	}
	return rows, nil
}
