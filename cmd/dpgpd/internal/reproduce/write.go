package reproduce

import (
	"encoding/csv"
	"fmt"
	"io"
	"path/filepath"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// write stores a problem's curves and their plot, and the table so far.
func (p *Plan) write(problem *envs.Problem, curves []curve, rows []Row) error {
	if len(curves) == 0 {
		return nil
	}
	if err := p.writeCSV("table.csv", tableRecords(rows)); err != nil {
		return err
	}
	if err := p.writeCSV(problem.Name()+".csv", curveRecords(curves)); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(p.dir, problem.Name()+".png"), func(w io.Writer) error {
		return drawCurves(w, model.Of(problem), curves, p.seeds)
	})
}

func (p *Plan) writeCSV(name string, records [][]string) error {
	return atomicfile.Write(filepath.Join(p.dir, name), func(w io.Writer) error { return csv.NewWriter(w).WriteAll(records) })
}

func record(fields ...any) []string {
	texts := make([]string, len(fields))
	for i, field := range fields {
		texts[i] = fmt.Sprint(field)
	}
	return texts
}

func tableRecords(rows []Row) [][]string {
	records := [][]string{{
		"problem", "method", "label", "seeds", "iterations", "objective_mean", "objective_sd", "paper_objective",
		"constraint_mean", "constraint_sd", "at_least", "circling", "env_steps",
	}}
	for _, r := range rows {
		records = append(records, record(r.Problem, r.Method, r.Label, r.Seeds, r.Iterations, r.Objective.Mean, r.Objective.SD, r.Paper,
			r.Constraint.Mean, r.Constraint.SD, r.Bound, r.Circling, r.EnvSteps))
	}
	return records
}

func curveRecords(curves []curve) [][]string {
	header := []string{"method", "iteration"}
	for _, name := range quantities {
		header = append(header, name+"_mean", name+"_sd")
	}
	records := [][]string{header}
	for _, c := range curves {
		for i, iteration := range c.iterations {
			fields := []any{c.method, iteration}
			for _, series := range c.series {
				fields = append(fields, series[i].Mean, series[i].SD)
			}
			records = append(records, record(fields...))
		}
	}
	return records
}
