package run

import (
	"errors"
	"io/fs"

	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

func (r *Run) unfinished() error {
	if StateOf(r.Dir) == Locked {
		return fault.Input("%s %w: it is training now", r.Dir, ErrUnfinished)
	}
	return fault.Input("%s %w: go on with: %s", r.Dir, ErrUnfinished, r.ResumeCommand())
}

// Policy reads the run's policy. That of an unfinished run is from its last checkpoint, and has
// not been judged.
func (r *Run) Policy() (*policy.Policy, error) {
	p, err := policy.Load(r.Path(PolicyFile))
	if errors.Is(err, fs.ErrNotExist) && !exists(r.Path(ResultFile)) {
		return nil, r.unfinished()
	}
	if err != nil {
		if altered := r.checkSeal(); errors.Is(altered, ErrAltered) {
			return nil, errors.Join(err, altered)
		}
	}
	return p, err
}

func (r *Run) writePolicy(p *policy.Policy) error {
	marshal := (*policy.Policy).MarshalJSON
	if r.IsRound() {
		marshal = withoutVerdict
	}
	data, err := marshal(p)
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(r.Path(PolicyFile), data)
}

// Result reads a finished run's result, without its Policy.
func (r *Run) Result() (*solver.Result, error) {
	var result solver.Result
	if err := ReadJSON(r.Path(ResultFile), format, &result); errors.Is(err, fs.ErrNotExist) {
		return nil, r.unfinished()
	} else if err != nil {
		return nil, err
	}
	if result.Status == "" {
		return nil, fault.Input("%s is %w: it has no status", r.Path(ResultFile), errDamaged)
	}
	if err := r.checkSeal(); err != nil {
		return nil, err
	}
	return &result, nil
}
