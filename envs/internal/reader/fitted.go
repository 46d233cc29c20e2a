package reader

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/envs/internal/document"
	"github.com/dpgpd/dpgpd/internal/problem/fitted"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// readFitted takes in what an earlier fit wrote, unless the file is being fitted again.
func (r *reader) readFitted() {
	if !r.top.has("fitted") || r.open {
		return
	}
	t := r.single("fitted")
	if !r.top.has("fit") {
		r.fail(t.at(""), "it goes with a [fit] table; to train on the fitted values alone, delete the [fitted] tables too")
	}
	text, err := json.Marshal(plain(t.Table))
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		if err = decoder.Decode(&r.fitted); err == nil {
			err = r.fitted.Check()
		}
	}
	if err != nil {
		r.fail(t.at(""), "it is not as dpgpd fit wrote it: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if r.err == nil {
		r.draft.SetFitted(r.fitted)
	}
}

// plain is a value of a document, with maps for its tables.
func plain(value any) any {
	switch v := value.(type) {
	case *document.Table:
		items := map[string]any{}
		for key, item := range v.Items {
			items[key] = plain(item.Value)
		}
		return items
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = plain(item)
		}
		return items
	default:
		return v
	}
}

// listCoverage adds the budget that keeps a policy where the log went.
func (r *reader) listCoverage() {
	if r.err != nil || r.fitted == nil || r.fitted.Covered == nil || r.fitted.Covered.Outside == 0 {
		return
	}
	t := table{Table: new(document.Table), kind: "fitted", name: model.CoverageName}
	r.constraints = append(r.constraints, constraint{t, "at_most", r.parseAt(r.top.at("fitted"), r.fitted.Covered.Outside)})
}

// closer gives model.Fit's Close. The params that were set are written into the file too, since the fit rests on them.
func (f file) closer(free []model.FreeParam) func([]float64, *fitted.Model) ([]byte, *model.Spec, error) {
	return func(values []float64, m *fitted.Model) ([]byte, *model.Spec, error) {
		root, _ := document.Parse(f.text) // it has been read before
		params, _ := root.Items["params"].Value.(*document.Table)
		replaced, left := map[string]string{}, map[string]string{}
		for key, value := range f.set {
			if name := strings.TrimPrefix(key, "param."); params != nil && slices.Contains(params.Keys, name) {
				replaced[name] = tomlOf(value)
			} else {
				left[key] = value
			}
		}
		for _, p := range free {
			replaced[p.Name], values = spellValues(values[:p.Size], p.Columns), values[p.Size:]
		}
		text, err := document.Without(f.text, "fitted")
		for _, name := range slices.Sorted(maps.Keys(replaced)) {
			if err == nil {
				text, err = document.Replace(text, []string{"params", name}, replaced[name])
			}
		}
		if err != nil {
			return nil, nil, err
		}
		added, err := m.TOML()
		if err != nil {
			return nil, nil, err
		}
		if added = append([]byte("\n\n"), added...); bytes.Contains(text, []byte("\r\n")) {
			added = bytes.ReplaceAll(added, []byte("\n"), []byte("\r\n"))
		}
		text = append(bytes.TrimRight(text, "\r\n"), added...)
		spec, err := Read(f.name, text, left, f.sources)
		return text, spec, err
	}
}

// tomlOf is an expression as a value of TOML.
func tomlOf(expression string) string {
	if number, err := strconv.ParseFloat(expression, 64); err == nil && strings.Trim(expression, "0123456789+-.eE") == "" {
		return spellValues([]float64{number}, 0)
	}
	quoted, _ := json.Marshal(expression) // a string always has an encoding, which TOML shares
	return string(quoted)
}

func spellValues(values []float64, columns int) string {
	var items []string
	for row := range slices.Chunk(values, max(columns, 1)) {
		if columns > 0 {
			items = append(items, "["+strings.Trim(spellValues(row, 0), "[]")+"]")
		} else {
			items = append(items, strconv.FormatFloat(row[0], 'g', -1, 64))
		}
	}
	if len(values) == 1 && columns == 0 {
		return items[0]
	}
	return "[" + strings.Join(items, ", ") + "]"
}
