//go:build gpu

// Package nvrtc compiles CUDA source with NVIDIA's run-time compiler, and caches the result on
// disk. It loads the library at run time, so one binary serves CUDA 12 and 13.
package nvrtc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebitengine/purego"
	"golang.org/x/sync/singleflight"
	"golang.org/x/sys/unix"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/dynamic"
)

const oldestCUDA = 12

// Compiler compiles for one card. It is safe for concurrent use.
type Compiler struct {
	lib      *library
	options  []string
	output   output
	inFlight singleflight.Group
}

// Open finds the newest NVRTC whose output both the driver and the card can run. The driver
// runs CUDA up to this major version, and a capability of 90 means 9.0.
func Open(cuda, capability int) (*Compiler, error) {
	var unfit []string
	for major := cuda; major >= oldestCUDA; major-- {
		for _, folder := range folders() {
			compiler, err := openAt(folder, major, capability)
			if err == nil {
				return compiler, nil
			}
			if !errors.Is(err, os.ErrNotExist) {
				unfit = append(unfit, err.Error())
			}
		}
	}
	if len(unfit) > 0 {
		return nil, fmt.Errorf("no NVRTC that fits: %s; %s", strings.Join(slices.Compact(unfit), "; "), howToInstall(oldestCUDA))
	}
	return nil, fmt.Errorf("no NVRTC: libnvrtc.so.%d is not under CUDA_HOME, CONDA_PREFIX or /usr/local/cuda, nor on the library path; %s",
		cuda, howToInstall(cuda))
}

func howToInstall(major int) string {
	return fmt.Sprintf("install the CUDA %[1]d toolkit, or run `conda install -c conda-forge cuda-nvrtc cuda-version=%[1]d`", major)
}

// folders lists where to look, in order. The empty one is the loader's own search path.
func folders() (list []string) {
	for _, variable := range []string{"CUDA_HOME", "CONDA_PREFIX"} {
		if root := os.Getenv(variable); root != "" {
			list = append(list, filepath.Join(root, "lib64"), filepath.Join(root, "lib"))
		}
	}
	return append(list, "", "/usr/local/cuda/lib64")
}

func openAt(folder string, major, capability int) (*Compiler, error) {
	path := filepath.Join(folder, fmt.Sprint("libnvrtc.so.", major))
	handle, err := purego.Dlopen(path, purego.RTLD_NOW)
	if err != nil {
		if _, statErr := os.Stat(path); statErr != nil {
			return nil, os.ErrNotExist
		}
		return nil, err
	}
	lib, err := bind(handle)
	if err != nil {
		return nil, err
	}
	// NVRTC opens this by name at its first compile, and some builds do not look beside
	// themselves. If it is missing here too, that compile says so.
	_, _ = purego.Dlopen(filepath.Join(folder, "libnvrtc-builtins.so."+lib.version), purego.RTLD_NOW)
	return lib.compilerFor(capability)
}

// compilerFor makes machine code for a card that NVRTC knows. For a newer card it makes PTX,
// which the driver finishes.
func (lib *library) compilerFor(capability int) (*Compiler, error) {
	known, err := lib.capabilities()
	if err != nil {
		return nil, err
	}
	known = slices.DeleteFunc(known, func(c int32) bool { return int(c) > capability })
	if len(known) == 0 {
		return nil, fmt.Errorf("NVRTC %s no longer supports compute capability %d.%d", lib.version, capability/10, capability%10)
	}
	target, output := fmt.Sprint("sm_", capability), lib.cubin
	if nearest := slices.Max(known); int(nearest) != capability {
		target, output = fmt.Sprint("compute_", nearest), lib.ptx
	}
	return &Compiler{lib: lib, output: output, options: []string{"--gpu-architecture=" + target, "--std=c++17", "--ftz=true", "--disable-warnings"}}, nil
}

type library struct {
	version string

	getVersion      func(major, minor *int32) int32
	errorText       func(code int32) string
	countArchs      func(count *int32) int32
	getArchs        func(archs []int32) int32
	create          func(program *uintptr, source, name string, headers int32, texts, names uintptr) int32
	compile         func(program uintptr, count int32, options []*byte) int32
	destroy         func(program *uintptr) int32
	cubin, ptx, log output
}

// output is the pair of calls that fetches one product of a compile.
type output struct {
	size func(program uintptr, size *uint64) int32
	read func(program uintptr, data []byte) int32
}

func bind(handle uintptr) (*library, error) {
	var lib library
	if err := dynamic.Bind(handle, map[string]any{
		"nvrtcVersion": &lib.getVersion, "nvrtcGetErrorString": &lib.errorText,
		"nvrtcGetNumSupportedArchs": &lib.countArchs, "nvrtcGetSupportedArchs": &lib.getArchs,
		"nvrtcCreateProgram": &lib.create, "nvrtcCompileProgram": &lib.compile, "nvrtcDestroyProgram": &lib.destroy,
		"nvrtcGetCUBINSize": &lib.cubin.size, "nvrtcGetCUBIN": &lib.cubin.read,
		"nvrtcGetPTXSize": &lib.ptx.size, "nvrtcGetPTX": &lib.ptx.read,
		"nvrtcGetProgramLogSize": &lib.log.size, "nvrtcGetProgramLog": &lib.log.read,
	}); err != nil {
		return nil, err
	}
	var major, minor int32
	err := lib.check("nvrtcVersion", lib.getVersion(&major, &minor))
	lib.version = fmt.Sprintf("%d.%d", major, minor)
	return &lib, err
}

func (lib *library) check(call string, code int32) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", call, lib.errorText(code))
}

func (lib *library) capabilities() ([]int32, error) {
	var count int32
	if err := lib.check("nvrtcGetNumSupportedArchs", lib.countArchs(&count)); err != nil {
		return nil, err
	}
	known := make([]int32, count)
	return known, lib.check("nvrtcGetSupportedArchs", lib.getArchs(known))
}

func (lib *library) fetch(program uintptr, from output) ([]byte, error) {
	var size uint64
	if err := lib.check("sizing NVRTC's output", from.size(program, &size)); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	return data, lib.check("reading NVRTC's output", from.read(program, data))
}

// Compile returns a cubin, or PTX for a card newer than the library. It skips the cache.
func (c *Compiler) Compile(source string) (image []byte, err error) {
	options := make([]*byte, len(c.options))
	for i, option := range c.options {
		if options[i], err = unix.BytePtrFromString(option); err != nil {
			return nil, err
		}
	}
	lib := c.lib
	var program uintptr
	if err := lib.check("nvrtcCreateProgram", lib.create(&program, source, "dpgpd.cu", 0, 0, 0)); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, lib.check("nvrtcDestroyProgram", lib.destroy(&program))) }()
	code := keepingSignals(func() int32 { return lib.compile(program, int32(len(options)), options) })
	if err := lib.check("nvrtcCompileProgram", code); err != nil {
		log, logErr := lib.fetch(program, lib.log)
		return nil, errors.Join(fmt.Errorf("%w\n%.2000s", err, strings.TrimSpace(unix.ByteSliceToString(log))), logErr)
	}
	return lib.fetch(program, c.output)
}
