package envs

import (
	"github.com/dpgpd/dpgpd/envs/internal/reader"
	"github.com/dpgpd/dpgpd/internal/csvtable"
)

// ReadData reads a column of a CSV file as a vector or, for "", all its columns of numbers as a matrix.
func ReadData(path, column string) (Expr, error) {
	text, err := DataBeside("")(path)
	if err != nil {
		return Expr{}, err
	}
	table, err := csvtable.Parse(path, text)
	if err != nil {
		return Expr{}, err
	}
	return reader.Data(table, column)
}
