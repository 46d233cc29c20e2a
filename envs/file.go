package envs

import (
	"github.com/dpgpd/dpgpd/envs/internal/reader"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/internal/smallfile"
)

// Parse reads the text of a problem file, as docs/problem-files.md describes it. filename appears
// in errors, and names a problem that states no name.
//
// set, which may be nil, replaces params and bounds by expressions. Its keys are param.NAME,
// bound.CONSTRAINT, or a bare name that is only one of those. The [solver] table is checked when
// the problem is trained.
func Parse(filename string, text []byte, set map[string]string) (*Problem, error) {
	spec, err := reader.Read(filename, text, set)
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
