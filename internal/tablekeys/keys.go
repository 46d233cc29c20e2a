// Package tablekeys takes the keys by which users settle what a table leaves open, from a problem file or a flag.
package tablekeys

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/dpgpd/dpgpd/internal/csvtable"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// Names lists the keys.
var Names = []string{"columns", "decimal", "skip", "missing"}

var takes = map[string]string{
	"columns": "a list of names, or of places from 0",
	"decimal": `"." or ","`,
	"skip":    "a count of lines at the top, or a list of line numbers",
	"missing": `what stands for a missing value; "hold", "interpolate" or "zero", to fill one in; or "none"`,
}

// Keys holds those that were stated. The zero value settles nothing.
type Keys struct {
	csvtable.Options
	// Columns holds names, and places as int64.
	Columns []any
	fill    string
}

// Set takes a key's value as TOML gives it. Stating a key again adds to its list.
func (k *Keys) Set(key string, value any) error {
	if takes[key] == "" {
		return fault.Unknown("key", key, Names)
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	k.AllData = k.AllData || key == "skip" && len(items) == 0
	if len(items) == 0 && key != "skip" || slices.ContainsFunc(items, func(item any) bool { return !k.take(key, item, isList) }) {
		return fault.Input("it takes %s", takes[key])
	}
	return nil
}

func (k *Keys) take(key string, item any, inList bool) bool {
	text, isText := item.(string)
	_, isFloat := item.(float64)
	count, isWhole := item.(int64)
	switch isCount := isWhole && count >= 0 && count <= csvtable.MaxBytes; {
	case key == "columns" && (isText || isCount):
		k.Columns = append(k.Columns, item)
	case key == "decimal" && (text == "." || text == ","):
		k.Decimal = text
	case key == "skip" && isCount && inList:
		k.SkipLines = append(k.SkipLines, int(count))
	case key == "skip" && isCount:
		k.SkipTop = new(int(count))
	case key == "missing" && text == "none":
		k.Complete = true
	case key == "missing" && fills[text] != nil:
		k.fill, k.Lossy = text, true
	case key == "missing" && isWhole:
		k.Markers = append(k.Markers, fmt.Sprint(float64(count)))
	case key == "missing" && (isText || isFloat):
		k.Markers = append(k.Markers, fmt.Sprint(item))
	default:
		return false
	}
	return true
}

// Value reads what is typed on a command line: a TOML value, or a word or a list of them without the quotes.
func Value(text string) any {
	var typed struct{ Value any }
	if toml.Unmarshal([]byte("value = "+text), &typed) == nil {
		return typed.Value
	}
	inner := strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	if text == "," || !strings.HasPrefix(text, "[") && !strings.Contains(text, ",") {
		return text
	} else if !strings.HasPrefix(text, "[") {
		inner = text
	}
	var items []any
	for item := range strings.SplitSeq(inner, ",") {
		items = append(items, Value(strings.TrimSpace(item)))
	}
	return items
}

// Parse reads a table. Keys that differ only in their Columns give the same one.
func (k Keys) Parse(file string, data []byte) (*csvtable.Table, error) {
	k.IfMissing = `state missing = "hold", "interpolate" or "zero" to fill it in, or missing = "none" if it is spacing or a true number`
	if k.Trials {
		k.IfMissing = "a trial that broke off is evidence too, so give each its values, at their worst if they are unknown"
	}
	if k.Trials && k.Lossy {
		return nil, fault.Input("missing = %q does not apply: %s", k.fill, k.IfMissing)
	}
	return csvtable.Parse(file, data, k.Options)
}

// Select gives the numbers of the Columns row by row, with what is missing filled in, and each column's name.
func (k Keys) Select(t *csvtable.Table) (values []float64, names []string, err error) {
	if values, names, err = t.Select(k.Columns...); err == nil {
		err = k.Fill(values, names...)
	}
	return values, names, err
}

// Fill replaces each NaN in the rows of the named columns, if the key missing says how.
func (k Keys) Fill(values []float64, columns ...string) error {
	if k.fill == "" {
		return nil
	}
	return fillIn(values, columns, fills[k.fill])
}
