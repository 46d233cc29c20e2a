package problemarg

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

func (s Source) readTable(name string) ([]byte, error) {
	if data, ok := s.Tables[name]; ok {
		return data, nil
	}
	if s.Stored {
		return nil, fault.Input("the run has no copy of %.200q", name)
	}
	data, err := envs.DataBeside(s.File)(name)
	if err == nil && s.Tables != nil {
		s.Tables[name] = data
	}
	return data, err
}

// ReadTablesOf reads the files that go by the names of another's tables, as far as it can.
func (s Source) ReadTablesOf(other Source) {
	for name := range other.Tables {
		_, _ = s.readTable(name) // one that is left out makes the two differ
	}
}

// setTableKey takes NAME.KEY, for an entry of [data], which is then read afresh.
func (s *Source) setTableKey(entry, value string) {
	set, key := &s.Set, "data."+entry
	if s.Unread {
		set = &s.Settled
	}
	if *set == nil {
		*set = map[string]string{}
	}
	if (*set)[key] != value {
		s.Numbers = slices.DeleteFunc(slices.Clone(s.Numbers), func(d model.Data) bool { return strings.HasPrefix(entry, d.Name+".") })
	}
	(*set)[key] = value
}

// Files lists the problem's file and those of its tables.
func (s Source) Files() []string {
	files := []string{s.File}
	for name := range s.Tables {
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(s.File), name)
		}
		files = append(files, name)
	}
	return files
}

// TableDigests holds the SHA-256 of each of Tables, and is nil if there are none.
func (s Source) TableDigests() (digests map[string]string) {
	for name, data := range s.Tables {
		if digests == nil {
			digests = map[string]string{}
		}
		digests[name] = fmt.Sprintf("%x", sha256.Sum256(data))
	}
	return digests
}

// TablesChanged reports whether a file that a table came from now says something else.
func (s Source) TablesChanged() bool {
	for name, data := range s.Tables {
		if now, err := envs.DataBeside(s.File)(name); err == nil && !bytes.Equal(now, data) {
			return true
		}
	}
	return false
}
