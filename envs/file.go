package envs

import (
	"os"
	"path/filepath"

	"github.com/dpgpd/dpgpd/envs/internal/reader"
	"github.com/dpgpd/dpgpd/internal/csvtable"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/smallfile"
)

// Parse reads the text of a problem file, as docs/problem-files.md describes it. filename appears
// in errors, and names a problem that states no name.
//
// set, which may be nil, replaces params, bounds and the draws of noises by expressions. Its keys are param.NAME,
// bound.CONSTRAINT, noise.NAME, or a bare name that is only one of those. The [solver] table is checked when
// the problem is trained. The files of [data] are read from beside filename.
func Parse(filename string, text []byte, set map[string]string) (*Problem, error) {
	return ParseWith(filename, text, set, nil)
}

// ParseWith is Parse with a function that supplies the files of [data]. It is asked once for each,
// by the path that the problem states. A nil function is DataBeside(filename).
func ParseWith(filename string, text []byte, set map[string]string, read func(file string) ([]byte, error)) (*Problem, error) {
	return ParseFrom(filename, text, set, Sources{ReadFile: read})
}

// Sources is what a problem is read with, beside its text. A stored run uses it to get its problem as it was.
type Sources = reader.Sources

// ParseFrom is Parse with other Sources. A nil ReadFile is DataBeside(filename).
func ParseFrom(filename string, text []byte, set map[string]string, from Sources) (*Problem, error) {
	if from.ReadFile == nil {
		from.ReadFile = DataBeside(filename)
	}
	spec, err := reader.Read(filename, text, set, from)
	if err != nil {
		return nil, err
	}
	return model.Wrap[Problem](spec), nil
}

// ReadFile is Parse on the file at path.
func ReadFile(path string, set map[string]string) (*Problem, error) {
	text, err := smallfile.Read(path, model.MaxFileSize)
	if err != nil {
		return nil, err
	}
	return Parse(path, text, set)
}

// DataBeside returns the function that reads data files by paths relative to a problem file.
func DataBeside(filename string) func(file string) ([]byte, error) {
	return func(file string) ([]byte, error) {
		if !filepath.IsAbs(file) {
			file = filepath.Join(filepath.Dir(filename), file)
		}
		if info, err := os.Stat(file); err == nil && info.Size() > csvtable.MaxBytes {
			return nil, fault.Input("%s: the file is too large: the limit is %d MB", file, csvtable.MaxBytes>>20)
		}
		return smallfile.Read(file, csvtable.MaxBytes)
	}
}
