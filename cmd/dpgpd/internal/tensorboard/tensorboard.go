// Package tensorboard writes a training's curves as an event file, which TensorBoard reads as it grows.
package tensorboard

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// The field numbers of TensorBoard's event.proto and summary.proto.
const (
	eventWallTime, eventStep, eventFileVersion, eventSummary, eventSessionLog = 1, 2, 3, 5, 7
	summaryValue                                                              = 1
	valueTag, valueSimple                                                     = 1, 2
	sessionStatus, statusStart                                                = 1, 1
)

// Writer appends to one event file.
type Writer struct {
	file    *os.File
	tags    []string
	started bool
	resumed bool
	err     error
}

// Create starts a new event file in dir. The first values of a resumed run replace any that dir has from their step on.
func Create(dir string, tags []string, resumed bool) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	// A folder's files are read in the order of their names.
	now := time.Now()
	file, err := os.OpenFile(filepath.Join(dir, fmt.Sprintf("events.out.tfevents.%d.%09d.dpgpd", now.Unix(), now.Nanosecond())), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	w := &Writer{file: file, tags: tags, resumed: resumed}
	w.event(0, field(nil, eventFileVersion, []byte("brain.Event:2")))
	return w, nil
}

// SetAside renames the event files that Create made in the folders, so that TensorBoard passes over them, and counts them.
func SetAside(dirs ...string) (count int, err error) {
	for _, dir := range dirs {
		names, _ := fs.Glob(os.DirFS(dir), "events.out.tfevents.*.dpgpd") // the pattern is constant
		for _, name := range names {
			err = errors.Join(err, os.Rename(filepath.Join(dir, name), filepath.Join(dir, strings.Replace(name, "events.out.tfevents", "earlier", 1))))
			count++
		}
	}
	return count, err
}

// Add records a value for each tag, but for those that are not finite.
func (w *Writer) Add(step int64, values []float64) {
	if !w.started { // a TensorBoard that is running then drops what it has from that step on
		from := step
		if w.started = true; !w.resumed {
			from = 0
		}
		w.event(from, field(nil, eventSessionLog, protowire.AppendVarint(protowire.AppendTag(nil, sessionStatus, protowire.VarintType), statusStart)))
	}
	var summary []byte
	for i, value := range values {
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			entry := protowire.AppendTag(field(nil, valueTag, []byte(w.tags[i])), valueSimple, protowire.Fixed32Type)
			summary = field(summary, summaryValue, protowire.AppendFixed32(entry, math.Float32bits(float32(value))))
		}
	}
	w.event(step, field(nil, eventSummary, summary))
}

// Close returns the first error of any write.
func (w *Writer) Close() error { return errors.Join(w.err, w.file.Close()) }

func field(message []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), content)
}

// event writes a TFRecord: the length and the event, each with its checksum.
func (w *Writer) event(step int64, content []byte) {
	event := protowire.AppendFixed64(protowire.AppendTag(nil, eventWallTime, protowire.Fixed64Type), math.Float64bits(float64(time.Now().UnixMicro())/1e6))
	event = append(protowire.AppendVarint(protowire.AppendTag(event, eventStep, protowire.VarintType), uint64(step)), content...)
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(event)))
	if w.err == nil {
		_, w.err = w.file.Write(append(checked(length), checked(event)...))
	}
}

func checked(data []byte) []byte {
	sum := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return binary.LittleEndian.AppendUint32(data, (sum>>15|sum<<17)+0xa282ead8)
}
