//go:build gpu

package driver

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"gorgonia.org/cu"
)

// Stream is a queue of work with an arena of its own. It serves one caller at a time.
//
// Its work runs in the order of the calls, and beside that of other streams. Only Download, Wait
// and a very large Upload wait for kernels, and so they are where a kernel's fault shows.
type Stream struct {
	handle cu.Stream
	arena  cu.DevicePtr
	size   int
	// Copies pass through pinned memory, since one from or to any other waits for the card.
	staging []byte
	staged  int // the bytes that uploads may still be reading
}

const stagingBytes = 16 << 20

// NewStream makes a stream that lasts as long as the context. Its work waits for what Keep has begun to copy.
func (c *Context) NewStream() (*Stream, error) {
	handle, err := cu.MakeStream(cu.DefaultStream)
	if err != nil {
		return nil, named("cuStreamCreate", err)
	}
	s := &Stream{handle: handle}
	c.onClose(func() error { return errors.Join(s.free(), named("cuStreamDestroy", s.handle.Destroy())) })
	s.staging, err = c.pin(stagingBytes)
	return s, err
}

// Reserve makes the arena at least this large. Growing it loses what it held.
func (s *Stream) Reserve(size int) error {
	if size <= s.size {
		return nil
	}
	if err := s.free(); err != nil {
		return err
	}
	size += size / 4 // so that batches that grow slowly seldom allocate
	arena, err := allocate(size)
	if err != nil {
		return err
	}
	s.arena, s.size = arena, size
	return nil
}

func (s *Stream) free() error {
	if s.size == 0 {
		return nil
	}
	s.size = 0
	return named("cuMemFree", cu.MemFree(s.arena))
}

// Upload copies data to an offset into the arena.
func (s *Stream) Upload(data []byte, offset int) error {
	for len(data) > 0 {
		if s.staged == len(s.staging) {
			if err := s.Wait(); err != nil {
				return err
			}
		}
		count := copy(s.staging[s.staged:], data)
		if err := cu.MemcpyHtoDAsync(s.arena+cu.DevicePtr(offset), unsafe.Pointer(&s.staging[s.staged]), int64(count), s.handle); err != nil {
			return named("cuMemcpyHtoDAsync", err)
		}
		data, offset, s.staged = data[count:], offset+count, s.staged+count
	}
	return nil
}

// Download waits for all launches, then fills data from an offset into the arena.
func (s *Stream) Download(data []byte, offset int) error {
	for part := range slices.Chunk(data, len(s.staging)) {
		if err := cu.MemcpyDtoHAsync(unsafe.Pointer(&s.staging[0]), s.arena+cu.DevicePtr(offset), int64(len(part)), s.handle); err != nil {
			return named("cuMemcpyDtoHAsync", err)
		}
		if err := s.Wait(); err != nil {
			return err
		}
		offset += copy(part, s.staging)
	}
	return nil
}

// Wait waits for all launches.
func (s *Stream) Wait() error {
	s.staged = 0
	return named("cuStreamSynchronize", s.handle.Synchronize())
}

// Launch queues a kernel whose parameters are the arena, then the arguments. Each takes 64 bits.
func (s *Stream) Launch(f Function, blocks, threads, sharedBytes int, arguments ...int) error {
	slots := []unsafe.Pointer{unsafe.Pointer(&s.arena)}
	for i := range arguments {
		slots = append(slots, unsafe.Pointer(&arguments[i]))
	}
	if err := f.handle.Launch(blocks, 1, 1, threads, 1, 1, sharedBytes, s.handle, slots); err != nil {
		failure := named("cuLaunchKernel of "+f.name, err)
		if errors.Is(err, cu.OutOfMemory) { // the driver reserves a stack for every thread that the card can hold
			return fmt.Errorf("%w; the problem's step is too large for this card's free memory, so use --backend cpu", failure)
		}
		return failure
	}
	return nil
}
