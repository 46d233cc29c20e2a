//go:build gpu

package nvrtc

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// Cached is Compile behind a cache in the user's cache folder. The cache only saves time: a
// damaged entry is compiled again, and an entry that cannot be written is not.
// Callers that ask for one source at once share its compile.
func (c *Compiler) Cached(source string) ([]byte, error) {
	image, err, _ := c.inFlight.Do(source, func() (any, error) { return c.fetchOrCompile(source) })
	return image.([]byte), err
}

func (c *Compiler) fetchOrCompile(source string) ([]byte, error) {
	folder, err := os.UserCacheDir()
	if err != nil {
		return c.Compile(source)
	}
	key := sha256.Sum256(fmt.Appendln(nil, c.lib.version, c.options, source))
	path := filepath.Join(folder, "dpgpd", "cuda", fmt.Sprintf("%x", key))
	if entry, err := os.ReadFile(path); err == nil && len(entry) > sha256.Size {
		if image := entry[sha256.Size:]; bytes.Equal(entry[:sha256.Size], seal(key, image)) {
			return image, nil
		}
	}
	image, err := c.Compile(source)
	if err == nil && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		// A reader that meets a half-written entry finds its seal broken.
		_ = os.WriteFile(path, append(seal(key, image), image...), 0o600)
	}
	return image, err
}

// seal starts an entry. The driver takes an image without its length, so a short one could crash it.
func seal(key [sha256.Size]byte, image []byte) []byte {
	sum := sha256.Sum256(append(key[:], image...))
	return sum[:]
}
