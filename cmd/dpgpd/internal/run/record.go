package run

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dpgpd/dpgpd/cmd/dpgpd/internal/problemarg"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/smallfile"
	"github.com/dpgpd/dpgpd/solver"
)

const (
	// format is the version of result.json, of the checkpoint, and of a run.json that needs no more.
	format = 1
	// networkFormat is that of a run.json or sweep.json that format 1 cannot hold.
	networkFormat = 2
	// policyFormat is the latest of policy.json.
	policyFormat = 4
	// NumbersFormat is that of a run.json or sweep.json with the numbers of tables.
	NumbersFormat = 3
	// learningFormat is that of a run.json whose model is fitted to a simulator's logs.
	learningFormat = 4
	// LatestFormat is the highest that this version reads.
	LatestFormat = learningFormat
)

// FormatOf is the format of a run or a sweep of that problem and those settings.
func FormatOf(spec *model.Spec, from problemarg.Source, s solver.Settings) int {
	network := s.Hidden != "" || s.Memory != nil || s.Features == "neural" || spec.FeatureKind == "neural" || spec.Hidden != nil || spec.Memory > 0
	if len(spec.Data) > 0 && !from.Unread {
		return NumbersFormat
	}
	if network || s.Init != nil || s.Width != 0 || len(from.Tables) > 0 || spec.HasOwnParts() {
		return networkFormat
	}
	return format
}

// maxJSONSize is far above any run.json or result.json.
const maxJSONSize = 16 << 20

// record is the content of run.json.
type record struct {
	Format     int               `json:"format"`
	Problem    problemRecord     `json:"problem"`
	Settings   solver.Settings   `json:"settings"`
	Given      solver.Settings   `json:"given"`
	Backend    Backend           `json:"backend"`
	Moves      []string          `json:"moves,omitempty"`
	Judged     seal              `json:"judged,omitzero"`
	Init       string            `json:"init_sha256,omitempty"`
	Simulation *Simulation       `json:"simulator,omitempty"`
	Settled    map[string]string `json:"settled,omitempty"`
}

type problemRecord struct {
	BuiltIn string            `json:"built_in,omitempty"`
	File    string            `json:"file,omitempty"`
	Folder  string            `json:"folder,omitempty"` // from which File was given
	SHA256  string            `json:"sha256,omitempty"`
	Set     map[string]string `json:"set,omitempty"`
	Tables  map[string]string `json:"tables,omitempty"`
	Moved   []movedBound      `json:"moved_bounds,omitempty"`
	Numbers []storedNumbers   `json:"numbers,omitempty"`
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (r *Run) record() record {
	problem := problemRecord{BuiltIn: r.Source.BuiltIn, Set: r.Source.Set, Tables: r.tables, Moved: r.moved, Numbers: r.numbers}
	if problem.BuiltIn == "" {
		problem.File, problem.Folder, problem.SHA256 = r.file, r.folder, digest(r.Source.Text)
	}
	version := format
	if r.problem != nil { // it is built before any record is written
		version = FormatOf(model.Of(r.problem), r.Source, r.Settings)
	}
	if r.Simulation != nil {
		version = max(version, networkFormat)
	}
	if r.Learns() {
		version = learningFormat
	}
	return record{version, problem, r.Settings, r.Given, r.Backend, r.moves, r.seal, r.init, r.Simulation, r.Source.Settled}
}

// fingerprint ties a checkpoint to the problem and the settings that made it.
func (r *Run) fingerprint() string {
	problem := r.record().Problem
	problem.File, problem.Folder = "", ""
	parts := []any{problem, r.Settings}
	if r.init != "" || r.Simulation != nil {
		parts = append(parts, r.init, r.Simulation)
	}
	text, _ := json.Marshal(parts) // checked settings hold no NaN
	return digest(text)
}

// Open reads the run in dir. It takes no lock, so it works while the run trains.
func Open(dir string) (*Run, error) {
	r := &Run{Dir: dir, stored: true}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fault.Input("there is %w at %s: it is a file, and a run is a folder that train has made", ErrNoRun, dir)
	} else if errors.Is(err, fs.ErrNotExist) || dir == "" {
		return nil, fault.Input("there is %w at %q: no such folder", ErrNoRun, dir)
	}
	var stored record
	if err := ReadJSON(r.Path(RecordFile), LatestFormat, &stored); errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Input("there is %w in %s: it has no %s", ErrNoRun, dir, RecordFile)
	} else if err != nil {
		return nil, err
	}
	r.file, r.folder = stored.Problem.File, stored.Problem.Folder
	r.Source = problemarg.Source{BuiltIn: stored.Problem.BuiltIn, File: r.locate(), Set: stored.Problem.Set, Settled: stored.Settled}
	r.numbers, r.Source.Unread = stored.Problem.Numbers, stored.Problem.Numbers == nil && stored.Problem.Tables != nil
	r.Settings, r.Given, r.Backend, r.moves, r.seal = stored.Settings, stored.Given, stored.Backend, stored.Moves, stored.Judged
	r.init, r.tables, r.moved, r.Simulation = stored.Init, stored.Problem.Tables, stored.Problem.Moved, stored.Simulation
	err := r.readCopies()
	if err != nil {
		return nil, err
	}
	if r.Source.BuiltIn != "" {
		return r, nil
	}
	if r.Source.Text, err = smallfile.Read(r.Path(ProblemFile), model.MaxFileSize); err != nil {
		return nil, err
	}
	if digest(r.Source.Text) != stored.Problem.SHA256 {
		return nil, fault.Input("%s has changed since the run began: put it back as it was, line ends included. To try a change, use eval --set, or train a copy", r.Path(ProblemFile))
	}
	return r, nil
}

// locate finds the problem's file from any folder. If the project has moved, or the run did not
// store where it was trained, that is most often a folder above it.
func (r *Run) locate() string {
	if r.file == "" || filepath.IsAbs(r.file) {
		return r.file
	}
	if path := filepath.Join(r.folder, r.file); r.folder != "" && exists(path) {
		return path
	}
	dir, err := filepath.Abs(r.Dir)
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if path := filepath.Join(filepath.Dir(dir), r.file); exists(path) {
			return path
		}
	}
	return r.file
}

// FileChanged reports whether the file that the run's problem came from, or one of its tables, now says something else.
func (r *Run) FileChanged() bool {
	if info, err := os.Stat(r.Source.File); err != nil || !info.Mode().IsRegular() {
		return false // reading a pipe again could block
	}
	text, err := smallfile.Read(r.Source.File, model.MaxFileSize)
	return err == nil && !bytes.Equal(text, r.Source.Text) || r.Source.TablesChanged()
}

// errLater matches the error of a file that only a later version can read.
var errLater = errors.New("upgrade dpgpd")

// decodeJSON reads the format first, since a later one may differ in anything else.
func decodeJSON(path string, data []byte, latest int, into any) error {
	var head struct{ Format int }
	err := json.Unmarshal(data, &head)
	switch {
	case err != nil:
	case head.Format > latest:
		return fault.Input("%s has format %d, and this version reads up to format %d: %w", path, head.Format, latest, errLater)
	case head.Format < 1:
		err = errors.New("it states no format")
	default:
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fault.Input("%s is %w: %w", path, errDamaged, err)
	}
	return nil
}

var errDamaged = errors.New("damaged")

// ReadJSON reads a stored file. It refuses a format past the latest, and names damage.
func ReadJSON(path string, latest int, into any) error {
	data, err := smallfile.Read(path, maxJSONSize)
	if err != nil {
		return err
	}
	return decodeJSON(path, data, latest, into)
}

// WriteJSON replaces a stored file whole, or not at all.
func WriteJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, append(data, '\n'))
}
