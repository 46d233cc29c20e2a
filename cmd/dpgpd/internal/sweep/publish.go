package sweep

import (
	"context"
	"io"
	"path/filepath"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/report"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
)

// Publish merges the shards into the folder's table and page. It reads under the folder's lock, so
// of shards that end together, the last to write has seen them all.
func Publish(ctx context.Context, dir string) (s *Summary, err error) {
	err = locked(ctx, dir, func() error {
		atomicfile.Tidy(dir)
		if s, err = Read(dir); err != nil {
			return err
		}
		if err := atomicfile.Write(filepath.Join(dir, TableFile), s.writeTable); err != nil {
			return err
		}
		return atomicfile.Write(filepath.Join(dir, ReportFile), s.WritePage)
	})
	return s, err
}

// WritePage writes the sweep's report.
func (s *Summary) WritePage(w io.Writer) error {
	page := report.Sweep{Problem: s.Problem, Fixed: map[string]string{}, Gaps: s.Gaps()}
	for _, axis := range s.Axes {
		if len(axis.Values) == 1 {
			page.Fixed[axis.Key] = axis.Values[0]
		} else {
			page.Keys = append(page.Keys, axis.Key)
		}
	}
	for i, g := range s.Groups {
		o := g.Objective
		group := report.SweepGroup{Mean: float64(o.Mean), SD: float64(o.SD), Min: float64(o.Min), Max: float64(o.Max)}
		for _, key := range page.Keys {
			group.Values = append(group.Values, g.Set[key])
		}
		for _, p := range s.Points[i*len(s.Seeds):][:len(s.Seeds)] {
			group.Points = append(group.Points, report.SweepPoint{Name: filepath.Base(p.Run), State: p.State, Error: p.Error, Seed: p.Seed, Result: p.Result})
		}
		page.Groups = append(page.Groups, group)
	}
	return report.WriteSweep(w, page)
}
