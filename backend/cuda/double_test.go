//go:build gpu

package cuda

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/ebitengine/purego"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/dynamic"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/testtool"
)

// double is what the driver's test double has seen.
type double struct {
	calls       func(function string) int64
	allocations func() int64
}

// needDouble skips a test on a real driver, which cannot be made to fail or to count.
func needDouble(t *testing.T) (d double) {
	t.Helper()
	driver, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err != nil {
		testtool.Missing(t, "scripts/with-gpu-double")
	}
	if dynamic.Bind(driver, map[string]any{"double_calls": &d.calls, "double_allocations": &d.allocations}) != nil {
		t.Skip("this test steers the driver's test double")
	}
	return d
}

var (
	shortWalk = walk{uniforms: 2, normals: 1}
	single    = engine.Options{Precision: engine.Float32, Threads: 1}
)

func TestOpenNamesWhatIsMissing(t *testing.T) {
	needDouble(t)
	for _, c := range []struct {
		variable, value string
		device          int
		want            string
	}{
		{"CUDA_VISIBLE_DEVICES", "", 0, "no NVIDIA GPU (cuInit: CUDA_ERROR_NO_DEVICE"},
		{"CUDA_VISIBLE_DEVICES", "0", 3, "no GPU 3: the driver sees 1"},
		{"CUDA_DOUBLE_FAIL", "cuInit:803", 0, "driver does not start (cuInit: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"},
		{"CUDA_DOUBLE_FAIL", "cuDeviceGetAttribute:1", 0, "cuDeviceGetAttribute: CUDA_ERROR_INVALID_VALUE"},
		{"CUDA_DOUBLE_FAIL", "cuDevicePrimaryCtxRetain:2", 0, "cuDevicePrimaryCtxRetain: CUDA_ERROR_OUT_OF_MEMORY"},
		{"CUDA_DOUBLE_FAIL", "cuCtxSetCurrent:12345", 0, "cuCtxSetCurrent: CUDA error 12345"},
		{"CUDA_DOUBLE_FAIL", "cuStreamCreate:2", 0, "cuStreamCreate: CUDA_ERROR_OUT_OF_MEMORY"},
		{"CUDA_DOUBLE_FAIL", "cuMemAllocHost:2", 0, "cuMemAllocHost: CUDA_ERROR_OUT_OF_MEMORY"},
		{"CUDA_DOUBLE_FAIL", "cuInit:804", 0, "compat folder"},
		{"CUDA_DOUBLE_VERSION", "11080", 0, "runs CUDA up to 11.8"},
		{"CUDA_DOUBLE_MAJOR", "3", 0, "no longer supports compute capability 3.0"},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			backend, err := Open(c.device, single)
			if backend != nil || !errors.Is(err, engine.ErrUnavailable) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestDriverErrorsAreNamedAndLeaveNothingBehind(t *testing.T) {
	d := needDouble(t)
	t.Setenv("CUDA_DOUBLE_KILOHERTZ", "100") // so that a run has to wait between launches
	p, task := shortWalk.program(t), shortWalk.task(1, 5, 50)
	for _, call := range []string{
		"cuModuleLoadData", "cuModuleGetFunction", "cuFuncSetAttribute", "cuMemAlloc", "cuMemcpyHtoDAsync", "cuLaunchKernel", "cuMemcpyDtoHAsync", "cuStreamSynchronize",
	} {
		t.Run(call, func(t *testing.T) {
			backend := open(t, engine.Float32)
			t.Setenv("CUDA_DOUBLE_FAIL", call+":700")
			kernel, err := backend.Load(t.Context(), p)
			if err == nil {
				_, err = kernel.Run(t.Context(), []engine.Task{task})
			}
			if err == nil || !strings.Contains(err.Error(), call) || !strings.Contains(err.Error(), "CUDA_ERROR_ILLEGAL_ADDRESS") {
				t.Errorf("got %v", err)
			}
			t.Setenv("CUDA_DOUBLE_FAIL", "")
			checkRows(t, p, engine.Float32, task, run(t, load(t, backend, p), task)[0])
		})
	}
	if live := d.allocations(); live != 0 {
		t.Errorf("%d allocations outlive their backends", live)
	}
}

func TestManyTasksShareOneLaunchAndOneWait(t *testing.T) {
	d := needDouble(t)
	t.Setenv("CUDA_DOUBLE_KILOHERTZ", "2000000")
	kernel := load(t, open(t, engine.Float32), shortWalk.program(t))
	var tasks []engine.Task
	for seed := range uint64(50) {
		tasks = append(tasks, shortWalk.task(seed, 100, 40))
	}
	run(t, kernel, tasks...)

	want := map[string]int64{"cuMemcpyHtoDAsync": 1, "cuLaunchKernel": 2, "cuMemcpyDtoHAsync": 1, "cuStreamSynchronize": 1, "cuMemAlloc": 0}
	got := map[string]int64{}
	for call := range want {
		got[call] = -d.calls(call)
	}
	run(t, kernel, tasks...)
	for call := range want {
		got[call] += d.calls(call)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("a run made the calls %v, want %v", got, want)
	}
}

func TestBitsDoNotDependOnTheCard(t *testing.T) {
	d := needDouble(t)
	w := walk{uniforms: 1, normals: 3, features: 3}
	p, tasks := w.program(t), []engine.Task{w.task(1, 2<<14+5, 11), w.task(2, 300, 2), w.task(3, 300, 30)}
	want := run(t, load(t, open(t, engine.Float32), p), tasks...)
	waits := func() int64 { return d.calls("cuStreamSynchronize") - d.calls("cuMemcpyHtoDAsync") }
	before := waits()
	for variable, value := range map[string]string{
		"CUDA_DOUBLE_KILOHERTZ": "100", // four steps a launch
		"CUDA_DOUBLE_MEGABYTES": "1",   // one piece a batch
		"CUDA_DOUBLE_MAJOR":     "99",  // newer than NVRTC, so PTX
	} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, value)
			got := run(t, load(t, open(t, engine.Float32), p), tasks...)
			if variable == "CUDA_DOUBLE_MAJOR" && os.Getenv("CUDA_DOUBLE_PTX") != "" {
				// NVRTC fuses other multiplies and adds for this card, so its PTX rounds differently.
				for i, task := range tasks {
					checkRows(t, p, engine.Float32, task, got[i])
				}
			} else if !reflect.DeepEqual(got, want) {
				t.Error("the results differ")
			}
		})
	}
	if waits() == before {
		t.Error("no run was split")
	}
}

func TestOnlyLoadingCountsAsCompiling(t *testing.T) {
	backend := open(t, engine.Float32)
	before, kernel := backend.Info().Compiling, load(t, backend, shortWalk.program(t))
	loaded := backend.Info().Compiling
	if run(t, kernel, shortWalk.task(1, 5, 5)); before != 0 || loaded == 0 || backend.Info().Compiling != loaded {
		t.Errorf("it went from %v to %v, and in a run to %v", before, loaded, backend.Info().Compiling)
	}
}

func TestCacheOnlySavesTime(t *testing.T) {
	p, task := shortWalk.program(t), shortWalk.task(1, 5, 5)
	use := func() {
		checkRows(t, p, engine.Float32, task, run(t, load(t, open(t, engine.Float32), p), task)[0])
	}
	home := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", home)
	use()
	entries, _ := filepath.Glob(filepath.Join(home, "dpgpd", "cuda", "*"))
	if len(entries) != 2 {
		t.Fatalf("the cache holds %v, want the rollout and the sums", entries)
	}
	describe := func(path string) os.FileInfo {
		info, err := os.Stat(path)
		if err != nil {
			t.Fatal(err)
		}
		return info
	}
	kept, damaged := describe(entries[0]), describe(entries[1])
	if err := os.Truncate(entries[1], damaged.Size()/2); err != nil {
		t.Fatal(err)
	}
	use()
	if !describe(entries[0]).ModTime().Equal(kept.ModTime()) || describe(entries[1]).Size() != damaged.Size() {
		t.Error("only the damaged entry should have been compiled again")
	}

	t.Setenv("XDG_CACHE_HOME", entries[0]) // a file, so nothing can be written under it
	use()
}
