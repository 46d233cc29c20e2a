//go:build gpu

// Package driver is the part of NVIDIA's driver that the backend uses, through gorgonia.org/cu.
// Every call is checked, and its error names the call and the driver's code.
package driver

import (
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
	"gorgonia.org/cu"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/dynamic"
)

const oldestCUDA = 12

// Attributes and a code from cuda.h that cu lacks.
const (
	maxSharedMemoryPerBlockOptIn cu.DeviceAttribute = 97
	maxDynamicSharedSizeBytes    int32              = 8
	compatNotSupported           int32              = 804
)

// library holds what cu cannot do: start the driver late, name all of its errors, raise a
// kernel's shared memory, and pin the host's.
type library struct {
	init                 func(flags uint32) int32
	errorName, errorText func(code int32, text **byte) int32
	setAttribute         func(function uintptr, attribute, value int32) int32
	allocateHost         func(memory **byte, bytes uintptr) int32
	freeHost             func(memory *byte) int32
}

var loadLibrary = sync.OnceValues(func() (*library, error) {
	handle, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err != nil {
		return nil, fmt.Errorf("no NVIDIA driver (%w); install one from https://www.nvidia.com/drivers, "+
			"or start the container with --gpus all", err)
	}
	var lib library
	return &lib, dynamic.Bind(handle, map[string]any{
		"cuInit": &lib.init, "cuGetErrorName": &lib.errorName, "cuGetErrorString": &lib.errorText,
		"cuFuncSetAttribute": &lib.setAttribute, "cuMemAllocHost_v2": &lib.allocateHost, "cuMemFreeHost": &lib.freeHost,
	})
})

// Installed reports whether the driver's library loads.
func Installed() bool {
	_, err := loadLibrary()
	return err == nil
}

func (lib *library) failure(call string, code int32) error {
	var name, text *byte
	if lib.errorName(code, &name) != 0 || lib.errorText(code, &text) != 0 {
		return fmt.Errorf("%s: CUDA error %d", call, code)
	}
	return fmt.Errorf("%s: %s (%s)", call, unix.BytePtrToString(name), unix.BytePtrToString(text))
}

// named explains an error from cu, whose codes are integers of an unexported type.
func named(call string, err error) error {
	if err == nil {
		return nil
	}
	lib, loadErr := loadLibrary()
	if code := reflect.ValueOf(err); loadErr == nil && code.CanInt() {
		return lib.failure(call, int32(code.Int()))
	}
	return fmt.Errorf("%s: %w", call, err)
}

// Card describes a GPU.
type Card struct {
	Name            string
	CUDA            int // the newest major version that the driver runs
	Capability      int // 90 for compute capability 9.0
	Memory          int // bytes
	SharedMemory    int // the most that a block can ask for
	Multiprocessors int
	Hertz           int
	Float64Slowdown int // against float32

	device cu.Device
}

// Find starts the driver and describes one GPU. It makes no context.
func Find(ordinal int) (*Card, error) {
	count, err := countCards()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= count {
		return nil, fmt.Errorf("no GPU %d: the driver sees %d, numbered from 0", ordinal, count)
	}
	version := cu.Version()
	if version < 0 {
		return nil, errors.New("cuDriverGetVersion failed")
	}
	if version/1000 < oldestCUDA {
		return nil, fmt.Errorf("the NVIDIA driver runs CUDA up to %d.%d; install one for CUDA %d (525 or later) from https://www.nvidia.com/drivers",
			version/1000, version%1000/10, oldestCUDA)
	}
	card := &Card{CUDA: version / 1000}
	if card.device, err = cu.GetDevice(ordinal); err != nil {
		return nil, named("cuDeviceGet", err)
	}
	return card, card.describe()
}

func countCards() (int, error) {
	lib, err := loadLibrary()
	if err != nil {
		return 0, err
	}
	switch code := lib.init(0); code {
	case int32(cu.Success):
	case int32(cu.NoDevice):
		return 0, fmt.Errorf("no NVIDIA GPU (%w); see that nvidia-smi lists one, that CUDA_VISIBLE_DEVICES does not hide it, "+
			"and under Slurm that the job asks for it with --gpus 1", lib.failure("cuInit", code))
	case compatNotSupported:
		return 0, fmt.Errorf("the NVIDIA driver does not start (%w); this card cannot use the libcuda.so.1 in CUDA's compat folder, "+
			"so remove that folder or take it off the library path", lib.failure("cuInit", code))
	default:
		return 0, fmt.Errorf("the NVIDIA driver does not start (%w); see that nvidia-smi works, and reboot if the driver was just updated",
			lib.failure("cuInit", code))
	}
	count, err := cu.NumDevices()
	return count, named("cuDeviceGetCount", err)
}

func (c *Card) describe() (err error) {
	if c.Name, err = c.device.Name(); err != nil {
		return named("cuDeviceGetName", err)
	}
	memory, err := c.device.TotalMem()
	if err != nil {
		return named("cuDeviceTotalMem", err)
	}
	var major, minor, kilohertz int
	for attribute, value := range map[cu.DeviceAttribute]*int{
		cu.ComputeCapabilityMajor: &major, cu.ComputeCapabilityMinor: &minor, cu.ClockRate: &kilohertz,
		cu.MultiprocessorCount: &c.Multiprocessors, cu.SingleToDoublePrecisionPerfRatio: &c.Float64Slowdown,
		maxSharedMemoryPerBlockOptIn: &c.SharedMemory,
	} {
		if *value, err = c.device.Attribute(attribute); err != nil {
			return named("cuDeviceGetAttribute", err)
		}
	}
	c.Memory, c.Capability, c.Hertz = int(memory), 10*major+minor, 1000*kilohertz
	return nil
}
