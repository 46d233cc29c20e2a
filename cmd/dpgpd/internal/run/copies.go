package run

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/policy"
)

// InitFile is the run's copy of the policy that it started from.
const InitFile = "init.json"

// tablePattern matches the run's copies of the problem's tables, which are named by their digests.
const tablePattern = "table-*.csv"

func tableFile(digest string) string {
	return "table-" + filepath.Base(digest[:min(len(digest), 16)]) + ".csv"
}

func isCopy(name string) bool {
	table, _ := filepath.Match(tablePattern, name) // the patterns are constant
	numbers, _ := filepath.Match(numbersPattern, name)
	return table || numbers || name == ProblemFile || name == InitFile
}

// Digest identifies a policy, whatever its verdict, and is empty for none.
func Digest(p *policy.Policy) string {
	if p == nil {
		return ""
	}
	data, _ := withoutVerdict(p) // a policy that was trained or loaded has passed the same checks
	return digest(data)
}

func withoutVerdict(p *policy.Policy) ([]byte, error) {
	return feedback.Wrap[policy.Policy](feedback.Of(p)).MarshalJSON()
}

// copies holds the content of each file that makes the run stand alone.
func (r *Run) copies() (files map[string][]byte, err error) {
	files = map[string][]byte{}
	if r.Source.BuiltIn == "" {
		files[ProblemFile] = r.Source.Text
	}
	for name, sum := range r.tables {
		files[tableFile(sum)] = r.Source.Tables[name]
	}
	for _, n := range r.numbers {
		files[n.file()] = n.bytes()
	}
	if r.Given.Init != nil {
		files[InitFile], err = withoutVerdict(r.Given.Init)
	}
	return files, err
}

// readCopies reads the tables and the starting policy of a stored run.
func (r *Run) readCopies() (err error) {
	r.Source.Tables, r.Source.Stored = map[string][]byte{}, true
	for name, sum := range r.tables {
		if r.Source.Tables[name], err = r.readCopy(tableFile(sum), sum); err != nil {
			return err
		}
	}
	if err := r.readNumbers(); err != nil || r.init == "" {
		return err
	}
	data, err := r.readCopy(InitFile, r.init)
	if err != nil {
		return err
	}
	r.Given.Init = new(policy.Policy)
	r.Settings.Init = r.Given.Init
	return json.Unmarshal(data, r.Given.Init)
}

func (r *Run) readCopy(file, sum string) ([]byte, error) {
	data, err := os.ReadFile(r.Path(file))
	if err != nil {
		return nil, fault.Input("the run needs its own copy of a file: %w", err)
	}
	if digest(data) != sum {
		return nil, fault.Input("%s has changed since the run began: put it back as it was, line ends included", r.Path(file))
	}
	return data, nil
}

// Files lists the paths that the run is made of, which nothing else may be written over.
func (r *Run) Files() []string {
	files := r.Source.Files()
	for _, name := range []string{RecordFile, ProblemFile, FittedFile, InitFile, CheckpointFile, MetricsFile, PolicyFile, ResultFile, ReviewFile} {
		files = append(files, r.Path(name))
	}
	for _, sum := range r.tables {
		files = append(files, r.Path(tableFile(sum)))
	}
	for _, n := range r.numbers {
		files = append(files, r.Path(n.file()))
	}
	return files
}

// Owns reports whether a path is that of one of a run's files, even one that the run has yet to write.
func Owns(path string) bool {
	dir, name := filepath.Dir(path), filepath.Base(path)
	if folder := filepath.Base(dir); (folder == roundsFolder || folder == logsFolder) && StateOf(filepath.Dir(dir)) != Absent {
		return true
	}
	return StateOf(dir) != Absent && (isCopy(name) || slices.Contains([]string{RecordFile, FittedFile, CheckpointFile, previousFile, inheritedFile, MetricsFile, PolicyFile, ResultFile, ReviewFile, ReportFile}, name))
}
