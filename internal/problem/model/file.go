package model

import "github.com/dpgpd/dpgpd/internal/fault"

// MaxFileSize bounds a problem file, in bytes.
const MaxFileSize = 64 << 20

// CheckFileSize refuses an oversize problem file.
func CheckFileSize(filename string, text []byte) error {
	if len(text) > MaxFileSize {
		return fault.Input("%s: the file is too large: the limit is %d MB", filename, MaxFileSize>>20)
	}
	return nil
}
