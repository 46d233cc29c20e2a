//go:build gpu

package driver

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"gorgonia.org/cu"
)

// Stream is a queue of work with an arena of its own. It serves one caller at a time.
//
// Its work runs in the order of the calls, and beside that of other streams. Only Download and
// Wait wait for kernels, and so they are where a kernel's fault shows.
type Stream struct {
	handle cu.Stream
	arena  cu.DevicePtr
	size   int
}

// NewStream makes a stream that lasts as long as the context. Its work waits for what Keep has begun to copy.
func (c *Context) NewStream() (*Stream, error) {
	handle, err := cu.MakeStream(cu.DefaultStream)
	if err != nil {
		return nil, named("cuStreamCreate", err)
	}
	s := &Stream{handle: handle}
	c.onClose(func() error { return errors.Join(s.free(), named("cuStreamDestroy", s.handle.Destroy())) })
	return s, nil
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

// Upload copies data to the start of the arena. The caller keeps it as it is until Download or Wait.
func (s *Stream) Upload(data []byte) error {
	return named("cuMemcpyHtoDAsync", cu.MemcpyHtoDAsync(s.arena, unsafe.Pointer(&data[0]), int64(len(data)), s.handle))
}

// Download waits for all launches, then fills data from an offset into the arena.
func (s *Stream) Download(data []byte, offset int) error {
	var pinner runtime.Pinner // the driver may write after its call has returned
	pinner.Pin(&data[0])
	defer pinner.Unpin()
	if err := cu.MemcpyDtoHAsync(unsafe.Pointer(&data[0]), s.arena+cu.DevicePtr(offset), int64(len(data)), s.handle); err != nil {
		return named("cuMemcpyDtoHAsync", err)
	}
	return s.Wait()
}

// Wait waits for all launches.
func (s *Stream) Wait() error { return named("cuStreamSynchronize", s.handle.Synchronize()) }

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
