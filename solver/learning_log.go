package solver

import (
	"math"
	"regexp"
	"slices"

	"github.com/dpgpd/dpgpd/internal/csvtable"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/plantlog"
	"github.com/dpgpd/dpgpd/internal/tablekeys"
)

// flagAdvice is how a log's reader advises what only fit takes.
var flagAdvice = regexp.MustCompile(`(\. Name the one for \S+|, or choose) with --map \S+|, or state (decimal|skip|missing) = .*`)

// readLog gives a batch's experiments, and counts its steps. An episode of one row is a step, but shows no change, and so is no experiment.
func readLog(b Batch, want plantlog.Columns, horizon int) (experiments []plantlog.Experiment, steps int, err error) {
	// A program means each number as it stands.
	keys, rename := tablekeys.Keys{Options: csvtable.Options{Markers: []string{}, Steps: true, Lossy: true}}, map[string]string{}
	names := slices.Concat(want.Actions, want.Measured, want.Noises)
	table, err := keys.Parse(b.Log.Name, b.Log.Text)
	if err != nil {
		return nil, 0, err
	}
	var lengths []int
	if places := table.Find("episode"); len(places) > 0 && !slices.Contains(names, "episode") {
		lengths = runsIn(table, places[0])
	}
	episodes := len(b.Values)
	// Whole episodes need no marks.
	unmarked := len(lengths) < 2 && (episodes == 1 || table.Rows() == episodes*horizon)
	if unmarked {
		if lengths = slices.Repeat([]int{table.Rows() / episodes}, episodes); episodes > 1 && !slices.Contains(names, "time") {
			rename["time"] = "" // it may start again with each episode
		}
	}
	if len(lengths) != episodes {
		return nil, 0, fault.Input("%s does not show where each of its %d episodes starts: give it a column episode, which changes there and nowhere else", b.Log.Name, episodes)
	}
	var actions []float64
	if places := table.Find(want.Actions[0]); len(places) > 0 {
		actions, _ = table.Numbers(places[0]) // plantlog reports any fault
	}
	end := 0
	for _, rows := range lengths {
		if rows > horizon+1 {
			return nil, 0, fault.Input("%s has an episode of %d rows, and one may take only %d steps (DPGPD_HORIZON)", b.Log.Name, rows, horizon)
		}
		if end += rows; rows == 1 {
			keys.SkipLines = append(keys.SkipLines, table.Line(end-1))
		} else if rows > horizon || rows > 1 && actions != nil && math.IsNaN(actions[end-1]) {
			rows-- // the last only shows where the last step led
		}
		steps += rows
	}
	if len(keys.SkipLines) == episodes {
		return nil, steps, nil
	}
	if experiments, err = plantlog.Parse(b.Log.Name, b.Log.Text, want, rename, keys); err != nil {
		return nil, 0, fault.Input("%s", flagAdvice.ReplaceAllString(err.Error(), ""))
	}
	if unmarked && len(experiments) == 1 {
		experiments = cutEvenly(experiments[0], lengths[0])
	}
	return experiments, steps, nil
}

// runsIn gives the length of each run of equal cells in a column.
func runsIn(table *csvtable.Table, place int) (lengths []int) {
	last := ""
	for row, cell := range table.Cells(place) {
		if row == 0 || cell != last {
			lengths, last = append(lengths, 0), cell
		}
		lengths[len(lengths)-1]++
	}
	return lengths
}

func cutEvenly(whole plantlog.Experiment, rows int) (parts []plantlog.Experiment) {
	for first := 0; first < whole.Rows; first += rows {
		cut := func(columns [][]float64) [][]float64 {
			part := make([][]float64, len(columns))
			for i, column := range columns {
				if column != nil {
					part[i] = column[first : first+rows : first+rows]
				}
			}
			return part
		}
		parts = append(parts, plantlog.Experiment{Name: whole.Name, Rows: rows, Actions: cut(whole.Actions), Measured: cut(whole.Measured), Noises: cut(whole.Noises)})
	}
	return parts
}
