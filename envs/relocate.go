package envs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/dpgpd/dpgpd/envs/internal/document"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// Relocate rewrites the relative paths of [data], so that the text of a problem file in fromDir
// finds the same tables from toDir. It keeps the comments and the layout.
func Relocate(text []byte, fromDir, toDir string) ([]byte, error) {
	root, err := document.Parse(text)
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	data, _ := root.Items["data"].Value.(*document.Table)
	if data == nil {
		return text, nil
	}
	for _, name := range data.Keys {
		entry, _ := data.Items[name].Value.(*document.Table)
		if entry == nil {
			continue
		}
		file, _ := entry.Items["file"].Value.(string)
		if file == "" || filepath.IsAbs(file) {
			continue
		}
		moved, err := pathFrom(toDir, filepath.Join(fromDir, file))
		if err == nil && moved != filepath.Clean(file) {
			text, err = replaceText(text, []string{"data", name, "file"}, filepath.ToSlash(moved))
		}
		if err != nil {
			return nil, fmt.Errorf("data.%s: %w", name, err)
		}
	}
	return text, nil
}

// pathFrom is the way from a folder to a file: relative, unless there is none that always leads there.
func pathFrom(dir, file string) (string, error) {
	// Not filepath.Abs, which would take .. from the shell's name for the working folder.
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	if err != nil {
		return "", err
	}
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(here, path)
	}
	dir, file = absolute(dir), absolute(file)
	way, err := filepath.Rel(dir, file)
	if err != nil { // another drive
		return file, nil
	}
	// Out of a linked folder, .. leads to one place from inside it, and to another by its name.
	if target, err := filepath.EvalSymlinks(dir); err == nil && !sameFolder(filepath.Dir(filepath.Join(target, way)), filepath.Dir(file)) {
		return file, nil
	}
	return way, nil
}

func sameFolder(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA != nil && errB != nil || os.SameFile(infoA, infoB)
}

func replaceText(text []byte, path []string, value string) ([]byte, error) {
	pair, err := toml.Marshal(map[string]string{"key": value})
	if err != nil {
		return nil, err
	}
	return document.Replace(text, path, strings.TrimSpace(strings.TrimPrefix(string(pair), "key =")))
}
