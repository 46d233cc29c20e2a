package run

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/solver"
)

// ErrAltered matches the error of a result whose policy has been edited, replaced or removed.
var ErrAltered = errors.New("is not the policy that was judged")

// seal ties a result to the problem, the settings and the policy that it speaks of.
type seal struct {
	Fingerprint string `json:"fingerprint"`
	Policy      string `json:"policy_sha256"`
}

// policyDigest leaves out white space, which editors and Git change. It is empty if the file is
// missing or is not JSON.
func (r *Run) policyDigest() (string, error) {
	path := r.Path(PolicyFile)
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err := decodeJSON(path, data, policyFormat, new(struct{})); errors.Is(err, errLater) {
		return "", err
	}
	var compact bytes.Buffer
	if json.Compact(&compact, data) != nil {
		return "", nil
	}
	return digest(compact.Bytes()), nil
}

// writeResult writes result.json last, since that file says that the run has finished.
func (r *Run) writeResult(result *solver.Result) error {
	if err := r.writePolicy(result.Policy); err != nil {
		return err
	}
	policy, err := r.policyDigest()
	if err != nil {
		return err
	}
	r.seal = seal{r.fingerprint(), policy}
	if err := WriteJSON(r.Path(RecordFile), r.record()); err != nil {
		return err
	}
	os.Remove(r.Path(ReportFile)) // any is of the unfinished run
	return WriteJSON(r.Path(ResultFile), result)
}

// checkSeal reads run.json afresh, since another process may have finished the run since Open.
func (r *Run) checkSeal() error {
	var stored record
	if err := ReadJSON(r.Path(RecordFile), LatestFormat, &stored); err != nil {
		return err
	}
	if stored.Judged.Fingerprint != r.fingerprint() {
		return fault.Input("%s has other settings or params than the run finished with: put them back. To try a change, use eval --set", r.Path(RecordFile))
	}
	policy, err := r.policyDigest()
	if err == nil && policy != stored.Judged.Policy {
		return fault.Input("%s %w. To make that one again: %s", r.Path(PolicyFile), ErrAltered, r.ResumeCommand())
	}
	return err
}

// unfinish keeps an altered policy aside, and drops the result, which is about to be made again.
func (s *session) unfinish() error {
	if path := s.run.Path(PolicyFile); exists(path) {
		if err := s.setAside(PolicyFile, path+" "+ErrAltered.Error()); err != nil {
			return err
		}
	}
	return os.Remove(s.run.Path(ResultFile))
}
