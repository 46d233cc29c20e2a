//go:build gpu

package driver

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"gorgonia.org/cu"
)

// Context is a card in use. Its calls, and those of its streams, must come from locked threads
// that have attached or entered it.
type Context struct {
	device  cu.Device
	primary cu.CUContext

	mu       sync.Mutex
	releases []func() error
}

// Function is a loaded kernel.
type Function struct {
	name   string
	handle cu.Function
}

// Attach makes the card's primary context the calling thread's.
func (c *Card) Attach() (*Context, error) {
	primary, err := c.device.RetainPrimaryCtx()
	if err != nil {
		return nil, fmt.Errorf("%s cannot be used (%w); nvidia-smi shows whether another process holds it or its memory",
			c.Name, named("cuDevicePrimaryCtxRetain", err))
	}
	context := &Context{device: c.device, primary: primary}
	if err := context.Enter(); err != nil {
		return nil, errors.Join(err, context.Close())
	}
	return context, nil
}

// Enter makes the context the calling thread's.
func (c *Context) Enter() error { return named("cuCtxSetCurrent", cu.SetCurrentContext(c.primary)) }

// Load loads a cubin or PTX, and returns its functions by name.
func (c *Context) Load(image []byte, source string, names ...string) (map[string]Function, error) {
	// The driver reads no further than the image. Its test double runs the source that follows.
	module, err := cu.LoadData(string(image) + "\x00" + source)
	if err != nil {
		return nil, named("cuModuleLoadData", err)
	}
	c.onClose(func() error { return named("cuModuleUnload", module.Unload()) })
	functions := map[string]Function{}
	for _, name := range names {
		handle, err := module.Function(name)
		if err != nil {
			return nil, named("cuModuleGetFunction of "+name, err)
		}
		functions[name] = Function{name, handle}
	}
	return functions, nil
}

// AllowShared lets a kernel be launched with this much shared memory. Without it the limit is 48 KiB.
func (c *Context) AllowShared(f Function, bytes int) error {
	lib, err := loadLibrary()
	if err != nil {
		return err
	}
	handle := *(*uintptr)(unsafe.Pointer(&f.handle)) // cu.Function is a CUfunction, which it does not give out
	if code := lib.setAttribute(handle, maxDynamicSharedSizeBytes, int32(bytes)); code != 0 {
		return lib.failure("cuFuncSetAttribute", code)
	}
	return nil
}

// Keep copies data to the card for as long as the context lasts, and returns its address there.
func (c *Context) Keep(data []byte) (int, error) {
	address, err := allocate(len(data))
	if err != nil {
		return 0, err
	}
	c.onClose(func() error { return named("cuMemFree", cu.MemFree(address)) })
	return int(address), named("cuMemcpyHtoD", cu.MemcpyHtoD(address, unsafe.Pointer(&data[0]), int64(len(data))))
}

// pin returns page-locked memory that lasts as long as the context.
func (c *Context) pin(size int) ([]byte, error) {
	lib, err := loadLibrary()
	if err != nil {
		return nil, err
	}
	var memory *byte
	if code := lib.allocateHost(&memory, uintptr(size)); code != 0 {
		return nil, lib.failure("cuMemAllocHost", code)
	}
	c.onClose(func() error {
		if code := lib.freeHost(memory); code != 0 {
			return lib.failure("cuMemFreeHost", code)
		}
		return nil
	})
	return unsafe.Slice(memory, size), nil
}

func allocate(size int) (cu.DevicePtr, error) {
	address, err := cu.MemAlloc(int64(size))
	return address, named(fmt.Sprintf("cuMemAlloc of %d bytes", size), err)
}

func (c *Context) onClose(release func() error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.releases = append(c.releases, release)
}

// Close releases everything, even after a failure. No other thread may still use the context.
func (c *Context) Close() error {
	var errs []error
	for _, release := range c.releases {
		errs = append(errs, release())
	}
	return errors.Join(append(errs, named("cuDevicePrimaryCtxRelease", c.device.ReleasePrimaryCtx()))...)
}
