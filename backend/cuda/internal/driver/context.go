//go:build gpu

package driver

import (
	"errors"
	"fmt"
	"unsafe"

	"gorgonia.org/cu"
)

// Context is a card in use, with its modules, its constants and the arena. All its calls must
// come from the locked thread that attached it.
//
// Everything goes to the default stream, so it runs in the order of the calls. Only Download and
// Wait wait for kernels, and so they are where a kernel's fault shows.
type Context struct {
	device    cu.Device
	modules   []cu.Module
	constants []cu.DevicePtr
	arena     cu.DevicePtr
	size      int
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
	context := &Context{device: c.device}
	if err := cu.SetCurrentContext(primary); err != nil {
		return nil, errors.Join(named("cuCtxSetCurrent", err), context.Close())
	}
	return context, nil
}

// Load loads a cubin or PTX, and returns its functions by name.
func (c *Context) Load(image []byte, source string, names ...string) (map[string]Function, error) {
	// The driver reads no further than the image. Its test double runs the source that follows.
	module, err := cu.LoadData(string(image) + "\x00" + source)
	if err != nil {
		return nil, named("cuModuleLoadData", err)
	}
	c.modules = append(c.modules, module)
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
	c.constants = append(c.constants, address)
	return int(address), upload(address, data)
}

func allocate(size int) (cu.DevicePtr, error) {
	address, err := cu.MemAlloc(int64(size))
	return address, named(fmt.Sprintf("cuMemAlloc of %d bytes", size), err)
}

func upload(to cu.DevicePtr, data []byte) error {
	return named("cuMemcpyHtoD", cu.MemcpyHtoD(to, unsafe.Pointer(&data[0]), int64(len(data))))
}

// Reserve makes the arena at least this large. Growing it loses what it held.
func (c *Context) Reserve(size int) error {
	if size <= c.size {
		return nil
	}
	if err := c.free(); err != nil {
		return err
	}
	size += size / 4 // so that batches that grow slowly seldom allocate
	arena, err := allocate(size)
	if err != nil {
		return err
	}
	c.arena, c.size = arena, size
	return nil
}

func (c *Context) free() error {
	if c.size == 0 {
		return nil
	}
	c.size = 0
	return named("cuMemFree", cu.MemFree(c.arena))
}

// Upload copies data to the start of the arena. The caller may then reuse it.
func (c *Context) Upload(data []byte) error { return upload(c.arena, data) }

// Download waits for all launches, then fills data from an offset into the arena.
func (c *Context) Download(data []byte, offset int) error {
	return named("cuMemcpyDtoH", cu.MemcpyDtoH(unsafe.Pointer(&data[0]), c.arena+cu.DevicePtr(offset), int64(len(data))))
}

// Wait waits for all launches.
func (c *Context) Wait() error { return named("cuCtxSynchronize", cu.Synchronize()) }

// Launch queues a kernel whose parameters are the arena, then the arguments. Each takes 64 bits.
func (c *Context) Launch(f Function, blocks, threads, sharedBytes int, arguments ...int) error {
	slots := []unsafe.Pointer{unsafe.Pointer(&c.arena)}
	for i := range arguments {
		slots = append(slots, unsafe.Pointer(&arguments[i]))
	}
	if err := f.handle.Launch(blocks, 1, 1, threads, 1, 1, sharedBytes, cu.NoStream, slots); err != nil {
		failure := named("cuLaunchKernel of "+f.name, err)
		if errors.Is(err, cu.OutOfMemory) { // the driver reserves a stack for every thread that the card can hold
			return fmt.Errorf("%w; the problem's step is too large for this card's free memory, so use --backend cpu", failure)
		}
		return failure
	}
	return nil
}

// Close releases everything, even after a failure.
func (c *Context) Close() error {
	errs := []error{c.free()}
	for _, address := range c.constants {
		errs = append(errs, named("cuMemFree", cu.MemFree(address)))
	}
	for _, module := range c.modules {
		errs = append(errs, named("cuModuleUnload", module.Unload()))
	}
	return errors.Join(append(errs, named("cuDevicePrimaryCtxRelease", c.device.ReleasePrimaryCtx()))...)
}
