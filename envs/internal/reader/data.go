package reader

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dpgpd/dpgpd/envs/internal/document"
	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/csvtable"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/tablekeys"
)

// maxDataCells bounds all the entries of [data] together.
const maxDataCells = 4 * csvtable.MaxCells

var dataKeys = append([]string{"file", "column"}, tablekeys.Names...)

// Sources is what a problem is read with, beside its text.
type Sources struct {
	// ReadFile supplies the files of [data], by the paths that the problem states.
	ReadFile func(file string) ([]byte, error)
	// Numbers holds entries of [data] that were read before, and are not read again.
	Numbers []model.Data
	// AsFormat2 gives each matrix the columns that it had in a run of that format.
	AsFormat2 bool
	// Tolerate, if set, is asked whether a slip may stand: something that has a meaning, but cannot be meant.
	Tolerate func(slip error) bool
}

// source is where an entry of [data] comes from.
type source struct {
	file, column string
	// keys holds what is stated of tablekeys.Names.
	keys map[string]stated
}

type stated struct {
	site
	value any
}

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
		if t.has("column") && t.has("columns") {
			r.fail(at, "it has both column and columns; give one of them")
		}
		from := source{r.word(t, "file"), r.word(t, "column"), map[string]stated{}}
		if from.column != "" {
			from.keys["columns"] = stated{t.at("column"), from.column}
		}
		for _, key := range tablekeys.Names {
			if t.has(key) {
				from.keys[key] = stated{t.at(key), t.Items[key].Value}
			}
		}
		r.define(&definition{expression: expression{site: at, text: from.String()}, name: name, kind: "param", source: from})
		r.settable = append(r.settable, name)
	}
}

// loadData passes over an entry that --set has replaced.
func (r *reader) loadData() {
	tables, cells := map[string]*csvtable.Table{}, 0
	for _, d := range r.defined {
		if d.source.file == "" || d.tree != nil || r.err != nil {
			continue
		}
		data := model.Data{Name: d.name, File: d.source.file}
		if i := slices.IndexFunc(r.sources.Numbers, func(known model.Data) bool { return known.Name == d.name }); i >= 0 {
			data = r.sources.Numbers[i]
		} else if data.Values, data.Columns = r.readTable(d, tables); r.err != nil {
			return
		}
		d.value.Expr, data.Rows = Matrix(data.Values, len(data.Columns)), len(data.Values)/len(data.Columns)
		r.draft.Data = append(r.draft.Data, data)
		if cells += len(data.Values); cells > maxDataCells {
			r.fail(d.site, "the data is too large: the limit is %d cells in all", maxDataCells)
		}
	}
	r.evaluator.DataCells = cells
}

// readTable parses a file once for all the entries that differ only in their columns.
func (r *reader) readTable(d *definition, tables map[string]*csvtable.Table) (values []float64, columns []string) {
	keys, way := tablekeys.Keys{Options: csvtable.Options{AsFormat2: r.sources.AsFormat2}}, d.source.file
	for _, key := range slices.Sorted(maps.Keys(d.source.keys)) {
		given := d.source.keys[key]
		if r.check(given.site, keys.Set(key, given.value)); key != "columns" {
			way += fmt.Sprintf("\n%s %#v", key, given.value)
		}
	}
	var err error
	if r.err == nil && tables[way] == nil {
		var text []byte
		if text, err = r.sources.ReadFile(d.source.file); err == nil {
			tables[way], err = keys.Parse(d.source.file, text)
		}
	}
	if cmp.Or(r.err, err) == nil {
		values, columns, err = keys.Select(tables[way])
	}
	r.check(d.site, err)
	return values, columns
}

// Matrix makes a constant of rows of that width, and keeps values. One column is a vector.
func Matrix(values []float64, width int) graph.Expr {
	if width == 1 {
		width = 0
	}
	return graph.Reshape(graph.SharedVector(values), width)
}
