package reader

import (
	"fmt"

	"github.com/dpgpd/dpgpd/envs/internal/document"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/csvtable"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// maxDataCells bounds all the entries of [data] together.
const maxDataCells = 4 * csvtable.MaxCells

var dataKeys = []string{"file", "column"}

// Sources is what a problem is read with, beside its text.
type Sources struct {
	// ReadFile supplies the files of [data], by the paths that the problem states.
	ReadFile func(file string) ([]byte, error)
	// Tolerate, if set, is asked whether a slip may stand: something that has a meaning, but cannot be meant.
	Tolerate func(slip error) bool
}

// source is where an entry of [data] comes from. Without a column, it is a matrix.
type source struct{ file, column string }

func (s source) String() string {
	if s.column == "" {
		return "the table " + s.file
	}
	return fmt.Sprintf("the column %s of %s", s.column, s.file)
}

// defineData makes a param of each entry of [data].
func (r *reader) defineData() {
	data := r.single("data")
	for _, name := range data.Keys {
		at := site{model.Place{Table: "data", Name: name}, data.Items[name].Line}
		entry, ok := data.Items[name].Value.(*document.Table)
		if !ok {
			r.fail(at, `it takes a file, and perhaps a column, as in { file = "cycle.csv", column = "speed" }`)
			return
		}
		t := r.enter(table{Table: entry, kind: "data", name: name})
		if !t.has("file") {
			r.fail(at, "missing: it needs a file")
		}
		from := source{r.word(t, "file"), r.word(t, "column")}
		r.define(&definition{expression: expression{site: at, text: from.String()}, name: name, kind: "param", source: from})
		r.settable = append(r.settable, name)
	}
}

// loadData reads each file once. It passes over an entry that --set has replaced.
func (r *reader) loadData() {
	tables, cells := map[string]*csvtable.Table{}, 0
	for _, d := range r.defined {
		file := d.source.file
		if file == "" || d.tree != nil || r.err != nil {
			continue
		}
		if tables[file] == nil {
			text, err := r.sources.ReadFile(file)
			if err == nil {
				tables[file], err = csvtable.Parse(file, text)
			}
			if r.check(d.site, err); err != nil {
				return
			}
		}
		var err error
		d.value.Expr, err = Data(tables[file], d.source.column)
		if r.check(d.site, err); err != nil {
			return
		}
		columns := []string{d.source.column}
		if d.source.column == "" {
			columns = tables[file].MatrixNames()
		}
		r.draft.Data = append(r.draft.Data, model.Data{Name: d.name, File: file, Rows: d.value.Size() / len(columns), Columns: columns})
		if cells += d.value.Size(); cells > maxDataCells {
			r.fail(d.site, "the data is too large: the limit is %d cells in all", maxDataCells)
		}
	}
	r.evaluator.DataCells = cells
}

// Data is a table's column or, for "", the matrix of all its columns of numbers.
func Data(t *csvtable.Table, column string) (graph.Expr, error) {
	if column != "" {
		values, err := t.Column(column)
		return graph.Vector(values...), err
	}
	values, width, err := t.Matrix()
	if width == 1 {
		width = 0
	}
	return graph.Reshape(graph.Vector(values...), width), err
}
