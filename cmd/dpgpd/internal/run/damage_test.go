package run

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend"
	"github.com/dpgpd/dpgpd/internal/fault"
)

type edit func(string) string

func cutInHalf(text string) string { return text[:len(text)/2] }
func emptied(string) string        { return "" }

func bitFlipped(text string) string {
	data := []byte(text)
	data[len(data)-40] ^= 1
	return string(data)
}

func replaced(from, to string) edit {
	return func(text string) string { return strings.Replace(text, from, to, 1) }
}

// change applies each edit, or removes the file for a nil one.
func change(t *testing.T, r *Run, edits map[string]edit) {
	for file, edit := range edits {
		if edit == nil {
			check(t, os.Remove(r.Path(file)))
		} else {
			check(t, os.WriteFile(r.Path(file), []byte(edit(contents(r, file))), 0o666))
		}
	}
}

func TestDamagedRunStillEndsWithTheSameBits(t *testing.T) {
	want := trained(t, 0)
	for name, c := range map[string]struct {
		stopAt int
		edits  map[string]edit
		says   string
	}{
		"cut off":             {4, map[string]edit{CheckpointFile: cutInHalf}, "kept as checkpoint.damaged\nresuming RUN after iteration 3"},
		"one bit":             {4, map[string]edit{CheckpointFile: bitFlipped}, "damaged\nresuming RUN after iteration 3"},
		"both":                {4, map[string]edit{CheckpointFile: emptied, previousFile: bitFlipped}, "damaged\nresuming RUN from the start"},
		"between renames":     {4, map[string]edit{CheckpointFile: nil}, "after iteration 3"},
		"no checkpoint yet":   {1, map[string]edit{CheckpointFile: nil, PolicyFile: nil}, "from the start"},
		"rows past the state": {4, map[string]edit{MetricsFile: func(text string) string { return text + "5,12" }}, "after iteration 4"},
		"last row lost":       {4, map[string]edit{MetricsFile: func(text string) string { return text[:len(text)-5] }}, "after iteration 3"},
		"thin result":         {0, map[string]edit{ResultFile: func(string) string { return `{"format": 1}` }}, "making it again"},
		"edited policy":       {0, map[string]edit{PolicyFile: replaced("0.", "7.")}, "kept as policy.json.damaged"},
		"lost policy":         {0, map[string]edit{PolicyFile: nil}, "resuming RUN after"},
		"result":              {0, map[string]edit{ResultFile: cutInHalf}, "making it again"},
	} {
		t.Run(name, func(t *testing.T) {
			r := trained(t, c.stopAt)
			change(t, r, c.edits)
			notes, _, err := resume(t, r.Dir, backend.Options{})
			check(t, err)
			if !strings.Contains(strings.ReplaceAll(notes, r.Dir, "RUN"), c.says) {
				t.Errorf("got %q, want %q", notes, c.says)
			}
			sameFiles(t, r, want, PolicyFile, MetricsFile)
			must(r.Result())
		})
	}
}

func TestChangedMetricsCostNoTraining(t *testing.T) {
	r := trained(t, 4)
	change(t, r, map[string]edit{MetricsFile: replaced("objective", "reward")})
	edited := contents(r, MetricsFile)
	notes, _, err := resume(t, r.Dir, backend.Options{})
	check(t, err)
	sameFiles(t, r, trained(t, 0), PolicyFile)
	history := must(r.History())
	if !strings.Contains(notes, "starts again at iteration 5") || len(history) != 2 || history[0].Iteration != 5 || contents(r, MetricsFile+".damaged") != edited {
		t.Errorf("got %q and %v", notes, history)
	}
}

func snapshot(r *Run) (all string) {
	for _, entry := range must(os.ReadDir(r.Dir)) {
		all += entry.Name() + contents(r, entry.Name())
	}
	return all
}

func TestRefusedRunIsLeftAsItWas(t *testing.T) {
	for name, c := range map[string]struct {
		stopAt int
		edits  map[string]edit
		says   string
	}{
		"later run":            {2, map[string]edit{RecordFile: replaced(`"format": 1`, `"format": 5, "settings": 7`)}, "format 5, and this version reads up to format 4: upgrade"},
		"later checkpoint":     {2, map[string]edit{CheckpointFile: replaced(`"format":1`, `"format":2`)}, "upgrade"},
		"later result":         {0, map[string]edit{ResultFile: replaced(`"format": 1`, `"format": 2`)}, "upgrade"},
		"cut-off record":       {2, map[string]edit{RecordFile: cutInHalf}, "run.json is damaged"},
		"edited settings":      {2, map[string]edit{RecordFile: replaced(`"samples": 32`, `"samples": 33`)}, "other settings"},
		"edited when finished": {0, map[string]edit{RecordFile: replaced(`"samples": 32`, `"samples": 33`)}, "other settings"},
		"later policy":         {0, map[string]edit{PolicyFile: replaced(`"format": 4`, `"format": 5`)}, "upgrade"},
		"not a run":            {2, map[string]edit{RecordFile: nil}, "no run.json"},
	} {
		t.Run(name, func(t *testing.T) {
			r := trained(t, c.stopAt)
			change(t, r, c.edits)
			before := snapshot(r)
			if _, _, err := resume(t, r.Dir, backend.Options{}); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c.says) {
				t.Errorf("got %v, want %q", err, c.says)
			}
			if snapshot(r) != before {
				t.Error("the folder changed")
			}
		})
	}
}

func TestResumeClearsAKilledWritersLeftovers(t *testing.T) {
	r := trained(t, 2)
	leftover := filepath.Join(r.Dir, ".dpgpd-X.tmp")
	check(t, os.WriteFile(leftover, nil, 0o666))
	if _, _, err := resume(t, r.Dir, backend.Options{}); err != nil || exists(leftover) {
		t.Errorf("error %v; the leftover exists: %v", err, exists(leftover))
	}
}

func TestARunThatAnotherResumedFirstIsNotStartedAgain(t *testing.T) {
	if _, err := trained(t, 0).lockUntouched(); !errors.Is(err, ErrLocked) {
		t.Errorf("got %v", err)
	}
}
