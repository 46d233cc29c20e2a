package episodes

import (
	"context"
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// Columns heads a simulator's table. Users' names follow a prefix, so that none is a formula to a
// spreadsheet, or the name of another column.
func Columns(spec *model.Spec) []string {
	return append([]string{"objective"}, prefixed("constraint.", Names(spec)[1:])...)
}

func prefixed(prefix string, names []string) (columns []string) {
	for _, name := range names {
		columns = append(columns, prefix+name)
	}
	return columns
}

// Cells spells numbers so that they read back exactly.
func Cells(values []float64) []string {
	cells := make([]string, len(values))
	for i, value := range values {
		cells[i] = strconv.FormatFloat(value, 'g', -1, 64)
	}
	return cells
}

// FirstCells is Cells for a table's first episode. Its first number has an exponent, which marks the file as saved here.
func FirstCells(values []float64) []string {
	return append([]string{strconv.FormatFloat(values[0], 'e', -1, 64)}, Cells(values[1:])...)
}

var savedHeader = regexp.MustCompile(`^(objective(,(constraint|noise|fitted|param|start)\.[^,\r]+)*|episode,kind,step,state\..*)$`)

// WasSaved reports whether a file that starts so holds steps or episodes as they are saved here. A rig's log may have
// the same header, so its numbers must also be spelt as FirstCells and Cells spell them.
func WasSaved(start []byte) bool {
	lines := strings.Split(string(start), "\n")
	if !savedHeader.MatchString(lines[0]) || strings.HasPrefix(lines[0], "episode") {
		return savedHeader.MatchString(lines[0])
	}
	cells := strings.Split(strings.Join(lines[1:max(len(lines)-1, 1)], ","), ",")
	values := make([]float64, len(cells))
	for i, cell := range cells {
		values[i], _ = strconv.ParseFloat(cell, 64) // what is no number is then spelt otherwise
	}
	return slices.Equal(cells, FirstCells(values))
}

// WriteSteps writes the picked episodes as CSV, with a row for each step.
func (r *Replay) WriteSteps(ctx context.Context, w io.Writer, picks []Pick) error {
	table, spec := csv.NewWriter(w), r.spec
	actions := model.ElementNames(spec.Actions)
	header := slices.Concat([]string{"episode", "kind", "step"}, prefixed("state.", model.ElementNames(spec.States)[:r.states()]),
		prefixed("input.", model.ElementNames(spec.Observations)), prefixed("action.", actions), Columns(spec))
	for _, i := range r.delayed {
		header = append(header, "arrived."+actions[i])
	}
	err := table.Write(header)
	for _, pick := range picks {
		kind := "typical"
		if pick.Worst != "" {
			kind = "worst " + pick.Worst
		} else if pick.Unchosen {
			kind = "any"
		}
		if err := r.Run(ctx, pick.Episode, func(s Step) bool {
			err = table.Write(append([]string{strconv.Itoa(pick.Episode), kind, strconv.Itoa(s.Number)}, Cells(slices.Concat(s.States, s.Inputs, s.Actions, s.Scores, s.Arrived))...))
			return err == nil
		}); err != nil {
			return err
		}
	}
	table.Flush()
	return table.Error()
}
