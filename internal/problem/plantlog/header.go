package plantlog

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dpgpd/dpgpd/internal/csvtable"
	"github.com/dpgpd/dpgpd/internal/fault"
)

const (
	episodeName = "episode"
	timeName    = "time"
	// absent is the place of a column that the log lacks.
	absent = -1
)

var (
	timeColumns = []string{timeName, "t", "timestamp", "datetime"}
	// decoration is NumPy's # before a name, or a unit after it, as in "level (m)" but not "o[0]".
	decoration = regexp.MustCompile(`^#\s*|\s*[(\[][^\d\])][^\])]*[\])]$`)
)

func (c Columns) all() []string { return slices.Concat(c.Actions, c.Measured, c.Noises) }

// columnNames is rename with each vector spelt out.
func columnNames(want Columns, rename map[string]string) (map[string]string, error) {
	names := map[string]string{}
	choices := []string{episodeName, timeName}
	for _, name := range want.all() {
		vector, index, isElement := strings.Cut(name, "[")
		if column, ok := rename[vector]; ok && isElement {
			if names[name] = column; column != "" {
				names[name] += "[" + index
			}
		}
		choices = append(choices, vector)
	}
	choices = slices.Compact(slices.Sorted(slices.Values(choices)))
	for _, key := range slices.Sorted(maps.Keys(rename)) {
		if slices.Contains(choices, key) || slices.Contains(want.all(), key) {
			continue
		}
		err := fault.Input("--map: %w", fault.Unknown("name", key, choices))
		if slices.Contains(choices, rename[key]) {
			err = fault.Input("%w. The problem's name comes first: --map %s=%.60s", err, rename[key], key)
		}
		return nil, err
	}
	maps.Copy(names, rename)
	return names, nil
}

// header says where each name's column is.
type header struct {
	cells         []string
	places        map[string]int
	episode, time int
}

func (h header) name(place int) string {
	if h.cells[place] == "" {
		return "the first column"
	}
	return h.cells[place]
}

func findColumns(table *csvtable.Table, want Columns, renamed map[string]string) (h header, err error) {
	cells, doubt := table.Header()
	f := finder{cells: cells, ours: want.all(), renamed: renamed, doubt: doubt, taken: map[string]bool{}}
	for _, name := range want.all() {
		f.taken[f.column(name)] = true
	}
	h = header{cells: cells, places: map[string]int{}}
	for i, name := range want.all() {
		if h.places[name], err = f.find(name, i < len(want.Actions)+len(want.Measured)); err != nil {
			return h, err
		}
	}
	if h.episode, err = f.findSpare(episodeName, episodeName); err != nil {
		return h, err
	}
	h.time, err = f.findSpare(timeName, timeColumns...)
	if _, stated := renamed[timeName]; !stated && h.time == absent && len(cells) > 0 && cells[0] == "" {
		h.time = 0 // the index that pandas writes shows a dropped row just as well
	}
	return h, err
}

// finder matches names to a header's cells.
type finder struct {
	cells, ours []string
	renamed     map[string]string
	doubt       error
	taken       map[string]bool // the columns that the problem's names ask for
}

func (f finder) column(name string) string {
	if column, ok := f.renamed[name]; ok {
		return column
	}
	return name
}

func (f finder) find(name string, needed bool) (int, error) {
	column := f.column(name)
	switch places := f.matches(column); {
	case len(places) == 1:
		return places[0], nil
	case len(places) > 1:
		return absent, fmt.Errorf("both %.60q and %.60q could be the column for %s; rename one, or choose with --map %[3]s=COLUMN", f.cells[places[0]], f.cells[places[1]], name)
	case needed || column != name && column != "":
		return absent, f.missing(name, column)
	}
	return absent, nil
}

// findSpare looks for a column that is not the problem's, by --map or else by its usual names.
func (f finder) findSpare(name string, usual ...string) (int, error) {
	if _, stated := f.renamed[name]; stated && !slices.Contains(f.ours, name) {
		return f.find(name, f.renamed[name] != "")
	}
	for _, column := range usual {
		if places := f.matches(column); len(places) > 0 && !f.taken[column] {
			return places[0], nil
		}
	}
	return absent, nil
}

// matches lists the cells that are the name or, failing that, the name with a unit or in another case.
// One letter keeps its case, since T and t are two things.
func (f finder) matches(column string) (places []int) {
	for place, cell := range f.cells {
		if cell == column && column != "" {
			places = append(places, place)
		}
	}
	if places != nil || column == "" {
		return places
	}
	for place, cell := range f.cells {
		bare := decoration.ReplaceAllString(cell, "")
		if !f.taken[cell] && (bare == column || utf8.RuneCountInString(column) > 1 && strings.EqualFold(bare, column)) {
			places = append(places, place)
		}
	}
	return places
}

func (f finder) missing(name, column string) error {
	const mostListed = 40
	if len(f.cells) == 0 {
		return errors.Join(fmt.Errorf("there is no header, and so no column %.60q; name the columns in a row above the numbers", column), f.doubt)
	}
	listed, more := f.cells[:min(len(f.cells), mostListed)], ""
	if len(f.cells) > mostListed {
		more = fmt.Sprintf(" and %d more", len(f.cells)-mostListed)
	}
	return errors.Join(fmt.Errorf("there is no column %.60q%s; the columns are %.60q%s. Name the one for %s with --map %[5]s=COLUMN",
		column, fault.Hint(column, f.cells), listed, more, name), f.doubt)
}
