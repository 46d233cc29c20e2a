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

// format is the version of run.json, result.json and the checkpoint.
const format = 1

// maxJSONSize is far above any run.json or result.json.
const maxJSONSize = 16 << 20

// record is the content of run.json.
type record struct {
	Format   int             `json:"format"`
	Problem  problemRecord   `json:"problem"`
	Settings solver.Settings `json:"settings"`
	Given    solver.Settings `json:"given"`
	Backend  Backend         `json:"backend"`
	Moves    []string        `json:"moves,omitempty"`
	Judged   seal            `json:"judged,omitzero"`
}

type problemRecord struct {
	BuiltIn string            `json:"built_in,omitempty"`
	File    string            `json:"file,omitempty"`
	SHA256  string            `json:"sha256,omitempty"`
	Set     map[string]string `json:"set,omitempty"`
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func (r *Run) record() record {
	problem := problemRecord{BuiltIn: r.Source.BuiltIn, Set: r.Source.Set}
	if problem.BuiltIn == "" {
		problem.File, problem.SHA256 = r.Source.File, digest(r.Source.Text)
		if absolute, err := filepath.Abs(problem.File); err == nil && !r.stored {
			problem.File = absolute
		}
	}
	return record{format, problem, r.Settings, r.Given, r.Backend, r.moves, r.seal}
}

// fingerprint ties a checkpoint to the problem and the settings that made it.
func (r *Run) fingerprint() string {
	problem := r.record().Problem
	problem.File = ""
	text, _ := json.Marshal([]any{problem, r.Settings}) // checked settings hold no NaN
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
	if err := ReadJSON(r.Path(RecordFile), &stored); errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Input("there is %w in %s: it has no %s", ErrNoRun, dir, RecordFile)
	} else if err != nil {
		return nil, err
	}
	r.Source = problemarg.Source{BuiltIn: stored.Problem.BuiltIn, File: stored.Problem.File, Set: stored.Problem.Set}
	r.Settings, r.Given, r.Backend, r.moves, r.seal = stored.Settings, stored.Given, stored.Backend, stored.Moves, stored.Judged
	if r.Source.BuiltIn != "" {
		return r, nil
	}
	var err error
	if r.Source.Text, err = smallfile.Read(r.Path(ProblemFile), model.MaxFileSize); err != nil {
		return nil, err
	}
	if digest(r.Source.Text) != stored.Problem.SHA256 {
		return nil, fault.Input("%s has changed since the run began: put it back as it was, line ends included. To try a change, use eval --set, or train a copy", r.Path(ProblemFile))
	}
	return r, nil
}

// FileChanged reports whether the file that the run's problem came from now says something else.
func (r *Run) FileChanged() bool {
	if info, err := os.Stat(r.Source.File); err != nil || !info.Mode().IsRegular() {
		return false // reading a pipe again could block
	}
	text, err := smallfile.Read(r.Source.File, model.MaxFileSize)
	return err == nil && !bytes.Equal(text, r.Source.Text)
}

// errLater matches the error of a file that only a later version can read.
var errLater = errors.New("upgrade dpgpd")

// decodeJSON reads the format first, since a later one may differ in anything else.
func decodeJSON(path string, data []byte, into any) error {
	var head struct{ Format int }
	err := json.Unmarshal(data, &head)
	switch {
	case err != nil:
	case head.Format > format:
		return fault.Input("%s has format %d, and this version reads up to format %d: %w", path, head.Format, format, errLater)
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

// ReadJSON reads a stored file. It refuses a later format, and names damage.
func ReadJSON(path string, into any) error {
	data, err := smallfile.Read(path, maxJSONSize)
	if err != nil {
		return err
	}
	return decodeJSON(path, data, into)
}

// WriteJSON replaces a stored file whole, or not at all.
func WriteJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, append(data, '\n'))
}
