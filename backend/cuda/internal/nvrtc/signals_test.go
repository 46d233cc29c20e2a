//go:build gpu

package nvrtc

import (
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/dpgpd/dpgpd/internal/testtool"
)

// actions are the kernel's records of the two signals: handler, flags, restorer and mask.
func actions(t *testing.T) (all [2][4]uint64) {
	t.Helper()
	for i, number := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		if _, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(number), 0, uintptr(unsafe.Pointer(&all[i])), 8, 0, 0); errno != 0 {
			t.Fatal(errno)
		}
	}
	return all
}

// NVRTC meddles only in a process's first compile, so this is the package's only test that compiles.
func TestFirstCompileLeavesSignalsAlone(t *testing.T) {
	compiler, err := Open(13, 90)
	if err != nil {
		testtool.Missing(t, err.Error())
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM)
	defer signal.Reset()
	want, compiled := actions(t), make(chan error)
	go func() {
		_, err := compiler.Compile(`extern "C" __global__ void nothing() {}`)
		compiled <- err
	}()
	for done := false; !done; {
		select {
		case err = <-compiled:
			done = true
		case <-time.After(100 * time.Microsecond):
		}
		if got := actions(t); got != want || err != nil {
			t.Fatalf("the handlers and their flags went from %x to %x (error: %v)", want, got, err)
		}
	}
}
