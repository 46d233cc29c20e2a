package run

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// checkpoint is stored as one line of JSON, the trainer's state, and the SHA-256 of both.
type checkpoint struct {
	Format      int    `json:"format"`
	Fingerprint string `json:"fingerprint"`
	Iteration   int    `json:"iteration"`
	Metrics     extent `json:"metrics"`
	state       []byte
}

// writeCheckpoint keeps the one that it replaces, in case this one is damaged later.
func (r *Run) writeCheckpoint(c checkpoint) error {
	header, err := json.Marshal(c)
	if err != nil {
		return err
	}
	data := slices.Concat(header, []byte{'\n'}, c.state)
	sum := sha256.Sum256(data)
	if err := os.Rename(r.Path(CheckpointFile), r.Path(previousFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return cannotWrite(r.Dir, err)
	}
	return atomicfile.WriteBytes(r.Path(CheckpointFile), append(data, sum[:]...))
}

func (r *Run) readCheckpoint(file string) (*checkpoint, error) {
	path := r.Path(file)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var c checkpoint
	header, _, _ := bytes.Cut(data, []byte{'\n'})
	if err := decodeJSON(path, header, format, &c); errors.Is(err, errLater) {
		return nil, err
	}
	end := len(data) - sha256.Size
	if end <= len(header) || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return nil, fmt.Errorf("%s is cut off or %w", path, errDamaged)
	}
	if c.Fingerprint != r.fingerprint() {
		return nil, fault.Input("%s is of other settings than %s now has: put back the one that changed, or delete the checkpoints to start again", path, RecordFile)
	}
	c.state = data[len(header)+1 : end]
	return &c, nil
}

// bestCheckpoint returns the newest sound checkpoint that metrics.csv still agrees with, else the
// newest sound one, else nil. It sets the damaged ones aside.
func (s *session) bestCheckpoint() (best *checkpoint, withMetrics bool, err error) {
	for _, file := range []string{CheckpointFile, previousFile} {
		c, err := s.run.readCheckpoint(file)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case errors.Is(err, errDamaged):
			if err := s.setAside(file, err.Error()); err != nil {
				return nil, false, err
			}
		case err != nil:
			return nil, false, err
		case c.Metrics.isIn(s.run.Path(MetricsFile)):
			return c, true, nil
		case best == nil:
			best = c
		}
	}
	return best, false, nil
}

// setAside keeps a file that the run cannot use, under another name.
func (s *session) setAside(file, why string) error {
	aside := file + ".damaged"
	if err := os.Rename(s.run.Path(file), s.run.Path(aside)); err != nil {
		return cannotWrite(s.run.Dir, err)
	}
	s.note("%s; it is kept as %s", why, aside)
	return nil
}

// inherit starts the trainer from the policy that an earlier release saved, if there is or ever was one to take over.
func (s *session) inherit(earlier bool) error {
	path := s.run.Path(inheritedFile)
	if earlier && !exists(path) && exists(s.run.Path(PolicyFile)) {
		data, err := os.ReadFile(s.run.Path(PolicyFile))
		if err == nil {
			err = atomicfile.WriteBytes(path, data)
		}
		if err != nil {
			return cannotWrite(s.run.Dir, err)
		}
	}
	if !exists(path) {
		return nil
	}
	settings := s.run.Settings
	var err error
	if settings.Init, err = policy.Load(path); err == nil {
		s.trainer, err = solver.NewTrainer(s.run.problem, s.backend, settings)
	}
	return err
}

// restore takes the trainer and the metrics back to the best checkpoint, if there is one.
func (s *session) restore() error {
	c, withMetrics, err := s.bestCheckpoint()
	if err != nil {
		return err
	}
	if err := s.inherit(c != nil && solver.StartsAgain(c.state)); err != nil {
		return err
	}
	if c == nil {
		s.note("resuming %s from the start", s.run.Dir)
		return nil
	}
	if err := s.trainer.Restore(c.state); err != nil {
		return fmt.Errorf("%s: %w", s.run.Dir, err)
	}
	s.iteration = c.Iteration
	s.note("resuming %s after iteration %d", s.run.Dir, c.Iteration)
	if withMetrics {
		s.metrics, s.saved = metrics{path: s.metrics.path, written: c.Metrics}, c.Iteration
		return nil
	}
	// Days of training are worth more than their log.
	if exists(s.metrics.path) {
		err = s.setAside(MetricsFile, s.metrics.path+" has changed since the checkpoint")
	}
	s.note("%s starts again at iteration %d", s.metrics.path, c.Iteration+1)
	return err
}
