//go:build gpu

package main

import (
	"path/filepath"
	"runtime"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/dpgpd/dpgpd/backend/cuda/internal/dynamic"
)

const preamble = ".version 8.8\n.target sm_90\n.address_size 64\n"

// kernel is a module's entry "k", whose one parameter is an address. It may have no barrier.
type kernel struct {
	entry func(parameters unsafe.Pointer)
	admit func(blocks, threads uint32) int32
	begin func(shared unsafe.Pointer)
}

func build(t *testing.T, module string) (k kernel) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	source, err := translate(module)
	must(err)
	path := filepath.Join(t.TempDir(), "module.so")
	must(compile(source, path))
	library, err := purego.Dlopen(path, purego.RTLD_NOW)
	must(err)
	must(dynamic.Bind(library, map[string]any{"double_entry_k": &k.entry, "double_admit_k": &k.admit, "double_begin_block": &k.begin}))
	return k
}

// run runs one thread.
func (k kernel) run(memory unsafe.Pointer) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	shared := make([]byte, 2048)
	parameters := []*unsafe.Pointer{&memory}
	pinner.Pin(&shared[0])
	pinner.Pin(memory)
	pinner.Pin(&memory)
	k.begin(unsafe.Pointer(&shared[1024]))
	k.entry(unsafe.Pointer(&parameters[0]))
}
