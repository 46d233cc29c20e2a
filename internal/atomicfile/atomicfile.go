// Package atomicfile writes a file so that a reader, a crash or a full disk finds the old content
// or the new, and never a part.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Leftovers is the glob of the temporary files that a killed writer leaves in the target's folder.
const Leftovers = ".dpgpd-*.tmp"

// LeftIn lists the Leftovers in a folder.
func LeftIn(dir string) []string {
	names, _ := fs.Glob(os.DirFS(dir), Leftovers) // the pattern is constant
	return names
}

// Tidy removes them, as far as it can. No writer may be at work there.
func Tidy(dir string) {
	for _, name := range LeftIn(dir) {
		os.RemoveAll(filepath.Join(dir, name))
	}
}

// WriteBytes replaces the file at path with data.
func WriteBytes(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Write replaces the file at path with what fill writes, unless fill fails. It follows a symbolic
// link, keeps the old file's permissions, and writes straight into a device or a pipe.
func Write(path string, fill func(io.Writer) error) error {
	err := write(path, fill)
	// The temporary file's name would mean nothing to the user.
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot write %s: %w", path, cause.Err)
	}
	if cause, ok := errors.AsType[*os.LinkError](err); ok {
		return fmt.Errorf("cannot write %s: %w", path, cause.Err)
	}
	return err
}

func write(path string, fill func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err != nil {
		return replace(path, nil, fill)
	}
	if !old.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(fillBuffered(file, fill), file.Close())
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	return replace(path, old, fill)
}

func replace(path string, old fs.FileInfo, fill func(io.Writer) error) (err error) {
	// Not os.CreateTemp, whose mode of 0600 would hide results from the user's group.
	temporary := filepath.Join(filepath.Dir(path), ".dpgpd-"+rand.Text()+".tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			file.Close()
			os.Remove(temporary)
		}
	}()
	if old != nil {
		_ = file.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	if err := fillBuffered(file, fill); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

func fillBuffered(file io.Writer, fill func(io.Writer) error) error {
	buffer := bufio.NewWriter(file)
	if err := fill(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}
