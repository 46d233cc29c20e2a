package internal_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/dpgpd/dpgpd/"

// layers lists the folders from the bottom up. A package imports its own folder and the rows before its own.
var layers = [][]string{
	{"internal"}, // helpers that know nothing of the product
	{"internal/compiler"},
	{"internal/problem"},
	{"kernels"},
	{"backend", "envs", "policy"},
	{"solver"},
	{"cmd", "bench"},
	// Test suites and tools that compile real problems.
	{"backend/internal/backendtest", "backend/cuda/internal/sass"},
}

// layerOf finds the innermost listed folder that holds a package, and its row.
func layerOf(pkg string) (folder string, row int) {
	for folder = pkg; folder != "."; folder = path.Dir(folder) {
		if row = slices.IndexFunc(layers, func(row []string) bool { return slices.Contains(row, folder) }); row >= 0 {
			return folder, row
		}
	}
	return "", -1
}

func TestNoImportRunsUpward(t *testing.T) {
	root, files := os.DirFS(".."), 0
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "testdata") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		files++
		own, ownRow := layerOf(path.Dir(name))
		for _, spec := range file.Imports {
			imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module)
			if folder, row := layerOf(imported); ours && folder != own && (row < 0 || row >= ownRow) {
				t.Errorf("%s imports %s, which is not below it", name, imported)
			}
		}
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("read %d files: %v", files, err)
	}
}
