package run

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/policy"
	"github.com/dpgpd/dpgpd/solver"
)

// logsFolder holds the batches of a run that learns, numbered from 1. They are all that it resumes from.
const logsFolder = "logs"

// The endings of a batch's files. A batch is stored once it has its log.
const (
	logEnding    = ".csv"
	policyEnding = ".policy.json"
	valuesEnding = ".json"
)

// batchValues is what a batch holds besides its log and its policy.
type batchValues struct {
	Format  int               `json:"format"`
	Explore float64           `json:"explore"`
	Values  [][]solver.Number `json:"values"`
}

// logbook stores a run's batches.
type logbook struct {
	dir     string
	count   int
	partial string // where the latest call wrote its log, until that is stored
}

func (b *logbook) path(number int, ending string) string {
	return filepath.Join(b.dir, fmt.Sprintf("%03d%s", number, ending))
}

// open reads the batches so far.
func (b *logbook) open() (past []solver.Batch, err error) {
	if err := os.MkdirAll(b.dir, 0o777); err != nil {
		return nil, cannotWrite(b.dir, err)
	}
	atomicfile.Tidy(b.dir)
	logs, _ := fs.Glob(os.DirFS(b.dir), "[0-9][0-9][0-9]"+logEnding) // the pattern is constant
	// Counting them, and not stopping at a gap, keeps a later one from being written over.
	for b.count < len(logs) || exists(b.path(b.count+1, logEnding)) {
		b.count++
		batch, err := b.read(b.count)
		if err != nil {
			return nil, fault.Input("the run needs each batch in %s: %w", b.dir, err)
		}
		past = append(past, batch)
	}
	return past, nil
}

func (b *logbook) read(number int) (batch solver.Batch, err error) {
	batch.Log.Name = b.path(number, logEnding)
	if batch.Log.Text, err = envs.DataBeside(".")(batch.Log.Name); err != nil {
		return batch, err
	}
	if batch.Policy, err = policy.Load(b.path(number, policyEnding)); err != nil {
		return batch, err
	}
	var stored batchValues
	err = ReadJSON(b.path(number, valuesEnding), format, &stored)
	batch.Explore, batch.Values = stored.Explore, converted[float64](stored.Values)
	return batch, err
}

// nextPartial names a new file for a call's log, so that those of failed calls stay.
func (b *logbook) nextPartial() string {
	for try := 1; ; try++ {
		if b.partial = b.path(b.count+1, fmt.Sprint(".partial-", try, logEnding)); !exists(b.partial) {
			return b.partial
		}
	}
}

// add stores a batch. Its log comes last, and the partial one goes only once that is on disk.
func (b *logbook) add(batch solver.Batch) error {
	number := b.count + 1
	if err := batch.Policy.Save(b.path(number, policyEnding)); err != nil {
		return err
	}
	if err := WriteJSON(b.path(number, valuesEnding), batchValues{format, batch.Explore, converted[solver.Number](batch.Values)}); err != nil {
		return err
	}
	if err := atomicfile.WriteBytes(b.path(number, logEnding), batch.Log.Text); err != nil {
		return err
	}
	os.Remove(b.partial)
	b.count, b.partial = number, ""
	return nil
}

func converted[To, From ~float64](rows [][]From) [][]To {
	all := make([][]To, len(rows))
	for i, row := range rows {
		for _, value := range row {
			all[i] = append(all[i], To(value))
		}
	}
	return all
}
