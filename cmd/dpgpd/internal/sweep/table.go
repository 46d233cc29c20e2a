package sweep

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/solver"
)

// writeTable writes a row for each point. Users' names follow a prefix, as in metrics.csv.
func (s *Summary) writeTable(w io.Writer) error {
	header := []string{"run"}
	for _, axis := range s.Axes {
		header = append(header, asText(axis.Key))
	}
	header = append(header, "seed", "state", "error", "status", "stop", "objective", "objective_stderr")
	if r := s.anyResult(); r != nil {
		for _, c := range r.Constraints {
			header = append(header, "constraint."+c.Name, "stderr."+c.Name, "multiplier."+c.Name)
		}
	}
	rows := [][]string{append(header, "iterations", "env_steps", "seconds")}
	for _, p := range s.Points {
		row := []string{p.Run}
		for _, axis := range s.Axes {
			row = append(row, asText(p.Set[axis.Key]))
		}
		row = append(row, fmt.Sprint(p.Seed), p.State, asText(strings.Join(strings.Fields(p.Error), " ")))
		if p.Result != nil {
			row = append(row, resultCells(p.Result)...)
		}
		rows = append(rows, slices.Concat(row, make([]string, max(len(rows[0])-len(row), 0))))
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func resultCells(r *solver.Result) []string {
	cells := []string{asText(r.Status), asText(r.Stop), numberCell(r.Objective.Mean), numberCell(r.Objective.StdErr)}
	for _, c := range r.Constraints {
		cells = append(cells, numberCell(c.Mean), numberCell(c.StdErr), numberCell(c.Multiplier))
	}
	return append(cells, fmt.Sprint(r.Iterations), fmt.Sprint(r.EnvSteps), fmt.Sprintf("%.3f", r.Seconds))
}

func numberCell(x solver.Number) string {
	if !isFinite(float64(x)) {
		return ""
	}
	return strconv.FormatFloat(float64(x), 'g', -1, 64)
}

// asText keeps a spreadsheet from taking a value such as -2*mass for a formula.
func asText(cell string) string {
	if _, isNumber := asNumber(cell); !isNumber && strings.IndexAny(cell, "=+-@\t\r") == 0 {
		return "'" + cell
	}
	return cell
}
