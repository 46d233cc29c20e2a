package envs

import (
	"maps"
	"reflect"
	"slices"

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
	var keys tablekeys.Keys
	for _, key := range slices.Sorted(maps.Keys(settle)) {
		if err := keys.Set(key, asInTOML(settle[key])); err != nil {
			return Expr{}, fault.Input("%s: %.60s: %w", path, key, err)
		}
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

func asInTOML(value any) any {
	v := reflect.ValueOf(value)
	if v.CanInt() {
		return v.Int()
	}
	if v.Kind() != reflect.Slice {
		return value
	}
	items := []any{}
	for _, item := range v.Seq2() {
		items = append(items, asInTOML(item.Interface()))
	}
	return items
}
