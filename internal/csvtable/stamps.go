package csvtable

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dpgpd/dpgpd/internal/fault"
)

var (
	dayLayouts   = []string{"", "2006-1-2", "2006/1/2", "2.1.2006", "1/2/2006"}
	hourLayouts  = []string{"", "15:04", "15:04:05", "15:04:05Z07:00"}
	usualLayouts = layouts(dayLayouts, hourLayouts)
	// allLayouts adds those that only a whole column can settle.
	allLayouts = layouts(slices.Concat(dayLayouts, []string{"2/1/2006", "1/2/06", "2/1/06", "2.1.06"}),
		slices.Concat(hourLayouts, []string{"15:04:05Z0700", "3:04 PM", "3:04:05 PM"}))
)

func layouts(days, hours []string) (list []string) {
	for _, day := range days {
		for _, hour := range hours {
			list = append(list, strings.TrimSpace(day+" "+hour))
		}
	}
	return list
}

func parseStamp(layout, cell string) (time.Time, bool) {
	at, err := time.Parse(layout, strings.Replace(cell, "T", " ", 1))
	return at, err == nil && cell != ""
}

// Stamps gives a column of dates or times of day, as the seconds since its first. It needs Options.Steps.
// Where 1/2/2024 reads two ways, the shorter log is the true one: the other leaps a month each day.
func (t *Table) Stamps(place int) (seconds []float64, err error) {
	span := func(s []float64) float64 { return math.Abs(s[len(s)-1]) }
	var furthest cellAt
	for _, layout := range allLayouts {
		read, unread := t.stampsIn(layout, place)
		if unread.line > furthest.line {
			furthest = unread
		} else if unread.line == 0 && (seconds == nil || span(read) < span(seconds)) {
			seconds = read
		}
	}
	if seconds == nil {
		return nil, fault.Input("%s: %w", t.file, t.refuse(place, furthest, "is neither a number nor a time such as 2024-01-31 08:00:00"))
	}
	return seconds, nil
}

// stampsIn stops at the first cell that is not in the layout.
func (t *Table) stampsIn(layout string, place int) (seconds []float64, unread cellAt) {
	const day = 24 * 60 * 60
	var first time.Time
	midnights := 0.0
	for row, cell := range t.Cells(place) {
		at, ok := parseStamp(layout, cell)
		if !ok {
			return nil, cellAt{cell, t.Line(row)}
		}
		if row == 0 {
			first, seconds = at, make([]float64, 0, t.rows)
		}
		since := at.Sub(first).Seconds()
		if dateless := at.Year() == 0; dateless && row > 0 && since+midnights*day < seconds[row-1]-day/2 {
			midnights++
		}
		seconds = append(seconds, since+midnights*day)
	}
	return seconds, cellAt{}
}
