package envs

import (
	"github.com/dpgpd/dpgpd/envs/internal/reader"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/tablekeys"
)

// ReadData reads a column of a CSV file as a vector or, for "", all its columns of numbers as a matrix.
func ReadData(path, column string) (Expr, error) {
	if column == "" {
		return ReadTable(path, nil)
	}
	return ReadTable(path, map[string]any{"columns": column})
}

// ReadTable is ReadData with the keys of a [data] entry that settle what a file leaves open: columns,
// decimal, skip and missing. Each takes a string, a number, or a slice of those.
func ReadTable(path string, settle map[string]any) (Expr, error) {
	keys, err := tablekeys.Of(settle)
	if err != nil {
		return Expr{}, fault.Input("%s: %w", path, err)
	}
	text, err := DataBeside("")(path)
	if err != nil {
		return Expr{}, err
	}
	table, err := keys.Parse(path, text)
	if err != nil {
		return Expr{}, err
	}
	values, columns, err := keys.Select(table)
	if err != nil {
		return Expr{}, err
	}
	return reader.Matrix(values, len(columns)), nil
}
