package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dpgpd/dpgpd/internal/testtool"
)

// TestPythonPackage runs the package's quick tests, with this binary as their command.
func TestPythonPackage(t *testing.T) {
	const folder = "../../python"
	python := testtool.Python(t, "numpy", "pytest")
	program, err := os.Executable()
	if err == nil { // go test caches a result by the files that the test itself looks at
		err = filepath.Walk(folder, func(_ string, _ fs.FileInfo, err error) error { return err })
	}
	if err != nil {
		t.Fatal(err)
	}
	pytest := exec.CommandContext(t.Context(), python, "-B", "-m", "pytest", "-q", "-m", "not slow")
	pytest.Dir, pytest.Env = folder, append(os.Environ(), "DPGPD_COMMAND="+program, asCommand+"=")
	if out, err := pytest.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
