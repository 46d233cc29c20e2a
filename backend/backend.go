// Package backend chooses where rollouts run. Every backend sees the same noise, lane for lane.
//
// The packages below this one, and package kernels, serve this module alone, and may change in
// any release.
package backend

import (
	"cmp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/backend/cuda"
	"github.com/dpgpd/dpgpd/backend/tape"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
)

// Backend runs rollouts for package solver. It is safe for concurrent use; Close it when done.
// Info says what it runs on. Its other method serves this module alone.
type Backend = engine.Backend

// ErrUnavailable matches, by errors.Is, the error of a backend that cannot run on this machine.
var ErrUnavailable = engine.ErrUnavailable

// Options configure a backend. The zero value works.
type Options struct {
	// Precision is f32 (the default) or f64. Sums across episodes are float64 in both.
	Precision string
	// Threads is how many the CPU uses for each call: by default, all. Results don't depend on it.
	// A training's calls may overlap, so only GOMAXPROCS limits the whole process.
	Threads int
	// Steps is about how many steps the job will simulate, if known. Backend auto starts no GPU
	// for a job that the CPU would finish first.
	Steps float64
	// Variants counts the versions of the problem that each need kernels of their own, as a sweep's
	// may. The default is 1.
	Variants int
}

const maxThreads = 4096

var (
	precisions = []string{string(engine.Float32), string(engine.Float64)}
	cpuPaths   = []string{"avx512", "avx2", "neon", "plain"}
)

// Open opens a backend by name: auto, cpu, cuda, cuda:N or tape. cpu:plain, cpu:avx2, cpu:avx512
// and cpu:neon each force one path. Only auto ever falls back.
func Open(name string, options Options) (Backend, error) { return open(name, options, cuda.Open) }

func open(name string, options Options, openGPU func(int, engine.Options) (engine.Backend, error)) (Backend, error) {
	o, err := options.settle()
	if err != nil {
		return nil, err
	}
	kind, variant, _ := strings.Cut(name, ":")
	switch {
	case name == "" || name == "auto":
		b, _, err := choose(options, openGPU)
		return b, err
	case name == "cpu" || kind == "cpu" && slices.Contains(cpuPaths, variant):
		return cpu.Open(variant, o)
	case kind == "cpu":
		return nil, fault.Unknown("cpu path", variant, cpuPaths)
	case name == "cuda":
		return openGPU(0, o)
	case kind == "cuda":
		device, err := strconv.ParseUint(variant, 10, 16)
		if err != nil {
			return nil, fault.Input("in the backend cuda:N, N is a GPU's number from 0, not %.60q", variant)
		}
		return openGPU(int(device), o)
	case name == "tape":
		return tape.Open(o)
	default:
		return nil, fault.Unknown("backend", name, []string{"auto", "cpu", "cuda", "cuda:N", "tape"})
	}
}

// settle checks the options and fills in their defaults.
func (o Options) settle() (engine.Options, error) {
	if o.Precision != "" && !slices.Contains(precisions, o.Precision) {
		return engine.Options{}, fault.Unknown("precision", o.Precision, precisions)
	}
	if o.Threads < 0 || o.Threads > maxThreads {
		return engine.Options{}, fault.Input("the number of threads must be from 1 to %d, not %d", maxThreads, o.Threads)
	}
	return engine.Options{
		Precision: cmp.Or(engine.Precision(o.Precision), engine.Float32),
		Chosen:    o.Precision != "",
		Threads:   cmp.Or(o.Threads, runtime.GOMAXPROCS(0)),
	}, nil
}

// Availability says whether a backend can run here.
type Availability struct {
	Name string
	// Device is the instruction set or the card.
	Device string
	// Err says why the backend is unavailable, and is nil if it is available.
	Err error
}

// List tries cpu, cuda and tape.
func List() []Availability {
	var list []Availability
	for _, name := range []string{"cpu", "cuda", "tape"} {
		entry := Availability{Name: name}
		var b Backend
		if b, entry.Err = Open(name, Options{}); entry.Err == nil {
			entry.Device, entry.Err = b.Info().Device, b.Close()
		}
		list = append(list, entry)
	}
	return list
}
