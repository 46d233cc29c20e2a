package backend

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
	"github.com/dpgpd/dpgpd/internal/fault"
)

type card struct {
	engine.Backend
	device int
}

func (c card) Info() engine.Info { return engine.Info{Name: fmt.Sprint("cuda:", c.device)} }

func withGPU(device int, _ engine.Options) (engine.Backend, error) { return card{device: device}, nil }

func withoutGPU(int, engine.Options) (engine.Backend, error) { return nil, engine.ErrUnavailable }

func TestNamesAndJobSizesChooseTheBackend(t *testing.T) {
	for _, c := range []struct {
		name  string
		steps float64
		gpu   func(int, engine.Options) (engine.Backend, error)
		want  string
	}{
		{"auto", 0, withGPU, "cuda:0"},
		{"", 1e12, withGPU, "cuda:0"},
		{"auto", 1e6, withGPU, "cpu"},
		{"auto", 1e12, withoutGPU, "cpu"},
		{"cpu", 1e12, withGPU, "cpu"},
		{"cuda", 1, withGPU, "cuda:0"},
		{"cuda:3", 0, withGPU, "cuda:3"},
		{"tape", 0, withGPU, "tape"},
	} {
		if b, err := open(c.name, Options{Steps: c.steps}, c.gpu); err != nil || b.Info().Name != c.want {
			t.Errorf("%q for %g steps: got %v, %v; want %s", c.name, c.steps, b, err, c.want)
		}
	}
	if _, err := open("cuda", Options{}, withoutGPU); !errors.Is(err, ErrUnavailable) {
		t.Errorf("cuda with no GPU gave the error %v", err)
	}
}

func TestAutoWeighsCompilingAndSaysWhy(t *testing.T) {
	for _, c := range []struct {
		options   Options
		gpu       func(int, engine.Options) (engine.Backend, error)
		want, why string
	}{
		{Options{Steps: 2e8}, withGPU, "cpu", "within the 11 s"},
		{Options{Steps: 64 * 1e8}, withGPU, "cuda:0", ""},
		{Options{Steps: 64 * 1e8, Variants: 64}, withGPU, "cpu", "within the 641 s"},
		{Options{Steps: 64 * 2e9, Variants: 64}, withGPU, "cuda:0", ""},
		{Options{Steps: 1e12}, withoutGPU, "cpu", "backend unavailable"},
	} {
		c.options.Threads = 1
		b, why, err := choose(c.options, c.gpu)
		if err != nil || b.Info().Name != c.want || !strings.Contains(why, c.why) || (why == "") != (c.why == "") {
			t.Errorf("%+v: got %v, %q, %v; want %s, %q", c.options, b, why, err, c.want, c.why)
		}
	}
}

func TestOptionsReachTheBackend(t *testing.T) {
	for options, want := range map[Options]engine.Info{
		{}:                             {Name: "cpu", Device: "plain", Precision: "f32", Threads: runtime.GOMAXPROCS(0)},
		{Precision: "f64", Threads: 3}: {Name: "cpu", Device: "plain", Precision: "f64", Threads: 3, Chosen: true},
	} {
		if b, err := Open("cpu:plain", options); err != nil || b.Info() != want {
			t.Errorf("%+v: got %v, %v", options, b, err)
		}
	}
}

func TestEachPathOpensOrIsUnavailable(t *testing.T) {
	for _, path := range slices.Concat(cpuPaths, cpu.Paths()) {
		_, err := Open("cpu:"+path, Options{})
		if has := slices.Contains(cpu.Paths(), path); has && err != nil || !has && !errors.Is(err, ErrUnavailable) {
			t.Errorf("cpu:%s gave the error %v where the paths are %v", path, err, cpu.Paths())
		}
	}
}

func TestBadInputListsTheChoices(t *testing.T) {
	for _, c := range []struct {
		name    string
		options Options
		want    string
	}{
		{"gpu", Options{}, "auto, cpu, cuda, cuda:N, tape"},
		{"CUDA", Options{}, `did you mean "cuda"`},
		{"tape:1", Options{}, "unknown backend"},
		{"cpu:avx", Options{}, "avx512, avx2, neon, plain"},
		{"cpu:", Options{}, "unknown cpu path"},
		{"cuda:-1", Options{}, "number from 0"},
		{"cuda:N", Options{}, "number from 0"},
		{"auto", Options{Precision: "float32"}, "f32, f64"},
		{"cpu", Options{Threads: -2}, "from 1 to 4096, not -2"},
		{"cpu", Options{Threads: 1 << 30}, "from 1 to 4096"},
	} {
		if _, err := open(c.name, c.options, withGPU); !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %+v: got %v, want %q", c.name, c.options, err, c.want)
		}
	}
}

func TestListGivesADeviceOrAReason(t *testing.T) {
	var names []string
	for _, entry := range List() {
		names = append(names, entry.Name)
		if (entry.Device == "") == (entry.Err == nil) || entry.Name != "cuda" && entry.Err != nil {
			t.Errorf("got %+v", entry)
		}
	}
	if !slices.Equal(names, []string{"cpu", "cuda", "tape"}) {
		t.Errorf("got %v", names)
	}
}
