package run

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// defaultParent holds the runs that were given no folder.
const defaultParent = "runs"

// State is how far a run has come.
type State int

// The states.
const (
	Absent State = iota
	Unfinished
	Locked // a process is training it
	Finished
)

// StateOf looks at a folder, and changes nothing.
func StateOf(dir string) State {
	if !exists(filepath.Join(dir, RecordFile)) {
		return Absent
	}
	if exists(filepath.Join(dir, ResultFile)) {
		return Finished
	}
	probe := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	if free, err := probe.TryRLock(); err == nil && !free {
		return Locked
	}
	return Unfinished
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// lock makes this the run's only writer. The system lets go of it when the process dies.
func lock(dir string) (*flock.Flock, error) {
	// StateOf holds the lock for an instant, so one refusal proves nothing.
	const patience, retry = 200 * time.Millisecond, 10 * time.Millisecond
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	held := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))
	locked, err := held.TryLock()
	if err == nil && !locked {
		_, err = held.TryLockContext(ctx, retry)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, inUse(dir)
	}
	if err != nil {
		return nil, cannotWrite(dir, err)
	}
	return held, nil
}

// cannotWrite names the folder that the user knows, in place of a hidden file's path.
func cannotWrite(dir string, err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Errorf("cannot write to %s: %w", dir, err)
}

func isLeftover(name string) bool {
	matched, _ := filepath.Match(atomicfile.Leftovers, name) // the pattern is constant
	return matched
}

// checkVacant passes a folder that is missing, or holds no more than a killed start leaves.
func checkVacant(dir string) error {
	if exists(filepath.Join(dir, RecordFile)) {
		return fault.Input("%s already holds a run: choose another --out, or go on with: %s", dir, ResumeCommand(dir))
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.Input("%w", cannotWrite(dir, err))
	}
	begun := exists(filepath.Join(dir, lockFile))
	for _, entry := range entries {
		name := entry.Name()
		if ours := name == lockFile || isLeftover(name) || begun && isCopy(name); !ours {
			return fault.Input("%s is not empty: a run needs a new or empty folder", dir)
		}
	}
	return nil
}

// create stores a new run and locks it. undo takes back all that it made.
func (r *Run) create() (held *flock.Flock, undo func(), err error) {
	parent := defaultParent
	if r.Dir != "" {
		parent = filepath.Dir(filepath.Clean(r.Dir))
	}
	made, err := makeParents(parent)
	switch {
	case err != nil:
		err = cannotWrite(parent, err)
	case exists(r.Dir):
		held, err = r.fillEmptyFolder()
	default:
		if err = r.makeFolder(parent); err == nil {
			made = slices.Insert(made, 0, r.Dir)
			held, err = r.lockUntouched()
		}
	}
	if err != nil {
		removeEach(made)
		return nil, nil, err
	}
	r.stored = true
	return held, func() {
		held.Close()
		copies, _ := r.copies() // they were made above
		for file := range copies {
			os.Remove(r.Path(file))
		}
		removeEach(append([]string{r.Path(PolicyFile), r.Path(RecordFile), r.Path(lockFile)}, made...))
		r.stored = false
	}, nil
}

// lockUntouched locks a folder that was just made. Another process may have resumed the run first,
// and even finished it, and then it is no longer this one's to start.
func (r *Run) lockUntouched() (*flock.Flock, error) {
	held, err := lock(r.Dir)
	if err == nil && exists(r.Path(MetricsFile)) { // the first file of any save
		held.Close()
		return nil, inUse(r.Dir)
	}
	return held, err
}

// makeParents is os.MkdirAll, and lists the folders that it made, innermost first.
func makeParents(dir string) (made []string, err error) {
	for missing := dir; !exists(missing) && missing != filepath.Dir(missing); missing = filepath.Dir(missing) {
		if _, err := os.Lstat(missing); err == nil {
			break // a dangling link, which is the user's
		}
		made = append(made, missing)
	}
	return made, os.MkdirAll(dir, 0o777)
}

// removeEach removes files and empty folders, as far as it can.
func removeEach(paths []string) {
	for _, path := range paths {
		os.Remove(path)
	}
}

// makeFolder fills a hidden folder and renames it, so that the run's folder is resumable from the
// moment that it exists.
func (r *Run) makeFolder(parent string) error {
	hidden := filepath.Join(parent, strings.Replace(atomicfile.Leftovers, "*", rand.Text(), 1))
	defer os.RemoveAll(hidden)
	err := os.Mkdir(hidden, 0o777)
	if err == nil {
		err = r.writeRecord(hidden)
	}
	if err != nil {
		return cannotWrite(parent, err)
	}
	for {
		dir := r.Dir
		if dir == "" {
			dir = nextFolder(parent, r.problem.Name())
		}
		switch err := os.Rename(hidden, filepath.Clean(dir)); {
		case err == nil:
			r.Dir = dir
			return nil
		case !exists(dir):
			return cannotWrite(dir, err)
		case r.Dir != "":
			return inUse(dir)
		}
	}
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9_]+`)

// nextFolder numbers a problem's runs from 1, after the highest so far.
func nextFolder(parent, problem string) string {
	const longestName = 40
	name := unsafeInName.ReplaceAllString(strings.ToLower(problem), "-")
	prefix := cmp.Or(strings.Trim(name[:min(len(name), longestName)], "-"), "run") + "-"
	entries, _ := os.ReadDir(parent) // the names are tried below in any case
	number := 1
	for _, entry := range entries {
		suffix, found := strings.CutPrefix(entry.Name(), prefix)
		if n, err := strconv.Atoi(suffix); found && err == nil {
			number = max(number, n+1)
		}
	}
	for exists(filepath.Join(parent, prefix+strconv.Itoa(number))) {
		number++
	}
	return filepath.Join(parent, prefix+strconv.Itoa(number))
}

// fillEmptyFolder uses a folder that the user made, which may be a mount point.
func (r *Run) fillEmptyFolder() (*flock.Flock, error) {
	if err := stillVacant(r.Dir); err != nil {
		return nil, err
	}
	held, err := lock(r.Dir)
	if err != nil {
		return nil, err
	}
	// Another process may have come and gone since the check above.
	if err = stillVacant(r.Dir); err == nil {
		err = r.writeRecord(r.Dir)
	}
	if err != nil {
		held.Close()
		return nil, err
	}
	return held, nil
}

// stillVacant is checkVacant for a folder that passed it before, so that a run there is a rival's.
func stillVacant(dir string) error {
	err := checkVacant(dir)
	if err != nil && exists(filepath.Join(dir, RecordFile)) {
		return inUse(dir)
	}
	return err
}

func inUse(dir string) error { return fault.Input("%s is in use: %w", dir, ErrLocked) }

func (r *Run) writeRecord(dir string) error {
	copies, err := r.copies()
	if err != nil {
		return err
	}
	for file, data := range copies {
		if err := atomicfile.WriteBytes(filepath.Join(dir, file), data); err != nil {
			return err
		}
	}
	return WriteJSON(filepath.Join(dir, RecordFile), r.record())
}

// tidy clears away what killed writers left in a finished run, unless a process is at work there.
func (r *Run) tidy() {
	if len(atomicfile.LeftIn(r.Dir)) == 0 {
		return
	}
	if held, err := lock(r.Dir); err == nil {
		defer held.Close()
		atomicfile.Tidy(r.Dir)
	}
}
