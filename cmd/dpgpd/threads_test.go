package main

import (
	"bytes"
	"io"
	"runtime"
	"testing"
)

// threadWatcher notes how many threads may run when the command names its backend.
type threadWatcher struct{ threads int }

func (w *threadWatcher) Write(text []byte) (int, error) {
	if bytes.HasPrefix(text, []byte("backend:")) {
		w.threads = runtime.GOMAXPROCS(0)
	}
	return len(text), nil
}

func TestATrainingKeepsTheWholeProcessToItsThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	var watcher threadWatcher
	execute(t.Context(), []string{"train", "nav-quadratic", "--method", "riccati", "--threads", "2", "--out", t.TempDir()}, io.Discard, &watcher)
	if after := runtime.GOMAXPROCS(0); watcher.threads != 2 || after != 3 {
		t.Errorf("it ran on %d threads and left %d, want 2 and 3", watcher.threads, after)
	}
}
