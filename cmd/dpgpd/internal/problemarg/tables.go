package problemarg

import (
	"bytes"
	"crypto/sha256"
	"fmt"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/fault"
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
