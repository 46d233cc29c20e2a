package sweep

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/run"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/solver"
)

// The files of a sweep.
const (
	RecordFile   = "sweep.json" // a folder is a sweep once it has this
	TableFile    = "sweep.csv"
	ReportFile   = "report.html"
	PointsFolder = "points"

	errorSuffix = ".error" // beside the folder of a point that failed
	lockFile    = ".lock"
)

// format is the version of a Summary's JSON. sweep.json has that of its runs.
const format = 1

// record is the content of sweep.json.
type record struct {
	Format    int             `json:"format"`
	Problem   identity        `json:"problem"`
	Settings  solver.Settings `json:"settings"`
	Precision string          `json:"precision"`
	Init      string          `json:"init_sha256,omitempty"`
	Grid
	// Shards is the number that the sweep was last split into.
	Shards int `json:"shards"`
}

// identity tells problems apart, wherever each machine finds the file.
type identity struct {
	Name    string `json:"name"`
	BuiltIn string `json:"built_in,omitempty"`
	SHA256  string `json:"sha256,omitempty"`
	Tables  string `json:"tables_sha256,omitempty"`
}

func identify(from problemarg.Source) identity {
	if from.BuiltIn != "" {
		return identity{BuiltIn: from.BuiltIn}
	}
	id := identity{SHA256: fmt.Sprintf("%x", sha256.Sum256(from.Text))}
	if digests := from.TableDigests(); digests != nil {
		id.Tables = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", digests))) // a map prints in order
	}
	return id
}

// IsIn reports whether a folder holds a sweep.
func IsIn(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, RecordFile))
	return err == nil
}

// Owns reports whether a path is that of one of a sweep's own files.
func Owns(path string) bool {
	return IsIn(filepath.Dir(path)) && slices.Contains([]string{RecordFile, TableFile, ReportFile}, filepath.Base(path))
}

// PredatesNumbers reports whether a folder holds a sweep whose runs have tables, but not their numbers.
func PredatesNumbers(dir string) bool {
	r, err := readRecord(dir)
	return err == nil && r.Problem.Tables != "" && r.Format < run.NumbersFormat
}

func readRecord(dir string) (*record, error) {
	var r record
	path := filepath.Join(dir, RecordFile)
	if err := run.ReadJSON(path, run.LatestFormat, &r); err != nil {
		return nil, err
	}
	if checkSize(r.Axes, len(r.Seeds)) != nil || r.Shards < 1 || r.Shards > MaxPoints {
		return nil, fault.Input("%s is damaged: its axes, seeds or shards are out of range", path)
	}
	return &r, nil
}

// locked runs change while no other process changes the folder's own files.
func locked(ctx context.Context, dir string, change func() error) error {
	const retry = 20 * time.Millisecond
	held := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	defer held.Close()
	if _, err := held.TryLockContext(ctx, retry); err != nil {
		return fmt.Errorf("cannot lock %s: %w", dir, err)
	}
	return change()
}

// claim makes dir this sweep's folder, or joins or extends the sweep that is there.
func (p *Plan) claim(ctx context.Context, dir string, shards int) error {
	if err := checkVacant(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return locked(ctx, dir, func() error {
		p.Shards = max(shards, 1)
		stored, err := readRecord(dir)
		if err == nil {
			err = p.follow(stored, dir)
		} else if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err == nil && !reflect.DeepEqual(stored, &p.record) {
			err = run.WriteJSON(filepath.Join(dir, RecordFile), p.record)
		}
		if err != nil {
			return err
		}
		// Made here, so that no point that gives up takes it away under the others.
		return os.MkdirAll(filepath.Join(dir, PointsFolder), 0o777)
	})
}

// checkVacant passes a folder that is missing, holds a sweep, or holds what the start of one leaves.
func checkVacant(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.Input("--out: %w", err)
	}
	foreign := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		leftover, _ := filepath.Match(atomicfile.Leftovers, entry.Name()) // the pattern is constant
		return !leftover && entry.Name() != lockFile && entry.Name() != "lost+found"
	})
	// Another shard may be starting. It writes the record before all else, so look for that last.
	if foreign && !IsIn(dir) {
		return fault.Input("%s is not empty, and holds no sweep: choose a new or empty folder", dir)
	}
	return nil
}

// follow accepts a stored sweep whose every point is also one of this plan's.
func (p *Plan) follow(stored *record, dir string) error {
	if difference := p.difference(stored); difference != "" {
		return fault.Input("%s holds another sweep: %s.\nChoose another --out, or repeat that sweep's command; you may add seeds and values to it.", dir, difference)
	}
	if len(stored.points()) == len(p.points()) {
		p.Grid = stored.Grid // shards agree on the order of the points, however each spells it
	}
	return nil
}

func (p *Plan) difference(stored *record) string {
	switch {
	case stored.Problem.Name != p.Problem.Name:
		return fmt.Sprintf("its problem is %.60q", stored.Problem.Name)
	case stored.Problem.SHA256 == p.Problem.SHA256 && stored.Problem.Tables != p.Problem.Tables:
		return fmt.Sprintf("a table has changed since it began (each run in %s has a copy of those that it used)", PointsFolder)
	case stored.Init != p.Init:
		return "its --init is another"
	case stored.Problem != p.Problem:
		return fmt.Sprintf("the problem has changed since it began (each run in %s has a copy of the file that it used)", PointsFolder)
	case stored.Precision != p.Precision:
		return "its precision is " + stored.Precision
	case !reflect.DeepEqual(stored.Settings, p.Settings):
		was, _ := json.Marshal(stored.Settings) // checked settings hold no NaN
		now, _ := json.Marshal(p.Settings)
		return fmt.Sprintf("its flags give the settings %s, not %s", was, now)
	}
	for _, axis := range p.Axes {
		if find(stored.Axes, axis.Key) < 0 {
			return "it does not set " + axis.Key
		}
	}
	for _, axis := range stored.Axes {
		if i := find(p.Axes, axis.Key); i < 0 || !includes(p.Axes[i].Values, axis.Values) {
			return fmt.Sprintf("it sets %s=%.200s", axis.Key, strings.Join(axis.Values, ","))
		}
	}
	if !includes(p.Seeds, stored.Seeds) {
		return fmt.Sprintf("it has %d seeds, from %d to %d", len(stored.Seeds), slices.Min(stored.Seeds), slices.Max(stored.Seeds))
	}
	return ""
}

func includes[T comparable](all, some []T) bool {
	return !slices.ContainsFunc(some, func(x T) bool { return !slices.Contains(all, x) })
}
